"""What changed underneath the connections: links, LIDs and the master subnet manager."""

from collections.abc import Iterator
from typing import Any

from rdmatop.engine.fabric.facts import NEW_LID, NEW_MASTER, REREGISTER, Change, FabricFacts, Query
from rdmatop.engine.facts import Facts
from rdmatop.findings.fabric.states import name
from rdmatop.findings.occurrence import Group, Occurrence
from rdmatop.model.address import LID, to_text
from rdmatop.model.finding import Finding
from rdmatop.model.units import duration, times
from rdmatop.wire import mad
from rdmatop.wire.ipoib import is_broadcast_group

CHECKS = {
    NEW_MASTER: "Read both subnet managers' logs for the reason of the handover.",
    NEW_LID: "If that host is unreachable, its peers may still hold a path to the old LID.",
    REREGISTER: "See whether the subnet manager restarted at that time.",
}
REJOINED = "rejoin"
BURST_HOSTS = 3
BURST_NS = 2_000_000_000
CHECK_LINK = "Run ibqueryerrors and iblinkinfo, and look at that port's cable."


def occurrences(facts: Facts) -> Iterator[Occurrence[Any]]:
    fabric = facts.fabric
    yield from _join_bursts(fabric)
    for change in fabric.changes:
        trap = change.notice.trap if change.notice else -1
        # Reboots and sweeps are routine.
        grave = change.kind == NEW_MASTER or trap in mad.LINK_FAULTS
        yield Occurrence(
            "fabric-changed", _subject(fabric, change), frozenset(), change.time_ns, change.time_ns,
            [change.frame], change, _changed, f"trap {trap}" if change.notice else change.kind,
            costly=False, minor=not grave,
        )  # fmt: skip


def _join_bursts(fabric: FabricFacts) -> Iterator[Occurrence[list[Query]]]:
    """Only a capture near the subnet manager shows several hosts' joins."""
    joins = [
        query
        for (_, _, group), queries in fabric.queries.items()
        for query in queries
        if query.method == mad.SET and query.granted() and is_broadcast_group(group)
    ]
    bursts: list[list[Query]] = []
    for query in sorted(joins, key=Query.end_ns):
        if not bursts or query.end_ns() - bursts[-1][0].end_ns() > BURST_NS:
            bursts.append([])
        bursts[-1].append(query)
    for burst in bursts:
        if len({query.lid for query in burst}) >= BURST_HOSTS:
            yield Occurrence(
                "fabric-changed", "the subnet manager", frozenset(), burst[0].start_ns,
                burst[-1].end_ns(), [query.frames()[0] for query in burst], burst, _rejoined,
                REJOINED, costly=False, minor=True,
            )  # fmt: skip


def _rejoined(group: Group[list[Query]]) -> Finding:
    hosts = len({query.lid for burst in group.items for query in burst})
    return Finding(
        "fabric-changed",
        "info",
        "",
        f"{hosts:,} hosts joined the broadcast group within {duration(group.own_ns())}, as they do"
        " after the subnet manager restarts.",
        "subnet-manager",
        CHECKS[REREGISTER],
        "possible",
    )


def _subject(fabric: FabricFacts, change: Change) -> str:
    notice = change.notice
    if notice is None:
        return name(fabric, change.port) if change.kind == NEW_LID else "the subnet manager"
    if notice.gid >= 0 or notice.lid <= 0:
        return name(fabric, notice.gid)
    return name(fabric, LID | notice.lid) + (f" port {notice.port}" if notice.port > 0 else "")


def change_text(fabric: FabricFacts, change: Change) -> str:
    subject = _subject(fabric, change)
    if change.notice is not None:
        return f"The subnet reported {mad.trap_text(change.notice.trap)}, for {subject}"
    if change.kind == REREGISTER:
        return f"The subnet manager told {name(fabric, change.new)} to join its groups again"
    if change.guid >= 0:
        return f"The master subnet manager changed to GUID {change.guid:#018x}"
    who = subject if change.kind == NEW_LID else "The master subnet manager"
    return f"{who} moved from {to_text(change.old)} to {to_text(change.new)}"


def _changed(group: Group[Change]) -> Finding:
    change, count = group.items[-1], len(group.items)
    again = f"; such a change came {times(count)}" if count > 1 else ""
    return Finding(
        "fabric-changed",
        "info" if group.occurrences[0].minor else "warning",
        "",
        f"{change_text(group.facts.fabric, change)}{again}.",
        "subnet-manager" if change.kind in (NEW_MASTER, REREGISTER) else "network",
        CHECKS.get(change.kind, CHECK_LINK),
    )
