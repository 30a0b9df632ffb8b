"""SDP and IPoIB connects that were refused or never answered, and SDP's fallback to TCP."""

from collections.abc import Iterator
from dataclasses import dataclass

from rdmatop.engine.facts import Facts
from rdmatop.findings.occurrence import Group, Occurrence, between, side_of, who
from rdmatop.model import labels
from rdmatop.model.connection import CONNECTING, FAILED, IPOIB, REFUSED, SDP, TCP, Connection, Step
from rdmatop.model.finding import Finding
from rdmatop.model.units import duration, plural, times
from rdmatop.wire import cm

ROUTINE_REJECTS = (cm.REJECT_STALE, *cm.REJECT_REDIRECTS)
# libsdp tries TCP within the same connect().
FALLBACK_NS = 2_000_000_000
CHECK_SERVER = (
    "On the server, check that the process has libsdp.so in LD_PRELOAD, and that libsdp.conf has"
    ' a "use both server" rule that matches it.'
)


@dataclass(frozen=True)
class Attempt:
    connection: Connection
    step: Step  # the REJ, or the message that nobody answered
    tcp: Connection | None = None  # to the same port, and accepted


def occurrences(facts: Facts) -> Iterator[Occurrence[Attempt]]:
    failed = [
        (connection, step)
        for connection in facts.connections.values()
        if connection.protocol in (SDP, IPOIB) and (step := _failing_step(connection))
    ]
    sockets = tcp_sockets(facts) if failed else {}
    for connection, step in failed:
        siblings = same_service(connection, sockets) if connection.protocol == SDP else []
        fallback = replacement(connection, siblings)
        attempt = Attempt(connection, step, fallback or next(iter(siblings), None))
        frames = [each.frame for each in connection.steps]
        if fallback is not None:
            code, describe = "tcp-fallback", _fallback
            frames += [each.frame for each in fallback.steps[:2]]
        elif step.name == "REJ":
            code, describe = "connect-refused", _refused
        else:
            code, describe = "connect-unanswered", _unanswered
        yield Occurrence(
            code, *between(connection), connection.start_ns, connection.last_ns, frames, attempt,
            describe, f"{connection.protocol} {step.detail or step.name}",
            minor=step.code in ROUTINE_REJECTS,
        )  # fmt: skip


def tcp_sockets(facts: Facts) -> dict[int, list[Connection]]:
    """The TCP connections that a server accepted, by its port."""
    sockets: dict[int, list[Connection]] = {}
    for each in facts.connections.values():
        answered = any(step.name == "SYN-ACK" for step in each.steps)
        if each.fabric == TCP and (answered or each.state not in (CONNECTING, REFUSED)):
            sockets.setdefault(each.server().port, []).append(each)
    return sockets


def same_service(sdp: Connection, sockets: dict[int, list[Connection]]) -> list[Connection]:
    """A snap length may have cut the addresses off the Hello, which leaves only the port."""
    return [
        tcp
        for tcp in sockets.get(sdp.server().port, [])
        if sdp.client().ip in (-1, tcp.client().host())
        and sdp.server().ip in (-1, tcp.server().host())
    ]


def replacement(sdp: Connection, siblings: list[Connection]) -> Connection | None:
    """The TCP connection that was opened as soon as this one had failed."""
    failed_ns = next((step.time_ns for step in sdp.steps if step.name == "REJ"), None)
    if failed_ns is None:
        return None
    soon = (tcp for tcp in siblings if 0 <= tcp.start_ns - failed_ns <= FALLBACK_NS)
    return next((tcp for tcp in soon if not tcp.inferred), None)


def _failing_step(connection: Connection) -> Step | None:
    steps = connection.steps
    if connection.state == REFUSED:
        return next((step for step in reversed(steps) if step.name == "REJ"), None)
    gave_up = connection.state == FAILED and any(s.code == cm.REJECT_TIMEOUT for s in steps)
    waits = [step for step in steps if step.name != "REJ"]
    if not waits or not (gave_up or connection.state == CONNECTING):
        return None
    repeated = len(waits) > 1 and waits[-2].name == waits[-1].name
    return waits[-1] if waits[-1].name in ("REQ", "REP") and (repeated or gave_up) else None


def _rejection(attempt: Attempt) -> str:
    connection, step = attempt.connection, attempt.step
    host, port = who(connection, step.side), connection.server().port
    if connection.protocol == IPOIB:
        return f"The {host} refused IPoIB's connected mode ({step.detail})"
    if step.code != cm.REJECT_NO_LISTENER:
        return f"The {host} refused SDP on port {port} ({step.detail})"
    if attempt.tcp is None:
        return f"Nothing listens for SDP on port {port} of the {host} ({step.detail})"
    return (
        f"The {host} listens on TCP only: it accepts TCP on port {port}, but rejected SDP"
        f" ({step.detail})"
    )


def _refused(group: Group[Attempt]) -> Finding:
    attempt = group.items[0]
    connection, step, count = attempt.connection, attempt.step, len(group.items)
    sdp = connection.protocol == SDP
    check = "Compare /sys/class/net/*/mode on the two hosts, and read their kernel logs."
    if sdp:
        check = (
            CHECK_SERVER if step.code == cm.REJECT_NO_LISTENER else "Read that host's kernel log."
        )
    return Finding(
        "connect-refused",
        "info" if group.occurrences[0].minor else "error" if sdp else "warning",
        "",
        _rejection(attempt) + (f", {times(count)}." if count > 1 else "."),
        side_of(connection, step.side),
        check,
        log_text="Connection refused" if sdp else None,
        frames=_with_tcp(group),
        details={"reason": step.code},
    )


def _with_tcp(group: Group[Attempt]) -> tuple[int, ...]:
    tcp, first = group.items[0].tcp, group.occurrences[0]
    return tuple(sorted([*first.frames, tcp.first_frame])) if tcp else ()


def _unanswered(group: Group[Attempt]) -> Finding:
    connection, step = group.items[0].connection, group.items[0].step
    sent = sum(s.name == step.name for each in group.items for s in each.connection.steps)
    what = labels.PROTOCOL_NAMES[connection.protocol]
    return Finding(
        "connect-unanswered",
        "error",
        "",
        f"The {who(connection, 1 - step.side)} never answered {plural(sent, f'{what} {step.name}')}"
        f" in {duration(group.own_ns())}.",
        None,
        "Check that the host is up, still has that LID, and shares the partition.",
        "likely",
        "Connection timed out",
    )


def _fallback(group: Group[Attempt]) -> Finding:
    attempt = group.items[0]
    rejected = attempt.step.name == "REJ"
    why = _rejection(attempt) if rejected else "The SDP connect went unanswered"
    return Finding(
        "tcp-fallback",
        "warning",
        "",
        f"{why}. The client then fell back to TCP, so the application saw no error but is not using"
        " SDP.",
        "server" if rejected else None,
        CHECK_SERVER,
        "likely",
        details={"reason": attempt.step.code if rejected else None},
    )
