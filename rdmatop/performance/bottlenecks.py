"""One bottleneck for each steady stretch of each workload, as far as the capture can be trusted."""

from typing import Literal

from rdmatop.engine.facts import Facts
from rdmatop.findings.coverage import Coverage
from rdmatop.findings.scope import by_hosts
from rdmatop.model.bottleneck import Bottleneck, Evidence, Tuning
from rdmatop.model.connection import UNKNOWN, Connection
from rdmatop.model.declare import dataclass, replace
from rdmatop.model.lane import BULK_BYTES
from rdmatop.model.protocol import load
from rdmatop.model.stretch import Stretch
from rdmatop.model.workload import Workload
from rdmatop.performance import advice, limits, words, work
from rdmatop.performance.figures import Figures
from rdmatop.performance.limits import Ruling
from rdmatop.performance.steady import steady

TICKS = 8  # of the capture's clock that a call must last, to be divided
NEARER = 4  # times as close to one end as to the other


@dataclass(frozen=True)
class Judged:
    """A bottleneck, with the accounts that it was drawn from."""

    bottleneck: Bottleneck
    workload: Workload
    figures: Figures
    connections: list[Connection]  # that were open throughout, or that carried its calls
    tuning: Tuning


def judge_pace(
    facts: Facts, coverage: Coverage, shown: list[Connection] | None = None
) -> list[Judged]:
    """The one that covers most calls is first. `shown` narrows it to those that use these."""
    members = by_hosts(facts.connections.values())
    wanted = None if shown is None else {each.id for each in shown}
    judged = [
        each
        for workload in facts.workloads.table.values()
        for each in judge_workload(
            workload,
            members.get(frozenset([workload.client, workload.server]), []),
            facts,
            coverage,
        )
        if wanted is None or not wanted.isdisjoint(each.figures.stretch.connections)
    ]
    return sorted(judged, key=lambda each: (-each.bottleneck.calls, -each.figures.stretch.calls))


def judge_workload(
    workload: Workload, members: list[Connection], facts: Facts, coverage: Coverage
) -> list[Judged]:
    private, gbps = workload.protocol == UNKNOWN, facts.ethernet.gbps
    spec = facts.protocols.by_name(workload.protocol)
    tuning = load(spec.tuning, Tuning) if spec is not None and spec.tuning else Tuning()

    def limit_of(stretch: Stretch) -> str:
        return limits.rule(Figures(stretch, private), gbps).limit

    judged = []
    for stretch in steady(workload.stretches(), limit_of):
        f = Figures(stretch, private)
        used = [each for each in members if each.id in stretch.connections]
        if private and any(each.protocol != UNKNOWN for each in used):
            continue  # its first messages, before it was recognised
        ruling = _qualify(limits.rule(f, gbps), f, used, facts, coverage)
        services = {(each.fabric, each.server().port) for each in used}
        throughout = [
            each
            for each in members
            if (each.fabric, each.server().port) in services and _lasts(each, stretch)
        ]
        present = list(dict.fromkeys([*used, *throughout]))
        waste = work.waste(f, tuning, throughout)
        bottleneck = _word(workload, f, ruling, tuning, waste)
        judged.append(Judged(bottleneck, workload, f, present, tuning))
    return judged


def _lasts(connection: Connection, stretch: Stretch) -> bool:
    ended = connection.over() and connection.last_ns < stretch.end_ns - stretch.duration_ns() // 8
    return connection.start_ns <= stretch.start_ns + stretch.duration_ns() // 8 and not ended


def _qualify(
    ruling: Ruling, f: Figures, used: list[Connection], facts: Facts, coverage: Coverage
) -> Ruling:
    """A missed call passes for idleness, and a missed transfer for the server's time."""
    stretch = f.stretch
    if coverage.resolution_ns * TICKS > f.latency_ns:
        return limits.unknown("the capture's timestamps are too coarse for calls this short")
    blind = coverage.blind_ns(stretch.start_ns, stretch.end_ns) / f.duration_ns
    seen = min((coverage.seen(each) for each in used), default=coverage.seen()) * (1 - blind)
    damaged = 4 * stretch.damaged > stretch.calls  # in this stretch, however whole the rest is
    if ruling.limit == "application":
        seen = min(seen, coverage.seen())  # it may be busy on a connection that is not captured
        if damaged:
            return limits.unknown("the client seems idle, but the capture misses packets")
    if seen < 0.75:
        return limits.unknown(f"the capture holds only about {seen:.0%} of their packets")
    # What was cut off may have named a window, or shown that the data is sequential or stable.
    cut = 2 * stretch.cut > stretch.calls or (f.private and facts.snapped.count > 0)
    if cut and ruling.limit == "server" and f.stretch.up.own_bytes and not f.data_calls:
        return limits.unknown("the server takes the time, but the snap length hides over what")
    if cut and ruling.limit == "round-trip" and f.depth >= 1.5:
        return limits.unknown(
            "calls mostly travel, but the snap length hides what caps their number"
        )
    # Where the path was never seen idle, its own data's standing queue may pass for distance.
    queues = f.depth >= 1.5 and f.io_bytes >= BULK_BYTES and all(each.inferred for each in used)
    if queues and ruling.limit == "round-trip":
        return replace(ruling, sure=False)
    if seen < 0.98 or damaged or (cut and ruling.limit in ("round-trip", "server", "bandwidth")):
        return replace(ruling, sure=False)
    return ruling


def _word(
    workload: Workload, f: Figures, ruling: Ruling, tuning: Tuning, waste: list[str]
) -> Bottleneck:
    stretch = f.stretch
    if ruling.limit == "unknown":
        summary = f"{words.pace(f)}. The limit is unknown: {ruling.reason}."
    else:
        limited = f"{'' if ruling.sure else 'possibly '}limited by {advice.NAMES[ruling.limit]}"
        summary = f"{words.pace(f)}, {limited}: {ruling.reason}."
    measured = not stretch.unsure_far_ns and not stretch.unsure_near_ns and f.rtt_ns > 0
    evidence = Evidence(
        rtt_ns=f.rtt_ns if measured else None,
        rate_bps=round(ruling.rate_bps or f.bps(f.load.own_bytes)) or None,
        depth=round(f.depth, 1),
        io_bytes=f.io_bytes or None,
        server_ns=None if f.private else f.each(stretch.budget.server()),
        idle_ns=f.each(f.idle_ns),
        latency_ns=f.latency_ns,
        bytes_per_s=round(f.bytes_per_s()),
        calls_per_s=round(f.calls_per_s(), 1),
    )
    return Bottleneck(
        client=workload.names[0],
        server=workload.names[1],
        protocol=workload.protocol,
        start_ns=stretch.start_ns,
        end_ns=stretch.end_ns,
        calls=0 if f.private else stretch.calls,
        limit=ruling.limit,
        side=ruling.side,
        confidence="likely" if ruling.sure else "possible",
        summary=summary,
        frames=tuple(dict.fromkeys(filter(None, stretch.frames))),
        share=round(min(1.0, max(0.0, ruling.share)), 3),
        evidence=evidence,
        remedy=advice.remedy(ruling, f, tuning),
        gain=None if ruling.gain is None else round(ruling.gain, 1),
        outlook=advice.outlook(ruling, f),
        captured_at=vantage(stretch.near_ns, stretch.far_ns) if measured else None,
        workload=work.describe(f),
        waste=tuple(waste),
    )


def vantage(near_ns: int, far_ns: int) -> Literal["client", "server", "between"] | None:
    """Where the capture seems to have been taken, from its round trips to the two ends."""
    if near_ns <= 0 or far_ns <= 0:
        return None
    if near_ns * NEARER <= far_ns:
        return "client"
    return "server" if far_ns * NEARER <= near_ns else "between"
