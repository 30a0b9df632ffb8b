"""The fields that keep Wireshark's names. Those of an upper protocol come from its spec."""

from difflib import get_close_matches
from functools import cache

from rdmatop.filter.fields import BY_NAME, PROTOCOL_FIELDS
from rdmatop.filter.kinds import (
    BYTES,
    DURATION,
    ELAPSED,
    IPV4,
    IPV6,
    LAYER,
    NUMBER,
    TIME,
    CallField,
    Field,
    HeaderField,
)
from rdmatop.model.protocol import load


def _part(
    name: str, header: str, *parts: str, kind: str = NUMBER, like: str = "", mask: int = 0
) -> HeaderField:
    return HeaderField(name, kind, like=like, header=header, parts=parts, mask=mask)


def _parts(prefix: str, header: str, **parts: str) -> list[HeaderField]:
    return [_part(f"{prefix}.{name}", header, part) for name, part in parts.items()]


def _ends(prefix: str, header: str, kind: str, like: str = "") -> list[HeaderField]:
    sides = {"addr": ("source", "destination"), "src": ("source",), "dst": ("destination",)}
    return [
        _part(f"{prefix}.{name}", header, *parts, kind=kind, like=like)
        for name, parts in sides.items()
    ]


def _layer(name: str, header: str) -> HeaderField:
    return _part(name, header, kind=LAYER, like="word")


IB = "infiniband"
FILE_SUFFIXES = ("bak", "conf", "csv", "dat", "gz", "json", "log", "old", "pcap", "txt", "xz")
TCP_FLAGS = ("fin", "syn", "reset", "push", "ack", "urg", "ece", "cwr")
CONTENT = Field("frame contains", BYTES)
OF_FRAMES = (
    CONTENT,
    Field("frame.number", NUMBER, like="frame"),
    Field("frame.len", NUMBER, like="length"),
    Field("frame.cap_len", NUMBER),
    Field("frame.time", TIME, like="time"),
    Field("frame.time_epoch", DURATION, like="time"),
    Field("frame.time_relative", ELAPSED, like="time"),
    Field("frame.time_delta", DURATION),
    Field("tcp.len", NUMBER),
)
OF_HEADERS = (
    *_ends("eth", "Ethernet", BYTES),
    _part("eth.type", "Ethernet", "type"),
    _layer("vlan", "VLAN"),
    *_parts("vlan", "VLAN", id="ID", priority="priority"),
    _part("arp.opcode", "ARP", "operation"),
    _layer("ip", "IPv4"),
    *_ends("ip", "IPv4", IPV4, "host"),
    *_parts("ip", "IPv4", proto="protocol", ttl="TTL", id="identification", len="length"),
    *_parts("ip.dsfield", "IPv4", dscp="DSCP", ecn="ECN"),
    _layer("ipv6", "IPv6"),
    *_ends("ipv6", "IPv6", IPV6, "host"),
    *_parts("ipv6", "IPv6", nxt="next header", hlim="hop limit", plen="payload length",
            flow="flow label"),
    *_parts("ipv6.tclass", "IPv6", dscp="DSCP", ecn="ECN"),
    _part("tcp.port", "TCP", "source port", "destination port"),
    _part("tcp.srcport", "TCP", "source port", like="tcp.port"),
    _part("tcp.dstport", "TCP", "destination port", like="tcp.port"),
    *_parts("tcp", "TCP", seq_raw="sequence", ack_raw="acknowledged", flags="flags",
            window_size_value="window"),
    *(_part(f"tcp.flags.{name}", "TCP", "flags", mask=1 << n) for n, name in enumerate(TCP_FLAGS)),
    _part("udp.port", "UDP", "source port", "destination port"),
    _part("udp.dstport", "UDP", "destination port", like="udp.port"),
    *_parts("udp", "UDP", srcport="source port", length="length"),
    _layer(IB, "BTH"),
    *(_part(f"{IB}.{name.lower()}", name, kind=LAYER)
      for name in ("LRH", "GRH", "BTH", "DETH", "RETH", "AETH", "MAD")),
    *_parts(f"{IB}.lrh", "LRH", slid="source LID", dlid="destination LID", sl="SL", vl="VL"),
    _part(f"{IB}.grh.sgid", "GRH", "source", kind=IPV6),
    _part(f"{IB}.grh.dgid", "GRH", "destination", kind=IPV6),
    _part(f"{IB}.bth.destqp", "BTH", "destination QP", like="qp"),
    *_parts(f"{IB}.bth", "BTH", opcode="opcode", psn="PSN", p_key="P_Key", a="ACK requested",
            se="solicited"),
    *_parts(f"{IB}.deth", "DETH", srcqp="source QP", q_key="Q_Key"),
    _part(f"{IB}.reth.r_key", "RETH", "R_Key", like="rkey"),
    *_parts(f"{IB}.reth", "RETH", va="address", dmalen="length"),
    *_parts(f"{IB}.aeth", "AETH", syndrome="syndrome", msn="MSN"),
    _part(f"{IB}.aeth.syndrome.opcode", "AETH", "syndrome", mask=0x60),
    *_parts(f"{IB}.mad", "MAD", mgmtclass="class", method="method", status="status",
            transactionid="transaction", attributeid="attribute"),
)  # fmt: skip
# For a field that is not here, by how its name starts, where spelling would mislead.
NEAREST = {
    "tcp.analysis": "resends",
    "tcp.stream": "conn",
    "udp.stream": "conn",
    "frame.protocols": "protocol",
    "_ws.col": "packet",
    "_ws.": "failed",
    "icmp.type": "packet ~ ICMP",
    "icmpv6.type": "packet ~ ICMP",
    "infiniband.cm": 'packet ~ "CM REQ"',
    "iwarp_ddp.stag": "rkey",
    "iwarp_ddp.": "packet",
    "iwarp_mpa.": "packet ~ MPA",
    "iwarp_rdma.": "packet ~ Terminate",
}


@cache
def fields_of(path: str) -> tuple[CallField, ...]:
    return load(path, tuple)


@cache
def by_name() -> dict[str, Field]:
    """Made on first use, since it loads the protocols' tables."""
    of_calls = [field for path in PROTOCOL_FIELDS for field in fields_of(path)]
    return {field.name: field for field in (*OF_FRAMES, *OF_HEADERS, *of_calls)}


def has_a_fields_prefix(word: str) -> bool:
    protocol, dot, _ = word.partition(".")
    return bool(dot) and any(name.startswith(f"{protocol}.") for name in by_name())


def looks_like_a_field(word: str) -> bool:
    """Whether a bare word is plainly no file's name, as `nfs.conf` may be."""
    protocol, _, rest = word.partition(".")
    suffix = word.rpartition(".")[2]
    if suffix.isdigit() or suffix in FILE_SUFFIXES:
        return False
    if word.startswith(tuple(NEAREST)) or protocol in (IB, "rpcordma"):
        return bool(rest)
    return has_a_fields_prefix(word) and ("." in rest or "_" in rest)


def nearest(word: str) -> str:
    """What to try instead of an unknown field with a dot in its name."""
    for start, instead in NEAREST.items():
        if word.startswith(start):
            return instead
    names = [name for name in by_name() if "." in name]
    kin = [name for name in names if name.partition(".")[0] == word.partition(".")[0]]
    found = (
        get_close_matches(word, kin or names, 1, 0.8)
        or get_close_matches(word.rpartition(".")[2], list(BY_NAME), 1, 0.8)
        or get_close_matches(word, kin or names, 1, 0)
    )
    return found[0]
