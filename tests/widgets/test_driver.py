"""A hang-up brings a SIGCONT, which may come at any point of the screen's start or exit."""

import shlex
import sys

import pytest

PROGRAM = """
import signal, sys
from textual.app import App
from rdmatop.widgets.driver import Driver

def at(moment):
    if moment == sys.argv[1]:
        signal.raise_signal(signal.SIGCONT)

class Built(Driver):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        at("starting")

class Screen(App):
    def on_mount(self):
        self.exit()

    def on_unmount(self):
        at("ending")

Screen(Built).run()
at("ended")
"""


@pytest.mark.parametrize("moment", ["starting", "ending", "ended"])
def test_a_sigcont_starts_no_screen_that_was_not_suspended(terminal, tmp_path, moment):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    terminal.start(shlex.join([sys.executable, str(program), moment]))
    terminal.shows("exit 0", " icanon", " echo ")
    assert terminal.tmux("display-message", "-p", "#{alternate_on}").strip() == "0"
