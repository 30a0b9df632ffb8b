"""NVMe over Fabrics, against the kernel's truth, tshark and the specification."""

import re
import struct
from collections import Counter

import pytest

from fixtures import damage, storage
from fixtures.capture import lab, truth
from fixtures.dialogue import CLIENT, FABRICS, MS, SECOND, SERVER, Roce, Wire
from fixtures.storage import BASE, Nvme, capsule_sgl, content, keyed_sgl
from tests import tshark
from tests.rows import pick
from tests.screen import opened, rows
from tests.support import analyse

WRITTEN, READ = 278_528, 274_432
LAB = ["nvme-roce", "nvme-iwarp", "fault-nvme-refused", "fault-nvme-path"]


def queue(**options):
    return Nvme(Roce(port=4420), **options).open()


@pytest.mark.parametrize("name", LAB)
@pytest.mark.parametrize("form", [list, damage.without_handshake])
def test_the_kernels_command_counts(name, form):
    issued = {
        re.sub("nvme_(fabrics_type|admin|cmd)_", "", command)
        .replace("dsm", "dataset_management")
        .upper(): count
        for command, count in truth(name)["nvme_commands"].items()
    }
    calls = [call for call in analyse(form(lab(name))).calls if not call["waits"]]
    assert Counter(call["operation"] for call in calls) == issued
    assert {call["state"] for call in calls} == {"answered"}


@pytest.mark.parametrize("form", [list, damage.without_handshake])
def test_the_labs_bytes_and_failures(form):
    result = analyse(form(lab("nvme-roce")))
    moved = {o["operation"]: o["data_bytes"] for o in result.document["operations"]}
    assert {name: n for name, n in moved.items() if n} == {"WRITE": WRITTEN, "READ": READ}
    failed = [call for call in result.calls if call["failed"]]
    assert pick(failed, "operation", "status", "lba") == [
        ("IDENTIFY", "INVALID_FIELD", None),
        ("READ", "INTERNAL_ERROR", 99_999_999),
    ]
    assert [c["operation"] for c in result.calls if c["state"] != "answered"] == [
        "ASYNCHRONOUS_EVENT_REQUEST"
    ] * 2
    assert result.alarms == []


@pytest.mark.parametrize("frames", [lab("nvme-roce"), storage.nvme_tour(Roce(port=4420))])
def test_commands_are_as_tshark_reads_them(frames):
    names = ("frame.number", "nvme.cmd.cid", "nvme.cmd.nsid", "nvme.cmd.slba", "nvme.cmd.nlb")
    rows = [[int(cell, 0) for cell in row] for row in tshark.fields(frames, *names, where=names[3])]
    ours = [
        [c["call_frame"], int(c["id"], 16), c["namespace"], c["lba"], c["blocks"]]
        for c in analyse(frames).calls
        if c["lba"] is not None and not c["inline_bytes"]  # tshark reads only one-packet capsules
    ]
    assert ours == rows and len(rows) >= 10


@pytest.mark.parametrize("form", [list, damage.without_handshake])
def test_queues_are_grouped_under_their_controller(form):
    queues = [connection["nvme"] for connection in analyse(form(lab("nvme-roce"))).connections]
    assert pick(queues, "queue_id", "queue_size", "controller_connections", "subsystem_nqn") == [
        (0, 32, [1], "nqn.2014-08.org.nvmexpress.discovery"),
        (0, 32, [2, 3], "nqn.2026-01.org.example:disk"),
        (1, 128, [2, 3], "nqn.2026-01.org.example:disk"),
    ]


def test_two_subsystems_may_give_the_same_controller_id():
    wire = Wire()
    for number, (qid, subsystem) in enumerate([(0, "a:x"), (0, "a:y"), (1, "a:x"), (1, "a:y")]):
        link = Roce(wire, (20 + number, 40 + number), port=4420)
        each = Nvme(link, qid).open(subsystem=subsystem)
        if qid:
            each.read(1, 0, content(512))
    result = analyse(wire.frames)
    groups = [connection["nvme"]["controller_connections"] for connection in result.connections]
    assert groups == [[1, 3], [2, 4], [1, 3], [2, 4]]
    assert [call["file"] for call in result.calls if call["file"]] == ["x nsid 1", "y nsid 1"]


def test_keep_alives_and_depth_are_counted():
    admin, *others = analyse(lab("nvme-iwarp")).connections
    keep_alives = truth("nvme-iwarp")["nvme_commands"]["nvme_admin_keep_alive"]
    assert pick([admin["nvme"]], "keep_alives", "keep_alive_timeout_ns") == [
        (keep_alives, 5 * SECOND)
    ]
    assert 1 < max(each["credits"]["peak"] for each in others) <= 8  # fio's iodepth


@pytest.mark.parametrize("fabric", FABRICS)
def test_every_fabric_gives_the_same_calls(fabric):
    calls = analyse(storage.nvme_tour(FABRICS[fabric]())).calls[1:]
    assert pick(calls, "operation", "offset", "data_bytes", "missing_bytes") == [
        *(("WRITE", 4096 * n, 4096, 0) for n in range(10)),
        *(("READ", 8192 * n, 8192, 0) for n in range(5)),
    ]


@pytest.mark.parametrize(
    ("opcode", "nsid", "length", "dwords", "name"),
    [
        (0x02, 1, 4096, (1 << 20, 0, 7), "READ"),
        (0x02, 1, 512, (0x007F0002,), None),  # one block, or the SMART log: both fit
        (0x02, 1, 64, (0x000F0001,), "GET_LOG_PAGE"),
        (0x02, 0xFFFFFFFF, 512, (0x007F0002,), "GET_LOG_PAGE"),
        (0x08, 1, 0, (9, 0, 7), "WRITE_ZEROES"),
        (0x08, 0, 0, (0x50001,), "ABORT"),
        (0x09, 1, 32, (1, 4), "DATASET_MANAGEMENT"),
        (0x09, 0, 0, (7,), "SET_FEATURES"),
        (0x0C, 1, 0, (9, 0, 7), "VERIFY"),
        (0x0C, 0, 0, (), "ASYNCHRONOUS_EVENT_REQUEST"),
        (0x18, 0, 0, (), "KEEP_ALIVE"),
        (0x00, 0xFFFFFFFF, 0, (), "FLUSH"),
    ],
)
def test_one_command_without_a_handshake_is_named_only_if_it_is_plain(
    opcode, nsid, length, dwords, name
):
    each = Nvme(Roce())
    each.command(opcode, 5, nsid, keyed_sgl(9, length), dwords)
    each.complete(5)
    assert pick(analyse(each.link.frames).calls, "operation", "state") == [(name, "answered")]


def test_a_list_of_sgls_and_blocks_with_metadata():
    each = queue()
    listed = keyed_sgl(7, 4104, BASE) + keyed_sgl(8, 4104, 0x5000)
    each.submit(0x02, 1, 3, 8208, 4104, capsule_sgl(32, 0x31), listed)
    each.link.write(SERVER, 8, 0x5000, bytes(4104))
    each.link.write(SERVER, 7, BASE, bytes(4104))
    each.complete(1)
    call = analyse(each.link.frames).calls[1]
    assert pick([call], "offset", "blocks", "inline_bytes", "missing_bytes") == [
        (3 * 4096, 2, 0, 0)
    ]
    assert pick(call["chunks"], "kind", "offered", "moved") == [("write", 8208, 8208)]


def test_a_status_is_read_for_its_command():
    each = queue()
    each.submit(0x01, 1, 0, 512, data=bytes(512))
    each.complete(1, 0x182)
    each.complete(2, 0x182)
    each.link.wire.wait(SECOND)
    result = analyse(each.link.frames)
    statuses = [call["status"] for call in result.calls[1:]]
    assert statuses == ["ATTEMPTED_WRITE_TO_READ_ONLY_RANGE", "STATUS_0x182"]
    assert result.alarms == []


def test_a_fused_compare_that_fails_is_routine():
    """ESX takes its locks this way."""
    each = queue()
    each.submit(0x05, 1, 8, 512, data=bytes(512), flags=0x41)
    each.submit(0x01, 2, 8, 512, data=bytes(512), flags=0x42)
    each.complete(1, 0x285)
    each.complete(2, 0x009)
    result = analyse(each.link.frames)
    assert pick(result.calls[1:], "operation", "status") == [
        ("COMPARE", "COMPARE_FAILURE"),
        ("WRITE", "ABORTED_FAILED_FUSED_COMMAND"),
    ]
    assert result.findings == []


def test_a_missed_completion_does_not_shift_the_ones_after_it():
    each = queue()
    for lba in range(4):
        each.submit(0x01, 3, lba, 512, data=bytes(512))
        each.link.wire.wait((lba + 1) * MS)
        lost = each.complete(3)
        if lba == 1:
            del each.link.frames[lost - 1]
    each.link.wire.wait(60 * SECOND)
    each.read(4, 0, bytes(512))
    result = analyse(each.link.frames)
    waits = [(call["latency_ns"] or 0) // MS for call in result.calls[1:5]]
    assert waits == [1, 0, 3, 4] and result.calls[2]["outcome_unknown"]
    assert result.alarms == []


def test_a_missed_completion_and_a_missed_command_are_not_one_slow_call():
    each = queue()
    each.submit(0x01, 3, 0, 512, data=bytes(512))
    del each.link.frames[each.complete(3) - 1]
    each.link.wire.wait(10 * SECOND)
    del each.link.frames[each.submit(0x01, 3, 1, 512, data=bytes(512)) - 1]
    each.complete(3)
    result = analyse(each.link.frames)
    assert pick(result.calls[1:], "state", "latency_ns") == [
        ("pending", None),
        ("reply-only", None),
    ]
    assert result.alarms == []


@pytest.mark.parametrize("fabric", ["roce", "iwarp"])
def test_a_transfer_beyond_its_buffer_breaks_the_protocol(fabric):
    each = Nvme(FABRICS[fabric]()).open()
    each.submit(0x02, 1, 0, 1024)
    each.link.write(SERVER, each.key, each.buffer(1), bytes(2048))
    each.complete(1)
    (finding,) = analyse(each.link.frames).alarms
    assert (finding["code"], finding["side"]) == ("protocol-violation", "server")
    assert "command ID" in finding["summary"] and "NVMe/RDMA" in finding["next_check"]


def test_a_transfer_after_the_invalidation_breaks_the_protocol():
    each = queue()
    each.submit(0x02, 1, 0, 512, sgl=keyed_sgl(77, 512, invalidate=True))
    each.complete(1, invalidate=77)
    each.link.write(SERVER, 77, BASE, bytes(512), ack=False)
    each.link.ack(CLIENT, syndrome=0x62)
    (finding,) = analyse(each.link.frames).alarms
    assert "invalidated it" in finding["summary"]
    assert [each["code"] for each in finding["consequences"]] == ["remote-error"]


def test_counters_are_not_taken_for_completions():
    link = Roce()
    for number in range(1, 40):
        link.send(CLIENT, struct.pack("<8xII", number, number))
    assert pick(analyse(link.frames).connections, "protocol", "calls") == [("unknown", 0)]


def test_bare_keep_alives_convince_once_they_are_answered():
    each = Nvme(Roce())
    for cid in (4, 5):
        each.command(0x18, cid, sgl=bytes(16), flags=0)
        each.complete(cid)
    assert analyse(each.link.frames[:-2]).calls == []
    assert (
        pick(analyse(each.link.frames).calls, "operation", "status")
        == [("KEEP_ALIVE", "SUCCESS")] * 2
    )


def test_an_offset_of_64_bits_fits_no_capsule():
    each = Nvme(Roce())
    each.submit(0x01, 1, 0, 512, sgl=b"\xff" * 8 + capsule_sgl(512)[8:], data=bytes(512))
    assert pick(analyse(each.link.frames).connections, "protocol") == [("unknown",)]


@pytest.mark.parametrize(("flbas", "index"), [(0x01, 1), (0x11, 1), (0x21, 17)])
def test_a_namespaces_block_size_is_that_of_its_format_among_64(flbas, index):
    """Bits 6:5 of FLBAS are the top of the format's index, and bit 4 is about metadata."""
    data = bytearray(4096)
    data[25:27], data[130:384:4] = (63, flbas), [9] * 64
    data[130 + 4 * index] = 12
    admin = Nvme(Roce(), qid=0)
    admin.open()
    admin.command(0x06, 7, 1, keyed_sgl(admin.key, len(data), BASE))
    admin.link.write(SERVER, admin.key, BASE, bytes(data))
    admin.complete(7)
    assert rows(opened(admin.link.frames), "Calls", filter='any ~ "block size: 4096"')
