"""Each code is raised by one dialogue, and not by a near miss of it."""

import pytest

from fixtures import rpc
from fixtures.dialogue import (
    CLIENT,
    DREQ,
    MRA,
    MS,
    NAK,
    RNR_NAK,
    SECOND,
    SERVER,
    Iwarp,
    Roce,
    Tcp,
    Wire,
    nfs_private_data,
)
from fixtures.rpc import header, u32
from tests import tshark
from tests.support import analyse


def mounted(wire=None, fabric=Roce, **options):
    link = fabric(wire, **options).connect(nfs_private_data())
    rpc.exchange(link, 1)
    return link


def idle(link, ns):
    """The capture goes on."""
    link.wire.wait(ns)
    link.wire.ping(8, 9)


def resend(link, first, rounds, last=None):
    frames = link.wire.frames[first - 1 : last or first]
    for _ in range(rounds):
        link.wire.wait(500 * MS)
        for frame in frames:
            link.wire.put(frame.data)


def lose_one(link):
    first = rpc.ask(link, 50, ack=False)
    resend(link, first, 1)
    link.ack(SERVER)
    rpc.answer(link, 50)


def call_unanswered(hit):
    link = mounted()
    rpc.ask(link, 2)
    idle(link, 6 * SECOND if hit else 4 * SECOND)
    return link


def slow_server(hit):
    link = mounted()
    procedure = rpc.GETATTR if hit else rpc.COMMIT
    link.send(
        CLIENT, header(2) + rpc.call(2, procedure, rpc.opaque(rpc.HANDLE) + bytes(0 if hit else 12))
    )
    link.wire.wait(2 * SECOND)
    link.send(SERVER, header(2) + rpc.reply(2, u32(2, 0, 0)))
    return link


def credits_exhausted(hit):
    link = mounted()
    rpc.exchange(link, 2, credits=2)
    rpc.ask(link, 3)
    for xid in range(4, 10):  # a full window with steady replies is healthy
        rpc.ask(link, xid)
        link.wire.wait(300 * MS)
        rpc.answer(link, xid - 1, credits=2)
    if hit:
        rpc.ask(link, 10)
    idle(link, 2 * SECOND)
    return link


def service_error(hit):
    link = mounted()
    rpc.exchange(link, 2, status=70 if hit else 2)
    return link


def persistent_delay(hit):
    link = mounted()
    for xid in range(2, 8 if hit else 4):
        rpc.exchange(link, xid, status=10008)
        link.wire.wait(400 * MS)
    return link


def retries_exhausted(hit):
    link = mounted()
    resend(link, rpc.ask(link, 2, ack=False), 6)
    if hit:
        link.wire.wait(500 * MS)
        link.cm(CLIENT, DREQ)
    else:
        link.ack(SERVER)
        rpc.answer(link, 2)
    return link


def black_hole_for_writes(hit):
    """A small packet behind the lost large one draws a NAK each time; in an outage nothing does."""
    link = mounted(mtu=4096)
    psn = link.psns[CLIENT]
    first = link.write(CLIENT, 5, 0, bytes(4100), ack=False)
    for _ in range(7):
        if hit:
            link.ack(SERVER, psn, NAK)
        resend(link, first, 1, first + 1)
    link.cm(CLIENT, DREQ)
    return link


def mtu_of_the_ends(hit):
    link = mounted()
    psn, link.mtu = link.psns[CLIENT], 2048 if hit else 1024
    link.write(CLIENT, 5, 0, bytes(4096), ack=False)
    link.ack(SERVER, psn, NAK | 1)
    return link


def refused(reason):
    link = Roce()
    link.request()
    link.reject(reason)
    return link


def stale_connection(hit):
    link = refused(10)
    if not hit:
        mounted(link.wire, qpns=(18, 34))
    return link


def iwarp_refused(hit):
    link = Tcp(port=20049 if hit else 8080)
    link.segment(CLIENT, 0x02)
    link.segment(SERVER, 0x14)
    return link


def connect_unanswered(hit):
    link = Roce()
    for _ in range(3):
        link.request()
        link.wire.wait(4 * SECOND)
    if not hit:
        link.cm(SERVER, MRA)
    return link


def reconnect_loop(hit):
    wire = Wire()
    for n in range(3):
        link = mounted(wire, qpns=(10 + n, 20 + n))
        if hit:
            rpc.ask(link, 99)
        link.disconnect(SERVER)
        wire.wait(2 * SECOND)
    return link


def tcp_fallback(hit):
    link = refused(8) if hit else mounted()
    if not hit:
        link.disconnect()
    tcp = Tcp(link.wire).open()
    tcp.record(CLIENT, rpc.write_call(7, 100_000) + bytes(100_000))
    tcp.record(SERVER, rpc.write_reply(7, 100_000))
    return link


def iwarp_terminate(hit):
    link = mounted(fabric=Iwarp)
    if hit:
        link.terminate(SERVER, 0x1202)
    link.disconnect(SERVER)
    return link


def receiver_not_ready(hit):
    link = mounted()
    first = rpc.ask(link, 2, ack=False)
    link.ack(SERVER, syndrome=RNR_NAK | 12)
    if hit:
        link.disconnect()
    else:
        link.wire.wait(MS)
        link.wire.put(link.frames[first - 1].data)
        rpc.answer(link, 2)
    return link


def pause_storm(hit):
    link = mounted()
    for _ in range(600):
        link.wire.pause(0xFFFF)
        link.wire.wait(200_000)
        if not hit:
            link.wire.pause(0)
    return link


def class_differs_by_direction(hit):
    link = Roce().connect()
    link.tos = [26 << 2, 0 if hit else 26 << 2]
    lose_one(link)
    return link


def class_is_not_lossless(hit, cee=False):
    link = Roce().connect()
    link.wire.lldp(3, cee)
    link.priorities = [5, 5] if hit else [3, 3]
    lose_one(link)
    return link


def class_is_not_lossless_by_cee(hit):
    return class_is_not_lossless(hit, cee=True)


def class_without_loss(hit):
    link = Roce().connect()
    link.tos = [26 << 2, 0]
    (lose_one if hit else lambda link: rpc.exchange(link, 1))(link)
    return link


def class_differs_from_siblings(hit):
    wire = Wire()
    for client in (3, 4, 1):
        link = Roce(wire, hosts=(client, 2)).connect()
        link.tos = [0, 0] if hit and client == 1 else [26 << 2] * 2
        rpc.exchange(link, 1)
    lose_one(link)
    return link


def throttled(hit):
    link = Roce().connect()
    for _ in range(100):
        link.write(CLIENT, 5, 0, bytes(8192))
    for _ in range(150):
        link.packet(SERVER, 0x81, 0, bytes(16))
        link.write(CLIENT, 5, 0, bytes(8192))
        link.wire.wait(MS if hit else 0)
    return link


def marks_without_cnps(hit):
    link = Roce().connect()
    link.tos[CLIENT] = 3
    for turn in range(30):
        link.write(CLIENT, 5, 0, bytes(1024))
        link.wire.wait(MS)
        if not hit and turn % 10 == 0:
            link.packet(SERVER, 0x81, 0, bytes(16))
    return link


CASES = [
    ("call-unanswered", "server", call_unanswered),
    ("slow-server", "server", slow_server),
    ("credits-exhausted", "server", credits_exhausted),
    ("service-error", "server", service_error),
    ("service-error", "server", persistent_delay),
    ("retries-exhausted", "network", retries_exhausted),
    ("mtu-mismatch", "network", black_hole_for_writes),
    ("mtu-mismatch", "client", mtu_of_the_ends),
    ("mtu-mismatch", "server", lambda hit: refused(26 if hit else 28)),
    ("connect-refused", "server", lambda hit: refused(28 if hit else 24)),
    ("connect-refused", "server", stale_connection),
    ("connect-refused", "server", iwarp_refused),
    ("connect-unanswered", None, connect_unanswered),
    ("reconnect-loop", None, reconnect_loop),
    ("tcp-fallback", "client", tcp_fallback),
    ("iwarp-terminate", "server", iwarp_terminate),
    ("receiver-not-ready", "server", receiver_not_ready),
    ("pause-storm", "network", pause_storm),
    ("wrong-traffic-class", None, class_differs_by_direction),
    ("wrong-traffic-class", "client", class_is_not_lossless),
    ("wrong-traffic-class", "client", class_is_not_lossless_by_cee),
    ("wrong-traffic-class", None, class_without_loss),
    ("wrong-traffic-class", "client", class_differs_from_siblings),
    ("congestion", "network", throttled),
    ("congestion", "server", marks_without_cnps),
]


def raised(frames):
    found = analyse(frames).alarms
    return {f["code"]: f for f in [*found, *(each for f in found for each in f["consequences"])]}


@pytest.mark.parametrize(("code", "side", "play"), CASES)
def test_raised(code, side, play):
    frames = play(True).frames
    finding = raised(frames)[code]
    assert finding["side"] == side
    assert finding["frames"] and max(finding["frames"]) <= len(frames)


@pytest.mark.parametrize(("code", "side", "play"), CASES)
def test_near_miss(code, side, play):
    assert code not in raised(play(False).frames)


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("play", "field", "value"),
    [
        (pause_storm, "macc.cbfc.pause_time.c3", "65535"),
        (class_is_not_lossless, "lldp.dcbx.feature.pfc.prio3", "1"),
        (class_is_not_lossless_by_cee, "lldp.dcbx.feature.pfc.prio3", "1"),
        (class_is_not_lossless, "vlan.priority", "5"),
        (class_differs_by_direction, "ip.dsfield.dscp", "26"),
        (marks_without_cnps, "ip.dsfield.ecn", "3"),
        (iwarp_terminate, "iwarp_rdma.term_errcode_ddp_untagged", "0x02"),
        (receiver_not_ready, "infiniband.aeth.syndrome.timer", "12"),
        (mtu_of_the_ends, "infiniband.aeth.syndrome.error_code", "1"),
        (stale_connection, "infiniband.cm.rej.reason", "0x000a"),
    ],
)
def test_tshark_reads_the_evidence_alike(play, field, value):
    assert value in tshark.column(play(True).frames, field)


@pytest.mark.parametrize(
    ("stage", "ack", "moved"),
    [
        ("not acknowledged", False, 0),
        ("Read chunk never requested", True, 0),
        ("data partly moved", True, 4096),
        ("data complete", True, 8192),
    ],
)
def test_an_unanswered_call_names_its_stage(stage, ack, moved):
    link = mounted()
    message = rpc.write_call(2, 8192)
    link.send(CLIENT, header(2, reads=[(len(message), 5, 8192, 0)]) + message, ack=ack)
    if moved:
        link.read(SERVER, 5, 0, bytes(moved))
    idle(link, 6 * SECOND)
    result = analyse(link.frames)
    assert [(each["operation"], each["stage"]) for each in result.document["unanswered"]] == [
        ("WRITE", stage)
    ]
    assert stage in result.finding("call-unanswered")["summary"]
    # An RC requester that gets no ACK sends again, so there the capture must lack packets.
    assert result.finding("call-unanswered")["confidence"] == ("likely" if ack else "possible")


@pytest.mark.parametrize(
    ("closed", "client", "confidence"),
    [(False, 1, "possible"), (True, 1, "likely"), (False, 3, "likely")],
)
def test_a_connection_that_is_left_open_for_another_may_have_ended_unseen(
    closed, client, confidence
):
    link = mounted()
    rpc.ask(link, 2)
    idle(mounted(link.wire, qpns=(18, 34), hosts=(client, 2)), 6 * SECOND)
    if closed:
        link.disconnect()
    assert analyse(link.frames).finding("call-unanswered")["confidence"] == confidence


@pytest.mark.parametrize(
    ("asked", "snaplen", "told"),
    [(False, 96, (None, "possible")), (True, 96, ("server", "certain")),
     (False, 128, ("server", "certain"))],
)  # fmt: skip
def test_a_rej_without_its_reason_and_its_req_may_be_the_clients_own(asked, snaplen, told):
    link = Roce()
    if asked:
        link.request()
    link.reject(8)
    frames = [frame._replace(data=frame.data[:snaplen]) for frame in link.frames]
    finding = analyse(frames).finding("connect-refused")
    assert (finding["side"], finding["confidence"]) == told


def answers_ping(wire):
    wire.ping(1, 2)


def has_long_answered_ping(wire):
    for _ in range(10):
        wire.wait(10 * SECOND)
        wire.ping(1, 2)


def stops_answering_ping(wire):
    wire.ping(1, 2)
    for _ in range(3):
        wire.wait(SECOND)
        wire.ip(1, 2, 1, bytes.fromhex("0800f7fd00010001"))


def talks_iwarp(wire):
    mounted(wire, Iwarp, client_port=50002)


@pytest.mark.parametrize("attempt", [Roce.request, lambda link: Tcp(link.wire).segment(CLIENT, 2)])
@pytest.mark.parametrize(
    ("sign", "ago_s", "side"),
    [
        (answers_ping, 2, "network"),
        (answers_ping, 200, None),
        (has_long_answered_ping, 2, "network"),
        (stops_answering_ping, 2, None),
        (talks_iwarp, 200, None),
    ],
)
def test_only_a_recent_sign_of_life_clears_a_host_that_does_not_answer(attempt, sign, ago_s, side):
    link = Roce()
    sign(link.wire)
    link.wire.wait(ago_s * SECOND)
    for _ in range(3):
        attempt(link)
        link.wire.wait(4 * SECOND)
    assert raised(link.frames)["connect-unanswered"]["side"] == side


@pytest.mark.parametrize(("second", "told"), [(3, "refused once"), (2, "refused twice")])
def test_a_server_is_charged_only_with_its_own_refusals(second, told):
    wire = Wire()
    for number, server in enumerate((2, second)):
        link = Roce(wire, qpns=(17 + number, 33 + number), hosts=(1, server))
        link.request()
        link.reject(8)
    assert told in raised(wire.frames)["connect-refused"]["summary"]


def test_a_host_that_talks_another_fabric_meanwhile_is_up():
    link = connect_unanswered(True)
    talks_iwarp(link.wire)
    finding = raised(link.frames)["connect-unanswered"]
    assert finding["side"] == "network" and "the host talks iWARP" in finding["summary"]


@pytest.mark.parametrize(("heard", "side"), [(True, "network"), (False, None)])
def test_only_the_silent_hosts_own_packets_show_it_to_be_up(heard, side):
    """On a connection that it had made itself, so that the roles are reversed."""
    wire = Wire()
    back = Tcp(wire, hosts=(2, 1), client_port=50002).open()
    back.record(CLIENT, rpc.getattr_call(1))
    for _ in range(3):
        wire.wait(4 * SECOND)
        Tcp(wire).segment(CLIENT, 0x02)
    back.record(SERVER, rpc.getattr_reply(1))
    if heard:
        back.segment(CLIENT, 0x10)
    assert raised(wire.frames)["connect-unanswered"]["side"] == side


def test_a_reply_that_the_sniffer_may_have_missed_is_not_called_absent():
    link = mounted()
    rpc.ask(link, 2)
    missed = rpc.answer(link, 2)
    idle(link, 6 * SECOND)
    del link.frames[missed - 1]
    assert analyse(link.frames).codes == ["capture-gap"]


def test_a_pause_storm_outlasts_a_clock_that_is_set_back():
    link = mounted()
    for turn in range(2401):
        link.wire.wait(-60 * SECOND if turn == 2400 else 250_000)
        link.wire.pause(0xFFFF, None)
    storm = analyse(link.frames).finding("pause-storm")
    # 2,399 steps of 260 µs, and the 3.4 ms that the last pause lasts at 10 Gb/s.
    assert "for 627 ms without a break" in storm["summary"]


def test_a_pause_storm_explains_the_timeouts_under_it():
    link = mounted()
    first = rpc.ask(link, 2, ack=False)
    for turn in range(2400):
        link.wire.pause(0xFFFF, None)
        link.wire.wait(250_000)
        if turn == 2000:
            link.wire.put(link.frames[first - 1].data)
    link.ack(SERVER)
    rpc.answer(link, 2)
    (storm,) = analyse(link.frames).findings
    assert (storm["code"], [each["code"] for each in storm["consequences"]]) == (
        "pause-storm",
        ["packet-loss"],
    )


def test_repeats_merge_and_unrelated_faults_stay_apart():
    link = mounted()
    for xid in (2, 3, 4):
        rpc.exchange(link, xid, status=70)
    link.wire.wait(10 * SECOND)
    lose_one(link)
    found = [(f["code"], f["count"], f["consequences"]) for f in analyse(link.frames).findings]
    assert found == [("packet-loss", 1, []), ("service-error", 3, [])]


def test_an_nvme_reject_gives_its_own_status():
    link = Roce(port=4420)
    link.request()
    link.reject(28, private=b"\0\0\x03\0")
    assert "bad queue ID" in analyse(link.frames).findings[0]["summary"]


def test_phases_and_credits_are_totalled():
    link = mounted()
    for xid, wait in ((2, 5 * MS), (3, 2 * SECOND)):
        link.wire.wait(SECOND)
        rpc.ask(link, xid)
        link.wire.wait(wait)
        rpc.answer(link, xid, credits=8)
    document = analyse(link.frames).document
    (connection,), (operation,) = document["connections"], document["operations"]
    # Each packet takes the builder 10 µs, and an ACK comes between a call and its reply.
    server = operation["phases_ns"]["server"]
    assert (server["p50"], server["p99"], server["max"]) == (
        5 * MS + 20_000,
        *[2 * SECOND + 20_000] * 2,
    )
    assert connection["phases_ns"] == operation["phases_ns"]
    assert [sample["granted"] for sample in connection["credits"]["samples"]] == [32, 8, 8]


@pytest.mark.parametrize(("after_ns", "verdict"), [(3 * SECOND, "unknown"), (MS, "healthy")])
def test_a_connect_without_an_outcome_leaves_the_verdict_open(after_ns, verdict):
    link = mounted()
    Roce(link.wire, qpns=(18, 34)).request()
    idle(link, after_ns)
    assert analyse(link.frames).document["verdict"] == verdict


@pytest.mark.parametrize(("answered", "verdict"), [(1, "unknown"), (40, "healthy")])
def test_a_missed_reply_leaves_the_verdict_open_unless_many_were_seen(answered, verdict):
    link = mounted()
    rpc.ask(link, 100)
    rpc.answer(link, 100)
    del link.wire.frames[-2]
    rpc.exchange(link, *range(2, answered + 1))
    result = analyse(link.frames)
    assert (result.alarms, result.document["verdict"]) == ([], verdict)
