"""Runs a source and keeps what it yields."""

import subprocess
import sys
import threading
from contextlib import closing, contextmanager

from fixtures import capture
from rdmatop.collectors.file import FileSource
from rdmatop.collectors.source import SourceError
from rdmatop.model.block import Block
from rdmatop.model.events import Tick
from tests.collectors.rigs import eventually


def lab_frames(name):
    return [frame.data for frame in capture.lab(name)]


def pcap(frames, link_type=1):
    """Bare frames, a microsecond apart."""
    timed = (capture.Frame(10**9 + 1000 * n, f, len(f), link_type) for n, f in enumerate(frames))
    return capture.pcap(list(timed), nano=False, link_type=link_type)


class Seen:
    def __init__(self):
        self.events = []
        self.error = None

    def take(self, source):
        try:
            for event in source.events():
                self.events.append(event)
        except SourceError as error:
            self.error = str(error)
        return self

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def frames(self):
        return [block.frame(n) for block in self.of(Block) for n in range(len(block.starts))]

    def column(self, name):
        return [value for block in self.of(Block) for value in getattr(block, name)]

    def flat(self):
        """Every event, with blocks replaced by their packets."""
        flat = []
        for event in self.events:
            if isinstance(event, Block):
                frames = map(event.frame, range(len(event.starts)))
                flat += zip(frames, event.wire_lengths, event.times, event.link_types, strict=True)
            else:
                flat.append(event)
        return flat

    def check_ticks(self):
        now = 0
        for event in self.events:
            if isinstance(event, Tick):
                assert event.time_ns >= now
                now = event.time_ns
            elif isinstance(event, Block):
                assert min(event.times) >= now, "a tick ran ahead of a packet"


def run(source):
    """For a source that ends by itself."""
    with closing(source):
        source.open()
        return Seen().take(source)


def read(path):
    return run(FileSource(str(path)))


class Watched(Seen):
    def __init__(self, source):
        super().__init__()
        self.thread = threading.Thread(target=self.take, args=[source], daemon=True)

    def until(self, condition):
        eventually(lambda: condition() or not self.thread.is_alive())
        assert condition(), self.error

    def until_frames(self, count):
        self.until(lambda: len(self.column("starts")) >= count)

    def until_end(self):
        eventually(lambda: not self.thread.is_alive())


@contextmanager
def watching(source):
    """Open a live source, read it in a thread, and stop it afterwards."""
    with closing(source):
        source.open()
        seen = Watched(source)
        seen.thread.start()
        try:
            yield seen
        finally:
            source.stop()
            seen.until_end()
    seen.check_ticks()


def driver_command(*arguments):
    """Runs drive.py with the rdmatop under test."""
    launch = f"import runpy, sys; sys.path[:] = {sys.path!r}; "
    launch += "runpy.run_module('tests.collectors.rigs.drive', run_name='__main__')"
    return [sys.executable, "-c", launch, *map(str, arguments)]


@contextmanager
def driven(*arguments):
    """drive.py in a process group of its own, once its source is open."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = driver_command(*arguments)
    with subprocess.Popen(command, **pipes, text=True, start_new_session=True) as process:
        try:
            assert process.stdout.readline() == "open\n", process.stderr.read()
            yield process
        finally:
            process.kill()
