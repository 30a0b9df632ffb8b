"""Merges files by time. Each is open only while it is being read, so a ring may have thousands."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from rdmatop.collectors import compression
from rdmatop.collectors.file import FileSource
from rdmatop.collectors.pcapng import MAX_TIME_NS
from rdmatop.collectors.source import Source, SourceError
from rdmatop.merge.passages import Comparison
from rdmatop.merge.sightings import Coverage, Frame, Sightings
from rdmatop.merge.skew import EchoFinder, SkewFinder, head_packets
from rdmatop.model.block import BLOCK_BYTES, PLAIN, Block
from rdmatop.model.events import (
    CapturePoint,
    CutShort,
    Drops,
    Event,
    FileEnd,
    Gap,
    Notice,
    Skew,
    Tick,
)
from rdmatop.model.host import HostState
from rdmatop.model.units import plural

SEARCHED_PACKETS = 2_000_000  # over all files, when looking for shared packets
RING_PAUSE_NS = 5_000_000_000
EMPTY_BYTES = 512  # the most that nothing is compressed to; gzip adds the file's name
NAMED_ERRORS = 3
CROWDED = "the files are too dense to compare in full, so a late second sighting may count twice"


class Cursor:
    """Where reading one file stands."""

    def __init__(self, number: int, source: FileSource) -> None:
        self.number = number
        self.source = source
        self.shift_ns = 0
        self.time_ns = 0  # of the next frame
        self.block = Block(b"")
        self.index = 0
        self.frames = 0
        self.dropped: int | None = None
        self.events: Iterator[Event] | None = None


class MergedSource(Source):
    def __init__(self, files: list[FileSource]) -> None:
        self.name = f"{os.path.basename(files[0].name)} and {len(files) - 1} more"
        self._cursors = [Cursor(number, file) for number, file in enumerate(files)]
        self._coverage = [Coverage() for _ in files]
        self._comparison = Comparison([file.name for file in files])
        self._errors: list[str] = []
        self._empty: list[str] = []
        self._weights: list[int] = []

    def open(self) -> None:
        for cursor in self._cursors:
            source = cursor.source
            # A ring's newest file is empty until its writer first flushes.
            if _is_empty(source.path):
                self._empty.append(source.name)
                continue
            source.open()
            if source.regular:
                source.close()
        if len(self._empty) == len(self._cursors):
            raise SourceError(f"{self._empty[0]}: the file is empty, and so are the others")
        self._cursors = [each for each in self._cursors if each.source.name not in self._empty]
        self._weights = [
            os.path.getsize(c.source.path) if c.source.regular else 0 for c in self._cursors
        ]

    def close(self) -> None:
        for cursor in self._cursors:
            cursor.source.close()

    def progress(self) -> float | None:
        if not all(self._weights):
            return None
        read = zip(self._cursors, self._weights, strict=True)
        done = sum((c.source.progress() or 0) * size for c, size in read if c.events is not None)
        return done / sum(self._weights)

    def events(self) -> Iterator[Event]:
        yield from map(CutShort, self._empty)
        yield from self._match_clocks()
        for cursor in self._cursors:
            if cursor.source.regular:
                yield from self._look_at_start(cursor)
        yield from self._merge()
        if self._errors:
            named, others = self._errors[:NAMED_ERRORS], len(self._errors) - NAMED_ERRORS
            rest = [f"{plural(others, 'more file')} failed"] if others > 0 else []
            raise SourceError("; ".join(named + rest))

    def _look_at_start(self, cursor: Cursor) -> Iterator[CapturePoint]:
        """That one file skips data must be known before another shows the connections."""
        for event in _events(cursor.source):
            if isinstance(event, Block):
                cursor.time_ns = event.times[0] + cursor.shift_ns
                return
            if isinstance(event, CapturePoint) and event.skips_data:
                yield event

    def _merge(self) -> Iterator[Event]:
        waiting = sorted(self._cursors, key=lambda c: (c.time_ns, c.source.name), reverse=True)
        active: list[Cursor] = []
        sightings = Sightings(self._coverage, self._comparison)
        while waiting or active:
            cursor = min(active, key=_next_time) if active else None
            if cursor is None or (waiting and waiting[-1].time_ns < cursor.time_ns):
                cursor = waiting.pop()
                active.append(cursor)
            elif self._alone(cursor, active, waiting):
                cursor.time_ns = cursor.block.times[-1]
                sightings.flush()
                if sightings.builder.block.starts:
                    yield sightings.builder.take()
                yield _whole_block(cursor)
            else:
                cursor.frames += 1
                sightings.add(Frame(cursor.block, cursor.index, cursor.number, cursor.frames))
                cursor.index += 1
                if sightings.builder.size >= BLOCK_BYTES:
                    yield sightings.builder.take()
                    yield from self._comparison.news(cursor.time_ns)
            if cursor.index >= len(cursor.block.starts):
                yield from self._advance(cursor)
            if cursor.index < len(cursor.block.starts):
                cursor.time_ns = cursor.block.times[cursor.index]
            else:
                active.remove(cursor)
                self._coverage[cursor.number].ended = True
                if cursor.frames and not self._is_continued(cursor, active, waiting):
                    yield FileEnd(cursor.time_ns)
        sightings.flush()
        if sightings.builder.block.starts:
            yield sightings.builder.take()
        yield from self._comparison.news(0, last=True)
        if sightings.crowded:
            yield Notice("merge-limit", CROWDED)

    def _is_continued(self, cursor: Cursor, active: list[Cursor], waiting: list[Cursor]) -> bool:
        """By a ring's next file, or by one with the same traffic."""
        partners = self._coverage[cursor.number].partners
        follows = bool(waiting) and waiting[-1].time_ns - cursor.time_ns < RING_PAUSE_NS
        return follows or any(each.number in partners for each in active)

    def _alone(self, cursor: Cursor, active: list[Cursor], waiting: list[Cursor]) -> bool:
        if cursor.index or len(active) > 1 or self._coverage[cursor.number].partners:
            return False
        return not waiting or cursor.block.times[-1] <= waiting[-1].time_ns

    def _advance(self, cursor: Cursor) -> Iterator[Event]:
        """Load the next block, and pass on what else the file says. A bad file spoils no other."""
        shift = cursor.shift_ns
        try:
            if cursor.events is None:
                if cursor.source.regular:
                    cursor.source.open()
                cursor.events = cursor.source.events()
            for event in cursor.events:
                if isinstance(event, Block):
                    if shift:
                        event.times = [
                            max(0, min(time_ns + shift, MAX_TIME_NS)) for time_ns in event.times
                        ]
                    cursor.block, cursor.index = event, 0
                    return
                if isinstance(event, Drops):
                    cursor.dropped = event.total
                    yield Drops(sum(each.dropped or 0 for each in self._cursors))
                elif isinstance(event, HostState):
                    yield replace(event, time_ns=event.time_ns + shift)
                elif isinstance(event, Gap):
                    span = (event.start_ns + shift, event.end_ns + shift)
                    self._coverage[cursor.number].gap = span
                    yield Gap(*span, event.reason)
                elif isinstance(event, CapturePoint):
                    self._coverage[cursor.number].skips_data |= event.skips_data
                    yield replace(event, start_ns=event.start_ns + shift)
                elif not isinstance(event, Tick):  # it speaks for one file only
                    yield event
        except SourceError as error:
            self._errors.append(str(error))
        cursor.block = Block(b"")
        cursor.source.close()

    def _match_clocks(self) -> Iterator[Skew]:
        """Every file that shares traffic with an earlier one is put on that one's clock."""
        cursors = {each.number: each for each in self._cursors if each.source.regular}
        finder, echoes = SkewFinder(), EchoFinder()
        for number, cursor in cursors.items():
            finder.read_head(number, _blocks(cursor.source), head_packets(len(cursors)))
            echoes.read_head(number, _blocks(cursor.source), head_packets(len(cursors)))
        for number, cursor in cursors.items():
            limit = SEARCHED_PACKETS // len(cursors)
            finder.search(number, _blocks(cursor.source), limit)
            if echoes.one_way(number):
                echoes.search(number, _blocks(cursor.source), limit)
        shared = finder.skews()
        for first, second in sorted(shared):
            self._coverage[first].partners.append(second)
        skews = echoes.skews() | shared
        placed: set[int] = set()
        for root in cursors:
            reached = [] if root in placed else [root]
            placed.add(root)
            for number in reached:
                for partner in [second for first, second in sorted(skews) if first == number]:
                    if partner not in placed:
                        placed.add(partner)
                        reached.append(partner)
                        ahead_ns, samples = skews[number, partner]
                        known, moved = cursors[number], cursors[partner]
                        moved.shift_ns = known.shift_ns - ahead_ns
                        yield Skew(moved.source.name, known.source.name, ahead_ns, samples)


def _is_empty(path: str) -> bool:
    """Compressed or not. What is wrong with any other file is told when it is opened."""
    with suppress(EOFError, *compression.ERRORS):
        if os.path.isfile(path) and os.path.getsize(path) <= EMPTY_BYTES:
            data = Path(path).read_bytes()
            unpack = compression.decompressor(data)
            return not any(unpack(iter([data]))) if unpack else not data
    return False


def _next_time(cursor: Cursor) -> int:
    return cursor.time_ns


def _whole_block(cursor: Cursor) -> Block:
    block, count = cursor.block, len(cursor.block.starts)
    block.files, block.marks = [cursor.number] * count, [PLAIN] * count
    block.numbers = list(range(cursor.frames + 1, cursor.frames + count + 1))
    cursor.frames += count
    cursor.index = count
    return block


def _blocks(source: FileSource) -> Iterator[Block]:
    return (event for event in _events(source) if isinstance(event, Block))


def _events(source: FileSource) -> Iterator[Event]:
    """A look ahead. Any damage is reported when the file is read in earnest."""
    with closing(FileSource(source.path)) as again, suppress(SourceError):
        again.open()
        yield from again.events()
