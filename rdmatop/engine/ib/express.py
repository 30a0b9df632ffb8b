"""The fast path of RC: the next request, the awaited response and a plain ACK.

Such a packet cannot be held back, be a copy or change its link's state, so it goes straight to its
flow. Any other is handed to `IbTransport` before anything has been changed.
"""

from typing import Final

from mypy_extensions import i64

from rdmatop.engine.copies import Copies
from rdmatop.engine.ib.flow import MAX_JUMP
from rdmatop.engine.ib.link import ECN_MARKED, syndrome_of
from rdmatop.engine.ib.middles import Middles
from rdmatop.engine.ib.shortcuts import Shortcut
from rdmatop.engine.ib.transport import IbTransport
from rdmatop.engine.ledger import Ledger
from rdmatop.model.run import Run
from rdmatop.wire import ib
from rdmatop.wire.fingerprint import bth_fingerprint
from rdmatop.wire.packet import Packet
from rdmatop.wire.usual import Usual


class Express:
    def __init__(self, ledger: Ledger, transport: IbTransport, copies: Copies) -> None:
        self.taken: i64 = 0  # packets, apart from those that only `middles` saw
        self._ledger: Final = ledger
        self._facts: Final = ledger.facts
        self._transport: Final = transport
        self._shortcuts: Final = transport.routes.shortcuts
        self._copies: Final = copies
        self._headers: Final = Usual()
        self.middles: Final = Middles(ledger, copies, self._headers)

    def __reduce__(self) -> tuple[type["Express"], tuple[Ledger, IbTransport, Copies]]:
        """It remembers nothing, so a checkpoint makes it anew."""
        return Express, (self._ledger, self._transport, self._copies)

    def read(
        self, data: bytes, packet: Packet, link_type: i64, at: i64, end: i64, wire_length: i64
    ) -> Shortcut | None:
        """Decodes an ordinary packet of a known QP, for `take`. It changes no facts."""
        if not self._headers.read(data, packet, link_type, at, end, wire_length):
            return None
        shortcut = self._shortcuts.find(self._headers, packet.qpn)
        return shortcut if shortcut is not None else self._learn(packet)

    def take(self, shortcut: Shortcut, packet: Packet, run: Run | None) -> None:
        """It may take the frames that follow in `run` too."""
        packet.side = shortcut.side
        packet.repeat = self._copies.repeats(bth_fingerprint(shortcut.seed, packet), packet)
        ready = not packet.repeat and not shortcut.link.held
        if ready and (shortcut.settled or shortcut.settle()):
            if packet.action == ib.ACKNOWLEDGE:
                if self._acknowledge(shortcut, packet):
                    return
            elif packet.traffic_class & ECN_MARKED == ECN_MARKED:
                pass
            elif packet.action == ib.READ_RESPONSE:
                if self._response(shortcut, packet, run):
                    return
            elif packet.action != ib.INVALID and self._request(shortcut, packet, run):
                return
        packet.source, packet.destination = shortcut.source, shortcut.destination
        packet.fabric = shortcut.fabric_name
        self._transport.receive(packet)

    def _learn(self, packet: Packet) -> Shortcut | None:
        self._headers.complete(packet)
        route = self._transport.routes.find(packet.source, packet.destination, packet.qpn)
        if route is None:
            return None
        shortcut = Shortcut(route.link, route.side, self._headers, packet)
        self._shortcuts.add(shortcut)
        return shortcut

    def _request(self, shortcut: Shortcut, packet: Packet, run: Run | None) -> bool:
        flow = shortcut.requests
        if not flow.started or flow.announced or shortcut.link.early_ack is not None:
            return False
        psn = flow.unwrap(packet.psn)
        if psn != flow.next and (psn < flow.next or not flow.follows(psn) or flow.foreign(psn)):
            return False
        if self._facts.copies.count and flow.recovery.remembers(psn, packet):
            return False
        self._count_data(shortcut, packet)
        if packet.place or psn != flow.next or not self.middles.write(shortcut, packet, run):
            flow.request(packet, packet.action)
        if not shortcut.link.watched:
            self._ledger.timers.watch(shortcut.link)
        return True

    def _response(self, shortcut: Shortcut, packet: Packet, run: Run | None) -> bool:
        flow = shortcut.responses
        psn = flow.unwrap(packet.psn)
        if not flow.started or not flow.acknowledged <= psn < flow.next:
            return False
        if 0 <= flow.awaited_response(psn) < psn:
            return False
        if self._facts.copies.count and flow.recovery.remembers(psn, packet):
            return False
        self._count_data(shortcut, packet)
        if packet.place or not self.middles.read(shortcut, packet, psn, run):
            flow.response(packet)
        return True

    def _acknowledge(self, shortcut: Shortcut, packet: Packet) -> bool:
        flow = shortcut.responses
        psn = flow.unwrap(packet.psn)
        if not flow.started or not flow.acknowledged - MAX_JUMP <= psn < flow.next:
            return False
        if syndrome_of(packet) & ib.AETH_KIND != ib.ACK or flow.awaited_response(psn) >= 0:
            return False
        self._count(shortcut, packet)
        flow.recovery.unanswered = False
        if self._ledger.wants_detail:
            message = flow.message_at(psn)
            if message is not None:
                self._ledger.link(packet.frame, message)
        shortcut.end.acks += 1
        flow.acknowledge(psn + 1, packet)
        return True

    def _count_data(self, shortcut: Shortcut, packet: Packet) -> None:
        self._count(shortcut, packet)
        shortcut.end.dscp = packet.traffic_class >> 2
        shortcut.end.priority = packet.priority

    def _count(self, shortcut: Shortcut, packet: Packet) -> None:
        self.taken += 1
        self._facts.rdma_packets += 1
        end = shortcut.end
        end.packets += 1
        end.bytes += packet.size
        shortcut.connection.last_ns = end.last_ns = packet.time_ns
