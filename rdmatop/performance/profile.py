"""All the work of one capture, or of one part of it, as a comparison needs it."""

from collections import Counter

from rdmatop.engine.phases import covered
from rdmatop.model import labels
from rdmatop.model.bottleneck import Limit
from rdmatop.model.clock import SECOND
from rdmatop.model.declare import dataclass
from rdmatop.model.finding import Finding
from rdmatop.performance.bottlenecks import Judged
from rdmatop.performance.figures import Figures
from rdmatop.performance.steady import joined

MINOR = 0.1  # of the greatest stretch: a mount, a probe or a keep-alive


@dataclass(frozen=True)
class Pace:
    figures: Figures  # of all its stretches, laid end to end
    limit: Limit
    bytes_per_s: float
    calls_per_s: float
    terms: dict[str, int | str]


@dataclass(frozen=True)
class Profile:
    """It names no address, and keeps nothing of the analysis."""

    name: str
    pace: Pace | None  # unless there is too little work
    alarms: frozenset[str]  # the codes of its warnings and errors


def profile(judged: list[Judged], findings: list[Finding], name: str = "") -> Profile:
    alarms = frozenset(each.code for each in findings if each.at_least("warning"))
    return Profile(name, _pace(_main_work(judged)) if judged else None, alarms)


def _main_work(judged: list[Judged]) -> list[Judged]:
    judged = [each for each in judged if not each.figures.private] or judged
    most_calls = max(each.figures.stretch.calls for each in judged)
    moving = [each for each in judged if each.figures.data_calls >= MINOR * most_calls]
    if not moving:
        return [each for each in judged if each.figures.stretch.calls >= MINOR * most_calls]
    most_bytes = max(each.figures.data_bytes for each in moving)
    return [each for each in moving if each.figures.data_bytes >= MINOR * most_bytes]


def _pace(work: list[Judged]) -> Pace:
    stretches = [each.figures.stretch for each in work]
    whole = joined(stretches)
    whole.start_ns, whole.end_ns = 0, sum(each.duration_ns() for each in stretches)
    whole.idle_ns = sum(each.figures.idle_ns for each in work)
    spans = [each.figures.working() for each in work]
    working_ns = max(1, covered(spans, min(spans)[0], max(end for _, end in spans)))
    limits: Counter[Limit] = Counter()
    for each in work:
        limits[each.bottleneck.limit] += each.figures.duration_ns
    figures = Figures(whole, work[0].figures.private)
    return Pace(
        figures,
        limits.most_common(1)[0][0],
        figures.data_bytes * SECOND / working_ns,
        whole.calls * SECOND / working_ns,
        _terms(work[0]),
    )


def _terms(judged: Judged) -> dict[str, int | str]:
    """What was negotiated, as far as the capture shows it."""
    calls = judged.figures.stretch.connections
    if not judged.connections:
        return {}
    busiest = max(judged.connections, key=lambda each: calls.get(each.id, 0))
    numbers = (busiest.version, busiest.minor_version)
    terms: dict[str, int | str] = {
        "protocol": busiest.protocol,
        "version": ".".join(str(number) for number in numbers if number >= 0),
        "transport": labels.FABRIC_NAMES[busiest.fabric],
        "mtu": busiest.mtu,
        "connections": len(judged.connections),
        **judged.tuning.terms(busiest),
    }
    return {name: value for name, value in terms.items() if value}
