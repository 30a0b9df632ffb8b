"""Takes a source's events, and sends each packet to the transport that follows it."""

from bisect import insort
from typing import Final

from mypy_extensions import i64

from rdmatop.engine.copies import Copies
from rdmatop.engine.ethernet import MAX_SENDERS
from rdmatop.engine.fabric.sockets import IpoibTcp
from rdmatop.engine.fabric.tracker import Tracker
from rdmatop.engine.facts import MAX_KINDS, Probes
from rdmatop.engine.fragments import Datagram, Fragments
from rdmatop.engine.host import MAX_HOSTS
from rdmatop.engine.ib.express import Express
from rdmatop.engine.ib.transport import IbTransport
from rdmatop.engine.ledger import Ledger
from rdmatop.engine.sink import Sink
from rdmatop.engine.stamps import PAUSE_NS
from rdmatop.engine.tcp.transport import TcpTransport
from rdmatop.engine.timers import TICK_NS
from rdmatop.engine.udp import UdpTransport
from rdmatop.model.block import SECOND_SIGHTING, UNMATCHED, Block
from rdmatop.model.connection import IPOIB
from rdmatop.model.events import (
    CapturePoint,
    CutShort,
    Drops,
    Event,
    FileEnd,
    Gap,
    Notice,
    Skew,
    Tick,
)
from rdmatop.model.host import HostState
from rdmatop.model.passage import Passages
from rdmatop.model.protocol import Registry
from rdmatop.model.state import State
from rdmatop.wire.fingerprint import fingerprint
from rdmatop.wire.link import decode
from rdmatop.wire.packet import ARP, BTH, CONTROL, FRAGMENT, ICMP, OTHER, TCP, UDP, Packet
from rdmatop.wire.probe import decode_probe

MAX_ORIGINS: Final = 100_000
MAX_NOTICES: Final = 64
TELLING_NS: Final = 1_000_000_000  # how long a live sniffer may take to count a drop
WAKES: Final = 16  # for each packet, while the clock runs backwards


class Engine(State):
    def __init__(self, sink: Sink, protocols: Registry) -> None:
        self.ledger = Ledger(sink)
        self.facts = self.ledger.facts
        self.facts.protocols = protocols
        self._packet = Packet()
        self._copies = Copies()
        self._fabric = Tracker(self.facts, self._deliver)
        self.ledger.shared[IPOIB] = self._fabric
        self._ib = IbTransport(self.ledger, self._fabric)
        self.express = Express(self.ledger, self._ib, self._copies)
        self._ipoib_tcp = IpoibTcp(self.ledger)
        self._tcp = TcpTransport(self.ledger)
        self._udp = UdpTransport(self.ledger)
        self._fragments = Fragments(self.ledger, self._reassembled)
        self._ticked_ns: i64 = 0
        self._ticked_frame = 0

    def handle(self, event: Event) -> None:
        if isinstance(event, Block):
            self._block(event)
            self._packet.data = b""  # or every copy of the engine would hold the block
            return
        try:
            self._note(event)
        except Exception as error:
            self.facts.fail(error)

    def finish(self) -> None:
        """The capture is over: stop waiting, and settle every call."""
        self.facts.attempt(self._fragments.flush)
        self._ib.finish()
        self.facts.attempt(self._fragments.flush)  # those that connected mode was still holding
        self._ipoib_tcp.finish()
        self._tcp.finish()
        self._udp.finish()
        self.facts.attempt(self.ledger.close)

    def _note(self, event: Event) -> None:
        if isinstance(event, Tick):
            self.facts.watched_ns = event.time_ns
            self.facts.activity.watch(event.time_ns)
            self._tick(event.time_ns)
            if self.facts.dropped >= 0:  # a live source tells of drops before it ticks
                self.facts.drops.told_ns = event.time_ns - TELLING_NS
        elif isinstance(event, Drops):
            self._dropped(event.total)
        elif isinstance(event, CutShort):
            self.facts.cut_short.append(event.name)
        elif isinstance(event, FileEnd):
            insort(self.facts.file_ends, event.time_ns)
        elif isinstance(event, Skew):
            self.facts.skews.append(event)
        elif isinstance(event, HostState):
            before = self.facts.host.latest.get(event.host)
            if before is not None:
                self.facts.shortfall.poll(before, event, list(self.facts.points.values()))
            if not self.facts.host.update(event, self.facts.rdma_packets):
                what = f"{MAX_HOSTS} capturing hosts"
                self.facts.reach_limit(what, self.facts.packets, event.time_ns)
            self.facts.host.name_owners(self.facts.connections)
            self.facts.ethernet.gbps = self.facts.host.ethernet_gbps()
        elif isinstance(event, Passages):
            self.facts.passages = event
        elif isinstance(event, Gap):
            # One that is still open is told again as it grows.
            same = (event.start_ns, event.reason)
            others = [gap for gap in self.facts.pauses if (gap.start_ns, gap.reason) != same]
            self.facts.pauses = [*others[1 - MAX_KINDS :], event]
        elif isinstance(event, CapturePoint):
            if len(self.facts.points) < MAX_KINDS:
                self.facts.points[event.host, event.device] = event
        elif isinstance(event, Notice):
            notices = self.facts.notices
            if event not in notices and len(notices) < MAX_NOTICES:
                notices.append(event)

    def _dropped(self, total: int) -> None:
        facts = self.facts
        facts.dropped = total
        facts.drops.update(total, facts.start_ns, facts.now_ns(), facts.packets)

    def _block(self, block: Block) -> None:
        self._packet.data = block.data
        run = block.run
        if run is not None and not block.marks:
            run.rewind()
            while run.left:
                run.step()
                self._frame(
                    block, 0, run.link_type, run.start, run.end, run.wire_length, run.time_ns
                )
            return
        frames = block.index()
        for number, start in enumerate(frames.starts):
            end, wire_length = frames.ends[number], frames.wire_lengths[number]
            self._frame(
                block,
                number,
                frames.link_types[number],
                start,
                end,
                wire_length,
                frames.times[number],
            )

    def _frame(
        self,
        block: Block,
        index: i64,
        link_type: i64,
        at: i64,
        end: i64,
        wire_length: i64,
        now: i64,
    ) -> None:
        facts, packet = self.facts, self._packet
        latest: i64 = facts.end_ns
        if now > latest:
            facts.end_ns = now
            if now - latest >= PAUSE_NS and facts.packets:
                facts.stamps.pause(latest, now)
        elif now == latest:
            facts.stamps.ties += 1
        if now < facts.start_ns or not facts.packets:
            facts.start_ns = now
        facts.packets += 1
        packet.frame, packet.time_ns = facts.packets, now
        try:
            ahead_ns = now - self._ticked_ns
            if ahead_ns >= TICK_NS or (ahead_ns <= -TICK_NS and self._may_go_back()):
                self._tick(now)
            shortcut = None
            if self.ledger.fast_paths:
                shortcut = self.express.read(block.data, packet, link_type, at, end, wire_length)
            if shortcut is None:
                decode(packet, link_type, at, end, wire_length)
            facts.bytes += packet.size
            if now >= facts.since_ns:
                facts.activity.add_bytes(now, packet.size)
            if packet.end < packet.wire_end:
                facts.snapped.add(packet.frame, now)
            if block.marks and not self._first_sighting(block, index):
                return
            if shortcut is None:
                self._dispatch(packet)
            else:
                self.express.take(shortcut, packet, block.run)
        except Exception as error:
            facts.fail(error, facts.packets, now)

    def _first_sighting(self, block: Block, index: int) -> bool:
        facts, packet = self.facts, self._packet
        mark = block.marks[index]
        packet.unmatched = mark == UNMATCHED
        if mark == SECOND_SIGHTING:
            facts.second_sightings.add(packet.frame, packet.time_ns)
        elif mark == UNMATCHED:
            facts.unmatched.add(packet.frame, packet.time_ns)
            if len(facts.origins) < MAX_ORIGINS:
                facts.origins[packet.frame] = (block.files[index], block.numbers[index])
            else:
                what = f"{MAX_ORIGINS:,} packets that only one of the files holds"
                facts.reach_limit(what, packet.frame, packet.time_ns)
        return mark != SECOND_SIGHTING

    def _dispatch(self, packet: Packet) -> None:
        kind = packet.kind
        if kind == OTHER or kind == CONTROL:  # pause frames repeat by nature, so none is a copy
            self.facts.count_other(packet.label)
            if kind == CONTROL:
                self._control(packet)
            return
        packet.repeat = self._copies.repeats(fingerprint(packet), packet)
        if kind == BTH:
            self._ib.receive(packet)  # it alone can tell a copy from a quick resend
        elif packet.repeat and (kind != TCP or packet.ident):
            self.facts.copies.add(packet.frame, packet.time_ns)
        else:
            if kind == ARP or kind == ICMP or packet.on_ipoib():
                self._fabric.interface(packet)
            self._deliver(packet)

    def _control(self, packet: Packet) -> None:
        if not self.facts.ethernet.receive(packet):
            what = f"{MAX_SENDERS:,} paused ports and priorities"
            self.facts.reach_limit(what, packet.frame, packet.time_ns)

    def _deliver(self, packet: Packet) -> None:
        """An IP or ARP packet that is no copy, from a netdev or from inside IPoIB."""
        kind = packet.kind
        if kind == TCP and packet.on_ipoib():
            self._ipoib_tcp.receive(packet)
        elif kind == TCP:
            self._tcp.receive(packet)
        elif kind == UDP:
            self._udp.receive(packet)
        elif kind == FRAGMENT:
            self._fragments.receive(packet)
        else:
            self._probe(packet)

    def _reassembled(self, packet: Packet, datagram: Datagram) -> None:
        if self.ledger.wants_detail:
            for frame in datagram.frames[1:]:
                self.ledger.sink.link_frame(frame, packet.frame)
        if packet.kind == UDP:
            self._udp.receive(packet, datagram)
        elif packet.on_ipoib() and (packet.kind == TCP or packet.kind == ICMP):
            self._deliver(packet)
        else:
            self._dispatch(packet)

    def _probe(self, packet: Packet) -> None:
        facts = self.facts
        facts.count_other("ARP" if packet.kind == ARP else "ICMP")
        probe = decode_probe(packet)
        if probe is None:
            return
        key = (probe.kind, probe.asker, probe.target)
        if key in facts.probes or len(facts.probes) < MAX_KINDS:
            probes = facts.probes.setdefault(key, Probes())
            (probes.replies if probe.reply else probes.requests).add(packet.frame, packet.time_ns)
            if probe.reply:
                probes.answered_ns = packet.time_ns
        else:
            what = f"{MAX_KINDS:,} pairs of hosts that ping or look for each other"
            facts.reach_limit(what, packet.frame, packet.time_ns)

    def _may_go_back(self) -> bool:
        """A clock that jumps to and fro must not wake every connection for every packet."""
        return self.ledger.timers.waiting() <= WAKES * (self.facts.packets - self._ticked_frame)

    def _tick(self, now_ns: int) -> None:
        self._ticked_frame = self.facts.packets
        self._ticked_ns = self.ledger.now_ns = now_ns
        if self.facts.points:
            self.facts.shortfall.mark(now_ns, self.facts.rdma_packets)
        self.ledger.timers.tick(now_ns)
