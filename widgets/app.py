"""Turns keys into queries, and snapshots into a screen."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import ClassVar

from textual import events
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical

from rdmatop.model.screen import Detail, PaneInfo, Query, Snapshot, Status, Subject
from rdmatop.widgets import bars
from rdmatop.widgets.hexdump import HexDump
from rdmatop.widgets.keys import FAR, KEYS, help_tree
from rdmatop.widgets.lines import Bar
from rdmatop.widgets.table import LAST, Selection, Table
from rdmatop.widgets.tree import Place, Tree

REFRESH_SECONDS = 0.25
BESIDE_COLUMNS = 140  # from this width on, the detail stands beside the table
DETAIL_COLUMNS = 80
BARS = 4


@dataclass
class Visit:
    """One step of drilling in."""

    subject: Subject
    place: Place = field(default_factory=Place)


class RdmatopApp(App[None]):
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(names, action, priority=True)
        for key in KEYS
        for names, action in key.actions.items()
    ]
    CSS = """
    Screen { overflow: hidden hidden; }
    #header, #footer { background: $panel; }
    #body, Table, Tree { width: 1fr; height: 1fr; }
    #side.beside { border-left: solid $panel; }
    HexDump { height: 45%; }
    """

    def __init__(self, ask: Callable[[Query], Snapshot], panes: list[PaneInfo]) -> None:
        super().__init__()
        self._ask, self._panes = ask, panes
        self._pane = self._shown_pane = 0
        self._selections = [Selection() for _ in panes]
        self._overview, self._preview = Place(), Place()
        self._visits: list[Visit] = []
        self._help: Place | None = None
        self._hex = self._paused = False
        self._snapshot = Snapshot(Status("", "LOADING", "", "", 0, ""))
        self._asking = asyncio.Lock()
        self._table, self._page, self._detail, self._dump = (
            Table(),
            Tree("page"),
            Tree("detail"),
            HexDump(),
        )

    def compose(self) -> ComposeResult:
        yield from (Bar("header"), Bar("tabs"))
        side = Vertical(self._detail, self._dump, id="side")
        yield Horizontal(self._table, self._page, side, id="body")
        yield from (Bar("status"), Bar("footer"))

    async def on_mount(self) -> None:
        with suppress(RuntimeError, ValueError):  # not in the main thread
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, self.exit)
        await self._update()
        if self._snapshot.status.state == "LIVE":
            for pane, selection in zip(self._panes, self._selections, strict=True):
                if pane.name in ("Calls", "Packets"):
                    selection.jump(LAST)
        self.set_interval(REFRESH_SECONDS, self._poll)

    async def on_resize(self) -> None:
        self.call_after_refresh(self._update)

    async def on_mouse_scroll_down(self) -> None:
        await self.action_move(3)

    async def on_mouse_scroll_up(self) -> None:
        await self.action_move(-3)

    async def on_click(self, event: events.Click) -> None:
        tree = self._tree()
        if tree is not None and event.widget is tree:
            tree.point_at(event.y)
            self._draw()
        elif tree is None and event.widget is self._table and event.y:
            await self.action_move(event.y - 1 - self._selections[self._pane].line)

    async def action_pane(self, index: int) -> None:
        if index < len(self._panes):
            self._pane, self._visits, self._help = index, [], None
            await self._update()

    async def action_turn(self, by: int) -> None:
        await self.action_pane((self._pane + by) % len(self._panes))

    async def action_move(self, by: int) -> None:
        if tree := self._tree():
            tree.move(by)
            self._draw()
        else:
            self._selections[self._pane].move(by, self._rows())
            await self._update()

    async def action_page(self, by: int) -> None:
        await self.action_move(by * self._rows())

    async def action_first(self) -> None:
        await self.action_move(-FAR)

    async def action_last(self) -> None:
        if self._tree() is None:
            self._selections[self._pane].jump(LAST)
        await self.action_move(FAR)

    async def action_enter(self) -> None:
        tree, snapshot = self._tree(), self._snapshot
        node = tree.node if tree else None
        if tree is None and snapshot.rows:
            row = snapshot.rows[snapshot.cursor - snapshot.top]
            self._visits.append(Visit(Subject(self._panes[self._pane].name, row.key)))
        elif node is not None and node.link is not None:
            self._visits.append(Visit(Subject(*node.link)))
        elif tree is not None:
            tree.fold()
        await self._update()

    def action_fold(self, opened: bool) -> None:
        if tree := self._tree():
            tree.fold(opened)
            self._draw()

    async def action_back(self) -> None:
        if self._help is not None:
            self._help = None
        elif self._visits:
            self._visits.pop()
        await self._update()

    async def action_locate(self) -> None:
        if self._visits:
            subject = self._visits[-1].subject
            index = [pane.name for pane in self._panes].index(subject.pane)
            self._selections[index] = Selection(key=subject.key, line=self._rows() // 2)
            await self.action_pane(index)

    async def action_hex(self) -> None:
        self._hex = not self._hex
        if self._hex and self._tree() is None and not self._beside():
            await self.action_enter()
        self._draw()

    def action_hex_page(self, by: int) -> None:
        self._dump.page(by)

    async def action_pause(self) -> None:
        self._paused = not self._paused and self._running_source()
        if self._paused and self._selections[self._pane].cursor == LAST:
            self._selections[self._pane].move(0, self._rows())
        await self._update()

    def action_help(self) -> None:
        self._help = Place() if self._help is None else None
        self._draw()

    def _running_source(self) -> bool:
        return self._snapshot.status.state not in ("ENDED", "FAILED")

    def _rows(self) -> int:
        return max(1, self.size.height - BARS - 1)

    def _beside(self) -> bool:
        return self.size.width >= BESIDE_COLUMNS and bool(self._panes[self._pane].columns)

    def _tree(self) -> Tree | None:
        """The tree that has the keys, or None if the table has."""
        if self._help is not None:
            return self._page
        if self._visits:
            return self._detail
        return None if self._panes[self._pane].columns else self._page

    async def _poll(self) -> None:
        if self._running_source() and not self._paused and not self._asking.locked():
            await self._update()

    async def _update(self) -> None:
        async with self._asking:
            pane, selection = self._pane, self._selections[self._pane]
            asked = replace(selection)
            name, visited = (
                self._panes[pane].name,
                self._visits[-1].subject if self._visits else None,
            )
            query = Query(
                name,
                asked.cursor,
                asked.key,
                asked.line,
                self._rows(),
                self.size.width,
                visited or ("selected" if self._beside() else None),
            )
            try:
                snapshot = await asyncio.to_thread(self._ask, query)
            except ChildProcessError as error:
                status = replace(self._snapshot.status, state="FAILED", message=str(error))
                snapshot = replace(self._snapshot, status=status)
                if pane != self._shown_pane:
                    snapshot = Snapshot(status, empty=str(error))
            if pane == self._pane and asked == self._selections[pane]:  # no key came meanwhile
                self._snapshot, self._shown_pane = snapshot, pane
                selection.settle(snapshot)
                self._draw()

    def _draw(self) -> None:
        snapshot, pane = self._snapshot, self._panes[self._pane]
        helping = self._help is not None
        beside = self._beside() and not helping
        covered = bool(self._visits) and not beside and not helping
        side = self.query_one("#side")
        side.display = beside or covered
        side.set_class(beside, "beside")
        side.styles.width = max(DETAIL_COLUMNS + 1, self.size.width * 2 // 5) if beside else "1fr"
        self._table.display = bool(pane.columns) and not covered and not helping
        self._page.display = helping or not (pane.columns or covered)
        self._dump.display = self._hex
        if self._help is not None:
            self._page.show(help_tree(self._panes), self._help)
        elif pane.columns:
            self._table.show(pane.columns, snapshot)
        else:
            self._page.show(snapshot.tree or [], self._overview)
        self._draw_detail(snapshot.detail or Detail(Subject("", ""), []))
        self._draw_bars(snapshot.status)

    def _draw_detail(self, detail: Detail) -> None:
        place = self._visits[-1].place if self._visits else self._preview
        self._detail.show(detail.nodes, place, active=bool(self._visits))
        node = self._detail.node
        self._dump.show(detail.frame, detail.data, node.span if node and self._visits else None)

    def _draw_bars(self, status: Status) -> None:
        width, selection = self.size.width, self._selections[self._pane]
        position = ""
        if self._panes[self._pane].columns and selection.total:
            position = f"{self._snapshot.cursor + 1:,} of {selection.total:,}"
            if selection.seen is not None and selection.total > selection.seen:
                position += f", {selection.total - selection.seen:,} new"
            elif selection.cursor == LAST and self._running_source():
                position += ", following"
        lines = {
            "header": bars.header(status, self._paused, width),
            "tabs": bars.tabs(self._panes, self._pane, status, width),
            "status": bars.status_line(status.message, status.state == "FAILED", position, width),
            "footer": bars.footer(self._hints()),
        }
        for name, spans in lines.items():
            self.query_one(f"#{name}", Bar).show(spans)

    def _hints(self) -> list[tuple[str, str]]:
        if self._help is not None:
            return [("↑↓", "scroll"), ("Esc", "close")]
        tree = self._tree()
        node = tree.node if tree else None
        hints = []
        if (node is not None and node.link) or (tree is None and self._snapshot.rows):
            hints.append(("Enter", "open"))
        if node is not None and node.children:
            hints.append(("→←", "unfold"))
        if self._visits:
            bytes_hint = ("x", "hide bytes" if self._hex else "bytes")
            return [
                *hints[:1],
                ("Esc", "back"),
                bytes_hint,
                ("o", f"in {self._visits[-1].subject.pane}"),
            ]
        hints.append((f"1-{len(self._panes)}", "panes"))
        if self._running_source():
            hints.append(("Space", "resume" if self._paused else "pause"))
        return hints
