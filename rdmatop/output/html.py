"""--html: one page for the review. It has no script and no file data, and fetches nothing."""

import os
import re
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from rdmatop.model.events import ANONYMISED
from rdmatop.model.finding import Finding
from rdmatop.model.node import Node
from rdmatop.model.units import duration, printable
from rdmatop.model.version import VERSION
from rdmatop.output import svg
from rdmatop.views import overview, passages, performance, rankings
from rdmatop.views.citing import cited_frame, cited_table, frames_text
from rdmatop.views.fabric.pane import NEIGHBOUR, FabricPane
from rdmatop.views.findings import blame, grounds
from rdmatop.views.ladder import rung_text
from rdmatop.views.plots import histogram, series
from rdmatop.views.ports import PortsPane
from rdmatop.views.proof import Ladder, proof
from rdmatop.views.rankings import Table
from rdmatop.views.scene import Scene
from rdmatop.views.when import capture_period, onset, time_of_day, when

POLICY = "default-src 'none'; style-src 'unsafe-inline'"
PLOT_SLOTS = 180
SHOWN_FRAMES = 24
SHOWN_CHAINS = 40
PROVEN_FINDINGS = 40
LEGEND = "Bold rungs hold the frames below. Plain ACKs are left out, and dots stand for others."
BREAKABLE = re.compile(r"[-/?|\\].")
LONGEST_UNBROKEN = 80  # characters that fit a printed line
LAST_PRIORITY = 8  # of the columns that fit a printed page


def _text(text: str) -> str:
    """A browser may break a line at a hyphen or a slash, unless the word is marked."""
    return "".join(
        f'<span class="id">{escape(word)}</span>' if _is_identifier(word) else escape(word)
        for word in re.split("( +)", printable(text))
    )


def _is_identifier(word: str) -> bool:
    return len(word) <= LONGEST_UNBROKEN and BREAKABLE.search(word) is not None


def page(scene: Scene, error: str) -> str:
    name, facts = escape(printable(os.path.basename(scene.source))), scene.facts
    alarms = [finding for finding in scene.findings if finding.at_least("warning")]
    notes = [finding for finding in scene.findings if not finding.at_least("warning")]
    quality = [finding for finding in notes if finding.side == "capture"]
    span = capture_period(scene)
    lines = [error] if error else []
    lines += [*overview.capture_lines(scene), *(notice.text for notice in facts.notices)]
    between = passages.passage_lines(facts)
    budgets = performance.budget_lines(scene)
    sections = {
        "Verdict": "".join(_finding(each, scene) for each in alarms) or _no_alarm(scene),
        "Speed": _speed(scene),
        "Also noted": "".join(_finding(each, scene) for each in notes if each not in quality),
        passages.TITLE: _list(between) if between else "",
        "Timeline": _timeline(scene, alarms),
        "Calls by latency": svg.bars(histogram(scene.totals)),
        "Unanswered calls": _table(cited_table(rankings.unanswered_calls(scene), scene)),
        "Slowest calls": _table(cited_table(rankings.slowest_calls(scene), scene)),
        "Operations": _table(rankings.operations(scene)),
        "Statuses": _table(cited_table(rankings.statuses(scene), scene, "First")),
        "Where their time went": _list(budgets) if budgets else "",
        "Files": _table(rankings.files(scene)),
        "Connections": _table(rankings.connections(scene)),
        "Address and path resolution": _chains(scene),
        "Ports": _table(rankings.of_pane(PortsPane(scene), PortsPane(scene).keys())),
        "Quality of the capture": _list(lines)
        + ("".join(_finding(each, scene) for each in quality) or _no_damage(scene)),
    }
    body = "".join(
        f"<section><h2>{title}</h2>\n{content}</section>\n"
        for title, content in sections.items()
        if content
    )
    style = files("rdmatop.output").joinpath("report.css").read_text(encoding="utf-8")
    aliased = [notice.text for notice in facts.notices if notice.code == ANONYMISED]
    scope = "".join(
        f'<p class="scope">{_text(line)}</p>' for line in [*aliased, *overview.scope(scene)]
    )
    holds = (
        "It holds no file data." if aliased else "It names hosts and files, and holds no file data."
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>rdmatop: {name}</title>\n<style>\n{style}</style></head>\n<body>\n"
        f'<header><h1>{name}</h1><p class="muted">{span}</p>{scope}</header>\n{body}'
        f'<footer class="muted">Made by rdmatop {VERSION}. Frames count as in Wireshark.'
        f" {holds}</footer>\n</body></html>\n"
    )


def _no_alarm(scene: Scene) -> str:
    said, doubts = _text(overview.all_clear(scene)), overview.doubt_lines(scene)
    verdict = f"<p><b>{said}</b></p>{_list(doubts)}" if doubts else f'<p class="clear">{said}</p>'
    span = capture_period(scene)
    return verdict + (f"<dl><dt>When</dt><dd>{_text(span)}</dd></dl>" if span else "")


def _speed(scene: Scene) -> str:
    return "".join(
        f"<p><b>{_text(node.text)}</b></p>{_list(line.text for line in node.children)}"
        for node in performance.pace_nodes(scene)
    )


def _no_damage(scene: Scene) -> str:
    shown = not scene.hidden_findings and scene.facts.packets
    return "<p>No hole, copy or cut packet was found.</p>" if shown else ""


def _list(lines: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{_text(line)}</li>" for line in lines) + "</ul>"


def _finding(finding: Finding, scene: Scene) -> str:
    facts = {
        "Blame": blame(finding) if finding.at_least("warning") else "",
        "When": when(finding, scene),
        "Look for": finding.log_text and f"{finding.log_text}, in {finding.log_source}",
        "Next": finding.next_check,
        "Frames": frames_text(finding, scene, SHOWN_FRAMES),
    }
    rows = "".join(f"<dt>{name}</dt><dd>{_text(text)}</dd>" for name, text in facts.items() if text)
    rows += "".join(
        f"<dt>{'Then' if depth else 'Led to'}</dt><dd><b>{_text(each.code)}</b>"
        f' {_text(each.summary)} <span class="muted">{_text(grounds(each))}'
        f" {_text(onset(each, scene))}</span></dd>"
        for depth, each in finding.chain()
    )
    lost = f"<em>{duration(finding.time_lost_ns)} lost</em>" if finding.time_lost_ns else ""
    return (
        f'<article class="{finding.severity}"><h3><b>{finding.severity.upper()}</b>'
        f' {_text(finding.code)} <span class="subject">{_text(finding.subject)}</span>{lost}</h3>'
        f"<p>{_text(finding.summary)}</p><dl>{rows}</dl>{_proof(finding, scene)}</article>\n"
    )


def _proof(finding: Finding, scene: Scene) -> str:
    """That of a mere note is folded."""
    if scene.history is None or not finding.evidence():
        return ""
    if not any(finding is each for each in scene.findings[:PROVEN_FINDINGS]):
        return f'<p class="muted">Only the first {PROVEN_FINDINGS} findings have their packets.</p>'
    shown = proof(finding, scene)
    ladder = "".join(_ladder(each, scene) for each in shown.ladders)
    ladder += f'<p class="muted">{LEGEND}</p>' if ladder else ""
    packets = _table(cited_table(shown.packets, scene)) or f"<p>{_text(shown.packets.more)}</p>"
    opened = " open" if finding.at_least("warning") else ""
    return (
        f"<details{opened}><summary>The packets that show it</summary>{ladder}{packets}</details>"
    )


def _ladder(ladder: Ladder, scene: Scene) -> str:
    left, right = map(_text, ladder.ends)
    rows = []
    for rung in ladder.rungs:
        if rung is None:
            rows.append('<tr><td></td><td></td><td class="gap"></td></tr>\n')
            continue
        rows.append(
            f'<tr class="{rung.shown_role()}{" proves" * rung.proves}">'
            f'<td class="number">{cited_frame(rung.frame, scene)}</td>'
            f'<td class="number">{time_of_day(rung.time_ns, scene)}</td>'
            f'<td class="{"rightward" if rung.outgoing else "leftward"}">'
            f"<div>{_text(rung_text(rung))}</div></td></tr>\n"
        )
    return (
        '<table class="ladder"><thead><tr><th class="number">Frame</th><th class="number">Time</th>'
        f"<th>{left}<em>{right}</em></th></tr></thead><tbody>{''.join(rows)}</tbody></table>"
    )


def _timeline(scene: Scene, alarms: list[Finding]) -> str:
    found = series(scene, PLOT_SLOTS, recent=False)
    if found is None:
        return ""
    figure = svg.timeline(found, [each for top in alarms for each in top.family()], scene)
    slowest = " Latency is that of the slowest reply in each." if len(found.plots) > 1 else ""
    return f'{figure}<p class="muted">A bar is {duration(found.slot_ns)}.{slowest}</p>'


def _table(table: Table) -> str:
    if not table.rows:
        return ""
    shown = [
        n
        for n, column in enumerate(table.columns)
        if column.title and column.priority <= LAST_PRIORITY
    ]

    def row(tag: str, cells: Sequence[str], role: str = "") -> str:
        kinds = ["number" if table.columns[n].right else "text" for n in shown]
        inner = "".join(
            f'<{tag} class="{kind}">{_text(cells[n])}</{tag}>'
            for n, kind in zip(shown, kinds, strict=True)
        )
        return f'<tr class="{role}">{inner}</tr>\n'

    head = row("th", [column.title for column in table.columns])
    body = "".join(row("td", each.cells, each.role) for each in table.rows)
    more = f'<p class="muted">{_text(table.more)}</p>' if table.more else ""
    whole = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f'<div class="wide">{whole}</div>{more}'


def _chains(scene: Scene) -> str:
    """Those that failed come first."""
    pane = FabricPane(scene)
    keys = pane.keys()
    rows = sorted(map(pane.row, keys), key=lambda row: row.role not in ("error", "warning"))
    chains = "".join(
        f'<div class="chain">{_tree(pane.detail(row.key), row.key.startswith(NEIGHBOUR))}</div>'
        for row in rows[:SHOWN_CHAINS]
    )
    left_out = len(keys) - SHOWN_CHAINS
    return chains + (f'<p class="muted">and {left_out:,} more</p>' if left_out > 0 else "")


def _tree(nodes: list[Node], deep: bool) -> str:
    items = "".join(
        f'<li><div class="{node.role}"><span>{_text(node.text)}</span>'
        f"<em>{_text(node.aside)}</em></div>"
        f"{_tree(node.children, deep) if node.expanded else ''}</li>"
        for node in nodes
        if deep or not node.children
    )
    return f'<ul class="tree">{items}</ul>' if items else ""
