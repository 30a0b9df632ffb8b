"""Live captures on several hosts as one source, on the clock of the first."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from queue import Empty, Queue

from rdmatop.collectors.live.devices import DeviceSource
from rdmatop.collectors.source import Source, SourceError
from rdmatop.merge.clocks import Clocks
from rdmatop.merge.passages import Comparison
from rdmatop.merge.sightings import Coverage, Frame, Sightings
from rdmatop.merge.skew import WINDOW_NS
from rdmatop.model.block import BLOCK_BYTES, Block
from rdmatop.model.clock import SECOND
from rdmatop.model.events import CapturePoint, Drops, Event, Gap, Notice, Tick
from rdmatop.model.host import HostState
from rdmatop.model.units import duration

ROUND_SECONDS = 0.1
QUEUED_EVENTS = 64
MAX_HELD_BYTES = 128 * 1024 * 1024
# A host tells its time to within this, so closer clocks are taken to agree until packets differ.
ROUGH_NS = 2 * SECOND
CROWDED = "the hosts' packets are too dense to compare in full, so some may count twice"


class Point:
    """What one host has delivered, on its own clock, and what of it still waits."""

    def __init__(self, number: int, source: DeviceSource) -> None:
        self.number, self.source = number, source
        self.blocks: deque[Block] = deque()
        self.index = 0  # in the first of them
        self.frames = 0
        self.horizon_ns = 0
        self.dropped: int | None = None
        self.ended = False
        self.error = ""

    def next_ns(self) -> int:
        return self.blocks[0].times[self.index]


class LiveMerge(Source):
    """A packet that two hosts see is passed on once, so a recording gives the same calls."""

    live = True

    def __init__(self, sources: Sequence[DeviceSource]) -> None:
        self.name = ", ".join(source.name for source in sources)
        self.parts = tuple(source.name for source in sources)  # before they name their ways
        self._points = [Point(number, source) for number, source in enumerate(sources)]
        self._coverage = [Coverage() for _ in sources]
        self._comparison = Comparison(list(self.parts))
        self._sightings = Sightings(self._coverage, self._comparison, seconds=False)
        self._queue: Queue[tuple[Point, Event | None]] = Queue(QUEUED_EVENTS)
        self._threads: list[threading.Thread] = []
        self._held_bytes = self._tick_ns = 0

    def open(self) -> None:
        # All prompts come first, so that no capture waits on someone's typing.
        for point in self._points:
            point.source.log_in()
        aheads = []
        for point in self._points:
            point.source.open()
            aheads.append(point.source.now_ns() - time.time_ns())
        self.name = ", ".join(point.source.name for point in self._points)
        shifts = [aheads[0] - ahead for ahead in aheads]
        self._clocks = Clocks([shift if abs(shift) > ROUGH_NS else 0 for shift in shifts])
        for coverage, partners in zip(self._coverage, self._clocks.partners, strict=True):
            coverage.partners = partners

    def stop(self) -> None:
        for point in self._points:
            point.source.stop()

    def close(self) -> None:
        if self._threads:
            self.stop()
        while any(thread.is_alive() for thread in self._threads):
            self._arrivals()
        with ExitStack() as stack:
            for point in self._points:
                stack.callback(point.source.close)

    def events(self) -> Iterator[Event]:
        for point in self._points:  # not before now, since the process may have forked
            self._threads.append(threading.Thread(target=self._read, args=[point], daemon=True))
            self._threads[-1].start()
        match_due = 0.0
        while not self._all_ended():
            for point, event in self._arrivals():
                yield from self._take(point, event)
            if time.monotonic() >= match_due or self._all_ended():
                match_due = time.monotonic() + ROUND_SECONDS
                yield from self._match()
                yield from self._release(last=False)
        yield from self._release(last=True)
        if self._sightings.crowded:
            yield Notice("merge-limit", CROWDED)
        if errors := [point.error for point in self._points if point.error]:
            raise SourceError("; ".join(errors))

    def _all_ended(self) -> bool:
        return all(point.ended for point in self._points)

    def _read(self, point: Point) -> None:
        try:
            for event in point.source.events():
                self._queue.put((point, event))
        except SourceError as error:
            point.error = str(error)
        except Exception as error:
            point.error = f"a fault in rdmatop ended the reading: {error!r}"
        self._queue.put((point, None))

    def _arrivals(self) -> list[tuple[Point, Event | None]]:
        try:
            return [self._queue.get(timeout=ROUND_SECONDS)]
        except Empty:
            return []

    def _take(self, point: Point, event: Event | None) -> Iterator[Event]:
        shift = self._clocks.shifts[point.number]
        if event is None:
            point.ended = True
            if point.error and not self._all_ended():
                yield Notice("source-lost", point.error)
        elif isinstance(event, Block):
            self._clocks.sample(point.number, event)
            point.blocks.append(event)
            self._held_bytes += len(event.data)
        elif isinstance(event, Tick):
            point.horizon_ns = event.time_ns
        elif isinstance(event, Drops):
            before, point.dropped = self._drops(), event.total
            if (after := self._drops()) is not None and after != before:
                yield after
        elif isinstance(event, Gap):
            coverage = self._coverage[point.number]
            coverage.gap = (event.start_ns + shift, event.end_ns + shift)
            yield Gap(*coverage.gap, event.reason)
        elif isinstance(event, HostState):
            yield replace(event, time_ns=event.time_ns + shift)
        elif isinstance(event, CapturePoint):
            yield replace(event, start_ns=event.start_ns + shift)
        else:
            yield event

    def _drops(self) -> Drops | None:
        """Zero only when every host vouches for it."""
        counts = [point.dropped for point in self._points]
        total = sum(filter(None, counts))
        return Drops(total) if total or None not in counts else None

    def _match(self) -> Iterator[Notice]:
        for low, high, ahead_ns in self._clocks.match():
            how = f"{duration(abs(ahead_ns))} {'ahead of' if ahead_ns >= 0 else 'behind'}"
            text = f"the clock of {self.parts[high]} is {how} that of {self.parts[low]}"
            yield Notice("clock-skew", f"{text}; its times are corrected")

    def _release(self, last: bool) -> Iterator[Event]:
        shifts, sightings = self._clocks.shifts, self._sightings
        horizons = [point.horizon_ns + shifts[point.number] for point in self._points]
        running = [horizons[point.number] for point in self._points if not point.ended]
        horizon_ns = min(running) if running else max(horizons)
        if not last and not all(self._clocks.partners):
            horizon_ns -= ROUGH_NS  # a packet must wait for the one that will match the clocks
        while waiting := [point for point in self._points if point.blocks]:
            point = min(waiting, key=lambda each: each.next_ns() + shifts[each.number])
            time_ns = point.next_ns() + shifts[point.number]
            if time_ns > horizon_ns and not last and self._held_bytes <= MAX_HELD_BYTES:
                break
            self._pass_on(point, time_ns)
            if sightings.builder.size >= BLOCK_BYTES:
                yield sightings.builder.take()
        for point in self._points:
            self._coverage[point.number].ended = point.ended and not point.blocks
        sightings.flush() if last else sightings.release(horizon_ns - WINDOW_NS)
        if sightings.builder.block.starts:
            yield sightings.builder.take()
        yield from self._comparison.news(horizon_ns, last)
        if (tick_ns := horizon_ns if last else horizon_ns - WINDOW_NS) > self._tick_ns:
            self._tick_ns = tick_ns
            yield Tick(tick_ns)

    def _pass_on(self, point: Point, time_ns: int) -> None:
        block = point.blocks[0]
        point.frames += 1
        frame = Frame(block, point.index, point.number, point.frames)
        frame.time_ns = max(time_ns, self._tick_ns)  # a shift may have moved since the tick
        self._sightings.add(frame)
        point.index += 1
        if point.index == len(block.starts):
            point.index = 0
            self._held_bytes -= len(point.blocks.popleft().data)
