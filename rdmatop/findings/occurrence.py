"""What each family of findings yields, and what it words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from rdmatop.engine.facts import Facts
from rdmatop.engine.phases import covered
from rdmatop.model import labels
from rdmatop.model.call import Call
from rdmatop.model.connection import Connection
from rdmatop.model.finding import Finding, Side
from rdmatop.model.units import duration, times

T = TypeVar("T")
Hosts = frozenset[int]

# A consequence begins while its cause lasts, or this soon after.
SLACK_NS = 1_000_000_000


@dataclass
class Occurrence(Generic[T]):
    """One thing that happened once. Those with the same code, subject and kind are merged."""

    code: str
    subject: str
    hosts: Hosts  # empty for what affects every host
    start_ns: int
    end_ns: int
    frames: list[int]
    about: T
    describe: Callable[["Group[T]"], Finding]
    kind: str = ""
    costly: bool = True  # its span is time lost
    minor: bool = False  # it is routine, and explains nothing
    consequences: list["Occurrence[Any]"] = field(default_factory=list)

    def family(self) -> Iterator["Occurrence[Any]"]:
        yield self
        for consequence in self.consequences:
            yield from consequence.family()


def between(connection: Connection) -> tuple[str, Hosts]:
    """The subject and the hosts of something that happened on a connection."""
    return labels.hosts(connection), connection.hosts()


def side_of(connection: Connection, side: int) -> Side:
    return "client" if side == connection.client_side else "server"


def who(connection: Connection, side: int) -> str:
    return f"{connection.role(side)} {labels.host(connection.ends[side])}"


@dataclass
class Group(Generic[T]):
    """Occurrences that make one finding."""

    occurrences: list[Occurrence[T]]
    facts: Facts
    resent: list[Call]  # the calls between these hosts that had to be sent again

    @property
    def items(self) -> list[T]:
        return [occurrence.about for occurrence in self.occurrences]

    def led_to(self, code: str) -> list[Occurrence[Any]]:
        return [each for o in self.occurrences for each in o.family() if each.code == code]

    def own_ns(self) -> int:
        return time_covered([(o.start_ns, o.end_ns) for o in self.occurrences])

    def victims(self) -> list[Call]:
        return [
            call
            for call in self.resent
            if any(
                o.start_ns - SLACK_NS <= call.sent_ns and call.start_ns <= o.end_ns
                for o in self.occurrences
            )
        ]

    def worst_victim(self) -> str:
        """A clause for the summary, or nothing."""
        call = max(self.victims(), key=Call.latency_ns, default=None)
        if call is None or call.latency_ns() < 0:
            return ""
        took = duration(call.latency_ns())
        return f"; one {labels.operation(call)} took {took} and was sent {times(call.sends)}"


def time_covered(spans: list[tuple[int, int]]) -> int:
    return covered(spans, 0, max((end for _, end in spans), default=0))
