"""Filtering, sorting, replay and taking evidence away, by their keys."""

import pytest

from fixtures import rpc
from fixtures.capture import lab, lab_path
from fixtures.dialogue import Roce
from rdmatop.engine.facts import Facts
from rdmatop.model import screen
from rdmatop.model.screen import Move, Status, Timeline
from rdmatop.views.pane import GONE
from rdmatop.views.ports import PortsPane
from rdmatop.views.scene import Scene
from rdmatop.views.viewer import PANES
from rdmatop.widgets.app import RdmatopApp
from rdmatop.widgets.replay import Replay
from tests import tshark
from tests.collectors.rigs import FIXTURES
from tests.screen import NUMBERS, opened, screens, text
from tests.support import analyse, true_calls

INCIDENTS = [
    "lab/fault-mtu.pcap.gz",
    "lab/fault-outage.pcap.gz",
    "infiniband/ipoib-sm-down-cached.pcap",
]


@pytest.mark.sampled(1)
@pytest.mark.parametrize("capture", INCIDENTS)
def test_the_verdict_and_its_packets_are_a_key_or_two_away(capture):
    finding = analyse(FIXTURES / capture).findings[0]
    first, listed, back, packet = screens(
        opened(FIXTURES / capture), "", "p", "escape", "enter enter"
    )
    assert finding["code"] in first[2] and back == first
    assert str(finding["frames"][0]) in [line.split()[0] for line in listed[3:7]]
    assert f"Frame {finding['frames'][0]} " in text(packet)


@pytest.mark.parametrize(("most", "said"), [(1, True), (200, False)])
def test_a_list_of_packets_that_is_cut_short_says_so(monkeypatch, most, said):
    monkeypatch.setattr(screen, "MAX_NAMED", most)
    (listed,) = screens(opened(FIXTURES / INCIDENTS[2]), "Fabric p")
    assert ("At most" in text(listed)) == said


def test_what_is_cut_from_the_list_is_still_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    counts = []
    for most in (200, 1):
        monkeypatch.setattr(screen, "MAX_NAMED", most)
        steps = f"Fabric p escape w ctrl+u={most}.pcapng", "enter", ""
        screens(opened(FIXTURES / INCIDENTS[2]), *steps)
        counts.append(len(tshark.column(tmp_path / f"{most}.pcapng", "frame.number")))
    assert counts[0] == counts[1] > 1


@pytest.mark.slow
def test_the_filter_completes_points_and_keeps_the_last_good_one():
    writes = [call for call in true_calls("nfs3-roce").values() if call[0] == "WRITE"]
    steps = "/=op == write", "enter", "/= and lat", "tab=> 10 x", "enter", "escape", "escape"
    _, applied, offered, _, refused, kept, cleared = screens(opened(lab_path("nfs3-roce")), *steps)
    assert f"1 of {len(writes)} matching" in applied[-2] and text(applied[3:-2]).count(
        "WRITE"
    ) == len(writes)
    assert offered[-2].strip() == "latency"
    assert refused[-3].startswith("/op == write and latency > 10 x")
    assert refused[-2].index("^") == refused[-3].index("10") and "with its unit" in refused[-2]
    assert kept == applied and "matching" not in cleared[-2]


def test_one_key_puts_the_slowest_call_first():
    slowest = max(analyse(lab_path("fault-slow-server")).calls, key=lambda call: call["latency_ns"])
    down, up = screens(opened(lab_path("fault-slow-server")), "Calls s", "S G")
    assert "Latency▼" in down[2] and slowest["operation"] in down[3] and "3.97 s" in down[3]
    assert "Latency▲" in up[2] and up[-3] == down[3]


def test_times_in_utc():
    utc = tshark.column(lab_path("nfs3-roce"), "frame.time_epoch")[0]
    seconds = int(float(utc)) % 86400
    (screen,) = screens(opened(lab_path("nfs3-roce")), "Packets T T")
    assert (
        f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{utc[10:17]}" in screen[3]
    )


@pytest.mark.slow
def test_seeking_states_where_it_got_to():
    steps = "b", "] ] }", "t=10s", "enter", "t=1h", "enter"
    start, stepped, _, ten, _, beyond = screens(opened(lab_path("fault-mtu")), *steps)
    assert "PAUSED" in start[0] and "1 pkts" in start[0] and "Cannot tell" in text(start)
    assert "2.400 s" in stepped[-3]
    count = sum(f.time_ns - lab("fault-mtu")[0].time_ns <= 10**10 for f in lab("fault-mtu"))
    assert "10.000 s" in ten[-3] and f"{count} pkts" in ten[0]
    assert "ENDED" in beyond[0] and "1h is after the end" in beyond[-2]


def test_held_keys_merge_and_playing_follows_the_clock(monkeypatch):
    now = [100.0]
    monkeypatch.setattr("rdmatop.widgets.replay.time.monotonic", lambda: now[0])
    replay, timeline = Replay(None), Timeline(0, 0, 50 * 10**9, 0, False)
    for _ in range(5):
        replay.step(1, timeline)
    assert replay.take() == [Move("time", 5 * 10**9)]
    replay.toggle(Status("", "ENDED", "", "", 0, "", timeline))
    replay.change_speed(faster=True)
    assert replay.take() == []
    now[0] += 0.25
    assert replay.take() == [Move("play", 5 * 10**8, idle_ns=2 * 10**9)]


@pytest.mark.slow
def test_saving_a_finding_with_its_data_blanked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = "w ctrl+u tab=out.pcapng", "enter", ""
    asked, *_, done = screens(opened(lab_path("fault-bad-rkey")), *steps)
    assert "This finding's packets" in asked[-2] and "BLANKED" in asked[-2]
    count = len(tshark.column(tmp_path / "out.pcapng", "frame.number"))
    assert f"Saved {count} packets, without file data, to out.pcapng" in done[-2]


def copied(console, keys):
    app = RdmatopApp(console.answer, PANES)
    screens(None, f"{keys} y", app=app)
    return app.clipboard


@pytest.mark.slow
def test_copying_a_finding_a_row_and_a_detail():
    console, finding = opened(lab_path("fault-mtu")), analyse(lab_path("fault-mtu")).findings[0]
    assert finding["summary"] in " ".join(copied(console, "").split())
    assert "ID: 0x57f210a6\n" in copied(console, "Calls s")  # a column that 80 leave out
    assert "xid 0x57f210a6" in copied(console, "Calls s enter")


@pytest.mark.slow
def test_a_hostile_name_stays_text_in_every_pane_and_on_the_clipboard():
    link, name = Roce().connect(), "[/b][@click=x]\x1b]0;x\x07<script>"
    rpc.lookup(link, 1, name.encode())
    rpc.exchange(link, 2, status=70)
    console, escaped = opened(link.frames), name.replace("\x1b", "\\x1b").replace("\x07", "\\x07")
    steps = [step for pane in NUMBERS for step in (pane, "enter")]
    shown = screens(console, *steps, size=(139, 60))
    assert all(line.isprintable() for screen in shown for line in screen)
    assert all(escaped in text(shown[index]) for index in (0, 5))  # the Overview, and a call
    assert escaped[:14] in text(shown[4])
    for keys in ("", "Calls", "Calls enter", "Findings enter"):
        assert escaped in copied(console, keys) and "\x1b" not in copied(console, keys)


def test_sorting_does_nothing_under_the_help():
    before, after = screens(opened(lab_path("nfs3-roce")), "Top s", "? s escape")
    assert after == before


def test_there_is_nothing_to_mark_without_packets():
    marked, compared = screens(opened([]), "m", "M")
    assert "no packets yet" in marked[-2] and "Mark one end" in compared[-2]


def test_a_port_is_not_there_before_its_host_has_reported():
    console = opened(FIXTURES / "host/recording-v1.pcapng")
    pane = PortsPane(Scene("", Facts()))
    (key, *_) = PortsPane(console.scene).keys()
    assert pane.detail(key) == GONE and pane.packet_filter(key) == ""


def test_the_footer_says_what_escape_does():
    listed, filtered = screens(opened(lab_path("fault-mtu")), "p", "/ enter")
    assert "Esc back" in listed[-1] and "Esc unfilter" in filtered[-1]
