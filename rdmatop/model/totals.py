"""Sums over finished calls, by operation and by file."""

from typing import Final

from rdmatop.model.call import ANSWERED, Call, File
from rdmatop.model.latency import Timings
from rdmatop.model.state import State

MAX_OPERATIONS: Final = 4096
MAX_FILES: Final = 4096
KEPT_CALLS: Final = 20
OTHERS: Final = "others"


class OperationTotals(State):
    def __init__(self, protocol: str, operation: str) -> None:
        self.protocol = protocol
        self.operation = operation
        self.count = 0
        self.errors = 0
        self.data_bytes = 0
        self.timings = Timings()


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
        self.operations: dict[str, dict[str, OperationTotals]] = {}  # by protocol, then name
        self.files: dict[File, FileTotals] = {}
        self.files_forgotten = False
        self.slowest: list[Call] = []
        self._slow_ns = -1  # what it takes to be among them

    def each_operation(self) -> list[OperationTotals]:
        return [totals for table in self.operations.values() for totals in table.values()]

    def add(self, call: Call) -> None:
        totals = self._operation(call)
        moved = max(0, call.data_bytes)
        latency_ns = call.latency_ns()
        totals.count += 1
        totals.data_bytes += moved
        if call.failed:
            totals.errors += 1
            self.failed += 1
        if call.state == ANSWERED:
            self.answered += 1
            if call.waits:
                latency_ns = 0
            else:
                totals.timings.add(latency_ns, call.transfer_ns, call.recovery_ns)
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
        totals = table.get(call.operation)
        if totals is None:
            name = call.operation if len(table) < MAX_OPERATIONS else OTHERS
            totals = table.setdefault(name, OperationTotals(call.protocol, name))
        return totals

    def _file(self, file: File) -> FileTotals:
        totals = self.files.get(file)
        if totals is None:
            if len(self.files) >= MAX_FILES:
                busiest = sorted(self.files.values(), key=lambda each: -each.latency_ns)
                self.files = {each.file: each for each in busiest[: MAX_FILES // 4]}
                self.files_forgotten = True
            totals = self.files[file] = FileTotals(file)
        return totals

    def _rank(self, call: Call) -> None:
        index = len(self.slowest)
        while index and self.slowest[index - 1].latency_ns() < call.latency_ns():
            index -= 1
        self.slowest.insert(index, call)
        if len(self.slowest) > KEPT_CALLS:
            self.slowest.pop()
            self._slow_ns = self.slowest[-1].latency_ns()
