"""The calls that have no reply, and the stage at which each is stuck."""

from rdmatop.engine.facts import Facts
from rdmatop.findings.coverage import Coverage
from rdmatop.findings.coverage.counts import on_tcp
from rdmatop.findings.occurrence import Silence
from rdmatop.findings.qualify import TOO_DOUBTFUL, miss_chance
from rdmatop.model.call import ABANDONED, PENDING, Call
from rdmatop.model.clock import SECOND
from rdmatop.model.connection import Connection
from rdmatop.model.declare import dataclass, replace
from rdmatop.model.message import READ, RECORD, SEND

UNKNOWN = "outcome unknown"
UNDELIVERED = "not acknowledged"
DELIVERED = "delivered"
PROMISED = "interim reply"
PARTLY_MOVED = "data partly moved"
UNANSWERED_NS = 5 * SECOND


@dataclass(frozen=True)
class Waiting:
    call: Call
    connection: Connection
    waited_ns: int  # since it was last sent, for as long as a reply could have come
    stage: str
    forsaken: bool = False  # its connection may have ended where the sniffer did not see it

    def silence(self, first_ns: int = 0) -> Silence:
        """Of the reply, throughout the wait or in the first part of it."""
        start_ns = self.call.sent_ns
        end_ns = start_ns + min(self.waited_ns, first_ns or self.waited_ns)
        return Silence(self.connection, 1 - self.call.side, start_ns, end_ns)


def waits(facts: Facts) -> list[Waiting]:
    """As the packets have it, the longest first, without the calls that wait for an event."""
    calls = [call for call in [*facts.open_calls.values(), *facts.troubled] if not call.waits]
    found = [_waiting(call, facts) for call in calls if call.state in (PENDING, ABANDONED)]
    return sorted(filter(None, found), key=lambda waiting: -waiting.waited_ns)


def unanswered(facts: Facts) -> list[Waiting]:
    """`waits` for people to read: the stage is unknown if the reply may have been missed."""
    found = waits(facts)
    coverage = Coverage(facts) if found else None
    return [_qualified(each, coverage) for each in found] if coverage else []


def how_far(call: Call, facts: Facts) -> Waiting | None:
    waiting = _waiting(call, facts)
    return waiting and _qualified(waiting, Coverage(facts))


def _waiting(call: Call, facts: Facts) -> Waiting | None:
    connection = facts.connections.get(call.connection)
    if connection is None:
        return None
    until_ns = call.aborted_ns if call.aborted_ns >= 0 else facts.watched_until(connection)
    # Its session may have seen a reply that it could not be sure was this call's.
    hidden = connection.encrypted or call.holes_before < 0
    stage = UNKNOWN if hidden else _stage(call, connection)
    return Waiting(call, connection, max(0, until_ns - call.sent_ns), stage)


def _qualified(waiting: Waiting, coverage: Coverage) -> Waiting:
    missed = miss_chance(waiting.silence(UNANSWERED_NS), coverage) > TOO_DOUBTFUL
    return replace(waiting, stage=UNKNOWN) if missed else waiting


def _stage(call: Call, connection: Connection) -> str:
    if call.interim:
        return PROMISED
    steps = [step for step in call.steps if step.start_ns >= call.sent_ns]
    transfers = [step for step in steps if step.kind not in (SEND, RECORD)]
    if not transfers and not (steps and _delivered(call, connection, steps[0].acknowledged)):
        return UNDELIVERED
    offered = sum(chunk.offered for chunk in call.chunks if chunk.kind == "read")
    if not transfers:
        return "Read chunk never requested" if offered else DELIVERED
    reads = [step for step in transfers if step.kind == READ]
    moved = all(
        step.acknowledged or (step.ended and connection.fabric == "iwarp") for step in transfers
    )
    # A requester that asks again never got what the capture saw go by.
    stuck = any(
        not e.acknowledged and not e.moved_on and e.end_ns > call.sent_ns
        for e in connection.episodes[-2:]
    )
    complete = moved and not stuck and sum(step.seen for step in reads) >= offered
    return "data complete" if complete else PARTLY_MOVED


def _delivered(call: Call, connection: Connection, acknowledged: bool) -> bool:
    if not on_tcp(connection):
        return acknowledged
    resending = any(e.side == call.side and not e.acknowledged for e in connection.episodes[-2:])
    return connection.ends[1 - call.side].last_ns >= call.sent_ns and not resending
