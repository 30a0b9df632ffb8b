"""Whatever fails around the screen: a clear message, the terminal restored, and nothing left."""

import os
import select
import signal
from contextlib import closing
from pathlib import Path

import pytest
from textual.drivers._writer_thread import MAX_QUEUED_WRITES

from fixtures.capture import lab, lab_path
from rdmatop.collectors.file import FileSource
from rdmatop.collectors.source import SourceError
from tests.collectors.rigs import eventually
from tests.support import save
from tests.terminal import RDMATOP, state


def process(family, name):
    return next(pid for pid in family if name.encode() in Path(f"/proc/{pid}/cmdline").read_bytes())


def watching(network, terminal):
    terminal.start(f"{RDMATOP} --iface tap0")
    terminal.shows("LIVE")
    network.replay([frame.data for frame in lab("fault-no-listener")])
    terminal.shows("connect-refused")
    return terminal.family()


def test_the_worker_is_killed_during_a_live_capture(network, terminal):
    family = watching(network, terminal)
    os.kill(terminal.processes()[1], signal.SIGKILL)
    terminal.shows("FAILED", "the analysis process has died", "connect-refused")
    terminal.press("n", "3", "p", "q")
    terminal.shows("rdmatop: the analysis process has died", "exit 1")
    terminal.assert_restored(family)


def test_the_sniffer_is_killed(network, terminal):
    family = watching(network, terminal)
    os.kill(process(family, "local.sniffer"), signal.SIGKILL)
    terminal.shows("FAILED", "the capture process ended", "connect-refused")
    terminal.press("q")
    terminal.shows("rdmatop: tap0", "exit 1")
    terminal.assert_restored(family)


def test_the_capture_goes_on_without_its_poller(network, terminal):
    family = watching(network, terminal)
    os.kill(process(family, "host.poller"), signal.SIGKILL)
    terminal.shows("LIVE", "process ended")
    terminal.press("q")
    terminal.shows("exit 0")
    terminal.assert_restored(family)


def test_the_terminal_hangs_up_on_a_live_capture(network, terminal):
    family = watching(network, terminal)
    terminal.tmux("kill-server")
    terminal.assert_nothing_left(family)


def test_the_terminal_hangs_up_without_a_signal(terminal):
    terminal.start(f"trap '' HUP; {RDMATOP} --demo")
    terminal.shows("REPLAY")
    family = terminal.family()
    terminal.tmux("kill-server")
    terminal.assert_nothing_left(family)


def test_a_picture_that_cannot_be_written_never_blocks_the_exit(terminal):
    """As when a terminal hangs up while the screen is drawing."""
    master, slave = os.openpty()
    terminal.start(f"{RDMATOP} --demo --speed 100 >{os.ttyname(slave)} 2>&1")
    seen = b""
    while b"ENDED" not in seen:
        assert select.select([master], [], [], 30)[0]
        seen += os.read(master, 65536)
    family = terminal.family()
    os.close(master)
    os.close(slave)
    for _ in range(5 * MAX_QUEUED_WRITES):  # keys that come together make one picture
        terminal.press("Tab")
    terminal.press("q")
    terminal.shows("exit 0")
    terminal.assert_nothing_left(family)


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGTSTP])
def test_the_screen_is_stopped_and_continued(terminal, number):
    terminal.start(f"{RDMATOP} --demo --speed 100")
    terminal.shows("ENDED")
    family = terminal.family()
    screen, _ = terminal.processes()
    os.kill(screen, number)
    eventually(lambda: state(screen) == "T")
    terminal.press("-R")  # tmux blanks the pane
    os.kill(screen, signal.SIGCONT)
    terminal.shows("ENDED", "mtu-mismatch", "7 Ports")
    terminal.press("q")
    terminal.assert_restored(family)


def test_the_screen_shows_when_errors_go_to_a_log(terminal, tmp_path):
    terminal.start(f"{RDMATOP} --demo --speed 100 2>{tmp_path}/log")
    terminal.shows("ENDED", "mtu-mismatch")
    terminal.press("q")
    terminal.shows("exit 0")
    assert (tmp_path / "log").read_text() == ""


@pytest.mark.parametrize("fault", ["deleted", "truncated"])
def test_the_file_goes_while_it_is_open(terminal, tmp_path, fault):
    path = save(tmp_path / "capture", lab("nfs3-roce"))
    terminal.start(f"{RDMATOP} {path}")
    terminal.shows("ENDED")
    path.unlink() if fault == "deleted" else path.write_bytes(b"")
    terminal.press("4")
    terminal.shows("ARP who has" if fault == "deleted" else "(no longer kept)")
    terminal.press("3", "n", "b", "c")
    terminal.shows("PAUSED" if fault == "deleted" else "the file has changed", "GETPORT")
    family = terminal.family()
    terminal.press("q")
    terminal.assert_restored(family)


def test_a_file_that_shrinks_while_it_is_read_says_so(tmp_path):
    path = save(tmp_path / "capture", lab("load-bulk"))
    with closing(FileSource(str(path))) as source:
        source.open()
        events = source.events()
        next(events)
        os.truncate(path, 1000)
        with pytest.raises(SourceError, match="was truncated while it was being read"):
            list(events)


def test_the_spools_disk_is_full(terminal):
    terminal.start(f"ulimit -f 64; {RDMATOP} {lab_path('fault-mtu')}")
    terminal.shows("ENDED", "mtu-mismatch", "cannot spool to")
    terminal.press("3", "s", "Enter")
    terminal.shows("WRITE  big.txt")
    terminal.press("n", "]", "b", "4", "w", "Enter", "2", "Enter", "1")
    terminal.shows("ENDED", "mtu-mismatch")
    family = terminal.family()
    terminal.press("q")
    terminal.shows("exit 0")
    terminal.assert_restored(family)


def test_a_terminal_of_20x5_and_back(terminal):
    terminal.start(f"{RDMATOP} --demo --speed 100")
    terminal.shows("ENDED")
    terminal.tmux("resize-window", "-x", "20", "-y", "5")
    terminal.press(*"2s3x?", "Escape", *"b4/nak", "Enter", "t", "x", "Enter", "C-c", "e", "1")
    terminal.tmux("resize-window", "-x", "80", "-y", "24")
    terminal.shows("ENDED", "mtu-mismatch", "7 Ports")
    family = terminal.family()
    terminal.press("q")
    terminal.shows("exit 0")
    terminal.assert_restored(family)
