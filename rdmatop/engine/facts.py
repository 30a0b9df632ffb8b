"""What the engine has established. Findings and views read this, and never change it."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Final

from mypy_extensions import i64

from rdmatop.engine.ethernet import EthernetFacts
from rdmatop.engine.fabric.facts import FabricFacts
from rdmatop.engine.host import HostFacts
from rdmatop.engine.pace.workloads import Workloads
from rdmatop.engine.shortfall import Drops, Shortfall
from rdmatop.engine.stamps import Stamps
from rdmatop.model.activity import Activity
from rdmatop.model.baseline import Baselines
from rdmatop.model.call import Call, Problem
from rdmatop.model.connection import Connection
from rdmatop.model.events import CapturePoint, Gap, Notice, Skew
from rdmatop.model.passage import Passages
from rdmatop.model.protocol import ProtocolSpec, Registry, registry
from rdmatop.model.saved import SavedFile
from rdmatop.model.since import call_reaches, connection_reaches
from rdmatop.model.state import State
from rdmatop.model.totals import OTHERS, Totals

MAX_FRAMES: Final = 16  # kept as evidence
CUT_OFF_NS: Final = 5_000_000_000
MAX_KINDS: Final = 4096  # of traffic, of problem and of host pair
MAX_FAILED_FRAMES: Final = 100_000


class Tally:
    """How often something happened, and the first frames that show it."""

    def __init__(self) -> None:
        self.count = 0
        self.times = 0  # where one time may count for many
        self.start_ns = 0
        self.frames: list[int] = []

    def add(self, frame: int, time_ns: int, count: int = 1) -> None:
        if not self.frames:
            self.start_ns = time_ns
        self.count += count
        self.times += 1
        if len(self.frames) < MAX_FRAMES and (not self.frames or self.frames[-1] != frame):
            self.frames.append(frame)


class ProblemTotals(State):
    """The first problems of one kind between two hosts, the latest, and how many there were."""

    def __init__(self, latest: tuple[Problem, Connection, Call | None]) -> None:
        self.latest = latest
        self.first: list[tuple[Problem, Connection, Call | None]] = []
        self.count = 0


class Refusals(State):
    """Calls between two hosts that failed with one status."""

    def __init__(self, call: Call, connection: Connection) -> None:
        self.call = call  # the first
        self.connection = connection
        self.tally = Tally()
        self.last_ns = 0
        self.run_start_ns = call.start_ns  # since when they have come without a pause
        self.longest_run_ns = 0


class Probes(State):
    """One host's ARP requests or pings for another, and the answers."""

    def __init__(self) -> None:
        self.requests = Tally()
        self.replies = Tally()
        self.answered_ns = 0  # last


class Facts:
    def __init__(self) -> None:
        self.protocols: Registry = registry()
        self.packets: i64 = 0
        self.bytes: i64 = 0
        self.start_ns: i64 = -1
        self.end_ns: i64 = -1
        self.watched_ns = -1  # a live source saw nothing more until this time
        self.dropped = -1
        self.rdma_packets: i64 = 0
        self.other_traffic: dict[str, int] = {}
        self.connections: dict[int, Connection] = {}
        self.calls = 0
        self.since_ns = -1  # totals and activity leave out what was over before this
        self.totals = Totals()
        self.activity = Activity()
        self.labels: dict[int, str] = {}  # the user's names for services, by port
        self.open_calls: dict[int, Call] = {}  # by serial
        self.troubled: list[Call] = []  # finished, but slow, sent again or never answered
        # By status or kind, the two hosts, and whether it came since `since_ns`.
        self.refusals: dict[tuple[str, int, int, bool], Refusals] = {}
        self.problems: dict[tuple[str, int, int, bool], ProblemTotals] = {}
        self.baselines = Baselines()
        self.probes: dict[tuple[str, int, int], Probes] = {}  # by kind, asker and target
        self.upper: dict[str, State] = {}  # what a protocol follows across its connections
        self.announced: dict[
            tuple[int, int], str
        ] = {}  # services that calls named, by host and port
        self.host = HostFacts()
        self.ethernet = EthernetFacts()
        self.workloads = Workloads(self.ethernet)
        self.fabric = FabricFacts()
        # How far the capture can be trusted.
        self.snapped = Tally()
        self.skipped_packets = 0  # Middles left out by design, as far as PSNs account for them
        self.skipped_bytes = 0  # theirs, which `bytes` includes
        self.stalled_writes = Tally()  # for so long that a timeout may have resent Middles unseen
        self.copies = Tally()
        self.reordered = Tally()
        self.gaps = Tally()  # packets
        self.gap_bytes = Tally()  # of TCP streams, whose gaps cannot be counted in packets
        self.stamps = Stamps()
        self.drops = Drops()
        self.shortfall = Shortfall()
        self.points: dict[tuple[str, str], CapturePoint] = {}  # by host and device; live only
        self.pauses: list[Gap] = []  # of the sniffer
        self.saved: tuple[SavedFile, ...] = ()  # by a ring
        self.notices: list[Notice] = []
        self.cut_short: list[str] = []
        self.limits: dict[str, Tally] = {}  # the caps that were reached
        self.failures = Tally()  # packets on which a decoder raised an exception
        self.failed_frames: set[int] = set()
        self.other_failures = 0  # in what a timer or the capture's end set off
        self.failure = ""  # the first of either kind
        # Captures merged from several files.
        self.skews: list[Skew] = []
        self.passages = Passages(())
        self.second_sightings = Tally()
        self.unmatched = Tally()
        self.lost_between: dict[int, frozenset[int]] = {}  # unmatched, then resent: its hosts
        self.origins: dict[int, tuple[int, int]] = {}  # unmatched frame: file, and number there
        self.files: list[str] = []
        self.file_ends: list[int] = []  # in order, of those that no other file continues

    def spec_of(self, connection: Connection) -> ProtocolSpec | None:
        """Of what it was seen to carry, or else of what its port is for."""
        protocols = self.protocols
        return protocols.by_name(connection.protocol) or protocols.by_port(connection.server().port)

    def skips_data(self) -> bool:
        return any(point.skips_data for point in self.points.values())

    def now_ns(self) -> int:
        return max(int(self.end_ns), self.watched_ns)

    def watched_until(self, connection: Connection) -> int:
        """How long its silence means something. One that a file's end cut off was not silent."""
        if connection.over():
            return connection.last_ns
        index = bisect_left(self.file_ends, connection.last_ns)
        if index < len(self.file_ends) and self.file_ends[index] - connection.last_ns < CUT_OFF_NS:
            return self.file_ends[index]
        return self.now_ns()

    def forget(self, records_ns: int, tallies_ns: int) -> None:
        """For a run without end: drops what was over before these times."""
        for number, connection in list(self.connections.items()):
            if not connection_reaches(connection, records_ns):
                del self.connections[number]
        self.troubled[:] = [call for call in self.troubled if call_reaches(call, records_ns)]
        for refused in [key for key, each in self.refusals.items() if each.last_ns < tallies_ns]:
            del self.refusals[refused]
        for kind in [k for k, each in self.problems.items() if each.latest[0].time_ns < tallies_ns]:
            del self.problems[kind]

    def announce(self, host: int, port: int, service: str) -> None:
        """Connects to it are listed from now on, so that one that fails is noticed."""
        if len(self.announced) < MAX_KINDS:
            self.announced[host, port] = service

    def count_other(self, label: str) -> None:
        traffic = self.other_traffic
        if len(traffic) >= MAX_KINDS and label not in traffic:
            label = OTHERS
        traffic[label] = traffic.get(label, 0) + 1

    def fail(self, error: Exception, frame: int = 0, time_ns: int = 0) -> None:
        """Count a fault in rdmatop itself, against the packet that met it if there is one."""
        if isinstance(error, OSError):
            raise error  # the sink's, such as a full disk or a closed pipe
        self.failure = self.failure or repr(error)
        if not frame:
            self.other_failures += 1
            return
        self.failures.add(frame, time_ns)
        if len(self.failed_frames) < MAX_FAILED_FRAMES:
            self.failed_frames.add(frame)
        else:
            self.reach_limit(f"{MAX_FAILED_FRAMES:,} packets marked as unanalysed", frame, time_ns)

    def attempt(self, step: Callable[[], None]) -> None:
        """A fault in one step must not cost the steps after it."""
        try:
            step()
        except Exception as error:
            self.fail(error)

    def reach_limit(self, what: str, frame: int, time_ns: int) -> None:
        if what not in self.limits:
            self.limits[what] = Tally()
        self.limits[what].add(frame, time_ns)
