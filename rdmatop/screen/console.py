"""All that stands behind the screen: an analysis, its history, and the moment that is shown."""

import os
import time
from collections.abc import Iterator, Sequence

from rdmatop.analysis import Analysis, Observer
from rdmatop.collectors.source import Source
from rdmatop.engine.facts import Facts
from rdmatop.findings import judge
from rdmatop.history.frames import FramesGone
from rdmatop.history.history import History, Records
from rdmatop.model.clock import RELATIVE, SECOND
from rdmatop.model.events import SKIP_ADVICE, Event
from rdmatop.model.finding import Finding
from rdmatop.model.options import Options
from rdmatop.model.screen import END, Compare, Move, Query, Save, Snapshot, Status, Timeline
from rdmatop.model.since import findings_since
from rdmatop.model.units import duration, size
from rdmatop.output import export
from rdmatop.performance.profile import Profile
from rdmatop.screen.comparer import Comparer
from rdmatop.screen.player import Player, all_findings
from rdmatop.views.pane import FAULT
from rdmatop.views.scene import Scene
from rdmatop.views.viewer import Viewer

JUDGE_SECONDS = 0.2
JUDGE_SHARE = 10  # judging waits this many times as long as it took
MAX_MARKS = 256


class Console:
    def __init__(
        self,
        source: Source,
        options: Options,
        observers: Sequence[Observer] = (),
        before: Profile | None = None,
    ) -> None:
        history = self._history = History(source.live)
        analysis = self.analysis = Analysis(source, history.sink, options, history, observers)
        self._before = before
        self._comparer = Comparer(history)
        self._player = Player(analysis.facts, history)
        self._judged: list[Finding] = []  # from all that has been read
        self._findings: list[Finding] = []  # those that --from leaves
        self._judge_at = 0.0
        self._stale = True
        self._clock = RELATIVE
        self._viewer = Viewer(self._scene(analysis.facts, history, []))
        self._saving: Iterator[str] | None = None
        self._busy = self._reply = ""
        self._measured = (0, 0)  # the time, and the bytes by then
        self._rate: float | None = None

    @property
    def scene(self) -> Scene:
        return self._viewer.scene

    @property
    def saving(self) -> bool:
        return self._saving is not None

    def handle(self, event: Event) -> None:
        self.analysis.handle(event)
        self._stale = True

    def finish(self) -> None:
        self.analysis.finish()
        self._player.finished = self._stale = True
        self._judge_at = 0

    def finish_saving(self) -> None:
        """A file that lacks some of its packets would pass for a whole one."""
        while self._saving is not None:
            self.work()

    def collect(self) -> None:
        """Frees the engines of earlier seeks, once there are enough of them."""
        self._history.checkpoints.collect()

    def work(self) -> bool:
        """Go on with a save or a search. Returns whether there was any."""
        self.collect()
        if self._saving is None and self._comparer.busy:
            self._busy, self._reply = self._comparer.work()
            return True
        if self._saving is None:
            return self._viewer.work()
        try:
            self._busy = next(self._saving)
        except StopIteration as done:
            self._saving, self._busy, self._reply = None, "", done.value
        except Exception as error:
            self._saving, self._busy, self._reply = None, "", f"{FAULT} ended the save: {error!r}."
        return True

    def answer(self, query: Query) -> Snapshot:
        judged = self._judge()
        try:
            for request in query.requests:
                self._reply = self._carry_out(request, query) or self._reply
            self._show(query, judged)
        except FramesGone as error:
            self._player.move(Move(END), [])
            self._reply = f"Cannot go back: {error}."
            self._show(query, True)
        status, self._reply = self._status(), ""
        return self._viewer.answer(query, status)

    def _judge(self) -> bool:
        """With many connections that is too slow for every key press."""
        began, facts = time.monotonic(), self.analysis.facts
        if not self._stale or began < self._judge_at:
            return False
        self._judged, self._stale = judge(facts), False
        self._findings = findings_since(self._judged, facts.since_ns)
        self._judge_at = began + max(JUDGE_SECONDS, JUDGE_SHARE * (time.monotonic() - began))
        then_ns, bytes_then = self._measured
        if (elapsed_ns := facts.now_ns() - then_ns) >= SECOND:
            self._rate = (facts.bytes - bytes_then) * SECOND / elapsed_ns if then_ns else None
            self._measured = (facts.now_ns(), facts.bytes)
        return True

    def _show(self, query: Query, judged: bool) -> None:
        past, scene = self._player.past(), self.scene
        changed, self._clock = query.clock != self._clock, query.clock
        changed = changed or scene.marked is not self._comparer.result
        if past is not None and (changed or scene.history is not past):
            self._viewer.show(self._scene(past.facts, past, judge(past.facts)))
        elif past is None and (changed or judged or scene.history is not self._history):
            self._viewer.show(self._scene(self.analysis.facts, self._history, self._judged))

    def _scene(self, facts: Facts, history: Records, findings: list[Finding]) -> Scene:
        source = self.analysis.source
        running = history is not self._history or not self.analysis.finished
        scene = Scene(source.name, facts, findings, history, running, self._clock, source.live)
        scene.unfolds, scene.partial = True, source.partial and not running
        scene.before, scene.marked = self._before, self._comparer.result
        return scene

    def _carry_out(self, request: Move | Save | Compare, query: Query) -> str:
        if isinstance(request, Move):
            try:
                return self._player.move(request, self._findings)
            except ValueError as error:
                return str(error)
        if isinstance(request, Compare):
            start_ns, end_ns = sorted([request.mark_ns, self._player.position_ns()])
            name = f"{self.scene.moment(start_ns, 3)} to {self.scene.moment(end_ns, 3)}"
            return self._comparer.take(start_ns, end_ns, name)
        if self._saving is not None:
            return "Another save is still running."
        self._show(query, False)
        scene, subject = self.scene, request.subject
        if subject is not None:
            choice = self._viewer.panes[subject.pane].packets(subject.key)
        elif request.mark_ns is None:
            choice = export.matching(scene, query.filter)
        else:  # the mark may be the later end
            scene = self._scene(self.analysis.facts, self._history, self._judged)
            span = sorted([request.mark_ns, self._player.position_ns()])
            choice = export.matching(scene, query.filter, span[0], span[1])
        self._saving = export.save_new(scene, choice, request.path, request.strip_data)
        self.work()
        return ""

    def _status(self) -> Status:
        analysis, scene = self.analysis, self.scene
        source, facts = analysis.source, scene.facts
        parts = [duration(max(0, facts.now_ns() - facts.start_ns) if facts.packets else 0)]
        parts.append(f"{facts.packets:,} pkts")
        if analysis.finished:
            state = "FAILED" if analysis.error else "ENDED"
        elif source.live:
            state = "LIVE"
            parts += [] if self._rate is None else [f"{size(self._rate)}/s"]
        else:
            progress = source.progress()
            state = "LOADING" if progress is None else f"LOADING {progress:.0%}"
        if scene.coverage.partial():
            lack = f"{facts.dropped:,} dropped" if facts.dropped > 0 else "partial"
            parts.append(f"{lack}: {scene.coverage.seen():.0%} seen")
        elif source.live or facts.dropped >= 0:
            parts.append("drops unknown" if facts.dropped < 0 else f"{facts.dropped:,} dropped")
        return Status(
            source.name if source.live else os.path.basename(source.name),
            state,
            "  ".join(parts),
            self._message(facts),
            len(scene.findings),
            scene.findings[0].severity if scene.findings else "",
            self._timeline(),
            self._busy,
            self._reply,
        )

    def _message(self, facts: Facts) -> str:
        oldest = self._history.frames.oldest
        dropped = f"History before frame {oldest:,} was dropped; totals are exact."
        notice = facts.notices[-1].text if facts.notices else ""
        # A link that is busy enough for this advice soon fills the history too.
        advised = bool(notice) and facts.notices[-1].code == SKIP_ADVICE
        error = self.analysis.error or self._history.spool.error
        return error or (dropped if oldest > 1 and not advised else notice)

    def _timeline(self) -> Timeline:
        facts, player = self.analysis.facts, self._player
        if not facts.packets:
            return Timeline(following=player.following)
        activity = facts.activity
        traffic = [
            (activity.start_ns + index * activity.width_ns, interval.bytes)
            for index, interval in activity.intervals.items()
        ]
        marks = [
            (each.start_ns, str(each.severity))
            for each in all_findings(self._findings)
            if each.start_ns is not None and each.at_least("warning")
        ]
        where = (*player.span(), player.position_ns(), player.following)
        return Timeline(facts.start_ns, *where, tuple(traffic), tuple(marks[:MAX_MARKS]))
