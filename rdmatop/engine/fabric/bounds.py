"""The caps on the fabric's tables."""

from typing import Final, TypeVar

from rdmatop.engine.fabric.facts import Change
from rdmatop.engine.facts import Facts
from rdmatop.wire.packet import Packet

K = TypeVar("K")
V = TypeVar("V")

MAX_ENTRIES: Final = 16384
MAX_CHANGES: Final = 1024


def put(table: dict[K, V], key: K, value: V) -> bool:
    """Returns whether the oldest entry had to make room."""
    table[key] = value
    if len(table) <= MAX_ENTRIES:
        return False
    del table[next(iter(table))]
    return True


def include(members: set[int], member: int) -> None:
    if member >= 0 and len(members) < MAX_ENTRIES:
        members.add(member)


def append(items: list[V], item: V, most: int) -> None:
    """The first and the last tell the story, so the middle goes."""
    if len(items) >= most:
        del items[most // 2]
    items.append(item)


def report_full(facts: Facts, what: str, packet: Packet) -> None:
    facts.reach_limit(f"{MAX_ENTRIES:,} {what}", packet.frame, packet.time_ns)


def note_change(facts: Facts, kind: str, old: int, new: int, packet: Packet) -> Change:
    change = Change(kind, old, new, packet.frame, packet.time_ns)
    append(facts.fabric.changes, change, MAX_CHANGES)
    return change
