"""Findings about NVMe, iSER and SMB Direct, each with a near miss."""

import json
import struct

import pytest

from fixtures import damage, storage
from fixtures.capture import lab, truth
from fixtures.dialogue import CLIENT, MS, SECOND, SERVER, Iwarp, Roce, Wire
from fixtures.storage import Iser, Nvme, SmbDirect, cdb10, error, fixed_sense
from tests.rows import pick
from tests.support import analyse


def alarms(link):
    found = analyse(link.frames).alarms
    assert "nfs" not in json.dumps(found).lower() and "XID" not in json.dumps(found)
    return found


def codes(link):
    return [alarm["code"] for alarm in alarms(link)]


@pytest.mark.parametrize("form", [list, damage.without_handshake, damage.doubled])
@pytest.mark.parametrize(
    ("name", "statuses"),
    [
        ("fault-nvme-refused", ["CONNECT_INVALID_PARAMETERS", "CONNECT_INVALID_HOST"]),
        ("fault-nvme-path", ["ASYMMETRIC_ACCESS_INACCESSIBLE"]),
        ("fault-iser-refused", ["AUTHORIZATION_FAILURE"]),
    ],
)
def test_real_refusals(name, statuses, form):
    found = [f for f in analyse(form(lab(name))).findings if f["code"] == "service-error"]
    assert [(f["details"]["status"], f["side"]) for f in found] == [(s, "server") for s in statuses]


@pytest.mark.parametrize("name", ["fault-nvme-refused", "fault-iser-refused"])
def test_log_texts_are_what_the_client_printed(name):
    for finding in analyse(lab(name)).alarms:
        wording = finding["log_text"].split(", or ")[0]
        assert all(part in truth(name)["output"] for part in wording.split(" ... "))


def test_a_suspended_disk_is_a_slow_server():
    (alarm,) = analyse(lab("fault-iser-slow")).alarms
    assert alarm["code"] == "slow-server" and "READ_10 of disk LUN 0" in alarm["summary"]
    assert 7 * SECOND < alarm["time_lost_ns"] < 9 * SECOND


@pytest.mark.parametrize("status", [0x180, 0x181, 0x182, 0x184, 0x191, 0x006])
def test_a_refused_connect(status):
    (alarm,) = alarms(Nvme(Roce(port=4420), 0).open(status=status).link)
    assert (alarm["code"], alarm["severity"]) == ("service-error", "error")
    assert f"from {storage.HOST_NQN} for {storage.SUBSYSTEM}" in alarm["summary"]


@pytest.mark.parametrize(
    ("status", "count", "raised"),
    [
        *((status, 1, True) for status in (0x301, 0x302, 0x303, 0x191, 0x281, 0x00B)),
        *((status, 5, False) for status in (0x002, 0x080, 0x180, 0x181, 0x285, 0x083)),
        (0x006, 2, False),
        (0x006, 3, True),
    ],
)
def test_nvme_statuses(status, count, raised):
    queue = Nvme(Roce(port=4420)).open()
    for _ in range(count):
        queue.submit(0x02, 1, 0, 512)
        queue.complete(1, status)
    assert codes(queue.link) == ["service-error"] * raised


@pytest.mark.parametrize(
    ("opcode", "wait", "wanted"),
    [(0x18, 1, []), (0x18, 4, ["service-error"]), (0x18, 9, ["service-error"]), (0x0C, 900, [])],
)
def test_a_keep_alive_must_be_answered_and_an_event_request_need_not(opcode, wait, wanted):
    queue = Nvme(Roce(port=4420), 0).open()
    queue.command(opcode, 1)
    queue.link.wire.wait(wait * SECOND)
    queue.link.disconnect()
    assert codes(queue.link) == wanted


def test_an_event_that_comes_late_is_not_slow():
    queue = Nvme(Roce(port=4420), 0).open()
    queue.command(0x0C, 1)
    queue.link.wire.wait(900 * SECOND)
    queue.complete(1, result=0x040002)
    result = analyse(queue.link.frames)
    assert result.findings == [] and result.connections[0]["latency_ns"]["max"] < MS


def test_a_keep_alive_that_never_arrived_is_not_the_services_fault():
    queue = Nvme(Roce(port=4420), 0).open()
    queue.command(0x18, 1, ack=False)
    queue.link.wire.wait(6 * SECOND)
    queue.link.disconnect()
    assert pick(alarms(queue.link), "code", "side") == [("call-unanswered", None)]


@pytest.mark.parametrize(("outstanding", "folded"), [(3, ["credits-exhausted"]), (2, [])])
def test_a_full_queue(outstanding, folded):
    queue = Nvme(Roce(port=4420), size=4).open()
    for cid in range(outstanding):
        queue.submit(0x01, cid, 0, 512)
    queue.link.wire.wait(31 * SECOND)
    queue.link.disconnect()
    (alarm,) = alarms(queue.link)
    assert "WRITE (command ID 0x00000000)" in alarm["summary"]
    assert "Read chunk never requested" in alarm["summary"]
    assert [each["code"] for each in alarm["consequences"]] == folded


@pytest.mark.parametrize(("window", "folded"), [(2, ["credits-exhausted"]), (3, [])])
def test_a_closed_command_window(window, folded):
    session = Iser(Roce(port=3260), window).open()
    for tag in (1, 2):
        session.command(tag, cdb10(0x2A, 0, 1), writes=512, immediate=bytes(512))
    session.link.wire.wait(2 * SECOND)
    session.status(1)
    session.status(2)
    (alarm,) = alarms(session.link)
    assert (alarm["code"], [each["code"] for each in alarm["consequences"]]) == (
        "slow-server",
        folded,
    )


@pytest.mark.parametrize(("stranded", "count"), [(True, [2]), (False, [])])
def test_a_controller_that_keeps_resetting(stranded, count):
    wire = Wire()
    for turn in range(3):
        links = [Roce(wire, (20 + 4 * turn + n, 60 + 4 * turn + n), port=4420) for n in range(3)]
        queues = [Nvme(link, qid).open() for qid, link in enumerate(links)]
        queues[0].command(0x0C, 31)
        for queue in queues[1:] * stranded:
            queue.submit(0x02, 1, 0, 512)
        for link in links:
            link.disconnect()
        wire.wait(10 * SECOND)
    assert [alarm["count"] for alarm in alarms(wire) if alarm["code"] == "reconnect-loop"] == count


def test_an_nvme_reject_on_another_port_and_on_iwarp():
    link = Roce(port=4431)
    link.request(Nvme(link).private_data())
    link.reject(28, private=b"\0\0\x06\0")
    assert "NVMe status 6, no resources" in alarms(link)[0]["summary"]
    link = Iwarp(port=4420).connect(b"\0\0\x04\0", reject=True)
    assert "NVMe status 4, bad HSQSIZE" in alarms(link)[0]["summary"]


@pytest.mark.parametrize("status", [0x0101, 0x0201, 0x0202, 0x0203, 0x0301])
def test_a_refused_login_but_not_a_redirect(status):
    assert codes(Iser(Roce(port=3260)).open(status).link) == ["service-error"] * (status > 0x0101)


@pytest.mark.parametrize(
    ("opcode", "key", "code", "raised"),
    [
        (0x28, 3, 0x1100, True),
        (0x28, 2, 0x040B, True),
        (0x00, 2, 0x040B, False),  # a poll of a standby path
        (0x28, 5, 0x2500, True),
        (0x12, 5, 0x2500, False),  # a scan
        (0x2A, 7, 0x2707, True),
        (0x28, 6, 0x2900, False),
    ],
)
def test_sense_is_judged_with_its_command_even_after_a_routine_one(opcode, key, code, raised):
    session = Iser(Roce(port=3260)).open()
    for tag, (command, sense) in enumerate([(0x5A, (5, 0x2400)), (opcode, (key, code))], 1):
        session.command(tag, cdb10(command, 0, 0))
        session.status(tag, 2, fixed_sense(*sense))
    numbers = f"({key}/{code >> 8:02x}/{code & 255:02x})"
    assert [numbers in alarm["summary"] for alarm in alarms(session.link)] == [True] * raised


def test_a_refused_or_ignored_negotiation():
    (alarm,) = alarms(SmbDirect(Iwarp(port=5445)).open(status=0xC00000BB).link)
    assert alarm["code"] == "service-error" and "STATUS_NOT_SUPPORTED" in alarm["summary"]
    for wait in (1, 6):
        link = SmbDirect(Roce(port=445)).open().link
        del link.frames[-2:]
        link.wire.wait(wait * SECOND)
        link.disconnect()
        assert codes(link) == ["service-error"] * (wait > 5)


@pytest.mark.parametrize(
    ("command", "status", "raised"),
    [
        (1, 0xC000006D, True),
        (1, 0xC0000016, False),
        (3, 0xC00000CC, True),
        (5, 0xC0000022, False),
        (5, 0xC0000034, False),
        (7, 0xC000007F, True),
        (7, 0xC0000203, True),
    ],
)
def test_smb_statuses(command, status, raised):
    channel = SmbDirect(Roce(port=445)).open()
    request = storage.smb2(command, 1, struct.pack("<H54x", 57))
    channel.exchange(request, error(command, 1, status))
    assert codes(channel.link) == ["service-error"] * raised


@pytest.mark.parametrize("credits", [2, 3])
def test_a_sender_left_without_send_credits(credits):
    channel = SmbDirect(Roce(port=445)).open(credits=credits)
    channel.empty(CLIENT, grant=10)
    channel.empty(CLIENT, grant=10)
    channel.link.wire.wait(2 * SECOND)
    channel.empty(SERVER, grant=10)
    wanted = [("credits-exhausted", "server")] * (credits == 2)
    assert pick(alarms(channel.link), "code", "side") == wanted


@pytest.mark.parametrize(("granted", "folded"), [(1, ["credits-exhausted"]), (8, [])])
def test_a_client_left_without_smb2_credits(granted, folded):
    channel = SmbDirect(Roce(port=445)).open()
    negotiated = storage.smb2(0, 0, struct.pack("<H2xH58x", 65, 0x311), 0, credits=granted)
    channel.exchange(storage.smb2(0, 0, struct.pack("<H34x", 36)), negotiated)
    channel.send(CLIENT, storage.create(1, "a"))
    channel.link.wire.wait(2 * SECOND)
    channel.send(SERVER, storage.created(1))
    (alarm,) = alarms(channel.link)
    assert (alarm["code"], [each["code"] for each in alarm["consequences"]]) == (
        "slow-server",
        folded,
    )
