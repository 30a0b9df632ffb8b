"""Calls that the service was slow to answer, did not answer, or refused."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from rdmatop.engine.facts import Facts, Refusals
from rdmatop.findings.incidents import Group, Occurrence, between, side_of, who
from rdmatop.findings.unanswered import UNDELIVERED, UNKNOWN, Waiting, unanswered
from rdmatop.model import labels
from rdmatop.model.call import ANSWERED, Call
from rdmatop.model.connection import Connection
from rdmatop.model.finding import Finding
from rdmatop.model.health import STALL_NS, Stall
from rdmatop.model.message import RECORD, SEND
from rdmatop.model.units import duration, plural, times

SECOND = 1_000_000_000
SLOW_NS = SECOND
# These wait for storage, or work through a whole file, by design.
SLOW_BY_NATURE_NS = {"COMMIT": 3 * SECOND} | dict.fromkeys(
    ("COPY", "CLONE", "ALLOCATE", "DEALLOCATE", "WRITE_SAME"), 30 * SECOND
)
UNANSWERED_NS = 5 * SECOND
NOT_RESPONDING = "nfs: server {} not responding, still trying"
TIMEOUT_NS = 60 * SECOND  # Linux logs nothing sooner

LOST_STATE = (
    "has lost the client's state",
    None,
    "Check whether it restarted, or the lease ran out.",
)
STALE = (
    "no longer knows a file handle",
    "Stale file handle",
    "Check whether the file was removed, or the export changed.",
)
LATER = (
    "keeps asking the client to try later",
    None,
    "Look for recalls of delegations, or offline data, on the server.",
)
FAULT = (
    "failed internally",
    "Input/output error",
    "Read the server's kernel log, and check its disks.",
)
FULL = "is out of space", "No space left on device", "Run df and df -i on the server."
# By status without its prefix: what it means, what programs report, and what to check.
SERVICE_ERRORS: dict[str, tuple[str, str | None, str]] = {
    "STALE": STALE, "BADHANDLE": STALE, "FHEXPIRED": STALE,
    "DELAY": LATER, "JUKEBOX": LATER,
    "GRACE": ("is in its grace period", None, "Find out why the NFS server restarted."),
    "BADSESSION": LOST_STATE, "DEADSESSION": LOST_STATE, "STALE_CLIENTID": LOST_STATE,
    "STALE_STATEID": LOST_STATE, "EXPIRED": LOST_STATE, "ADMIN_REVOKED": LOST_STATE,
    "SEQ_MISORDERED": ("disagrees about a session slot", None, "Look for interrupted calls."),
    "IO": FAULT, "SERVERFAULT": FAULT, "NOSPC": FULL,
    "DQUOT": ("enforces a quota", "Disk quota exceeded", "Run repquota on the server."),
}  # fmt: skip
# A few of these are routine.
PERSISTENT_ONLY = {"DELAY", "JUKEBOX", "SEQ_MISORDERED"}
PERSISTENT_COUNT = 3
PERSISTENT_NS = SECOND


def occurrences(facts: Facts) -> Iterator[Occurrence[Any]]:
    for call in facts.troubled:
        connection = facts.connections.get(call.connection)
        if connection is not None and _is_slow(call, facts):
            frames = [call.call_frame, call.reply_frame]
            span = (call.end_ns - call.server_ns(), call.end_ns)
            yield Occurrence(
                "slow-server",
                *between(connection),
                *span,
                frames,
                (call, connection),
                _slow,
                connection.role(1 - call.side),
            )
        if connection is not None and call.sent_ns - call.start_ns >= UNANSWERED_NS:
            frames = [step.first_frame for step in call.steps if step.kind in (SEND, RECORD)]
            span = (call.start_ns, call.sent_ns)
            yield Occurrence(
                "call-unanswered",
                *between(connection),
                *span,
                frames,
                call,
                _sent_again,
                "sent again",
            )
    for waiting in unanswered(facts):
        call = waiting.call
        if waiting.stage != UNKNOWN and waiting.waited_ns >= max(
            UNANSWERED_NS, SLOW_BY_NATURE_NS.get(call.operation, 0)
        ):
            span = (call.sent_ns, call.sent_ns + waiting.waited_ns)
            frames = [call.call_frame, call.steps[-1].last_frame]
            yield Occurrence(
                "call-unanswered", *between(waiting.connection), *span, frames, waiting, _unanswered
            )
    for connection in facts.connections.values():
        yield from _stalls(connection, facts)
    for refusals in facts.refusals.values():
        name = refusals.call.status.partition("ERR_")[2]
        persistent = (
            refusals.tally.count >= PERSISTENT_COUNT and refusals.longest_run_ns >= PERSISTENT_NS
        )
        if (
            refusals.call.protocol == "nfs"
            and name in SERVICE_ERRORS
            and (persistent or name not in PERSISTENT_ONLY)
        ):
            tally = refusals.tally
            yield Occurrence(
                "service-error", *between(refusals.connection), tally.start_ns, refusals.last_ns,
                tally.frames, refusals, _service_error, refusals.call.status, costly=False,
            )  # fmt: skip


def _is_slow(call: Call, facts: Facts) -> bool:
    if call.waits or call.interim:
        return False
    if call.state != ANSWERED or call.server_ns() < SLOW_BY_NATURE_NS.get(call.operation, SLOW_NS):
        return False
    # Across a break in the capture, the reply may be to a later sending of the call.
    return not any(g.start_ns < call.end_ns and g.end_ns > call.start_ns for g in facts.pauses)


def _slow(group: Group[tuple[Call, Connection]]) -> Finding:
    call, connection = max(group.items, key=lambda item: item[0].server_ns())
    what = labels.operation(call) + (f" of {call.file.label}" if call.file else "")
    clean = "with a clean network"
    if call.recovery_ns:
        clean = f"besides {duration(call.recovery_ns)} of resending"
    elif not connection.flawless():
        clean = "with no resend in the packets captured"
    others = len(group.items) - 1
    also = (
        f"; {plural(others, 'other call')} took {duration(SLOW_NS)} or more there" if others else ""
    )
    responder = 1 - call.side
    return Finding(
        "slow-server",
        "warning",
        "",
        f"One {what} spent {duration(call.server_ns())} inside the"
        f" {who(connection, responder)}, {clean}{also}.",
        side_of(connection, responder),
        "On that host, run iostat -x and look for nfsd threads in state D, or too few of them.",
        "likely",
        NOT_RESPONDING.format(labels.host(connection.server()))
        if call.latency_ns() >= TIMEOUT_NS
        else None,
        details={"server_ns": call.server_ns()},
    )


def _unanswered(group: Group[Waiting]) -> Finding:
    worst = max(group.items, key=lambda waiting: waiting.waited_ns)
    call, connection, responder = worst.call, worst.connection, 1 - worst.call.side
    stages = Counter(waiting.stage for waiting in group.items)
    others = len(group.items) - 1
    ending = "when its connection ended" if connection.over() else "and still has none"
    # Only an acknowledged call with its data in hand is surely the responder's to answer.
    blameless = worst.stage in (UNDELIVERED, "data partly moved")
    return Finding(
        "call-unanswered",
        "error",
        "",
        f"The {labels.operation(call)} (XID {labels.identifier(call)}) had no reply from the"
        f" {who(connection, responder)} for {duration(worst.waited_ns)} {ending}"
        f" (stage: {worst.stage})"
        + (f", nor had {plural(others, 'other call')}." if others else "."),
        None if blameless else side_of(connection, responder),
        "Check the path, and that the host is up." if blameless
        else "On that host, look for nfsd threads in state D (echo w >/proc/sysrq-trigger).",
        "likely" if connection.flawless() and group.facts.dropped <= 0 else "possible",
        NOT_RESPONDING.format(labels.host(connection.server())),
        details={"stages": dict(stages)},
    )  # fmt: skip


def _sent_again(group: Group[Call]) -> Finding:
    call = max(group.items, key=lambda each: each.sent_ns - each.start_ns)
    others = f", as did {plural(len(group.items) - 1, 'other call')}" if group.items[1:] else ""
    return Finding(
        "call-unanswered",
        "warning",
        "",
        f"The {labels.operation(call)} (XID {labels.identifier(call)}) went without a reply for"
        f" {duration(call.sent_ns - call.start_ns)} and had to be sent again{others}.",
        None,
        "Capture at the other end too, to see whether the call and its data arrived.",
        "likely",
    )


def _stalls(connection: Connection, facts: Facts) -> Iterator[Occurrence[Any]]:
    """A missed reply would look like a call that holds its credit, so holes rule this out."""
    credits = connection.credits
    if connection.holes or connection.one_way():
        return
    now_ns = connection.last_ns if connection.over() else facts.now_ns()
    for stall in [*credits.stalls, *filter(None, [credits.full])]:
        end_ns = stall.end_ns if stall.end_ns >= 0 else now_ns
        if end_ns - stall.start_ns >= STALL_NS:
            yield Occurrence(
                "credits-exhausted",
                *between(connection),
                stall.start_ns,
                end_ns,
                [stall.frame],
                (stall, connection),
                _credits,
            )


def _credits(group: Group[tuple[Stall, Connection]]) -> Finding:
    stall, connection = group.items[0]
    return Finding(
        "credits-exhausted",
        "warning",
        "",
        f"The client had used all {plural(stall.granted, 'credit')} and got no reply for"
        f" {duration(group.own_ns())}, so it could send the"
        f" {who(connection, 1 - connection.client_side)} nothing new.",
        "server",
        "Find out why the server holds these calls; sunrpc.svc_rdma.max_requests sets the credits.",
        "likely",
        details={"granted": stall.granted},
    )


def _service_error(group: Group[Refusals]) -> Finding:
    refusals = group.items[0]
    call, connection, count = refusals.call, refusals.connection, refusals.tally.count
    name = call.status.partition("ERR_")[2]
    meaning, log_text, check = SERVICE_ERRORS[name]
    what = labels.operation(call) + (f" of {call.file.label}" if call.file else "")
    return Finding(
        "service-error",
        "warning",
        "",
        f"The {who(connection, 1 - connection.client_side)} {meaning}: it answered {call.status}"
        f" {times(count)}, first to the {what}.",
        "server",
        check,
        log_text=log_text,
        count=count,
        time_lost_ns=refusals.longest_run_ns if name in ("DELAY", "JUKEBOX", "GRACE") else None,
    )
