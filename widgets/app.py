"""What each key does."""

import os
from contextlib import suppress
from dataclasses import replace

from textual import events
from textual.app import SuspendNotSupported

from rdmatop.model import screen
from rdmatop.model.clock import CLOCKS
from rdmatop.model.screen import Compare, Move, Order, Save, Subject
from rdmatop.widgets import bars
from rdmatop.widgets.browser import Visit
from rdmatop.widgets.display import Display
from rdmatop.widgets.keys import ACTIONS, FAR
from rdmatop.widgets.prompt import FilterPrompt, Prompt, SavePrompt, TimePrompt, WordPrompt
from rdmatop.widgets.table import LAST, Selection
from rdmatop.widgets.tree import Place


class RdmatopApp(Display):
    _earlier_filters: tuple[str, ...] = ()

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
        if event.widget is self._bars["tabs"]:
            tabs = bars.tabs(browser.panes, browser.index, browser.snapshot.status, self.size.width)
            if (index := bars.tab_at(tabs, event.x)) is not None:
                await self.action_pane(index)
        elif event.widget is browser.top:
            await self._click_top(event.x, event.y)
        elif tree is not None and event.widget is tree:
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
            self._browser.selection.move(by, self._page_rows())
            await self.update()

    async def action_page(self, by: int) -> None:
        await self.action_move(by * self._page_rows())

    async def action_first(self) -> None:
        await self.action_move(-FAR)

    async def action_last(self) -> None:
        if self._browser.active_tree() is None:
            self._browser.selection.jump(LAST)
        await self.action_move(FAR)

    async def action_enter(self) -> None:
        if self._browser.at_top:
            await self._narrow()
        elif target := self._browser.target():
            self._browser.visits.append(Visit(target))
        elif tree := self._browser.active_tree():
            tree.fold()
        await self.update()

    async def action_fold(self, opened: bool) -> None:
        if self._browser.at_top:
            await self._group(self._browser.top.aim.turned(1 if opened else -1).by)
        elif tree := self._browser.active_tree():
            tree.fold(opened)
            self._draw()

    async def action_back(self) -> None:
        browser = self._browser
        if browser.help is not None:
            browser.help = None
        elif browser.visits:
            browser.visits.pop()
        elif browser.at_top and browser.top.aim.path:
            browser.selections[browser.index] = browser.top.widen()
        elif browser.came_from is not None:
            browser.index, browser.visits, self._settings.filter = browser.came_from
            browser.came_from = None
        else:
            self._settings.filter = ""
        await self.update()

    async def action_locate(self) -> None:
        browser = self._browser
        if browser.at_top:
            await self._list_calls()
        elif browser.visits and browser.visits[-1].subject.pane == screen.STORY:
            detail = browser.snapshot.detail
            if detail is not None and detail.packet_filter:  # it picks their calls too
                await self._list("Calls", detail.packet_filter, Selection())
        elif browser.visits:
            subject = browser.visits[-1].subject
            index = browser.find(subject.pane)
            browser.selections[index] = Selection(key=subject.key, line=self._rows() // 2)
            self._settings.filter, browser.came_from = "", None  # it is the surroundings that count
            await self.action_pane(index)

    async def action_story(self) -> None:
        subject = self._browser.storied()
        if subject is None:
            self._tell("Choose a call, a packet or a finding.")
            return
        self._browser.visits.append(Visit(screen.story_of(subject)))
        await self.update()

    async def action_packets(self) -> None:
        subject = self._browser.subject()
        detail = (await self._answer(replace(self._query(), detail=subject))).detail
        if detail is None or not detail.packet_filter:
            self._tell("Choose a finding, a connection or a call that has packets.")
            return
        await self._list("Packets", detail.packet_filter, Selection())
        full = self._browser.snapshot.total >= screen.MAX_NAMED
        if full and detail.packet_filter.startswith(screen.BY_NUMBERS):
            self._tell(f"At most {screen.MAX_NAMED} are listed. Esc and then w saves them all.")

    async def _list(self, pane: str, text: str, selection: Selection) -> None:
        """Esc comes back from there."""
        browser = self._browser
        browser.came_from = browser.came_from or (
            browser.index,
            browser.visits,
            self._settings.filter,
        )
        self._settings.filter, index = text, browser.find(pane)
        browser.selections[index] = selection
        await self.action_pane(index)

    async def action_hex(self) -> None:
        browser = self._browser
        if browser.at_top:
            return
        browser.hex = not browser.hex
        if browser.hex and browser.active_tree() is None and not browser.beside():
            await self.action_enter()
        self._draw()

    def action_hex_page(self, by: int) -> None:
        self._browser.dump.page(by)

    def action_help(self) -> None:
        browser = self._browser
        browser.help = Place() if browser.help is None or browser.explanation else None
        browser.explanation = []
        self._draw()

    async def action_explain(self) -> None:
        if self._browser.help is None:
            await self._explain(Subject(screen.WORDS, self._browser.wording()))
        else:
            self._open(WordPrompt("Explain: "))

    async def _explain(self, subject: Subject) -> None:
        snapshot = await self._answer(replace(self._query(), detail=subject))
        self._browser.help, self._browser.explanation = Place(), snapshot.tree or []
        self._draw()

    # The Top

    async def _click_top(self, x: int, y: int) -> None:
        top, selection = self._browser.top, self._browser.selection
        if top.board is None:
            return
        if y == 0 and (by := top.grouping_at(x)):
            await self._group(by)
        elif y == top.board.heading and (column := top.column_at(x)) is not None:
            order = selection.order
            again = column == order.column
            await self._sort(Order(column, not order.reverse) if again else top.order_by(column))
        elif 0 <= y - top.board.first_row < len(self._browser.snapshot.rows):
            await self.action_move(y - top.board.first_row - selection.line)

    async def _group(self, by: str) -> None:
        top = self._browser.top
        top.aim = replace(top.aim, by=by)
        await self._sort(self._browser.selection.order)

    async def _narrow(self) -> None:
        if self._browser.top.narrow(self._browser.selection):
            await self._sort(self._browser.selection.order)
        else:
            await self._list_calls()

    async def _list_calls(self) -> None:
        if terms := self._browser.top.terms():
            own = [f"({self._settings.filter})"] if self._settings.filter else []
            await self._list("Calls", " and ".join([*terms, *own]), Selection(LAST))

    async def action_zoom(self, by: int) -> None:
        if self._browser.at_top:
            if refusal := self._browser.top.zoom(by):
                self._tell(refusal)
            await self.update()

    async def action_plots(self) -> None:
        if self._browser.at_top:
            top = self._browser.top
            top.aim = replace(top.aim, plots=not top.aim.plots)
            await self.update()

    # Filtering and sorting

    def action_filter(self) -> None:
        self._open(FilterPrompt("/", self._settings.filter, self._earlier_filters))

    async def action_sort(self) -> None:
        browser = self._browser
        if browser.active_tree() is None:
            shown = browser.top if browser.at_top else browser.table
            await self._sort(shown.next_order(browser.selection.order))

    async def action_reverse(self) -> None:
        order = self._browser.selection.order
        await self._sort(replace(order, reverse=not order.reverse))

    async def _sort(self, order: Order) -> None:
        if self._browser.active_tree() is None:
            self._browser.selections[self._browser.index] = Selection(order=order)
            await self.update()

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

    async def _select_frame(self, number: str) -> None:
        """Among the calls its call, and otherwise the packet. Esc goes back from another pane."""
        browser = self._browser
        await self.update()
        order = browser.selections[browser.find("Packets")].order
        query = replace(self._query(), pane="Packets", key=None, order=order)
        detail = (await self._answer(replace(query, detail=Subject("Packets", number)))).detail
        if detail is None or not detail.frame:  # which the move has said
            return
        call = detail.nodes[0].link if browser.pane.name == "Calls" else None
        pane, key = call or ("Packets", number)
        order = browser.selections[browser.find(pane)].order
        last = pane == "Packets" and order == Order()  # so it goes on following a replay
        selection = Selection(LAST) if last else Selection(key=key, line=self._rows(), order=order)
        if pane == browser.pane.name:
            browser.selections[browser.index], browser.help = selection, None
            browser.visits = [Visit(Subject(pane, key))] if browser.visits else []
            await self.update()
        else:
            await self._list(pane, self._settings.filter, selection)
        rows, at = browser.snapshot.rows, browser.snapshot.cursor - browser.snapshot.top
        if (not rows or rows[at].key != key) and not browser.snapshot.status.busy:
            await self._list(pane, "", Selection(LAST) if last else Selection(key=key))
            self._tell(f"Frame {number} was not listed, so the filter is off. Esc brings it back.")

    def action_speed(self, faster: bool) -> None:
        self._replay.change_speed(faster)
        self._moved()

    def action_idle(self) -> None:
        self._replay.skips_idle = not self._replay.skips_idle
        self._tell(f"Idle stretches are {'skipped' if self._replay.skips_idle else 'played'}.")

    # Evidence

    def action_mark(self) -> None:
        replay, timeline = self._replay, self._browser.snapshot.status.timeline
        if not timeline.end_ns:
            self._tell("There are no packets yet.")
            return
        position_ns = timeline.position_ns
        replay.mark_ns, replay.used = None if replay.mark_ns == position_ns else position_ns, True
        marked = "Marked. Move in time, and W saves the packets in between."
        self._tell("The mark is cleared." if replay.mark_ns is None else marked)

    async def action_compare(self) -> None:
        mark_ns, self._replay.mark_ns = self._replay.mark_ns, None
        if mark_ns is None:
            self._tell("Mark one end of a stretch with m, and move to its other end.")
            return
        self._requests.append(Compare(mark_ns))
        await self.action_pane(self._browser.find("Overview"))

    def action_save(self, of_subject: bool) -> None:
        subject = self._browser.subject() if of_subject else None
        what, name = bars.saving(subject, self._settings.filter, self._replay.mark_ns is not None)
        self._open(
            SavePrompt("Save as: ", name, (), False, what, subject, self._settings.strip_data)
        )

    def action_copy(self) -> None:
        text, what = self._browser.text()
        if text:
            self.copy_to_clipboard(text)
            self._tell(f"Sent the {what} to the terminal's clipboard. If it is not there, press Y.")

    def action_print(self) -> None:
        with suppress(SuspendNotSupported), self.suspend(), suppress(OSError):
            print(f"\n{self._browser.text()[0]}\nPress Enter to go back.", end="", flush=True)
            os.read(0, 4096)  # a line, in whatever encoding

    # Prompts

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
            await self._accept(prompt, prompt.text.strip())
        if self._prompt is None:
            self._draw()
            await self.update()
        self._draw()

    async def _accept(self, prompt: Prompt, text: str) -> None:
        browser = self._browser
        if isinstance(prompt, SavePrompt):
            self._requests.append(
                Save(text, prompt.subject, prompt.strip_data, self._replay.mark_ns)
            )
        elif isinstance(prompt, TimePrompt):
            self._replay.move(Move(screen.GO_TO, text=text))
            self._follow()
            if text.startswith("#"):
                await self._select_frame(text[1:].replace(",", "").lstrip("0")[:20] or "0")
        elif isinstance(prompt, WordPrompt):
            await self._explain(Subject(screen.WORD, text))
        else:
            self._settings.filter, browser.came_from = text, None
            if text and text not in self._earlier_filters[-1:]:
                self._earlier_filters += (text,)
            browser.open(
                browser.index if browser.pane.columns or not text else browser.find("Calls")
            )
