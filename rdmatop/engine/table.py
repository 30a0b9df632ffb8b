"""A transport's table of live conversations."""

from itertools import islice
from typing import Final, Generic, TypeVar

from rdmatop.engine.ledger import Ledger
from rdmatop.model.state import State
from rdmatop.wire.packet import Packet

K = TypeVar("K")
V = TypeVar("V")

MAX_ENTRIES: Final = 65536
EVICTED_AT_ONCE: Final = 1024


class Table(State, Generic[K, V]):
    def __init__(self, ledger: Ledger, what: str) -> None:
        self._ledger = ledger
        self._what = what
        self._entries: dict[K, V] = {}

    def get(self, key: K) -> V | None:
        return self._entries.get(key)

    def put(self, key: K, value: V, packet: Packet) -> list[V]:
        """Returns the oldest entries, for the caller to close, if they had to make room."""
        entries = self._entries
        entries.pop(key, None)
        entries[key] = value
        if len(entries) <= MAX_ENTRIES:
            return []
        self._ledger.facts.reach_limit(
            f"{MAX_ENTRIES:,} {self._what}", packet.frame, packet.time_ns
        )
        return [entries.pop(old) for old in list(islice(entries, EVICTED_AT_ONCE))]

    def discard(self, key: K, value: V) -> None:
        if self._entries.get(key) is value:
            del self._entries[key]

    def values(self) -> list[V]:
        return list(self._entries.values())
