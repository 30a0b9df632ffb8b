"""Finds neighbours by address, and by the GID that they lead to."""

from typing import Final

from rdmatop.engine.fabric import bounds
from rdmatop.engine.fabric.facts import Neighbour
from rdmatop.engine.fabric.hop import Hop
from rdmatop.engine.facts import Facts
from rdmatop.model.state import State
from rdmatop.wire.packet import Packet

MAX_OWNERS: Final = 32  # indexed for one address


class NeighbourTable(State):
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._neighbours = facts.fabric.neighbours
        self._by_ip: dict[int, list[Neighbour]] = {}
        self._by_gid: dict[int, list[Neighbour]] = {}

    def find(self, owner: int, ip: int, lid: int) -> Neighbour | None:
        """A host has one entry for an address, whichever of its own it sends from."""
        neighbour = self._neighbours.get((owner, ip))
        if neighbour is None and lid > 0:
            for other in self.about(ip):
                if other.lid == lid:
                    return other
        return neighbour

    def add(self, owner: int, ip: int, hop: Hop, packet: Packet) -> Neighbour:
        neighbour = Neighbour(owner, ip, hop.link, packet.frame, packet.time_ns)
        neighbour.lid, neighbour.pkey = hop.slid, hop.pkey
        if bounds.put(self._neighbours, (owner, ip), neighbour):
            bounds.report_full(self._facts, "neighbours", packet)
        _index(self._by_ip, ip, neighbour)
        return neighbour

    def index(self, neighbour: Neighbour, gid: int) -> None:
        if gid >= 0:
            _index(self._by_gid, gid, neighbour)

    def about(self, ip: int) -> list[Neighbour]:
        return self._by_ip.get(ip, [])

    def leading_to(self, gid: int, own_gid: int, own_lid: int) -> list[Neighbour]:
        """The entries of one port that now resolve to `gid`."""
        return [
            each
            for each in self._by_gid.get(gid, [])
            if each.current.gid() == gid and (each.lid == own_lid or 0 <= own_gid == each.own_gid())
        ]


def _index(table: dict[int, list[Neighbour]], key: int, neighbour: Neighbour) -> None:
    known = table.get(key, [])
    if neighbour not in known:
        bounds.append(known, neighbour, MAX_OWNERS)
        bounds.put(table, key, known)
