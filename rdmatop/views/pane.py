"""What every pane offers, and what it may draw on."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rdmatop.engine.facts import Facts
from rdmatop.history.history import History
from rdmatop.model.finding import Finding
from rdmatop.model.node import Node
from rdmatop.model.screen import Column, Row

DASH = "-"


@dataclass
class Scene:
    """The state of an analysis at the moment that it is drawn."""

    source: str
    facts: Facts
    findings: list[Finding] = field(default_factory=list)
    history: History | None = None
    running: bool = False

    def seconds(self, time_ns: int, digits: int = 6) -> str:
        """Since the first packet."""
        return f"{(time_ns - max(0, self.facts.start_ns)) / 1e9:.{digits}f}"


class Pane:
    name: str
    columns: tuple[Column, ...] = ()

    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    def keys(self) -> Sequence[int] | Sequence[str]:
        """Of every row, in order. A range serves for millions."""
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

    def position(self, key: str) -> int | None:
        keys = self.keys()
        try:
            return keys.index(key if keys and isinstance(keys[0], str) else int(key))
        except ValueError:
            return None

    def gone(self, key: str) -> Row:
        cells = tuple("(no longer kept)" if c.stretch else DASH for c in self.columns)
        return Row(key, cells, "muted")


GONE = [Node("This is no longer kept, or its file has changed since it was read.", role="muted")]


def known(value: int) -> str:
    return f"{value}" if value >= 0 else DASH
