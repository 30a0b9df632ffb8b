"""One end closes a connection: a finding only if the other was using it."""

import pytest

from fixtures import damage, rpc, srp, storage
from fixtures.capture import lab
from fixtures.dialogue import CLIENT, DREP, DREQ, FABRICS, MS, SECOND, SERVER, Roce, Wire
from tests.support import analyse

CODE = "peer-disconnected"


def story(frames):
    """Each alarm's code and side, and the codes that fold under it."""
    return [
        (alarm["code"], alarm["side"], sorted({each["code"] for each in alarm["consequences"]}))
        for alarm in analyse(frames).alarms
    ]


def mounted(link):
    rpc.exchange(link.connect(), 1, 2)
    return link


def hang_up(link, side=SERVER):
    link.cm(side, DREQ, (link.qpns[1 - side] << 8).to_bytes(4))


def resend(link, side, data, rounds):
    for _ in range(rounds + 1):
        link.packet(side, 4, link.psns[side], payload=data)
        link.wire.wait(500 * MS)


@pytest.mark.parametrize("form", [list, damage.without_handshake])
def test_the_labs_target_that_was_disabled_under_load(form):
    frames = lab("fault-srp-disconnected")
    assert story([*form(frames[:20]), *frames[20:]]) == [(CODE, "server", [])]


def test_a_host_that_ignores_the_targets_dreq():
    queue = storage.Nvme(Roce(port=4420), qid=0).open()
    link = queue.link
    queue.command(0x06, 10, sgl=storage.keyed_sgl(1, 4096), dwords=(1,))  # Identify
    link.wire.wait(30 * MS)
    hang_up(link)
    link.wire.wait(5 * SECOND)
    queue.command(0x18, 11)  # Keep Alive
    link.wire.wait(5 * SECOND)
    link.cm(CLIENT, DREP)
    assert story(link.frames) == [(CODE, "server", ["call-unanswered", "service-error"])]
    assert "2 calls" in analyse(link.frames).alarms[0]["summary"]


@pytest.mark.parametrize("fabric", ["roce", "infiniband", "iwarp"])
def test_a_server_that_closes_under_a_call(fabric):
    link = mounted(FABRICS[fabric]())
    rpc.ask(link, 3)
    link.disconnect(SERVER)
    assert story(link.frames) == [(CODE, "server", [])]


@pytest.mark.parametrize(("acknowledged", "confidence"), [(True, "certain"), (False, "possible")])
def test_a_close_under_the_first_call_is_sure_only_if_the_servers_qp_is_seen(
    acknowledged, confidence
):
    link = Roce().connect()
    rpc.ask(link, 1)
    if not acknowledged:
        link.frames.pop()
    link.wire.wait(40 * MS)
    link.disconnect(SERVER)
    assert analyse(link.frames).finding(CODE)["confidence"] == confidence


@pytest.mark.parametrize(
    ("missed", "still_ns", "confidence"),
    [(True, 4 * SECOND, "possible"), (False, 4 * SECOND, "certain"), (True, 40 * MS, "certain")],
)
def test_a_close_after_a_standstill_that_was_partly_missed(missed, still_ns, confidence):
    """The server may have asked for the data again and again, and then given up."""
    link, message = Roce().connect(), rpc.write_call(999, 8192)
    rpc.exchange(link, *range(1, 100))
    header = rpc.header(999, reads=[(len(message), 5, 8192, 0)])
    link.send(CLIENT, header + message)
    request = len(link.frames)
    link.read(SERVER, 5, 0, bytes(1024))
    link.wire.wait(still_ns)
    link.read(SERVER, 5, 1024, bytes(1024))
    link.disconnect(SERVER)
    link.connect()
    link.send(CLIENT, header + message)
    del link.frames[request : request + missed]
    assert analyse(link.frames).finding(CODE)["confidence"] == confidence


@pytest.mark.parametrize("fabric", ["roce", "iwarp"])
@pytest.mark.parametrize(("side", "idle_ns"), [(CLIENT, 0), (SERVER, 0), (SERVER, 360 * SECOND)])
def test_an_unmount_or_an_idle_close_is_no_finding(fabric, side, idle_ns):
    link = mounted(FABRICS[fabric]())
    link.wire.wait(idle_ns)
    link.disconnect(side)
    assert story(link.frames) == []


def test_a_client_may_give_up_its_own_calls():
    link = mounted(Roce())
    rpc.ask(link, 3)
    link.disconnect(CLIENT)
    assert story(link.frames) == []


def test_a_call_that_waits_for_an_event_does_not_use_the_connection():
    queue = storage.Nvme(Roce(port=4420), qid=0).open()
    queue.command(0x0C, 31)  # Asynchronous Event Request
    queue.link.disconnect(SERVER)
    assert story(queue.link.frames) == []


def test_a_reply_that_the_sniffer_missed_does_not_make_the_close_a_fault():
    link = mounted(Roce())
    rpc.ask(link, 3)
    reply = len(link.frames)
    rpc.answer(link, 3)
    link.disconnect(SERVER)
    assert story(link.frames[:reply] + link.frames[reply + 1 :]) == []


@pytest.mark.parametrize(("side", "name"), [(CLIENT, "client"), (SERVER, "server")])
def test_resends_into_a_closed_connection_are_not_the_networks_fault(side, name):
    link = Roce(port=7471).connect()
    link.send(1 - side, b"private protocol")
    hang_up(link, side)
    resend(link, 1 - side, b"private protocol", 6)
    link.cm(1 - side, DREP)
    assert story(link.frames) == [(CODE, name, ["retries-exhausted"])]


def test_an_end_that_gives_up_on_a_dead_path_is_not_the_cause():
    link = mounted(Roce())
    rpc.ask(link, 3)
    resend(link, SERVER, rpc.header(3) + rpc.getattr_reply(3), 6)
    link.disconnect(SERVER)
    assert [alarm[:2] for alarm in story(link.frames)] == [("retries-exhausted", "network")]


def test_a_hang_that_came_first_leads():
    link = mounted(Roce())
    rpc.ask(link, 3)
    link.wire.wait(40 * SECOND)
    link.disconnect(SERVER)
    assert story(link.frames) == [("call-unanswered", "server", [])]


def test_a_restart_of_the_service_is_one_finding():
    wire = Wire()
    link = mounted(Roce(wire))
    rpc.ask(link, 3)
    link.disconnect(SERVER)
    for attempt in range(3):
        wire.wait(10 * SECOND)
        again = Roce(wire, qpns=(40 + attempt, 50 + attempt))
        again.request()
        again.reject(8)
    assert story(wire.frames) == [(CODE, "server", ["connect-refused"])]


def test_an_srp_targets_logout_gives_the_reason():
    target = srp.Srp(Roce()).open()
    target.submit(1, 0x88, 0, 512)
    target.short(SERVER, 0x80, 0, word=4)
    target.link.disconnect(SERVER)
    (alarm,) = analyse(target.link.frames).alarms
    assert alarm["code"] == CODE and "a new login replaced the channel" in alarm["summary"]


@pytest.mark.parametrize(
    ("quiet_ns", "alarms"), [(5 * SECOND, [(CODE, "client", [])]), (SECOND, [])]
)
def test_a_host_that_lets_the_keep_alive_timer_expire(quiet_ns, alarms):
    queue = storage.Nvme(Roce(port=4420), qid=0).open(timeout_ms=5000)
    queue.command(0x18, 1)
    queue.complete(1)
    queue.link.wire.wait(quiet_ns)
    queue.link.disconnect(SERVER)
    assert story(queue.link.frames) == alarms


def test_a_host_that_wakes_too_late_is_still_the_cause():
    queue = storage.Nvme(Roce(port=4420), qid=0).open(timeout_ms=5000)
    queue.link.wire.wait(5 * SECOND)
    hang_up(queue.link)
    queue.link.wire.wait(SECOND)
    queue.command(0x18, 1)
    queue.link.cm(CLIENT, DREP)
    assert story(queue.link.frames) == [(CODE, "client", [CODE])]


def test_a_call_after_the_close_shows_use_although_replies_were_missed():
    link = mounted(Roce())
    hang_up(link)
    rpc.ask(link, 3)
    link.psns[SERVER] += 1
    link.ack(CLIENT)  # of a reply that was in flight, and that the sniffer missed
    link.cm(CLIENT, DREP)
    assert story(link.frames) == [(CODE, "server", [])]
