"""What every pane offers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from rdmatop.filter.matching import Getter
from rdmatop.model import address, screen
from rdmatop.model.clock import parse_duration
from rdmatop.model.node import Node
from rdmatop.model.screen import Column, Query, Row
from rdmatop.model.units import parse_size
from rdmatop.views.choice import Choice
from rdmatop.views.scene import Scene

DASH = "-"
GONE = [Node("This is not there at this moment, or is no longer kept.", role="muted")]
FAULT = "A fault in rdmatop"
FAILING = ("error", "warning")
SortValue = tuple[float, str]


class Pane:
    name: str
    columns: tuple[Column, ...] = ()
    endless = False  # its keys are rising numbers, and there may be millions

    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    def keys(self) -> Sequence[int] | Sequence[str]:
        """Of every row, in order."""
        raise NotImplementedError

    def row(self, key: str) -> Row:
        raise NotImplementedError

    def detail(self, key: str) -> list[Node]:
        raise NotImplementedError

    def frame(self, key: str) -> int:
        """The frame whose bytes go with the detail, or 0."""
        return 0

    def empty(self) -> str:
        raise NotImplementedError

    def item(self, key: Any) -> Any:
        """What `fields` read, or None if it is no longer kept."""
        return self.row(str(key))

    def fields(self) -> Mapping[str, Getter[Any]]:
        return {"word": lambda row: row.cells, "failed": lambda row: [row.role in FAILING]}

    def remember(self, key: int) -> None:
        """A search has picked this row, far from the next perhaps."""

    def changing(self) -> Iterable[int]:
        """The rows of an endless pane that may read differently at a later moment."""
        return ()

    def packets(self, key: str) -> Choice:
        """The row's packets: by default, those that its detail leads to."""
        return Choice(f"the packets of {self.row(key).cells[0]}", linked_frames(self.detail(key)))

    def packet_filter(self, key: str) -> str:
        return frames_filter(self.packets(key).candidates)

    def gone(self, key: str) -> Row:
        return self.stand_in(key, "(no longer kept)", "muted")

    def stand_in(self, key: str, why: str, role: str) -> Row:
        return Row(key, tuple(why if c.stretch else DASH for c in self.columns), role)


def visible(query: Query, found: int | None, total: int, height: int) -> tuple[int, int]:
    """The first row to show, and the selected one. `found` is where the query's key is now."""
    cursor = query.cursor if found is None else found
    cursor = max(0, total - 1 if cursor < 0 else min(cursor, total - 1))
    line = height - 1 if query.cursor < 0 else min(query.line, height - 1)
    return max(0, min(cursor - line, total - height)), cursor


def linked_frames(nodes: list[Node]) -> list[int]:
    frames = {int(node.link[1]) for node in nodes if node.link and node.link[0] == "Packets"}
    frames.update(frame for node in nodes for frame in node.frames)
    return sorted(frames.union(*(linked_frames(node.children) for node in nodes)))


def frames_filter(frames: Sequence[int]) -> str:
    numbers = " ".join(map(str, frames[: screen.MAX_NAMED]))
    return f"{screen.BY_NUMBERS} ({numbers})" if frames else ""


def known(value: int) -> str:
    return f"{value}" if value >= 0 else DASH


def cell_value(cell: str) -> SortValue | None:
    """Numbers, quantities and addresses sort by their values, and before any text."""
    if cell in ("", DASH):
        return None
    for read in (lambda text: int(text, 0), parse_duration, parse_size, address.from_text):
        with suppress(ValueError):
            if (number := read(cell)) is not None:
                return number, ""
    return float("inf"), re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), cell.casefold())
