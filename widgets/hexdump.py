"""A frame's bytes, with those of the selected field marked."""

from rdmatop.widgets.lines import Lines, Span

WIDE = 72  # the room that 16 bytes a line need


class HexDump(Lines):
    def __init__(self) -> None:
        super().__init__()
        self._frame = 0
        self._data = b""
        self._marked = range(0)
        self._offset = 0

    def show(self, frame: int, data: bytes, span: tuple[int, int] | None) -> None:
        marked = range(*span) if span else range(0)
        if frame != self._frame:
            self._offset = 0
        if marked and marked != self._marked:
            shown = range(self._offset, self._offset + self._per_line() * (self.size.height - 1))
            self._offset = self._offset if marked[0] in shown else marked[0]
        self._frame, self._data, self._marked = frame, data, marked
        self.refresh()

    def page(self, pages: int) -> None:
        offset = self._offset + pages * self._per_line() * max(1, self.size.height - 1)
        if offset < len(self._data):
            self._offset = max(0, offset)
        self.refresh()

    def spans(self, y: int) -> list[Span]:
        if y == 0:
            title = f"Frame {self._frame}, {len(self._data):,} bytes  (< > page)"
            return [(title if self._frame else "No frame's bytes go with this.", "accent")]
        per_line = self._per_line()
        start = (self._offset // per_line + y - 1) * per_line
        data = self._data[start : start + per_line]
        if not data:
            return []
        roles = ["selected" if start + n in self._marked else "" for n in range(len(data))]
        spans = [(f"{start:04x} ", "muted")]
        for byte, role in zip(data, roles, strict=True):
            spans += [(" ", ""), (f"{byte:02x}", role)]
        spans.append((" " * (3 * (per_line - len(data)) + 2), ""))
        return spans + [
            (chr(b) if 32 <= b < 127 else ".", r) for b, r in zip(data, roles, strict=True)
        ]

    def _per_line(self) -> int:
        return 16 if self.size.width >= WIDE else 8
