"""Compares two marked stretches of the capture: the first is before, and the second after."""

from collections.abc import Generator

from rdmatop.engine.facts import Facts
from rdmatop.findings import judge
from rdmatop.findings.coverage import Coverage
from rdmatop.history.frames import FramesGone
from rdmatop.history.history import History
from rdmatop.history.span import facts_between
from rdmatop.model.bottleneck import Comparison
from rdmatop.model.since import findings_since
from rdmatop.performance.bottlenecks import judge_pace
from rdmatop.performance.comparison import compare
from rdmatop.performance.profile import Profile, profile
from rdmatop.views.pane import FAULT


class Comparer:
    def __init__(self, history: History) -> None:
        self._history = history
        self._queue: list[tuple[str, Generator[float, None, Facts]]] = []
        self._before: Profile | None = None
        self.result: tuple[str, Comparison] | None = None  # with its heading

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    def take(self, start_ns: int, end_ns: int, name: str) -> str:
        """Returns what to tell the user."""
        if len(self._queue) >= 2:
            return "Two stretches are still being measured."
        self._queue.append((name, facts_between(self._history, start_ns, end_ns)))
        return ""

    def work(self) -> tuple[str, str]:
        """Goes on a little. Returns the progress, or else what to tell the user."""
        name, steps = self._queue.pop(0)
        try:
            try:
                progress = next(steps)
            except StopIteration as done:
                return "", self._conclude(done.value, name)
        except FramesGone as error:
            return "", f"Cannot go back: {error}."
        except Exception as error:
            return "", f"{FAULT} ended the comparison: {error!r}."
        self._queue.insert(0, (name, steps))
        return f"Measuring {progress:.0%}", ""

    def _conclude(self, facts: Facts, name: str) -> str:
        paces = judge_pace(facts, Coverage(facts))
        taken = profile(paces, findings_since(judge(facts), facts.since_ns), name)
        if taken.pace is None:
            return "That stretch holds too few calls to compare."
        before = self._before
        if before is None:
            self._before, self.result = taken, None
            return "That is before. Mark another stretch, and M compares it."
        self._before, self.result = None, (f"{name}, against {before.name}", compare(before, taken))
        return "Compared: the Overview shows what changed."
