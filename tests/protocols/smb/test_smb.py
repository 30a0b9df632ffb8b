"""SMB Direct, against a Windows capture, tshark, MS-SMBD and MS-SMB2."""

import struct

import pytest

from fixtures import damage, storage
from fixtures.dialogue import CLIENT, FABRICS, MS, SECOND, SERVER, Roce, Wire
from fixtures.storage import PENDING, SmbDirect, change_notify, compound, content, error, smb2
from tests import tshark
from tests.rows import pick
from tests.support import PUBLIC, analyse, needs_public


def channel(**options):
    return SmbDirect(Roce(port=445)).open(**options)


@needs_public
def test_the_windows_sample():
    result = analyse(PUBLIC / "smbdirect/wiki-smbdirect-iwarp-win2012.pcap.gz")
    assert pick(result.calls, "id", "state") == [(f"{n:#010x}", "answered") for n in range(12)]
    assert pick(result.calls[3:7], "operation", "status", "compound_id") == [
        ("CREATE", "STATUS_OBJECT_NAME_NOT_FOUND", None),
        ("CREATE", "STATUS_SUCCESS", "0x00000004"),
        ("QUERY_DIRECTORY", "STATUS_SUCCESS", "0x00000004"),
        ("QUERY_DIRECTORY", "STATUS_NO_MORE_FILES", "0x00000004"),
    ]
    assert [call["id"] for call in result.calls if call["failed"]] == ["0x00000003"]
    assert result.alarms == []


def test_built_commands_are_as_tshark_reads_them():
    frames = storage.smb_tour(Roce(port=445, mtu=4096))
    where = "smb2.flags.response == 0 && smb2.cmd == 8"
    rows = tshark.fields(frames, "smb2.msg_id", "smb2.file_offset", "smb2.read_length", where=where)
    reads = [call for call in analyse(frames).calls if call["operation"] == "READ"]
    assert [[str(int(c["id"], 16)), str(c["offset"]), str(c["data_bytes"])] for c in reads] == rows
    tokens = tshark.column(frames, "smb2.buffer_descriptor.token", where + " && smb2.channel == 2")
    assert len(rows) == 10 and [int(each, 0) for each in tokens[0].split(",")] == [0x1000, 0x1001]
    assert tshark.column(frames, "smb_direct.max_read_write_size") == [str(1 << 23)]


@pytest.mark.parametrize("fabric", FABRICS)
def test_every_fabric_gives_the_same_calls(fabric):
    result = analyse(storage.smb_tour(FABRICS[fabric]()))
    assert pick(result.calls, "operation", "offset", "data_bytes") == [
        ("CREATE", None, 0),
        *(("WRITE", 8192 * n, 8192) for n in range(5)),
        *(("READ", 4096 * n, 4096) for n in range(10)),
    ]
    assert set(pick(result.calls, "file", "status", "missing_bytes")) == {
        ("dir\\big.txt", "STATUS_SUCCESS", 0)
    }
    assert pick(result.calls[2]["chunks"], "kind", "offered", "moved") == [("read", 8192, 8192)]
    (connection,) = result.connections
    assert pick([connection["smb2"]], "negotiate_status", "keep_alives") == [("STATUS_SUCCESS", 1)]
    assert connection["smb2"]["client"]["max_receive_size"] == 8192
    assert result.findings == []


def test_a_signed_write_offers_its_buffers_behind_the_signature():
    each = channel()
    each.send(CLIENT, storage.signed_write(1, 4096, 8192, 0x700))
    each.link.read(SERVER, 0x700, storage.BASE, content(4096))
    each.link.read(SERVER, 0x701, 0x1000, content(4096))
    each.send(SERVER, storage.written(1, 8192))
    result = analyse(each.link.frames)
    assert pick(result.calls, "operation", "offset", "data_bytes") == [("WRITE", 4096, 8192)]
    assert pick(result.calls[0]["chunks"], "kind", "offered", "moved") == [("read", 8192, 8192)]
    assert result.findings == []
    assert tshark.column(each.link.frames, "smb2.channel") == ["0x00000003"]


def test_time_between_fragments_is_transfer():
    each = channel()
    each.write(1, 0, content(65536))
    (call,) = analyse(each.link.frames).calls
    assert call["phases_ns"]["transfer"] > 0.95 * call["latency_ns"]


def test_a_write_is_a_call_from_its_first_fragment():
    each = channel()
    each.write(1, 0, content(65536))
    (call,) = analyse(each.link.frames[:30]).calls
    assert (call["operation"], call["state"]) == ("WRITE", "pending")


def test_file_data_that_looks_like_a_header_is_not_one():
    each = channel()
    each.write(1, 0, bytes(1340 - 112) + storage.create(99, "trap").ljust(3000))
    assert pick(analyse(each.link.frames).calls, "operation", "state") == [("WRITE", "answered")]


def test_a_fragment_that_is_lost_and_sent_again_takes_its_place():
    each = SmbDirect(Roce(port=445, mtu=4096)).open()
    link, start = each.link, len(each.link.frames)
    each.send(CLIENT, storage.write(1, 0, content(4000)))
    sends = link.frames[start::2]
    link.frames[start:] = sends[1:]
    link.ack(SERVER, link.psns[CLIENT] - len(sends), 0x60)
    link.wire.wait(MS)
    for frame in sends:
        link.wire.put(frame.data[:18] + b"\x77\x77" + frame.data[20:])
    link.ack(SERVER)
    each.send(SERVER, storage.written(1, 4000))
    result = analyse(link.frames)
    assert pick(result.calls, "state", "data_bytes", "missing_bytes") == [("answered", 4000, 0)]
    assert result.codes == ["packet-loss"]


def test_waits_by_design_raise_nothing_and_stay_out_of_the_latencies():
    each = channel()
    each.exchange(change_notify(1), error(15, 1, PENDING, async_id=71))
    each.exchange(change_notify(2), error(15, 2, PENDING, async_id=72))
    each.exchange(
        compound(storage.create(3, "a"), storage.read(4, 0, 10, file_id=b"\xff" * 16, flags=4)),
        error(5, 3, PENDING, async_id=73),
    )
    each.send(CLIENT, smb2(10, 5, struct.pack("<HH4x16s16xI4x", 48, 1, storage.FILE_ID, 2)))
    each.send(SERVER, smb2(18, 2**64 - 1, struct.pack("<H22x", 24), 0))
    each.link.wire.wait(35 * SECOND)
    each.send(SERVER, smb2(5, 3, storage.created(3)[64:], 0, async_id=73))
    each.send(SERVER, storage.read_response(4, bytes(10)))
    cancel = each.send(CLIENT, smb2(12, 0, b"\4\0\0\0", async_id=72))
    each.send(SERVER, error(15, 2, 0xC0000120, async_id=72))
    result = analyse(each.link.frames)
    assert pick(result.calls, "operation", "status", "cancel_frame") == [
        ("CHANGE_NOTIFY", None, None),
        ("CHANGE_NOTIFY", "STATUS_CANCELLED", cancel),
        ("CREATE", "STATUS_SUCCESS", None),
        ("READ", "STATUS_SUCCESS", None),
        ("LOCK", None, None),
    ]
    assert result.calls[2]["latency_ns"] > 35 * SECOND and result.calls[2]["interim_frame"]
    assert result.findings == [] and result.document["unanswered"] == []
    timed = {o["operation"] for o in result.document["operations"] if o["latency_ns"]}
    assert timed == {"CREATE", "READ"} and result.connections[0]["smb2"]["breaks"] == 1


def test_a_file_opened_on_one_channel_is_known_on_another():
    wire = Wire()
    first, second = (SmbDirect(Roce(wire, (n, 9 + n), hosts=(1, n))).open() for n in (2, 3))
    first.exchange(storage.create(1, "disk.vhdx"), storage.created(1))
    second.read(1, 0, content(4096), key=5)
    assert [call["file"] for call in analyse(wire.frames).calls] == ["disk.vhdx"] * 2


@pytest.mark.parametrize("skipped", [0, 7, 11])
def test_encrypted_traffic_is_labelled_and_yields_no_call(skipped):
    each = channel()
    for _ in range(3):
        each.send(CLIENT, storage.encrypted(2000))
        each.link.write(SERVER, 5, storage.BASE, content(4096))
        each.link.wire.wait(10 * SECOND)
        each.send(SERVER, storage.encrypted(100))
    result = analyse(each.link.frames[skipped:])
    assert pick(result.connections, "protocol", "encrypted", "calls", "server") == [
        ("smb2", True, 0, "192.0.2.2")
    ]
    assert result.connections[0]["smb2"]["encrypted_messages"] == (5 if skipped > 7 else 6)
    assert result.alarms == []


def test_the_middle_of_a_long_message_is_recognised():
    each = channel()
    each.write(1, 0, content(65536))
    result = analyse(damage.without_handshake(each.link.frames)[20:60])
    assert pick(result.connections, "protocol", "calls") == [("smb2", 0)]


def test_a_connection_that_idles_for_long_is_still_recognised():
    each = SmbDirect(Roce())
    for _ in range(200):
        each.empty(CLIENT, keep_alive=True)
        each.empty(SERVER)
    each.read(7, 0, content(100))
    assert pick(analyse(each.link.frames).calls, "operation", "data_bytes") == [("READ", 100)]


def test_two_linux_servers_hand_out_the_same_ids():
    def in_session(message, number=1):
        return message[:40] + struct.pack("<Q", number) + message[48:]

    wire = Wire()
    channels = [
        SmbDirect(Roce(wire, (17, 33), (9000 * n, 70_000 * n), (1, n), port=445)).open()
        for n in (2, 3)
    ]
    for each, name in zip(channels, ["one.txt", "two.txt"], strict=True):
        each.exchange(in_session(storage.create(2, name)), in_session(storage.created(2)))
    for each in channels:
        each.exchange(in_session(change_notify(3)), in_session(error(15, 3, 0xC0000120)))
    files = [call["file"] for call in analyse(wire.frames).calls]
    assert files == ["one.txt", "two.txt"] * 2


@pytest.mark.parametrize(("side", "size"), [(CLIENT, 1368), (SERVER, 8200)])
@pytest.mark.parametrize("fits", [False, True])
def test_a_send_above_the_negotiated_size_is_the_cause_of_the_terminate(side, size, fits):
    size -= 8 * fits  # the server takes 1,364 bytes, and the client 8,192
    channel = storage.SmbDirect(FABRICS["iwarp"](), size).open()
    data = storage.content(16384)
    (channel.write if side == CLIENT else channel.read)(1, 0, data)
    channel.link.terminate(1 - side, 0x1205)  # DDP: the message is too long for its buffer
    (alarm,) = analyse(channel.link.frames).alarms
    if fits:
        assert alarm["code"] == "iwarp-terminate"
    else:
        assert (alarm["code"], alarm["side"]) == ("protocol-violation", ["client", "server"][side])
        assert f"{size:,} bytes" in alarm["summary"]
        assert [each["code"] for each in alarm["consequences"]] == ["iwarp-terminate"]
