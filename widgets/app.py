"""Turns keys into queries, and snapshots into a screen."""

import asyncio
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from textual import events
from textual.app import App, ComposeResult, SuspendNotSupported

from rdmatop.model import screen
from rdmatop.model.clock import CLOCKS, RELATIVE
from rdmatop.model.screen import Move, Order, PaneInfo, Query, Save, Snapshot
from rdmatop.widgets import bars
from rdmatop.widgets.browser import Browser, Visit
from rdmatop.widgets.keys import ACTIONS, FAR
from rdmatop.widgets.lines import Bar
from rdmatop.widgets.prompt import FilterPrompt, Prompt, SavePrompt, TimePrompt
from rdmatop.widgets.replay import Replay, ended
from rdmatop.widgets.table import LAST, Selection
from rdmatop.widgets.timeline import timeline_spans
from rdmatop.widgets.tree import Place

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


class RdmatopApp(App[None], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False
    CSS = "Screen { overflow: hidden hidden; }"

    def __init__(
        self,
        ask: Callable[[Query], Snapshot],
        panes: list[PaneInfo],
        settings: Settings | None = None,
    ) -> None:
        super().__init__(ansi_color=True)
        self.theme = "ansi-dark"  # it paints nothing: the colours are in lines.py
        self._ask, self._settings = ask, settings or Settings()
        self._browser, self._replay = Browser(panes), Replay(self._settings.speed)
        self._bars = {name: Bar(name) for name in ("header", "tabs", "line", "status", "footer")}
        self._prompt: Prompt | None = None
        self._earlier_filters: list[str] = []
        self._came_from: tuple[int, list[Visit], str] | None = None  # before p
        self._saves: list[Save] = []
        self._told = ("", 0.0)
        self._shown_pane = 0
        self._asking, self._wanted = asyncio.Lock(), asyncio.Event()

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
        self.call_after_refresh(self.update)

    async def on_key(self, event: events.Key) -> None:
        event.stop()
        event.prevent_default()
        typed = event.character if event.is_printable else None
        if self._prompt is not None:
            await self._type(self._prompt, event.key, typed)
        elif action := ACTIONS.get(typed or "") or ACTIONS.get(event.key):
            self._told = ("", 0.0)
            await self.run_action(action)

    def on_paste(self, event: events.Paste) -> None:
        if self._prompt is not None:
            self._prompt.insert(event.text)
            self._draw()

    async def on_mouse_scroll_down(self) -> None:
        await self.action_move(3)

    async def on_mouse_scroll_up(self) -> None:
        await self.action_move(-3)

    async def on_click(self, event: events.Click) -> None:
        browser, tree = self._browser, self._browser.active_tree()
        if tree is not None and event.widget is tree:
            tree.point_at(event.y)
            self._draw()
        elif tree is None and event.widget is browser.table and event.y:
            await self.action_move(event.y - 1 - browser.selection.line)
        elif tree is None and event.widget is browser.table:
            column, order = browser.table.column_at(event.x), browser.selection.order
            await self._sort(Order(column, column == order.column and not order.reverse))

    # Moving about

    async def action_pane(self, index: int) -> None:
        if index < len(self._browser.panes):
            self._browser.open(index)
            await self.update()

    async def action_turn(self, by: int) -> None:
        await self.action_pane((self._browser.index + by) % len(self._browser.panes))

    async def action_move(self, by: int) -> None:
        if tree := self._browser.active_tree():
            tree.move(by)
            self._draw()
        else:
            self._browser.selection.move(by, self._rows())
            await self.update()

    async def action_page(self, by: int) -> None:
        await self.action_move(by * self._rows())

    async def action_first(self) -> None:
        await self.action_move(-FAR)

    async def action_last(self) -> None:
        if self._browser.active_tree() is None:
            self._browser.selection.jump(LAST)
        await self.action_move(FAR)

    async def action_enter(self) -> None:
        if target := self._browser.target():
            self._browser.visits.append(Visit(target))
        elif tree := self._browser.active_tree():
            tree.fold()
        await self.update()

    def action_fold(self, opened: bool) -> None:
        if tree := self._browser.active_tree():
            tree.fold(opened)
            self._draw()

    async def action_back(self) -> None:
        browser = self._browser
        if browser.help is not None:
            browser.help = None
        elif browser.visits:
            browser.visits.pop()
        elif self._came_from is not None:
            browser.index, browser.visits, self._settings.filter = self._came_from
            self._came_from = None
        else:
            self._settings.filter = ""
        await self.update()

    async def action_locate(self) -> None:
        browser = self._browser
        if browser.visits:
            subject = browser.visits[-1].subject
            index = browser.find(subject.pane)
            browser.selections[index] = Selection(key=subject.key, line=self._rows() // 2)
            self._settings.filter, self._came_from = "", None  # it is the surroundings that count
            await self.action_pane(index)

    async def action_packets(self) -> None:
        browser, subject = self._browser, self._browser.subject()
        detail = (await self._answer(replace(self._query(), detail=subject))).detail
        if detail is None or not detail.packet_filter:
            self._tell("Choose a finding, a connection or a call that has packets.")
            return
        self._came_from = self._came_from or (browser.index, browser.visits, self._settings.filter)
        self._settings.filter, index = detail.packet_filter, browser.find("Packets")
        browser.selections[index] = Selection()
        await self.action_pane(index)

    async def action_hex(self) -> None:
        browser = self._browser
        browser.hex = not browser.hex
        if browser.hex and browser.active_tree() is None and not browser.beside():
            await self.action_enter()
        self._draw()

    def action_hex_page(self, by: int) -> None:
        self._browser.dump.page(by)

    def action_help(self) -> None:
        self._browser.help = Place() if self._browser.help is None else None
        self._draw()

    # Filtering and sorting

    def action_filter(self) -> None:
        self._open(FilterPrompt("/", self._settings.filter, self._earlier_filters))

    async def action_sort(self) -> None:
        order = self._browser.selection.order
        await self._sort(self._browser.table.next_order(order))

    async def action_reverse(self) -> None:
        order = self._browser.selection.order
        await self._sort(replace(order, reverse=not order.reverse))

    async def action_clock(self) -> None:
        clock = CLOCKS[(CLOCKS.index(self._settings.clock) + 1) % len(CLOCKS)]
        self._settings.clock = clock
        self._tell(f"Times are {clock.replace('utc', 'UTC')}.")
        await self.update()

    # Replay. These do not wait for their answers, so that held keys merge.

    def action_pause(self) -> None:
        self._replay.toggle(self._browser.snapshot.status)
        self._moved()

    def action_step(self, steps: int) -> None:
        self._replay.step(steps, self._browser.snapshot.status.timeline)
        self._moved()

    def action_seek(self, kind: str, amount: int) -> None:
        self._replay.move(Move(kind, amount))
        if kind in (screen.PACKET, screen.CALL):
            self._follow()
        self._moved()

    def action_go_to(self) -> None:
        self._open(TimePrompt("Go to: "))

    def action_speed(self, faster: bool) -> None:
        self._replay.change_speed(faster)
        self._moved()

    def action_idle(self) -> None:
        self._replay.skips_idle = not self._replay.skips_idle
        self._tell(f"Idle stretches are {'skipped' if self._replay.skips_idle else 'played'}.")

    # Evidence

    def action_mark(self) -> None:
        replay, position_ns = self._replay, self._browser.snapshot.status.timeline.position_ns
        replay.mark_ns, replay.used = None if replay.mark_ns == position_ns else position_ns, True
        marked = "Marked. Move in time, and W saves the packets in between."
        self._tell("The mark is cleared." if replay.mark_ns is None else marked)

    def action_save(self, of_subject: bool) -> None:
        subject = self._browser.subject() if of_subject else None
        what, name = bars.saving(subject, self._settings.filter, self._replay.mark_ns is not None)
        self._open(
            SavePrompt("Save as: ", name, [], False, what, subject, self._settings.strip_data)
        )

    def action_copy(self) -> None:
        text, what = self._browser.text()
        if text:
            self.copy_to_clipboard(text)
            self._tell(f"Sent the {what} to the terminal's clipboard. If it is not there, press Y.")

    def action_print(self) -> None:
        with suppress(SuspendNotSupported), self.suspend(), suppress(EOFError, OSError):
            print(f"\n{self._browser.text()[0]}")
            input("Press Enter to go back.")

    # Asking and drawing

    async def update(self) -> None:
        browser = self._browser
        async with self._asking:
            requests: tuple[Move | Save, ...] = (*self._replay.take(), *self._saves)
            place, self._saves = browser.place(), []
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

    async def _sort(self, order: Order) -> None:
        if self._browser.active_tree() is None:
            self._browser.selections[self._browser.index] = Selection(order=order)
            await self.update()

    def _open(self, prompt: Prompt) -> None:
        self._prompt = prompt
        self._moved()

    async def _type(self, prompt: Prompt, key: str, typed: str | None) -> None:
        if typed:
            prompt.insert(typed)
        elif key in ("escape", "ctrl+c"):
            self._prompt = None
        elif key != "enter":
            prompt.edit(key)
        elif prompt.mistake():
            prompt.tried = True
        else:
            self._prompt = None
            self._accept(prompt, prompt.text.strip())
        if self._prompt is None:
            self._draw()
            await self.update()
        self._draw()

    def _accept(self, prompt: Prompt, text: str) -> None:
        browser = self._browser
        if isinstance(prompt, SavePrompt):
            self._saves.append(Save(text, prompt.subject, prompt.strip_data, self._replay.mark_ns))
        elif isinstance(prompt, TimePrompt):
            self._replay.move(Move(screen.GO_TO, text=text))
        else:
            self._settings.filter, self._came_from = text, None
            self._earlier_filters += (
                [text] if text and text not in self._earlier_filters[-1:] else []
            )
            browser.open(
                browser.index if browser.pane.columns or not text else browser.find("Calls")
            )

    def _draw(self) -> None:
        browser, replay, settings = self._browser, self._replay, self._settings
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
        browser.draw(settings.clock)
