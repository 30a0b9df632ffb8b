"""One end closed a connection that the other was using."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from rdmatop.engine.facts import Facts
from rdmatop.findings import diagnosis
from rdmatop.findings.causes import RECONNECT_NS
from rdmatop.findings.coverage.counts import answered_unseen, carried
from rdmatop.findings.coverage.timing import LONGEST_BATCH_NS, keeps_order, lateness_ns, resolution
from rdmatop.findings.edge import SLACK_NS
from rdmatop.findings.occurrence import Group, Occurrence, Silence, Words, side_of, who
from rdmatop.findings.rules.attempts import failing_step
from rdmatop.findings.rules.loss import STUCK_ROUNDS
from rdmatop.findings.scope import agree, by_hosts, on
from rdmatop.findings.unanswered import UNANSWERED_NS
from rdmatop.model import labels
from rdmatop.model.call import ABANDONED, PENDING, Call
from rdmatop.model.connection import CLOSED, Connection, Step
from rdmatop.model.declare import dataclass
from rdmatop.model.finding import Confidence
from rdmatop.model.health import RNR, Episode
from rdmatop.model.units import duration, plural, times

CODE = "peer-disconnected"
CLOSINGS = ("DREQ", "FIN", "RST")
MAX_ATTEMPTS = 256  # that fold under one close


@dataclass(frozen=True)
class Closing:
    connection: Connection
    step: Step
    calls: list[Call]  # the other end's, which it left unanswered
    resends: list[Episode]  # the other end's, which went on in vain


def closing_step(connection: Connection) -> Step | None:
    """What closed a connection that no NAK or Terminate had broken."""
    if connection.state != CLOSED or connection.one_way() or answered_unseen(connection):
        return None
    first = next((s for s in connection.steps if s.name in (*CLOSINGS, "DREP")), None)
    return first if first is not None and first.name in CLOSINGS else None


def occurrences(facts: Facts) -> Iterator[Occurrence[Closing]]:
    stranded = _stranded(facts)
    if not stranded and not any(each.episodes for each in facts.connections.values()):
        return
    blur_ns = resolution(facts).ns
    # Batches that a coarse clock hides may put a close before the resends that it followed.
    margin_ns = LONGEST_BATCH_NS if facts.stamps.late and blur_ns else blur_ns
    margin_ns = max(margin_ns, lateness_ns(facts))
    connections = facts.connections.values()
    attempts = cache(lambda: by_hosts(sorted(connections, key=lambda each: each.first_frame)))
    for connection in connections:
        if connection.id not in stranded and not connection.episodes:
            continue
        step = closing_step(connection)
        if step is None or _was_broken(connection, step):
            continue
        if step.name != "DREQ" and not keeps_order(connection, facts):
            continue  # both ends send FIN, and which was first is unknown
        # A client that closes with calls open has given them up, as when its program is killed.
        calls = stranded[connection.id] if step.side != connection.client_side else []
        # One that was sent after the close shows use, whatever the sniffer missed.
        calls = [c for c in calls if not c.outcome_unknown or _after(c, connection, step, facts)]
        resends = [e for e in connection.episodes if e.side != step.side and not e.acknowledged]
        resends = [each for each in resends if each.end_ns > step.time_ns + margin_ns]
        hung = any(_hung(call, connection, step) for call in calls)
        if (calls or resends) and not hung:
            until_ns = _shut_out_until(connection, step, attempts()[connection.hosts()])
            yield _occurrence(Closing(connection, step, calls, resends), until_ns, facts)


def _after(call: Call, connection: Connection, step: Step, facts: Facts) -> bool:
    """Where answers overtake their questions, a close may overtake the last call too."""
    # A hint is enough here, unlike in `keeps_order`, as the margin drops only the nearest calls.
    shuffled = facts.stamps.inexact() or connection.reordered or connection.ends[call.side].holes
    if step.name != "DREQ":  # TCP says in each segment how much of the other side it follows
        late = any(each.name == "SYN" and each.frame > step.frame for each in connection.steps)
        shuffled = shuffled or late or connection.holes
    margin_ns = LONGEST_BATCH_NS if shuffled else 0
    return _sent_ns(call, connection) > step.time_ns + margin_ns


def _shut_out_until(connection: Connection, step: Step, others: list[Connection]) -> int:
    """The outage lasts while one attempt to connect again after another fails."""
    until_ns = max(step.time_ns, connection.last_ns)
    first = bisect_right(others, step.frame, key=lambda each: each.first_frame)
    for other in others[first : first + MAX_ATTEMPTS]:
        if not agree(other.server().port, connection.server().port):
            continue
        if other.start_ns > until_ns + RECONNECT_NS or failing_step(other) is None:
            break
        until_ns = max(until_ns, other.last_ns)
    return until_ns


def _stranded(facts: Facts) -> dict[int, list[Call]]:
    """The clients' calls, by each connection that did not answer them."""
    found: dict[int, list[Call]] = defaultdict(list)
    for call in (*facts.troubled, *facts.open_calls.values()):
        connection = facts.connections.get(call.connection)
        if call.waits or connection is None or call.side != connection.client_side:
            continue
        for number in call.earlier_connections or ():
            found[number].append(call)
        if call.state in (PENDING, ABANDONED) and call.aborted_ns < 0:
            found[call.connection].append(call)
    return found


def _was_broken(connection: Connection, step: Step) -> bool:
    """Then the close is how its sender gave up, and what broke it has a finding of its own."""
    if 0 <= connection.problem_ns >= step.time_ns - SLACK_NS:
        return True
    for episode in connection.episodes:
        rounds = sum(frame < step.frame for frame in episode.frames)
        enough = 1 if episode.side == step.side or episode.cause == RNR else STUCK_ROUNDS
        if not episode.acknowledged and rounds >= enough:
            return True
    # If the sniffer missed the first sending, each round may pass for an episode of its own.
    own = [each for each in connection.episodes if each.side == step.side]
    lately = [each for each in own if connection.answered_ns < each.start_ns < step.time_ns]
    recent = bool(lately) and step.time_ns - lately[-1].end_ns < SLACK_NS
    return recent and sum(each.rounds for each in lately) >= STUCK_ROUNDS


def _asked_again(closing: Closing) -> bool:
    """Read responses came again, so the sniffer missed resends after which it may have given up."""
    connection = closing.connection
    return connection.ends[1 - closing.step.side].resends > 0 and not connection.episodes


def _unwatched(closing: Closing) -> bool:
    """A sniffer that lost its requests during a standstill may have lost its resends as well."""
    connection, step = closing.connection, closing.step
    sent = [_sent_ns(call, connection) for call in closing.calls]
    since_ns = max(connection.answered_ns, min(sent, default=step.time_ns))
    losses = connection.ends[step.side].losses
    if losses is None or step.time_ns - since_ns < SLACK_NS:
        return False
    return any(each.packets and each.end_ns > since_ns for each in losses.stretches)


def _unheard(closing: Closing) -> bool:
    """Not even an ACK came from the closer's QP, so its replies may not pass the sniffer."""
    connection, step = closing.connection, closing.step
    late = any(_sent_ns(call, connection) > step.time_ns for call in closing.calls)
    return not (closing.resends or late or carried(connection, step.side))


def _sent_ns(call: Call, connection: Connection) -> int:
    """On this connection, as nearly as is known."""
    here = call.connection == connection.id
    return call.sent_ns if here else max(call.start_ns, connection.start_ns)


def _hung(call: Call, connection: Connection, step: Step) -> bool:
    return step.time_ns - _sent_ns(call, connection) >= UNANSWERED_NS


def _occurrence(closing: Closing, until_ns: int, facts: Facts) -> Occurrence[Closing]:
    connection, step, calls = closing.connection, closing.step, closing.calls
    sent = [_sent_ns(call, connection) for call in calls]
    start_ns = min([step.time_ns, *sent, *(each.start_ns for each in closing.resends)])
    # Unless the other end is seen to go on, the sniffer may just have missed the replies.
    after = any(_after(call, connection, step, facts) for call in calls)
    went_on = closing.resends or after or any(c.sends > 1 for c in calls)
    replies = Silence(connection, step.side, start_ns, step.time_ns)
    # The other end may have closed first.
    earlier = Silence(connection, 1 - step.side, start_ns, step.time_ns)
    # It may have given up, after resends that the sniffer missed.
    unbroken = Silence(connection, step.side, start_ns, step.time_ns, STUCK_ROUNDS, numbered=False)
    frames = [step.frame, *(call.call_frame for call in calls)]
    return Occurrence(
        CODE, on(connection, *calls), start_ns, until_ns,
        frames + [each.frames[0] for each in closing.resends if each.frames], closing, _describe,
        connection.role(step.side), fatal=True,
        needs=() if went_on else (replies,), assumes=(unbroken,) if went_on else (earlier,),
    )  # fmt: skip


def _describe(group: Group[Closing]) -> Words:
    first = group.items[0]
    connection, step = first.connection, first.step
    other, terms = connection.role(1 - step.side), diagnosis.of(connection, group.facts)
    calls = list({call.serial: call for each in group.items for call in each.calls}.values())
    reason = terms.farewell(connection)
    said = (
        f"The {who(connection, step.side)} closed {plural(len(group.items), 'connection')} that"
        f" the {other} was using ({step.name}{f'; {reason}' if reason else ''})"
    )
    if len(calls) == 1:
        said += f", leaving one {labels.operation(calls[0])} unanswered"
    elif calls:
        said += f", leaving {len(calls):,} calls unanswered"
    if rounds := sum(episode.rounds for each in group.items for episode in each.resends):
        said += f"; the {other} sent again {times(rounds)} in vain"
    answer = next((s for s in connection.steps if s.name == "DREP"), None)
    if answer is not None and answer.time_ns - step.time_ns >= SLACK_NS:
        said += f"; the {other} took {duration(answer.time_ns - step.time_ns)} to answer the DREQ"
    recovered = all(call.latency_ns() >= 0 for call in calls)
    # A firewall may send an RST in a host's name.
    confidence: Confidence = "likely" if step.name == "RST" else "certain"
    unsure = all(_asked_again(e) or _unwatched(e) or _unheard(e) for e in group.items)
    return Words(
        f"{said}{group.worst_victim()}.",
        side_of(connection, step.side),
        "possible" if unsure else confidence,
        severity="warning" if recovered else "error",
        log_text=terms.reconnecting if step.side != connection.client_side else None,
        details={"closed_with": step.name},
    )
