"""The history as it stood at an earlier moment.

The engine is restored from a checkpoint, given the events up to that moment, and finished, exactly
as by --to. Calls that had settled before the checkpoint never changed again, so they are shared.
"""

from copy import copy

from rdmatop.collectors.excerpt import cut
from rdmatop.engine.facts import Facts
from rdmatop.history.frames import Frame
from rdmatop.history.history import History, Records
from rdmatop.history.journal import Extent, Journal
from rdmatop.history.tracer import Tracer
from rdmatop.model.call import Call, File, handle_label
from rdmatop.model.clock import Moment


class Past(Records):
    def __init__(self, history: History, time_ns: int, frames: int | None = None) -> None:
        """Up to a time, or else to a number of frames. Raises FramesGone."""
        checkpoints, self._history, self._tracer = history.checkpoints, history, Tracer(None)
        number = checkpoints.before_frame(frames) if frames else checkpoints.before_time(time_ns)
        replayed = self._tracer.journal = Journal(None)
        engine = checkpoints.restore(number, self._tracer)
        self.facts = engine.facts
        self._begun, self._calls = self.facts.calls, dict(self.facts.open_calls)
        count = None if frames is None else frames - self.facts.packets
        if count is None or count > 0:
            for event in cut(checkpoints.events(number), [] if count else [Moment(time_ns)], count):
                engine.handle(event)
        self._open, begun = list(self.facts.open_calls.values()), len(self._tracer.begun)
        engine.finish()
        self._open += self._tracer.begun[begun:]
        self._calls |= {call.serial: call for call in self._tracer.begun}
        self._extent = Extent(history.journal, checkpoints.journaled(number), replayed, self._open)

    def frame_numbers(self) -> range:
        return range(self._history.frames.oldest, self.facts.packets + 1)

    def serials(self) -> range:
        return range(self._history.calls.oldest, self.facts.calls)

    def frame(self, number: int) -> Frame | None:
        return self._history.frame(number) if number <= self.facts.packets else None

    def frames_until(self, time_ns: int) -> int:
        return min(self._history.frames_until(time_ns), self.facts.packets)

    def call(self, serial: int) -> Call | None:
        call = self._calls.get(serial)
        if call is not None or serial >= self._begun:
            return call
        call = self._history.call(serial)
        if call is not None and call.file and call.file.named_frame > self.facts.packets:
            named, call = call.file, copy(call)
            call.file = File(named.handle, handle_label(named.handle))
            call.file.server = named.server
        return call

    def changing(self) -> list[Call]:
        return self._open

    def extent(self, facts: Facts) -> Extent:
        return self._extent

    def remember(self, serial: int) -> None:
        self._history.remember(serial)

    def linked(self, frame: int) -> tuple[list[int], int]:
        serials, first_frame = self._tracer.linked(frame)
        earlier, earlier_frame = self._history.linked(frame)
        serials = [serial for serial in earlier if serial < self._begun] + serials
        return serials, 0 if serials else first_frame or earlier_frame
