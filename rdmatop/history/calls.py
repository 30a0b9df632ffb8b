"""Any call by its serial.

The latest are in memory. Writing each older one out would cost three times its analysis, so it is
made again when it is wanted, from the checkpoint before it. Only a call that was open at a
checkpoint, or that a search has picked, goes to the spool.
"""

import pickle
from collections import deque
from functools import lru_cache

from rdmatop.history.checkpoints import Checkpoints
from rdmatop.history.frames import FramesGone
from rdmatop.history.spool import Place, Spool
from rdmatop.history.tracer import Tracer
from rdmatop.model.call import Call

RECENT_CALLS = 16384
BATCH_CALLS = 32
CACHED_BATCHES = 64
CACHED_STRETCHES = 4


class Calls:
    def __init__(self, spool: Spool, checkpoints: Checkpoints) -> None:
        self.count = 0
        self._spool, self._checkpoints = spool, checkpoints
        self._recent: deque[Call] = deque(maxlen=RECENT_CALLS)
        self._waiting: dict[int, Call] = {}  # to be spooled once they are settled
        self._spooled: dict[int, Place] = {}
        self._load = lru_cache(CACHED_BATCHES)(self._read)
        self._made = lru_cache(CACHED_STRETCHES)(self._make)

    @property
    def oldest(self) -> int:
        return self._checkpoints.oldest_call()

    def add(self, calls: list[Call]) -> None:
        self._recent.extend(calls)
        self.count += len(calls)

    def keep(self, calls: list[Call]) -> None:
        """These cannot be made again from one checkpoint."""
        self._waiting |= {call.serial: call for call in calls}
        self._write()
        oldest = self._spool.oldest
        if oldest and self._spooled and next(iter(self._spooled.values())).segment < oldest:
            self._spooled = {s: at for s, at in self._spooled.items() if at.segment >= oldest}

    def remember(self, serial: int) -> None:
        """Make it quick to get again, however far it is from the others that are wanted."""
        old = serial < self.count - len(self._recent) and serial not in self._spooled
        if old and serial not in self._waiting and (call := self.get(serial)):
            self._waiting[serial] = call
            if not len(self._waiting) % (8 * BATCH_CALLS):
                self._write()

    def get(self, serial: int) -> Call | None:
        if not 0 <= serial < self.count:
            return None
        if serial >= self.count - len(self._recent):
            return self._recent[serial - self.count]
        if serial in self._waiting:
            return self._waiting[serial]
        spooled = self._load(self._spooled[serial]) if serial in self._spooled else {}
        if spooled or serial < self.oldest:
            return spooled.get(serial)
        checkpoint = self._checkpoints.before_call(serial)
        growing = checkpoint == self._checkpoints.before_call(self.count)
        calls = self._made(checkpoint, self.count if growing else -1)
        return calls[serial - calls[0].serial] if calls and serial <= calls[-1].serial else None

    def _write(self) -> None:
        settled = [call for call in self._waiting.values() if call.settled]
        for at in range(0, len(settled), BATCH_CALLS):
            batch = {
                call.serial: self._waiting.pop(call.serial)
                for call in settled[at : at + BATCH_CALLS]
            }
            self._spooled |= dict.fromkeys(batch, self._spool.append(pickle.dumps(batch)))

    def _read(self, place: Place) -> dict[int, Call]:
        data = self._spool.read(place)
        # The spool is this process's own nameless file, so nobody else can have written it.
        calls: dict[int, Call] = pickle.loads(data) if data else {}
        return calls

    def _make(self, checkpoint: int, _end: int) -> list[Call]:
        """The calls from one checkpoint to the next. `_end` keeps the cache true while it grows."""
        tracer = Tracer(None)
        try:
            engine = self._checkpoints.restore(checkpoint, tracer)
            for event in self._checkpoints.events(checkpoint, checkpoint):
                engine.handle(event)
        except FramesGone:
            return []
        return tracer.begun
