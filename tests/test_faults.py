"""Whatever fails around the screen: a clear message, the terminal restored, and nothing left."""

import os
import select
import shlex
import signal
import sys
from contextlib import closing
from pathlib import Path

import pytest
from textual.drivers._writer_thread import MAX_QUEUED_WRITES

from fixtures.capture import lab, lab_path, pcap
from rdmatop.collectors.file import FileSource
from rdmatop.collectors.source import SourceError
from tests.collectors.rigs import eventually
from tests.support import analyse, save
from tests.terminal import RDMATOP, state


def process(family, name):
    return next(pid for pid in family if name.encode() in Path(f"/proc/{pid}/cmdline").read_bytes())


def watching(network, terminal):
    terminal.start(f"{RDMATOP} --iface tap0")
    terminal.shows("LIVE")
    network.replay([frame.data for frame in lab("fault-no-listener")])
    terminal.shows("connect-refused")
    return terminal.family()


@pytest.mark.slow
def test_the_worker_is_killed_during_a_live_capture(network, terminal):
    family = watching(network, terminal)
    os.kill(terminal.processes()[1], signal.SIGKILL)
    terminal.shows("FAILED", "the analysis process has died", "connect-refused")
    terminal.press("n", "3", "p", "q")
    terminal.shows("rdmatop: the analysis process has died", "exit 1")
    terminal.assert_restored(family)


@pytest.mark.slow
def test_the_sniffer_is_killed(network, terminal):
    family = watching(network, terminal)
    os.kill(process(family, "local.sniffer"), signal.SIGKILL)
    terminal.shows("FAILED", "the capture process ended", "connect-refused")
    terminal.press("q")
    terminal.shows("rdmatop: tap0", "exit 1")
    terminal.assert_restored(family)


@pytest.mark.slow
def test_the_capture_goes_on_without_its_poller(network, terminal):
    family = watching(network, terminal)
    os.kill(process(family, "host.poller"), signal.SIGKILL)
    terminal.shows("LIVE", "process ended")
    terminal.press("q")
    terminal.shows("exit 0")
    terminal.assert_restored(family)


@pytest.mark.slow
def test_the_terminal_hangs_up_on_a_live_capture(network, terminal):
    family = watching(network, terminal)
    terminal.hang_up()
    terminal.assert_nothing_left(family)


@pytest.mark.slow
def test_the_terminal_hangs_up_without_a_signal(terminal):
    terminal.start(f"trap '' HUP; {RDMATOP} --demo")
    terminal.shows("REPLAY")
    family = terminal.family()
    terminal.hang_up()
    terminal.assert_nothing_left(family)


@pytest.mark.slow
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


@pytest.mark.sampled(1)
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


@pytest.mark.slow
def test_the_screen_shows_when_errors_go_to_a_log(terminal, tmp_path):
    terminal.start(f"{RDMATOP} --demo --speed 100 2>{tmp_path}/log")
    terminal.shows("ENDED", "mtu-mismatch")
    terminal.press("q")
    terminal.shows("exit 0")
    assert (tmp_path / "log").read_text() == ""


@pytest.mark.sampled(1)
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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_terminal_of_20x5_and_back(terminal):
    terminal.start(f"{RDMATOP} --demo --speed 100")
    terminal.shows("ENDED")
    terminal.resize(20, 5)
    terminal.press(*"2s3x?", "Escape", *"b4/nak", "Enter", "t", "x", "Enter", "C-c", "e", "1")
    terminal.press(*"/ last")  # once it shows, every key has been taken at this size
    terminal.shows("/nak last")
    terminal.press("C-c")
    terminal.resize(80, 24)
    terminal.shows("ENDED", "mtu-mismatch", "7 Ports")
    family = terminal.family()
    terminal.press("q")
    terminal.shows("exit 0")
    terminal.assert_restored(family)


@pytest.mark.slow
@pytest.mark.parametrize("exported", ["", "COLUMNS=80 LINES=24", "COLUMNS=200 LINES=10"])
def test_the_screen_has_the_size_of_its_window(terminal, exported):
    terminal.start(f"unset COLUMNS LINES; {exported} {RDMATOP} {lab_path('load-small-io')}")
    for size in [(80, 24), (120, 30), (60, 15)]:
        terminal.resize(*size)
        eventually(lambda size=size: drawn_size(terminal) == size)


@pytest.mark.slow
def test_a_console_without_a_size_goes_by_the_environment(terminal):
    command = f"{RDMATOP} {lab_path('load-small-io')}"
    terminal.start(f"stty rows 0 columns 0; COLUMNS=70 LINES=20 {command}")
    eventually(lambda: drawn_size(terminal) == (70, 20))


def drawn_size(terminal):
    """The header ends in the last column, and the keys are in the last row."""
    rows = terminal.screen().rstrip().split("\n")
    return rows[0].endswith("pkts") and "q quit" in rows[-1] and (len(rows[0]), len(rows))


def patched(code):
    """The command, after some Python that changes it."""
    start = f"{code}; import sys, rdmatop.app.cli; sys.exit(rdmatop.app.cli.main())"
    return shlex.join([sys.executable, "-P", "-c", start])


@pytest.mark.slow
def test_a_fault_in_the_screen_gets_one_line(terminal):
    breaks = "import rdmatop.widgets.app as a; a.RdmatopApp.action_pane = lambda *_: 1 / 0"
    terminal.start(f"{patched(breaks)} --demo --from 1000s")
    terminal.shows("7 Ports")
    family = terminal.family()
    terminal.press(",", "2")
    terminal.shows("rdmatop: a fault in rdmatop ended the screen: ZeroDivisionError", "exit 1")
    assert "Traceback" not in terminal.tmux("capture-pane", "-p", "-S", "-")
    terminal.assert_restored(family)


@pytest.mark.slow
def test_quitting_waits_for_a_long_save(terminal, tmp_path):
    slow = (
        "import time, rdmatop.screen.worker as w; w.STOP_SECONDS = 2; "
        "w.Console.work = lambda self: setattr(self, '_busy', 'saving' * self.saving); "
        "w.Console.finish_saving = lambda self: (time.sleep(6), list(self._saving))"
    )
    terminal.start(f"cd {tmp_path}; {patched(slow)} {lab_path('load-small-io')}")
    terminal.shows("ENDED")
    terminal.press("W", "Enter")
    terminal.shows("saving")
    terminal.press("q")
    terminal.shows("completing the file", "exit 0")
    (saved,) = tmp_path.glob("*.pcapng")
    assert analyse(saved).facts.packets == len(lab("load-small-io"))


@pytest.mark.slow
def test_quitting_before_a_file_is_copied_says_so(terminal, tmp_path):
    path = save(tmp_path / "capture", lab("load-bulk"))
    slow = "import time, rdmatop.screen.worker as w; w.Console.handle = lambda *_: time.sleep(1)"
    terminal.start(f"cd {tmp_path}; {patched(slow)} {path} --write copy")
    terminal.shows("LOADING")
    terminal.press("q")
    terminal.shows("copy holds only the capture's start", "exit 1")


@pytest.mark.slow
def test_quitting_joins_the_ring_of_a_pipe_that_is_still_open(terminal, tmp_path):
    frames = lab("load-small-io")[:4000]
    os.mkfifo(tmp_path / "fifo")
    terminal.start(f"{RDMATOP} {tmp_path}/fifo --write {tmp_path}/ring --ring 1M")
    with open(tmp_path / "fifo", "wb") as fifo:
        fifo.write(pcap(frames))
        fifo.flush()
        terminal.shows("4,000 pkts")
        terminal.press("q")
        terminal.shows("exit 0")
    assert [path.name for path in tmp_path.glob("ring*")] == ["ring"]
    assert analyse(tmp_path / "ring").facts.end_ns == frames[-1].time_ns
