"""What the diagnosis knows of a protocol: its terms, its statuses, and its own rules."""

from collections.abc import Mapping, Sequence
from functools import cache
from types import MappingProxyType

from rdmatop.engine.facts import Facts, Refusals
from rdmatop.findings import logs
from rdmatop.findings.edge import Edge
from rdmatop.findings.logs import Log, LogText
from rdmatop.findings.occurrence import Rule, role_of
from rdmatop.model.call import Call
from rdmatop.model.clock import SECOND
from rdmatop.model.connection import Connection, Step
from rdmatop.model.declare import dataclass, replace
from rdmatop.model.protocol import ProtocolSpec, load

PERSISTENT_COUNT = 3
STORM_COUNT = 512  # more than one full queue of calls
PERSISTENT_NS = SECOND
# What a call may take by design: to wait for storage, to work through a range, or a whole device.
FLUSH_NS = 3 * SECOND
OFFLOAD_NS = 30 * SECOND
ERASURE_NS = 3600 * SECOND
COUNTED = {10: "access_errors", 12: "retries_exceeded", 13: "rnr_naks"}  # by completion status


@dataclass(frozen=True)
class Meaning:
    """Of a status by which a service refuses or fails. Other errors are the caller's affair."""

    said: str  # of the server
    log_text: LogText | None
    check: str
    least: int = 1  # how many replies it takes, where a few are routine
    lasting_ns: int = 0
    storm: int = STORM_COUNT  # as many, at one a second or more, count however brief
    delays: bool = False  # the client keeps trying, so the time is lost
    shuts_out: bool = False  # the client can do nothing at all
    recovers: bool = False  # the client answers it with calls that mend its state
    disputed: bool = False  # the server blames the call, and the capture cannot tell who is right


def persistent(meaning: Meaning) -> Meaning:
    return replace(meaning, least=PERSISTENT_COUNT, lasting_ns=PERSISTENT_NS)


def repeated(meaning: Meaning) -> Meaning:
    return replace(meaning, least=PERSISTENT_COUNT)


def refusal(said: str, log_text: LogText | None, check: str) -> Meaning:
    return Meaning(said, log_text, check, shuts_out=True)


class Diagnosis:
    """A protocol's `rules` module holds one of these as `DIAGNOSIS`. Log texts are Linux's."""

    stack = "RDMA"
    # What to check.
    slow = "On that host, check the latency of the storage behind the service."
    stuck = "Read that host's log, and check that its storage still completes I/O."
    slot = "credit"  # what an outstanding call uses up
    widen = "Find out why the server holds these calls."
    listener = ""
    transport = "which transport is in use"  # where a client shows that
    violation_checks: Mapping[str, str] = MappingProxyType({})  # by kind
    # What shows on the hosts.
    connect_refused: LogText | None = None
    connect_unanswered: LogText | None = None
    # In the kernel log, by role, for a request that ended with {status}, whose name is {text}.
    request_failed: Mapping[str, str] = MappingProxyType({})
    reconnecting: LogText | None = None
    not_responding: LogText | None = None
    violation_logs: Mapping[str, LogText] = MappingProxyType({})  # by kind
    timeout_ns = 0  # it logs nothing sooner

    slow_by_nature_ns: Mapping[str, int] = MappingProxyType({})  # by operation
    own_waits: Sequence[str] = ()  # operations whose missing replies its own rules judge
    starts_on_tcp = False  # so its TCP connection may be older than a failure of RDMA
    optional_ports: Sequence[int] = ()  # that a client tries before another
    helper_services: Mapping[int, str] = MappingProxyType({})  # that it needs first, by TCP port
    rules: Sequence[Rule] = ()
    edges: Sequence[Edge] = ()

    def timeout_text(self, waited_ns: int) -> LogText | None:
        return self.not_responding if waited_ns >= self.timeout_ns else None

    def completion(self, status: int, role: str, facts: Facts) -> LogText | None:
        """What a failed request leaves on the host that made it. Some protocols log nothing."""
        if line := self.request_failed.get(role):
            return logs.kernel(line.format(status=status, text=logs.COMPLETIONS[status]), role)
        return logs.counters(facts, role, COUNTED.get(status, "")) or self.reconnecting

    def meaning(self, call: Call) -> Meaning | None:
        """Of a call that failed."""
        return None

    def status(self, call: Call) -> str:
        return call.status

    def background(self, refusals: Refusals, facts: Facts) -> str:
        """A sentence on what led to these failed calls, if the protocol knows."""
        return ""

    def parties(self, connection: Connection) -> tuple[str, str]:
        """The names by which the client knows itself and its target, where it gave them."""
        return "", ""

    def lane(self, connection: Connection) -> int | None:
        """Its number among connections that all reconnect as one, or -1 if that is unknown."""
        return None

    def farewell(self, connection: Connection) -> str:
        """What the server said of why it would close the connection."""
        return ""

    def rejection(self, connection: Connection, step: Step) -> tuple[str, str] | None:
        """The reason that a server of this protocol adds to a refused connect, and the check."""
        return None


class Plain(Diagnosis):
    """Of a protocol that is not known, so probably a program's."""

    connect_refused = logs.program("RDMA_CM_EVENT_REJECTED")
    connect_unanswered = logs.program("RDMA_CM_EVENT_UNREACHABLE")

    def completion(self, status: int, role: str, facts: Facts) -> LogText | None:
        return Log(logs.COMPLETIONS[status], f"the errors of the {role}'s program")


PLAIN = Plain()


@cache
def _load(spec: ProtocolSpec | None) -> Diagnosis:
    return load(spec.diagnosis, Diagnosis) if spec and spec.diagnosis else PLAIN


def every(facts: Facts) -> list[Diagnosis]:
    return [_load(spec) for spec in facts.protocols]


def present(facts: Facts) -> list[Diagnosis]:
    """Only those of the protocols in the capture, since loading the rest would slow the start."""
    specs = {_spec(connection, facts) for connection in facts.connections.values()}
    return [_load(spec) for spec in facts.protocols if spec in specs]


def of(item: Call | Connection, facts: Facts) -> Diagnosis:
    return _load(_spec(item, facts))


def completion(connection: Connection, side: int, status: int, facts: Facts) -> LogText | None:
    return of(connection, facts).completion(status, role_of(connection, side), facts)


def tcp_port(port: int, facts: Facts) -> int | None:
    """Where the service that has this well-known port listens on TCP."""
    spec = facts.protocols.by_port(port)
    return spec.tcp_ports[0] if spec and spec.tcp_ports and port not in spec.helper_ports else None


def _spec(item: Call | Connection, facts: Facts) -> ProtocolSpec | None:
    return facts.protocols.by_name(item.protocol) if isinstance(item, Call) else facts.spec_of(item)
