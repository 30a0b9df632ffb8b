"""A new instance of a server, its grace period and the reclaims, as one incident."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from rdmatop.engine.facts import Facts
from rdmatop.findings import logs
from rdmatop.findings.occurrence import Group, Occurrence, Words
from rdmatop.findings.scope import by_hosts
from rdmatop.model.clock import SECOND
from rdmatop.model.connection import CONNECTING, REFUSED, Connection
from rdmatop.model.declare import dataclass
from rdmatop.model.finding import Confidence
from rdmatop.model.units import duration, listed, plural
from rdmatop.protocols.nfs.rules.common import scope_of, server, signs
from rdmatop.protocols.nfs.rules.instances import RESTART, Loss, losses
from rdmatop.protocols.nfs.state import events
from rdmatop.protocols.nfs.state.events import Event, Sign

CODE = "server-restarted"
FLAPPING = 3  # changes of the write verifier


@dataclass
class Restart:
    event: Event
    evidence: str
    confidence: Confidence
    noticed_ns: int
    loss: Loss | None = None


def occurrences(facts: Facts) -> Iterator[Occurrence[Restart]]:
    explained = []
    between = cache(lambda: by_hosts(facts.connections.values()))
    for loss in losses(facts):
        if loss.reason == RESTART:
            explained.append(loss.verifier)
            recovery, grace = loss.recovery, loss.grace
            others = between().get(recovery.connection.hosts(), [])
            # It went down at some time after it was last heard.
            start_ns = min(recovery.start_ns, (recovery.renewed or loss.first).time_ns)
            if recovery.renewed is None:
                start_ns = min(start_ns, _last_heard_ns(recovery, others, facts))
            end_ns = max(recovery.end_ns, grace.until_ns() if grace else 0)
            frames = recovery.frames + (grace.frames[:2] if grace else [])
            restart = Restart(recovery, loss.evidence, loss.confidence, loss.first.time_ns, loss)
            yield _occurrence(restart, start_ns, end_ns, frames, others)
    for sign in signs(facts, events.VERIFIER):
        if sign not in explained and not flaps(sign):
            sure: Confidence = "likely" if _reconnected(sign) else "possible"
            restart = Restart(sign, "its write verifier changed", sure, sign.end_ns)
            others = between().get(sign.connection.hosts(), [])
            start_ns = max(sign.expected, _last_heard_ns(sign, others, facts))
            frames = [sign.earlier_frame, *sign.frames]
            yield _occurrence(restart, start_ns, sign.end_ns, frames, others)


def flaps(sign: Sign) -> bool:
    """An instance never comes back, and a restart ends every connection."""
    back = sign.verifier is not None and sign.verifier.last_ns > sign.start_ns + SECOND
    return sign.count >= FLAPPING and (back or not _reconnected(sign))


def _reconnected(sign: Sign) -> bool:
    return sign.connection.start_ns > sign.expected


def _last_heard_ns(event: Event, others: list[Connection], facts: Facts) -> int:
    """When the connection before this one began to fail. `others` have the same hosts."""
    new = event.connection
    older = [
        each
        for each in others
        if each.calls and each.start_ns < new.start_ns
        and each.protocol == "nfs" and each.server().last_ns <= new.start_ns
    ]  # fmt: skip
    if not older:
        return event.start_ns
    old = max(older, key=lambda each: each.last_ns)
    resent = [
        call.start_ns for call in facts.troubled if old.id in (call.earlier_connections or ())
    ]
    return min([old.server().last_ns, *resent])


def _occurrence(
    restart: Restart, start_ns: int, end_ns: int, frames: list[int], others: list[Connection]
) -> Occurrence[Restart]:
    scope, new = scope_of(restart.event), restart.event.connection
    # A client connects only when it has a call to send, so it has waited since its first try.
    tries = [
        each.start_ns
        for each in others
        if start_ns <= each.start_ns < new.start_ns and each.state in (REFUSED, CONNECTING)
        and each.server().port == new.server().port
    ]  # fmt: skip
    lost = ((min(tries), new.start_ns),) if tries else ()
    return Occurrence(
        CODE, scope, start_ns, end_ns, frames, restart, _describe, costly=False, lost=lost
    )


def while_down(cause: Occurrence[Any], effect: Occurrence[Any]) -> float:
    """The effect began after the old instance was last heard, and before the new one was."""
    sure = cause.about.confidence != "possible"
    return float(sure and cause.start_ns - SECOND <= effect.start_ns <= cause.about.noticed_ns)


def _describe(group: Group[Restart]) -> Words:
    first = group.items[0]
    known = [each.loss for each in group.items if each.loss]
    said = f"The {server(first.event)} restarted or failed over: {first.evidence}"
    check = None
    if first.loss is None:
        said += ", so the client must send its uncommitted data again"
        if isinstance(first.event, Sign) and not _reconnected(first.event):
            said = (
                f"The {server(first.event)} changed its write verifier with no reconnect: it has"
                " restarted, or has dropped uncommitted data, which the client must send again"
            )
            check = "Read the server's log for a restart, a failover or an error in writing back."
    reclaims: dict[str, int] = {}
    for loss in known:
        for kind, count in loss.recovery.reclaims.items():
            reclaims[kind] = reclaims.get(kind, 0) + count
    if reclaims:
        who = "The client" if len({each.event.host for each in group.items}) == 1 else "Clients"
        said += f". {who} reclaimed {listed([plural(n, kind) for kind, n in reclaims.items()])}"
    graces = [loss.grace for loss in known if loss.grace]
    grace_ns = max((each.until_ns() - each.start_ns for each in graces), default=0)
    if graces:
        least = "" if all(each.over for each in graces) else "at least "
        said += f". Its grace period held up new opens and locks for {least}{duration(grace_ns)}"
    return Words(
        f"{said}.",
        "server",
        first.confidence,
        next_check=check,
        log_text=logs.kernel("-second grace period", "server") if graces else None,
        also_lost_ns=grace_ns,
        details={"reclaimed": reclaims, "grace_ns": grace_ns or None},
    )
