"""Answers the screen's queries about one scene."""

from dataclasses import replace

from rdmatop.model.node import Node
from rdmatop.model.screen import (
    STORY,
    WORD,
    WORDS,
    Detail,
    PaneInfo,
    Query,
    Row,
    Snapshot,
    Status,
    Subject,
)
from rdmatop.model.top import TOP
from rdmatop.views.calls import CallsPane
from rdmatop.views.connections import ConnectionsPane
from rdmatop.views.fabric.pane import FabricPane
from rdmatop.views.findings import FindingsPane
from rdmatop.views.glossary.lookup import Glossary
from rdmatop.views.listing import Listing
from rdmatop.views.overview import overview
from rdmatop.views.packets import PacketsPane
from rdmatop.views.pane import FAULT, Pane, visible
from rdmatop.views.ports import PortsPane
from rdmatop.views.scene import Scene
from rdmatop.views.story.pane import StoryPane
from rdmatop.views.top.pane import TopPane
from rdmatop.views.top.rows import COLUMNS

OVERVIEW = "Overview"
TABLES: list[type[Pane]] = [
    ConnectionsPane,
    CallsPane,
    PacketsPane,
    FindingsPane,
    FabricPane,
    PortsPane,
]
PANES = [
    PaneInfo(OVERVIEW, ()),
    *(PaneInfo(table.name, table.columns) for table in TABLES),
    PaneInfo(TOP, COLUMNS),
]
SEARCH_SECONDS = 0.02  # before each answer, and between them
TALL_ROWS = 36


class Viewer:
    def __init__(self, scene: Scene) -> None:
        self._listings: dict[str, Listing] = {}
        self._shown: Listing | None = None
        self._stories: StoryPane | None = None
        self._telling = ""  # the key of a story that is still being searched for
        self._top = TopPane()
        self.show(scene)

    def show(self, scene: Scene) -> None:
        self.scene = scene
        self.panes = {table.name: table(scene) for table in TABLES}
        self.panes[STORY] = self._stories = StoryPane(scene, self.panes, self._stories)
        self._detail: Detail | None = None

    def work(self) -> bool:
        """Search or count on. Returns whether there is more to do."""
        if self._telling:
            self._tell(self._telling)
            return True
        if self._shown is None or self._shown.progress() is None:
            return self._top.work()
        self._shown.work(SEARCH_SECONDS)
        return True

    def answer(self, query: Query, status: Status) -> Snapshot:
        subject = query.detail if isinstance(query.detail, Subject) else None
        if subject is not None and subject.pane in (WORD, WORDS):
            glossary = Glossary(PANES, self.scene.facts.protocols)
            return Snapshot(status, tree=_explanation(glossary, subject, query.pane))
        self._telling = ""
        if query.pane == TOP:
            self._shown = None
            return self._top.answer(self.scene, query, status)
        if subject is not None and subject.pane == STORY:
            searched = self._tell(subject.key)
            if searched is not None and not status.busy:
                status = replace(status, busy=f"searching {searched:.0%}")
        if query.pane == OVERVIEW:
            self._shown = None
            height = 4 if query.height >= TALL_ROWS else 1
            tree = overview(self.scene, query.width, height)
            return Snapshot(status, tree=tree, detail=self._describe(subject))
        listing = self._shown = self._listing(query)
        self.work()
        pane, keys = listing.pane, listing.keys()
        found = listing.position(keys, query.key) if query.key is not None else None
        top, cursor = visible(query, found, len(keys), query.height)
        rows = tuple(_row(pane, str(key)) for key in keys[top : top + query.height])
        if query.detail == "selected" and keys:
            subject = Subject(pane.name, str(keys[cursor]))
        progress = listing.progress()
        if progress is not None and not status.busy:
            status = replace(status, busy=f"searching {progress:.0%}")
        empty = "" if keys else pane.empty() if not listing.all else _no_match(progress)
        detail = self._describe(subject)
        return Snapshot(
            status,
            len(keys),
            top,
            cursor,
            rows,
            empty,
            None,
            detail,
            len(listing.all),
            listing.note(),
        )

    def _tell(self, key: str) -> float | None:
        assert self._stories is not None
        try:
            searched = self._stories.work(key, SEARCH_SECONDS)
        except Exception:  # its detail meets the same fault, and shows it
            searched = None
        self._telling = "" if searched is None else key
        return searched

    def _listing(self, query: Query) -> Listing:
        pane, listing = self.panes[query.pane], self._listings.get(query.pane)
        if listing is None or (listing.text, listing.order) != (query.filter, query.order):
            listing = self._listings[query.pane] = Listing(pane, query.filter, query.order)
        elif listing.pane is not pane:
            listing.follow(pane)
        return listing

    def _describe(self, subject: Subject | None) -> Detail | None:
        if subject is None:
            return None
        if self._detail is None or self._detail.subject != subject:
            pane, history = self.panes[subject.pane], self.scene.history
            shown = (0, b"")
            try:
                if frame := history and history.frame(pane.frame(subject.key)):
                    shown = (frame.number, frame.data)
                nodes, packets = pane.detail(subject.key), pane.packet_filter(subject.key)
            except Exception as error:
                nodes, packets = [Node(f"! {FAULT} hides this: {error!r}.", role="error")], ""
            detail = Detail(subject, nodes, *shown, packets)
            if self._telling:  # so it is not worth keeping
                return detail
            self._detail = detail
        return self._detail


def _explanation(glossary: Glossary, subject: Subject, pane: str) -> list[Node]:
    if subject.pane == WORDS:
        return glossary.around(subject.key, pane)
    try:
        return glossary.explain(subject.key) if subject.key else glossary.index()
    except LookupError as error:
        return [Node(f"T{str(error)[1:]}", role="warning"), *glossary.index()]


def _row(pane: Pane, key: str) -> Row:
    """One that cannot be made must not take its neighbours with it."""
    try:
        return pane.row(key)
    except Exception as error:
        return pane.stand_in(key, f"{FAULT}: {error!r}", "error")


def _no_match(progress: float | None) -> str:
    if progress is not None:
        return "Nothing matches so far."
    return "Nothing matches the filter. / edits it, and Esc clears it."
