"""A flow whose capture leaves out the Middle packets of Reads and Writes by design.

A Write's first packet and a Read's request give the length, and so the PSNs of the Middles. They
are counted once a later PSN shows that they were sent. Only a missing First or Last is a hole.
"""

from typing import Final

from mypy_extensions import i64

from rdmatop.engine.channel import Channel
from rdmatop.engine.ib import reads
from rdmatop.engine.ib.flow import MAX_JUMP, Flow
from rdmatop.engine.ib.recovery import NOWHERE, Round
from rdmatop.model.message import READ, WRITE, Message
from rdmatop.wire import ib
from rdmatop.wire.packet import Packet

STALL_NS: Final = 50_000_000  # under the 67 ms of the shortest ACK timeout in common use
SLOW_BYTE_NS: Final = 80  # at 100 Mb/s, which is assumed until a Write has shown the link's pace
SLOWER: Final = 4


class SkippingFlow(Flow):
    def __init__(self, channel: Channel, side: i64) -> None:
        super().__init__(channel, side)
        self._orphan: i64 = -1  # the PSN of a first response, if its Read request is missing
        self._packet_ns: i64 = 0  # the least time that a Write's packets took each

    def foreign(self, psn: i64) -> bool:
        return psn > self._next_shown() + MAX_JUMP or psn < self.acknowledged - MAX_JUMP

    def follows(self, psn: i64) -> bool:
        return psn <= self._next_shown() or super().follows(psn)

    def lacks(self, psn: i64) -> bool:
        return psn >= self._next_shown()

    def awaited_response(self, psn: i64) -> i64:
        episode = self.recovery.episode
        if self.recovery.responses.awaited and episode is not None and not episode.moved_on:
            return -1  # so few packets pass that the resend would be taken for a late one
        awaited = super().awaited_response(psn)
        read = reads.find(self._reads, awaited) if awaited >= 0 else None
        return read.last_psn if read is not None and _inside(read, awaited) else awaited

    def request(self, packet: Packet, action: i64) -> None:
        if self.started:
            psn = self.unwrap(packet.psn)
            if psn >= self.next:
                self._pass_write(psn, packet)
            elif psn > self.recovery.requests.next:
                self._pass_again(self.recovery.requests, psn, packet)
        super().request(packet, action)

    def response(self, packet: Packet) -> None:
        psn = self.unwrap(packet.psn)
        read = reads.find(self._reads, psn)
        if read is not None and self.recovery.responses.next < psn < read.next_psn:
            self._pass_again(self.recovery.responses, psn, packet)
        super().response(packet)
        ends_orphan = read is None and self._orphan >= 0 and packet.place == ib.LAST
        if ends_orphan and self._holes.remove(self._orphan + 1, psn):
            self._count(packet.side, psn - self._orphan - 1, packet)
        self._orphan = psn if read is None and packet.place == ib.FIRST else i64(-1)

    def acknowledge(self, before: i64, packet: Packet) -> None:
        if before > self.acknowledged:
            if before > self.recovery.requests.next:
                self._pass_again(self.recovery.requests, before, packet)
            self._pass_write(before, packet)
        super().acknowledge(before, packet)

    def refuse(self, psn: i64, packet: Packet, wait_us: int) -> None:
        super().refuse(psn, packet, wait_us)
        self._lost_unseen(psn)

    def _go_back(self, packet: Packet, psn: i64, read: Message | None, missing: bool) -> None:
        start = psn
        if read is None:
            # The round began with the oldest packet that no ACK covers.
            write = self._middle_of(self.acknowledged)
            if write is not None and write.kind == WRITE and psn == write.last_psn:
                start = self.acknowledged
        elif read.sequence < read.next_psn < psn:  # the requester has what precedes it
            self._miss_responses(read, psn, packet)
        super()._go_back(packet, start, read, missing)
        self._lost_unseen(start)
        if start < psn:
            self._pass_again(self.recovery.requests, psn, packet)

    def _miss_responses(self, read: Message, before: i64, packet: Packet) -> None:
        if read.next_psn == read.sequence:
            super()._miss_responses(read, read.sequence + 1, packet)
            read.next_psn += 1
        self._pass(read, before if read.last_psn < 0 else min(before, read.last_psn), packet)
        if before > read.next_psn:
            super()._miss_responses(read, before, packet)

    def _begin(self, packet: Packet, action: i64, psn: i64, index: i64) -> Message:
        message = super()._begin(packet, action, psn, index)
        end = min(self.next, message.last_psn)
        if action == ib.WRITE and end > psn + 1:  # it comes late, and the hole was its Middles too
            self._holes.remove(psn + 1, end)
            self._pass(message, end, packet)
            self._sent = max(self._sent, end - 1)
        return message

    def _note_cut(self, message: Message) -> None:
        if message.kind != WRITE:
            super()._note_cut(message)
        elif message.next_psn <= message.last_psn:  # it may be sending Middles again and again
            self.ledger.facts.stalled_writes.add(message.first_frame, message.end_ns)

    def _next_shown(self) -> i64:
        """The PSN of the next request that the filter lets through."""
        write = self.current
        if write is not None and write.kind == WRITE and write.last_psn > self.next:
            return write.last_psn
        return self.next

    def _middle_of(self, psn: i64) -> Message | None:
        message = reads.find(self._reads, psn) or self.message_at(psn)
        return message if message is not None and _inside(message, psn) else None

    def _pass_write(self, before: i64, packet: Packet) -> None:
        write, end = self.current, min(before, self._next_shown())
        if write is not None and end > self.next:
            self._time(write, end, packet)
            self._pass(write, end, packet)
            self.next, self._sent = end, end - 1

    def _time(self, write: Message, end: i64, packet: Packet) -> None:
        """A sender that waits for ACKs may time out between the first packet and the last."""
        episode = self.recovery.episode
        since_ns = write.end_ns if episode is None else max(write.end_ns, episode.end_ns)
        took_ns, count = packet.time_ns - since_ns, end - self.next
        usual_ns = self._packet_ns or SLOW_BYTE_NS * self.connection.mtu
        if took_ns > STALL_NS + SLOWER * count * usual_ns:
            if episode is not None and episode.psn > write.sequence and not episode.acknowledged:
                episode.end_ns = packet.time_ns  # what it sent again was lost again
            else:
                self.ledger.facts.stalled_writes.add(write.first_frame, write.end_ns)
        elif end - count == write.sequence + 1 and end == write.last_psn and took_ns > 0:
            self._packet_ns = min(usual_ns, took_ns // count + 1)
        if end < write.last_psn:  # an ACK of a Middle shows that it is still under way
            write.end_ns = packet.time_ns

    def _pass(self, message: Message, before: i64, packet: Packet) -> None:
        """Its Middles below `before` have been sent."""
        count = before - message.next_psn
        if count > 0:
            message.next_psn = before
            message.seen += count * self.connection.mtu
            self._count(self._sender(message), count, packet)

    def _pass_again(self, kind: Round, before: i64, packet: Packet) -> None:
        """A round that has come to a Middle must have gone on through them, to reach `before`."""
        message = self._middle_of(kind.next)
        if message is None or (message.kind == READ) != (kind is self.recovery.responses):
            return
        end = min(before, message.last_psn)
        # It is not known how far the first sending had come, but it had passed the lost packet.
        count = max(i64(1), min(end, message.next_psn) - kind.next)
        kind.next, kind.awaited = end if end <= message.next_psn else i64(NOWHERE), False
        self.connection.ends[self._sender(message)].resends += count
        self._count(self._sender(message), count, packet)

    def _lost_unseen(self, psn: i64) -> None:
        """The capture cannot say whether a Middle passed the capture point."""
        episode = self.recovery.episode
        if episode is not None and episode.psn == psn and self._middle_of(psn) is not None:
            episode.where, episode.size = "", self.connection.mtu

    def _sender(self, message: Message) -> i64:
        return 1 - self.side if message.kind == READ else self.side

    def _count(self, side: i64, count: i64, packet: Packet) -> None:
        """Any packet of the connection shows the size of the headers around a Middle's data."""
        pad: i64 = packet.data[packet.header + 1] >> 4 & 3
        around = packet.size - (packet.wire_end - packet.header) - pad + ib.BTH_BYTES
        size = count * (around + self.connection.mtu)
        end, facts = self.connection.ends[side], self.ledger.facts
        end.packets += count
        end.bytes += size
        facts.bytes += size
        facts.skipped_packets += count
        facts.skipped_bytes += size
        if packet.time_ns >= facts.since_ns:
            facts.activity.add_bytes(packet.time_ns, size)


def _inside(message: Message, psn: i64) -> bool:
    transfer = message.kind == READ or message.kind == WRITE
    return transfer and message.sequence < psn < message.last_psn
