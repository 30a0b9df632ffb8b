"""Opens, locks and delegations that were revoked, or not reclaimed."""

from collections.abc import Iterator
from typing import Any

from rdmatop.engine.facts import Facts
from rdmatop.findings.occurrence import Group, Occurrence, Silence, Words
from rdmatop.model.address import to_text
from rdmatop.model.call import File
from rdmatop.model.clock import SECOND
from rdmatop.model.declare import dataclass
from rdmatop.model.finding import Side
from rdmatop.model.units import duration, listed
from rdmatop.protocols.nfs.rules import instances
from rdmatop.protocols.nfs.rules.common import client, grouped, name, names, scope_of, server
from rdmatop.protocols.nfs.rules.instances import Loss
from rdmatop.protocols.nfs.state.held import DELEGATION, LAYOUT, LOCK, OPEN, UNSEEN

CODE = "state-lost"
ORDER = (LOCK, UNSEEN, DELEGATION, LAYOUT, OPEN)
WHOLESALE = ("EXPIRED", "EXPIRED_ALL_STATE_REVOKED", "STALE_CLIENTID")
CHECKS = {
    instances.RESTART: "Check that the server's record of its clients survives a restart (nfsdcld,"
    " or statd's sm directory), and that the client was back within the grace period.",
    instances.NAMESAKE: "Give each client its own host name, or set nfs.nfs4_unique_id.",
    instances.ADMIN: "Find out who revoked it on the server, or withdrew the export.",
    instances.RECALL: "Find out why the client did not return it when it was recalled.",
}


@dataclass
class Lost:
    loss: Loss
    items: list[tuple[str, File | None]]  # kinds, and their files
    inferred: bool = False  # from a reclaim that the capture does not hold


def occurrences(facts: Facts) -> Iterator[Occurrence[Lost]]:
    for loss in instances.losses(facts):
        recovery = loss.recovery
        items = [(kind, file) for kind, file, _ in recovery.denied]
        needs: tuple[Silence, ...] = ()
        if loss.reason != instances.RESTART:
            items += [(grant.kind, grant.file) for grant in recovery.refused]
            if any(sign in WHOLESALE for sign in recovery.signs):
                items += [(grant.kind, grant.file) for grant in recovery.held]
        elif not items and recovery.over is not None:
            items = [(LOCK, grant.file) for grant in loss.unreclaimed()]
            connection = recovery.connection
            span = (loss.first.time_ns, recovery.over.time_ns)
            needs = tuple(Silence(connection, side, *span) for side in (0, 1))
        if items or loss.reason not in ("", instances.RESTART):
            marks = [recovery.renewed, *(g.granted for g in recovery.held[:2] if g.kind == LOCK)]
            frames = [mark.frame for mark in marks if mark] + recovery.frames
            yield Occurrence(
                CODE, scope_of(recovery), loss.first.time_ns, recovery.end_ns, frames,
                Lost(loss, items, bool(needs)), _describe, loss.reason, costly=False, needs=needs,
            )  # fmt: skip


def outlasted(cause: Occurrence[Any], effect: Occurrence[Any]) -> float:
    """The trouble fell between the lease's last renewal and the news that it had run out."""
    loss: Loss = effect.about.loss
    renewed, lease_ns = loss.recovery.renewed, loss.recovery.server.lease_ns
    if loss.reason != instances.LEASE or cause.despite_path or cause.start_ns > effect.start_ns:
        return 0.0
    if renewed is not None and (
        cause.end_ns + SECOND < renewed.time_ns or loss.silence_ns < lease_ns
    ):
        return 0.0
    return float(cause.fatal or 2 * (cause.end_ns - cause.start_ns) >= loss.least_silence_ns)


def _what(group: Group[Lost]) -> str:
    by_kind = grouped((item for each in group.items for item in each.items), lambda item: item[0])
    # Linux opens a file again by itself, so beside a lock an open is not worth naming.
    kinds = [kind for kind in ORDER if kind in by_kind and (kind != OPEN or LOCK not in by_kind)]
    parts = []
    for kind in kinds:
        files = [file for _, file in by_kind[kind]]
        several = len(set(map(name, files))) > 1 and kind != UNSEEN
        parts.append(f"its {kind}{'s' * several} {'of' if kind == OPEN else 'on'} {names(files)}")
    return listed(parts) if parts else "whatever it had open or locked"


def _describe(group: Group[Lost]) -> Words:
    first = group.items[0]
    recovery, what = first.loss.recovery, _what(group)
    why, side = _why(first, group.occurrences[0].cause is not None)
    locks = [file for each in group.items for kind, file in each.items if kind == LOCK]
    log_text = ": lost "
    if recovery.call.protocol != "nfs":
        log_text = "lockd: failed to reclaim lock"
    return Words(
        f"The {client(recovery)} lost {what}: {why}.",
        side,
        "likely" if first.inferred else first.loss.confidence,
        severity="error" if locks else None,
        next_check=CHECKS.get(first.loss.reason),
        log_text=log_text if locks else None,
        upshot=f"The client lost {what}"
        + (", as its lease ran out." if first.loss.reason == instances.LEASE else "."),
        details={"locks": sorted(set(map(name, locks))), "reason": first.loss.reason or None},
    )


def _why(lost: Lost, has_cause: bool) -> tuple[str, Side | None]:
    loss, recovery = lost.loss, lost.loss.recovery
    answered = f"the {server(recovery)} answered {loss.evidence}"
    if loss.reason == instances.LEASE:
        lease_ns = recovery.server.lease_ns
        lease = f"{duration(lease_ns)} lease" if lease_ns > 0 else "lease"
        if 0 <= loss.silence_ns < lease_ns:
            ago = duration(loss.silence_ns)
            return f"{answered}, though the {lease} was renewed {ago} before", "server"
        silence = f" in {duration(loss.silence_ns)} without a renewal" * (loss.silence_ns > 0)
        return f"its {lease} ran out{silence}, and {answered}", "network" if has_cause else None
    if loss.reason == instances.NAMESAKE and loss.namesake is not None:
        sign = loss.namesake
        other = to_text(sign.subject if sign.host == recovery.host else sign.host)
        return (
            f'{other} also calls itself "{sign.text}", and the server takes them for one',
            "client",
        )
    if loss.reason == instances.ADMIN:
        return f"it was revoked on the server ({loss.evidence})", "server"
    if loss.reason == instances.RECALL:
        return f"the {server(recovery)} revoked it after a recall ({loss.evidence})", None
    if lost.inferred:
        return "it ended its reclaims without asking for it", "client"
    if not recovery.denied:
        said = f"the {server(recovery)} answered {next(iter(recovery.signs))}"
        return f"{said}, and no reclaim was seen", None
    return f"the {server(recovery)} refused its reclaim with {recovery.denied[0][2]}", "server"
