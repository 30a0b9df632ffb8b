"""Runs of PSNs that the capture lacks, until it is known whether the receiver lacked them too."""

from typing import Final

from rdmatop.engine.facts import Facts
from rdmatop.model.connection import Connection
from rdmatop.model.state import State

MAX_HOLES: Final = 256


class Hole(State):
    def __init__(self, start: int, end: int, frame: int, time_ns: int) -> None:
        self.start = start
        self.end = end
        self.frame = frame  # the one that revealed it
        self.time_ns = time_ns
        self.blamed = False  # on the sniffer


class Holes(State):
    def __init__(self, facts: Facts, connection: Connection, side: int) -> None:
        """`side` sent what is missing; -1 for Read responses, which hide no message."""
        self._side = side
        self._facts = facts
        self._connection = connection
        self.holes: list[Hole] = []
        self.open = False  # some may be neither filled nor blamed

    def add(self, start: int, end: int, frame: int, time_ns: int) -> None:
        self.holes.append(Hole(start, end, frame, time_ns))
        self.open = True
        if self._side >= 0:
            self._connection.add_hole(self._side)
        else:
            self._connection.holes += 1
        self._make_room()

    def holds(self, psn: int) -> bool:
        return any(hole.start <= psn < hole.end for hole in self.holes)

    def fill(self, psn: int) -> bool:
        """Whether `psn` was missing."""
        return self.remove(psn, psn + 1)

    def remove(self, start: int, end: int) -> bool:
        for index, hole in enumerate(self.holes):
            if hole.start <= start < hole.end:
                end = min(end, hole.end)
                if hole.blamed:  # it was only very late
                    self._facts.gaps.count -= end - start
                    self._connection.gaps -= end - start
                if start > hole.start:
                    before = Hole(hole.start, start, hole.frame, hole.time_ns)
                    before.blamed = hole.blamed
                    self.holes.insert(index, before)
                hole.start = end
                if hole.start == hole.end:
                    self.holes.remove(hole)
                self._make_room()
                return True
        return False

    def blame_sniffer(self, before_psn: int, before_ns: int) -> None:
        """The receiver got everything below `before_psn` that went missing by `before_ns`."""
        self.open = False
        for hole in self.holes:
            if hole.blamed:
                continue
            if hole.end <= before_psn and hole.time_ns <= before_ns:
                hole.blamed = True
                self._facts.gaps.add(hole.frame, hole.time_ns, hole.end - hole.start)
                self._connection.gaps += hole.end - hole.start
            else:
                self.open = True

    def _make_room(self) -> None:
        if len(self.holes) > MAX_HOLES:
            oldest = self.holes.pop(0)
            if not oldest.blamed:
                what = f"{MAX_HOLES} unexplained holes in a connection"
                self._facts.reach_limit(what, oldest.frame, oldest.time_ns)
