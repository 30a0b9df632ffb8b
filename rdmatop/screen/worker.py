"""Runs the analysis in its own process, so that it and the screen never wait for each other."""

import gc
import multiprocessing
import os
import queue
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection

from rdmatop.analysis import Observer
from rdmatop.collectors.source import Source
from rdmatop.findings import judge
from rdmatop.findings.verdict import unvouched
from rdmatop.model.events import Event
from rdmatop.model.options import Options
from rdmatop.model.screen import Query, Snapshot
from rdmatop.model.since import findings_since
from rdmatop.performance.profile import Profile
from rdmatop.screen.console import Console

QUEUED_EVENTS = 4
STOP_SECONDS = 15.0  # for a live source to drain
PATIENCE_SECONDS = 1.0


class Worker:
    """The screen's end. Start it before the screen, while this process has one thread."""

    def __init__(
        self,
        source: Source,
        options: Options,
        observers: Sequence[Observer],
        before: Profile | None = None,
    ) -> None:
        context = multiprocessing.get_context("fork")
        self._pipe, theirs = context.Pipe()
        self._lock = threading.Lock()
        self._process = context.Process(
            target=_serve,
            args=(lambda: Server(source, options, observers, before), theirs, self._pipe),
        )
        self._process.start()
        theirs.close()

    def ask(self, query: Query) -> Snapshot:
        """Raises ChildProcessError if there is no answer."""
        with self._lock:
            try:
                self._pipe.send(query)
                answer = self._pipe.recv()
            except (EOFError, OSError) as error:
                raise ChildProcessError("the analysis process has died") from error
        if not isinstance(answer, Snapshot):
            raise ChildProcessError(answer)
        return answer

    def stop(self) -> tuple[str, str]:
        """Returns the worst severity found, and the error that ended the source, if one did."""
        outcome = ("", "the analysis process has died")
        with self._lock, suppress(EOFError, OSError):
            self._pipe.send(None)
            if self._pipe.poll(STOP_SECONDS):
                writing = self._pipe.recv()
                if writing and not self._pipe.poll(PATIENCE_SECONDS):
                    with suppress(OSError):
                        print("rdmatop: completing the file that it writes", file=sys.stderr)
                # Killing it then would leave a file that passes for a whole one.
                if self._pipe.poll(None if writing else 2 * STOP_SECONDS):
                    outcome = self._pipe.recv()
        self._pipe.close()
        self._process.join(1)
        self._process.kill()
        self._process.join()
        return outcome


def _serve(start: "Callable[[], Server]", pipe: Connection, screen_end: Connection) -> None:
    screen_end.close()  # so that the screen's death is seen as the end of the pipe
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)  # the screen gets these too, and decides
    quiet = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):  # the screen is drawn there
        os.dup2(quiet, descriptor)
    gc.freeze()  # so that collections pass over the interpreter's own objects
    server = start()
    with suppress(EOFError, OSError):
        try:
            server.serve(pipe)
        finally:
            outcome = server.stop()
        pipe.send(outcome)


class Server:
    def __init__(
        self,
        source: Source,
        options: Options,
        observers: Sequence[Observer],
        before: Profile | None = None,
    ) -> None:
        self._console = Console(source, options, observers, before)
        self._analysis = self._console.analysis
        self._events: queue.Queue[Event | None] = queue.Queue(QUEUED_EVENTS)
        self._fail_on = options.fail_on
        self._recording = options.write
        self._stopping = False
        self._cut_short = source.progress() is not None  # a file, until it is read to its end
        self._woken, self._wake = os.pipe()
        for descriptor in (self._wake, self._woken):
            os.set_blocking(descriptor, False)
        # A pipe may be silent for hours, so reading has a thread.
        threading.Thread(target=self._read, daemon=True).start()

    def serve(self, pipe: Connection) -> None:
        while True:
            took = self._take(0)
            busy = self._console.work() or took
            ready = select.select([pipe.fileno(), self._woken], [], [], 0 if busy else None)[0]
            if self._woken in ready:
                os.read(self._woken, 4096)
            if pipe.fileno() in ready:
                query = pipe.recv()
                if query is None:
                    pipe.send(bool(self._recording) or self._console.saving)
                    return
                gc.disable()  # a seek makes a whole engine, which can be walked afterwards
                pipe.send(self._answer(query))
                self._console.collect()  # or the collector would first walk it alone
                gc.enable()

    def stop(self) -> tuple[str, str]:
        analysis = self._analysis
        analysis.source.stop()
        self._stopping = not analysis.source.live
        deadline = time.monotonic() + (STOP_SECONDS if analysis.source.live else 0.5)
        while not analysis.finished and time.monotonic() < deadline:
            self._take(0.02)
        self._console.finish_saving()
        failure = analysis.source.settle()
        error = analysis.error or failure
        if self._recording and self._cut_short and not error:
            error = f"stopped while reading, so {self._recording} holds only the capture's start"
        judged = judge(analysis.facts)
        findings = findings_since(judged, analysis.facts.since_ns)
        error = error or unvouched(findings, judged, self._fail_on)
        return findings[0].severity if findings else "", error

    def _read(self) -> None:
        for event in self._analysis.events():
            self._hand_over(event)
            if self._stopping:
                break
        else:
            self._cut_short = False
        self._hand_over(None)

    def _hand_over(self, event: Event | None) -> None:
        self._events.put(event)
        with suppress(BlockingIOError):
            os.write(self._wake, b".")

    def _take(self, wait: float) -> bool:
        try:
            event = self._events.get(timeout=wait)
        except queue.Empty:
            return False
        if event is None:
            self._console.finish()
            gc.collect()
            gc.freeze()  # freeing the engines of seeks need not walk the finished one each time
        else:
            self._console.handle(event)
        return True

    def _answer(self, query: Query) -> Snapshot | str:
        try:
            return self._console.answer(query)
        except Exception as error:
            return f"a fault in rdmatop: {error!r}"
