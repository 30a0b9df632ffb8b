"""Keeps all that the screen can show: frames, calls, and which belongs to which."""

from rdmatop.engine.sink import Sink
from rdmatop.history.calls import Calls
from rdmatop.history.frames import Frame, Frames
from rdmatop.history.links import Links
from rdmatop.history.spool import Spool
from rdmatop.model.block import Block
from rdmatop.model.call import Call

LIVE_SPOOL_BYTES = 1 << 30


class Records(Sink):
    """What views read: the history up to now, or as it stood at an earlier moment."""

    def __init__(self, links: Links) -> None:
        super().__init__(wants_detail=True)
        self.links = links

    def frame_numbers(self) -> range:
        raise NotImplementedError

    def serials(self) -> range:
        raise NotImplementedError

    def frame(self, number: int) -> Frame | None:
        raise NotImplementedError

    def frames_until(self, time_ns: int) -> int:
        raise NotImplementedError

    def call(self, serial: int) -> Call | None:
        raise NotImplementedError

    def changing(self) -> list[Call]:
        """Calls that the facts no longer hold open, but which go on at a later moment."""
        return []

    def linked(self, frame: int) -> tuple[list[int], int]:
        return self.links.get(frame)

    def serials_of(self, frame: int) -> list[int]:
        serials, first_frame = self.linked(frame)
        return self.linked(first_frame)[0][-1:] if first_frame else list(dict.fromkeys(serials))

    def calls_of(self, frame: int) -> list[Call]:
        return [call for call in map(self.call, self.serials_of(frame)) if call is not None]

    def link_frame(self, frame: int, first_frame: int) -> None:
        self.links.add_frame(frame, first_frame)

    def link_call(self, frame: int, serial: int) -> None:
        self.links.add_call(frame, serial)


class History(Records):
    def __init__(self, live: bool) -> None:
        self.live = live
        self.spool = Spool(LIVE_SPOOL_BYTES if live else None)
        super().__init__(Links(self.spool))
        self.frames = Frames(self.spool, live)
        self.calls = Calls(self.spool)

    def frame_numbers(self) -> range:
        return range(self.frames.oldest, self.frames.count + 1)

    def serials(self) -> range:
        return range(self.calls.oldest, self.calls.count)

    def frame(self, number: int) -> Frame | None:
        return self.frames.get(number)

    def frames_until(self, time_ns: int) -> int:
        return self.frames.count_until(time_ns)

    def call(self, serial: int) -> Call | None:
        return self.calls.get(serial)

    def add_block(self, block: Block) -> None:
        self.frames.add(block)
        self.links.forget(self.frames.oldest)

    def call_begun(self, call: Call) -> None:
        self.calls.add(call)

    def call_settled(self, call: Call) -> None:
        self.calls.settle(call)
