"""Connects that were refused, or never answered."""

from collections.abc import Iterator
from typing import Any

from rdmatop.engine.facts import MAX_FRAMES, Facts
from rdmatop.findings import diagnosis
from rdmatop.findings.occurrence import Group, Occurrence, Words, side_of, who
from rdmatop.findings.rules import sockets
from rdmatop.findings.rules.attempts import (
    ALIVE_NS,
    REFUSALS,
    failing_step,
    failure_code,
    heard_since,
    is_routine,
    ping_reply,
)
from rdmatop.findings.rules.reconnects import fallbacks, loops
from rdmatop.findings.scope import by_hosts, on
from rdmatop.model import labels
from rdmatop.model.connection import CONNECTING, IPOIB, REFUSED, SDP, Connection, Step
from rdmatop.model.units import duration, listed, plural, times
from rdmatop.wire import cm

CARRIERS = {"roce-v2": "on UDP 4791", "roce-v1": "on RoCE v1 (EtherType 0x8915)"}
ROCE_CHECK = "Check firewalls on the path, and that both ends use the same RoCE version and VLAN."
LID_CHECK = "Check that the host is up, still has that LID, and shares the partition."
# What their refusals mean is judged with the rest of the fabric.
FABRIC_PROTOCOLS = (IPOIB, SDP)
SHOWN_REASONS = 3

Attempt = tuple[Connection, Step]


def occurrences(facts: Facts) -> Iterator[Occurrence[Any]]:
    judged = [each for each in facts.connections.values() if each.protocol not in FABRIC_PROTOCOLS]
    suspects = {each.hosts() for each in judged if each.state == CONNECTING or each.troubled()}
    for connections in by_hosts([each for each in judged if each.hosts() in suspects]).values():
        connections.sort(key=lambda connection: connection.start_ns)
        rdma = [each for each in connections if _is_rdma(each, facts)]
        begun = [each for each in rdma if each.state not in (REFUSED, CONNECTING)]
        good_ns = max((each.start_ns for each in begun), default=0)
        failures = [found for each in rdma if (found := _failure(each, good_ns, facts)) is not None]
        yield from failures
        yield from sockets.failures(connections, facts)
        yield from loops([c for c in begun if not c.one_way() and not failing_step(c)], facts)
        yield from fallbacks(
            connections, [each for each in failures if not each.minor], rdma, facts
        )


def _is_rdma(connection: Connection, facts: Facts) -> bool:
    """An iWARP connect that TCP refuses never gets as far as saying that it is iWARP."""
    if connection.fabric == "tcp":
        port = connection.server().port
        return not connection.calls and diagnosis.tcp_port(port, facts) not in (None, port)
    return connection.transport not in ("UDP", "UD")


def _failure(connection: Connection, good_ns: int, facts: Facts) -> Occurrence[Attempt] | None:
    """`good_ns` is when the latest connect between these hosts succeeded."""
    step = failing_step(connection)
    if step is None:
        return None
    later = good_ns > connection.start_ns
    optional = later and connection.server().port in diagnosis.of(connection, facts).optional_ports
    return failed_connect(connection, step, is_routine(step, later) or optional)


def failed_connect(connection: Connection, step: Step, routine: bool) -> Occurrence[Attempt]:
    refused = step.name in REFUSALS
    lone = step.name == "REJ" and step.code < 0 and step is connection.steps[0]
    return Occurrence(
        failure_code(step),
        on(connection),
        connection.start_ns if refused else step.time_ns,
        step.time_ns if refused else connection.steps[-1].time_ns,
        [each.frame for each in connection.steps],
        (connection, step),
        _lone_reject if lone else _refused if refused else _unanswered,
        "lone REJ" if lone else (refused and step.detail) or step.name,
        minor=refused and routine,
    )


def _at_one_server(group: Group[Attempt]) -> list[Connection]:
    """The words name the first, though one client may have failed with several."""
    server = group.items[0][0].server().host()
    return [each for each, _ in group.items if each.server().host() == server]


def _refused(group: Group[Attempt]) -> Words:
    connection, step = group.items[0]
    port = connection.server().port
    service = (
        f"port {port}"
        if port >= 0
        else f"service ID {connection.service_id:#x}"
        if connection.service_id >= 0
        else "the service asked for"
    )
    if label := labels.label(connection, group.facts.labels):
        service += f" ({label})"
    refuser = who(connection, step.side)
    check = None
    if step.code == cm.REJECT_NO_LISTENER or step.name == "RST":
        said = f"Nothing listens for RDMA on {service} of the {refuser}"
        listener = diagnosis.of(connection, group.facts).listener
        more = f"; {listener}" if listener else ""
        check = f"On the server run rdma resource show cm_id{more}."
    else:
        why = step.detail or "rejected"
        protocols = diagnosis.every(group.facts)
        found = (each.rejection(*attempt) for attempt in group.items for each in protocols)
        if reasons := list(dict.fromkeys(filter(None, found)))[:SHOWN_REASONS]:
            why = "; ".join([why, *(reason for reason, _ in reasons)])
            check = " ".join(dict.fromkeys(each for _, each in reasons))
        if step.code == cm.REJECT_BAD_MTU:
            why += f"; the client asked for {connection.agreed_mtu}"
        said = f"The {refuser} would not connect on {service} ({why})"
    return Words(
        f"{said}: it refused {times(len(_at_one_server(group)))}.",
        side_of(connection, step.side),
        severity="info" if all(each.minor for each in group.occurrences) else "error",
        next_check=check,
        log_text=diagnosis.of(connection, group.facts).connect_refused,
        details={"reason": step.code if step.code >= 0 else None},
    )


def _lone_reject(group: Group[Attempt]) -> Words:
    """A client that gives up sends a REJ too. Only the reason or the REQ tells the two apart."""
    connection, step = group.items[0]
    return Words(
        f"The host {labels.host(connection.ends[step.side])} refused a connect, or gave up its own:"
        " the capture lacks the REQ, and cuts off the reason in the REJ.",
        None,
        "possible",
        next_check="Capture the connect again, with whole packets.",
        details={"reason": None},
    )


def _unanswered(group: Group[Attempt]) -> Words:
    connection, step = group.items[0]
    target = connection.ends[1 - step.side]
    sent = sum(
        each.name == step.name for attempt in _at_one_server(group) for each in attempt.steps
    )
    carrier = CARRIERS.get(
        connection.fabric, f"on port {target.port}" if step.name == "SYN" else "over the CM"
    )
    working = {
        other.fabric
        for other in group.facts.connections.values()
        if other.fabric != connection.fabric and _is_rdma(other, group.facts)
        and not other.one_way() and heard_since(other, target.host(), step.time_ns - ALIVE_NS)
    }  # fmt: skip
    what = step.name
    if connection.protocol in FABRIC_PROTOCOLS:
        what = f"{labels.PROTOCOL_NAMES[connection.protocol]} {what}"
    frames = [frame for each in group.occurrences for frame in each.frames]
    alive = ""
    if working:
        names = listed([labels.FABRIC_NAMES[fabric] for fabric in sorted(working)])
        alive = f"; the host talks {names}, but does not answer {carrier}"
    elif ping := ping_reply(connection, step, group.facts):
        alive = f"; the host answers ping, but not {carrier}"
        frames = [ping, *frames]
    return Words(
        f"The {who(connection, 1 - step.side)} never answered {plural(sent, what)} in"
        f" {duration(group.own_ns())}{alive}.",
        "network" if alive else None,
        "likely",
        next_check=ROCE_CHECK
        if connection.fabric in CARRIERS
        else LID_CHECK
        if connection.protocol in FABRIC_PROTOCOLS
        else None,
        log_text=None
        if connection.protocol in FABRIC_PROTOCOLS
        else diagnosis.of(connection, group.facts).connect_unanswered,
        frames=tuple(sorted(frames)[: 2 * MAX_FRAMES]),
    )
