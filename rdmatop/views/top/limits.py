"""What holds a row's work back. Only the workloads of the rows that are shown get judged."""

from collections import Counter

from rdmatop.findings.scope import by_hosts
from rdmatop.model.bottleneck import Bottleneck
from rdmatop.model.top import Span
from rdmatop.performance.bottlenecks import judge_workload
from rdmatop.views.pane import DASH
from rdmatop.views.scene import Scene

SHORT = {
    "application": "app", "round-trip": "rtt", "bandwidth": "link", "other-traffic": "others",
    "flow-control": "flow", "stable-writes": "stable",
}  # fmt: skip
ROLES = {
    "application": "muted", "unknown": "muted", "round-trip": "trip", "bandwidth": "data",
    "other-traffic": "data", "loss": "stalled", "flow-control": "stalled", "server": "server",
    "stable-writes": "server",
}  # fmt: skip
Key = tuple[int, int, str]  # a workload's


class Limits:
    def __init__(self, scene: Scene, after_ns: int) -> None:
        self._scene, self._after_ns = scene, after_ns
        self._members = by_hosts(scene.facts.connections.values())
        self._judged: dict[Key, Bottleneck | None] = {}

    def of(self, connections: dict[int, int]) -> Bottleneck | None:
        """Of the workload that made most of these calls, which come counted by connection."""
        calls: Counter[Key] = Counter()
        for number, count in connections.items():
            if each := self._scene.facts.connections.get(number):
                calls[each.client().host(), each.server().host(), each.protocol] += count
        key = max(calls, key=calls.__getitem__, default=None)
        if key is None or 2 * calls[key] <= sum(connections.values()):
            return None
        if key not in self._judged:
            self._judged[key] = self._judge(key)
        return self._judged[key]

    def _judge(self, key: Key) -> Bottleneck | None:
        """The stretch that has most of the window's calls."""
        scene, workload = self._scene, self._scene.facts.workloads.table.get(key)
        if workload is None:
            return None

        def calls(each: Bottleneck) -> float:
            inside_ns = each.end_ns - max(each.start_ns, self._after_ns)
            return each.calls * inside_ns / max(1, each.end_ns - each.start_ns)

        members = self._members.get(frozenset([key[0], key[1]]), [])
        judged = judge_workload(workload, members, scene.facts, scene.coverage)
        return max(
            (j.bottleneck for j in judged if calls(j.bottleneck) > 0), key=calls, default=None
        )


def limit_cell(bottleneck: Bottleneck | None, short: bool) -> Span:
    if bottleneck is None:
        return DASH, "muted"
    limit = bottleneck.limit
    doubt = "?" if bottleneck.confidence == "possible" and limit != "unknown" else ""
    return (SHORT.get(limit, limit) if short else limit) + doubt, ROLES.get(limit, "")
