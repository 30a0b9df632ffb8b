"""What the single lines above and below the panes say."""

from rich.cells import cell_len

from rdmatop.model.layout import fit
from rdmatop.model.screen import PaneInfo, Status
from rdmatop.widgets.lines import Span

STATE_ROLES = {"FAILED": "error", "PAUSED": "warning"}


def header(status: Status, paused: bool, width: int) -> list[Span]:
    state = "PAUSED" if paused and status.state != "FAILED" else status.state
    room = max(8, width - cell_len(state) - cell_len(status.summary) - 4)
    return [
        (fit(status.source, room), "heading"),
        (f"  {state}", STATE_ROLES.get(state, "accent")),
        (f"  {status.summary}", ""),
    ]


def tabs(panes: list[PaneInfo], current: int, status: Status, width: int) -> list[Span]:
    names = [
        p.name + (f" {status.findings}" if p.name == "Findings" and status.findings else "")
        for p in panes
    ]
    roomy = sum(len(name) + 4 for name in names) <= width
    spans = []
    for index, name in enumerate(names):
        role = status.worst if panes[index].name == "Findings" and status.worst != "info" else ""
        text = f" {index + 1} {name} " if roomy else f"{index + 1} {name} "
        if not roomy and sum(len(each) + 3 for each in names) > width + 1 and index != current:
            text = f"{index + 1} {name[:3]} "
        spans.append((text, f"{role} selected" if index == current else role))
    return spans


def status_line(message: str, failed: bool, position: str, width: int) -> list[Span]:
    room = max(0, width - len(position) - 1)
    return [(fit(message, room), "error" if failed else "warning"), (f" {position}", "muted")]


def footer(hints: list[tuple[str, str]]) -> list[Span]:
    spans = []
    for key, meaning in [*hints, ("?", "help"), ("q", "quit")]:
        spans += [(key, "accent"), (f" {meaning}  ", "")]
    return spans
