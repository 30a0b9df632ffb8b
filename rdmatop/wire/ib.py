"""The InfiniBand network and transport headers, which RoCE shares."""

from typing import Final

from mypy_extensions import i64

from rdmatop.model.address import LID, from_gid
from rdmatop.model.connection import INFINIBAND, ROCE_V1
from rdmatop.wire.octets import be16, be24
from rdmatop.wire.packet import BTH, Packet

LRH_BYTES: Final = 8
GRH_BYTES: Final = 40
BTH_BYTES: Final = 12
ICRC_BYTES: Final = 4
LNH_LOCAL: Final = 2
LNH_GLOBAL: Final = 3
PSN_MASK: Final = 0xFFFFFF

# An opcode's top three bits name its transport.
RC: Final = 0x00
UC: Final = 0x20
# The specification gives these to RD, which no adapter implements. NVIDIA's Dynamically Connected
# transport has them, with unpublished headers, so nothing after its BTH is decoded.
DC: Final = 0x40
UD: Final = 0x60
XRC: Final = 0xA0
TRANSPORT_NAMES: Final = {RC: "RC", UC: "UC", DC: "DC", UD: "UD", XRC: "XRC"}
CNP: Final = 0x81
CNP_INFINIBAND: Final = 0x80

# What a packet does.
INVALID: Final = 0
SEND: Final = 1
WRITE: Final = 2
READ_REQUEST: Final = 3
ATOMIC: Final = 4
READ_RESPONSE: Final = 5  # from here on, the PSN is the other side's
ACKNOWLEDGE: Final = 6

FIRST: Final = 1
LAST: Final = 2
ONLY: Final = FIRST | LAST
INVALIDATES: Final = 4

EXTENSION_BYTES: Final = {
    "DETH": 8, "XRCETH": 4, "FETH": 4, "RETH": 16, "AtomicETH": 28,
    "AETH": 4, "AtomicAckETH": 8, "ImmDt": 4, "IETH": 4,
}  # fmt: skip

# By the opcode's low five bits: name, action, place in its message, extension headers.
OPERATIONS: Final[dict[int, tuple[str, int, int, str]]] = {
    0x00: ("Send First", SEND, FIRST, ""),
    0x01: ("Send Middle", SEND, 0, ""),
    0x02: ("Send Last", SEND, LAST, ""),
    0x03: ("Send Last with Immediate", SEND, LAST, "ImmDt"),
    0x04: ("Send Only", SEND, ONLY, ""),
    0x05: ("Send Only with Immediate", SEND, ONLY, "ImmDt"),
    0x06: ("RDMA Write First", WRITE, FIRST, "RETH"),
    0x07: ("RDMA Write Middle", WRITE, 0, ""),
    0x08: ("RDMA Write Last", WRITE, LAST, ""),
    0x09: ("RDMA Write Last with Immediate", WRITE, LAST, "ImmDt"),
    0x0A: ("RDMA Write Only", WRITE, ONLY, "RETH"),
    0x0B: ("RDMA Write Only with Immediate", WRITE, ONLY, "RETH ImmDt"),
    0x0C: ("RDMA Read Request", READ_REQUEST, ONLY, "RETH"),
    0x0D: ("RDMA Read Response First", READ_RESPONSE, FIRST, "AETH"),
    0x0E: ("RDMA Read Response Middle", READ_RESPONSE, 0, ""),
    0x0F: ("RDMA Read Response Last", READ_RESPONSE, LAST, "AETH"),
    0x10: ("RDMA Read Response Only", READ_RESPONSE, ONLY, "AETH"),
    0x11: ("Acknowledge", ACKNOWLEDGE, ONLY, "AETH"),
    0x12: ("Atomic Acknowledge", ACKNOWLEDGE, ONLY, "AETH AtomicAckETH"),
    0x13: ("Compare and Swap", ATOMIC, ONLY, "AtomicETH"),
    0x14: ("Fetch and Add", ATOMIC, ONLY, "AtomicETH"),
    0x16: ("Send Last with Invalidate", SEND, LAST | INVALIDATES, "IETH"),
    0x17: ("Send Only with Invalidate", SEND, ONLY | INVALIDATES, "IETH"),
    0x1C: ("Flush", ATOMIC, ONLY, "FETH RETH"),
    0x1D: ("Atomic Write", ATOMIC, ONLY, "RETH"),
}

# The AETH syndrome's top three bits.
AETH_KIND: Final = 0xE0
ACK: Final = 0x00
RNR_NAK: Final = 0x20
NAK: Final = 0x60
NAK_NAMES: Final = (
    "PSN sequence error", "invalid request", "remote access error", "remote operational error",
    "invalid RD request",
)  # fmt: skip
RNR_WAITS_US: Final = (
    655360, 10, 20, 30, 40, 60, 80, 120, 160, 240, 320, 480, 640, 960, 1280, 1920, 2560, 3840,
    5120, 7680, 10240, 15360, 20480, 30720, 40960, 61440, 81920, 122880, 163840, 245760, 327680,
    491520,
)  # fmt: skip


def _operation(opcode: int) -> tuple[str, int, int, str]:
    transport, code = opcode & 0xE0, opcode & 0x1F
    allowed = (
        transport in (RC, DC, XRC)
        or (transport == UC and code <= 0x0B)
        or (transport == UD and code in (0x04, 0x05))
    )
    return OPERATIONS[code] if allowed and code in OPERATIONS else ("", INVALID, 0, "")


def extensions(opcode: int) -> list[str]:
    """The headers that follow the BTH, in order."""
    if opcode & 0xE0 == DC:
        return []
    _, action, _, own = _operation(opcode)
    request = INVALID < action < READ_RESPONSE
    before = {UD: "DETH", XRC: "XRCETH"}.get(opcode & 0xE0, "") if request else ""
    return f"{before} {own}".split()


def opcode_name(opcode: int) -> str:
    if opcode in (CNP, CNP_INFINIBAND):
        return "CNP"
    name = _operation(opcode)[0]
    if name:
        return f"{TRANSPORT_NAMES[opcode & 0xE0]} {name}"
    return f"{'DC ' if opcode & 0xE0 == DC else ''}opcode {opcode:#04x}"


def nak_name(syndrome: int) -> str:
    code = syndrome & 0x1F
    return NAK_NAMES[code] if code < len(NAK_NAMES) else f"code {code}"


# Tables by opcode, for the hot path.
ACTIONS: Final = bytes([_operation(opcode)[1] for opcode in range(256)])
PLACES: Final = bytes([_operation(opcode)[2] for opcode in range(256)])
HEADER_BYTES: Final = bytes(
    [BTH_BYTES + sum([EXTENSION_BYTES[name] for name in extensions(code)]) for code in range(256)]
)


def decode_lrh(packet: Packet, at: i64) -> None:
    data = packet.data
    packet.label = "InfiniBand"
    if at + LRH_BYTES > packet.end:
        return
    packet.enter("LRH", at)
    next_header = data[at + 1] & 3
    if next_header < LNH_LOCAL:
        packet.label = "raw InfiniBand"
        return
    packet.fabric = INFINIBAND
    packet.sl = data[at + 1] >> 4
    packet.destination = LID | be16(data, at + 2)
    packet.source = LID | be16(data, at + 6)
    packet.wire_end = at + 4 * (be16(data, at + 4) & 0x7FF)
    at += LRH_BYTES
    if next_header == LNH_GLOBAL:
        packet.enter("GRH", at)
        at += GRH_BYTES
    decode_bth(packet, at)


def decode_roce_v1(packet: Packet, at: i64) -> None:
    packet.label = "RoCE v1"
    if at + GRH_BYTES > packet.end:
        return
    packet.enter("GRH", at)
    packet.fabric = ROCE_V1
    packet.traffic_class = be16(packet.data, at) >> 4 & 0xFC
    packet.source = from_gid(packet.data, at + 8)
    packet.destination = from_gid(packet.data, at + 24)
    packet.wire_end = at + GRH_BYTES + be16(packet.data, at + 4)
    decode_bth(packet, at + GRH_BYTES)


def decode_bth(packet: Packet, at: i64) -> bool:
    """`packet.wire_end` must be the end of the ICRC. Extension headers may lie past the capture."""
    data = packet.data
    if at + BTH_BYTES > packet.end:
        return False
    opcode: i64 = data[at]
    flags: i64 = data[at + 1]
    header_bytes: i64 = HEADER_BYTES[opcode]
    wire_end = packet.wire_end - ICRC_BYTES - (flags >> 4 & 3)
    if flags & 0x0F or at + header_bytes > wire_end:
        return False
    packet.enter("BTH", at)
    packet.kind = BTH
    packet.opcode, packet.action, packet.place = opcode, ACTIONS[opcode], PLACES[opcode]
    packet.qpn = be24(data, at + 5)
    packet.psn = be24(data, at + 9)
    packet.header = at
    packet.at = at + header_bytes
    packet.wire_end = wire_end
    if packet.end > wire_end:
        packet.end = wire_end
    return True
