"""One neighbour's chain: broadcast join, ARP, PathRecord, connect and first traffic."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from rdmatop.engine.fabric.facts import CACHED, ETHERNET, INTERFACE, Neighbour, Query, Resolution
from rdmatop.engine.fabric.paths import same_partition
from rdmatop.engine.facts import Facts
from rdmatop.findings.rules.fabric import states
from rdmatop.findings.rules.fabric.addresses import differences, port_name
from rdmatop.findings.rules.fabric.administrator import answer_text
from rdmatop.findings.rules.fabric.keys import why_apart
from rdmatop.model import labels
from rdmatop.model.address import IPV6, to_text
from rdmatop.model.connection import CONNECTING, FAILED, INFINIBAND, REFUSED, Connection
from rdmatop.model.units import duration, plural, times
from rdmatop.wire import mad
from rdmatop.wire.ipoib import is_broadcast_group

SEEN = "seen"
FROM_CACHE = "served from a cache"
FAILURE = "FAILED"
UNSEEN = "not visible in this capture"
UNNEEDED = "not needed"
UNREACHED = "not reached"


@dataclass(frozen=True)
class Link:
    """One step of the chain."""

    name: str
    mark: str
    text: str = ""
    time_ns: int = -1
    frames: list[int] = field(default_factory=list)


class Chain:
    def __init__(self, facts: Facts, neighbour: Neighbour, resolution: Resolution) -> None:
        self._facts, self._fabric = facts, facts.fabric
        self._neighbour, self._resolution = neighbour, resolution
        self._state = states.state(facts.fabric, neighbour, resolution)
        position = neighbour.resolutions.index(resolution)
        self._earlier = neighbour.resolutions[:position]
        later = neighbour.resolutions[position + 1 :]
        self._end_ns = later[0].start_ns if later else facts.now_ns() + 1

    def links(self) -> Iterator[Link]:
        ethernet = self._neighbour.link == ETHERNET
        steps = [self._join, self._address, self._path, self._connect, self._traffic]
        broken = False
        for step in [self._address, self._connect] if ethernet else steps:
            link = step()
            yield Link(link.name, UNREACHED) if broken and link.time_ns < 0 else link
            broken = broken or link.mark == FAILURE

    def _join(self) -> Link:
        name, neighbour = "Broadcast join", self._neighbour
        joins = [
            query
            for (lid, _, group), queries in self._fabric.queries.items()
            if lid == neighbour.lid and is_broadcast_group(group)
            for query in queries
            if query.method == mad.SET and query.answer.count
            if query.start_ns <= self._resolution.start_ns
            and same_partition(query.subject >> 80 & 0xFFFF, neighbour.pkey)
        ]
        if not joins:
            return Link(name, UNSEEN)
        join = joins[-1]
        text = to_text(join.subject) if join.granted() else answer_text(join)
        return Link(name, SEEN if join.granted() else FAILURE, text, join.start_ns, join.frames())

    def _address(self) -> Link:
        name = "Discovery" if self._neighbour.ip >= IPV6 else "ARP"
        resolution, claim = self._resolution, self._resolution.claim
        requests, replies = resolution.requests, resolution.replies
        when = (resolution.start_ns, requests.frames + replies.frames)
        if self._state == states.DUPLICATE_IP and claim:
            rival = port_name(resolution.rival) if resolution.rival else "another port"
            return Link(name, FAILURE, f"{port_name(claim)} answered, but so did {rival}", *when)
        if self._state in (states.UNRESOLVED, states.PKEY_MISMATCH):
            own = self._neighbour.own_claim
            peer = states.clashing_keys(self._fabric, self._neighbour)
            why = f": {why_apart(own, peer)}" if own and peer else ""
            return Link(name, FAILURE, f"asked {times(requests.count)}, no reply{why}", *when)
        if replies.count:
            at = "" if claim is None else port_name(claim)
            at += f", QPN {claim.qpn}" if claim and claim.qpn >= 0 else ""
            return Link(name, SEEN, at, *when)
        if requests.count:
            return Link(name, UNSEEN, "the request was seen, but no reply", *when)
        if resolution.confirmed.count:
            confirmed = resolution.confirmed
            text = "an entry from before the capture, which a probe confirmed"
            return Link(name, FROM_CACHE, text, confirmed.start_ns, confirmed.frames)
        if claim is not None:
            return Link(name, SEEN, "learned without asking", claim.time_ns, [claim.frame])
        return Link(name, FROM_CACHE, "an entry from before the capture")

    def _path(self) -> Link:
        name, resolution = "PathRecord", self._resolution
        if self._neighbour.link == INTERFACE:
            return Link(name, UNSEEN, "a netdev shows no management datagrams")
        queries, origin = resolution.queries, resolution.origin
        frames = [frame for query in queries for frame in query.frames()]
        last = states.decisive_query(self._fabric, resolution)
        if last is not None and not last.granted():
            return Link(name, FAILURE, self._path_failure(last), queries[0].start_ns, frames)
        if resolution.path_source == CACHED:
            if origin is None:
                return Link(name, FROM_CACHE, "no query came before the traffic, so it held a path")
            age = duration(resolution.start_ns - origin.answer.start_ns)
            outlived = any(each.origin is origin for each in self._earlier)
            why = "it outlived the ARP entry" if outlived else "paths are kept by GID"
            text = f"no query; the path is {age} old, and {why}"
            return Link(name, FROM_CACHE, text, origin.start_ns, origin.frames())
        if origin is not None and origin.path is not None:
            took = duration(origin.answer.start_ns - origin.start_ns)
            text = f"LID {origin.path.dlid}" + (f", in {took}" if origin.sends.count else "")
            return Link(name, SEEN, text, origin.start_ns, frames or origin.frames())
        if queries:
            text = "the query was seen, but not its record"
            return Link(name, UNSEEN, text, queries[0].start_ns, frames)
        return Link(name, UNSEEN)

    def _path_failure(self, last: Query) -> str:
        sends = sum(max(1, query.sends.count) for query in self._resolution.queries)
        text = f"asked the SA at LID {last.sa_lid} {times(sends)}, "
        text += f"got {answer_text(last)}" if last.answer.count else "no answer"
        if last.status == mad.UNSUPPORTED:
            text += ", so no SA runs there"
        if self._resolution.path is None and any(each.path for each in self._earlier):
            text += "; the earlier path was dropped with the ARP entry"
        return text

    def _connect(self) -> Link:
        name, resolution = "Connect", self._resolution
        connection = resolution.connection or self._rdma_connection()
        if connection is None:
            if resolution.datagrams.count:
                return Link(name, UNNEEDED, "datagram mode")
            return Link(name, UNSEEN)
        what = labels.PROTOCOL_NAMES.get(connection.protocol, "RDMA")
        what = f"{what} connection {connection.id}"
        frames = [step.frame for step in connection.steps[:3]] or [connection.first_frame]
        when = (connection.start_ns, frames)
        last = connection.steps[-1] if connection.steps else None
        if last is not None and last.name == "REJ" and connection.state in (REFUSED, FAILED):
            return Link(name, FAILURE, f"{what}: {last.detail}", *when)
        if connection.state == CONNECTING:
            retried = sum(step.name == "REQ" for step in connection.steps) > 1
            return Link(name, FAILURE if retried else UNSEEN, f"{what} is not complete", *when)
        if connection.inferred or connection.start_ns < resolution.start_ns:
            text = f"{what} was already up; it keeps the peer reachable, and needs no SA"
            return Link(name, FROM_CACHE, what if connection.fabric != INFINIBAND else text, *when)
        return Link(name, SEEN, what, *when)

    def _rdma_connection(self) -> Connection | None:
        """The first that began during this resolution, or else one that was already there."""
        hosts = frozenset([self._neighbour.owner, self._neighbour.ip])
        start_ns = self._resolution.start_ns
        found = [
            each
            for each in self._facts.connections.values()
            if each.start_ns < self._end_ns and each.last_ns >= start_ns
            if each.fabric not in ("tcp", "udp") and each.protocol != "ipoib"
            if each.hosts() == hosts
        ]
        return min(found, key=lambda each: (each.start_ns < start_ns, each.start_ns), default=None)

    def _traffic(self) -> Link:
        name, resolution = "First traffic", self._resolution
        sent, heard, lost = resolution.sent, resolution.heard, resolution.unanswered
        if states.FAILED_STEPS.get(self._state) == states.DELIVERY_STEP:
            text = f"{plural(lost.count, 'packet')} went unanswered"
            if self._state == states.STALE_PATH and resolution.claim:
                text += f", sent to the stale LID {resolution.sent_lid}, not {resolution.claim.lid}"
            elif self._state == states.STALE_ADDRESS:
                text += ", sent to the stale {}, not {}".format(*differences(resolution))
            text = f"it worked at first; then {text}" if heard.count else text
            return Link("Traffic", FAILURE, text, lost.start_ns, lost.frames)
        if sent.count or heard.count:
            text = f"{plural(sent.count, 'packet')} sent, {heard.count:,} received"
            start_ns = sent.start_ns if sent.count else heard.start_ns
            return Link(name, SEEN, text, start_ns, sent.frames[:1] + heard.frames[:1])
        connection = self._rdma_connection()
        if connection is not None and any(sum(end.messages) for end in connection.ends):
            return Link(name, SEEN, f"on connection {connection.id}")
        return Link(name, UNSEEN)
