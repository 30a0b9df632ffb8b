"""Calls that got no reply."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

from rdmatop.engine.facts import Facts
from rdmatop.findings import diagnosis
from rdmatop.findings.coverage import SHORT_PACKETS
from rdmatop.findings.edge import SLACK_NS
from rdmatop.findings.occurrence import Group, Occurrence, Words, side_of, who
from rdmatop.findings.scope import on
from rdmatop.findings.unanswered import (
    DELIVERED,
    PARTLY_MOVED,
    PROMISED,
    UNANSWERED_NS,
    UNDELIVERED,
    UNKNOWN,
    Waiting,
    waits,
)
from rdmatop.model import labels
from rdmatop.model.call import Call
from rdmatop.model.connection import TCP, Connection
from rdmatop.model.declare import replace
from rdmatop.model.message import RECORD, SEND
from rdmatop.model.units import duration, plural

CODE = "call-unanswered"
# A call and its ACK. Coverage's thresholds ask what the sniffer loses; this asks whether the
# connection was seen to do anything else, and holds even in a capture that loses nothing.
CALL_PACKETS = 2
CLIENT_CHECK = "On that host, look for a stall at that moment in the kernel log."

Service = tuple[frozenset[int], str]  # two hosts, and a protocol


def occurrences(facts: Facts) -> Iterator[Occurrence[Any]]:
    stalls: dict[int, list[Call]] = defaultdict(list)  # by connection: the calls answered late
    for call in facts.troubled:
        connection = facts.connections.get(call.connection)
        if call.latency_ns() >= UNANSWERED_NS:
            stalls[call.connection].append(call)
        if connection is not None and call.sent_ns - call.start_ns >= UNANSWERED_NS:
            frames = [step.first_frame for step in call.steps if step.kind in (SEND, RECORD)]
            left = facts.connections.get((call.earlier_connections or [0])[0])
            yield Occurrence(
                CODE, on(connection, call), call.start_ns, call.sent_ns, frames, (call, connection),
                _sent_again, "sent again", least_ns=UNANSWERED_NS,
                despite_path=left is not None and _went_on(left, call.start_ns),
            )  # fmt: skip
    served_ns = cache(lambda: _latest_served(facts))
    for waiting in waits(facts):
        call, connection = waiting.call, waiting.connection
        own = waiting.stage == DELIVERED and call.operation in diagnosis.of(call, facts).own_waits
        if is_overdue(waiting, facts) and waiting.stage not in (UNKNOWN, PROMISED) and not own:
            if _forsaken(connection, served_ns()):
                waiting = replace(waiting, forsaken=True)
            least_ns = _patience_ns(call, facts)
            # If others waited with it and were answered, a reply that was missed then is its own.
            shared = any(
                each.start_ns - SLACK_NS < call.sent_ns < each.end_ns
                for each in stalls[connection.id]
            )
            needed = waiting.silence(0 if shared else least_ns)
            # So it is if the responder took the call up again after a long wait.
            if any(s.side != call.side and s.start_ns > needed.end_ns for s in call.steps):
                needed = waiting.silence()
            yield Occurrence(
                CODE, on(connection, call), call.sent_ns, call.sent_ns + waiting.waited_ns,
                [call.call_frame, call.steps[-1].last_frame], waiting, _unanswered,
                despite_path=_went_on(connection, call.sent_ns), least_ns=least_ns,
                needs=(needed,), assumes=(waiting.silence(),),
            )  # fmt: skip


def _latest_served(facts: Facts) -> dict[Service, int]:
    """When the latest connection began on which a call was answered."""
    found: dict[Service, int] = defaultdict(int)
    for each in facts.connections.values():
        if each.answered_ns >= 0:
            service = each.hosts(), each.protocol
            found[service] = max(found[service], each.start_ns)
    return found


def _forsaken(connection: Connection, served_ns: dict[Service, int]) -> bool:
    """A client closes a connection that it gives up. One burst may hide both reply and close."""
    short = sum(end.packets for end in connection.ends) < SHORT_PACKETS
    replaced = served_ns[connection.hosts(), connection.protocol] > connection.last_ns
    return short and replaced and not (connection.over() or connection.episodes)


def is_overdue(waiting: Waiting, facts: Facts) -> bool:
    return waiting.waited_ns >= _patience_ns(waiting.call, facts)


def _patience_ns(call: Call, facts: Facts) -> int:
    return max(UNANSWERED_NS, diagnosis.of(call, facts).slow_by_nature_ns.get(call.operation, 0))


def _went_on(connection: Connection, since_ns: int) -> bool:
    """A reliable transport delivers in order, so a later call's reply clears the path."""
    return connection.answered_ns > since_ns + SLACK_NS and connection.transport != "UDP"


def _unanswered(group: Group[Waiting]) -> Words:
    worst = max(group.items, key=lambda waiting: waiting.waited_ns)
    call, connection, responder = worst.call, worst.connection, 1 - worst.call.side
    stages = Counter(waiting.stage for waiting in group.items)
    others = len(group.items) - 1
    ending = "when its connection ended" if connection.over() else "and still has none"
    if call.aborted_ns >= 0:
        ending = "when the client aborted it"
    elif all(each.doubted for each in group.occurrences):
        ending = "unless it was among the packets that the capture lacks"
    terms = diagnosis.of(call, group.facts)
    check = terms.stuck if responder != connection.client_side else CLIENT_CHECK
    # Only an acknowledged call with its data in hand is surely the responder's to answer.
    blameless = worst.stage in (UNDELIVERED, PARTLY_MOVED)
    return Words(
        f"The {labels.operation(call)} ({labels.named_identifier(call)}) had no reply from the"
        f" {who(connection, responder)} for {duration(worst.waited_ns)} {ending}"
        f" (stage: {worst.stage})"
        + (f", nor had {plural(others, 'other call')}." if others else "."),
        None if blameless else side_of(connection, responder),
        "possible" if all(map(_thin, group.items)) else "likely",
        next_check="Check the path, and that the host is up." if blameless else check,
        log_text=terms.timeout_text(worst.waited_ns),
        details={"stages": dict(stages)},
    )


def _thin(waiting: Waiting) -> bool:
    """Whether the connection shows too little of itself to be trusted to show a reply."""
    connection = waiting.connection
    if waiting.forsaken:
        return True
    if waiting.stage == UNDELIVERED and not connection.episodes and connection.transport != "UDP":
        return True  # it would have been sent again, so the sniffer missed its ACK or its resends
    if connection.fabric == TCP:
        return False
    return connection.inferred and sum(end.packets for end in connection.ends) <= CALL_PACKETS


def _sent_again(group: Group[tuple[Call, Connection]]) -> Words:
    worst = max(group.occurrences, key=lambda each: each.end_ns - each.start_ns)
    call, connection = worst.about
    others = f", as did {plural(len(group.items) - 1, 'other call')}" if group.items[1:] else ""
    return Words(
        f"The {labels.operation(call)} ({labels.named_identifier(call)}) went without a reply for"
        f" {duration(call.sent_ns - call.start_ns)} and had to be sent again{others}"
        f"{', while later calls were answered' if worst.despite_path else ''}.",
        side_of(connection, 1 - call.side) if worst.despite_path else None,
        "likely",
        severity="warning",
        next_check=diagnosis.of(call, group.facts).stuck if worst.despite_path else None,
    )
