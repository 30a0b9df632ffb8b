"""Our side of agent.sh: a shell, here or behind ssh, that runs capture tools for us."""

import re
import secrets
import shlex
import time
from collections.abc import Callable, Sequence
from importlib.resources import files

from rdmatop.collectors.live.feed import STOP_SECONDS, Feed
from rdmatop.collectors.live.filters import Sieve
from rdmatop.collectors.live.output import ToolOutput
from rdmatop.collectors.source import SourceError
from rdmatop.model.clock import SECOND
from rdmatop.model.events import Notice
from rdmatop.model.host import HostState
from rdmatop.model.units import one_line

PATIENCE_SECONDS = 60  # without a word from us, the shell cleans up and exits
BEAT_SECONDS = 0.5
LOGIN_SECONDS = 600  # someone may be typing a password
ANSWER_SECONDS = 60
MAX_LINES = 100_000

StateReader = Callable[[int, list[str]], HostState]
"""Takes the host's time and what its command printed. Raises SourceError if that is no state."""


class Shell(Feed):
    def __init__(
        self, label: str, command: Sequence[str], stop: Callable[[], bool], prompts: bool = False
    ) -> None:
        super().__init__(label, command, prompts)
        self.carries_packets = False
        self.ready = False
        self.finished = False  # it has confirmed its clean-up
        self.clock_ns = 0  # the host's clock has reached at least this
        self.output: ToolOutput | None = None  # of the job that is running
        self.status = ""  # of the last job: a number, or "halted"
        self.stop_requested = stop
        # Too short to pass for a packet's header, should a read split it.
        self.tag = "@" + secrets.token_hex(5)
        self._lines: list[str] = []
        self._answer: int | None = None
        self._read_state: StateReader | None = None
        self._state_lines: list[str] = []
        self._states_tried = 0
        self._state_refused = False
        self._clock_offset_ns: int | None = None
        self.now_ns = 0  # the best estimate of it, when last heard
        self._beat_due: float | None = None
        self._job_began = False
        self._halt_deadline: float | None = None
        script = files("rdmatop.collectors").joinpath("agent.sh").read_text()
        self.send(f"tag={self.tag} patience={PATIENCE_SECONDS}\n{script}\nserve\n")

    def connect(self) -> None:
        self.wait_for(lambda: self.ready, LOGIN_SECONDS, self.stop_requested)
        if not self.ready:
            self.abort()
            raise SourceError(f"{self.label}: {self.why_not_ready()}")

    def why_not_ready(self) -> str:
        return self.said[-1] if self.said else "the shell did not start"

    def call(self, *words: str) -> None:
        """Each word reaches the shell as text, whatever it holds."""
        for word in words:
            if "\n" in word or "\0" in word:
                raise SourceError(f"{one_line(word)}: a name cannot hold a line break")
        self.send(shlex.join(words) + "\n")

    def ask(self, *words: str, through: str = "ask") -> tuple[int, list[str]]:
        """A command's exit status, and the lines it printed."""
        self._lines, self._answer = [], None
        self.call(through, *words)
        self.wait_for(lambda: self._answer is not None, ANSWER_SECONDS, self.stop_requested)
        if self._answer is None:
            problem = self.error or f"no answer to {words[0]} in {ANSWER_SECONDS} s"
            raise SourceError(f"{self.label}: {problem}")
        return self._answer, self._lines

    def has(self, program: str) -> bool:
        return self.ask("type", program)[0] == 0

    def guard(self) -> None:
        """From now on the shell gives up on us if we fall silent."""
        self.call("guard")
        self._beat_due = time.monotonic() + BEAT_SECONDS

    def report(self, read_state: StateReader, *words: str, seconds: int = 1) -> None:
        """Have the host's state sent that often, and wait briefly for the first."""
        self._read_state = read_state
        self.call("report", str(seconds), *words)
        if seconds > 1:  # or a short capture would have no rates
            self.send(f"last_command={shlex.quote(shlex.join(words))}\n")
        self.wait_for(lambda: self._states_tried, 5, self.stop_requested)

    def start_job(self, sieve: Sieve, *words: str) -> None:
        self.said.clear()
        self.output, self.status = ToolOutput(self.tag.encode(), sieve), ""
        self._job_began, self._halt_deadline = False, None
        self.call(*words)

    def halt(self) -> None:
        """End the job, and have it deliver what it holds."""
        self._halt_deadline = time.monotonic() + STOP_SECONDS
        if self._job_began:  # any sooner, it would die without a word
            self.call("halt")

    def on_job_end(self, output: ToolOutput) -> None:
        """All that the job wrote has been read."""

    def on_report(self, kind: str, text: str) -> None:
        if kind in ("ready", "clock", "began", "paused"):
            self._set_clock(text)
            self.ready = True
            if kind == "began":
                self._job_began = True
                if self._halt_deadline is not None:
                    self.halt()
        elif kind in ("line", "state"):
            lines = self._lines if kind == "line" else self._state_lines
            if len(lines) < MAX_LINES:
                # Spaces are kept, as tables are split by column.
                lines.append("".join(c if c.isprintable() else " " for c in text))
        elif kind == "answered":
            self._answer = 0 if text == "0" else 127 if text == "127" else 1
        elif kind == "stated":
            self._take_state()
        elif kind == "exited":
            self.status = one_line(text) or "?"
            self._end_job()
        elif kind == "finished":
            self.finished = True

    def on_line(self, line: str) -> None:
        # A tool's unfinished line can precede a report.
        theirs, tagged, ours = line.partition(self.tag + " ")
        super().on_line(theirs)
        if tagged:
            kind, _, text = ours.partition(" ")
            self.on_report(kind, text)

    def on_output(self, data: bytes) -> None:
        if self.output is None:
            return  # a login script's greeting
        damaged = self.output.damage
        for block in self.output.feed(data):
            self.add_frames(block)
        if self.output.damage and not damaged:
            self.halt()
        self._end_job()

    def on_round(self, quiet: bool) -> None:
        if self._beat_due is not None and time.monotonic() >= self._beat_due:
            self._beat_due = time.monotonic() + BEAT_SECONDS
            self.call("beat")
        if self._halt_deadline is not None and self.output is not None:
            if not quiet:
                self._halt_deadline = time.monotonic() + STOP_SECONDS
            elif time.monotonic() > self._halt_deadline:
                self.fail("the capture tool does not stop")

    def on_end(self) -> None:
        if self.stopping or self.stop_requested():
            return
        if self.finished:
            self.fail(
                "the capture was ended on the host, by a signal or because rdmatop was "
                f"suspended or blocked for {PATIENCE_SECONDS} s"
            )
        else:
            self.transient = True
            self.fail("the connection was lost" + "".join(f" ({s})" for s in list(self.said)[-1:]))

    def _end_job(self) -> None:
        # The two streams are not ordered, so each marks the end for itself.
        if self.output is not None and self.output.complete and self.status:
            output, self.output = self.output, None
            self.send("job=\n")  # its process ID may soon be someone else's
            self.on_job_end(output)

    def _set_clock(self, text: str) -> None:
        match = re.match(r"([0-9]{1,10})\.([0-9]{9})?", text)
        if match is None:
            return
        self.clock_ns = self.now_ns = int(match[1]) * SECOND + int(match[2] or 0)
        if match[2] is None:
            # busybox tells whole seconds, too coarse for rates, so our clock gives the fraction.
            now_ns = time.monotonic_ns()
            offset_ns = self.clock_ns - now_ns
            if self._clock_offset_ns is not None:
                offset_ns = min(max(offset_ns, self._clock_offset_ns), offset_ns + SECOND - 1)
            self._clock_offset_ns = offset_ns
            self.now_ns = now_ns + offset_ns
        if not self.carries_packets:
            self.advance(self.clock_ns - SECOND)

    def _take_state(self) -> None:
        lines, self._state_lines = self._state_lines, []
        self._states_tried += 1
        try:
            if self._read_state is not None:
                self.events.append(self._read_state(self.now_ns, lines))
        except SourceError as error:
            if not self._state_refused:
                self.events.append(Notice("no-host-state", f"{self.label}: {error}"))
            self._state_refused = True
