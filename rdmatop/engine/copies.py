"""Notices a packet that was just seen, as when a mirror port copies it at ingress and egress."""

from struct import Struct
from typing import Final

from mypy_extensions import i64, mypyc_attr

from rdmatop.wire.fingerprint import fingerprint
from rdmatop.wire.packet import Packet

SLOTS: Final = 2048  # more would fall out of the processor's cache
# A resend has a new IP identification. Where there is none, only time tells the two apart.
WINDOW_NS: Final = 50_000_000
WINDOW_WITHOUT_IDENT_NS: Final = 5_000_000
SAVED: Final = Struct("4q")


@mypyc_attr(acyclic=True)
class Slot:
    def __init__(self) -> None:
        self.fingerprint: i64 = -1
        self.time_ns: i64 = 0
        self.earlier: i64 = -1  # the one it displaced
        self.earlier_ns: i64 = 0


class Copies:
    def __init__(self) -> None:
        self._slots = [Slot() for _ in range(SLOTS)]

    def __getstate__(self) -> bytes:
        """Bytes are pickled many times as fast as objects."""
        return b"".join(
            [SAVED.pack(s.fingerprint, s.time_ns, s.earlier, s.earlier_ns) for s in self._slots]
        )

    def __setstate__(self, state: bytes) -> None:
        self._slots = [Slot() for _ in range(SLOTS)]
        for s, saved in zip(self._slots, SAVED.iter_unpack(state), strict=True):
            s.fingerprint, s.time_ns, s.earlier, s.earlier_ns = saved

    def repeats(self, packet: Packet) -> bool:
        value = fingerprint(packet)
        slot = self._slots[value & (SLOTS - 1)]
        now = packet.time_ns
        if slot.fingerprint == value:
            age = now - slot.time_ns
        else:
            age = now - slot.earlier_ns if slot.earlier == value else i64(WINDOW_NS)
            slot.earlier, slot.earlier_ns = slot.fingerprint, slot.time_ns
            slot.fingerprint = value
        slot.time_ns = now
        window: i64 = WINDOW_NS if packet.ident else WINDOW_WITHOUT_IDENT_NS
        return -window < age < window
