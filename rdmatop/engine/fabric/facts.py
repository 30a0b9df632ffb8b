"""What is known of the fabric. GIDs are addresses, LIDs are bare numbers, and unknown is -1."""

from typing import Final

from rdmatop.model.connection import Connection
from rdmatop.model.latency import Latencies
from rdmatop.model.state import State
from rdmatop.wire.mad import Notice
from rdmatop.wire.sa import Member, Path

MAX_MARKS: Final = 32
# Where a host's packets were captured, which decides what can be seen of its neighbours.
PORT: Final = "infiniband"
INTERFACE: Final = "ipoib-interface"
ETHERNET: Final = "ethernet"

SA_QUERY: Final = "sa-query"
CACHED: Final = "cached"

# Kinds of change.
TRAPPED: Final = "trap"
NEW_MASTER: Final = "master"
NEW_LID: Final = "lid"
REREGISTER: Final = "reregister"


class Marks(State):
    """The packets that show one thing: the first ones, and the latest."""

    def __init__(self) -> None:
        self.count = 0
        self.start_ns = -1
        self.end_ns = -1
        self.frames: list[int] = []

    def add(self, frame: int, time_ns: int) -> None:
        if not self.count:
            self.start_ns = time_ns
        self.count += 1
        self.end_ns = time_ns
        if len(self.frames) < MAX_MARKS:
            self.frames.append(frame)
        else:
            self.frames[-1] = frame

    def span_ns(self) -> int:
        return self.end_ns - self.start_ns


class Claim(State):
    """One packet's word that an IP address is at a link address."""

    def __init__(self, ip: int, frame: int, time_ns: int) -> None:
        self.ip = ip
        self.frame = frame
        self.time_ns = time_ns
        self.mac = b""
        self.gid = self.qpn = -1
        self.connected = False  # it accepts connected mode
        self.lid = self.pkey = self.qkey = -1  # of the packet
        self.asked_for = -1  # if the packet was a broadcast request

    def same_port(self, other: "Claim") -> bool:
        return self.gid == other.gid and self.mac == other.mac


class Query(State):
    """One transaction with the subnet administrator."""

    def __init__(self, lid: int, sa_lid: int, method: int, attribute: int, time_ns: int) -> None:
        self.lid = lid  # of the requester
        self.sa_lid = sa_lid
        self.method = method
        self.attribute = attribute
        self.start_ns = time_ns
        self.sends = Marks()
        self.answer = Marks()
        self.status = -1
        self.empty = False  # the answer was a table without records
        self.gid = -1  # the requester's
        self.subject = -1  # the destination's GID, or the group's
        self.pkey = -1
        self.for_service = False  # the RDMA CM asked, which does not share IPoIB's paths
        self.unanswered_before = 0  # sends on this subject just before, in other transactions
        self.path: Path | None = None
        self.member: Member | None = None

    def end_ns(self) -> int:
        return max(self.sends.end_ns, self.answer.end_ns)

    def frames(self) -> list[int]:
        return self.sends.frames + self.answer.frames

    def granted(self) -> bool:
        return self.status == 0 and not self.empty


class Resolution(State):
    """One life of a neighbour entry, from the request that made it to the traffic that used it."""

    def __init__(self, time_ns: int) -> None:
        self.start_ns = time_ns
        self.requests = Marks()  # broadcast
        self.run = 0  # the most that came in a row, at the pace of retries
        self.current_run = 0
        self.replies = Marks()
        self.claim: Claim | None = None  # the one that the host goes by
        self.rival: Claim | None = None  # another port's reply to the same request
        self.successor: Claim | None = None  # the different address that the peer gave later
        self.queries: list[Query] = []
        self.path: Path | None = None
        self.path_source = ""
        self.origin: Query | None = None  # that gave the path
        self.connection: Connection | None = None  # in connected mode
        self.sent = Marks()
        self.datagrams = Marks()  # those of `sent` that were IP on UD
        self.sent_lid = self.sent_qpn = -1
        self.heard = Marks()
        self.confirmed = Marks()  # replies to unicast probes
        # Since the peer last answered:
        self.unanswered = Marks()  # packets that call for an answer, the next two included
        self.probes = Marks()
        self.oversized = Marks()  # too large for a datagram

    def gid(self) -> int:
        if self.claim is not None:
            return self.claim.gid
        return self.path.dgid if self.path is not None else -1

    def qpn(self) -> int:
        return self.claim.qpn if self.claim is not None else self.sent_qpn

    def resolved(self) -> bool:
        return self.claim is not None or self.replies.count > 0 or self.sent.count > 0


class Neighbour(State):
    """What one host, the owner, knows of an IP address."""

    def __init__(self, owner: int, ip: int, link: str, frame: int, time_ns: int) -> None:
        self.owner = owner
        self.ip = ip
        self.link = link
        self.first_frame = frame
        self.own_claim: Claim | None = None
        self.lid = self.pkey = -1  # the owner's
        self.initiated = False  # the owner asked for it by broadcast, pinged it or connected to it
        self.current = Resolution(time_ns)
        self.resolutions = [self.current]

    def own_gid(self) -> int:
        return self.own_claim.gid if self.own_claim is not None else -1


class Change(State):
    def __init__(self, kind: str, old: int, new: int, frame: int, time_ns: int) -> None:
        self.kind = kind
        self.old = old  # LIDs, as addresses
        self.new = new
        self.port = -1  # the GID that moved
        self.guid = -1  # of a new master
        self.frame = frame
        self.time_ns = time_ns
        self.notice: Notice | None = None


class Violation(State):
    """Traps about the keys in one port's packets."""

    def __init__(self, notice: Notice) -> None:
        self.notice = notice
        self.traps = Marks()


class SubnetManager(State):
    def __init__(self) -> None:
        self.lid = self.guid = self.priority = -1
        self.queries = 0
        self.answers = Marks()  # of a running SA
        self.polls = Marks()  # SMInfo answers of the master
        self.latency = Latencies()


class FabricFacts(State):
    def __init__(self) -> None:
        self.neighbours: dict[tuple[int, int], Neighbour] = {}  # by owner and IP address
        self.claims: dict[int, Claim] = {}  # the latest, by IP address
        self.conflicts: dict[int, list[Claim]] = {}
        self.names: dict[int, int] = {}  # the IP address of a LID (as an address) or a GID
        self.gids: dict[int, int] = {}  # by LID
        self.lmcs: dict[int, int] = {}  # by base LID
        # Unicast is captured only near its ends, so those who talk to the SM are at the capture
        # point. These hold LIDs (as addresses) and GIDs.
        self.local: set[int] = set()
        self.reached: set[int] = set()  # addresses to which unicast was captured
        self.queries: dict[tuple[int, int, int], list[Query]] = {}  # by LID, attribute and subject
        self.manager = SubnetManager()
        self.changes: list[Change] = []
        self.violations: dict[tuple[int, int, int], Violation] = {}  # by trap, issuer and sender
        self.too_big: dict[int, Marks] = {}  # ICMP errors, by the destination that they are about

    def lmc(self, lid: int) -> int:
        for count in range(8):
            if self.lmcs.get(lid >> count << count, -1) == count:
                return count
        return -1

    def one_port(self, first: int, second: int, assumed_lmc: int) -> bool:
        """Whether two LIDs may be the same port's, which owns two to the power of its LMC."""
        lmc = self.lmc(first)
        return (first ^ second) >> (lmc if lmc >= 0 else assumed_lmc) == 0
