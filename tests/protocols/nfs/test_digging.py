"""What a call is for and what it is about: the keys of --calls, and the filters on them."""

import json
import random
import zlib

import pytest

from fixtures import state as nfs
from fixtures.capture import lab, lab_path
from fixtures.rpc import opaque, u32, u64
from fixtures.state import FILE, OTHER, ROOT, Mount, Op, holding, putfh
from rdmatop.engine.sink import Sink
from rdmatop.filter.syntax import names, parse
from rdmatop.history import columns
from rdmatop.model.latency import Latencies
from tests import tshark
from tests.screen import answer, opened, rows
from tests.support import analyse, rdmatop, run_analysis, save

PUTROOTFH, SAVEFH = Op(24), Op(32)


def getfh(handle):
    return Op(10, b"", opaque(handle))


def fsid(major):
    mask = u32(1, 1 << 1 | 1 << 8)
    return Op(9, mask, mask + opaque(u32(2) + u64(major, 0)))


def operations(console, text):
    return [row["Operation"] for row in rows(console, "Calls", filter=text)]


@pytest.mark.parametrize(
    ("ops", "operation", "purpose"),
    [
        ([putfh(), nfs.getattr_(), nfs.close(1)], "GETATTR", "CLOSE"),
        ([putfh(), nfs.getattr_(), nfs.delegreturn(1)], "GETATTR", "DELEGRETURN"),
        ([putfh(), nfs.truncate(1), nfs.getattr_(), nfs.delegreturn(1)], "SETATTR", "DELEGRETURN"),
        ([PUTROOTFH, nfs.lookup(b"a").fails(nfs.NOENT), nfs.reopen(1)], "LOOKUP", "OPEN"),
        ([putfh(), nfs.reopen(1), nfs.layoutget(1, 2, OTHER)], "OPEN", "OPEN"),
        ([putfh(), nfs.write(1), nfs.getattr_()], "WRITE", "WRITE"),
        ([putfh(), nfs.lookup(b"a"), getfh(OTHER), nfs.getattr_()], "LOOKUP", "LOOKUP"),
        ([putfh(), nfs.getattr_(), Op(30, u64(1))], "GETATTR", "GETATTR"),
        ([], "SEQUENCE", "SEQUENCE"),
    ],
)
def test_purpose(ops, operation, purpose):
    mount = Mount().introduce()
    mount.call(*ops)
    call = analyse(mount.frames).calls[-1]
    assert (call["operation"], call["purpose"]) == (operation, purpose)


def test_purposes_are_the_kernels_names_for_its_calls():
    path = lab_path("nfs4.1-roce-callback")
    truth = json.loads(path.with_name("nfs4.1-roce-callback.truth.json").read_text())
    result, wanted = analyse(path), {"CLOSE", "DELEGRETURN", "OPEN"}
    named = [call for call in truth["calls"] if call["procedure"] in wanted]
    assert {call["procedure"] for call in named} == wanted
    assert [result.by_id[call["xid"]]["purpose"] for call in named] == [
        call["procedure"] for call in named
    ]
    # The document's totals keep the released names.
    totals = {each["operation"]: each["count"] for each in result.document["operations"]}
    assert totals["GETATTR"] == [call["operation"] for call in result.calls].count("GETATTR")
    assert "DELEGRETURN" not in totals
    console = opened(path)
    assert "DELEGRETURN" in operations(console, "op == GETATTR")
    assert operations(console, "op == DELEGRETURN") == ["DELEGRETURN"]
    assert set(operations(console, "purpose == GETATTR")) == {"GETATTR"}
    tree = answer(console, width=120)[0].tree
    table = next(node for node in tree if node.text.startswith("Operations"))
    counts = {line.text.split()[1]: line.text.split()[2] for line in table.children}
    assert counts["CLOSE"] == str([call["procedure"] for call in named].count("CLOSE"))


@pytest.mark.parametrize("sizes", [(3, 4), (900, 900), (5, 3000), (3000, 5), (2000, 40_000)])
def test_latencies_that_are_merged_equal_those_added_together(sizes):
    chance, whole, parts = random.Random(1), Latencies(), [Latencies(), Latencies()]
    for part, count in zip(parts, sizes, strict=True):
        for value in (chance.choice((0, 50_000, chance.randrange(10**7))) for _ in range(count)):
            part.add(value)
            whole.add(value)
    parts[0].absorb(parts[1])
    assert (parts[0].spread(), parts[0].total) == (whole.spread(), whole.total)


def test_keys_agree_with_tshark():
    frames = lab("nfs4.2-tcp")
    asked = ("rpc.xid", "rpc.auth.uid", "nfs.session_id4", "nfs.slotid", "nfs.stateid.other")
    theirs = tshark.fields(frames, *asked, where="rpc.msgtyp == 0 and nfs.opcode == 53")
    calls, stateids = analyse(frames).by_id, 0
    for xid, uid, session, slot, others in (row for row in theirs if "," not in row[0]):
        call = calls[xid]
        assert (call["uid"], call["session"], call["slot"]) == (int(uid), session, int(slot))
        if others:
            assert call["stateid"] == others.split(",")[0]
            stateids += 1
    assert stateids > 5


def test_an_rkey_finds_its_call_and_the_packets_that_use_it():
    frames = lab("nfs3-roce")
    uses = tshark.fields(frames, "frame.number", "infiniband.reth.r_key", where="infiniband.reth")
    key = int(uses[-1][1], 0)
    (call,) = [call for call in analyse(frames).calls if call["rkey"] == hex(key)]
    console = opened(frames)
    assert [row["ID"] for row in rows(console, "Calls", filter=f"rkey {key:#x}")] == [call["id"]]
    assert uses[-1][0] in [row["Frame"] for row in rows(console, "Packets", filter=f"rkey {key}")]


def test_an_rkey_finds_an_access_that_belongs_to_no_call():
    frames = lab("perftest-roce")[:200]
    uses = tshark.fields(frames, "frame.number", "infiniband.reth.r_key", where="infiniband.reth")
    found = rows(opened(frames), "Packets", filter=f"rkey == {uses[0][1]}")
    assert [row["Frame"] for row in found] == [frame for frame, key in uses if key == uses[0][1]]


def test_a_mount_is_the_path_at_which_its_file_system_begins():
    mount = Mount().introduce()
    mount.call(putfh(b"cached"), fsid(9))
    mount.call(PUTROOTFH, getfh(b"top"), fsid(1))
    mount.call(putfh(b"top"), nfs.lookup(b"srv"), getfh(b"srv"), fsid(1))
    mount.call(putfh(b"srv"), nfs.lookup(b"home"), getfh(ROOT), fsid(2))
    mount.call(*nfs.by_name(b"notes", FILE, 1))
    mount.call(putfh(), nfs.write(1))
    mount.call(putfh(OTHER), nfs.write(2))
    mount.call(putfh(b"known before"), fsid(2))
    assert [call["mount"] for call in analyse(mount.frames).calls[2:]] == [
        "fsid:90000000000000000", "/", "/", *["/srv/home"] * 3, None, "/srv/home",
    ]  # fmt: skip


def test_a_version_3_mount_is_the_path_that_was_asked_for():
    frames = lab("nfs3-tcp")
    (path,) = set(tshark.column(frames, "mount.path"))
    calls = [call for call in analyse(frames).calls if call["protocol"] == "nfs"]
    assert {call["mount"] for call in calls if call["operation"] != "NULL"} == {path}


def test_a_handle_finds_its_file_under_every_name():
    mount = holding(delegation=3)
    other = Mount(mount.wire, host=3).introduce()
    rename = Op(29, opaque(b"jobs.db") + opaque(b"old.db"), (u32(1) + u64(1, 2)) * 2)
    other.call(putfh(ROOT), SAVEFH, putfh(ROOT), rename)
    other.call(*nfs.by_name(b"jobs.db", OTHER, 7))
    mount.call_back(nfs.cb_recall(3))
    mount.call(putfh(), nfs.delegreturn(3))
    other.call(putfh(ROOT), Op(28, opaque(b"old.db"), u32(1) + u64(2, 3)))
    console = opened(mount.frames)
    for form in (FILE.hex(), f"0x{FILE.hex()}", f"fh:{zlib.crc32(FILE):#010x}"):
        found = [name for name in operations(console, f"handle == {form}") if name != "WRITE"]
        assert found == ["OPEN", "LOCK", "RENAME", "CB_RECALL", "DELEGRETURN", "REMOVE"]
    for form in (nfs.stateid(3).hex(), nfs.stateid(3)[4:].hex()):
        assert operations(console, f"stateid == {form}")[-2:] == ["CB_RECALL", "DELEGRETURN"]
    assert operations(console, f"stateid == {form}")[0] == "OPEN"
    assert operations(console, f"session {other.session.hex()} and slot 0 and uid 1000") == [
        "RENAME", "OPEN", "REMOVE",
    ]  # fmt: skip


@pytest.mark.parametrize("refused", [False, True])
def test_a_call_that_was_never_run_has_its_keys(refused):
    mount = holding()
    if refused:
        mount.bare(mount.slot(slot=5).fails(nfs.BADSESSION), putfh(), nfs.write(1))
    else:
        mount.ask(mount.slot(slot=5), putfh(), nfs.write(1))
    call = analyse(mount.frames).calls[-1]
    assert (call["session"], call["slot"]) == (mount.session.hex(), 5)
    assert call["stateid"] == nfs.stateid(1)[4:].hex()


def test_a_search_reads_every_decoded_field(tmp_path):
    path = save(tmp_path / "capture", holding().frames)
    printed = rdmatop(path, "--calls", "--filter", 'any ~ "lease_time: 90"').stdout
    assert [json.loads(line)["purpose"] for line in printed.splitlines()] == ["GETATTR"]
    assert operations(opened(path), "any writew") == ["LOCK"]


@pytest.mark.parametrize("text", ["mount", "mount and failed", "mount failed", "(session) not x"])
def test_a_new_fields_name_alone_is_still_a_word(text):
    assert names(parse(text)) - {"failed"} == {"word"}


def test_statuses_are_counted_by_purpose():
    mount = holding()
    mount.call(putfh(), nfs.getattr_(), nfs.close(5))
    first = mount.call(putfh(), nfs.getattr_(), nfs.close(1).fails(nfs.OLD_STATEID))
    mount.call(putfh(), nfs.close(1).fails(nfs.OLD_STATEID))
    mount.ask(mount.slot(), putfh(), nfs.close(1))
    statuses = analyse(mount.frames).document["statuses"]
    assert [(s["purpose"], s["status"], s["count"], s["calls"]) for s in statuses] == [
        ("CLOSE", "NFS4ERR_OLD_STATEID", 2, 4),
        ("CLOSE", "pending", 1, 4),
    ]
    tree = answer(opened(mount.frames))[0].tree
    line = next(node for node in tree if node.text.startswith("Statuses")).children[1]
    assert line.text.split()[-5:] == ["CLOSE", "NFS4ERR_OLD_STATEID", "2", "50%", f"#{first}"]
    assert line.link[0] == "Calls"


def test_the_report_names_a_purposes_time_after_that_purpose():
    report = rdmatop(lab_path("nfs4.1-roce"), "--filter", "purpose == CLOSE").stdout
    assert "Where their time went\n  CLOSE: " in report


def test_a_handle_above_the_protocols_limit_is_not_kept_whole(tmp_path):
    def kept(handle):
        mount = holding(tcp=True)
        mount.call(putfh(handle), nfs.getattr_())
        analysis = run_analysis([save(tmp_path / "capture", mount.frames)], Sink())
        return len(columns.dumps(analysis.engine.ledger.shared))

    assert kept(b"h" * 100_000) < kept(b"h" * 128) + 10_000
