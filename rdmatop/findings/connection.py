"""Connections that were refused, never answered, made again and again, or replaced by TCP."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from rdmatop.engine.facts import Facts
from rdmatop.findings.incidents import Group, Hosts, Occurrence, between, side_of, who
from rdmatop.model import labels
from rdmatop.model.connection import CONNECTING, FAILED, REFUSED, Connection, Step
from rdmatop.model.finding import Finding
from rdmatop.model.units import duration, listed, plural, size, times
from rdmatop.wire import cm
from rdmatop.wire.probe import PING

SECOND = 1_000_000_000
NO_LISTENER = 8
STALE = 10
REDIRECTS = (24, 25)
BAD_MTU = 26
CONSUMER = 28
NFS_RDMA_PORT = 20049
NVME_PORTS = (4420, 8009)
SMB_DIRECT_PORT = 5445
NVME_REJECTS = {
    1: "bad private data length", 2: "bad record format", 3: "bad queue ID", 4: "bad HSQSIZE",
    5: "bad HRQSIZE", 6: "no resources", 7: "bad IRD", 8: "bad ORD",
}  # fmt: skip
CARRIERS = {"roce-v2": "on UDP 4791", "roce-v1": "on RoCE v1 (EtherType 0x8915)"}
# Their connects are judged with the rest of the fabric.
FABRIC_PROTOCOLS = ("ipoib", "sdp")

LOOP_CONNECTIONS = 3
LOOP_PAUSE_NS = 300 * SECOND
FALLBACK_NS = 300 * SECOND
FALLBACK_BYTES = 64 * 1024
FALLBACK_PORTS = (445, 2049, 3260, 4420)

Attempt = tuple[Connection, Step]


def occurrences(facts: Facts) -> Iterator[Occurrence[Any]]:
    by_hosts: dict[Hosts, list[Connection]] = {}
    for connection in facts.connections.values():
        if connection.protocol not in FABRIC_PROTOCOLS:
            by_hosts.setdefault(connection.hosts(), []).append(connection)
    for connections in by_hosts.values():
        connections.sort(key=lambda connection: connection.start_ns)
        rdma = [each for each in connections if _is_rdma(each)]
        failures = [found for each in rdma if (found := _failure(each, rdma)) is not None]
        yield from failures
        yield from _loops(rdma)
        yield from _fallbacks(connections, [each for each in failures if not each.minor], rdma)


def _is_rdma(connection: Connection) -> bool:
    """An iWARP connect that TCP refuses never gets as far as saying that it is iWARP."""
    if connection.fabric == "tcp":
        return connection.server().port == NFS_RDMA_PORT and not connection.calls
    return connection.transport not in ("UDP", "UD")


def _failure(connection: Connection, siblings: list[Connection]) -> Occurrence[Attempt] | None:
    steps = connection.steps
    frames = [step.frame for step in steps]
    if connection.state == REFUSED:
        step = next(s for s in reversed(steps) if s.name in ("REJ", "RST", "MPA Reply"))
        routine = step.code in REDIRECTS or (
            (step.code == STALE or connection.server().port == SMB_DIRECT_PORT)
            and any(
                s.start_ns > connection.start_ns and s.state not in (REFUSED, CONNECTING)
                for s in siblings
            )
        )
        code = "mtu-mismatch" if step.code == BAD_MTU else "connect-refused"
        span = (connection.start_ns, step.time_ns)
        return Occurrence(
            code,
            *between(connection),
            *span,
            frames,
            (connection, step),
            _refused,
            step.detail or step.name,
            minor=routine,
        )
    first = _unanswered_step(connection)
    if first is None:
        return None
    span = (first.time_ns, steps[-1].time_ns)
    return Occurrence(
        "connect-unanswered",
        *between(connection),
        *span,
        frames,
        (connection, first),
        _unanswered,
        first.name,
    )


def _unanswered_step(connection: Connection) -> Step | None:
    """A sender that repeats itself, or gives up, got no answer, whichever way was captured."""
    steps = connection.steps
    timed_out = any(step.name == "REJ" and step.code == cm.REJECT_TIMEOUT for step in steps)
    if connection.state != CONNECTING and not timed_out:
        return None
    for name, answers in (("REP", ("RTU",)), ("REQ", ("REP", "MRA")), ("SYN", ("SYN-ACK",))):
        sent = [step for step in steps if step.name == name]
        if sent:
            answered = any(s.name in answers and s.frame > sent[-1].frame for s in steps)
            return sent[0] if (len(sent) > 1 or timed_out) and not answered else None
    return None


def _refused(group: Group[Attempt]) -> Finding:
    connection, step = group.items[0]
    port = connection.server().port
    service = (
        f"port {port}"
        if port >= 0
        else f"service ID {connection.service_id:#x}"
        if connection.service_id >= 0
        else "the service asked for"
    )
    refuser = who(connection, step.side)
    check = "Read that host's kernel log, and compare the two ends' settings."
    log_text = "RDMA_CM_EVENT_REJECTED" + (f", status {step.code}" if step.code >= 0 else "")
    if step.code == NO_LISTENER or step.name == "RST":
        said = f"Nothing listens for RDMA on {service} of the {refuser}"
        check = "On the server run rdma resource show cm_id; for NFS, cat /proc/fs/nfsd/portlist."
        log_text = "Connection refused"
    else:
        why = step.detail or "rejected"
        if step.code == CONSUMER and port in NVME_PORTS and len(step.data) >= 4:
            status = int.from_bytes(step.data[2:4], "little")
            why += f"; NVMe status {status}, {NVME_REJECTS.get(status, 'unknown')}"
        if step.code == BAD_MTU:
            why += f"; the client asked for {connection.agreed_mtu}"
            check = "Compare active_mtu in ibv_devinfo on the two hosts."
        said = f"The {refuser} would not connect on {service} ({why})"
    return Finding(
        group.occurrences[0].code,
        "info" if all(each.minor for each in group.occurrences) else "error",
        "",
        f"{said}: it refused {times(len(group.items))}.",
        side_of(connection, step.side),
        check,
        log_text=log_text,
        details={"reason": step.code if step.code >= 0 else None},
    )


def _unanswered(group: Group[Attempt]) -> Finding:
    connection, step = group.items[0]
    asker, target = connection.ends[step.side], connection.ends[1 - step.side]
    sent = sum(each.name == step.name for attempt, _ in group.items for each in attempt.steps)
    carrier = CARRIERS.get(
        connection.fabric, f"on port {target.port}" if step.name == "SYN" else "over the CM"
    )
    pings = group.facts.probes.get((PING, asker.host(), target.host()))
    working = {
        other.fabric
        for other in group.facts.connections.values()
        if _is_rdma(other) and other.fabric != connection.fabric and not other.one_way()
        and target.host() in other.hosts()
    }  # fmt: skip
    frames = [frame for each in group.occurrences for frame in each.frames]
    alive = ""
    if working:
        names = listed([labels.FABRIC_NAMES[fabric] for fabric in sorted(working)])
        alive = f"; the host talks {names}, but does not answer {carrier}"
    elif pings is not None and pings.replies.count:
        alive = f"; the host answers ping, but not {carrier}"
        frames = [pings.replies.frames[0], *frames]
    return Finding(
        "connect-unanswered",
        "error",
        "",
        f"The {who(connection, 1 - step.side)} never answered {plural(sent, step.name)} in"
        f" {duration(group.own_ns())}{alive}.",
        "network" if alive else None,
        "Check firewalls on the path, and that both ends use the same RoCE version and VLAN."
        if connection.fabric in CARRIERS
        else "Check that the host is up, and that nothing on the path drops these packets.",
        "likely",
        "Connection timed out (RDMA_CM_EVENT_UNREACHABLE, -110)",
        frames=tuple(sorted(frames)[:32]),
    )


def _broke(connection: Connection) -> bool:
    """Whether a connection that had worked ended for a fault, not for being idle or unmounted."""
    troubled = 0 <= connection.problem_ns >= connection.last_ns - SECOND
    stuck = any(not e.acknowledged and not e.moved_on for e in connection.episodes[-1:])
    return (
        connection.state == FAILED
        or connection.stranded > 0
        or (connection.over() and (troubled or stuck))
    )


def _loops(rdma: list[Connection]) -> Iterator[Occurrence[list[Connection]]]:
    """Connections that overlap are parallel, as with nconnect, and each has a chain of its own."""
    chains: list[list[Connection]] = []
    broken: list[list[Connection]] = []
    for connection in rdma:
        if connection.state in (REFUSED, CONNECTING) or _unanswered_step(connection):
            continue
        chain = next((each for each in broken if _succeeds(connection, each[-1])), None)
        if chain is None:
            chains.append(chain := [])
        else:
            broken.remove(chain)
        chain.append(connection)
        if _broke(connection):
            broken = [*broken[-64:], chain]
    for chain in chains:
        if len(chain) >= LOOP_CONNECTIONS:
            span = (_ended_ns(chain[0]), chain[-1].start_ns)
            frames = [connection.first_frame for connection in chain[1:]]
            yield Occurrence("reconnect-loop", *between(chain[-1]), *span, frames, chain, _loop)


def _ended_ns(connection: Connection) -> int:
    ends = ("NAK", "Terminate", "DREQ", "FIN", "RST")
    return next((s.time_ns for s in connection.steps if s.name in ends), connection.last_ns)


def _succeeds(new: Connection, old: Connection) -> bool:
    ports = {new.server().port, old.server().port} - {-1}
    return len(ports) <= 1 and 0 <= new.start_ns - _ended_ns(old) < LOOP_PAUSE_NS


def _loop(group: Group[list[Connection]]) -> Finding:
    first = group.items[0][0]
    reconnects = sum(len(chain) - 1 for chain in group.items)
    ender = next((s for s in first.steps if s.time_ns >= _ended_ns(first)), None)
    how = f"; the {first.role(ender.side)} ended the first with {ender.name}" if ender else ""
    down_ns = sum(b.start_ns - _ended_ns(a) for chain in group.items for a, b in pairwise(chain))
    call = max(group.resent, key=lambda each: each.sends, default=None)
    carried = ""
    if call is not None and call.sends >= LOOP_CONNECTIONS:
        carried = (
            f", and {labels.operation(call)} {labels.identifier(call)} was sent {times(call.sends)}"
        )
    return Finding(
        "reconnect-loop",
        "error",
        "",
        f"The client reconnected {times(reconnects)} in {duration(group.own_ns())}, with"
        f" {duration(down_ns)} between connections{how}{carried}.",
        None,
        "Open the first of these connections, and see what came just before its end.",
        "likely",
        "connect count rising on the xprt line of /proc/self/mountstats",
        reconnects,
    )


def _fallbacks(
    connections: list[Connection], failures: list[Occurrence[Attempt]], rdma: list[Connection]
) -> Iterator[Occurrence[Connection]]:
    failed_ns = [each.end_ns for each in failures] + [
        _ended_ns(c) for c in rdma if _broke(c) and c.over()
    ]
    for tcp in connections if failed_ns else []:
        bulk = sum(end.bytes for end in tcp.ends) >= FALLBACK_BYTES
        if (
            tcp.fabric != "tcp"
            or tcp.inferred
            or tcp.server().port not in FALLBACK_PORTS
            or not bulk
        ):
            continue
        # SMB starts on TCP, so what counts is that TCP was still in use after the failure.
        since = [ns for ns in failed_ns if tcp.start_ns - FALLBACK_NS < ns < tcp.last_ns]
        recovered = since and any(
            c.last_ns > max(since)
            and c.state not in (REFUSED, FAILED, CONNECTING)
            and not _broke(c)
            for c in rdma
        )
        if since and not recovered:
            yield Occurrence(
                "tcp-fallback",
                *between(tcp),
                max(since),
                tcp.last_ns,
                [tcp.first_frame],
                tcp,
                _fallback,
                costly=False,
            )


def _fallback(group: Group[Connection]) -> Finding:
    moved = size(sum(end.bytes for tcp in group.items for end in tcp.ends))
    return Finding(
        "tcp-fallback",
        "warning",
        "",
        f"After RDMA failed between these hosts, {moved} of storage traffic went over TCP port"
        f" {group.items[0].server().port} instead.",
        "client",
        "Look at proto= in /proc/mounts, or the transport in nvme list-subsys, on the client.",
        "likely",
    )
