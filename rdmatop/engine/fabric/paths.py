"""Gives each neighbour its path, and works out where that came from.

Linux keeps paths by GID, apart from the ARP entry, so a new entry may need no query.
"""

from typing import Final

from rdmatop.engine.fabric import bounds
from rdmatop.engine.fabric.facts import CACHED, SA_QUERY, FabricFacts, Neighbour, Query, Resolution
from rdmatop.model.state import State
from rdmatop.wire.sa import PARTITION, Path

MAX_QUERIES: Final = 16  # of one resolution
UNSEEN_START_NS: Final = 1_000_000_000
MOST_PATH_BITS: Final = 127


class Paths(State):
    def __init__(self, fabric: FabricFacts) -> None:
        self._fabric = fabric
        self._answers: dict[tuple[int, int], Query] = {}  # by the path's two LIDs
        self._strays: dict[int, int] = {}  # when a LID last asked for a path to no known neighbour

    def asked(self, query: Query, neighbours: list[Neighbour]) -> None:
        for neighbour in neighbours:
            resolution = neighbour.current
            bounds.append(resolution.queries, query, MAX_QUERIES)
            if resolution.path is None:
                resolution.path_source = SA_QUERY
        if not neighbours:
            bounds.put(self._strays, query.lid, query.start_ns)

    def answered(self, query: Query, path: Path, resolutions: list[Resolution]) -> None:
        path.source_path_bits = self._path_bits(path.slid, query.lid)
        key = (path.slid, path.dlid)
        if _displaces(query, self._answers.get(key)):
            bounds.put(self._answers, key, query)
        for resolution in resolutions:
            if not (query.for_service and resolution.path_source == CACHED) and _displaces(
                query, resolution.origin
            ):
                resolution.path, resolution.origin, resolution.path_source = path, query, SA_QUERY

    def used(self, neighbour: Neighbour, seen: Path) -> None:
        """The first packet of a resolution that has no path yet left with the fields in `seen`."""
        resolution = neighbour.current
        origin = self._answers.get((seen.slid, seen.dlid))
        path = origin.path if origin is not None else None
        if path is None or not _fits(path, resolution.gid(), neighbour.pkey):
            origin, path = None, seen
            seen.source_path_bits = self._path_bits(seen.slid, -1)
        resolution.path, resolution.origin = path, origin
        claim = resolution.claim
        witnessed = resolution.requests.count > 0 or (claim is not None and claim.asked_for >= 0)
        # Where the capture lacks the request, the resolution began a little before it shows.
        start_ns = resolution.start_ns - (0 if witnessed else UNSEEN_START_NS)
        if origin is not None and origin.answer.start_ns >= start_ns:
            resolution.path_source = SA_QUERY
        elif resolution.queries:
            last = resolution.queries[-1]
            failed = not last.granted() and (last.answer.count > 0 or last.sends.count > 1)
            resolution.path_source = CACHED if failed else SA_QUERY
        elif self._strays.get(neighbour.lid, -1) >= start_ns:
            resolution.path_source = ""  # that query may have been for this neighbour
        elif 0 < neighbour.lid == self._fabric.manager.lid:
            resolution.path_source = ""  # its own node's queries never reach the wire
        elif witnessed or origin is not None:
            resolution.path_source = CACHED

    def _path_bits(self, slid: int, base_lid: int) -> int:
        """Without a PortInfo, the LID that talks to the SA is taken as the port's base."""
        lmc = self._fabric.lmc(slid)
        if lmc >= 0:
            return slid & (1 << lmc) - 1
        bits = slid - base_lid
        return bits if base_lid > 0 and 0 <= bits <= MOST_PATH_BITS else -1


def _displaces(query: Query, known: Query | None) -> bool:
    return known is None or known.for_service or not query.for_service


def _fits(path: Path, gid: int, pkey: int) -> bool:
    return (gid < 0 or path.dgid == gid) and same_partition(path.pkey, pkey)


def same_partition(first: int, second: int) -> bool:
    """As far as is known."""
    return first <= 0 or second <= 0 or (first ^ second) & PARTITION == 0
