"""A transport's table of live conversations."""

from typing import Final, Generic, TypeVar

from rdmatop.engine.facts import Facts
from rdmatop.engine.timers import elapsed
from rdmatop.model.connection import Connection
from rdmatop.model.state import State
from rdmatop.wire.packet import Packet

K = TypeVar("K")
V = TypeVar("V")

MAX_ENTRIES: Final = 65536
# An ended connection's last packets come within this time, as TCP's TIME-WAIT assumes too.
ENDED_NS: Final = 120_000_000_000


def idlest(connections: dict[K, Connection], now_ns: int) -> list[K]:
    """The eighth to forget. A mount whose calls are answered must outlive a flood of others."""
    keys = list(connections)
    ranks = [
        (each.timings.latency.count > 0 and not each.over(), each.last_ns or now_ns, index)
        for index, each in enumerate(connections.values())
    ]
    ranks.pop()  # the newest is about to be used
    return [keys[rank[2]] for rank in sorted(ranks)[: len(keys) // 8]]


class Table(State, Generic[K, V]):
    def __init__(self, facts: Facts, what: str) -> None:
        self._facts = facts
        self._what = what
        self._entries: dict[K, V] = {}
        self._connections: dict[K, Connection] = {}
        self._sweep_at = 0  # entries

    def get(self, key: K) -> V | None:
        return self._entries.get(key)

    def put(self, key: K, value: V, connection: Connection, packet: Packet) -> list[V]:
        """Returns the entries that are long over or had to make room, for the caller to close."""
        self._remove(key)
        old = self._sweep(packet.time_ns) if len(self._entries) >= self._sweep_at else []
        self._entries[key], self._connections[key] = value, connection
        if len(self._entries) > MAX_ENTRIES:
            self._facts.reach_limit(f"{MAX_ENTRIES:,} {self._what}", packet.frame, packet.time_ns)
            old += self._take(idlest(self._connections, packet.time_ns))
        return old

    def discard(self, key: K, value: V) -> None:
        if self._entries.get(key) is value:
            self._remove(key)

    def values(self) -> list[V]:
        return list(self._entries.values())

    def _sweep(self, now_ns: int) -> list[V]:
        ended = self._take(
            [
                key
                for key, connection in self._connections.items()
                if connection.over() and elapsed(connection.last_ns, now_ns, ENDED_NS)
            ]
        )
        self._sweep_at = len(self._entries) * 5 // 4 + 1
        return ended

    def _take(self, keys: list[K]) -> list[V]:
        values = [self._entries[key] for key in keys]
        for key in keys:
            self._remove(key)
        return values

    def _remove(self, key: K) -> None:
        if key in self._entries:
            del self._entries[key], self._connections[key]
