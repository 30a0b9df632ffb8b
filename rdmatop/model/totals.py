"""Sums over finished calls, by operation and by file."""

from copy import copy
from typing import Final

from rdmatop.model.budget import Budget
from rdmatop.model.call import ANSWERED, Call, File
from rdmatop.model.labels import outcome
from rdmatop.model.latency import Timings
from rdmatop.model.state import State

MAX_OPERATIONS: Final = 4096
MAX_FILES: Final = 4096
MAX_STATUSES: Final = 32  # of one operation
KEPT_CALLS: Final = 20
OTHERS: Final = "others"


class Outcome(State):
    """The calls of one operation that ended in one way, other than well."""

    def __init__(self, first: Call) -> None:
        self.count = 0
        self.failed = first.failed
        self.serial: int = first.serial
        self.frame: int = first.reply_frame or first.call_frame


class OperationTotals(State):
    def __init__(self, protocol: str, operation: str, purpose: str) -> None:
        self.protocol = protocol
        self.operation = operation
        self.purpose = purpose
        self.count = 0
        self.errors = 0
        self.data_bytes = 0
        self.timings = Timings()
        self.budget = Budget()
        self.outcomes: dict[str, Outcome] = {}  # by status, or by state where there is none

    def note(self, call: Call) -> None:
        name = outcome(call)
        if name not in self.outcomes and len(self.outcomes) >= MAX_STATUSES:
            name = OTHERS
        if name not in self.outcomes:
            self.outcomes[name] = Outcome(call)
        self.outcomes[name].count += 1

    def absorb(self, other: "OperationTotals") -> None:
        self.count += other.count
        self.errors += other.errors
        self.data_bytes += other.data_bytes
        self.timings.absorb(other.timings)
        self.budget.add(other.budget)
        for name, theirs in other.outcomes.items():
            ours = self.outcomes.get(name)
            both = self.outcomes[name] = copy(
                ours if ours is not None and ours.serial < theirs.serial else theirs
            )
            both.count = theirs.count + (ours.count if ours is not None else 0)


class FileTotals(State):
    def __init__(self, file: File) -> None:
        self.file = file
        self.count = 0
        self.errors = 0
        self.data_bytes = 0
        self.latency_ns = 0


class Totals(State):
    def __init__(self) -> None:
        self.states: dict[str, int] = {}  # other than answered
        self.answered = 0
        self.failed = 0
        self.operations: dict[str, dict[str, OperationTotals]] = {}  # by protocol, then names
        self.files: dict[File, FileTotals] = {}
        self.files_forgotten = False
        self.slowest: list[Call] = []
        self._latest: FileTotals | None = None
        self._slow_ns = -1  # what it takes to be among them

    def each_operation(self) -> list[OperationTotals]:
        return self._merged(False)

    def each_purpose(self) -> list[OperationTotals]:
        return self._merged(True)

    def add(self, call: Call) -> None:
        totals = self._operation(call)
        moved = max(0, call.data_bytes)
        latency_ns = call.latency_ns()
        totals.count += 1
        totals.data_bytes += moved
        if call.failed:
            totals.errors += 1
            self.failed += 1
        if call.failed or not call.status:
            totals.note(call)
        if call.state == ANSWERED:
            self.answered += 1
            if call.waits:
                latency_ns = 0
            else:
                totals.timings.add(latency_ns, call.transfer_ns, call.recovery_ns)
                if call.budget is not None:
                    totals.budget.add(call.budget)
                if latency_ns > self._slow_ns:
                    self._rank(call)
        else:
            self.states[call.state] = self.states.get(call.state, 0) + 1
        if call.file is not None:
            of_file = self._file(call.file)
            of_file.count += 1
            of_file.data_bytes += moved
            of_file.latency_ns += max(0, latency_ns)
            if call.failed:
                of_file.errors += 1

    def _operation(self, call: Call) -> OperationTotals:
        table = self.operations.get(call.protocol)
        if table is None:
            table = self.operations[call.protocol] = {}
        key = f"{call.operation} {call.aim}" if call.aim else call.operation
        totals = table.get(key)
        if totals is None and len(table) < MAX_OPERATIONS:
            totals = table[key] = OperationTotals(call.protocol, call.operation, call.purpose())
        return totals or table.setdefault(OTHERS, OperationTotals(call.protocol, OTHERS, OTHERS))

    def _merged(self, by_purpose: bool) -> list[OperationTotals]:
        """Calls are added up once, by operation and purpose together."""
        merged: dict[tuple[str, str], OperationTotals] = {}
        for protocol, table in self.operations.items():
            for totals in table.values():
                name = totals.purpose if by_purpose else totals.operation
                earlier = merged.setdefault((protocol, name), totals)
                if earlier is not totals:
                    both = merged[protocol, name] = OperationTotals(protocol, name, name)
                    both.absorb(earlier)
                    both.absorb(totals)
        return list(merged.values())

    def _file(self, file: File) -> FileTotals:
        totals = self._latest
        if totals is None or totals.file is not file:
            totals = self.files.get(file)
        if totals is None:
            if len(self.files) >= MAX_FILES:
                busiest = sorted(self.files.values(), key=lambda each: -each.latency_ns)
                self.files = {each.file: each for each in busiest[: MAX_FILES // 4]}
                self.files_forgotten = True
            totals = self.files[file] = FileTotals(file)
        self._latest = totals
        return totals

    def _rank(self, call: Call) -> None:
        index = len(self.slowest)
        while index and self.slowest[index - 1].latency_ns() < call.latency_ns():
            index -= 1
        self.slowest.insert(index, call)
        if len(self.slowest) > KEPT_CALLS:
            self.slowest.pop()
            self._slow_ns = self.slowest[-1].latency_ns()
