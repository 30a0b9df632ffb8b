"""Where the user is among the panes, and how the body of the screen shows it."""

from dataclasses import dataclass, field, replace

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from rdmatop.model.layout import tree_text
from rdmatop.model.node import Node
from rdmatop.model.screen import Detail, PaneInfo, Query, Snapshot, Status, Subject, for_clock
from rdmatop.model.top import TOP
from rdmatop.widgets.hexdump import HexDump
from rdmatop.widgets.keys import help_tree
from rdmatop.widgets.table import Selection, Table
from rdmatop.widgets.top import Top
from rdmatop.widgets.tree import Place, Tree

BESIDE_COLUMNS = 140  # from this width on, the detail stands beside the table
DETAIL_COLUMNS = 80
COPIED_COLUMNS = 100
WITH_STORIES = ("Calls", "Packets", "Findings")


@dataclass
class Visit:
    """One step of drilling in."""

    subject: Subject
    place: Place = field(default_factory=Place)


class Browser(Horizontal):
    DEFAULT_CSS = """
    Browser, Table, Top, Tree { width: 1fr; height: 1fr; }
    #side.beside { border-left: solid ansi_bright_black; }
    HexDump { height: 45%; }
    """

    def __init__(self, panes: list[PaneInfo]) -> None:
        super().__init__()
        self.panes = panes
        self.index = 0
        self.selections = [Selection() for _ in panes]
        self.visits: list[Visit] = []
        self.came_from: tuple[int, list[Visit], str] | None = None  # with the filter, before p or o
        self.help: Place | None = None
        self.explanation: list[Node] = []  # which the help's page shows instead
        self.hex = False
        self.snapshot = Snapshot(Status("", "LOADING", "", "", 0, ""))
        self.table, self.dump = Table(), HexDump()
        self.top = Top(panes[self.find(TOP)].columns)
        self._page, self._detail = Tree("page"), Tree("detail")
        self._side = Vertical(self._detail, self.dump, id="side")
        self._overview, self._preview = Place(), Place()

    def compose(self) -> ComposeResult:
        yield from (self.table, self.top, self._page, self._side)

    @property
    def pane(self) -> PaneInfo:
        return self.panes[self.index]

    @property
    def selection(self) -> Selection:
        return self.selections[self.index]

    @property
    def at_top(self) -> bool:
        """Whether the Top is shown, and has the keys."""
        return self.pane.name == TOP and self.help is None

    def find(self, name: str) -> int:
        return [pane.name for pane in self.panes].index(name)

    def open(self, index: int) -> None:
        self.index, self.visits, self.help = index, [], None

    def beside(self) -> bool:
        return (
            self.app.size.width >= BESIDE_COLUMNS
            and bool(self.pane.columns)
            and self.pane.name != TOP
        )

    def active_tree(self) -> Tree | None:
        """The tree that has the keys, or None if the table has."""
        if self.help is not None:
            return self._page
        if self.visits:
            return self._detail
        return None if self.pane.columns else self._page

    def target(self) -> Subject | None:
        """The detail that Enter leads to. A row of the Top has none."""
        tree, snapshot = self.active_tree(), self.snapshot
        if tree is not None:
            return Subject(*tree.node.link) if tree.node and tree.node.link else None
        rows = () if self.at_top else snapshot.rows
        return Subject(self.pane.name, rows[snapshot.cursor - snapshot.top].key) if rows else None

    def subject(self) -> Subject | None:
        """What the user is looking at."""
        return self.visits[-1].subject if self.visits else self.target()

    def storied(self) -> Subject | None:
        """Whose story is at hand: that of the line under the cursor, or else of the detail."""
        near = filter(None, (self.target(), self.subject()))
        return next((each for each in near if each.pane in WITH_STORIES), None)

    def text(self) -> tuple[str, str]:
        """What `y` copies, and a word for it."""
        tree, snapshot = self.active_tree(), self.snapshot
        if tree is None:
            cells = snapshot.rows[snapshot.cursor - snapshot.top].cells if snapshot.rows else ()
            named = [
                Node(f"{column.title}: {cell}")
                for column, cell in zip(self.pane.columns, cells, strict=False)
                if column.title and cell not in ("", "-")
            ]
            return tree_text(named, COPIED_COLUMNS, 2), "row"
        if tree is self._detail:
            return tree_text(tree.roots, COPIED_COLUMNS), "detail"
        return tree_text(tree.roots[tree.place.path[0] :][:1], COPIED_COLUMNS, 2), "section"

    def wording(self) -> str:
        """The text whose terms are at hand: the line under the cursor first, then its section."""
        tree = self.active_tree()
        line = tree.node.text if tree and tree.node else ""
        return f"{line} {' '.join(self.text()[0].split())}"

    def ask_for(self, rows: int) -> Query:
        asked, visited = self.selection, self.visits[-1].subject if self.visits else None
        return Query(
            self.pane.name,
            asked.cursor,
            asked.key,
            asked.line,
            rows,
            self.app.size.width,
            visited or ("selected" if self.beside() else None),
            order=asked.order,
            focus=self.top.aim,
        )

    def place(self) -> tuple[object, ...]:
        visited = [visit.subject for visit in self.visits]
        return self.index, replace(self.selection), visited, self.top.aim

    def draw(self, clock: str) -> None:
        snapshot, columns, width = self.snapshot, self.pane.columns, self.app.size.width
        helping = self.help is not None
        beside = self.beside() and not helping
        covered = bool(self.visits) and not beside and not helping
        self._side.display = beside or covered
        self._side.set_class(beside, "beside")
        self._side.styles.width = max(DETAIL_COLUMNS + 1, width * 2 // 5) if beside else "1fr"
        self.top.display = self.at_top
        self.table.display = bool(columns) and not (covered or helping or self.at_top)
        self._page.display = helping or not (columns or covered)
        self.dump.display = self.hex
        if self.help is not None:
            self._page.show(self.explanation or help_tree(self.panes), self.help)
        elif self.at_top:
            self.top.show(snapshot.board)
        elif columns:
            self.table.show(for_clock(columns, clock), self.selection.order, snapshot)
        else:
            self._page.show(snapshot.tree or [], self._overview)
        detail = snapshot.detail or Detail(Subject("", ""), [])
        place = self.visits[-1].place if self.visits else self._preview
        self._detail.show(detail.nodes, place, active=bool(self.visits))
        node = self._detail.node
        self.dump.show(detail.frame, detail.data, node.span if node and self.visits else None)
