"""A window onto a table of any length. Only the visible rows ever reach the screen."""

from dataclasses import dataclass

from rdmatop.model.layout import column_widths, table_line, wrap
from rdmatop.model.screen import Column, Snapshot
from rdmatop.widgets.lines import Lines, Span

LAST = -1


@dataclass
class Selection:
    """Where the user is in one pane."""

    cursor: int = 0  # LAST follows new rows
    key: str | None = None
    line: int = 0
    total: int = 0
    seen: int | None = None  # the total when following stopped

    def move(self, by: int, height: int) -> None:
        if self.cursor == LAST:
            if by > 0:
                return
            self.cursor, self.seen = self.total - 1, self.total
        cursor = max(0, min(self.cursor + by, self.total - 1))
        self.line = max(0, min(self.line + cursor - self.cursor, height - 1))
        self.cursor, self.key = cursor, None

    def jump(self, cursor: int) -> None:
        self.cursor, self.key, self.line, self.seen = cursor, None, 0, None

    def settle(self, snapshot: Snapshot) -> None:
        """Adopt the row that the engine found, so that the selection follows it from here on."""
        self.total, self.line = snapshot.total, snapshot.cursor - snapshot.top
        if self.cursor != LAST and snapshot.rows:
            self.cursor, self.key = snapshot.cursor, snapshot.rows[self.line].key


class Table(Lines):
    def __init__(self) -> None:
        super().__init__()
        self._columns: tuple[Column, ...] = ()
        self._snapshot: Snapshot | None = None

    def show(self, columns: tuple[Column, ...], snapshot: Snapshot) -> None:
        self._columns, self._snapshot = columns, snapshot
        self.refresh()

    def spans(self, y: int) -> list[Span]:
        snapshot, columns, width = self._snapshot, self._columns, self.size.width
        if snapshot is None:
            return []
        widths = column_widths(columns, width)
        if y == 0:
            return [(table_line([column.title for column in columns], columns, widths), "accent")]
        if not snapshot.rows:
            lines = ["", *wrap(snapshot.empty, max(1, width - 2))]
            return [(f"  {lines[y - 1]}", "")] if y <= len(lines) else []
        if y > len(snapshot.rows):
            return []
        row = snapshot.rows[y - 1]
        selected = snapshot.top + y - 1 == snapshot.cursor
        return [
            (
                table_line(row.cells, columns, widths),
                f"{row.role} selected" if selected else row.role,
            )
        ]
