"""The whole program in tmux."""

import os
import shlex
import subprocess
from pathlib import Path

from tests.collectors.rigs import eventually, processes_marked, program
from tests.support import COMMAND

RDMATOP = shlex.join(COMMAND)


class Terminal:
    def __init__(self, folder):
        self._tmux = [program("tmux"), "-u", "-f", os.devnull, "-S", folder / "tmux"]
        self.temporary = folder / "temporary"
        self.temporary.mkdir()

    def tmux(self, *words):
        return subprocess.run([*self._tmux, *words], capture_output=True, text=True).stdout

    def start(self, command):
        self.tmux(
            "new-session",
            "-d",
            "-x",
            "80",
            "-y",
            "24",
            "sh",
            "-c",
            f'export TMPDIR={self.temporary}; {command}; echo "exit $?"; stty -a; read x',
        )

    def shows(self, *texts):
        try:
            eventually(lambda: all(text in self.screen() for text in texts))
        except AssertionError:
            raise AssertionError(f"not all of {texts} on the screen:\n{self.screen()}") from None

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def resize(self, columns, rows):
        """tmux may tell the program a quarter of a second after it has cut its own picture."""
        self.tmux("resize-window", "-x", str(columns), "-y", str(rows))
        size = ["stty", "-F", self.tmux("display-message", "-p", "#{pane_tty}").strip(), "size"]
        eventually(lambda: subprocess.check_output(size, text=True) == f"{rows} {columns}\n")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def hang_up(self):
        """As when SSH drops. Nothing that was started here may outlive that."""
        self.tmux("kill-server")
        eventually(lambda: not processes_marked("TMPDIR", self.temporary))

    def family(self):
        """Every process that the command has started so far."""
        found = [int(self.tmux("display-message", "-p", "#{pane_pid}"))]
        for pid in found:
            found += _children(pid)
        return found[1:]

    def assert_restored(self, family):
        self.shows("exit ", " icanon", " echo ")
        modes = self.tmux("display-message", "-p", "#{alternate_on}#{mouse_any_flag}#{cursor_flag}")
        assert modes.strip() == "001"
        self.assert_nothing_left(family)

    def assert_nothing_left(self, family):
        eventually(lambda: all(map(gone, family)))
        assert family and list(self.temporary.iterdir()) == []

    def processes(self):
        """The screen's process and its worker."""
        shell = int(self.tmux("display-message", "-p", "#{pane_pid}"))
        screen = _children(shell)[-1]
        return screen, _children(screen)[-1]


def _children(pid):
    return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def gone(pid):
    try:
        return state(pid) == "Z"
    except OSError:
        return True
