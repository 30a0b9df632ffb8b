"""Two endpoints and what passed between them."""

from typing import Final

from mypy_extensions import i64

from rdmatop.model.health import RNR, Credits, Episode, Signals, Traffic
from rdmatop.model.lane import Fetches
from rdmatop.model.latency import Timings
from rdmatop.model.losses import Losses
from rdmatop.model.message import Message
from rdmatop.model.sdp import SdpEnd
from rdmatop.model.state import State
from rdmatop.model.workload import Workload

CONNECTING: Final = "connecting"
ESTABLISHED: Final = "established"
REFUSED: Final = "refused"
FAILED: Final = "failed"
CLOSED: Final = "closed"

INFINIBAND: Final = "infiniband"
ROCE_V1: Final = "roce-v1"
ROCE_V2: Final = "roce-v2"
IWARP: Final = "iwarp"
TCP: Final = "tcp"
UDP: Final = "udp"

IPOIB: Final = "ipoib"
SDP: Final = "sdp"
UNKNOWN: Final = "unknown"
MAX_STEPS: Final = 64
MAX_AWAITING: Final = 64
MAX_EPISODES: Final = 256


class Endpoint:
    """One end, with counts of what it sent."""

    def __init__(self, address: int) -> None:
        self.address = address  # as packets carry it
        self.ip = -1  # where the CM or ARP names an IP address for a LID or GID
        self.port = -1
        self.qpn = -1
        self.fabric = ""  # the version of RoCE that it sends, if that is not the connection's
        self.owner = ""  # the process or kernel module, where the host says
        self.private_data = b""
        self.packets: i64 = 0
        self.bytes: i64 = 0
        self.data_bytes = -1  # of a socket's stream, for SDP and for TCP over IPoIB
        self.messages = [0, 0, 0, 0, 0]  # by kind
        self.acks: i64 = 0
        self.responses_only = 0  # Read responses whose requests the capture lacks
        self.naks = 0
        self.rnr_naks = 0
        self.forgotten_rnr_naks = 0  # sent to it, in episodes that are no longer kept
        self.forgotten_rnr_ns = 0
        self.cnps = 0
        self.resends = 0
        self.holes = 0  # places where its messages may be missing
        self.losses: Losses | None = None
        # Its PSNs account for every request between these times; 0 if it has made none.
        self.numbered_ns = 0
        self.requested_ns: i64 = 0
        self.cut_packets = 0  # of a transfer that stopped midway, with no resend
        self.cut_ns = 0
        self.last_ns = 0
        self.mtu: i64 = 0  # the payload of its First and Middle packets
        self.dscp: i64 = -1  # of its requests and data
        self.priority: i64 = -1
        self.marked = Signals()  # ECN marks on its packets
        self.notified = Signals()  # CNPs sent to it
        self.retry_count = -1
        self.traffic: Traffic | None = None
        self.rtt_ns = -1  # the quickest that it acknowledged, as seen from the capture point
        self.prompt = False  # an ACK was not delayed, so that is a measure and not just a bound
        self.awaiting: list[Message] = []  # on TCP, its messages that no ACK has covered yet
        self.fetches: Fetches | None = None
        self.arrived_ns = 0  # when the last one before those was acknowledged

    def __getnewargs__(self) -> tuple[int]:
        return (0,)

    def absorb(self, other: "Endpoint") -> None:
        self.packets += other.packets
        self.bytes += other.bytes
        self.messages = [a + b for a, b in zip(self.messages, other.messages, strict=True)]
        self.acks += other.acks
        self.naks += other.naks
        self.rnr_naks += other.rnr_naks
        self.cnps += other.cnps
        self.resends += other.resends
        self.traffic = self.traffic or other.traffic

    def measured(self) -> Traffic:
        if self.traffic is None:
            self.traffic = Traffic()
        return self.traffic

    def time_round_trip(self, delay_ns: int, prompt: bool) -> None:
        """Queues and coalescing only ever add to an ACK's delay, so the least is the distance."""
        if delay_ns >= 0:
            if delay_ns < self.rtt_ns or self.rtt_ns < 0:
                self.rtt_ns = delay_ns
            self.prompt = self.prompt or prompt

    def distance_ns(self) -> int:
        return self.rtt_ns if self.prompt else 0

    def await_acknowledgement(self, message: Message) -> None:
        if len(self.awaiting) >= MAX_AWAITING:
            self.awaiting.pop().last_psn = -1
        self.awaiting.append(message)

    def host(self) -> int:
        return self.ip if self.ip >= 0 else self.address


class Step(State):
    """A packet that set a connection up, ended it or reported an error."""

    def __init__(self, name: str, side: int, frame: int, time_ns: int, detail: str) -> None:
        self.name = name
        self.side = side
        self.frame = frame
        self.time_ns = time_ns
        self.detail = detail
        self.code = -1  # a REJ's reason, a NAK's code or a Terminate's control bytes
        self.data = b""  # a REJ's private data
        self.message: Message | None = None  # the one that a NAK refuses


class Upper(State):
    """What an upper protocol knows of one connection."""

    def group(self) -> str:
        """Its place among the connections that it works with."""
        return ""

    def record(self) -> dict[str, object]:
        """For JSON, under the protocol's name."""
        return {}


class Connection:
    def __init__(self, fabric: str, transport: str, first: int, second: int) -> None:
        self.id = 0  # given when it is first listed
        self.fabric = fabric
        self.transport = transport  # RC, UC, UD, XRC, TCP or UDP
        self.protocol = UNKNOWN
        self.version = -1  # of its protocol, once a call has shown it
        self.minor_version = -1
        self.ends = [Endpoint(first), Endpoint(second)]
        self.client_side: i64 = 0
        self.roles_guessed = False  # by who sent first, which may as well be the server
        self.state = ESTABLISHED
        self.inferred = True  # no handshake was seen
        self.confirmed = False  # but a host's kernel named its two ends
        self.lost_track = False  # it may have gone on, as a later connection
        self.encrypted = False
        self.over_ipoib = False
        self.sdp: list[SdpEnd] = []  # by side
        self.upper: Upper | None = None
        self.service_id = -1
        self.mtu: i64 = 0  # as last seen, or else as agreed
        self.agreed_mtu = 0
        self.first_frame = 0
        self.start_ns = 0
        self.last_ns = 0
        self.steps: list[Step] = []
        self.episodes: list[Episode] = []
        self.forgotten_episodes = 0
        self.forgotten_ns = 0
        self.credits = Credits()
        self.timings = Timings()
        self.workload: Workload | None = None
        self.counted_gaps = 0  # that its workload knows of
        self.answered_ns = -1  # when the call that it answered last was made
        self.stranded = 0  # calls that it ended without answering
        self.needs_no_replies = False  # it has carried a call that may rightly get none
        self.problem_ns = -1  # when a call on it last broke a rule or was rejected
        self.calls = 0
        self.errors = 0
        self.holes = 0  # places where packets are missing, whoever lost them
        self.gaps = 0  # packets missing that the receiver did get
        self.reordered = 0

    def __getnewargs__(self) -> tuple[str, str, int, int]:
        return "", "", 0, 0

    def client(self) -> Endpoint:
        return self.ends[self.client_side]

    def server(self) -> Endpoint:
        return self.ends[1 - self.client_side]

    def hosts(self) -> frozenset[int]:
        return frozenset([self.ends[0].host(), self.ends[1].host()])

    def role(self, side: int) -> str:
        return "client" if side == self.client_side else "server"

    def over(self) -> bool:
        return self.state != ESTABLISHED and self.state != CONNECTING

    def guessed(self) -> bool:
        return self.inferred and not self.confirmed

    def one_way(self) -> bool:
        return not (self.ends[0].packets and self.ends[1].packets)

    def flawless(self) -> bool:
        """Whether the capture holds all of its packets so far, in order."""
        return not (self.holes or self.reordered or self.one_way())

    def missed_since(self, time_ns: int) -> bool:
        """Whether the capture may lack a whole message that either end has sent since then."""
        return any(end.losses and end.losses.hidden_since(time_ns, 0)[0] for end in self.ends)

    def troubled(self) -> bool:
        """Whether a finding may rest on it."""
        if self.episodes or self.errors or self.stranded or self.problem_ns >= 0:
            return True
        if self.state == REFUSED or self.state == FAILED or self.credits.stalls:
            return True
        if self.state == CONNECTING and len(self.steps) > 1:
            return any(step.name == self.steps[0].name for step in self.steps[1:])
        return any(end.cnps or end.marked.count for end in self.ends)

    def count(self, side: i64, size: i64, time_ns: int) -> None:
        end = self.ends[side]
        end.packets += 1
        end.bytes += size
        self.last_ns = end.last_ns = time_ns

    def time_acknowledgement(self, side: int, latency_ns: int) -> None:
        """Of a protocol that is not decoded, though it may be named."""
        undecoded = self.ends[side].traffic is not None or self.protocol == UNKNOWN
        if undecoded and latency_ns >= 0:
            self.ends[side].measured().acknowledgements.add(latency_ns)

    def add_hole(self, side: int) -> None:
        """A message of this side may have gone unnoticed just now."""
        self.miss(side, 0, True, self.last_ns, self.last_ns)

    def miss(self, side: int, packets: int, hides: bool, since_ns: int, until_ns: int) -> None:
        """`hides` says that they need not all be part of a message that was seen."""
        end = self.ends[side]
        self.holes += 1
        if hides:
            end.holes += 1
        if end.losses is None:
            end.losses = Losses()
        hidden = max(1, packets) if hides else 0
        end.losses.add(since_ns or self.start_ns, until_ns, packets, hidden, end.packets)

    def add_episode(self, episode: Episode) -> None:
        self.episodes.append(episode)
        if len(self.episodes) > MAX_EPISODES:
            oldest = self.episodes.pop(0)
            if oldest.cause == RNR:
                self.ends[oldest.side].forgotten_rnr_naks += oldest.rounds
                self.ends[oldest.side].forgotten_rnr_ns += oldest.end_ns - oldest.start_ns
            else:
                self.forgotten_episodes += 1
                self.forgotten_ns += oldest.end_ns - oldest.start_ns

    def note(self, name: str, side: int, frame: int, time_ns: int, detail: str = "") -> Step:
        if len(self.steps) >= MAX_STEPS:
            del self.steps[MAX_STEPS // 2]  # the first and the last tell the story
        self.steps.append(Step(name, side, frame, time_ns, detail))
        return self.steps[-1]
