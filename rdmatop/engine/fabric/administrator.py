"""Matches queries to the subnet administrator with its answers."""

from typing import Final

from rdmatop.engine.fabric import bounds
from rdmatop.engine.fabric.facts import NEW_MASTER, Query
from rdmatop.engine.fabric.neighbours import Neighbours
from rdmatop.engine.facts import Facts
from rdmatop.engine.recent import Recent
from rdmatop.model.address import LID
from rdmatop.model.state import State
from rdmatop.wire import mad, sa
from rdmatop.wire.mad import Mad
from rdmatop.wire.packet import Packet
from rdmatop.wire.sa import Member, Path, SaHeader

MAX_TRANSACTIONS: Final = 4096
MAX_QUERIES: Final = 16  # on one subject
MAX_SEGMENTS: Final = 64  # of one table
QUICKEST_RETRY_NS: Final = 10_000_000  # anything quicker is the sniffer's copy
SAME_ATTEMPT_NS: Final = 70_000_000_000  # a failed join backs off for 16 s, after a long timeout
SERVICE_COMPONENTS: Final = 0b11
PATH_BYTES: Final = 64


class Transaction(State):
    def __init__(self, query: Query) -> None:
        self.query = query
        self.segments: dict[int, bytes] = {}
        self.last_segment = -1
        self.complete = False


class Administrator(State):
    def __init__(self, facts: Facts, neighbours: Neighbours) -> None:
        self._facts = facts
        self._fabric = facts.fabric
        self._neighbours = neighbours
        self._transactions: Recent[tuple[int, int], Transaction] = Recent(MAX_TRANSACTIONS)
        self._answerers: dict[int, int] = {}  # the SA's LID, by the requester's

    def receive(self, message: Mad, packet: Packet) -> None:
        header = SaHeader(message.data)
        if header.rmpp_type > sa.RMPP_DATA:  # an ACK looks like a query in everything else
            return
        lid, sa_lid = packet.source - LID, packet.destination - LID
        if message.response:
            lid, sa_lid = sa_lid, lid
        transaction = self._transactions.get((lid, message.transaction))
        if transaction is None or not _continues(transaction.query, message, packet):
            query = Query(lid, sa_lid, message.method, message.attribute, packet.time_ns)
            transaction = Transaction(query)
            self._transactions.put((lid, message.transaction), transaction)
            self._begin(query, header, packet)
        sends = transaction.query.sends
        if message.response:
            self._answer(transaction, message, header, packet)
        elif not sends.count or packet.time_ns - sends.end_ns >= QUICKEST_RETRY_NS:
            sends.add(packet.frame, packet.time_ns)

    def _begin(self, query: Query, header: SaHeader, packet: Packet) -> None:
        """An answer repeats what was asked, so it will do where the query is missing."""
        fabric = self._fabric
        fabric.manager.queries += 1
        if fabric.manager.lid < 0:
            fabric.manager.lid = query.sa_lid
        bounds.include(fabric.local, LID | query.lid)
        records = header.records if header.segment == 1 else b""
        if query.attribute == mad.PATH_RECORD:
            path = sa.path_record(records)
            query.subject, query.gid, query.pkey = path.dgid, path.sgid, path.pkey
            if query.subject < 0 and path.dlid > 0:
                query.subject = LID | path.dlid
            query.for_service = max(0, header.component_mask) & SERVICE_COMPONENTS != 0
            self._neighbours.path_asked(query, packet)
        elif query.attribute == mad.MC_MEMBER_RECORD:
            member = query.member = Member(records)
            query.subject, query.gid, query.pkey = member.mgid, member.port_gid, member.pkey
        else:
            return
        if query.method != mad.GET_TABLE:  # anyone may list other ports' records
            bounds.include(fabric.local, query.gid)
        key = (query.lid, query.attribute, query.subject)
        earlier = fabric.queries.get(key, [])
        last = earlier[-1] if earlier and query.subject >= 0 else None
        if last and not last.answer.count and query.start_ns - last.end_ns() < SAME_ATTEMPT_NS:
            query.unanswered_before = last.unanswered_before + last.sends.count
        bounds.append(earlier, query, MAX_QUERIES)
        if bounds.put(fabric.queries, key, earlier):
            bounds.report_full(self._facts, "paths and groups", packet)

    def _answer(
        self, transaction: Transaction, message: Mad, header: SaHeader, packet: Packet
    ) -> None:
        query = transaction.query
        if transaction.complete or header.segment in transaction.segments:
            return
        if not query.answer.count and message.status != mad.UNSUPPORTED:
            self._alive(query, packet)
        query.answer.add(packet.frame, packet.time_ns)
        query.status = message.status
        if message.status:
            return
        if len(transaction.segments) < MAX_SEGMENTS:
            transaction.segments[header.segment] = header.records
        if header.last:
            transaction.last_segment = header.segment
            query.empty = header.segment == 1 and header.length == 0
        if query.attribute == mad.MC_MEMBER_RECORD and header.segment == 1 and header.records:
            granted, asked = Member(header.records), query.member
            if asked is not None:  # the answer has the port's whole state, not this join's
                granted.join_state = asked.join_state
            query.member = granted
        elif query.attribute == mad.PATH_RECORD and query.path is None:
            query.path = _choose(_table(transaction), header.record_bytes, query.subject)
            if query.path is not None:
                self._neighbours.path_answered(query, query.path, packet)
        if 0 < transaction.last_segment <= len(transaction.segments):
            transaction.complete, transaction.segments = True, {}

    def _alive(self, query: Query, packet: Packet) -> None:
        manager, sa_lid = self._fabric.manager, packet.source - LID
        manager.answers.add(packet.frame, packet.time_ns)
        if query.sends.count:
            manager.latency.add(max(0, packet.time_ns - query.sends.start_ns))
        # Compared for each requester, since a capture may span two subnets.
        before = self._answerers.get(query.lid, sa_lid)
        if before != sa_lid and manager.lid != sa_lid:
            bounds.note_change(self._facts, NEW_MASTER, LID | before, LID | sa_lid, packet)
        bounds.put(self._answerers, query.lid, sa_lid)
        manager.lid = sa_lid


def _continues(query: Query, message: Mad, packet: Packet) -> bool:
    """Tools start their transaction IDs afresh each time that they run."""
    if query.attribute != message.attribute:
        return False
    if message.response or query.status == mad.BUSY:
        return True
    since_ns = packet.time_ns - query.end_ns()
    return since_ns < (QUICKEST_RETRY_NS if query.answer.count else SAME_ATTEMPT_NS)


def _table(transaction: Transaction) -> bytes:
    """The segments up to the first hole. A record may straddle two."""
    parts: list[bytes] = []
    while len(parts) + 1 in transaction.segments:
        parts.append(transaction.segments[len(parts) + 1])
        if len(parts[-1]) < sa.SEGMENT_BYTES:
            break
    return b"".join(parts)


def _choose(table: bytes, record_bytes: int, subject: int) -> Path | None:
    """The first path to the destination, since the SA lists the best first."""
    for at in range(0, len(table), max(record_bytes, PATH_BYTES)):
        path = sa.path_record(table[at : at + PATH_BYTES])
        if path.dlid > 0 and (subject < 0 or subject == path.dgid or subject == LID | path.dlid):
            return path
    return None
