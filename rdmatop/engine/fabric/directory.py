"""Which IP address, GID and LID belong together, and who claims the same address."""

from typing import Final

from rdmatop.engine.fabric import bounds
from rdmatop.engine.fabric.facts import NEW_LID, Claim
from rdmatop.engine.fabric.hop import FIRST_MULTICAST_LID, Hop
from rdmatop.engine.facts import Facts
from rdmatop.model.address import IPV6, LID
from rdmatop.model.connection import Endpoint
from rdmatop.model.state import State
from rdmatop.wire import ipoib
from rdmatop.wire.fields import gid, number
from rdmatop.wire.packet import Packet

# An address that goes to another port and back this quickly has two owners: it did not fail over.
FLAP_NS: Final = 10_000_000_000
USUAL_LMC: Final = 3  # at most, where no PortInfo says
MAX_CLAIMS: Final = 16
MAX_UNNAMED: Final = 256  # ends that wait for one LID's name
AMBIGUOUS: Final = -1


class Directory(State):
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._fabric = facts.fabric
        self._displaced: dict[int, Claim] = {}  # by IP address
        self._latest: dict[int, Claim] = {}  # by GID
        self._unnamed: dict[int, list[Endpoint]] = {}

    def claim(self, ip: int, hardware: bytes, hop: Hop, packet: Packet) -> Claim:
        claim = Claim(ip, packet.frame, packet.time_ns)
        claim.lid, claim.pkey, claim.qkey = hop.slid, hop.pkey, hop.qkey
        if len(hardware) == ipoib.ADDRESS_BYTES:
            claim.gid, claim.qpn = gid(hardware, 4), number(hardware, 1, 3)
            claim.connected = hardware[0] & ipoib.CONNECTED_FLAG != 0
            self._compare(claim, packet)
            self.learn(ip, claim.gid, claim.lid)
        else:
            claim.mac = hardware
        bounds.put(self._fabric.claims, ip, claim)
        return claim

    def latest(self, port_gid: int) -> Claim | None:
        return self._latest.get(port_gid)

    def conflict(self, claims: list[Claim]) -> None:
        known = self._fabric.conflicts.get(claims[0].ip, [])
        for claim in claims:
            if claim not in known:
                bounds.append(known, claim, MAX_CLAIMS)
        bounds.put(self._fabric.conflicts, claims[0].ip, known)

    def learn(self, ip: int, port_gid: int, lid: int) -> None:
        """Any of the three may be unknown."""
        fabric, names = self._fabric, self._fabric.names
        if port_gid >= 0:
            ip = _preferred(names.get(port_gid, -1), ip)
            if ip >= 0:
                bounds.put(names, port_gid, ip)
        if not 0 < lid < FIRST_MULTICAST_LID:
            return
        if port_gid >= 0 and fabric.gids.setdefault(lid, port_gid) != port_gid:
            # The LID has passed to another port, and a name would mislabel the earlier packets.
            fabric.gids[lid] = AMBIGUOUS
            names.pop(LID | lid, None)
        elif ip >= 0 and fabric.gids.get(lid, 0) != AMBIGUOUS:
            ip = _preferred(names.get(LID | lid, -1), ip)
            bounds.put(names, LID | lid, ip)
            for end in self._unnamed.pop(LID | lid, []):
                if end.ip < 0:
                    end.ip = ip

    def name(self, end: Endpoint) -> None:
        """Give a connection's end its IP address, now or when that is learned."""
        if end.ip < 0:
            end.ip = self._fabric.names.get(end.address, -1)
        if end.ip < 0:
            waiting = self._unnamed.get(end.address, [])
            bounds.append(waiting, end, MAX_UNNAMED)
            bounds.put(self._unnamed, end.address, waiting)

    def _compare(self, claim: Claim, packet: Packet) -> None:
        before = self._fabric.claims.get(claim.ip)
        if before is not None and not before.same_port(claim):
            first = self._displaced.get(claim.ip)
            if first and first.same_port(claim) and claim.time_ns - first.time_ns < FLAP_NS:
                self.conflict([first, before, claim])
            bounds.put(self._displaced, claim.ip, before)
        last = self._latest.get(claim.gid)
        if last is not None and min(last.lid, claim.lid) > 0:
            restarted = last.ip == claim.ip and last.qpn != claim.qpn
            if not self._fabric.one_port(last.lid, claim.lid, 0 if restarted else USUAL_LMC):
                change = bounds.note_change(
                    self._facts, NEW_LID, LID | last.lid, LID | claim.lid, packet
                )
                change.port = claim.gid
        if claim.gid >= 0:
            bounds.put(self._latest, claim.gid, claim)


def _preferred(known: int, offered: int) -> int:
    """The first address names a port, but IPv4 displaces IPv6."""
    return offered if known < 0 or 0 <= offered < IPV6 <= known else known
