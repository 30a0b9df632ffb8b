"""What the engine has established. Findings and views read this, and never change it."""

from typing import Final

from rdmatop.engine.host import HostFacts
from rdmatop.engine.latency import Latencies
from rdmatop.model.call import Call, Problem
from rdmatop.model.connection import Connection
from rdmatop.model.events import Gap, Notice, Skew

MAX_FRAMES: Final = 16  # kept as evidence
MAX_LOST_FRAMES: Final = 4096
MAX_KINDS: Final = 4096  # of traffic, of operation, of problem and of host pair
OTHERS: Final = "others"


class Tally:
    """How often something happened, and the first frames that show it."""

    def __init__(self, keep: int = MAX_FRAMES) -> None:
        self.count = 0
        self.times = 0  # where one time may count for many
        self.start_ns = 0
        self.frames: list[int] = []
        self._keep = keep

    def add(self, frame: int, time_ns: int, count: int = 1) -> None:
        if not self.frames:
            self.start_ns = time_ns
        self.count += count
        self.times += 1
        if len(self.frames) < self._keep and (not self.frames or self.frames[-1] != frame):
            self.frames.append(frame)


class OperationTotals:
    def __init__(self, protocol: str, operation: str) -> None:
        self.protocol = protocol
        self.operation = operation
        self.count = 0
        self.errors = 0
        self.data_bytes = 0
        self.latencies = Latencies()


class ProblemTotals:
    """The first problem of one kind between two hosts, and how often it came again."""

    def __init__(self, problem: Problem, connection: Connection, call: Call | None) -> None:
        self.problem = problem
        self.connection = connection
        self.call = call
        self.tally = Tally()


class Probes:
    """One host's ARP requests or pings for another, and the answers."""

    def __init__(self) -> None:
        self.requests = Tally()
        self.replies = Tally()


class Facts:
    def __init__(self) -> None:
        self.packets = 0
        self.bytes = 0
        self.start_ns = -1
        self.end_ns = -1
        self.dropped = -1
        self.rdma_packets = 0
        self.other_traffic: dict[str, int] = {}
        self.connections: dict[int, Connection] = {}
        self.calls = 0
        self.call_states: dict[str, int] = {}  # of the settled calls
        self.failed_calls = 0
        self.operations: dict[tuple[str, str], OperationTotals] = {}
        self.problems: dict[tuple[str, int, int], ProblemTotals] = {}
        self.probes: dict[tuple[str, int, int], Probes] = {}  # by kind, asker and target
        self.host = HostFacts()
        # How far the capture can be trusted.
        self.snapped = Tally()
        self.copies = Tally()
        self.reordered = Tally()
        self.gaps = Tally()  # packets
        self.gap_bytes = Tally()  # of TCP streams, whose gaps cannot be counted in packets
        self.pauses: list[Gap] = []  # of the sniffer
        self.notices: list[Notice] = []
        self.cut_short: list[str] = []
        self.limits: dict[str, Tally] = {}  # the caps that were reached
        self.failures = Tally()  # packets on which a decoder raised an exception
        self.failure = ""
        # Captures merged from several files.
        self.skews: list[Skew] = []
        self.second_sightings = Tally()
        self.unmatched = Tally()
        self.lost_between = Tally(MAX_LOST_FRAMES)  # unmatched, and then sent again
        self.origins: dict[int, tuple[int, int]] = {}  # unmatched frame: file, and number there
        self.files: list[str] = []

    def count_other(self, label: str) -> None:
        traffic = self.other_traffic
        if len(traffic) >= MAX_KINDS and label not in traffic:
            label = OTHERS
        traffic[label] = traffic.get(label, 0) + 1

    def reach_limit(self, what: str, frame: int, time_ns: int) -> None:
        self.limits.setdefault(what, Tally()).add(frame, time_ns)
