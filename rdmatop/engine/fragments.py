"""IP reassembly. A datagram that stays incomplete is passed on as if it had been snapped."""

from collections.abc import Callable
from typing import Final

from rdmatop.engine.ledger import Ledger
from rdmatop.engine.timers import Timed, elapsed
from rdmatop.model.payload import Payload
from rdmatop.model.state import State
from rdmatop.wire.ip import PROTOCOL_UDP, decode_payload
from rdmatop.wire.link import decode_layers
from rdmatop.wire.packet import OTHER, Packet

MAX_DATAGRAMS: Final = 1024
MAX_FRAGMENTS: Final = 1024  # of one datagram
MAX_DATAGRAM_BYTES: Final = 128 * 1024  # twice what IP allows, since fragments may overlap
WAIT_NS: Final = 100_000_000
MAX_NESTING: Final = 2  # a fragmented tunnel may carry fragments


class Datagram(State):
    def __init__(self, first: Packet) -> None:
        self.first = first
        self.last_ns = first.time_ns
        self.payload = Payload()
        self.sizes: dict[int, int] = {}
        self.frames: list[int] = []
        self.wire_bytes = 0


class Fragments(Timed):
    def __init__(self, ledger: Ledger, deliver: Callable[[Packet, Datagram], None]) -> None:
        super().__init__()
        self._ledger = ledger
        self._deliver = deliver
        self._datagrams: dict[tuple[int, int, int, int], Datagram] = {}
        self._depth = 0

    def receive(self, packet: Packet) -> None:
        if self._depth >= MAX_NESTING:
            return
        key = (packet.source, packet.destination, int(packet.ident), int(packet.protocol))
        datagram = self._datagrams.get(key)
        if datagram is None:
            datagram = self._datagrams[key] = Datagram(packet.copy())
            self._ledger.timers.watch(self)
        size = packet.wire_end - packet.at
        payload = datagram.payload
        payload.add(packet.sequence, packet.data[packet.at : packet.end])
        datagram.sizes[packet.sequence] = size
        datagram.frames.append(packet.frame)
        datagram.wire_bytes += packet.size
        datagram.last_ns = packet.time_ns
        if not packet.flags:
            payload.length = packet.sequence + size
        whole = 0 <= payload.length <= sum(datagram.sizes.values())
        if whole or len(datagram.frames) >= MAX_FRAGMENTS or payload.held > MAX_DATAGRAM_BYTES:
            self._release(key)
        elif len(self._datagrams) > MAX_DATAGRAMS:
            what = f"{MAX_DATAGRAMS:,} incomplete IP datagrams"
            self._ledger.facts.reach_limit(what, packet.frame, packet.time_ns)
            self._release(next(iter(self._datagrams)))

    def tick(self, now_ns: int) -> bool:
        for key, datagram in list(self._datagrams.items()):
            if elapsed(datagram.last_ns, now_ns, WAIT_NS):
                self._release(key)
        return bool(self._datagrams)

    def flush(self) -> None:
        while self._datagrams:
            self._release(next(iter(self._datagrams)))

    def _release(self, key: tuple[int, int, int, int]) -> None:
        datagram = self._datagrams.pop(key, None)
        if datagram is None:
            return
        payload, packet = datagram.payload, datagram.first
        packet.data = payload.read(0, payload.extent())
        packet.kind, packet.label, packet.size = OTHER, "IP fragments", datagram.wire_bytes
        packet.end = len(packet.data)
        packet.wire_end = payload.extent()
        if payload.length < 0 and packet.protocol == PROTOCOL_UDP:  # its header has the length too
            packet.wire_end = max(payload.extent(), int.from_bytes(packet.data[4:6], "big"))
        if self._ledger.wants_places:
            self._ledger.sink.reassembled(datagram.frames, packet)
        decode_layers(packet, decode_payload(packet, 0))
        self._depth += 1
        try:
            self._deliver(packet, datagram)
        finally:
            self._depth -= 1
