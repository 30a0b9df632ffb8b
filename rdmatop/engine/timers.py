"""Wakes the objects that are waiting for packet time to pass."""

from typing import Final

from rdmatop.engine.facts import Facts
from rdmatop.model.state import State

TICK_NS: Final = 50_000_000
# How long a packet may trail the one it should have preceded.
REORDER_NS: Final = 200_000_000


class Timed(State):
    def __init__(self) -> None:
        self.watched = False

    def tick(self, now_ns: int) -> bool:
        """Do what is due, and return whether anything is still waiting."""
        return False


class Timers(State):
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._watched: list[Timed] = []

    def watch(self, timed: Timed) -> None:
        if not timed.watched:
            timed.watched = True
            self._watched.append(timed)

    def waiting(self) -> int:
        return len(self._watched)

    def tick(self, now_ns: int) -> None:
        due, self._watched = self._watched, []
        for timed in due:
            timed.watched = False
        for timed in due:
            try:
                if timed.tick(now_ns):
                    self.watch(timed)
            except Exception as error:
                self._facts.fail(error)


def elapsed(since_ns: int, now_ns: int, wait_ns: int) -> bool:
    """A clock that jumped back ends a wait too."""
    return now_ns - since_ns > wait_ns or since_ns - now_ns > wait_ns
