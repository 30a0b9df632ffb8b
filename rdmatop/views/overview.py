"""The Overview, which is also the text report: the verdict first, then what the capture holds."""

from collections import Counter

from rdmatop.findings.unanswered import unanswered
from rdmatop.model.call import ANSWERED
from rdmatop.model.finding import Finding
from rdmatop.model.latency import Timings
from rdmatop.model.layout import column_widths, table_line
from rdmatop.model.node import Node
from rdmatop.model.screen import Column
from rdmatop.model.totals import OperationTotals
from rdmatop.model.units import duration, plural, size
from rdmatop.views.connections import ConnectionsPane
from rdmatop.views.detail.call import title
from rdmatop.views.detail.timings import timings_node
from rdmatop.views.fabric.pane import fabric_section
from rdmatop.views.findings import explanation, headline
from rdmatop.views.pane import DASH, Pane, Scene
from rdmatop.views.ports import PortsPane

SHOWN_ROWS = 20
STUCK_NS = 1_000_000_000
SHOWN_FRAMES = 8
SHOWN_TRAFFIC = 8
OPERATION_COLUMNS = (
    Column("Protocol", 8, "", 7),
    Column("Operation", 12, "", stretch=True),
    Column("Calls", 7, "", right=True),
    Column("Errors", 6, "", 2, right=True),
    Column("Data", 8, "", 4, right=True),
    Column("p50", 7, "", 1, right=True),
    Column("p99", 7, "", 5, right=True),
    Column("Max", 7, "", 1, right=True),
    Column("Xfer", 4, "", 6, right=True),
    Column("Srv", 4, "", 2, right=True),
    Column("Recov", 5, "", 6, right=True),
)
WIDEST_TABLE = 160


def overview(scene: Scene, width: int) -> list[Node]:
    width = min(width, WIDEST_TABLE) - 4
    facts = scene.facts
    nodes = [Node(notice.text, role="warning") for notice in facts.notices]
    nodes += [_finding(finding, scene) for finding in scene.findings if finding.at_least("warning")]
    if not any(finding.at_least("warning") for finding in scene.findings):
        nodes.append(Node(_all_clear(scene), role="heading"))
    nodes += [
        _finding(finding, scene) for finding in scene.findings if not finding.at_least("warning")
    ]
    nodes.append(_capture(scene))
    nodes += fabric_section(scene)
    nodes += _unanswered(scene)
    if facts.totals.operations:
        nodes.append(_operations(facts.totals.each_operation(), width, scene.history is not None))
    busiest = sorted(facts.connections.values(), key=lambda c: -c.ends[0].bytes - c.ends[1].bytes)
    nodes += _table(ConnectionsPane(scene), [str(each.id) for each in busiest], width)
    ports = PortsPane(scene)
    return nodes + _table(ports, ports.keys(), width)


def _all_clear(scene: Scene) -> str:
    if not scene.facts.packets:
        return "Waiting for packets." if scene.running else "No packets."
    return "No fault found" + (" so far." if scene.running else " in what the capture shows.")


def _finding(finding: Finding, scene: Scene) -> Node:
    node = headline(finding)
    node.link, node.expanded = ("Findings", finding.key), True
    node.children = explanation(finding) if finding.at_least("warning") else [Node(finding.summary)]
    if finding.frames and finding.at_least("warning"):
        more = ", …" if len(finding.frames) > SHOWN_FRAMES else ""
        frames = ", ".join(map(str, finding.frames[:SHOWN_FRAMES]))
        node.children.append(Node(f"Frames: {frames}{more}", role="muted"))
    node.children += [Node(f"Led to {each.code}: {each.summary}") for each in finding.consequences]
    for child in node.children:
        child.link = node.link
    return node


def _capture(scene: Scene) -> Node:
    facts = scene.facts
    dropped = "drops unknown" if facts.dropped < 0 else f"{facts.dropped:,} dropped"
    span = duration(facts.end_ns - facts.start_ns)
    lines = [f"{plural(facts.packets, 'packet')}, {size(facts.bytes)} in {span}; {dropped}"]
    if facts.calls:
        states = Counter({ANSWERED: facts.totals.answered, **facts.totals.states})
        states["in progress"] = facts.calls - states.total()
        parts = [f"{states[ANSWERED]:,} answered"]
        parts += [
            f"{count:,} {state}" for state, count in states.items() if count and state != ANSWERED
        ]
        lines.append(
            f"{plural(facts.calls, 'call')}: {', '.join(parts)}; {facts.totals.failed:,} failed"
        )
    if facts.other_traffic and facts.rdma_packets:
        common = Counter(facts.other_traffic).most_common(SHOWN_TRAFFIC)
        lines.append("Also: " + ", ".join(f"{name} ({count:,})" for name, count in common))
    return Node(
        f"Capture  {scene.source}", [Node(line) for line in lines], role="heading", expanded=True
    )


def _operations(operations: list[OperationTotals], width: int, folds: bool) -> Node:
    widths = column_widths(OPERATION_COLUMNS, width)
    lines = [
        Node(
            table_line([c.title for c in OPERATION_COLUMNS], OPERATION_COLUMNS, widths),
            role="muted",
        )
    ]
    for totals in sorted(operations, key=lambda each: -each.timings.latency.total):
        latencies = [totals.timings.latency.percentile(percent) for percent in (50, 99, 100)]
        cells = [
            totals.protocol.removeprefix("nfs-"),
            totals.operation or "(unknown)",
            str(totals.count),
            str(totals.errors),
            size(totals.data_bytes) if totals.data_bytes else DASH,
            *(DASH if latency is None else duration(latency) for latency in latencies),
            *_shares(totals.timings),
        ]
        detail = (
            [timings_node("", totals.timings)] if folds and totals.timings.latency.count else []
        )
        lines.append(Node(table_line(cells, OPERATION_COLUMNS, widths), detail))
    return Node("Operations, by total time", lines, role="heading", expanded=True)


def _shares(timings: Timings) -> list[str]:
    total = timings.latency.total
    return [f"{each.total / total:.0%}" if total else DASH for each in timings.phases().values()]


def _unanswered(scene: Scene) -> list[Node]:
    """While packets still come, a call that was only just sent is not worth listing."""
    stuck = [w for w in unanswered(scene.facts) if w.waited_ns >= STUCK_NS or not scene.running]
    lines = [
        Node(
            f"#{each.call.call_frame:<6} {title(each.call)}: {each.stage}",
            aside=duration(each.waited_ns),
            link=("Calls", str(each.call.serial)),
        )
        for each in stuck[:SHOWN_ROWS]
    ]
    heading = f"Unanswered calls ({len(stuck):,})"
    return [Node(heading, lines, role="heading", expanded=True)] if stuck else []


def _table(pane: Pane, keys: list[str], width: int) -> list[Node]:
    if not keys:
        return []
    widths = column_widths(pane.columns, width)
    lines = [Node(table_line([c.title for c in pane.columns], pane.columns, widths), role="muted")]
    for row in map(pane.row, keys[:SHOWN_ROWS]):
        lines.append(
            Node(
                table_line(row.cells, pane.columns, widths),
                role=row.role,
                link=(pane.name, row.key),
            )
        )
    if len(keys) > SHOWN_ROWS:
        lines.append(Node(f"and {len(keys) - SHOWN_ROWS:,} more", role="muted"))
    return [Node(pane.name, lines, role="heading", expanded=True)]
