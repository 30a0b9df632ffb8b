"""Fits trees and tables to a width. All text passes through here, and is made safe to print."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len, chop_cells, set_cell_size

from rdmatop.model.node import Node
from rdmatop.model.screen import Column
from rdmatop.model.units import printable

INDENT = 2
LEAST_TEXT = 12
Path = tuple[int, ...]


@dataclass(frozen=True)
class Line:
    text: str
    node: Node
    path: Path


def fit(text: str, width: int, right: bool = False) -> str:
    text = printable(text)
    spare = width - cell_len(text)
    if spare < 0:
        return set_cell_size(text, width - 1) + "…" if width > 0 else ""
    return " " * spare + text if right else text + " " * spare


def wrap(text: str, width: int) -> list[str]:
    lines = [""]
    for word in printable(text).split(" "):
        if cell_len(lines[-1]) + cell_len(word) > width and lines[-1].strip():
            lines.append("")
        if cell_len(word) > width:
            *full, word = chop_cells(lines.pop() + word, width)
            lines += [*full, ""]
        if word or lines[-1] or len(lines) == 1:
            lines[-1] += word + " "
    return [line.rstrip() for line in lines]


def tree_lines(
    nodes: list[Node], width: int, is_open: Callable[[Node, Path], bool], above: Path = ()
) -> Iterator[Line]:
    indent = " " * min(INDENT * len(above), width // 2)
    for index, node in enumerate(nodes):
        path = (*above, index)
        shown = bool(node.children) and is_open(node, path)
        marker = "▼ " if shown else "▶ " if node.children else "  "
        room = max(LEAST_TEXT, width - len(indent) - len(marker))
        texts = [fit(node.text, room).rstrip()] if node.clipped else wrap(node.text, room)
        aside = printable(node.aside)
        if aside:
            if cell_len(texts[-1]) + 2 + cell_len(aside) > room:
                texts.append("")
            texts[-1] += fit(aside, room - cell_len(texts[-1]), right=True)
        for text in texts:
            yield Line(indent + marker + text, node, path)
            marker = "  "
        if shown:
            yield from tree_lines(node.children, width, is_open, path)


def tree_text(nodes: list[Node], width: int, left_out: int = 0) -> str:
    """With every node open, and without the first columns."""
    lines = tree_lines(nodes, width + left_out, lambda *_: True)
    return "".join(line.text[left_out:].rstrip() + "\n" for line in lines)


def column_widths(columns: Sequence[Column], width: int) -> list[int]:
    """Zero for the columns that have to go."""
    widths = [column.width for column in columns]

    def spare() -> int:
        return width + 1 - sum(each + 1 for each in widths if each)

    by_priority = sorted(range(len(columns)), key=lambda index: -columns[index].priority)
    for index in by_priority[:-1]:
        if spare() < 0:
            widths[index] = 0
    stretching = [n for n, column in enumerate(columns) if column.stretch and widths[n]]
    for position, index in enumerate(stretching):
        widths[index] += max(0, spare()) // (len(stretching) - position)
    return widths


def table_line(cells: Sequence[str], columns: Sequence[Column], widths: Sequence[int]) -> str:
    shown = zip(cells, columns, widths, strict=True)
    return " ".join(fit(cell, width, column.right) for cell, column, width in shown if width)
