"""The filter language. The expected rows come from the kernels' truth files and from tshark."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fixtures.capture import lab, lab_path, truth
from rdmatop.filter import wireshark
from rdmatop.filter.fields import FIELDS
from rdmatop.filter.syntax import FilterError, completions, parse
from rdmatop.model.screen import Order
from rdmatop.views import listing
from rdmatop.views.viewer import PANES
from tests import tshark
from tests.collectors.rigs import FIXTURES
from tests.screen import TABLES, answer, opened, rows
from tests.support import analyse, rdmatop, true_calls

NAME = "nfs3-roce"
TRUE = true_calls(NAME, rdma_only=True)


@pytest.fixture(scope="module")
def console():
    return opened(lab_path(NAME))


def xids(console, text):
    return {row["ID"] for row in rows(console, "Calls", filter=text)} & TRUE.keys()


def where(test):
    return {xid for xid, (operation, error, _) in TRUE.items() if test(operation, error)}


@pytest.mark.parametrize(
    "text",
    ["op == WRITE", "OP=write", "op write", "operation eq 'Write'", "op in (write)", "op ~ rit",
     "op == WR*", "not op != WRITE", "write", "(op is write) && !failed", "op == “WRITE”",
     "op == \N{LEFT SINGLE QUOTATION MARK}WRITE\N{RIGHT SINGLE QUOTATION MARK}"],
)  # fmt: skip
def test_ways_to_say_the_same(console, text):
    assert xids(console, text) == where(lambda operation, _: operation == "WRITE") != set()


def test_logic_and_its_precedence(console):
    assert xids(console, "failed") == where(lambda _, error: error) != set()
    assert xids(console, "status == noent") == where(lambda _, error: error == "NOENT")
    assert xids(console, "op read or op lookup and failed") == where(
        lambda operation, error: operation == "READ" or (operation == "LOOKUP" and error)
    )
    assert xids(console, "op not in (read, write)") == where(
        lambda operation, _: operation not in ("READ", "WRITE")
    )
    assert xids(console, "not (op in (read, write) or failed)") == where(
        lambda operation, error: operation not in ("READ", "WRITE") and not error
    )


def test_numbers_and_units(console):
    calls, xid = analyse(lab_path(NAME)).by_id, next(iter(TRUE))
    assert xids(console, f"xid == {xid.upper()}") == xids(console, f"id {int(xid, 16)}") == {xid}
    slow = {each for each in TRUE if calls[each]["latency_ns"] > 10**7}
    for text in ("10ms", "10 MS", "0.01s", "10000us", "0s 10 ms"):
        assert xids(console, f"latency > {text}") == slow != set()
    large = {each for each in TRUE if calls[each]["data_bytes"] >= 131072}
    for text in ("128K", "128 KiB", "128kb", "128 kilobytes", "0x20000", "0.125M"):
        assert xids(console, f"size >= {text}") == large != set()


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("src 192.0.2.1", "ip.src == 192.0.2.1"),
        ("host 192.0.2.0/24 and length > 1000", "ip && frame.len > 1000"),
        ("port 111", "tcp.port == 111 || udp.port == 111"),
        ("time >= 1s and time < 1.5 s", "frame.time_relative >= 1 && frame.time_relative < 1.5"),
        ('packet ~ "read request"', "infiniband.bth.opcode == 12"),
        ("fabric roce", "infiniband"),
        ("frame in (3 5, 7)", "frame.number in {3, 5, 7}"),
    ],
)
def test_packets_as_tshark_picks_them(console, ours, theirs):
    found = [row["Frame"] for row in rows(console, "Packets", filter=ours)]
    assert found == tshark.column(lab_path(NAME), "frame.number", theirs) != []


def test_connections_findings_and_the_fabric():
    console = opened(lab_path("fault-mtu"))
    requests = tshark.column(lab_path("fault-mtu"), "infiniband.cm.req")
    assert len(rows(console, "Connections", filter="fabric == roce and port 20049")) == len(
        requests
    )
    assert rows(console, "Connections", filter="host 192.0.2.3") == []
    for text in (
        "severity >= warning",
        "code reconnect-loop",
        "lost > 10s",
        "host 192.0.2.1",
        "MTU",
    ):
        assert [row["Code"] for row in rows(console, "Findings", filter=text)] == ["mtu-mismatch"]
    assert rows(console, "Findings", filter="side server") == []
    fabric = opened(FIXTURES / "infiniband/ipoib-sm-down-cached.pcap")
    found = rows(fabric, "Fabric", filter="host 198.51.100.220")
    assert [row["State"] for row in found] == ["path-unanswered"]


def test_a_field_that_a_table_lacks_is_left_out_and_named(console):
    snapshot, _ = answer(console, "Connections", filter="op == WRITE and port 20049")
    assert (snapshot.total, snapshot.note) == (1, "not narrowed by op")


def test_every_field_belongs_to_some_table(console):
    answer(console)
    offered = {name for pane in console._viewer.panes.values() for name in pane.fields()}
    theirs = wireshark.by_name()
    assert offered - theirs.keys() == {field.name for field in FIELDS} | {"word"}
    assert [f.name for f in theirs.values() if not {f.name, f.like} & offered] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("op == WRITE and ▶latncy > 1ms", "no field latncy; did you mean latency?"),
        ("latency > ▶10", "latency needs a time with its unit"),
        ("xid == ▶57f210a6", "such as 0x57f210a6"),
        ("host ▶192.0.2", "192.0.2 is not an address"),
        ("state ▶pendng", "did you mean pending?"),
        ("op > ▶READ", "op cannot be compared with >"),
        ("infiniband.mad < ▶1", "infiniband.mad is a header; compare one of its fields"),
        ("infiniband.reth == ▶1", "infiniband.reth is a header"),
        ("failed and▶", "a field or a word is missing"),
        ("▶(op read", "this ( is never closed"),
        ("op read▶)", ") has no ( before it"),
        ('file == ▶"big', "this quote is never closed"),
        ("server▶", 'to look for the word, write "server"'),
        ("time == ▶3s", "time needs < or >"),
        ("code ▶mtu_mismatch", "did you mean mtu-mismatch?"),
        ("time > ▶noon", "is not a time"),
        ("(" * 32 + "▶(x", "nests at most 32 deep"),
        ("x" * 4096 + "▶x", "at most 4,096 characters"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_pointed_at(text, message):
    with pytest.raises(FilterError) as raised:
        parse(text.replace("▶", ""))
    assert message in str(raised.value) and raised.value.column == text.index("▶")


PIECES = [field.name for field in FIELDS]
PIECES += ["(", ")", "==", "!=", "<", "~", "in", "and", "or", "not", ",", "'", "0", "1ms", "1K"]
PIECES += ["*", "lid", "::1", "0x", "14:03", "error", "[", "\\", "é", "²"]


@pytest.mark.slow
@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map(" ".join) | st.text(max_size=12))
def test_any_text_is_a_filter_or_a_pointed_mistake(console, text):
    try:
        parse(text)
    except FilterError as error:
        assert 0 <= error.column <= len(text)
    else:
        for pane in TABLES:
            snapshot, _ = answer(console, pane, filter=text, height=1)
            assert snapshot.total <= snapshot.unfiltered


@pytest.mark.slow
def test_every_comparison_that_is_accepted_can_be_made():
    console, accepted = opened([*lab(NAME)[:70], *lab(NAME)[-30:]]), 0
    for name in (*(field.name for field in FIELDS), *wireshark.by_name()):
        for rest in ("< 1", "== 1", "~ 1", "& 1", "in (1..2)", 'matches "1"', "> 1ms"):
            try:
                parse(f"{name} {rest}")
            except FilterError:
                continue
            accepted += 1
            for pane in ("Calls", "Packets"):
                snapshot, _ = answer(console, pane, filter=f"{name} {rest}", height=1)
                assert snapshot.total <= snapshot.unfiltered
    assert accepted > len(FIELDS)


def test_completion():
    assert completions("failed and LAT") == ["latency"]
    assert completions("severity >= w") == ["warning"]
    assert completions("state ") == list(next(f for f in FIELDS if f.name == "state").choices)
    assert completions("op == ") == []


def test_the_command_line_filters_every_output():
    path, writes = lab_path(NAME), where(lambda operation, _: operation == "WRITE")
    lines = rdmatop(path, "--calls", "--filter", "op == WRITE").stdout.splitlines()
    assert {json.loads(line)["id"] for line in lines} == writes
    document = json.loads(rdmatop(path, "--json", "--filter", "op write and port 20049").stdout)
    assert [(each["operation"], each["count"]) for each in document["operations"]] == [
        ("WRITE", len(writes))
    ]
    assert [each["port"] for each in document["connections"]] == [20049]
    wrong = rdmatop(path, "--filter", "op == WRITE and latncy > 1ms")
    assert wrong.returncode == 2 and wrong.stderr.count("\n") == 1 and "and ▶latncy" in wrong.stderr


def test_a_filter_never_passes_a_fault_off_as_health():
    path = lab_path("fault-mtu")
    report = rdmatop(path, "--filter", "host 192.0.2.9").stdout
    assert "No fault in what is shown" in report and "That hides 1 finding" in report
    assert rdmatop(path, "--calls", "--filter", "getattr", "--fail-on", "error").returncode == 3
    assert (
        "Calls are not narrowed by side"
        in rdmatop(path, "--calls", "--filter", "side client").stderr
    )
    assert "Findings are not narrowed by port" in rdmatop(path, "--filter", "port 2049").stdout


@pytest.mark.parametrize("pane", PANES[1:-1], ids=TABLES)
def test_every_table_sorts_by_every_column(pane):
    capture = {
        "Fabric": "infiniband/ipoib-sm-down-cached.pcap",
        "Ports": "host/recording-v1.pcapng",
    }
    console = opened(FIXTURES / capture.get(pane.name, "lab/fault-mtu.pcap.gz"))
    plain = [row.key for row in answer(console, pane.name)[0].rows]
    assert [
        row.key for row in answer(console, pane.name, order=Order(None, True))[0].rows
    ] == plain[::-1]
    for column in range(len(pane.columns)):
        up, down = (
            answer(console, pane.name, order=Order(column, each))[0].rows for each in (False, True)
        )
        assert (
            sorted(row.key for row in up) == sorted(row.key for row in down) == sorted(plain) != []
        )
        known = [
            [row.cells[column] for row in each if row.cells[column] not in ("", "-")]
            for each in (up, down)
        ]
        assert known[0] == known[1][::-1]


def test_sorting_goes_by_value_with_the_unknown_last(console, monkeypatch):
    def column(pane, title, reverse):
        titles = [each.title for each in next(p for p in PANES if p.name == pane).columns]
        return rows(console, pane, order=Order(titles.index(title), reverse))

    calls = analyse(lab_path(NAME)).calls
    slowest = [call["id"] for call in sorted(calls, key=lambda call: -call["latency_ns"])]
    assert [row["ID"] for row in column("Calls", "Latency", True)] == slowest
    lengths = sorted(map(int, tshark.column(lab_path(NAME), "frame.len")))
    assert [int(row["Bytes"]) for row in column("Packets", "Bytes", False)] == lengths
    assert (
        column("Packets", "PSN", False)[-1]["PSN"]
        == column("Packets", "PSN", True)[-1]["PSN"]
        == "-"
    )
    monkeypatch.setattr(listing, "MAX_SORTED", 10)
    monkeypatch.setattr(listing, "FEW_ROWS", 4)
    assert [int(row["Bytes"]) for row in column("Packets", "Bytes", True)] == lengths[::-1][:10]
    assert len(lengths) == truth(NAME)["frames"]


def test_the_manual_has_every_field_and_only_valid_examples():
    manual = (FIXTURES.parent / "docs/filter.md").read_text()
    names = [name for field in FIELDS for name in (field.name, *field.aliases)]
    assert [name for name in names if f"`{name}`" not in manual] == []
    assert all(map(parse, manual.split("```")[1].strip().splitlines()))


def test_a_time_may_be_several_words(console):
    moment = datetime.fromtimestamp(lab(NAME)[0].time_ns // 10**9 + 2, UTC)
    expected = xids(console, f"time > {moment.timestamp():.0f}")
    forms = ["%H:%M:%S GMT", "%F %T +0000", "%b %d %T UTC"]
    texts = [*map(moment.strftime, forms), f"{moment + timedelta(hours=1):%T} +01:00"]
    assert [xids(console, f"time > {text} port 20049") for text in texts] == [expected] * 4
    assert set() < expected < TRUE.keys()


def test_a_bare_address_is_that_host_alone(console):
    assert xids(console, "192.0.2.1") == TRUE.keys()
    longer = [
        frame.holding(frame.data.replace(bytes([192, 0, 2, 1]), bytes([192, 0, 2, 10])))
        for frame in lab(NAME)
    ]
    assert rows(opened(longer), "Calls", filter="192.0.2.1") == []


@pytest.mark.parametrize(
    ("name", "text"),
    [("iser-roce", "protocol iser"), ("nvme-roce", "protocol nvme-of"),
     ("nfs4.2-roce", "proto nfs4.2"),
     ("nfs4.2-roce", "proto NFSv4"), ("nfs4.2-roce", "protocol prod"), ("nfs4.2-roce", "RoCEv2")],
)  # fmt: skip
def test_other_names_find_the_calls_and_their_connections(name, text):
    console = opened(lab_path(name), "--label", "20049=prod")
    for pane in ("Calls", "Connections"):
        # A NULL call shows no minor version.
        found, all_ = (
            rows(console, pane, filter=f"{each} and op != NULL") for each in (text, "fabric roce")
        )
        assert found == all_ != []
        assert rows(console, pane, filter="proto nfs4.1") == []


def test_write_finds_scsis_writes():
    found = rows(opened(lab_path("iser-roce")), "Calls", filter="op == WRITE")
    assert len(found) == truth("iser-roce")["scsi_commands"]["WRITE_10"]


def test_a_call_that_was_sent_again_is_on_each_of_its_connections():
    console = opened(lab_path("fault-mtu"))
    (sends,) = {
        call["sends"] for call in truth("fault-mtu")["calls"] if call["procedure"] == "WRITE"
    }
    broken = rows(console, "Connections", filter="failed")
    assert len(broken) == sends - 1
    for row in broken:
        assert len(rows(console, "Calls", filter=f"conn {row['ID']} and op WRITE")) == 1
    waiting = rows(opened(lab_path("fault-mtu"), "--to", "10s"), "Calls", filter="unanswered")
    assert [row["Operation"] for row in waiting] == ["WRITE"]
