"""Puts a connection's packets back in order, before its state machine sees them.

Mirror ports swap packets, within a direction and between the two. When a packet shows that an
earlier one is missing, all of the connection's packets queue behind it. Only the missing one may
pass them; if it does not come, the queue goes on and the state machine sees a hole.
"""

from typing import Final

from rdmatop.engine.ledger import Ledger
from rdmatop.engine.timers import REORDER_NS, Timed, elapsed
from rdmatop.model.connection import Connection
from rdmatop.wire.packet import Packet

REORDER_PACKETS: Final = 32


class Holdback(Timed):
    def __init__(self, ledger: Ledger, connection: Connection) -> None:
        super().__init__()
        self.ledger = ledger
        self.connection = connection
        self.held: list[Packet] = []
        self._searched = 1  # the held packets before this one are no help to the first

    def blocked(self, packet: Packet) -> bool:
        """Whether something that should precede `packet` has not been processed."""
        raise NotImplementedError

    def precedes(self, packet: Packet, blocked: Packet) -> bool:
        """Whether `packet` is one of those that `blocked` waits for."""
        raise NotImplementedError

    def process(self, packet: Packet) -> None:
        raise NotImplementedError

    def ends_wait(self, packet: Packet) -> bool:
        """Whether `packet` proves a real loss, so that what follows it is a resend."""
        return False

    def worth_waiting(self, blocked: Packet, now_ns: int) -> bool:
        return len(self.held) <= REORDER_PACKETS and not elapsed(
            blocked.time_ns, now_ns, REORDER_NS
        )

    def receive(self, packet: Packet) -> None:
        if not self.held and not self.blocked(packet):
            self.process(packet)
        else:
            self.held.append(packet.copy())
            self.drain(packet.time_ns, False)

    def hold(self, packets: list[Packet]) -> None:
        """Take over packets that were waiting elsewhere."""
        self.held[:] = sorted(self.held + packets, key=lambda packet: packet.frame)
        self._searched = 1

    def drain(self, now_ns: int, force: bool) -> None:
        held = self.held
        while held:
            first = held[0]
            if self.blocked(first):
                index = self._search(first)
                if index > 0:
                    self._promote(index)
                    continue
                if index == 0 and not force and self.worth_waiting(first, now_ns):
                    self.ledger.timers.watch(self)
                    return
            self._searched = 1
            self.process(held.pop(0))

    def tick(self, now_ns: int) -> bool:
        self.drain(now_ns, False)
        return bool(self.held)

    def _search(self, first: Packet) -> int:
        """The index of a packet that `first` waits for; 0 if none yet; -1 if none will come."""
        while self._searched < len(self.held):
            packet = self.held[self._searched]
            if self.ends_wait(packet):
                return -1
            if not packet.promoted and self.precedes(packet, first):
                return self._searched
            self._searched += 1
        return 0

    def _promote(self, index: int) -> None:
        packet = self.held.pop(index)
        packet.promoted = True
        self.held.insert(0, packet)
        self._searched = 1
        self.connection.reordered += 1
