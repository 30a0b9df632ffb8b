"""Workloads whose delays were built in, for what the lab does not do on request."""

import pickle

import pytest

from fixtures import rpc, storage
from fixtures.capture import lab_path
from fixtures.dialogue import Iwarp, Roce, Tcp, Wire
from fixtures.workloads import MS, US, Mount
from rdmatop.engine.pace import workloads
from rdmatop.model.workload import MAX_STRETCHES
from tests.support import analyse

UNSTABLE, FILE_SYNC = 0, 2


def bottlenecks(capture):
    return analyse(capture.frames).document["bottlenecks"]


def leading(capture):
    return bottlenecks(capture)[0]


def about(ns):
    return pytest.approx(ns, rel=0.05, abs=50 * US)  # each built packet takes 10 µs


@pytest.mark.parametrize("name", ["nfs4.2-iwarp", "nfs3-tcp", "iser-roce", "fault-loss"])
def test_a_budget_adds_up_to_the_latency(name):
    calls = [call for call in analyse(lab_path(name)).calls if call["latency_ns"] is not None]
    assert calls
    for call in calls:
        assert min(call["budget_ns"].values()) >= 0
        assert sum(call["budget_ns"].values()) == call["latency_ns"]


@pytest.mark.parametrize(
    ("far", "near", "place"), [(8, 0, "client"), (0, 8, "server"), (4, 4, "between")]
)
def test_distance_is_not_the_servers_from_any_capture_point(far, near, place):
    result = analyse(Mount(far=far * MS, near=near * MS).reads(30, server=MS).frames)
    budget, (found,) = result.calls[-1]["budget_ns"], result.document["bottlenecks"]
    assert (budget["round_trip"], budget["server_after"]) == (about(far * MS), about(MS))
    assert (found["limit"], found["captured_at"]) == ("round-trip", place)
    assert found["evidence"]["rtt_ns"] == about(8 * MS)
    assert found["gain"] == pytest.approx(9, rel=0.1)


def test_a_call_whose_ack_was_coalesced_still_has_its_round_trip():
    mount = Mount(far=8 * MS).reads(1).reads(3, server=MS, acknowledged=False).reads(1)
    assert analyse(mount.frames).calls[2]["budget_ns"]["round_trip"] == about(8 * MS)


def test_a_write_has_the_servers_time_before_and_after_its_data():
    mount = Mount()
    link, wire = mount.link, mount.wire
    call = rpc.write_call(1, 4096)
    link.send(0, rpc.header(1, reads=[(len(call), 7, 4096, 0)]) + call)
    wire.wait(3 * MS)
    link.read(1, 7, 0, bytes(4096))
    wire.wait(5 * MS)
    link.send(1, rpc.header(1) + rpc.write_reply(1, 4096))
    budget = analyse(link.frames).calls[0]["budget_ns"]
    assert (budget["server_before"], budget["server_after"]) == (about(3 * MS), about(5 * MS))


def over_tcp(handshake, far, server):
    link = Tcp()
    if handshake:
        link.segment(0, 0x02)
        link.wire.wait(far)
        link.segment(1, 0x12)
        link.segment(0, 0x10)
    for xid in range(1, 30):
        link.record(0, rpc.getattr_call(xid))
        link.wire.wait(far + server)
        link.record(1, rpc.getattr_reply(xid))
    return link


def test_tcp_needs_a_prompt_ack_to_tell_distance_from_the_server():
    assert leading(over_tcp(True, 9 * MS, MS))["limit"] == "round-trip"
    assert leading(over_tcp(True, MS, 9 * MS))["limit"] == "server"
    unknown = leading(over_tcp(False, 9 * MS, MS))
    assert (unknown["limit"], unknown["evidence"]["rtt_ns"]) == ("unknown", None)


def test_iwarp_is_timed_by_tcps_acks():
    link = Iwarp()
    link.connect()
    for xid in range(1, 30):
        link.send(0, rpc.header(xid) + rpc.getattr_call(xid))
        link.wire.wait(5 * MS)
        link.send(1, rpc.header(xid) + rpc.getattr_reply(xid))
    assert leading(link)["limit"] == "server"


def test_each_steady_stretch_has_its_own_limit():
    mount = Mount().reads(120, server=5 * MS).reads(60, pause=20 * MS)
    first, second = bottlenecks(mount)
    assert (first["limit"], second["limit"]) == ("server", "application")
    assert first["calls"] == pytest.approx(120, abs=10)


def test_a_clock_that_goes_back_starts_a_new_stretch():
    mount = Mount().reads(40, server=5 * MS)
    mount.wire.wait(-3_600_000 * MS)
    found = bottlenecks(mount.reads(40, server=5 * MS))
    assert [each["evidence"]["calls_per_s"] for each in found] == [pytest.approx(200, rel=0.1)] * 2


def test_calls_that_the_sniffer_missed_are_not_idle_time():
    mount = Mount()
    for _ in range(30):
        kept = len(mount.reads(1, server=MS).frames)
        del mount.reads(3, server=MS).frames[kept:]
    assert leading(mount.reads(1))["limit"] == "unknown"


def test_one_pause_is_not_the_applications_but_regular_ones_are():
    def bursts(count):
        mount = Mount()
        for _ in range(count):
            mount.reads(20, server=MS).wire.wait(500 * MS)
        return mount

    assert {each["limit"] for each in bottlenecks(bursts(2))} == {"server"}
    assert leading(bursts(20))["limit"] == "application"


@pytest.mark.parametrize(("read_ms", "limit"), [(0, "stable-writes"), (5, "server")])
def test_stable_writes_are_the_limit_only_if_reads_are_fast(read_ms, limit):
    mount = Mount()
    for n in range(20):
        mount.write(n * 65536, FILE_SYNC, server=5 * MS)
        mount.reads(1, server=read_ms * MS)
    assert leading(mount)["limit"] == limit


@pytest.mark.parametrize(("dword", "limit"), [(1 << 30, "stable-writes"), (0, "server")])
def test_nvmes_forced_unit_access_is_a_stable_write(dword, limit):
    queue = storage.Nvme(Roce())
    queue.open()
    for cid in range(2, 30):
        sgl = storage.capsule_sgl(512)
        queue.command(1, cid, 1, sgl, (cid * 999, 0, dword), bytes(512))
        queue.link.wire.wait(5 * MS)
        queue.complete(cid)
        queue.read(cid + 100, cid * 777, bytes(512))
    assert leading(queue.link)["limit"] == limit


def test_rnr_back_off_is_flow_control_and_not_loss():
    link = Roce().connect()
    for xid in range(1, 20):
        psn = link.psns[0]
        rpc.ask(link, xid, ack=False)
        link.ack(1, psn, 0x20 | 18)
        link.wire.wait(6 * MS)
        link.psns[0] = psn
        rpc.exchange(link, xid)
    found = leading(link)
    assert (found["limit"], found["side"]) == ("flow-control", "server")


@pytest.mark.parametrize("priority", [3, 5])
def test_pause_frames_count_only_on_the_connections_priority(priority):
    mount = Mount()
    mount.link.priorities = [3, 3]
    mount.reads(1)
    for xid in range(2, 30):
        rpc.ask(mount.link, xid, ack=False)
        mount.wire.pause(65535, priority)
        mount.wire.wait(3 * MS)
        mount.link.ack(1)
        rpc.answer(mount.link, xid)
    assert (leading(mount)["limit"] == "flow-control") == (priority == 3)


@pytest.mark.parametrize(("far", "limit"), [(0, "server"), (5, "other-traffic")])
def test_a_late_ack_is_the_networks_even_if_nothing_shows_why(far, limit):
    mount = Mount().reads(1)
    mount.delays = (far * MS, 0)
    found = leading(mount.reads(40, server=(5 - far) * MS))
    assert (found["limit"], found["confidence"]) == (limit, "possible" if far else "likely")


def test_a_private_protocol_gets_the_limits_of_the_transport():
    def writes(travel, pause):
        link = Roce(port=7471).connect()
        for _ in range(30):
            link.write(0, 7, 0, bytes(2048), ack=False)
            link.wire.wait(travel)
            link.ack(1)
            link.wire.wait(pause)
        return leading(link)

    assert (writes(5 * MS, 0)["limit"], writes(5 * MS, 0)["calls"]) == ("round-trip", 0)
    assert writes(0, 5 * MS)["limit"] == "application"


def waste_of(step):
    mount = Mount()
    for n in range(60):
        step(mount, n)
    return " ".join(leading(mount)["waste"])


def look_up(mount, n, status):
    name = rpc.opaque(rpc.DIRECTORY) + rpc.opaque(b"lib%d.so" % n)
    found = rpc.u32(status, 0) if status else rpc.u32(0) + rpc.opaque(b"%8d" % n) + rpc.u32(0, 0)
    mount.exchange(lambda xid: rpc.call(xid, rpc.LOOKUP, name), lambda xid: rpc.reply(xid, found))


def attributes(mount, n):
    mount.exchange(
        lambda xid: rpc.call(xid, rpc.GETATTR, rpc.opaque(b"%8d" % n)), rpc.getattr_reply
    )


def commit_each(mount, n, every):
    mount.write(n * 512, UNSTABLE)
    if n % every == 0:
        mount.commit()


@pytest.mark.parametrize(
    ("words", "wasteful", "thrifty"),
    [
        ("attributes", lambda m, n: attributes(m, n % 3), attributes),
        ("read before", lambda m, n: m.read(n % 4 * 512), lambda m, n: m.read(n * 512)),
        ("lookups that fail", lambda m, n: look_up(m, n, 2), lambda m, n: look_up(m, n, 0)),
        ("lookups that fail", lambda m, n: look_up(m, n, 2), lambda m, n: look_up(m, n, 13)),
        ("COMMIT", lambda m, n: commit_each(m, n, 1), lambda m, n: commit_each(m, n, 20)),
    ],
)
def test_waste(words, wasteful, thrifty):
    assert words in waste_of(wasteful)
    assert waste_of(thrifty) == ""


@pytest.mark.parametrize("even", [False, True])
def test_one_connection_of_several_does_all_the_work(even):
    wire = Wire()
    mounts = [Mount(Roce(wire, (17 + n, 33 + n), (1000 + n, 9000)).connect()) for n in range(2)]
    for n in range(120):
        mounts[n % 2 if even else 0].read(n * 512)
    assert ("One of 2 connections" in " ".join(leading(wire)["waste"])) != even


def test_the_workload_is_described():
    mount = Mount()
    for n in range(30):
        mount.read(n * 512)
        if n % 3 == 2:
            attributes(mount, n)
    work = leading(mount)["workload"]
    assert (work["read_bytes"], work["write_bytes"], work["metadata"]) == (30 * 512, 0, 0.25)
    assert work["sequential"] > 0.9 and leading(Mount().reads(30))["workload"]["sequential"] == 0


@pytest.mark.slow
def test_the_accounts_stay_flat():
    def held(rounds):
        mount = Mount()
        for n in range(rounds):
            mount.reads(12, server=(1 + n % 2 * 9) * MS)
        (workload,) = analyse(mount.frames).facts.workloads.table.values()
        assert len(workload.closed) <= MAX_STRETCHES
        return len(pickle.dumps(workload))

    assert held(160) < 2 * held(60)


@pytest.mark.slow
def test_the_idlest_workloads_make_room():
    wire = Wire()
    for n in range(workloads.MAX_WORKLOADS + 10):
        rpc.exchange(Roce(wire, (17 + n, 5000 + n), hosts=(1 + n % 200, 201 + n // 200)), 1 + n)
    accounts = analyse(wire.frames).facts.workloads
    assert accounts.forgotten and len(accounts.table) <= workloads.MAX_WORKLOADS


@pytest.mark.slow
def test_more_busy_clients_than_the_table_holds_are_still_judged():
    wire, clients = Wire(), workloads.MAX_WORKLOADS + 300
    mounts = [
        Mount(Roce(wire, (17 + n, 5000 + n), hosts=(1 + n % 200, 201 + n // 200)).connect())
        for n in range(clients)
    ]
    for _ in range(10):
        for mount in mounts:
            mount.reads(1, server=100 * US)
    result = analyse(wire.frames)
    assert len(result.document["bottlenecks"]) >= workloads.MAX_WORKLOADS // 2
    assert len(result.calls) == 10 * clients
    assert all(call["budget_ns"]["server_after"] == about(100 * US) for call in result.calls)


def test_an_operation_that_serves_several_purposes_keeps_its_budget():
    """Linux's CLOSE and its GETATTR are both the operation GETATTR."""
    result = analyse(lab_path("nfs4.2-roce"))
    calls = [call for call in result.calls if call["operation"] == "GETATTR"]
    assert len({call["purpose"] for call in calls}) > 1
    (total,) = (each for each in result.document["operations"] if each["operation"] == "GETATTR")
    assert sum(total["budget_ns"].values()) == sum(call["latency_ns"] for call in calls) > 0
