"""The fast path of a transfer's Middle packets, which need only be counted.

Those that follow one in its block, with the same headers, are counted in one loop.
"""

from typing import Final

from mypy_extensions import i64

from rdmatop.engine.copies import Copies
from rdmatop.engine.ib.flow import Flow
from rdmatop.engine.ib.shortcuts import Shortcut
from rdmatop.engine.ledger import Ledger
from rdmatop.engine.stamps import PAUSE_NS
from rdmatop.engine.timers import TICK_NS
from rdmatop.model.message import READ, WRITE, Message
from rdmatop.model.run import Run
from rdmatop.wire import ib
from rdmatop.wire.fingerprint import numbered, shaped
from rdmatop.wire.packet import Packet
from rdmatop.wire.usual import Usual


class Middles:
    """`Express` has found the packet in order, and has counted it on its connection."""

    def __init__(self, ledger: Ledger, copies: Copies, headers: Usual) -> None:
        self.followers: i64 = 0  # packets that only the loop saw
        self._ledger: Final = ledger
        self._facts: Final = ledger.facts
        self._copies: Final = copies
        self._trail: Final = ledger.trail
        self._headers: Final = headers

    def write(self, shortcut: Shortcut, packet: Packet, run: Run | None) -> bool:
        flow = shortcut.requests
        message, psn = flow.current, flow.next
        if message is None or message.kind != WRITE or packet.action != ib.WRITE:
            return False
        if not _plain(shortcut, message, psn, packet):
            return False
        if not flow.recovery.steady(flow.recovery.requests, psn, packet):
            return False
        self._count(shortcut, flow, message, packet, run)
        flow.reach(message.next_psn - 1, packet.time_ns)
        return True

    def read(self, shortcut: Shortcut, packet: Packet, psn: i64, run: Run | None) -> bool:
        flow = shortcut.responses
        if not flow.unacknowledged:
            return False
        message = flow.unacknowledged[0]
        if message.kind != READ or message.ended or not _plain(shortcut, message, psn, packet):
            return False
        if message.sequence > flow.acknowledged or not flow.owns_its_psns(message):
            return False
        if not flow.recovery.steady(flow.recovery.responses, psn, packet):
            return False
        self._count(shortcut, flow, message, packet, run)
        return True

    def _count(
        self, shortcut: Shortcut, flow: Flow, message: Message, packet: Packet, run: Run | None
    ) -> None:
        """Leaves the packet with the number and the time of the last one that was counted."""
        psn, first_frame = message.next_psn, packet.frame
        key = flow.recovery.trail_key(psn, packet)
        self._trail.record(key, packet)
        count: i64 = 1
        if run is not None and psn + 1 < message.last_psn:
            count += self._follow(shortcut, message, key - psn, packet, run)
        flow.recovery.progress_ns = packet.time_ns
        message.next_psn = psn + count
        message.seen += count * (packet.wire_end - packet.at)
        message.last_frame, message.end_ns = packet.frame, packet.time_ns
        losses = shortcut.end.losses
        if losses is not None:
            losses.resume()
            losses.in_step += count - 1
        if self._ledger.wants_detail:
            for frame in range(first_frame, first_frame + count):
                self._ledger.link(frame, message)

    def _follow(
        self, shortcut: Shortcut, message: Message, key: i64, packet: Packet, run: Run
    ) -> i64:
        """Returns how many frames it took from the run. `key` is that of PSN 0 in the trail."""
        facts, headers, copies, trail = self._facts, self._headers, self._copies, self._trail
        data = run.data
        until_ns = self._undisturbed_until(packet.time_ns)
        start, captured, wire_length = run.start, run.end - run.start, run.wire_length
        shape = shaped(shortcut.seed, packet)
        snapped, doubled = packet.end < packet.wire_end, facts.copies.count > 0
        first = psn = message.next_psn + 1
        ties: i64 = 0
        while psn < message.last_psn and run.left:
            at = run.next
            run.step()
            now, by = run.time_ns, run.start - start
            ident: i64 = -1
            if (
                run.end - run.start == captured
                and run.wire_length == wire_length
                and 0 <= now - packet.time_ns < PAUSE_NS
                and now < until_ns
                and not (doubled and trail.holds(key + psn))
            ):
                ident = headers.ident_of_twin(data, packet, by, psn)
            if ident < 0 or not copies.add_new(numbered(shape, ident, psn & ib.PSN_MASK), now):
                run.back_to(at)
                break
            if now == packet.time_ns:
                ties += 1
            packet.frame += 1
            packet.time_ns, packet.ident = now, ident
            trail.record(key + psn, packet)
            if snapped:
                facts.snapped.add(packet.frame, now)
            psn += 1
        if psn > first:
            facts.stamps.ties += ties
            self._add_up(shortcut, psn - first, packet)
        return psn - first

    def _undisturbed_until(self, now_ns: i64) -> i64:
        """Until then, packets in time order bring no tick and fall in the same interval."""
        facts = self._facts
        ticked_ns: i64 = self._ledger.now_ns
        if now_ns != facts.end_ns or ticked_ns - now_ns >= TICK_NS or facts.since_ns > facts.end_ns:
            return 0
        return min(ticked_ns + TICK_NS, facts.activity.interval_end(now_ns))

    def _add_up(self, shortcut: Shortcut, count: i64, last: Packet) -> None:
        facts, end, size = self._facts, shortcut.end, count * last.size
        self.followers += count
        facts.packets += count
        facts.rdma_packets += count
        facts.bytes += size
        facts.activity.add_bytes(last.time_ns, size)
        end.packets += count
        end.bytes += size
        facts.end_ns = shortcut.connection.last_ns = end.last_ns = last.time_ns


def _plain(shortcut: Shortcut, message: Message, psn: i64, packet: Packet) -> bool:
    """Whether it is the next of a transfer of known length, whose bytes nobody keeps."""
    size = packet.wire_end - packet.at
    return (
        shortcut.expects_middles
        and message.next_psn == psn < message.last_psn
        and message.key >= 0
        and message.payload is None
        and size == shortcut.connection.mtu
        and size == shortcut.end.mtu
    )
