"""What the screen asks the engine's process for, and the immutable answers."""

from dataclasses import dataclass
from typing import Literal

from rdmatop.model.node import Node


@dataclass(frozen=True)
class Column:
    title: str
    width: int
    meaning: str
    priority: int = 0  # on a narrow screen the highest numbers go first
    right: bool = False
    stretch: bool = False  # it takes the spare width, and `width` is its least


@dataclass(frozen=True)
class Row:
    key: str  # its identity, which selection follows
    cells: tuple[str, ...]
    role: str = ""


@dataclass(frozen=True)
class Subject:
    """What a detail tree is about."""

    pane: str
    key: str


@dataclass(frozen=True)
class PaneInfo:
    name: str
    columns: tuple[Column, ...]  # none for a pane that is a tree


@dataclass(frozen=True)
class Query:
    pane: str
    cursor: int = 0  # negative for the last row
    key: str | None = None  # of the selected row, which wins over `cursor`
    line: int = 0  # where on the screen the selected row should be
    height: int = 20
    width: int = 80
    detail: Subject | Literal["selected"] | None = None


@dataclass(frozen=True)
class Status:
    source: str
    state: str  # LOADING, LIVE, ENDED or FAILED
    summary: str
    message: str
    findings: int
    worst: str


@dataclass(frozen=True)
class Detail:
    subject: Subject
    nodes: list[Node]
    frame: int = 0  # whose bytes `data` is
    data: bytes = b""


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
