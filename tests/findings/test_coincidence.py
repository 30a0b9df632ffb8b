"""Things that look like a fault, or like its cause, and are not."""

import pytest

from fixtures import damage, rpc
from fixtures.capture import lab
from fixtures.dialogue import CLIENT, MS, NAK, RNR_NAK, SECOND, SERVER, Roce, Tcp, Wire
from tests.findings.test_codes import idle, mounted
from tests.support import analyse

OTHER = {"qpns": (80, 81), "psns": (7, 77_777)}


def alarms(*captures):
    return [finding["code"] for finding in analyse(*captures).alarms]


def refuse_three_times(link):
    psn, first = link.psns[CLIENT], link.write(CLIENT, 1, 0, bytes(3072), ack=False)
    sent = link.frames[first - 1 :]
    for _ in range(3):
        link.ack(SERVER, psn, NAK)
        for frame in sent:
            link.wire.ip(1, 2, 17, frame.data[34:])


def test_calls_in_flight_when_one_of_two_captures_ends():
    first, second = lab("load-small-io")[:4000], lab("nvme-roce")
    later = damage.shifted(second, first[-1].time_ns + 60 * SECOND - second[0].time_ns)
    result = analyse(first, later)
    assert "pending" in {call["state"] for call in result.calls} and result.alarms == []


def test_a_capture_of_other_hosts_goes_on_for_longer():
    link, other = mounted(), mounted(Wire(), hosts=(5, 6), **OTHER)
    rpc.ask(link, 2)
    for xid in range(2, 62):
        other.wire.wait(SECOND)
        rpc.exchange(other, xid)
    assert alarms(link.frames, other.frames) == []


def test_a_hang_is_still_seen_across_the_files_of_a_ring():
    link = mounted()
    rpc.ask(link, 2)
    split = len(link.frames)
    for _ in range(60):
        idle(link, SECOND)
    assert alarms(link.frames[:split], link.frames[split:]) == ["call-unanswered"]


def test_a_first_large_packet_that_gets_through_is_no_black_hole():
    link = Roce(port=7471).connect()
    link.send(CLIENT, b"small")
    refuse_three_times(link)
    link.ack(SERVER)
    link.write(CLIENT, 1, 0, bytes(8192))
    assert alarms(link.frames) == ["packet-loss"]


def test_a_moments_quiet_after_naks_is_not_giving_up():
    link = Roce(port=7471).connect()
    link.write(CLIENT, 1, 0, bytes(3072))
    refuse_three_times(link)
    idle(link, MS)
    assert alarms(link.frames) == ["packet-loss"]


def test_another_services_error_explains_no_hang():
    link = mounted()
    rpc.ask(link, 2)
    other = Roce(link.wire, port=7471, **OTHER).connect()
    other.write(CLIENT, 5, 0, b"data", ack=False)
    other.ack(SERVER, syndrome=NAK | 2)
    other.disconnect()
    idle(link, 60 * SECOND)
    assert alarms(link.frames) == ["call-unanswered", "remote-error"]


def test_a_short_pause_explains_no_long_wait():
    link = mounted()
    for _ in range(700):
        link.wire.pause(65535)
        link.wire.wait(200_000)
    rpc.ask(link, 2)
    link.wire.wait(20 * SECOND)
    rpc.answer(link, 2)
    assert sorted(alarms(link.frames)) == ["pause-storm", "slow-server"]


def test_rnr_naks_past_the_cap_stay_rnr_naks():
    link = Roce(port=7471).connect()
    for syndrome in [RNR_NAK | 14] * 600 + [NAK]:
        first = link.send(CLIENT, b"data", ack=False)
        link.ack(SERVER, syndrome=syndrome)
        link.wire.wait(2 * MS)
        link.wire.ip(1, 2, 17, link.frames[first - 1].data[34:])
        link.ack(SERVER)
    found = [(each["code"], each["count"]) for each in analyse(link.frames).alarms]
    assert found == [("receiver-not-ready", 600), ("packet-loss", 1)]


def test_short_mounts_that_probe_for_a_feature_are_no_loop():
    wire = Wire()
    for n in range(3):
        link = mounted(wire, qpns=(17 + n, 33 + n), psns=(9000 * n, 70_000 * n))
        link.send(CLIENT, rpc.header(9) + rpc.call(9, 0, program=100227))
        link.send(SERVER, rpc.header(9) + rpc.reply(9, accept=1))
        link.disconnect()
        wire.wait(20 * SECOND)
    assert alarms(wire.frames) == []


@pytest.mark.parametrize(
    ("port", "tcp_first", "fell_back"),
    [(20049, False, True), (20049, True, False), (4420, False, False)],
)
def test_a_fallback_is_to_the_same_service_and_comes_later(port, tcp_first, fell_back):
    wire = Wire()
    tcp, rdma = Tcp(wire), Roce(wire, port=port)

    def mount_over_tcp():
        tcp.open()
        for xid in range(1, 30):
            tcp.record(CLIENT, rpc.write_call(xid, 8192) + bytes(8192))
            tcp.record(SERVER, rpc.write_reply(xid, 8192))

    def be_refused():
        rdma.request()
        rdma.reject(8)

    for step in [be_refused, mount_over_tcp][:: -1 if tcp_first else 1]:
        step()
    tcp.segment(CLIENT, 0x10)
    consequences = analyse(wire.frames).finding("connect-refused")["consequences"]
    assert [each["code"] for each in consequences] == ["tcp-fallback"] * fell_back


def test_a_connection_without_its_handshake_takes_no_other_services_port():
    link = Roce()
    rpc.exchange(link, 1, 2, 3)
    rpc.ask(link, 4)
    link.wire.wait(2 * SECOND)
    rpc.answer(link, 4)
    other = Roce(link.wire, port=4420, **OTHER)
    other.request()
    other.reject(8)
    assert analyse(link.frames).finding("slow-server")["subject"] == "192.0.2.1 → 192.0.2.2"
