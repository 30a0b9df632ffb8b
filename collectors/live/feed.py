"""One child process, and the events made from what it prints."""

import os
import select
import signal
import subprocess
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from rdmatop.collectors.ahead import widen
from rdmatop.collectors.source import SourceError
from rdmatop.model.block import BLOCK_BYTES, Block
from rdmatop.model.events import Event
from rdmatop.model.units import one_line

ROUND_SECONDS = 0.1
MAX_LINE_BYTES = 4096
# Packets from different receive queues can come slightly out of order.
REORDER_NS = 100_000_000
# A jump host's process can hold standard error open after the child has gone.
STDERR_GRACE_SECONDS = 1.0
STOP_SECONDS = 20.0


class Feed:
    """The child's standard input is its lifeline: it must clean up and exit when that ends.

    Its end is learnt from its pipes, never from `wait`, so a forked process can take over.
    """

    def __init__(
        self,
        label: str,
        command: Sequence[str],
        prompts: bool = False,
        environment: dict[str, str] | None = None,
    ) -> None:
        self.label = label
        self.events: list[Event] = []
        self.carries_packets = True
        self.horizon_ns = 0  # every packet up to this time has been put in `events`
        self.drops: int | None = None
        self.error = ""
        self.transient = False  # the error may pass, and nobody ended the capture on purpose
        self.start_ns = 0  # when its sniffer began, on the host's clock
        self.pause = 0.0  # in seconds, before another takes over if it fails soon
        self.stopping = False
        self.ended = False
        self.said: deque[str] = deque(maxlen=8)  # the last lines of its standard error
        self.active_at = self._born_at = time.monotonic()
        self._line = b""
        self._output_ended_at: float | None = None
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                env=environment,
                # Out of the terminal's reach, Ctrl-C cannot cut its clean-up short.
                start_new_session=not prompts,
            )
        except OSError as error:
            raise SourceError(f"cannot run {command[0]}: {error.strerror}") from error
        stdin, stdout, stderr = self._process.stdin, self._process.stdout, self._process.stderr
        assert stdin and stdout and stderr
        self._stdin, self._stdout, self._stderr = stdin, stdout, stderr
        self.readable = [stderr.fileno(), stdout.fileno()]
        os.set_blocking(stdin.fileno(), False)
        widen(stdout.fileno())

    def on_output(self, data: bytes) -> None:
        raise NotImplementedError

    def on_line(self, line: str) -> None:
        if line := one_line(line):
            self.said.append(line)

    def on_round(self, quiet: bool) -> None:
        """Called at least ten times a second. `quiet` is whether no output was waiting."""

    def on_end(self) -> None:
        if not self.stopping:
            self.transient = bool(self.said)  # one that is killed says nothing
            self.fail(self.said[-1] if self.said else "the capture process ended")

    def age(self) -> float:
        return time.monotonic() - self._born_at

    def add_frames(self, block: Block) -> None:
        if block.count():
            self.events.append(block)
            _, last_ns, _ = block.span()
            self.advance(last_ns - REORDER_NS)

    def advance(self, time_ns: int) -> None:
        self.horizon_ns = max(self.horizon_ns, time_ns)

    def fail(self, problem: str) -> None:
        self.error = self.error or problem
        self.hang_up()

    def send(self, text: str) -> None:
        # A child that has gone, or is not reading, is found out through its output.
        with suppress(OSError, ValueError):
            os.write(self._stdin.fileno(), os.fsencode(text))

    def stop(self) -> None:
        """Have the child deliver what it holds, and then exit."""
        self.hang_up()

    def hang_up(self) -> None:
        self.stopping = True
        if not self._stdin.closed:
            self.active_at = time.monotonic()
            self.send("exit\n")  # after a fork, another process may hold the pipe open
            self._stdin.close()

    def serve(self, ready: set[int]) -> None:
        output = self._stdout.fileno()
        for fd in [fd for fd in self.readable if fd in ready]:
            data = os.read(fd, BLOCK_BYTES)
            self.active_at = time.monotonic()
            if not data:
                self.readable.remove(fd)
            if fd != output:
                self._read_lines(data or b"\n")
            elif data:
                self.on_output(data)
            else:
                self._output_ended_at = self.active_at
        silence = time.monotonic() - self.active_at
        if not self.readable or (self._output_ended_at and silence > STDERR_GRACE_SECONDS):
            self.ended, self.readable = True, []
            self.on_end()
        elif self._stdin.closed and silence > STOP_SECONDS:
            self.abort()
        else:
            self.on_round(output not in ready)

    def abort(self) -> None:
        """End a child that does not answer its lifeline."""
        if not self.ended:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGHUP)
            self.ended, self.readable = True, []
            self.on_end()

    def wait_for(
        self, done: Callable[[], object], seconds: float, stop: Callable[[], bool]
    ) -> None:
        """Return once `done`, once the child has ended, or after `seconds`."""
        deadline = time.monotonic() + seconds
        while not done() and not self.ended and time.monotonic() < deadline:
            if stop():
                raise SourceError("stopped before the capture began")
            pump([self])

    def close(self) -> None:
        if self._stdout.closed:
            return
        self.hang_up()
        try:
            while not self.ended:
                pump([self])
                self.events.clear()
        finally:
            self._stdout.close()
            self._stderr.close()
            try:
                self._process.wait(2)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()

    def _read_lines(self, data: bytes) -> None:
        *lines, rest = (self._line + data).replace(b"\r", b"\n").split(b"\n")
        self._line = rest[-MAX_LINE_BYTES:]
        for line in lines:
            self.on_line(line.decode(errors="replace"))


def pump(feeds: Sequence[Feed]) -> None:
    """Wait briefly for any of the feeds, and let each deal with what has come."""
    running = [feed for feed in feeds if not feed.ended]
    fds = [fd for feed in running for fd in feed.readable]
    ready = set(select.select(fds, [], [], ROUND_SECONDS)[0])
    for feed in running:
        try:
            feed.serve(ready)
        except SourceError as error:
            feed.fail(str(error))
