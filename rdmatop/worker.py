"""Runs the analysis in its own process, so that it and the screen never wait for each other."""

import multiprocessing
import os
import queue
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from rdmatop.analysis import Analysis
from rdmatop.collectors.source import Source
from rdmatop.findings import judge
from rdmatop.history.history import History
from rdmatop.model.events import Event
from rdmatop.model.finding import Severity
from rdmatop.model.screen import Query, Snapshot
from rdmatop.views.viewer import Viewer

QUEUED_EVENTS = 4
IDLE_SECONDS = 0.02
JUDGE_SECONDS = 0.25
STOP_SECONDS = 15.0  # for a live source to drain, and a recording to be closed


class Worker:
    """The screen's end. Start it before the screen, while this process has one thread."""

    def __init__(self, source: Source, files: list[str], save_on: Severity | None) -> None:
        context = multiprocessing.get_context("fork")
        self._pipe, theirs = context.Pipe()
        self._lock = threading.Lock()
        self._process = context.Process(
            target=_serve, args=(lambda: Server(source, files, save_on), theirs, self._pipe)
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
            if self._pipe.poll(2 * STOP_SECONDS):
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
    server = start()
    with suppress(EOFError, OSError):
        try:
            server.serve(pipe)
        finally:
            outcome = server.stop()
        pipe.send(outcome)


class Server:
    def __init__(self, source: Source, files: list[str], save_on: Severity | None) -> None:
        history = History(source.live)
        self._analysis = Analysis(source, history, files, save_on)
        self._viewer = Viewer(self._analysis, history)
        self._events: queue.Queue[Event | None] = queue.Queue(QUEUED_EVENTS)
        self._judge_at = 0.0
        self._stopping = False
        # A pipe may be silent for hours, so reading has a thread.
        threading.Thread(target=self._read, daemon=True).start()

    def serve(self, pipe: Connection) -> None:
        while True:
            if not self._analysis.finished:
                self._take(0)
            if pipe.poll(
                None if self._analysis.finished else 0 if self._events.qsize() else IDLE_SECONDS
            ):
                query = pipe.recv()
                if query is None:
                    return
                pipe.send(self._answer(query))

    def stop(self) -> tuple[str, str]:
        analysis = self._analysis
        analysis.source.stop()
        self._stopping = not analysis.source.live
        deadline = time.monotonic() + (STOP_SECONDS if analysis.source.live else 0.5)
        while not analysis.finished and time.monotonic() < deadline:
            self._take(IDLE_SECONDS)
        findings = judge(analysis.facts)
        return findings[0].severity if findings else "", analysis.error

    def _read(self) -> None:
        try:
            for event in self._analysis.events():
                self._events.put(event)
                if self._stopping:
                    break
        except Exception as error:
            self._analysis.error = f"a fault in rdmatop ended the reading: {error!r}"
        self._events.put(None)

    def _take(self, wait: float) -> None:
        with suppress(queue.Empty):
            event = self._events.get(timeout=wait)
            if event is None:
                self._analysis.finish()
                self._judge_at = 0
            else:
                self._analysis.handle(event)

    def _answer(self, query: Query) -> Snapshot | str:
        try:
            began = time.monotonic()
            if began >= self._judge_at:
                self._viewer.refresh()
                pause = max(JUDGE_SECONDS, 10 * (time.monotonic() - began))
                self._judge_at = float("inf") if self._analysis.finished else began + pause
            return self._viewer.answer(query)
        except Exception as error:
            return f"a fault in rdmatop: {error!r}"
