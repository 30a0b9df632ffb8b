"""What a rule yields, and what it is given to word."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from rdmatop.engine.facts import Facts
from rdmatop.engine.phases import covered
from rdmatop.findings.logs import LogText
from rdmatop.findings.scope import Scope
from rdmatop.model import labels
from rdmatop.model.call import Call
from rdmatop.model.connection import Connection
from rdmatop.model.declare import KW_ONLY, dataclass, field
from rdmatop.model.finding import Confidence, Severity, Side
from rdmatop.model.units import duration, times

T = TypeVar("T")


@dataclass(frozen=True)
class Silence:
    """Packets that one side would have sent in this time, had all been well."""

    connection: Connection
    side: int
    start_ns: int
    end_ns: int
    packets: int = 1
    numbered: bool = True  # unlike ACKs, NAKs and resends, which leave no hole when they are missed


@dataclass(frozen=True)
class Words:
    """What a rule says of its group. What it leaves out comes from the catalogue."""

    summary: str
    side: Side | None
    confidence: Confidence = "certain"
    _: KW_ONLY
    severity: Severity | None = None
    next_check: str | None = None
    log_text: LogText | None = None
    upshot: str = ""  # a sentence that its cause must tell too
    count: int = 0  # where that is not the number of occurrences
    also_lost_ns: int = 0  # besides their spans
    frames: tuple[int, ...] = ()  # in place of theirs
    details: dict[str, object] = field(default_factory=dict)


@dataclass(eq=False)
class Occurrence(Generic[T]):
    """One thing that happened once. Those of one code, kind and scope's identity are merged."""

    code: str
    scope: Scope
    start_ns: int
    end_ns: int
    frames: list[int]
    about: T
    describe: Callable[["Group[T]"], Words]
    kind: str = ""
    _: KW_ONLY
    costly: bool = True  # its span is time lost
    lost: tuple[tuple[int, int], ...] = ()  # if only parts of it are, those
    minor: bool = False  # it is routine, and explains nothing
    fatal: bool = False  # its connection did not survive it
    despite_path: bool = False  # its connection went on carrying packets both ways
    count: int = 1  # where the engine kept one to stand for many
    more_calls: int = 0  # that it touched, besides those in its scope
    # What it needs the capture to have seen.
    needs: tuple[Silence, ...] = ()  # it is not claimed unless these were real
    assumes: tuple[Silence, ...] = ()  # it is only possible unless these were
    least_ns: int = 0  # of its span, beyond what the capture slept through or cannot resolve
    # Filled in by the later stages.
    doubted: bool = False
    cause: "Occurrence[Any] | None" = None
    because: str = ""
    charged_until_ns: int | None = None  # as far as its cause accounts for it
    consequences: list["Occurrence[Any]"] = field(default_factory=list)  # of a root: all of them

    def family(self) -> Iterator["Occurrence[Any]"]:
        yield self
        yield from self.consequences


Rule = Callable[[Facts], Iterable[Occurrence[Any]]]


def side_of(connection: Connection, side: int) -> Side:
    return "client" if side == connection.client_side else "server"


def role_of(connection: Connection, side: int) -> str:
    guessed = connection.roles_guessed and connection.guessed() and not connection.calls
    return "host" if guessed else connection.role(side)


def who(connection: Connection, side: int) -> str:
    return f"{role_of(connection, side)} {labels.host(connection.ends[side])}"


@dataclass
class Group(Generic[T]):
    """Occurrences that make one finding, the earliest first."""

    occurrences: list[Occurrence[T]]
    facts: Facts
    victims: list[Call]  # that had to be sent again, because these broke their connections

    @property
    def items(self) -> list[T]:
        return [occurrence.about for occurrence in self.occurrences]

    def count(self) -> int:
        return sum(occurrence.count for occurrence in self.occurrences)

    def led_to(self, code: str) -> list[Occurrence[Any]]:
        return [each for o in self.occurrences for each in o.family() if each.code == code]

    def own_ns(self) -> int:
        return time_covered([(o.start_ns, o.end_ns) for o in self.occurrences])

    def worst_victim(self) -> str:
        """A clause for the summary, or nothing."""
        call = max(self.victims, key=Call.latency_ns, default=None)
        if call is None or call.latency_ns() < 0:
            return ""
        took = duration(call.latency_ns())
        return f"; one {labels.operation(call)} took {took} and was sent {times(call.sends)}"


def time_covered(spans: list[tuple[int, int]]) -> int:
    return covered(spans, 0, max((end for _, end in spans), default=0))
