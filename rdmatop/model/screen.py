"""What the screen asks the engine's process for, and the immutable answers."""

from dataclasses import dataclass, field, replace
from typing import Literal

from rdmatop.model.clock import RELATIVE
from rdmatop.model.node import Node
from rdmatop.model.top import Board, Focus

# How a replay moves.
START, END, HOLD, PLAY, TIME = "start", "end", "hold", "play", "time"
PACKET, CALL, FINDING, GO_TO = "packet", "call", "finding", "go to"
STORY = "Story"  # the pane of a subject that is in no table
# The panes of a subject whose key is a word to explain, or a text in which to find such words.
WORD, WORDS = "Word", "Words"
MAX_NAMED = 200  # frames, in the filter that lists a row's packets by their numbers
BY_NUMBERS = "frame in"
TIME_OF_DAY_WIDTH = 5  # what it needs beyond seconds since the start


@dataclass(frozen=True)
class Column:
    title: str
    width: int
    meaning: str
    priority: int = 0  # on a narrow screen the highest numbers go first
    right: bool = False
    stretch: bool = False  # it takes the spare width, and `width` is its least
    field: str = ""  # the filter field that sorts it, where its text is rounded or slow to make


@dataclass(frozen=True)
class Row:
    key: str  # its identity, which selection follows
    cells: tuple[str, ...]
    role: str = ""
    tints: tuple[tuple[str, str], ...] = ()  # as a node's


@dataclass(frozen=True)
class Subject:
    """What a detail tree is about."""

    pane: str
    key: str


def story_of(subject: Subject, topic: int = 0) -> Subject:
    """Of one of the things that a call, a packet's call or a finding's evidence is about."""
    return Subject(STORY, f"{topic} {subject.pane} {subject.key}")


@dataclass(frozen=True)
class PaneInfo:
    name: str
    columns: tuple[Column, ...]  # none for a pane that is a tree


@dataclass(frozen=True)
class Order:
    column: int | None = None  # None is the pane's own order
    reverse: bool = False


@dataclass(frozen=True)
class Move:
    kind: str
    amount: int = 0  # nanoseconds, packets, calls or findings; negative goes back
    text: str = ""  # a time or a frame, as typed
    idle_ns: int = 0  # playing skips a silence that is longer


@dataclass(frozen=True)
class Save:
    """Write the packets of `subject`, or else those that match the filter within a time."""

    path: str
    subject: Subject | None
    strip_data: bool
    mark_ns: int | None = None  # the time's other end; the position is one


@dataclass(frozen=True)
class Compare:
    """Take the time from the mark to the position: first as before, and then as after."""

    mark_ns: int


@dataclass(frozen=True)
class Query:
    pane: str
    cursor: int = 0  # negative for the last row
    key: str | None = None  # of the selected row, which wins over `cursor`
    line: int = 0  # where on the screen the selected row should be
    height: int = 20
    width: int = 80
    detail: Subject | Literal["selected"] | None = None
    filter: str = ""
    order: Order = Order()
    clock: str = RELATIVE
    requests: tuple[Move | Save | Compare, ...] = ()  # done before the rest is answered
    focus: Focus = field(default_factory=Focus)  # of the Top


@dataclass(frozen=True)
class Timeline:
    origin_ns: int = 0  # the first packet, from which relative times count
    start_ns: int = 0
    end_ns: int = 0
    position_ns: int = 0
    following: bool = True  # the position is the end, wherever that goes
    traffic: tuple[tuple[int, int], ...] = ()  # times, and the bytes around each
    findings: tuple[tuple[int, str], ...] = ()  # times and severities


@dataclass(frozen=True)
class Status:
    source: str
    state: str  # of the source: LOADING, LIVE, ENDED or FAILED
    summary: str
    message: str
    findings: int
    worst: str
    timeline: Timeline = Timeline()
    busy: str = ""  # the progress of a search or a save
    reply: str = ""  # to a request, told once


@dataclass(frozen=True)
class Detail:
    subject: Subject
    nodes: list[Node]
    frame: int = 0  # whose bytes `data` is
    data: bytes = b""
    packet_filter: str = ""  # it picks the subject's packets


@dataclass(frozen=True)
class Snapshot:
    status: Status
    total: int = 0
    top: int = 0
    cursor: int = 0
    rows: tuple[Row, ...] = ()
    empty: str = ""  # why there are no rows
    tree: list[Node] | None = None
    detail: Detail | None = None
    unfiltered: int = 0  # the total without the filter
    note: str = ""  # about the filter or the order
    board: Board | None = None


def for_clock(columns: tuple[Column, ...], clock: str) -> tuple[Column, ...]:
    extra = 0 if clock == RELATIVE else TIME_OF_DAY_WIDTH
    return tuple(replace(c, width=c.width + extra) if c.field == "time" else c for c in columns)
