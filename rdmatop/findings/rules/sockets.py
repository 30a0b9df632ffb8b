"""Connects to a storage service's own TCP port, or to one that it needs, that failed."""

from collections.abc import Iterator

from rdmatop.engine.facts import Facts
from rdmatop.findings import diagnosis, logs
from rdmatop.findings.occurrence import Group, Occurrence, Words, who
from rdmatop.findings.rules.attempts import failing_step, failure_code, heard_since, ping_reply
from rdmatop.findings.scope import on
from rdmatop.model.connection import CONNECTING, REFUSED, TCP, Connection, Step
from rdmatop.model.units import duration, plural, times

Attempt = tuple[Connection, Step, str]


def failures(connections: list[Connection], facts: Facts) -> Iterator[Occurrence[Attempt]]:
    """`connections` are those between two hosts."""
    served_ns = max((each.start_ns for each in connections if _serves(each, facts)), default=-1)
    for connection in connections:
        tcp = connection.fabric == TCP and not connection.calls and not connection.over_ipoib
        step = failing_step(connection) if tcp else None
        if step is not None and (service := _service(connection, facts)):
            # Clients try ports and versions in turn, and a refusal costs them no time.
            routine = step.name == "RST" and served_ns > connection.start_ns
            yield Occurrence(
                failure_code(step), on(connection), connection.start_ns,
                connection.steps[-1].time_ns, [each.frame for each in connection.steps],
                (connection, step, service), _describe, f"TCP {step.name}", minor=routine,
            )  # fmt: skip


def _serves(connection: Connection, facts: Facts) -> bool:
    spec = facts.protocols.by_name(connection.protocol)
    if spec is not None and connection.calls:
        return connection.protocol == spec.names[0].key
    listens = connection.server().port in facts.protocols.service_ports
    return listens and connection.state not in (CONNECTING, REFUSED)


def _service(connection: Connection, facts: Facts) -> str:
    server = connection.server()
    spec = facts.protocols.by_port(server.port)
    if spec is not None and server.port in spec.tcp_ports:
        return spec.names[0].title
    helpers = diagnosis.of(connection, facts).helper_services
    return facts.announced.get((server.address, server.port)) or helpers.get(server.port, "")


def _describe(group: Group[Attempt]) -> Words:
    connection, step, service = group.items[0]
    server = who(connection, 1 - connection.client_side)
    # The words name one port, though a client may have failed with several, or several servers.
    place = (connection.server().host(), connection.server().port)
    attempts = [c for c, _, _ in group.items if (c.server().host(), c.server().port) == place]
    port = f"TCP port {connection.server().port} ({service})"
    if step.name == "RST":
        return Words(
            f"Nothing listens on {port} of the {server}: it refused {times(len(attempts))}.",
            "server",
            severity="info" if all(each.minor for each in group.occurrences) else None,
            next_check="On the server, check that the service is running (ss -ltn).",
            log_text=logs.program("Connection refused"),
        )
    sent = sum(each.name == step.name for attempt in attempts for each in attempt.steps)
    hosts, silent = connection.hosts(), connection.server().host()
    alive = ping_reply(connection, step, group.facts) > 0 or any(
        other.hosts() == hosts and heard_since(other, silent, connection.start_ns)
        for other in group.facts.connections.values()
    )
    return Words(
        f"The {server} never answered {plural(sent, step.name)} to {port} in"
        f" {duration(group.own_ns())}{'; the host answers other traffic' * alive}.",
        "network" if alive else None,
        "likely",
        next_check="Check that the host is up, and that no firewall drops that port.",
        log_text=logs.program("Connection timed out"),
    )
