"""A widget made of styled lines. Text goes in as segments, so it is never read as markup."""

from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip
from textual.widget import Widget

from rdmatop.model.units import printable

Span = tuple[str, str]  # text, and its roles separated by spaces


class Lines(Widget):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"error", "warning", "muted", "heading", "accent"}
    DEFAULT_CSS = """
    Lines > .error { color: $text-error; }
    Lines > .warning { color: $text-warning; }
    Lines > .muted { color: $text-muted; }
    Lines > .heading { text-style: bold; }
    Lines > .accent { color: $text-primary; text-style: bold; }
    """
    ALLOW_SELECT = False

    def spans(self, y: int) -> list[Span]:
        raise NotImplementedError

    def render_line(self, y: int) -> Strip:
        segments = [Segment(printable(text), self._style(roles)) for text, roles in self.spans(y)]
        return Strip(segments).adjust_cell_length(self.size.width, self.rich_style)

    def _style(self, roles: str) -> Style:
        style = self.rich_style
        for role in roles.split():
            # Reverse video shows on every terminal, with or without colour.
            style += (
                Style(reverse=True) if role == "selected" else self.get_component_rich_style(role)
            )
        return style


class Bar(Lines):
    DEFAULT_CSS = "Bar { height: 1; }"

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self._spans: list[Span] = []

    def show(self, spans: list[Span]) -> None:
        if spans != self._spans:
            self._spans = spans
            self.refresh()

    def spans(self, y: int) -> list[Span]:
        return self._spans
