"""The frames of recent PSNs, to name the very packet that was lost, and to know a copy."""

from struct import Struct
from typing import Final

from mypy_extensions import i64, mypyc_attr

from rdmatop.wire.packet import Packet

SLOTS: Final = 4096
FLOW_NUMBERS: Final = 1 << 26  # more would overflow a key
SAVED: Final = Struct("5q?")


@mypyc_attr(acyclic=True)
class Sent:
    def __init__(self) -> None:
        self.key: i64 = -1
        self.frame: i64 = 0
        self.size: i64 = 0
        self.ident: i64 = 0
        self.time_ns: i64 = 0
        self.copied = False


class Trail:
    """One table for all connections. Newer packets overwrite older ones."""

    def __init__(self) -> None:
        self._slots = [Sent() for _ in range(SLOTS)]
        self._flows: i64 = 0

    def __getstate__(self) -> tuple[int, bytes]:
        """Bytes are pickled many times as fast as objects."""
        slots = [
            SAVED.pack(s.key, s.frame, s.size, s.ident, s.time_ns, s.copied) for s in self._slots
        ]
        return self._flows, b"".join(slots)

    def __setstate__(self, state: tuple[int, bytes]) -> None:
        self._flows = state[0]
        self._slots = [Sent() for _ in range(SLOTS)]
        for s, saved in zip(self._slots, SAVED.iter_unpack(state[1]), strict=True):
            s.key, s.frame, s.size, s.ident, s.time_ns, s.copied = saved

    def new_flow(self) -> i64:
        """A number to add to the flow's PSNs, which spreads flows over the table."""
        self._flows = self._flows % FLOW_NUMBERS + 1
        return self._flows * ((1 << 36) + 6151)

    def record(self, key: i64, packet: Packet) -> None:
        slot = self._slots[key & (SLOTS - 1)]
        slot.key, slot.frame, slot.size = key, packet.frame, packet.wire_end - packet.at
        slot.ident, slot.time_ns, slot.copied = packet.ident, packet.time_ns, False

    def find(self, key: i64) -> Sent | None:
        slot = self._slots[key & (SLOTS - 1)]
        return slot if slot.key == key else None
