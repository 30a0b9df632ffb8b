"""Calls that wait while a delegation or a layout is recalled."""

from collections.abc import Iterable, Iterator
from typing import Any

from rdmatop.engine.facts import Facts
from rdmatop.findings.occurrence import Group, Occurrence, Silence, Words
from rdmatop.findings.scope import on
from rdmatop.model import labels
from rdmatop.model.address import to_text
from rdmatop.model.call import ANSWERED, Call
from rdmatop.model.clock import SECOND
from rdmatop.model.connection import Connection
from rdmatop.model.declare import dataclass, replace
from rdmatop.model.finding import Side
from rdmatop.model.units import duration, times
from rdmatop.protocols.nfs.rules.common import client, grouped, logged, name, same_server, scope_of
from rdmatop.protocols.nfs.state.events import Delay, Recall
from rdmatop.protocols.nfs.state.step import PAUSE_NS

CODE = "delegation-conflict"
LONG_NS = SECOND
KEPT_NS = 10 * SECOND  # where the capture shows nobody waiting
PROMPT_NS = SECOND // 10  # a server recalls as it refuses
MAX_COMPARED = 64  # recalls of one file, for one wait


@dataclass
class Wait:
    recall: Recall
    call: Call | None  # None if the waiter is not in the capture
    connection: Connection
    start_ns: int
    end_ns: int
    refusals: int = 0
    ended: bool = True
    by_time_alone: bool = False
    needs: tuple[Silence, ...] = ()

    def held_ns(self) -> int:
        """How much of the wait is the holder's doing. The rest is the waiter's own back-off."""
        over_ns = _over_ns(self.recall)
        return min(self.end_ns, self.end_ns if over_ns is None else over_ns) - self.start_ns


def occurrences(facts: Facts) -> Iterator[Occurrence[Any]]:
    recalls = logged(facts, Recall)
    waits = [*_refused(facts, recalls), *_blocked(facts, recalls)] if recalls else []
    explained = {wait.call.serial for wait in waits if wait.call}
    yield from unrecalled(
        each for each in logged(facts, Delay) if each.call.serial not in explained
    )
    waited = {id(wait.recall) for wait in waits}
    for wait in waits:
        yield from _both_ends(wait)
    for recall in recalls:
        accepted = recall.call.state == ANSWERED and not recall.call.failed
        if id(recall) in waited or not accepted or recall.operation == "CB_GETATTR":
            continue
        connection, over_ns = recall.connection, _over_ns(recall)
        end_ns = over_ns or min(facts.watched_until(connection), recall.end_ns + PAUSE_NS)
        # A snap length may hide which stateid a DELEGRETURN gives back.
        if end_ns - recall.start_ns >= KEPT_NS and (over_ns or not facts.snapped.count):
            silence = Silence(connection, 1 - recall.call.side, recall.start_ns, end_ns)
            span, ended = (recall.start_ns, end_ns), bool(over_ns)
            wait = Wait(recall, None, connection, *span, ended=ended, needs=(silence,))
            yield from _both_ends(wait)


def unrecalled(delays: Iterable[Delay]) -> Iterator[Occurrence[Delay]]:
    """The server could not send its recall, or sent it where the capture does not look."""
    for delay in delays:
        if delay.holder and delay.count > 2 and delay.end_ns - delay.start_ns >= LONG_NS:
            yield Occurrence(
                CODE, scope_of(delay), delay.start_ns, delay.until_ns(),
                [delay.holder.granted.frame, *delay.frames], delay, _unrecalled, "recall unseen",
            )  # fmt: skip


def _unrecalled(group: Group[Delay]) -> Words:
    delay = group.items[0]
    holder = to_text(delay.holder.host) if delay.holder else None
    return Words(
        f"The {labels.operation(delay.call)} of {name(delay.file)} from {to_text(delay.host)} was"
        f" told to try later for {duration(group.own_ns())}, while the client {holder} held a"
        " delegation of that file. The capture shows no recall.",
        None,
        "possible",
        next_check="On the server, read its callback state in /proc/fs/nfsd/clients/*/info.",
        details={"holder": holder, "file": name(delay.file)},
    )


def _over_ns(recall: Recall) -> int | None:
    call = recall.call
    if recall.over is not None:
        return recall.over.time_ns
    forgotten = call.status.endswith("NOMATCHING_LAYOUT")
    if call.state == ANSWERED and (recall.operation == "CB_GETATTR" or forgotten):
        return call.end_ns
    return recall.grant.ended.time_ns if recall.grant and recall.grant.ended else None


def _during(recalls: list[Recall], start_ns: int, end_ns: int) -> Recall | None:
    """Of those that overlap this time, the one that lasted longest into it."""
    begun = [each for each in recalls if each.start_ns <= end_ns + PROMPT_NS][-MAX_COMPARED:]
    ends = [(_over_ns(each) or each.end_ns + PAUSE_NS, each) for each in begun]
    until_ns, recall = max(ends, key=lambda each: each[0], default=(0, None))
    return recall if until_ns >= start_ns else None


def _refused(facts: Facts, recalls: list[Recall]) -> Iterator[Wait]:
    by_handle = grouped(recalls, lambda each: each.handle)
    by_entry = grouped(recalls, lambda each: each.grant.entry if each.grant else None)
    by_time = grouped(recalls, lambda each: each.start_ns // SECOND)
    for delay in logged(facts, Delay):
        same = by_handle.get(delay.handle) if delay.handle else None
        same = same or (by_entry.get(delay.entry) if delay.entry else None)
        guessed = not same and not delay.handle
        if guessed:
            second = delay.start_ns // SECOND
            same = [
                each
                for each in by_time.get(second, []) + by_time.get(second + 1, [])
                if same_server(each.server, delay.server) and each.host != delay.host
                and delay.start_ns <= each.start_ns <= delay.answered_ns + PROMPT_NS
            ]  # fmt: skip
        if recall := _during(same or [], delay.start_ns, delay.until_ns()):
            # Only a refusal proves that the file was still held, unless its return was seen.
            end_ns = delay.until_ns() if _over_ns(recall) or delay.count > 2 else delay.end_ns
            yield Wait(
                recall, delay.call, delay.connection, delay.start_ns, end_ns, delay.count,
                delay.over is not None, guessed,
            )  # fmt: skip


def _blocked(facts: Facts, recalls: list[Recall]) -> Iterator[Wait]:
    """Some servers keep the call instead of refusing it."""
    seen = set()
    for recall in recalls:
        for call, connection in recall.blocked:
            if not call.failed and call.serial not in seen:
                seen.add(call.serial)
                yield Wait(recall, call, connection, call.start_ns, call.end_ns)
    by_handle = grouped(recalls, lambda each: each.handle)
    for slow in (*facts.troubled, *facts.open_calls.values()):
        where = facts.connections.get(slow.connection)
        if slow.protocol != "nfs" or slow.file is None or where is None or slow.serial in seen:
            continue
        answered = slow.state == ANSWERED
        if slow.failed or (slow.outcome_unknown and not answered):
            continue
        end_ns = slow.end_ns if answered else facts.watched_until(where)
        others = [
            each
            for each in by_handle.get(slow.file.handle, [])
            if each.handle and each.host != where.client().host()
        ]
        found = _during(others, slow.start_ns, slow.start_ns + LONG_NS)
        if found is not None and end_ns - slow.start_ns >= LONG_NS:
            reply = Silence(where, 1 - slow.side, slow.start_ns, end_ns)
            needs = () if answered else (reply,)
            yield Wait(found, slow, where, slow.start_ns, end_ns, ended=answered, needs=needs)


def _both_ends(wait: Wait) -> Iterator[Occurrence[Wait]]:
    """What befell the waiter and what befell the holder belong to one finding."""
    recall, call = wait.recall, wait.call
    holder = scope_of(recall)
    scope = on(wait.connection, call) if call else holder
    frames = [call.call_frame, call.reply_frame] if call else []
    frames += [*recall.frames, recall.call.reply_frame, recall.over.frame if recall.over else 0]
    brief = wait.held_ns() < LONG_NS
    occurrence = Occurrence(
        CODE, scope, wait.start_ns, wait.end_ns, frames, wait, _describe, "brief" * brief,
        minor=brief, needs=wait.needs, least_ns=0 if brief else LONG_NS,
    )  # fmt: skip
    yield occurrence
    if not brief and holder.hosts != scope.hosts:
        there = replace(
            scope, hosts=holder.hosts, connections=holder.connections, calls=holder.calls
        )
        yield replace(occurrence, scope=there, count=0, consequences=[])


def _describe(group: Group[Wait]) -> Words:
    wait = max(group.items, key=lambda each: each.end_ns - each.start_ns)
    recall, call = wait.recall, wait.call
    took = f"{'' if wait.ended else 'at least '}{duration(wait.end_ns - wait.start_ns)}"
    held = f"the {recall.kind} of {name(recall.call.file)}" if recall.handle else "its layouts"
    did, side = _conduct(wait)
    if call is None:
        said = f"The {client(recall)} kept {held} for {took} after the server recalled it."
    else:
        what = labels.operation(call) + (f" of {call.file.label}" if call.file else "")
        refused = f", told {times(wait.refusals)} to try later," if wait.refusals else ""
        said = (
            f"The {what} from {labels.host(wait.connection.client())}{refused} waited {took} while"
            f" the server called back the {client(recall)}, which held {held}. {did}."
        )
    if group.count() > 1:
        said += f" There were {group.count():,} such waits."
    brief = group.occurrences[0].minor
    return Words(
        said,
        side,
        "likely" if wait.by_time_alone or not wait.refusals else "certain",
        severity="info" if brief else None,
        next_check=f"Check the path between the server and {to_text(recall.host)}."
        if side == "network"
        else None,
        details={"holder": to_text(recall.host), "file": name(recall.call.file)},
    )


def _conduct(wait: Wait) -> tuple[str, Side | None]:
    """What the holder did."""
    recall, call = wait.recall, wait.recall.call
    over_ns = _over_ns(recall)
    gave = "has not been seen to return it"
    if recall.grant is not None and recall.grant.ended_by.endswith(("REVOKED", "EXPIRED")):
        gave = "had it revoked"
    elif over_ns is not None:
        gave = f"returned it after {duration(max(0, over_ns - recall.start_ns))}"
    if recall.operation == "CB_GETATTR" and call.state == ANSWERED:
        return f"It answered CB_GETATTR in {duration(call.latency_ns())}", "client"
    if recall.start_ns - wait.start_ns >= LONG_NS:
        late = duration(recall.start_ns - wait.start_ns)
        return f"The recall was first seen {late} into the wait, and the holder {gave}", None
    if call.state == ANSWERED and call.latency_ns() < LONG_NS:
        return (
            f"It answered {'with ' + call.status if call.failed else 'at once'}, and {gave}",
            "client",
        )
    silent = f"for {duration(call.latency_ns())}" if call.state == ANSWERED else "in the capture"
    if _cut_off(recall):
        return (
            f"The recall had to be resent and got no answer {silent}; the holder {gave}",
            "network",
        )
    return f"It did not answer {silent}, and {gave}", None


def _cut_off(recall: Recall) -> bool:
    """The holder's transport did not acknowledge the recall, which its host does by itself."""
    end_ns = recall.call.end_ns if recall.call.state == ANSWERED else recall.connection.last_ns
    return any(
        each.side == recall.call.side and each.rounds > 1
        and each.start_ns <= end_ns and each.end_ns >= recall.start_ns
        for each in recall.connection.episodes
    )  # fmt: skip
