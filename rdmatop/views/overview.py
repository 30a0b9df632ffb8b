"""The Overview, which is also the text report: the verdict first, then what the capture holds."""

from collections import Counter

from rdmatop.model.finding import Finding
from rdmatop.model.layout import column_widths, table_line
from rdmatop.model.node import Node
from rdmatop.model.units import duration, plural, size
from rdmatop.views import rankings
from rdmatop.views.budgets import budget_node
from rdmatop.views.citing import cited_table, frames_text, saved_lines
from rdmatop.views.detail.timings import timings_node
from rdmatop.views.fabric.pane import fabric_section
from rdmatop.views.findings import explanation, grounds, headline, led_to
from rdmatop.views.passages import passages_section
from rdmatop.views.performance import budget_lines, pace_nodes
from rdmatop.views.plots import histogram_node, plots_node
from rdmatop.views.ports import PortsPane
from rdmatop.views.rankings import Table
from rdmatop.views.scene import Scene
from rdmatop.views.when import capture_period, onset, when

SHOWN_FINDINGS = 20  # on the screen
SHOWN_FRAMES = 8
SHOWN_TRAFFIC = 8
WIDEST_TABLE = 160
NARROW_TABLE = 104  # one with few columns


def overview(scene: Scene, width: int, plot_height: int = 2) -> list[Node]:
    width = min(width, WIDEST_TABLE) - 4
    alarms = [finding for finding in scene.findings if finding.at_least("warning")]
    notes = [finding for finding in scene.findings if not finding.at_least("warning")]
    nodes = [Node(notice.text, role="warning") for notice in scene.facts.notices]
    most = SHOWN_FINDINGS if scene.unfolds else len(scene.findings)
    nodes += [_finding(each, scene) for each in alarms[:most]] or [_no_alarm(scene)]
    nodes += [Node(line, role="warning") for line in scope(scene)]
    nodes += pace_nodes(scene)
    told = set() if alarms else {doubt.reason for doubt in scene.verdict.doubts}
    nodes += [_finding(each, scene, each.summary not in told) for each in notes[:most]]
    if left_out := len(alarms[most:]) + len(notes[most:]):
        nodes.append(Node(f"and {left_out:,} more in Findings", role="warning"))
    nodes += _section(
        "Unanswered calls", cited_table(rankings.unanswered_calls(scene), scene), width
    )
    nodes += passages_section(scene.facts) + fabric_section(scene)
    nodes += plots_node(scene, width, plot_height)
    lines = [Node(line) for line in capture_lines(scene)]
    nodes.append(Node(f"Capture  {scene.source}", lines, role="heading", expanded=True))
    nodes += _section(f"Connections, by bytes{_partial(scene)}", rankings.connections(scene), width)
    nodes += _operations(scene, min(width, NARROW_TABLE))
    statuses = cited_table(rankings.statuses(scene), scene, "First")
    nodes += _section("Statuses other than success", statuses, min(width, NARROW_TABLE))
    nodes += _section("Files, by total time", rankings.files(scene), min(width, NARROW_TABLE))
    nodes += histogram_node(scene.totals, width)
    nodes += _section("Slowest calls", cited_table(rankings.slowest_calls(scene), scene), width)
    ports = PortsPane(scene)
    return nodes + _section(ports.name, rankings.of_pane(ports, ports.keys()), width)


def all_clear(scene: Scene) -> str:
    if not scene.facts.packets:
        return "Waiting for packets." if scene.running else "No packets."
    if scene.verdict.doubts:
        return "Cannot tell whether there is a fault" + (" so far." if scene.running else ".")
    if scene.hidden_findings or scene.partial:
        return "No fault in what is shown."
    return "No fault found" + (" so far." if scene.running else " in what the capture shows.")


def doubt_lines(scene: Scene) -> list[str]:
    """Why the capture cannot tell, and what to capture instead."""
    doubts = scene.verdict.doubts if scene.facts.packets or not scene.running else ()
    remedies = dict.fromkeys(doubt.remedy for doubt in doubts)
    return [*(doubt.reason for doubt in doubts), *(f"Next: {remedy}" for remedy in remedies)]


def _no_alarm(scene: Scene) -> Node:
    lines = [Node(line) for line in doubt_lines(scene)] + _when(capture_period(scene), scene)
    return Node(all_clear(scene), lines, role="heading", expanded=True)


def _when(text: str, scene: Scene) -> list[Node]:
    """The screen has a clock of its own."""
    return [Node(f"When: {text}", role="muted")] if text and not scene.unfolds else []


def scope(scene: Scene) -> list[str]:
    """What --from, --to and --filter leave out."""
    facts, lines = scene.facts, []
    if facts.since_ns > facts.start_ns:
        late = ", which is after the end" if facts.since_ns > facts.now_ns() else ""
        lines.append(f"Shown from {scene.moment(facts.since_ns, 3)} on{late}.")
    if scene.partial and not scene.live:
        lines.append(f"Read only as far as {scene.moment(facts.now_ns(), 3)}.")
    if scene.selection is not None:
        lines.append(f"Filter: {scene.selection.text}.")
        lines += [*scene.selection.left_out(), "The plots show all traffic."]
    if scene.hidden_findings:
        lines.append(f"That hides {plural(scene.hidden_findings, 'finding')}.")
    return [" ".join(lines)] if lines else []


def _finding(finding: Finding, scene: Scene, with_summary: bool = True) -> Node:
    node = headline(finding)
    node.link, node.expanded = ("Findings", finding.key), True
    if finding.at_least("warning"):
        node.children = explanation(finding)
    elif with_summary:
        node.children = [Node(finding.summary)]
    node.children += _when(when(finding, scene), scene)
    if finding.frames and finding.at_least("warning"):
        frames = frames_text(finding, scene, SHOWN_FRAMES)
        node.children.append(Node(f"Frames: {frames}", role="muted"))
    for _, each in finding.chain():
        began = "" if scene.unfolds else onset(each, scene)
        text = f"{led_to(finding, each)}: {each.summary} {grounds(each)} {began}"
        node.children.append(Node(text.rstrip()))
    for child in node.children:
        child.link = node.link
    return node


def capture_lines(scene: Scene) -> list[str]:
    facts, totals = scene.facts, scene.totals
    dropped = "drops unknown" if facts.dropped < 0 else f"{facts.dropped:,} dropped"
    span = duration(facts.end_ns - facts.start_ns)
    packets = plural(facts.packets, "packet")
    packets += f" and {facts.skipped_packets:,} skipped" if facts.skips_data() else ""
    lines = [f"{packets}, {size(facts.bytes)} in {span}; {dropped}"]
    if held := scene.coverage.partial():
        lines.append(f"Partial: that is {held} of the traffic, so counts and rates are too low")
    if facts.calls:
        states = {**totals.states, "in progress": len(facts.open_calls)}
        parts = [f"{totals.answered:,} answered"]
        parts += [f"{count:,} {state}" for state, count in states.items() if count]
        calls = plural(totals.answered + sum(states.values()), "call")
        lines.append(f"{calls}: {', '.join(parts)}; {totals.failed:,} failed")
    if facts.other_traffic and facts.rdma_packets:
        common = Counter(facts.other_traffic).most_common(SHOWN_TRAFFIC)
        lines.append("Also: " + ", ".join(f"{name} ({count:,})" for name, count in common))
    return lines + saved_lines(scene)


def _partial(scene: Scene) -> str:
    return " (partial counts)" if scene.coverage.partial() else ""


def _operations(scene: Scene, width: int) -> list[Node]:
    """On the screen, each unfolds into its phases."""
    nodes = _section(
        f"Operations, by total time{_partial(scene)}", rankings.operations(scene), width
    )
    if nodes and scene.unfolds:
        for line, totals in zip(nodes[0].children[1:], rankings.by_total_time(scene), strict=True):
            if totals.timings.latency.count:
                budget = budget_node("All their time", totals.budget)
                line.children = [timings_node("", totals.timings), budget]
    elif nodes and (lines := budget_lines(scene)):
        nodes.append(
            Node("Where their time went", [*map(Node, lines)], role="heading", expanded=True)
        )
    return nodes


def _section(title: str, table: Table, width: int) -> list[Node]:
    if not table.rows:
        return []
    columns, widths = table.columns, column_widths(table.columns, width)
    lines = [Node(table_line([column.title for column in columns], columns, widths), role="muted")]
    for row in table.rows:
        link = (table.pane, row.key) if table.pane else None
        text = table_line(row.cells, columns, widths)
        lines.append(Node(text, role=row.role, link=link, tints=row.tints))
    lines += [Node(table.more, role="muted")] if table.more else []
    return [Node(title, lines, role="heading", expanded=True)]
