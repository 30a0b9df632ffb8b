"""A source that saves another source's events as they pass."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress

from rdmatop.collectors.link_types import ETHERNET
from rdmatop.collectors.recording.files import OLDER_SUFFIX, RecordingFile
from rdmatop.collectors.recording.notes import Note
from rdmatop.collectors.recording.writer import PcapngWriter
from rdmatop.collectors.source import Relay, Source, SourceError
from rdmatop.collectors.writing import is_among
from rdmatop.model.block import Block
from rdmatop.model.events import CapturePoint, Drops, Event, Notice, Tick
from rdmatop.model.host import HostState
from rdmatop.model.saved import SavedFile
from rdmatop.model.units import listed

MIN_RING_BYTES = 1024 * 1024  # each half must hold the largest frame
FOOTER_ROOM = 128


class Recorder(Relay):
    """`inputs` are the files that `source` reads, which must not be written over."""

    def __init__(
        self, source: Source, path: str, ring: int | None = None, inputs: Sequence[str] = ()
    ) -> None:
        super().__init__(source)
        self._path, self._ring, self._inputs = path, ring, inputs
        self._file: RecordingFile | None = None
        self._writer = PcapngWriter()
        self._comment = ""
        self._kept: list[str] = []
        self._link_type_guessed = True
        self._recording = self._read_all = False
        self._writing = threading.RLock()
        self._failure = ""
        self._time_ns = 0
        self._frames = 0  # that were recorded
        self._firsts = (1, 1)  # the frames with which a ring's older and newer half begin
        self._saved: tuple[SavedFile, ...] = ()
        self._drops: Drops | None = None
        self._states: dict[str, HostState] = {}
        self._points: dict[tuple[str, str], CapturePoint] = {}

    def open(self) -> None:
        if self._ring is not None and self._ring < MIN_RING_BYTES:
            raise SourceError("--ring must be at least 1 MiB")
        written = [self._path, self._path + OLDER_SUFFIX] if self._ring else [self._path]
        for path in written:
            if is_among(path, self._inputs):
                raise SourceError(f"{path}: is being read; record to another file")
        try:
            self._file = RecordingFile(self._path)
            if self._ring and not self._file.regular:
                raise SourceError(f"{self._path}: --ring needs a regular file")
            self._source.open()
            self.name = self._comment = self._source.name
            if self._ring:
                self._kept = self._file.set_aside()
            else:
                self._file.spare_the_old()
            self._file.begin(self._new_header(ETHERNET))
        except OSError as error:
            raise SourceError(f"cannot record to {self._path}: {error.strerror}") from error

    def events(self) -> Iterator[Event]:
        self._recording = True
        try:
            if self._kept:
                yield Notice("ring-kept", f"the earlier recording is now in {listed(self._kept)}")
            for event in self._source.events():
                self.name = self._source.name
                with self._writing:
                    if self._recording and not self._failure:
                        self._record(event)
                yield event
            self.partial, self._read_all = self._source.partial, True
        except SourceError as error:
            raise SourceError("; ".join(filter(None, [str(error), self.settle()]))) from error
        finally:
            self.settle()
        if self._failure:
            raise SourceError(self._failure)

    def settle(self) -> str:
        with self._writing:
            self._finish()
        return self._failure

    def close(self) -> None:
        self.settle()
        if self._file is not None:
            if self._file.replaced and self._file.is_bare():
                self._file.settle_the_old(restore=True)
            self._file.close()
            self._file = None
        self._source.close()

    def saved(self) -> tuple[SavedFile, ...]:
        return self._saved

    def _new_header(self, link_type: int) -> bytes:
        # editcap and mergecap refuse a file in which a note comes before the first interface.
        self._writer = PcapngWriter(self._comment)
        return self._writer.header() + self._writer.interfaces([link_type])

    def _describe(self, link_types: list[int]) -> None:
        """Done before the packets, so that a ring's new half never describes an interface twice."""
        assert self._file is not None
        if link_types and self._link_type_guessed:
            self._link_type_guessed = False
            if self._file.holds_the_start:
                self._file.amend(self._new_header(link_types[0]))
        self._file.append(self._writer.interfaces(link_types))

    def _record(self, event: Event) -> None:
        try:
            if isinstance(event, Block):
                self._describe([event.run.link_type] if event.run else event.link_types)
                self._append(self._writer.packets(event), packets=True)
                self._frames += event.count()
                self._time_ns = max(self._time_ns, event.span()[1] if event.count() else 0)
            elif isinstance(event, Note):
                self._append([self._writer.note(event)])
        except OSError as error:
            self._failure = (
                f"cannot record to {self._path}: {error.strerror}; "
                "it keeps the packets written until then"
            )
            if self.live:
                self.stop()
        if isinstance(event, Tick):
            self._time_ns = event.time_ns
        elif isinstance(event, Drops):
            self._drops = event
        elif isinstance(event, HostState):
            self._states[event.host] = event
        elif isinstance(event, CapturePoint):
            self._points[event.host, event.device] = event

    def _append(self, records: list[bytes], packets: bool = False) -> None:
        file = self._file
        assert file is not None
        first = 0
        if self._ring is not None:
            size = file.size
            for at, record in enumerate(records):
                if size + len(record) > self._ring // 2 - FOOTER_ROOM:
                    file.append(b"".join(records[first:at]))
                    # Each half can be read alone, and starts with what is known so far.
                    notes = (*self._points.values(), *self._states.values(), self._drops)
                    known = [self._writer.note(each) for each in notes if each]
                    file.rotate(self._writer.header() + b"".join(known))
                    first, size = at, file.size
                    self._firsts = (self._firsts[1], self._frames + 1 + at * packets)
                size += len(record)
        file.append(b"".join(records[first:]))

    def _finish(self) -> None:
        """Only the process that recorded may do this: after a fork, the other knows too little."""
        if not self._recording or self._file is None:
            return
        self._recording = False
        with suppress(OSError):  # the file is whole without its footer
            if not self._failure:
                dropped = self._drops.total if self._drops else None
                self._file.append(self._writer.footer(self._time_ns, dropped))
        older, newer = self._firsts
        saved = [SavedFile(self._path, older, self._frames)]
        try:
            self._file.join()
        except OSError as error:
            saved = [
                SavedFile(self._path + OLDER_SUFFIX, older, newer - 1),
                SavedFile(self._path, newer, self._frames),
            ]
            problem = self._failure or f"cannot join the ring: {error.strerror}"
            self._failure = f"{problem}; the earlier packets are in {self._path}{OLDER_SUFFIX}"
        if self._ring:
            self._saved = tuple(each for each in saved if each.first_frame <= each.last_frame)
        if self._file.replaced:
            self._settle_the_old(self._file)

    def _settle_the_old(self, file: RecordingFile) -> None:
        if self._read_all and not self._failure:
            file.settle_the_old(restore=False)
        elif self._inputs and self.progress() is not None:  # a copy can be made again
            file.settle_the_old(restore=True)
            self._failure = "; ".join(
                [*self._failure.split("; ")[:-1], f"{self._path} is as it was"]
            )
        elif self._failure:
            self._failure += f", and what it held before is in {file.replaced}"
