"""The calls that have no reply, and the stage at which each is stuck."""

from dataclasses import dataclass

from rdmatop.engine.facts import Facts
from rdmatop.model.call import ABANDONED, PENDING, Call
from rdmatop.model.connection import Connection
from rdmatop.model.message import READ, RECORD, SEND

UNKNOWN = "outcome unknown"
UNDELIVERED = "not acknowledged"
DELIVERED = "delivered"
PROMISED = "interim reply"


@dataclass(frozen=True)
class Waiting:
    call: Call
    connection: Connection
    waited_ns: int  # since it was last sent, for as long as a reply could have come
    stage: str


def unanswered(facts: Facts) -> list[Waiting]:
    """The longest wait first, without those that wait for an event."""
    calls = [call for call in [*facts.open_calls.values(), *facts.troubled] if not call.waits]
    found = [how_far(call, facts) for call in calls if call.state in (PENDING, ABANDONED)]
    return sorted(filter(None, found), key=lambda waiting: -waiting.waited_ns)


def how_far(call: Call, facts: Facts) -> Waiting | None:
    connection = facts.connections.get(call.connection)
    if connection is None:
        return None
    until_ns = facts.watched_until(connection)
    if call.aborted_ns >= 0:
        until_ns = call.aborted_ns
    stage = UNKNOWN if _may_be_missed(call, connection, facts) else _stage(call, connection)
    return Waiting(call, connection, max(0, until_ns - call.sent_ns), stage)


def _may_be_missed(call: Call, connection: Connection, facts: Facts) -> bool:
    interrupted = bool(facts.pauses) and facts.pauses[-1].end_ns > call.sent_ns
    unseen = not connection.ends[1 - call.side].packets
    holed = connection.ends[1 - call.side].holes > call.holes_before
    if call.aborted_ns >= 0:  # later holes cannot hide its reply
        holed = call.outcome_unknown
    return interrupted or unseen or connection.encrypted or holed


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
    return "data complete" if complete else "data partly moved"


def _delivered(call: Call, connection: Connection, acknowledged: bool) -> bool:
    if connection.fabric not in ("tcp", "iwarp"):
        return acknowledged
    resending = any(e.side == call.side and not e.acknowledged for e in connection.episodes[-2:])
    return connection.ends[1 - call.side].last_ns >= call.sent_ns and not resending
