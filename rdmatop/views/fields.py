"""What each filter field holds for a connection, a call and a finding."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from operator import methodcaller
from typing import TypeVar

from rdmatop.engine.facts import Facts
from rdmatop.filter.fields import ANY
from rdmatop.filter.kinds import CallField, known
from rdmatop.filter.matching import Getter
from rdmatop.filter.wireshark import fields_of
from rdmatop.model import address, labels
from rdmatop.model.call import ABANDONED, ANSWERED, PENDING, Call
from rdmatop.model.connection import FAILED, IWARP, REFUSED, ROCE_V1, ROCE_V2, Connection
from rdmatop.model.finding import SEVERITIES, Finding
from rdmatop.model.node import Node
from rdmatop.model.protocol import ProtocolSpec
from rdmatop.views.detail.call import call_tree
from rdmatop.wire.ip import ROCE_PORT

T = TypeVar("T")
U = TypeVar("U")
Fields = dict[str, Getter[T]]
OF_THE_ENDS = ("host", "client", "server", "port", "qp", "ip", "ipv6", "tcp.port", "udp.port")
ADDRESS = re.compile(r"LID [0-9]+|[0-9]+(?:\.[0-9]+){3}|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*")


def addresses_in(text: str) -> Iterator[int]:
    for found in ADDRESS.findall(text):
        with suppress(ValueError):
            lid = found.startswith("LID")
            yield address.LID + int(found[4:]) if lid else address.from_text(found.rstrip(":"))


def quoted(text: str) -> str:
    """As a filter's value. The language has no escapes, so a wildcard stands for a quote."""
    return '"' + re.sub('["”]', "*", text) + '"'


def through(fields: Fields[U], rows: Callable[[T], Iterable[U]]) -> Fields[T]:
    """The fields of related rows."""

    def related(getter: Getter[U]) -> Getter[T]:
        return lambda row: [value for each in rows(row) for value in getter(each)]

    return {name: related(getter) for name, getter in fields.items()}


def _fabric(fabric: str) -> list[str]:
    return [fabric, fabric.partition("-")[0]]


def _protocols(of: Call | Connection, facts: Facts) -> list[str]:
    """Every name that it goes by."""
    name = facts.protocols.name(of.protocol)
    names = [name.key, *name.aliases]
    if name.versioned and of.version >= 0:
        versions = [f"{of.version}.{of.minor_version}"] * (of.minor_version >= 0) + [
            str(of.version)
        ]
        names = [f"{name.key}{v}{version}" for version in versions for v in ("v", "")] + names
    return names


def connection_fields(facts: Facts) -> Fields[Connection]:
    def protocol(c: Connection) -> list[str]:
        return [
            *_protocols(c, facts),
            labels.service(c, facts.labels).removesuffix("?"),
            labels.label(c, facts.labels),
        ]

    def words(c: Connection) -> list[str]:
        ends = [text for end in c.ends for text in (labels.host_and_port(end), end.owner)]
        return [
            *ends,
            *protocol(c),
            labels.group(c),
            c.state,
            c.fabric,
            labels.FABRIC_NAMES[c.fabric],
        ]

    def ports(c: Connection) -> list[int]:
        return known(c.server().port, c.client().port)

    def udp_ports(c: Connection) -> list[int]:
        return ports(c) if c.fabric == "udp" else [ROCE_PORT] * (c.fabric == ROCE_V2)

    def network(c: Connection) -> list[str]:
        sender = c.client().address
        if c.fabric == ROCE_V1 or address.LID <= sender < address.IPV6:
            return []
        return ["ip" if sender < address.LID else "ipv6"]

    return {
        "time": lambda c: [c.start_ns],
        "frame": lambda c: [c.first_frame, *(step.frame for step in c.steps)],
        "host": lambda c: [each for end in c.ends for each in (end.host(), end.address)],
        "client": lambda c: [c.client().host(), c.client().address],
        "server": lambda c: [c.server().host(), c.server().address],
        "port": ports,
        "ip": network,
        "ipv6": network,
        "tcp.port": lambda c: ports(c) if c.fabric in ("tcp", IWARP) else [],
        "udp.port": udp_ports,
        "qp": lambda c: known(c.client().qpn, c.server().qpn),
        "conn": lambda c: [c.id],
        "fabric": lambda c: _fabric(c.fabric),
        "protocol": protocol,
        "state": lambda c: [c.state],
        "failed": lambda c: [c.state in (FAILED, REFUSED) or c.errors > 0 or c.stranded > 0],
        "size": lambda c: [c.ends[0].bytes + c.ends[1].bytes],
        "latency": lambda c: [c.timings.latency.highest] if c.timings.latency.count else [],
        "calls": lambda c: [c.calls],
        "errors": lambda c: [c.errors],
        "resends": lambda c: [c.ends[0].resends + c.ends[1].resends],
        "word": words,
    }


def _carriers(call: Call) -> list[int]:
    return [call.connection, *(call.earlier_connections or ())]


def _statuses(call: Call) -> list[str]:
    outcome = labels.outcome(call)
    return [outcome, *(outcome[at + 1 :] for at, char in enumerate(outcome) if char == "_")]


def operation_names(names: list[str]) -> list[str]:
    """WRITE also stands for WRITE_10."""
    sized = [name for name in names if name[-1:].isdigit()]
    return names + [stem for name in sized if (stem := re.sub(r"_[0-9]+$", "", name)) != name]


def _keys(call: Call) -> list[int]:
    offered = [segment.key for chunk in call.chunks for segment in chunk.segments]
    return offered + known(*(key for step in call.steps for key in (step.key, step.invalidates)))


def lines(nodes: list[Node]) -> Iterator[str]:
    for node in nodes:
        yield node.text
        yield from lines(node.children)


def _phase(spent: Callable[[Call], int]) -> Getter[Call]:
    return lambda call: [spent(call)] if call.state == ANSWERED else []


def wiresharks(facts: Facts) -> Iterator[tuple[ProtocolSpec, CallField]]:
    for spec in facts.protocols:
        for field in fields_of(spec.wireshark) if spec.wireshark else ():
            yield spec, field


def _of_protocol(spec: ProtocolSpec, field: CallField) -> Getter[Call]:
    return lambda call: field.read(call) if call.spec() is spec else []


def call_fields(facts: Facts) -> Fields[Call]:
    def connection(call: Call) -> list[Connection]:
        return list(filter(None, map(facts.connections.get, _carriers(call))))

    def protocol(call: Call) -> list[str]:
        return _protocols(call, facts) + [
            labels.label(each, facts.labels) for each in connection(call)
        ]

    def words(c: Call) -> list[str]:
        texts = [
            f"{labels.operation(c)} {c.file.label if c.file else ''}",
            labels.outcome(c),
            c.state,
        ]
        texts += [*protocol(c), labels.identifier(c), c.fabric, labels.FABRIC_NAMES[c.fabric]]
        return texts + [labels.host(end) for each in connection(c) for end in each.ends]

    of_connections = connection_fields(facts)
    of_ends = {name: of_connections[name] for name in OF_THE_ENDS}
    return through(of_ends, connection) | {
        "time": lambda c: [c.start_ns],
        "frame": lambda c: [frame for frame in (c.call_frame, c.reply_frame) if frame],
        "conn": _carriers,
        "fabric": lambda c: _fabric(c.fabric),
        "protocol": protocol,
        "state": lambda c: [c.state],
        "failed": lambda c: [c.failed or bool(c.problems)],
        "unanswered": lambda c: [c.state in (PENDING, ABANDONED) and not c.waits],
        "call": lambda c: [c.call_frame or c.reply_frame],
        "op": lambda c: operation_names([labels.operation(c), c.operation]),
        "purpose": lambda c: operation_names([labels.operation(c)]),
        "ops": lambda c: operation_names(c.operations or [c.operation]),
        "xid": lambda c: [c.id],
        "status": _statuses,
        "file": lambda c: [c.file.label] if c.file else [],
        **{name: methodcaller("values_of", name) for name in facts.protocols.keys},
        **{field.name: _of_protocol(spec, field) for spec, field in wiresharks(facts)},
        "rkey": _keys,
        ANY: lambda c: lines(call_tree(c, facts)),
        "offset": lambda c: known(c.offset),
        "size": lambda c: known(c.data_bytes),
        "latency": lambda c: known(c.latency_ns()),
        "transfer": _phase(lambda c: c.transfer_ns),
        "service": _phase(Call.server_ns),
        "recovery": _phase(lambda c: c.recovery_ns),
        "sends": lambda c: [c.sends],
        "word": words,
    }


def finding_fields() -> Fields[Finding]:
    return {
        "time": lambda f: [] if f.start_ns is None else [f.start_ns],
        "frame": lambda f: f.evidence(),
        "host": lambda f: [*f.hosts, *addresses_in(f"{f.subject} {f.summary}")],
        "failed": lambda f: [f.at_least("warning")],
        "code": lambda f: [each.code for each in f.family()],
        "severity": lambda f: [SEVERITIES.index(f.severity)],
        "side": lambda f: [f.side] if f.side else [],
        "confidence": lambda f: [f.confidence],
        "count": lambda f: [f.count],
        "lost": lambda f: [] if f.time_lost_ns is None else [f.time_lost_ns],
        "word": lambda f: [
            text
            for e in f.family()
            for text in (e.code, e.severity, e.side or "", e.subject, e.summary)
        ],
    }
