"""What the single lines above and below the panes say."""

import time
from itertools import accumulate

from rich.cells import cell_len

from rdmatop.model.layout import fit
from rdmatop.model.screen import STORY, PaneInfo, Status, Subject
from rdmatop.widgets.browser import Browser
from rdmatop.widgets.lines import Span
from rdmatop.widgets.replay import Replay, ended
from rdmatop.widgets.table import LAST

STATE_ROLES = {"FAILED": "error", "PAUSED": "warning"}
ALWAYS = [("?", "help"), ("q", "quit")]
TIPS = (
    "A real incident: a switch drops large packets. Watch the verdict sharpen.",
    "Space pauses, [ ] seek, and n jumps to the next finding.",
    "3 lists the calls: a WRITE is pending. Enter shows its ladder.",
    "/ filters, as in: latency > 10ms.  s sorts.  E explains the terms.",
    "w saves a finding's or a call's packets, and y copies it as text.",
    "Enter opens the verdict, p lists its packets, and Space plays it again.",
)
MAX_HINTS = 4
NOUNS = {"Findings": "finding", "Connections": "connection", "Calls": "call", "Packets": "packet"}
NOUNS[STORY] = "story"


def header(status: Status, state: str, width: int) -> list[Span]:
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


def tab_at(spans: list[Span], x: int) -> int | None:
    ends = accumulate(cell_len(text) for text, _ in spans)
    return next((index for index, end in enumerate(ends) if x < end), None)


def status_line(browser: Browser, told: str, text: str, width: int) -> list[Span]:
    """A message, or else the filter; and where in the table the user is."""
    snapshot, status = browser.snapshot, browser.snapshot.status
    right = ", ".join(filter(None, [status.busy, _position(browser, bool(text))]))
    left = (status.message, "warning")
    if status.state == "FAILED" and not told:
        left = (status.message, "error")
    elif told:
        left = (told, "accent")
    elif text or snapshot.note:
        note = snapshot.note if browser.pane.columns else "it applies to the tables"
        right = ", ".join(filter(None, [note, right]))
        left = (f"/{text}" if text else "", "accent")
    if cell_len(left[0]) + len(right) >= width and (told or status.state == "FAILED"):
        right = ""
    return [(fit(left[0], max(0, width - len(right) - 1)), left[1]), (f" {right}", "muted")]


def _position(browser: Browser, filtered: bool) -> str:
    snapshot, selection = browser.snapshot, browser.selection
    if not browser.pane.columns or not snapshot.unfiltered:
        return ""
    position = f"{snapshot.cursor + 1:,} of {snapshot.total:,}" if snapshot.total else "0"
    if filtered:
        position += f" matching, of {snapshot.unfiltered:,}"
    if selection.seen is not None and selection.total > selection.seen:
        return f"{position}, {selection.total - selection.seen:,} new"
    growing = not ended(snapshot.status) or not snapshot.status.timeline.following
    return position + (", following" if selection.cursor == LAST and growing else "")


def tip(status: Status) -> str:
    """For the demo, by how far it has got."""
    timeline = status.timeline
    played_ns, span_ns = (
        timeline.position_ns - timeline.start_ns,
        timeline.end_ns - timeline.start_ns,
    )
    return TIPS[(len(TIPS) - 1) * max(0, min(played_ns, span_ns)) // max(1, span_ns)]


def hints(browser: Browser, replay: Replay, filtered: bool) -> list[tuple[str, str]]:
    """The keys that are most use now."""
    if browser.help is not None:
        return [("↑↓", "scroll"), ("E", "explain a word"), ("Esc", "close")]
    if browser.at_top:
        return _top_hints(browser, filtered)
    status, tree, subject = browser.snapshot.status, browser.active_tree(), browser.subject()
    found = [("Enter", "open")] if browser.target() else []
    if tree is not None and tree.node is not None and tree.node.children and not found:
        found.append(("→←", "unfold"))
    packets = [("p", "packets")] if subject and subject.pane != "Packets" else []
    explains = [("E", "explain")] if subject and subject.pane == "Findings" else []
    if browser.visits and subject and subject.pane == STORY:
        detail = browser.snapshot.detail
        lists = [("o", "in Calls"), *packets] if detail and detail.packet_filter else []
        return [*found, ("Esc", "back"), *lists]
    if browser.visits:
        packets += explains
        packets += [("f", "story")] if subject and subject.pane in ("Calls", "Findings") else []
        in_pane = [("o", "in Packets"), ("x", "hide bytes" if browser.hex else "bytes")]
        return [*found, ("Esc", "back"), *(packets or in_pane), ("w", "save"), ("y", "copy")]
    found += _escape_hint(browser, filtered)
    if not status.timeline.following:
        found.append(("Space", "pause" if replay.playing else "play"))
        return [
            *found,
            ("[ ]", "seek"),
            ("e", "live") if status.state == "LIVE" else ("n", "finding"),
        ]
    found += [] if tree else explains
    found += packets if tree else [("/", "filter"), ("s", "sort")]
    found.append(("Space", "replay" if ended(status) else "pause"))
    return [*found, (f"1-{len(browser.panes)}", "panes")]


def _escape_hint(browser: Browser, filtered: bool) -> list[tuple[str, str]]:
    return [("Esc", "back" if browser.came_from else "unfilter")] if filtered else []


def _top_hints(browser: Browser, filtered: bool) -> list[tuple[str, str]]:
    board = browser.top.board
    found = (
        [("Enter", f"by {board.then}" if board.then else "calls")] if board and board.step else []
    )
    found += [("Esc", "back")] if browser.top.aim.path else _escape_hint(browser, filtered)
    return [*found, ("←→", "group"), ("z Z", "window"), ("s", "sort")]


def keys(pairs: list[tuple[str, str]]) -> list[Span]:
    return [span for key, meaning in pairs for span in ((key, "accent"), (f" {meaning}  ", ""))]


def footer(pairs: list[tuple[str, str]], width: int) -> list[Span]:
    pairs = pairs[:MAX_HINTS]
    while pairs and sum(len(text) for text, _ in keys([*pairs, *ALWAYS])) > width + 2:
        pairs = pairs[:-1]
    return keys([*pairs, *ALWAYS])


def saving(subject: Subject | None, text: str, marked: bool) -> tuple[str, str]:
    """What a save will hold, and a name for its file."""
    if subject is not None:
        noun = NOUNS.get(subject.pane, "row")
        name = subject.key.split()[0] if subject.pane == "Findings" else noun
        what = "This packet" if noun == "packet" else f"This {noun}'s packets"
        return f"{what}, with the handshake", f"{name}-{time.strftime('%H%M%S')}.pcapng"
    what = "Packets that match the filter" if text else "All packets"
    when = "between the mark and the position" if marked else "so far"
    return f"{what} {when}", f"packets-{time.strftime('%H%M%S')}.pcapng"
