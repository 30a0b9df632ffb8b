"""Lossless Ethernet gone wrong: pauses, traffic classes and congestion control."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from rdmatop.engine.ethernet import KEPT_RUN_NS, SLOWEST_GBPS, Pauser, Run
from rdmatop.engine.facts import Facts
from rdmatop.findings import logs
from rdmatop.findings.occurrence import Group, Occurrence, Silence, Words, side_of, who
from rdmatop.findings.scope import ANY, Scope, on
from rdmatop.findings.subjects import paused
from rdmatop.model.connection import Connection
from rdmatop.model.finding import Side
from rdmatop.model.health import RNR, TIMEOUT, Burst
from rdmatop.model.units import duration, plural, size
from rdmatop.wire.dcb import WHOLE_LINK

STORM_NS = 100_000_000
FAST_GBPS = 100
SIGNALS = 20  # in one burst
BURST_NS = 10_000_000
THROTTLED = 0.5  # of the rate before
MAJORITY = 2  # other connections that must agree on a class
ROCE = ("roce-v1", "roce-v2")


def occurrences(facts: Facts) -> Iterator[Occurrence[Any]]:
    yield from _storms(facts)
    roce = [each for each in facts.connections.values() if each.fabric in ROCE]
    troubled = [each for each in roce if each.troubled()]
    if not troubled:
        return
    healthy = Counter(
        (c.server().host(), c.client().dscp)
        for c in roce
        if not c.episodes and c.client().dscp >= 0
    )
    for connection in troubled:
        losses = [
            episode
            for episode in connection.episodes
            if episode.cause != RNR and not episode.needless
        ]
        if losses and (misfit := _misfit(connection, facts, healthy)):
            span = (losses[0].start_ns, losses[-1].end_ns)
            frames = [facts.ethernet.lossless_frame, *losses[0].frames]
            yield Occurrence(
                "wrong-traffic-class",
                on(connection),
                *span,
                frames,
                misfit,
                _wrong_class,
                costly=False,
            )
        yield from _congestion(connection)


def _storms(facts: Facts) -> Iterator[Occurrence[Any]]:
    if not facts.ethernet.pausers:
        return
    stalls = [
        (e, on(c)) for c in facts.connections.values() for e in c.episodes if e.cause == TIMEOUT
    ]
    for (sender, priority), pauser in facts.ethernet.pausers.items():
        scope = Scope(mac=sender, priority=ANY if priority == WHOLE_LINK else priority)
        for run in pauser.runs:
            length = run.end_ns - run.start_ns
            stalling = length >= KEPT_RUN_NS and any(
                e.start_ns < run.end_ns and e.end_ns > run.start_ns and scope.shared_with(theirs)
                for e, theirs in stalls
            )
            if length >= STORM_NS or stalling:
                frames = [run.first_frame, run.last_frame]
                yield Occurrence(
                    "pause-storm",
                    scope,
                    run.start_ns,
                    run.end_ns,
                    frames,
                    (pauser, run),
                    _storm,
                )


def _storm(group: Group[tuple[Pauser, Run]]) -> Words:
    pauser, run = max(group.items, key=lambda item: item[1].end_ns - item[1].start_ns)
    facts, scope = group.facts, group.occurrences[0].scope
    share = min(1.0, pauser.paused_ns() / max(1, facts.now_ns() - facts.start_ns))
    sure = bool(facts.ethernet.gbps) or run.unbroken_gbps >= FAST_GBPS
    assumed = (
        ""
        if sure
        else f", if the link is no faster than {max(SLOWEST_GBPS, run.unbroken_gbps):.0f} Gb/s"
    )
    return Words(
        f"The port {scope.mac.hex(':')} paused {paused(scope)} for"
        f" {duration(run.end_ns - run.start_ns)} without a break, and for {share:.0%} of the"
        f" capture{assumed}.",
        "network",
        "likely" if sure else "possible",
        details={"share": share, "frames": run.frames},
    )


def _misfit(
    connection: Connection, facts: Facts, healthy: Counter[tuple[int, int]]
) -> tuple[str, Side | None] | None:
    """How a connection's class stands out. Captures lose tags, so a missing one is no sign."""
    lossless = facts.ethernet.lossless
    for side, end in enumerate(connection.ends):
        if lossless and end.priority >= 0 and end.priority not in lossless:
            names = ", ".join(map(str, lossless))
            said = f"The {who(connection, side)} sends RDMA with priority {end.priority}"
            return f"{said} while LLDP names {names} as lossless", side_of(connection, side)
    client, server = connection.client(), connection.server()
    for name, ours, theirs in (
        ("DSCP", client.dscp, server.dscp),
        ("priority", client.priority, server.priority),
    ):
        if min(ours, theirs) >= 0 and ours != theirs:
            return f"The client sends RDMA with {name} {ours} and the server with {theirs}", None
    if client.dscp >= 0 and not healthy[server.host(), client.dscp]:
        for dscp in range(64):
            if healthy[server.host(), dscp] >= MAJORITY:
                return (
                    f"It has DSCP {client.dscp} where the server's healthy connections have {dscp}",
                    "client",
                )
    return None


def _wrong_class(group: Group[tuple[str, Side | None]]) -> Words:
    said, side = group.items[0]
    return Words(
        f"{said}, and packets are being lost.",
        side,
        "possible",
    )


def _congestion(connection: Connection) -> Iterator[Occurrence[Any]]:
    for side, sender in enumerate(connection.ends):
        if not (sender.notified.bursts or sender.marked.bursts):
            continue
        throttling = [b for b in sender.notified.bursts if b.rate() < THROTTLED * b.rate_before]
        # A receiver whose ACKs are captured would have its CNPs captured too.
        ignored = (
            sender.marked.bursts
            if connection.ends[1 - side].acks and not sender.notified.count
            else []
        )
        for bursts, describe, kind in (
            (throttling, _throttled, "throttling"),
            (ignored, _unheeded, "no CNPs"),
        ):
            for burst in bursts:
                if burst.count >= SIGNALS and burst.end_ns - burst.start_ns >= BURST_NS:
                    frames = [burst.first_frame, burst.last_frame]
                    yield Occurrence(
                        "congestion",
                        on(connection),
                        burst.start_ns,
                        burst.end_ns,
                        frames,
                        (connection, side, burst),
                        describe,
                        kind,
                        costly=False,
                        needs=() if bursts is throttling else (_no_cnps(connection, side, burst),),
                    )


def _no_cnps(connection: Connection, side: int, burst: Burst) -> Silence:
    """Adapters send at most one CNP in a while, however many packets are marked."""
    return Silence(connection, 1 - side, burst.start_ns, burst.end_ns, burst.count // 2)


def _throttled(group: Group[tuple[Connection, int, Burst]]) -> Words:
    connection, side, burst = max(group.items, key=lambda item: item[2].count)
    return Words(
        f"The {who(connection, side)} got {plural(burst.count, 'CNP')} in"
        f" {duration(burst.end_ns - burst.start_ns)}, and slowed from"
        f" {size(burst.rate_before * 1e9)}/s to {size(burst.rate() * 1e9)}/s.",
        "network",
        "likely",
        log_text=logs.counters(group.facts, connection.role(side), "cnps_handled"),
    )


def _unheeded(group: Group[tuple[Connection, int, Burst]]) -> Words:
    connection, side, _ = group.items[0]
    where = "with its vendor's tool"
    if logs.driver(group.facts) in ("mlx5", None):
        where += " (NVIDIA's own driver, but not Linux's, has ecn/roce_np/enable in sysfs)"
    marks = sum(burst.count for _, _, burst in group.items)
    return Words(
        f"Switches marked {plural(marks, 'packet')} as congested, and the"
        f" {who(connection, 1 - side)} sent no CNP, so congestion control is not working.",
        side_of(connection, 1 - side),
        "likely",
        next_check=f"Check that ECN is on for this priority on the receiver, {where}.",
        log_text=logs.counters(group.facts, connection.role(1 - side), "ecn_marks"),
    )
