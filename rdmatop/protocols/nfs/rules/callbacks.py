"""The back channel is down, a callback fails, or one that was promised never comes."""

from collections.abc import Iterator
from typing import Any

from rdmatop.engine.facts import Facts, Refusals
from rdmatop.findings.diagnosis import PERSISTENT_COUNT
from rdmatop.findings.occurrence import Group, Occurrence, Silence, Words
from rdmatop.findings.rules.attempts import failing_step
from rdmatop.findings.scope import on
from rdmatop.findings.unanswered import UNANSWERED_NS
from rdmatop.model import labels
from rdmatop.model.address import to_text
from rdmatop.model.call import ANSWERED, Call
from rdmatop.model.clock import SECOND
from rdmatop.model.connection import Connection, Step
from rdmatop.model.declare import replace
from rdmatop.model.units import duration, plural, size, times
from rdmatop.protocols.nfs.rules.common import client, logged, name, scope_of, server, signs
from rdmatop.protocols.nfs.state import events
from rdmatop.protocols.nfs.state.events import Copy, Sign

CODE = "callback-failed"
PROTOCOL = "nfs-callback"
DOWN = ("CB_PATH_DOWN", "CB_PATH_DOWN_SESSION", "BACKCHANNEL_FAULT", "CB_GSS_CONTEXTS_EXPIRED")
# After a reconnect the flag is set until the client has bound the new connection.
DOWN_NS = 2 * SECOND
# What a client may answer when a callback crosses its own call, or it has forgotten a layout.
CROSSINGS = ("NOMATCHING_LAYOUT", "DELAY", "BADHANDLE", "BAD_STATEID", "REJECT_DELEG")
COPY_NS = 10 * SECOND  # and the time to copy its bytes on a slow server
SLOW_COPY_BPS = 10_000_000
COPY_OF_UNKNOWN_SIZE_NS = 60 * SECOND


def occurrences(facts: Facts) -> Iterator[Occurrence[Any]]:
    yield from _flags(facts)
    yield from _errors(facts)
    yield from _unanswered(facts)
    yield from _unreachable(facts)
    yield from _copies(facts)


def _flags(facts: Facts) -> Iterator[Occurrence[Sign]]:
    for sign in signs(facts, events.FLAG):
        if sign.what in DOWN:
            stays = sign.count >= PERSISTENT_COUNT and sign.over is None
            lasting = _flagged_ns(sign) >= DOWN_NS or stays or bool(sign.status)
            yield Occurrence(
                CODE, scope_of(sign), sign.start_ns, sign.end_ns, sign.frames, sign, _down,
                "down" if lasting else "briefly down", costly=False, minor=not lasting,
                count=sign.count,
            )  # fmt: skip


def _flagged_ns(sign: Sign) -> int:
    """From the first reply, since its call may have waited through an outage."""
    return sign.end_ns - sign.call.end_ns


def _down(group: Group[Sign]) -> Words:
    sign = max(group.items, key=lambda each: each.count)
    mended = "until it was mended" if sign.over else "and it was not seen to be mended"
    over = f" over {duration(_flagged_ns(sign))}" if sign.count > 1 else ""
    return Words(
        f"The {server(sign)} could not call the {client(sign)} back: it said {sign.what} in"
        f" {plural(sign.count, 'reply', 'replies')}{over}, {mended}.",
        None,
        severity="info" if group.occurrences[0].minor else None,
    )


def _errors(facts: Facts) -> Iterator[Occurrence[Refusals]]:
    for refusals in facts.refusals.values():
        call, tally = refusals.call, refusals.tally
        if call.protocol == PROTOCOL and "ERR_" in call.status:
            routine = call.status.endswith(CROSSINGS)
            yield Occurrence(
                CODE, on(refusals.connection, call), tally.start_ns, refusals.last_ns,
                [call.call_frame, *tally.frames], refusals, _error, call.status, costly=False,
                minor=routine, count=tally.count,
            )  # fmt: skip


def _error(group: Group[Refusals]) -> Words:
    call, connection = group.items[0].call, group.items[0].connection
    minor = group.occurrences[0].minor
    why = ""
    if minor:
        forgotten = call.status.endswith("LAYOUT")
        why = ", as it may " + (
            "once it has forgotten the layout" if forgotten else "if it is busy"
        )
    what = (call.operation or "a callback") + (f" of {call.file.label}" if call.file else "")
    return Words(
        f"The client {labels.host(connection.ends[1 - call.side])} answered {what} with"
        f" {call.status}{f' {times(group.count())}' * (group.count() > 1)}{why}.",
        "client" if minor else None,
        severity="info" if minor else None,
        next_check="None, unless the server keeps waiting for it." if minor else None,
        details={"status": call.status},
    )


def _unanswered(facts: Facts) -> Iterator[Occurrence[tuple[Call, Connection]]]:
    for call in (*facts.troubled, *facts.open_calls.values()):
        connection = facts.connections.get(call.connection)
        if call.protocol != PROTOCOL or call.state == ANSWERED or connection is None:
            continue
        span = (call.start_ns, facts.watched_until(connection))
        if span[1] - span[0] >= UNANSWERED_NS and not call.outcome_unknown:
            yield Occurrence(
                CODE, on(connection, call), *span, [call.call_frame], (call, connection), _silent,
                "unanswered", needs=(Silence(connection, 1 - call.side, *span),),
                least_ns=UNANSWERED_NS,
            )  # fmt: skip


def _silent(group: Group[tuple[Call, Connection]]) -> Words:
    call, connection = group.items[0]
    what = (call.operation or "a callback") + (f" of {call.file.label}" if call.file else "")
    return Words(
        f"The client {labels.host(connection.ends[1 - call.side])} left {what} unanswered for"
        f" {duration(group.own_ns())}.",
        None,
        "likely",
    )


def _unreachable(facts: Facts) -> Iterator[Occurrence[tuple[Sign, Step]]]:
    """NFSv4.0's server connects to the address that the client gave in SETCLIENTID."""
    given = {(s.server.host, s.text, s.subject): s for s in signs(facts, events.CALLBACK_ADDRESS)}
    for connection in facts.connections.values() if given else ():
        target = connection.server()
        sign = given.get((connection.client().host(), to_text(target.host()), target.port))
        if sign is not None and (step := failing_step(connection)):
            scope = replace(scope_of(sign), connections=frozenset([connection.id]))
            frames = [sign.frames[0], *(each.frame for each in connection.steps)]
            yield Occurrence(
                CODE, scope, connection.start_ns, connection.last_ns, frames, (sign, step),
                _no_connection, "unreachable", costly=False,
            )  # fmt: skip


def _no_connection(group: Group[tuple[Sign, Step]]) -> Words:
    sign, step = group.items[0]
    how = "was refused" if step.name == "RST" else "got no answer"
    return Words(
        f"The {server(sign)} tried to connect to the client's callback address, {sign.text} port"
        f" {sign.subject}, and {how}. The client works on, without delegations.",
        "client" if step.name == "RST" else None,
        next_check="Open nfs.callback_tcpport in the client's firewall, or mount with vers=4.1.",
    )


def _copies(facts: Facts) -> Iterator[Occurrence[Copy]]:
    for copy in logged(facts, Copy):
        if copy.over is not None or copy.complete is not None:  # or the client asked, and knows
            continue
        connection = copy.connection
        end_ns = facts.watched_until(connection)
        allowed_ns = COPY_NS + max(0, copy.length - copy.copied) * SECOND // SLOW_COPY_BPS
        due_ns = copy.advanced_ns + (allowed_ns if copy.length else COPY_OF_UNKNOWN_SIZE_NS)
        late = end_ns >= due_ns or copy.back_channel is False
        silence = Silence(connection, 1 - copy.call.side, copy.call.end_ns, end_ns)
        yield Occurrence(
            CODE, scope_of(copy), copy.call.end_ns, end_ns, copy.frames, copy, _no_offload,
            "copy" if late else "copy under way", costly=late, minor=not late, needs=(silence,),
        )  # fmt: skip


def _no_offload(group: Group[Copy]) -> Words:
    first = group.occurrences[0]
    copy, waited = first.about, duration(first.end_ns - first.start_ns)
    what = f"COPY of {size(copy.length)}" if copy.length else "COPY"
    said = f"The {server(copy)} took on a {what} to {name(copy.file)} and promised a CB_OFFLOAD"
    if first.minor:
        return Words(
            f"{said}, which had not come when the capture ended {waited} later.",
            None,
            "possible",
            severity="info",
            next_check="If the copy hangs, capture for longer.",
        )
    why = "; the session has no back channel" if copy.back_channel is False else ""
    return Words(
        f"{said}, which did not come in {waited}{why}.",
        "server",
        "likely",
        next_check="On the server, see whether the copy is still running and whether the client's"
        " callback state is UP (/proc/fs/nfsd/clients/*/info).",
    )
