"""The Overview, which is also the text report: the verdict first, then what the capture holds."""

from collections import Counter

from rdmatop.engine.facts import OperationTotals
from rdmatop.model import labels
from rdmatop.model.call import ANSWERED
from rdmatop.model.finding import Finding
from rdmatop.model.layout import column_widths, table_line
from rdmatop.model.node import Node
from rdmatop.model.screen import Column
from rdmatop.model.units import duration, plural, size
from rdmatop.views.connections import ConnectionsPane
from rdmatop.views.findings import explanation, finding_key, headline
from rdmatop.views.pane import DASH, Pane, Scene
from rdmatop.views.ports import PortsPane

SHOWN_ROWS = 20
SHOWN_FRAMES = 8
SHOWN_TRAFFIC = 8
OPERATION_COLUMNS = (
    Column("Protocol", 12, "", 3),
    Column("Operation", 14, "", stretch=True),
    Column("Calls", 7, "", right=True),
    Column("Errors", 6, "", 2, right=True),
    Column("Data", 8, "", 4, right=True),
    Column("p50", 7, "", 1, right=True),
    Column("p99", 7, "", 5, right=True),
    Column("Max", 7, "", 1, right=True),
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
    if facts.operations:
        nodes.append(_operations(list(facts.operations.values()), width))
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
    node.link, node.expanded = ("Findings", finding_key(finding)), True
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
        states = Counter(facts.call_states)
        states["in progress"] = facts.calls - states.total()
        parts = [f"{states[ANSWERED]:,} answered"]
        parts += [
            f"{count:,} {state}" for state, count in states.items() if count and state != ANSWERED
        ]
        lines.append(
            f"{plural(facts.calls, 'call')}: {', '.join(parts)}; {facts.failed_calls:,} failed"
        )
    if facts.other_traffic and facts.rdma_packets:
        common = Counter(facts.other_traffic).most_common(SHOWN_TRAFFIC)
        lines.append("Also: " + ", ".join(f"{name} ({count:,})" for name, count in common))
    return Node(
        f"Capture  {scene.source}", [Node(line) for line in lines], role="heading", expanded=True
    )


def _operations(operations: list[OperationTotals], width: int) -> Node:
    widths = column_widths(OPERATION_COLUMNS, width)
    lines = [
        Node(
            table_line([c.title for c in OPERATION_COLUMNS], OPERATION_COLUMNS, widths),
            role="muted",
        )
    ]
    for totals in sorted(operations, key=lambda each: -each.latencies.total):
        latencies = [totals.latencies.percentile(percent) for percent in (50, 99, 100)]
        cells = [
            labels.PROTOCOL_NAMES.get(totals.protocol, totals.protocol),
            totals.operation or "(unknown)",
            str(totals.count),
            str(totals.errors),
            size(totals.data_bytes) if totals.data_bytes else DASH,
            *(DASH if latency is None else duration(latency) for latency in latencies),
        ]
        lines.append(Node(table_line(cells, OPERATION_COLUMNS, widths)))
    return Node("Operations, by total time", lines, role="heading", expanded=True)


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
