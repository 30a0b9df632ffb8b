"""Asks the engine's process for snapshots, as often as they can change, and draws them."""

import asyncio
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from textual.app import App, ComposeResult

from rdmatop.model.clock import RELATIVE
from rdmatop.model.screen import Compare, Move, Order, PaneInfo, Query, Save, Snapshot
from rdmatop.model.top import TOP
from rdmatop.widgets import bars
from rdmatop.widgets.browser import Browser
from rdmatop.widgets.driver import Driver
from rdmatop.widgets.lines import Bar
from rdmatop.widgets.prompt import Prompt
from rdmatop.widgets.replay import Replay, ended
from rdmatop.widgets.table import LAST
from rdmatop.widgets.timeline import timeline_spans

BUSY_SECONDS = 0.1  # between two pictures, while a replay or a search runs
REFRESH_SECONDS = 0.25
IDLE_SECONDS = 1.0  # while no packet comes
TOLD_SECONDS = 6.0
FIXED_ROWS = 5  # four bars and the table's heading
GROWING = ("Calls", "Packets")


@dataclass
class Settings:
    filter: str = ""
    clock: str = RELATIVE
    strip_data: bool = False
    speed: float | None = None  # it starts as a replay
    tour: bool = False  # the status line suggests keys
    on_top: bool = False  # it opens on the Top, and not on the Overview


class Display(App[None], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False
    CSS = "Screen { overflow: hidden hidden; }"

    def __init__(
        self,
        ask: Callable[[Query], Snapshot],
        panes: list[PaneInfo],
        settings: Settings | None = None,
    ) -> None:
        super().__init__(Driver, ansi_color=True)
        self.theme = "ansi-dark"  # it paints nothing: the colours are in lines.py
        self._ask, self._settings = ask, settings or Settings()
        self._browser, self._replay = Browser(panes), Replay(self._settings.speed)
        self._bars = {name: Bar(name) for name in ("header", "tabs", "line", "status", "footer")}
        self._prompt: Prompt | None = None
        self._requests: list[Save | Compare] = []
        self._told = ("", 0.0)
        self._shown_pane = self._browser.find(TOP) if self._settings.on_top else 0
        self._browser.open(self._shown_pane)
        self.fault = ""
        self._asking, self._wanted = asyncio.Lock(), asyncio.Event()

    def _print_error_renderables(self) -> None:
        """Textual's own would print a traceback, with the capture's text in its variables."""
        self.fault = repr(self._exception) if self._exception else ""

    def compose(self) -> ComposeResult:
        yield from list(self._bars.values())[:2]
        yield self._browser
        yield from list(self._bars.values())[2:]

    async def on_mount(self) -> None:
        with suppress(RuntimeError, ValueError):  # not in the main thread
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, self.exit)
        await self.update()
        if self._browser.snapshot.status.state == "LIVE" or self._replay.playing:
            self._follow()
        self.run_worker(self._keep_up())

    async def on_resize(self) -> None:
        self.refresh()  # a window that is back at its old size has still lost its picture
        self.call_after_refresh(self.update)

    async def update(self) -> None:
        browser = self._browser
        async with self._asking:
            requests: tuple[Move | Save | Compare, ...] = (*self._replay.take(), *self._requests)
            place, self._requests = browser.place(), []
            snapshot = await self._answer(replace(self._query(), requests=requests))
            self._replay.settle(snapshot.status)
            if snapshot.status.reply:
                self._told = (snapshot.status.reply, time.monotonic() + TOLD_SECONDS)
            if place == browser.place():  # no key came meanwhile
                browser.snapshot, self._shown_pane = snapshot, browser.index
                browser.selection.settle(snapshot)
                self._draw()
        if snapshot.status.busy:
            self._wanted.set()

    async def _answer(self, query: Query) -> Snapshot:
        try:
            return await asyncio.to_thread(self._ask, query)
        except ChildProcessError as error:
            shown = self._browser.snapshot
            status = replace(shown.status, state="FAILED", message=str(error), busy="", reply="")
            self._replay.playing = False
            if query.pane != self._browser.panes[self._shown_pane].name:
                return Snapshot(status, empty=str(error))
            return replace(shown, status=status)

    async def _keep_up(self) -> None:
        """Asks again as soon as a key wants it, and otherwise as often as anything can change."""
        traffic, quiet = None, False
        while True:
            status, began = self._browser.snapshot.status, time.monotonic()
            pause: float | None = IDLE_SECONDS if quiet else REFRESH_SECONDS
            if self._replay.playing or status.busy:
                pause = BUSY_SECONDS
            elif ended(status):
                pause = max(0.0, self._told[1] - began) or None
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), pause)
            self._wanted.clear()
            await self.update()
            status = self._browser.snapshot.status
            quiet, traffic = traffic == status.timeline.traffic, status.timeline.traffic
            if status.busy and not self._replay.waiting:
                self._wanted.clear()

    def _query(self) -> Query:
        query = self._browser.ask_for(self._rows())
        return replace(query, filter=self._settings.filter, clock=self._settings.clock)

    def _rows(self) -> int:
        return max(1, self.size.height - FIXED_ROWS - self._bars["line"].display)

    def _page_rows(self) -> int:
        board = self._browser.snapshot.board
        return board.room if board else self._rows()

    def _moved(self) -> None:
        self._draw()
        self._wanted.set()

    def _follow(self) -> None:
        for name in GROWING:
            selection = self._browser.selections[self._browser.find(name)]
            if selection.order == Order():
                selection.jump(LAST)

    def _tell(self, text: str) -> None:
        self._told = (text, time.monotonic() + TOLD_SECONDS)
        self._moved()

    def _draw(self) -> None:
        browser, replay, settings = self._browser, self._replay, self._settings
        browser.draw(settings.clock)
        status, width = browser.snapshot.status, self.size.width
        live, following = status.state == "LIVE", status.timeline.following
        told = self._told[0] if time.monotonic() < self._told[1] else ""
        told = told or (bars.tip(status) if settings.tour and not settings.filter else "")
        lines = {
            "header": bars.header(status, replay.state(status), width),
            "tabs": bars.tabs(browser.panes, browser.index, status, width),
            "line": timeline_spans(status.timeline, replay, settings.clock, live, width),
            "status": bars.status_line(browser, told, settings.filter, width),
            "footer": bars.footer(bars.hints(browser, replay, bool(settings.filter)), width),
        }
        if self._prompt is not None:
            lines["line"], lines["status"] = self._prompt.lines(width)
            lines["footer"] = bars.keys(self._prompt.hints())
        replaying = not following or (replay.used and not live)
        self._bars["line"].display = replaying or self._prompt is not None
        for name, spans in lines.items():
            self._bars[name].show(spans)
