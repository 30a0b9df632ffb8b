"""Rebuilds each host's neighbour table from the packets that fill it and those that use it."""

from typing import Final

from rdmatop.engine.fabric import bounds
from rdmatop.engine.fabric.directory import USUAL_LMC, Directory
from rdmatop.engine.fabric.facts import PORT, Claim, Marks, Neighbour, Query, Resolution
from rdmatop.engine.fabric.hop import Hop
from rdmatop.engine.fabric.paths import Paths, same_partition
from rdmatop.engine.fabric.table import NeighbourTable
from rdmatop.engine.facts import Facts
from rdmatop.model.address import IPV6, LID
from rdmatop.model.connection import IPOIB, Connection
from rdmatop.model.state import State
from rdmatop.wire.ipoib import LARGEST_DATAGRAM
from rdmatop.wire.packet import Packet
from rdmatop.wire.probe import Probe
from rdmatop.wire.sa import Path

MAX_RESOLUTIONS: Final = 16
# Retries come a second apart. Anything much quicker is a copy, and anything slower a new attempt.
QUICKEST_RETRY_NS: Final = 100_000_000
SLOWEST_RETRY_NS: Final = 3_500_000_000
REPLY_NS: Final = 1_000_000_000  # how long replies to one request may trail the first

# What a packet says about its receiver.
ASKS: Final = 1  # it calls for an answer
ANSWERS: Final = 2  # the receiver's packets get through
OPENS: Final = 4  # the sender began the conversation


class Neighbours(State):
    def __init__(self, facts: Facts, directory: Directory) -> None:
        self._fabric = facts.fabric
        self._directory = directory
        self._table = NeighbourTable(facts)
        self._paths = Paths(facts.fabric)

    def request(self, probe: Probe, broadcast: bool, hop: Hop, packet: Packet) -> None:
        if probe.asker == 0 or probe.asker == IPV6:  # it checks that an address is free
            return
        claim = self._claim(probe.asker, probe, hop, packet)
        if claim is not None:
            claim.asked_for = probe.target if broadcast else -1
            self._overhear(claim)
        if probe.asker == probe.target:
            return
        neighbour = self._table.find(probe.asker, probe.target, hop.slid)
        neighbour = neighbour or self._table.add(probe.asker, probe.target, hop, packet)
        neighbour.own_claim = claim or neighbour.own_claim
        resolution = neighbour.current
        if not broadcast:
            self._send(neighbour, ASKS, hop, packet)
            if not resolution.probes.count or _is_retry(resolution.probes, packet):
                resolution.probes.add(packet.frame, packet.time_ns)
            return
        if resolution.requests.count and not _is_retry(resolution.requests, packet):
            return
        if resolution.resolved():
            resolution = _renew(neighbour, packet.time_ns)
        neighbour.initiated = True
        in_a_row = packet.time_ns - resolution.requests.end_ns < SLOWEST_RETRY_NS
        resolution.current_run = resolution.current_run + 1 if in_a_row else 1
        resolution.run = max(resolution.run, resolution.current_run)
        resolution.requests.add(packet.frame, packet.time_ns)

    def reply(self, probe: Probe, solicited: bool, hop: Hop, packet: Packet) -> None:
        claim = self._claim(probe.target, probe, hop, packet)
        if not solicited:
            if claim is not None:
                self._overhear(claim)
            return
        bounds.include(self._fabric.reached, probe.asker)
        self._directory.learn(probe.asker, -1, hop.dlid)
        neighbour = self._table.find(probe.asker, probe.target, hop.dlid)
        if neighbour is None:
            neighbour = self._table.add(probe.asker, probe.target, Hop(hop.link), packet)
            neighbour.lid = hop.dlid
        resolution = neighbour.current
        held = resolution.claim
        recent = resolution.replies if resolution.confirmed.count == 0 else resolution.confirmed
        trailing = recent.count > 0 and packet.time_ns - recent.end_ns < REPLY_NS
        if trailing and held is not None and claim is not None and not held.same_port(claim):
            resolution.rival = claim
            resolution.replies.add(packet.frame, packet.time_ns)
            self._directory.conflict([held, claim])
        elif resolution.probes.count and (claim is None or not self._differs(resolution, claim)):
            resolution.confirmed.add(packet.frame, packet.time_ns)
            _answered(resolution)
            if claim is not None:
                self._adopt(neighbour, claim)
        elif not trailing and not _outrun(resolution, claim):
            if resolution.resolved() and (held is not None or not resolution.requests.count):
                resolution = _renew(neighbour, packet.time_ns)  # the capture lacks the request
            resolution.replies.add(packet.frame, packet.time_ns)
            if claim is not None:
                self._adopt(neighbour, claim)
        if hop.unicast():
            replier = self._sender(probe.target, probe.asker, hop, packet)
            if replier is not None:
                replier.own_claim = claim or replier.own_claim
                self._send(replier, 0, hop, packet)

    def traffic(self, meaning: int, hop: Hop, packet: Packet) -> None:
        """A unicast IP packet on IPoIB."""
        back = self._table.find(packet.destination, packet.source, hop.dlid)
        if back is not None:
            resolution = back.current
            resolution.heard.add(packet.frame, packet.time_ns)
            if meaning & ANSWERS:
                _answered(resolution)
                if resolution.oversized.count:
                    resolution.oversized = Marks()
        neighbour = self._sender(packet.source, packet.destination, hop, packet)
        if neighbour is None:
            return
        self._send(neighbour, meaning, hop, packet)
        resolution = neighbour.current
        if hop.qpn >= 0:
            resolution.datagrams.add(packet.frame, packet.time_ns)
        elif meaning & ASKS and packet.wire_end - packet.header > LARGEST_DATAGRAM:
            resolution.oversized.add(packet.frame, packet.time_ns)

    def connecting(self, connection: Connection, path: Path) -> None:
        """A REQ carries the whole of the path that its sender holds."""
        for neighbour in self._table.leading_to(path.dgid, path.sgid, path.slid):
            if connection.protocol == IPOIB:
                neighbour.current.connection = connection
            elif connection.server().ip != neighbour.ip:
                continue
            if neighbour.current.path is None:
                self._paths.used(neighbour, path)

    def path_asked(self, query: Query, packet: Packet) -> None:
        found = [
            each
            for each in self._table.leading_to(query.subject, query.gid, query.lid)
            if same_partition(each.pkey, query.pkey)
        ]
        waiting = [each for each in found if each.current.path is None]
        asker = self._directory.latest(query.subject)
        just_asked = asker is not None and query.start_ns - asker.time_ns < QUICKEST_RETRY_NS
        if not found and just_asked and asker is not None and 0 <= asker.asked_for != asker.ip:
            hop = Hop(PORT)  # a host needs a path before it can reply to a request
            hop.slid = query.lid
            replier = self._table.find(asker.asked_for, asker.ip, query.lid)
            waiting = [replier or self._table.add(asker.asked_for, asker.ip, hop, packet)]
            self._adopt(waiting[0], asker)
        self._paths.asked(query, waiting or found[-1:])

    def path_answered(self, query: Query, path: Path, packet: Packet) -> None:
        self._directory.learn(-1, path.dgid, path.dlid)
        self._directory.learn(-1, path.sgid, path.slid)
        resolutions = []
        for neighbour in self._table.leading_to(query.subject, query.gid, query.lid):
            old = neighbour.current
            if query not in old.queries:
                continue
            if 0 < old.sent_lid != path.dlid and not query.for_service:
                moved = Claim(neighbour.ip, packet.frame, packet.time_ns)
                moved.gid, moved.qpn, moved.lid = path.dgid, old.qpn(), path.dlid
                moved.connected = old.claim is not None and old.claim.connected
                old.queries.remove(query)
                _renew(neighbour, query.start_ns).queries.append(query)
                self._adopt(neighbour, moved)
            resolutions.append(neighbour.current)
        self._paths.answered(query, path, resolutions)

    def _claim(self, ip: int, probe: Probe, hop: Hop, packet: Packet) -> Claim | None:
        return self._directory.claim(ip, probe.hardware, hop, packet) if probe.hardware else None

    def _overhear(self, claim: Claim) -> None:
        """A host's own request or announcement may show that its neighbours are out of date."""
        for neighbour in self._table.about(claim.ip):
            resolution = neighbour.current
            if self._differs(resolution, claim):
                resolution.successor = claim
            elif resolution.claim is None and resolution.sent.count:
                self._adopt(neighbour, claim)

    def _adopt(self, neighbour: Neighbour, claim: Claim) -> None:
        neighbour.current.claim = claim
        self._table.index(neighbour, claim.gid)
        for earlier in reversed(neighbour.resolutions[:-1]):
            if earlier.resolved():
                if earlier.successor is None and self._differs(earlier, claim):
                    earlier.successor = claim
                break

    def _differs(self, resolution: Resolution, claim: Claim) -> bool:
        held = resolution.claim
        if held is None:
            return 0 <= resolution.sent_qpn != claim.qpn
        if held.qpn != claim.qpn or not held.same_port(claim):
            return True
        known = min(held.lid, claim.lid) > 0
        return known and not self._fabric.one_port(held.lid, claim.lid, USUAL_LMC)

    def _sender(self, source: int, destination: int, hop: Hop, packet: Packet) -> Neighbour | None:
        """The entry that a unicast packet used, unless the packet is only passing a router."""
        neighbour = self._table.find(source, destination, hop.slid)
        if neighbour is not None:
            return neighbour
        claim = self._fabric.claims.get(destination)
        if claim is None and LID | hop.dlid in self._fabric.names:
            return None
        neighbour = self._table.add(source, destination, hop, packet)
        neighbour.own_claim = self._fabric.claims.get(source)
        if claim is not None:
            self._adopt(neighbour, claim)
        return neighbour

    def _send(self, neighbour: Neighbour, meaning: int, hop: Hop, packet: Packet) -> None:
        resolution = neighbour.current
        successor = resolution.successor
        if successor is not None and 0 <= hop.qpn == successor.qpn != resolution.qpn():
            resolution = _renew(neighbour, successor.time_ns)
            self._adopt(neighbour, successor)
        resolution.sent.add(packet.frame, packet.time_ns)
        if meaning & ASKS:
            resolution.unanswered.add(packet.frame, packet.time_ns)
        if meaning & OPENS:
            neighbour.initiated = True
        if not hop.unicast():
            return
        resolution.sent_lid = hop.dlid
        if hop.connection is None:
            resolution.sent_qpn = hop.qpn
        else:
            resolution.connection = hop.connection
        if resolution.path is None:
            seen = Path()
            seen.slid, seen.dlid, seen.sl, seen.pkey = hop.slid, hop.dlid, hop.sl, hop.pkey
            self._paths.used(neighbour, seen)
            self._table.index(neighbour, resolution.gid())


def _is_retry(earlier: Marks, packet: Packet) -> bool:
    return abs(packet.time_ns - earlier.end_ns) >= QUICKEST_RETRY_NS


def _outrun(resolution: Resolution, claim: Claim | None) -> bool:
    """Whether the host has just begun to use another port's reply, which the capture lacks."""
    if claim is None or resolution.claim is not None:
        return False
    return 0 <= resolution.sent_qpn != claim.qpn and claim.time_ns - resolution.start_ns < REPLY_NS


def _answered(resolution: Resolution) -> None:
    if resolution.unanswered.count:
        resolution.unanswered, resolution.probes = Marks(), Marks()


def _renew(neighbour: Neighbour, time_ns: int) -> Resolution:
    neighbour.current = Resolution(time_ns)
    bounds.append(neighbour.resolutions, neighbour.current, MAX_RESOLUTIONS)
    return neighbour.current
