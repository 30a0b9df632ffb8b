"""Wireshark's fields, against tshark."""

import re
import subprocess
from functools import cache

import pytest

from fixtures.capture import lab_path
from fixtures.samples import sample
from rdmatop.filter import kinds, wireshark
from rdmatop.filter.matching import Matcher
from rdmatop.filter.syntax import FilterError, completions, doubts, parse
from rdmatop.model.address import from_text
from rdmatop.model.clock import parse_duration
from rdmatop.views.fields import call_fields
from rdmatop.views.packet_fields import packet_fields
from rdmatop.views.sighting import Sighting
from rdmatop.widgets.prompt import FilterPrompt
from tests import tshark
from tests.collectors.rigs import FIXTURES, program
from tests.screen import answer, opened, rows
from tests.support import Collector, run_analysis

FIELDS = [field for field in wireshark.by_name().values() if field.wiresharks]
READERS = {
    kinds.IPV4: from_text,
    kinds.IPV6: from_text,
    kinds.BYTES: lambda text: bytes.fromhex(text.replace(":", "")),
    kinds.DURATION: lambda text: parse_duration(f"{text}s"),
    kinds.TEXT: str,
    kinds.NUMBER: lambda text: int(text, 0),
}
VALUED = [f for f in FIELDS if f.kind in READERS and getattr(f, "parts", True)]
# The calls on which the manual says that a field differs.
LISTING = {"READDIR", "READDIRPLUS"}
DIFFERENT = {
    "nfs.fh.hash": {*LISTING, "REMOVE", "RENAME", "RMDIR"},
    "nfs.fhandle": {*LISTING, "REMOVE", "RENAME", "RMDIR"},
    "nfs.name": {*LISTING, "RENAME"},
    "nfs.pathname.component": {"RENAME"},
    "nfs.count3": {"READ"},
    "nfs.main_opcode": {"GETFH"},
    "nfs.status": {"LOOKUP", "REMOVE"},
    "nfs.nfsstat4": {"LOOKUP", "REMOVE"},
    "rpc.time": {"WRITE", "CREATE", "SYMLINK", "SETXATTR"},  # those of several packets
}


@cache
def console(name):
    shown = opened(list(sample(name)))
    answer(shown)
    return shown


def picked(name, pane, text, column):
    return [row[column] for row in rows(console(name), pane, filter=text)]


def both_ways(name, fields):
    """Each frame, and tshark's values of each field in it."""
    scene = console(name).scene
    for number, row in enumerate(tshark.fields(sample(name), *(f.name for f in fields)), 1):
        values = {
            field.name: {READERS[field.kind](each) for each in text.split(",") if each}
            for field, text in zip(fields, row, strict=True)
        }
        yield Sighting(scene.history.frame(number), scene), values


def test_tshark_knows_every_name():
    listed = subprocess.run([program("tshark"), "-G", "fields"], capture_output=True).stdout
    names = {line.split(b"\t")[2].decode() for line in listed.splitlines()}
    assert wireshark.by_name().keys() - {wireshark.CONTENT.name} <= names


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    "name",
    ["nfs3-roce", "nfs4.2-roce-ipv6-jumbo", "nfs-vlan", "nfs-ibdump-grh", "nfs-vxlan", "fault-rnr",
     "nfs-ipoib-datagram", "nfs-roce-v1"],
)  # fmt: skip
def test_a_packets_fields_have_tsharks_values(name):
    fields = [field for field in VALUED if not isinstance(field, kinds.CallField)]
    getters = packet_fields(console(name).scene)
    for sighting, theirs in both_ways(name, fields):
        for field in fields:
            ours = set((getters.get(field.name) or getters[field.like])(sighting))
            if field.kind == kinds.DURATION:  # tshark reads a finer time in an ERF header
                assert abs(ours.pop() - theirs[field.name].pop()) < 1000, field.name
            else:
                assert ours == theirs[field.name], (field.name, sighting.frame.number)


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    "name", ["nfs3-roce", "nfs4.2-tcp", "nfs4.1-roce", "nvme-roce", "iser-roce", "smb-tour-roce"]
)
def test_a_calls_fields_have_tsharks_values(name):
    fields = [f for f in VALUED if isinstance(f, kinds.CallField) and f.name != "rpc.dup"]
    getters, calls = call_fields(console(name).scene.facts), {}
    for sighting, theirs in both_ways(name, fields):
        if len(sighting.calls) == 1 and any(theirs.values()):
            for field, values in theirs.items():
                calls.setdefault(sighting.calls[0], {}).setdefault(field, set()).update(values)
    assert len(calls) > 10
    for call, theirs in calls.items():
        theirs["nvme.cmd.nsid"] -= {0, 0xFFFFFFFF}
        for field, values in theirs.items():
            missed = (
                field in ("smb2.time", "smb2.nt_status") and not values
            )  # tshark loses some replies
            if call.purpose() not in DIFFERENT.get(field, ()) and not missed:
                assert set(getters[field](call)) == values, (field, call.call_frame)


@pytest.mark.sampled(6)
@pytest.mark.parametrize(
    "text",
    [
        "ip.src eq 192.0.2.1 && !(udp.port == 4791)",
        "ip.addr != 192.0.2.9 and frame.len <= 0x3e",
        "ip.addr === 192.0.2.0/24 && frame.number in {1..20, 0x30, 070}",
        "ip.addr !== 192.0.2.1 && ip.dst > 192.0.2.1",
        "tcp.port != 111 || arp.opcode == 1",
        "tcp.flags & 0x02",
        "tcp.flags & 0x12 == 0x10 and tcp.len > 0",
        "tcp.flags.syn == 1 && tcp.flags.ack == False",
        "infiniband.bth.opcode not in {13 .. 17} and infiniband.bth.destqp == 0x000011",
        "infiniband.reth or not infiniband",
        "ip and frame.time_relative >= 1.3 and frame.time_relative lt 1.34",
        'frame contains "big.txt" || frame contains 00:01:86:a5',
        'frame.time >= "Jan 1, 2020 00:00:00" && frame.number < 3',
        "eth.dst == ff:ff:ff:ff:ff:ff",
        'rpc.msgtyp == "Call" && nfs.procedure_v3 in {1, 3}',
    ],
)
def test_the_same_filter_picks_the_same_frames(text):
    theirs = tshark.column(sample("nfs3-roce"), "frame.number", text)
    assert picked("nfs3-roce", "Packets", text, "Frame") == theirs != []


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("nfs3-roce", "nfs.procedure_v3 == WRITE || nfs.status != 0"),
        ("nfs3-roce", 'nfs.name matches "^BIG\\\\.t"'),
        ("nfs3-roce", "rpc && tcp.port == 111"),
        ("nfs3-roce", "rpcordma.msg_type == RDMA_NOMSG"),
        ("nfs4.2-tcp", 'nfs.opcode in {"OPEN", 4} && ip.addr == 192.0.2.0/24'),
        ("nfs4.2-tcp", 'nfs.nfsstat4 == NFS4ERR_NOENT || nfs.status == "ERR_NOTEMPTY"'),
        ("nfs4.2-roce-ipv6-jumbo", "ipv6.addr == 2001:db8::/32 && nfs.offset4 > 0"),
    ],
)
def test_the_same_filter_picks_the_same_calls(name, text):
    theirs = set(tshark.column(sample(name), "rpc.xid", text))
    assert set(picked(name, "Calls", text, "ID")) == theirs != set()


def test_unlike_wiresharks_a_compounds_status_finds_every_failure():
    failed = tshark.column(sample("nfs4.2-tcp"), "rpc.xid", "nfs.status > 0")
    for text in ("nfs.status != 0", "nfs.status in {noent notempty}"):
        assert picked("nfs4.2-tcp", "Calls", text, "ID") == failed != []


def test_other_tables_have_the_ends_of_their_packets():
    for text, found in {
        "ip.addr == 192.0.2.1 && udp.port == 4791": True,
        "ip.addr == 192.0.2.3": False,
        "ipv6.addr": False,
        "ipv6.addr != ::1": False,
        "tcp.port == 20049": False,
        "infiniband": False,
    }.items():
        assert bool(picked("fault-rnr", "Connections", text, "ID")) == found, text
    assert picked("fault-rnr", "Findings", "ip.src == 192.0.2.1", "Code")
    assert not picked("fault-rnr", "Findings", "ip.src == 192.0.2.3", "Code")
    snapshot, _ = answer(console("fault-rnr"), "Connections", filter="ip.ttl != 1")
    assert (snapshot.total, snapshot.note) == (snapshot.unfiltered, "not narrowed by ip.ttl")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ip.adr == 192.0.2.1", "did you mean ip.addr?"),
        ("nfs.fh.hsh", "did you mean nfs.fh.hash?"),
        ("NFS.OPCOD == 1", "did you mean nfs.opcode?"),
        ("infiniband.bth.dstqp == 1", "did you mean infiniband.bth.destqp?"),
        ("tcp.analysis.retransmission", "did you mean resends?"),
        ("tcp.stream eq 0", "did you mean conn?"),
        ("scsi.status == 2", "did you mean status?"),
        ('nfs contains "big"', "did you mean frame, or any?"),
        ("ip.src[0:2] == c0:00", "slices"),
        ("nfs.opcode == WRIT", "did you mean write?"),
        ("ip.addr == ::1", "needs an IPv4 address"),
        ("nfs.fhandle == xyz", "needs bytes in hex"),
        ("rpc.time > soon", "needs seconds"),
        ('file matches "("', "no regular expression"),
        ('file matches "^[[:digit:]]+"', "[:digit:] is not supported"),
        ("frame.number in {1..x}", "needs a number"),
    ],
)
def test_a_mistake_gets_a_hint(text, message):
    with pytest.raises(FilterError, match=re.escape(message)):
        parse(text)


@pytest.mark.parametrize(
    "word", ["nfs.conf", "ip.txt", "tcp.log.1", "nfs.tar.gz", "big.tar.gz", "matches", "any_eq"]
)
def test_a_files_name_is_still_a_word(word):
    matches = Matcher(parse(word), {"word": lambda row: [row]}, 0)
    assert matches(f"/etc/{word}") and not matches("other")


def test_a_word_that_may_be_a_field_is_pointed_out():
    assert (
        "nfs.stateid is looked for as text; did you mean stateid?" in doubts("not nfs.stateid")[0]
    )
    assert doubts('file == nfs.conf or "nfs.conf" or nfs.status or big.txt') == []
    assert "as text" in FilterPrompt("/", "nfs.stateid ").advice()


def test_completion_goes_from_dot_to_dot():
    prompt = FilterPrompt("/")
    for typed in ("inf", "bth.d", "== 1 and nfs.op", "== write_"):
        prompt.insert(typed)
        prompt.tab()
    assert prompt.text == "infiniband.bth.destqp == 1 and nfs.opcode == WRITE_SAME "
    assert completions("vlan.") == ["vlan.id", "vlan.priority"]


def test_the_manual_lists_exactly_these():
    manual = (FIXTURES.parent / "docs/filter.md").read_text()
    listed = re.findall(r"^\| `([a-z0-9_.]+\.)` \|(.*)\|$", manual, re.M)
    names = {prefix + name for prefix, rest in listed for name in re.findall("`(.*?)`", rest)}
    assert names == {field.name for field in FIELDS}


@pytest.mark.sampled(1)
@pytest.mark.parametrize("name", ["nfs4.1-roce", "nfs3-roce", "nfs4.2-tcp", "nvme-roce"])
def test_a_call_has_them_without_the_screens_history_too(name):
    scene, analysis = console(name).scene, run_analysis([lab_path(name)], Collector())
    getters = call_fields(analysis.facts)
    for call in analysis.sink.calls:
        kept = scene.history.call(call.serial)
        for field in (each.name for each in FIELDS if isinstance(each, kinds.CallField)):
            assert list(getters[field](call)) == list(getters[field](kept)), field
