"""A damaged capture may hide a verdict, but must not make a false one."""

import pytest

from fixtures import damage, rpc
from fixtures.capture import lab
from fixtures.dialogue import (
    CLIENT,
    MS,
    NAK,
    RNR_NAK,
    SECOND,
    SERVER,
    Infiniband,
    Iwarp,
    Roce,
    Tcp,
    Wire,
)
from fixtures.forms import infiniband
from tests.support import analyse


def alarms(frames):
    return [(finding["code"], finding["side"]) for finding in analyse(frames).alarms]


@pytest.mark.sampled(4)
@pytest.mark.parametrize("name", ["nfs3-roce", "nfs4.2-roce"])
@pytest.mark.parametrize("length", range(100, 124, 4))
def test_a_reply_cut_before_its_direction_reverses_no_roles(name, length):
    for start in range(300, 460, 20):
        result = analyse(damage.snapped(lab(name)[start:], length))
        assert result.alarms == []
        answered = [call for call in result.calls if call["state"] == "answered"]
        assert answered and all(call["call_frame"] < call["reply_frame"] for call in answered)


@pytest.mark.parametrize("seed", range(6))
def test_late_copies_on_infiniband_are_no_loss(seed):
    frames = damage.doubled(infiniband(lab("nfs3-roce")))
    assert alarms(damage.reordered(frames, 0.2, seed, restamp=True)) == []


def test_resends_after_a_short_timeout_are_no_copies():
    link = Infiniband().connect()
    rpc.exchange(link, 1, 2)
    first = rpc.ask(link, 3, ack=False)
    for _ in range(6):
        link.wire.wait(4 * MS)
        link.wire.put(link.wire.frames[first - 1].data)
    link.disconnect()
    assert analyse(link.frames).codes == ["retries-exhausted"]


def busy(link):
    link.connect()
    for xid in range(1, 40):
        rpc.exchange(link, xid)
        link.wire.wait(20 * MS)
    return link


def coarse(frames, tick_ns=MS):
    return [each._replace(time_ns=each.time_ns // tick_ns * tick_ns) for each in frames]


def overtaken(link):
    """Twice an ACK is stamped before its request, which is too seldom to be a habit."""
    for xid in range(100, 200):
        rpc.exchange(link, xid)
    for xid in (60, 61):
        first = rpc.ask(link, xid)
        call, ack = link.frames[first - 1 :]
        link.frames[first - 1 :] = [ack, call._replace(time_ns=ack.time_ns + MS)]
        link.wire.wait(2 * MS)
        rpc.answer(link, xid)


def write_outside_its_chunk(link):
    link.send(CLIENT, rpc.header(70, writes=[[(5, 512, 0)]]) + rpc.read_call(70, 512))
    link.write(SERVER, 5, 0, bytes(1024))
    link.send(SERVER, rpc.header(70, writes=[[(5, 512, 0)]]) + rpc.read_reply(70, 512))
    rpc.exchange(link, 71)
    return link


def test_another_connections_disorder_hides_no_violation():
    link = write_outside_its_chunk(busy(Roce()))
    overtaken(busy(Roce(link.wire, qpns=(18, 34), hosts=(3, 2))))
    assert analyse(link.frames).facts.stamps.inexact()
    assert alarms(link.frames) == [("protocol-violation", "server")]


def test_a_violation_that_disorder_could_explain_is_no_alarm_and_no_clean_bill():
    link = write_outside_its_chunk(busy(Roce()))
    overtaken(link)
    result = analyse(link.frames)
    assert (result.alarms, result.document["verdict"]) == ([], "unknown")
    assert result.finding("protocol-violation")["confidence"] == "possible"


@pytest.mark.parametrize(("lost", "expected"), [(True, [("packet-loss", "network")]), (False, [])])
def test_a_coarse_clock_hides_no_read_that_was_asked_for_again(lost, expected):
    link = busy(Roce())
    psn = link.psns[SERVER]
    request = link.read(SERVER, 5, 0, bytes(3072))
    if lost:
        del link.frames[request + 1]
        link.psns[SERVER] = psn + 1
        link.read(SERVER, 5, 1024, bytes(2048))
    rpc.exchange(link, 50)
    found = alarms(coarse(link.frames))
    assert [each for each in found if each[0] == "packet-loss"] == expected


def test_a_coarse_clock_hides_no_violation():
    link = write_outside_its_chunk(busy(Roce()))
    assert alarms(coarse(link.frames)) == [("protocol-violation", "server")]


@pytest.mark.parametrize(("side", "expected"), [(SERVER, ["peer-disconnected"]), (CLIENT, [])])
def test_a_coarse_clock_still_shows_whose_fin_came_first(side, expected):
    link = busy(Iwarp())
    rpc.ask(link, 50)
    link.wire.wait(20 * MS)
    link.disconnect(side)
    assert [code for code, _ in alarms(coarse(link.frames))] == expected


def test_a_fin_that_overtakes_the_one_it_answers_blames_nobody():
    link = busy(Iwarp())
    rpc.ask(link, 50)
    link.wire.wait(20 * MS)
    link.disconnect(CLIENT)
    link.frames[-3:-1] = link.frames[-2], link.frames[-3]
    assert alarms(coarse(link.frames)) == []


@pytest.mark.parametrize(
    ("tick_ns", "expected"), [(MS, [("packet-loss", "network")]), (SECOND, [])]
)
def test_a_coarse_clock_hides_only_a_timeout_that_it_cannot_resolve(tick_ns, expected):
    link = busy(Roce())
    call = rpc.ask(link, 49)
    link.frames[call - 1 :] = reversed(link.frames[call - 1 :])  # its ACK comes first
    rpc.answer(link, 49)
    first = rpc.ask(link, 50, ack=False)
    link.wire.wait(500 * MS)
    link.wire.put(link.frames[first - 1].data)
    rpc.answer(link, 50)
    frames = coarse(link.frames, tick_ns)
    assert alarms(frames) == expected
    assert analyse(frames).document["verdict"] != "healthy"


@pytest.mark.parametrize("syndrome", [NAK, RNR_NAK | 1])
def test_idle_time_before_a_nak_is_not_time_lost(syndrome):
    link = Roce().connect()
    rpc.exchange(link, 1)
    link.wire.wait(30 * SECOND)
    link.ack(SERVER, link.psns[CLIENT], syndrome)
    rpc.exchange(link, 2)
    assert (analyse(link.frames).findings[0]["time_lost_ns"] or 0) < MS


def test_a_hole_in_the_other_direction_hides_no_hung_call():
    link = Roce().connect()
    rpc.exchange(link, 1)
    rpc.ask(link, 2)
    link.wire.wait(10 * SECOND)
    missed = rpc.ask(link, 3)
    rpc.answer(link, 3)
    del link.frames[missed - 1]
    assert alarms(link.frames) == [("call-unanswered", "server")]


def test_a_resent_call_is_followed_without_any_cm():
    (finding,) = analyse(damage.without_handshake(lab("fault-outage"))).alarms
    assert finding["code"] == "retries-exhausted" and "sent twice" in finding["summary"]


@pytest.mark.parametrize(
    ("name", "missed"), [("fault-outage", 147), ("fault-garbage-args", 23), ("fault-mtu", 144)]
)
def test_one_missed_frame_splits_no_incident(name, missed):
    frames = lab(name)
    assert alarms(frames[: missed - 1] + frames[missed:]) == alarms(frames)


@pytest.mark.parametrize("start", [101, 102, 125])
def test_a_capture_that_begins_among_reads_keeps_client_and_server_apart(start):
    (finding,) = analyse(lab("fault-mtu")[start:]).alarms
    assert "from the client 192.0.2.1" in finding["summary"]


def test_giving_up_is_no_refusal_when_its_reason_is_cut_off():
    frames = damage.snapped(lab("fault-cm-unanswered"), 96)
    assert alarms(frames) == [("connect-unanswered", "network")]


def test_one_direction_of_resends_blames_nobody():
    result = analyse(damage.one_way(lab("fault-rnr"), 1))
    assert [(f["side"], f["confidence"]) for f in result.alarms] == [(None, "possible")]
    assert "capture-one-way" in result.codes


@pytest.mark.parametrize("skew_ns", [2 * SECOND, -2 * SECOND, -3600 * SECOND])
def test_one_direction_in_each_file_with_skewed_clocks(skew_ns):
    frames = lab("nfs4.2-roce")
    result = analyse(damage.one_way(frames, 1), damage.shifted(damage.one_way(frames, 2), skew_ns))
    assert result.alarms == [] and {call["state"] for call in result.calls} == {"answered"}
    assert abs(result.findings[0]["details"]["skew_ns"] - skew_ns) < MS


def test_an_ack_for_a_request_before_the_capture_pairs_no_other_qp():
    wire = Wire()
    links = [Roce(wire, qpns=(100 + n, 200 + n), psns=(0, 0)) for n in range(2)]
    for step in (
        lambda link, xid: rpc.ask(link, xid, ack=False),
        lambda link, _: link.ack(SERVER),
        rpc.answer,
        lambda link, xid: rpc.exchange(link, xid + 10),
    ):
        for xid, link in enumerate(links, 2):
            step(link, xid)
    pairs = {(c["client_qpn"], c["server_qpn"]) for c in analyse(wire.frames[1:]).connections}
    assert pairs == {link.qpns for link in links}


def test_a_tcp_capture_may_begin_with_two_packets_swapped():
    link = Tcp()
    link.record(CLIENT, rpc.getattr_call(1))
    link.segment(CLIENT, 0x10)
    link.record(SERVER, rpc.getattr_reply(1))
    call, ack, reply = link.frames
    result = analyse([ack, call, reply])
    assert ([call["state"] for call in result.calls], result.alarms) == (["answered"], [])


def test_segments_in_flight_may_follow_a_reset():
    link = Tcp().open()
    first = link.record(CLIENT, rpc.write_call(2, 4000) + bytes(4000))
    link.segment(SERVER, 0x14)
    link.frames.insert(first, link.frames.pop()._replace(time_ns=link.frames[first - 1].time_ns))
    assert [call["state"] for call in analyse(link.frames).calls] == ["abandoned"]
