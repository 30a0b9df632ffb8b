"""Answers the screen's queries."""

import os

from rdmatop.analysis import Analysis
from rdmatop.findings import judge
from rdmatop.history.history import History
from rdmatop.model.screen import Detail, PaneInfo, Query, Snapshot, Status, Subject
from rdmatop.model.units import duration, size
from rdmatop.views.calls import CallsPane
from rdmatop.views.connections import ConnectionsPane
from rdmatop.views.fabric.pane import FabricPane
from rdmatop.views.findings import FindingsPane
from rdmatop.views.overview import overview
from rdmatop.views.packets import PacketsPane
from rdmatop.views.pane import Pane, Scene
from rdmatop.views.ports import PortsPane

OVERVIEW = "Overview"
TABLES: list[type[Pane]] = [
    ConnectionsPane,
    CallsPane,
    PacketsPane,
    FindingsPane,
    FabricPane,
    PortsPane,
]
PANES = [PaneInfo(OVERVIEW, ()), *(PaneInfo(table.name, table.columns) for table in TABLES)]
RATE_NS = 1_000_000_000


class Viewer:
    def __init__(self, analysis: Analysis, history: History) -> None:
        self._analysis = analysis
        self._history = history
        self._scene = Scene(analysis.source.name, analysis.facts, history=history, running=True)
        self._panes = {table.name: table(self._scene) for table in TABLES}
        self._measured = (0, 0)  # the time, and the bytes by then
        self._rate: float | None = None

    def refresh(self) -> None:
        """Judge the facts again. With many connections that is too slow for every key press."""
        analysis, scene = self._analysis, self._scene
        scene.source, scene.running = analysis.source.name, not analysis.finished
        scene.findings = judge(analysis.facts)
        now_ns, (then_ns, bytes_then) = analysis.engine.ledger.now_ns, self._measured
        if now_ns - then_ns >= RATE_NS:
            self._rate = (
                (analysis.facts.bytes - bytes_then) * 1e9 / (now_ns - then_ns) if then_ns else None
            )
            self._measured = (now_ns, analysis.facts.bytes)

    def answer(self, query: Query) -> Snapshot:
        subject = query.detail if isinstance(query.detail, Subject) else None
        if query.pane == OVERVIEW:
            tree = overview(self._scene, query.width)
            return Snapshot(self._status(), tree=tree, detail=self._detail(subject))
        pane = self._panes[query.pane]
        keys = pane.keys()
        found = pane.position(query.key) if query.key is not None else None
        cursor = query.cursor if found is None else found
        cursor = max(0, len(keys) - 1 if cursor < 0 else min(cursor, len(keys) - 1))
        line = query.height - 1 if query.cursor < 0 else min(query.line, query.height - 1)
        top = max(0, min(cursor - line, len(keys) - query.height))
        rows = tuple(pane.row(str(key)) for key in keys[top : top + query.height])
        if query.detail == "selected" and keys:
            subject = Subject(pane.name, str(keys[cursor]))
        empty = "" if keys else pane.empty()
        return Snapshot(
            self._status(), len(keys), top, cursor, rows, empty, None, self._detail(subject)
        )

    def _detail(self, subject: Subject | None) -> Detail | None:
        if subject is None:
            return None
        pane = self._panes[subject.pane]
        frame = self._history.frames.get(pane.frame(subject.key))
        nodes = pane.detail(subject.key)
        return Detail(subject, nodes, frame.number, frame.data) if frame else Detail(subject, nodes)

    def _status(self) -> Status:
        analysis, history, facts = self._analysis, self._history, self._analysis.facts
        source, findings = analysis.source, self._scene.findings
        parts = [duration(facts.end_ns - facts.start_ns), f"{facts.packets:,} pkts"]
        if analysis.finished:
            state = "FAILED" if analysis.error else "ENDED"
        elif source.live:
            state = "LIVE"
            parts += [] if self._rate is None else [f"{size(self._rate)}/s"]
        else:
            progress = source.progress()
            state = "LOADING" if progress is None else f"LOADING {progress:.0%}"
        if source.live or facts.dropped >= 0:
            parts.append("drops unknown" if facts.dropped < 0 else f"{facts.dropped:,} dropped")
        message = analysis.error or history.spool.error
        if not message and history.frames.oldest > 1:
            message = (
                f"History before frame {history.frames.oldest:,} was dropped; totals are exact."
            )
        if not message and facts.notices:
            message = facts.notices[-1].text
        name = source.name if source.live else os.path.basename(source.name)
        worst = findings[0].severity if findings else ""
        return Status(name, state, "  ".join(parts), message, len(findings), worst)
