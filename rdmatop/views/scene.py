"""The state of an analysis at the moment that it is drawn."""

from functools import cached_property
from typing import TYPE_CHECKING

from rdmatop.engine.facts import Facts
from rdmatop.findings.coverage import Coverage
from rdmatop.findings.verdict import Verdict, verdict
from rdmatop.model.bottleneck import Comparison
from rdmatop.model.call import Call
from rdmatop.model.clock import RELATIVE, UTC_TIME, time_text
from rdmatop.model.connection import Connection
from rdmatop.model.declare import dataclass, field
from rdmatop.model.finding import Finding
from rdmatop.model.since import call_reaches, connection_reaches, findings_since
from rdmatop.model.totals import Totals
from rdmatop.performance.bottlenecks import Judged, judge_pace
from rdmatop.performance.comparison import compare
from rdmatop.performance.profile import Profile, profile

if TYPE_CHECKING:  # --json needs none of these, and starts sooner without them
    from rdmatop.history.history import Records
    from rdmatop.views.owners import Owners
    from rdmatop.views.selection import Selection


@dataclass(eq=False)
class Scene:
    source: str
    facts: Facts
    judged: list[Finding] = field(default_factory=list)  # with those that are not shown
    history: "Records | None" = None
    running: bool = False  # more is to come
    clock: str = RELATIVE
    live: bool = False
    partial: bool = False  # the rest of the capture was not read
    unfolds: bool = False  # it is on the screen, where folded lines take no room
    selection: "Selection | None" = None  # of a headless output
    error: str = ""  # that ended the source
    before: Profile | None = None  # of --compare
    marked: tuple[str, Comparison] | None = None  # of two stretches, with its heading

    @cached_property
    def findings(self) -> list[Finding]:
        shown = findings_since(self.judged, self.facts.since_ns)
        return list(filter(self.selection.finding, shown)) if self.selection else shown

    @cached_property
    def verdict(self) -> Verdict:
        return verdict(self.facts, self.coverage, self.findings, self.judged, self.error)

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage(self.facts)

    @cached_property
    def paces(self) -> list[Judged]:
        return judge_pace(self.facts, self.coverage, self.connections() if self.selection else None)

    @cached_property
    def comparison(self) -> tuple[str, Comparison] | None:
        if self.marked or self.before is None:
            return self.marked
        after = profile(self.paces, self.findings)
        return f"Against {self.before.name}", compare(self.before, after)

    @property
    def hidden_findings(self) -> int:
        return len(self.judged) - len(self.findings)

    @property
    def totals(self) -> Totals:
        return self.selection.totals if self.selection else self.facts.totals

    @cached_property
    def owners(self) -> "Owners":
        from rdmatop.views.owners import Owners

        return Owners(self.facts)

    def connections(self) -> list[Connection]:
        since_ns, listed = self.facts.since_ns, self.facts.connections.values()
        shown = [each for each in listed if connection_reaches(each, since_ns)]
        return list(filter(self.selection.connection, shown)) if self.selection else shown

    def shows(self, call: Call) -> bool:
        in_time = call_reaches(call, self.facts.since_ns)
        return in_time and (self.selection is None or self.selection.call(call))

    def changing(self) -> list[Call]:
        """The calls that a later moment may show differently."""
        return [*self.facts.open_calls.values(), *(self.history.changing() if self.history else [])]

    def time(self, time_ns: int, digits: int = 6) -> str:
        """For a column: seconds since the first packet, or the time of day."""
        return time_text(time_ns, self.facts.start_ns, self.clock, digits)

    def moment(self, time_ns: int, digits: int = 6) -> str:
        """For running text, with its unit."""
        return self.time(time_ns, digits) + {RELATIVE: " s", UTC_TIME: "Z"}.get(self.clock, "")
