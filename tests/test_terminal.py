"""The whole program in a real terminal, with its worker process."""

import os
import re
import shlex
import signal
import time
from pathlib import Path

import pytest

from fixtures.capture import lab, lab_path, pcap
from tests.collectors.rigs import eventually
from tests.terminal import RDMATOP, gone


def test_a_capture_on_standard_input_leaves_the_keys_working(terminal):
    terminal.start(f"cat {lab_path('fault-rnr')} | {RDMATOP} - --fail-on warning")
    terminal.shows("ENDED", "receiver-not-ready")
    terminal.press("4")
    terminal.shows("RNR NAK, wait 655")
    terminal.press("q")
    terminal.shows("exit 3")


@pytest.mark.slow
def test_rows_show_while_a_fifo_is_still_open(terminal, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    terminal.start(f"{RDMATOP} {tmp_path}/fifo")
    with open(tmp_path / "fifo", "wb", buffering=0) as fifo:
        fifo.write(pcap(lab("nfs4.2-roce")[:30]))
        terminal.shows("LOADING", "30 pkts")
        terminal.press("3")
        terminal.shows("EXCHANGE_ID")
        terminal.press("q")
        terminal.shows("exit 0")


def test_a_missing_file_never_starts_the_screen(terminal):
    terminal.start(f"{RDMATOP} missing.pcap")
    terminal.shows("rdmatop: missing.pcap: No such file", "exit 1")


@pytest.mark.sampled(1)
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_worker_never_outlives_the_screen(terminal, number):
    terminal.start(f"{RDMATOP} --demo --speed 100")
    terminal.shows("ENDED")
    screen, worker = terminal.processes()
    os.kill(screen, number)
    eventually(lambda: gone(worker))
    terminal.shows("exit 0" if number == signal.SIGTERM else "exit 137")


@pytest.mark.slow
def test_picking_a_device_and_watching_it_until_its_link_goes(network, terminal):
    terminal.start(RDMATOP)
    terminal.shows("tap0", "Capture which?")
    terminal.press("tap0", "Enter")
    terminal.shows("LIVE", "libpcap", "Waiting for packets")
    network.replay([frame.data for frame in lab("fault-no-listener")])
    terminal.shows("connect-refused", "0 dropped")
    network.ip("link", "delete", "tap0")
    terminal.shows("FAILED", "connect-refused")
    terminal.press("q")
    terminal.shows("rdmatop: tap0", "exit 1")


@pytest.mark.sampled(1)
@pytest.mark.parametrize("key", ["q", "C-c"])
def test_quitting_the_screen_puts_the_esx_host_back(esx, terminal, key):
    esx.carry([frame.data for frame in lab("nfs4.2-roce")])
    terminal.start(f"{RDMATOP} --esx {esx.address} {shlex.join(map(str, esx.arguments))}")
    terminal.shows("LIVE", "By client", "192.0.2.1")
    assert esx.sniffer() == "on"
    terminal.press(key)
    terminal.shows("exit 0")
    esx.assert_clean()


def test_the_demo_plays_to_its_verdict_and_copies_it_through_the_terminal(terminal):
    terminal.start(f"{RDMATOP} --demo --speed 5")
    terminal.tmux("set-option", "-s", "set-clipboard", "on")
    terminal.shows("REPLAY")
    terminal.shows("ENDED", "mtu-mismatch")
    terminal.press("y")
    eventually(lambda: "ERROR  mtu-mismatch" in terminal.tmux("show-buffer"))
    terminal.press("Y")
    terminal.shows("Press Enter to go back.")
    terminal.press("Enter")
    terminal.shows("1 Overview")


@pytest.mark.parametrize("setting", ["NO_COLOR=1", "TERM=xterm-256color"])
def test_it_paints_no_background_and_marks_the_selection_without_colour(terminal, setting):
    terminal.start(f"{setting} {RDMATOP} {lab_path('fault-mtu')}")
    terminal.shows("ENDED")
    codes = re.findall(r"\x1b\[([0-9;]*)m", terminal.tmux("capture-pane", "-p", "-e"))
    assert any("7" in code.split(";") for code in codes)
    assert not any(re.match(r"4[0-8]|10[0-7]", code) for code in codes)
    assert any(re.match(r"3[0-8]|9[0-7]", code) for code in codes) == (setting != "NO_COLOR=1")


@pytest.mark.slow
def test_a_live_view_is_paused_and_scrubbed_while_the_capture_goes_on(network, terminal):
    frames = [frame.data for frame in lab("nfs4.2-roce")]
    terminal.start(f"{RDMATOP} --iface tap0 --bpf ''")
    terminal.shows("LIVE")
    network.replay(frames[:100])
    terminal.shows("100 pkts")
    terminal.press("Space")
    terminal.shows("PAUSED")
    network.replay(frames[100:])
    terminal.press("t", "#40", "Enter")
    terminal.shows("PAUSED", " 40 pkts", "lag")
    terminal.press("e")
    terminal.shows("LIVE", f"{len(frames)} pkts")


@pytest.mark.slow
def test_escape_and_the_key_that_arrives_with_it_both_count(terminal):
    terminal.start(f"{RDMATOP} {lab_path('fault-rnr')}")
    terminal.shows("ENDED")
    terminal.press("?", "Escape", "b")
    terminal.shows("PAUSED", "Cannot tell")
    terminal.press("/", "Escape", "q")
    terminal.shows("exit 0")


@pytest.mark.slow
def test_a_key_that_is_not_utf_8_does_not_end_the_screen(terminal):
    terminal.start(f"{RDMATOP} {lab_path('fault-rnr')}")
    terminal.shows("ENDED")
    terminal.press("-H", "e9")
    terminal.press("4")
    terminal.shows("RNR NAK, wait 655")
    terminal.press("Y")
    terminal.shows("Press Enter")
    terminal.press("-H", "e9", "0d")
    terminal.shows("RNR NAK, wait 655")


@pytest.mark.slow
def test_a_window_that_shrank_and_grew_back_unnoticed_is_drawn_again(terminal):
    """The terminal has cropped the picture by the time that a busy screen asks for its size."""
    terminal.start(f"{RDMATOP} {lab_path('fault-rnr')}")
    terminal.shows("ENDED", "receiver-not-ready")
    time.sleep(1)
    Path(terminal.tmux("display-message", "-p", "#{pane_tty}").strip()).write_text("\x1b[2J")
    eventually(lambda: "ENDED" not in terminal.tmux("capture-pane", "-p"))
    os.kill(terminal.processes()[0], signal.SIGWINCH)
    terminal.shows("ENDED", "receiver-not-ready")
