"""The tables of the Overview and the HTML report: who and what took the most."""

from collections.abc import Sequence
from dataclasses import dataclass
from heapq import nlargest

from rdmatop.findings.unanswered import Waiting, unanswered
from rdmatop.model.budget import Budget
from rdmatop.model.direction import tints
from rdmatop.model.screen import Column, Row, for_clock
from rdmatop.model.totals import OperationTotals
from rdmatop.model.units import duration, size
from rdmatop.views.calls import CallsPane, call_row
from rdmatop.views.connections import ConnectionsPane
from rdmatop.views.detail.call import title
from rdmatop.views.pane import DASH, Pane
from rdmatop.views.scene import Scene

SHOWN_ROWS = 20
SHOWN_RANKS = 10
SHOWN_STATUSES = 40
SHOWN_OF_MANY = 5  # where a table cannot be whole, a few rows say as much as a screenful
STUCK_NS = 1_000_000_000
OPERATION_COLUMNS = (
    Column("Protocol", 8, "the calls' protocol", 6),
    Column("Operation", 12, "what the calls are for", stretch=True),
    Column("Calls", 7, "how many were made", right=True),
    Column("Errors", 6, "calls that failed", 2, right=True),
    Column("Data", 8, "file or block data moved", 4, right=True),
    Column("p50", 7, "the median latency", 1, right=True),
    Column("p99", 7, "the latency that 99 calls in 100 stay within", 4, right=True),
    Column("Max", 7, "the longest latency", 1, right=True),
    Column("Net", 4, "the share of the latency spent in the network", 5, right=True),
    Column("Srv", 4, "the share of the latency spent in the server", 2, right=True),
    Column("Recov", 5, "the share spent resending, or told to wait", 5, right=True),
)
STATUS_COLUMNS = (
    Column("Protocol", 8, "the calls' protocol", 3),
    Column("Operation", 16, "what the calls are for"),
    Column("Status", 22, "an outcome other than success", stretch=True),
    Column("Calls", 7, "how many had this status", right=True),
    Column("Share", 5, "their share of that operation's calls", 1, right=True),
    Column("First", 7, "the frame of the first of them", 2, right=True),
)
FILE_COLUMNS = (
    Column("File", 16, "the name, handle or device addressed", stretch=True),
    Column("Calls", 7, "how many were made", right=True),
    Column("Errors", 6, "calls that failed", 2, right=True),
    Column("Data", 8, "file or block data moved", 1, right=True),
    Column("Time", 8, "the sum of its calls' latencies", right=True),
)
UNANSWERED_COLUMNS = (
    Column("Frame", 7, "where the call starts", 2, right=True),
    Column("Call", 20, "its operation and file", stretch=True),
    Column("Stage", 26, "how far it got: whether it was delivered, and its data moved", 1),
    Column("Waited", 7, "how long it has gone without a reply", right=True),
)


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    rows: list[Row]
    pane: str = ""  # that the rows' keys lead to
    more: str = ""  # what is left out


def _more(count: int, shown: int) -> str:
    return f"and {count - shown:,} more" if count > shown else ""


def _room(count: int, most: int) -> int:
    return most if count <= most else SHOWN_OF_MANY


def of_pane(pane: Pane, keys: Sequence[str], count: int = 0) -> Table:
    rows = [pane.row(key) for key in keys[:SHOWN_ROWS]]
    columns = for_clock(pane.columns, pane.scene.clock)
    return Table(columns, rows, pane.name, _more(count or len(keys), len(rows)))


def connections(scene: Scene) -> Table:
    listed = scene.connections()
    room = _room(len(listed), SHOWN_ROWS)
    busiest = nlargest(room, listed, key=lambda c: c.ends[0].bytes + c.ends[1].bytes)
    return of_pane(ConnectionsPane(scene), [str(each.id) for each in busiest], len(listed))


def by_total_time(scene: Scene) -> list[OperationTotals]:
    return sorted(scene.totals.each_purpose(), key=lambda each: -each.timings.latency.total)


def operations(scene: Scene) -> Table:
    rows = []
    for totals in by_total_time(scene):
        latencies = [totals.timings.latency.percentile(percent) for percent in (50, 99, 100)]
        cells = (
            _protocol(totals, scene),
            totals.purpose or "(unknown)",
            str(totals.count),
            str(totals.errors),
            size(totals.data_bytes) if totals.data_bytes else DASH,
            *(DASH if latency is None else duration(latency) for latency in latencies),
            *_shares(totals.budget),
        )
        rows.append(Row("", cells, tints=tints(totals.purpose)))
    return Table(OPERATION_COLUMNS, rows)


def _protocol(totals: OperationTotals, scene: Scene) -> str:
    return scene.facts.protocols.name(totals.protocol).short or totals.protocol


def statuses(scene: Scene) -> Table:
    """How calls ended other than well, as a share of their operation's. Errors come first."""
    ends = [
        (totals, status, outcome)
        for totals in scene.totals.each_purpose()
        for status, outcome in totals.outcomes.items()
    ]
    ends.sort(key=lambda end: (not end[2].failed, -end[2].count, end[2].serial))
    rows = []
    for totals, status, outcome in ends[:SHOWN_STATUSES]:
        share = outcome.count / totals.count
        cells = (
            _protocol(totals, scene),
            totals.purpose or "(unknown)",
            status,
            str(outcome.count),
            "<1%" if share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}",
            f"#{outcome.frame}",
        )
        rows.append(Row(str(outcome.serial), cells, "" if outcome.failed else "muted"))
    return Table(STATUS_COLUMNS, rows, CallsPane.name, _more(len(ends), SHOWN_STATUSES))


def _shares(budget: Budget) -> list[str]:
    network = budget.round_trip + budget.queue + budget.transfer
    parts = (network, budget.server(), budget.recovery + budget.flow_control)
    return [f"{part / sum(parts):.0%}" if any(parts) else DASH for part in parts]


def files(scene: Scene) -> Table:
    """Calls by a name and calls by its handle count together."""
    sums: dict[str, list[int]] = {}
    for each in scene.totals.files.values():
        figures = (each.count, each.errors, each.data_bytes, each.latency_ns)
        earlier = sums.get(each.file.label, [0] * len(figures))
        sums[each.file.label] = [a + b for a, b in zip(earlier, figures, strict=True)]
    rows = [
        Row("", (name, str(calls), str(errors), size(moved) if moved else DASH, duration(spent_ns)))
        for name, (calls, errors, moved, spent_ns) in nlargest(
            _room(len(sums), SHOWN_RANKS), sums.items(), key=lambda item: item[1][-1]
        )
    ]
    forgotten = "and many more; these figures are lower bounds"
    more = forgotten if scene.totals.files_forgotten else _more(len(sums), len(rows))
    return Table(FILE_COLUMNS, rows, more=more)


def slowest_calls(scene: Scene) -> Table:
    rows = [call_row(call, scene) for call in scene.totals.slowest[:SHOWN_RANKS]]
    return Table(for_clock(CallsPane.columns, scene.clock), rows, CallsPane.name)


def _waited_ns(waiting: Waiting) -> int:
    """Since it was first sent."""
    return waiting.waited_ns + max(0, waiting.call.sent_ns - waiting.call.start_ns)


def unanswered_calls(scene: Scene) -> Table:
    """While packets still come, a call that was only just sent is not worth listing."""
    stuck = [
        each
        for each in unanswered(scene.facts)
        if (_waited_ns(each) >= STUCK_NS or not scene.running) and scene.shows(each.call)
    ]
    rows = [
        Row(
            str(each.call.serial),
            (str(each.call.call_frame), title(each.call), each.stage, duration(_waited_ns(each))),
        )
        for each in stuck[:SHOWN_ROWS]
    ]
    return Table(UNANSWERED_COLUMNS, rows, CallsPane.name, _more(len(stuck), SHOWN_ROWS))
