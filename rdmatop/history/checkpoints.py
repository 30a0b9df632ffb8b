"""Copies of the engine, and the events between them, from which any moment can be rebuilt."""

import pickle
import time
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field

import zstandard

from rdmatop.engine.engine import Engine
from rdmatop.engine.sink import Sink
from rdmatop.history.history import History
from rdmatop.history.spool import NOWHERE, Place
from rdmatop.model.block import Block
from rdmatop.model.events import Event

# A seek repeats about this much analysis. A large engine is copied less often, so that copying
# takes at most a fifth of the time.
WORK_SECONDS = 0.04
WORK_PER_COPY = 4
MAX_NOTES = 2000  # between two checkpoints
SPOOL_SHARE = 32  # a live capture has about this many checkpoints in its spool, or more


@dataclass
class Checkpoint:
    engine: Place
    frames: int  # that the engine had read
    time_ns: int  # the latest that it had seen
    notes: Place = NOWHERE  # the events other than packets until the next checkpoint
    # Each with the number of frames before it. They are spooled when the next one is taken.
    open_notes: list[tuple[int, Event]] = field(default_factory=list)


class Checkpoints:
    def __init__(self, engine: Engine, history: History) -> None:
        self._engine, self._history = engine, history
        self._kept: list[Checkpoint] = []
        self._worked = self._copy_seconds = 0.0
        self._spooled = 0

    def before(self, event: Event, changed: bool) -> None:
        """The engine is about to handle this. `changed` says that something else has altered it."""
        spool = self._history.spool
        due = self._worked >= max(WORK_SECONDS, WORK_PER_COPY * self._copy_seconds)
        filled = spool.cap is not None and spool.written - self._spooled > spool.cap // SPOOL_SHARE
        if (
            not self._kept
            or changed
            or due
            or filled
            or len(self._kept[-1].open_notes) >= MAX_NOTES
        ):
            self._take()
        if not isinstance(event, Block):
            self._kept[-1].open_notes.append((self._history.frames.count, event))

    def worked(self, seconds: float) -> None:
        self._worked += seconds

    def earliest_ns(self) -> int:
        """The first moment that can still be rebuilt."""
        self._forget()
        return max(self._engine.facts.start_ns, self._kept[0].time_ns if self._kept else 0)

    def restore(self, time_ns: int, frames: int | None) -> tuple[Engine, Iterator[Event]] | None:
        """An engine that has got no further than this, and the events that followed."""
        self._forget()
        if frames is None:
            after = bisect_right(self._kept, time_ns, key=lambda each: each.time_ns)
        else:
            after = bisect_right(self._kept, frames - 1, key=lambda each: each.frames)
        first = max(0, after - 1)
        data = self._history.spool.read(self._kept[first].engine) if self._kept else None
        if data is None:
            return None
        # The spool is this process's own nameless file, so nobody else can have written it.
        return pickle.loads(zstandard.decompress(data)), self._events(first)

    def _events(self, first: int) -> Iterator[Event]:
        frames = self._history.frames
        read = self._kept[first].frames
        for index in range(first, len(self._kept)):
            checkpoint = self._kept[index]
            spooled = self._history.spool.read(checkpoint.notes)
            for after, note in pickle.loads(spooled) if spooled else checkpoint.open_notes:
                yield from frames.blocks(read + 1, after)
                yield note
                read = after
            end = self._kept[index + 1].frames if index + 1 < len(self._kept) else frames.count
            yield from frames.blocks(read + 1, end)
            read = end

    def _take(self) -> None:
        began, spool = time.process_time(), self._history.spool
        ledger, facts = self._engine.ledger, self._engine.facts
        sink, ledger.sink = ledger.sink, Sink()
        try:
            data = pickle.dumps(self._engine, pickle.HIGHEST_PROTOCOL)
        finally:
            ledger.sink = sink
        place = spool.append(zstandard.compress(data, 1))
        self._forget()
        if self._kept and (last := self._kept[-1]).open_notes:
            last.notes, last.open_notes = spool.append(pickle.dumps(last.open_notes)), []
        latest_ns = max(facts.now_ns(), self._kept[-1].time_ns if self._kept else -1)
        self._kept.append(Checkpoint(place, facts.packets, latest_ns))
        self._worked, self._spooled = 0.0, spool.written
        self._copy_seconds = time.process_time() - began

    def _forget(self) -> None:
        spool, oldest = self._history.spool, self._history.frames.oldest
        while len(self._kept) > 1 and (
            0 <= self._kept[0].engine.segment < spool.oldest or self._kept[0].frames + 1 < oldest
        ):
            del self._kept[0]
