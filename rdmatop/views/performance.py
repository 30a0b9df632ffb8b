"""What the work waits for, what changed, and where calls' time goes, as lines of text."""

from rdmatop.model.bottleneck import Bottleneck, Comparison
from rdmatop.model.node import Node, to_frame
from rdmatop.performance.bottlenecks import Judged
from rdmatop.views import rankings
from rdmatop.views.budgets import budget_line
from rdmatop.views.scene import Scene

SHOWN = 3  # stretches
ENOUGH_CALLS = 32  # more than a mount makes
SHOWN_CHANGES = 8
SHOWN_OPERATIONS = 5
MINOR = 0.25  # of the leading stretch's calls
PLACES = {
    "client": "at or near the client",
    "server": "at or near the server",
    "between": "about as far from either end",
}


def leading(scene: Scene) -> list[Bottleneck]:
    """Those worth a place under the verdict. A mount's calls count for less than moving data."""

    def weight(each: Judged) -> float:
        f = each.figures
        return f.stretch.calls * (1 if f.data_calls and not f.private else MINOR / 4)

    # A guess about a few calls, or beside a fault, would only distract.
    faulty = any(each.at_least("warning") for each in scene.findings)
    judged = [
        each
        for each in scene.paces
        if (
            each.figures.stretch.calls >= ENOUGH_CALLS
            or each.figures.data_calls >= ENOUGH_CALLS / 2
        )
        and (each.bottleneck.confidence == "likely" or not faulty)
    ]
    ranked = sorted(judged, key=weight, reverse=True)[:SHOWN]
    return [each.bottleneck for each in ranked if weight(each) >= MINOR * weight(ranked[0])]


def explanation(bottleneck: Bottleneck, scene: Scene) -> list[str]:
    """The lines that follow its summary."""
    advice = " ".join(filter(None, [bottleneck.outlook, bottleneck.remedy]))
    span = f"{scene.moment(bottleneck.start_ns, 3)} to {scene.moment(bottleneck.end_ns, 3)}"
    protocol = (
        scene.facts.protocols.name(bottleneck.protocol).title if bottleneck.calls else "Not decoded"
    )
    work = f"{protocol}, {bottleneck.client} → {bottleneck.server}, {span}."
    work += f" {bottleneck.workload.summary}"
    if bottleneck.captured_at:
        work += f" Captured {PLACES[bottleneck.captured_at]}, it seems."
    return [*filter(None, [advice]), *(f"Waste: {each}" for each in bottleneck.waste), work]


def pace_nodes(scene: Scene) -> list[Node]:
    nodes = [_comparison_node(*scene.comparison)] if scene.comparison else []
    for index, each in enumerate(leading(scene)):
        link = to_frame(each.frames[0]) if each.frames else None
        lines = [Node(line, link=link) for line in explanation(each, scene)]
        lines[-1].role = "muted"
        nodes.append(Node(each.summary, lines, expanded=not (index and scene.unfolds)))
    return nodes


def _comparison_node(heading: str, comparison: Comparison) -> Node:
    changes = comparison.changes
    lines = [Node(f"{rank}. {each.summary}") for rank, each in enumerate(changes, 1)]
    if len(lines) > SHOWN_CHANGES:
        lines[SHOWN_CHANGES:] = [Node(f"and {len(lines) - SHOWN_CHANGES} more", role="muted")]
    return Node(f"{heading}. {comparison.summary}", lines, role="heading", expanded=True)


def budget_lines(scene: Scene) -> list[str]:
    """Of the operations that took the most time."""
    return [
        f"{totals.purpose or '(unknown)'}: {line}"
        for totals in rankings.by_total_time(scene)[:SHOWN_OPERATIONS]
        if (line := budget_line(totals.budget))
    ]
