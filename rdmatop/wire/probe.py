"""ARP, ping and IPv6 neighbour discovery: one host asking whether another is there."""

from typing import Final

from rdmatop.model.address import from_gid
from rdmatop.model.state import State
from rdmatop.wire.ip import PROTOCOL_ICMPV6
from rdmatop.wire.octets import be16, be32
from rdmatop.wire.packet import ARP, Packet

PING: Final = "ping"
RESOLUTION: Final = "address resolution"
NEIGHBOUR_SOLICITATION: Final = 135
NEIGHBOUR_ADVERTISEMENT: Final = 136
SOURCE_ADDRESS: Final = 1
TARGET_ADDRESS: Final = 2
FRAGMENTATION_NEEDED: Final = 0x0304  # type and code
ICMP_NAMES: Final = {
    0: "echo reply", 3: "destination unreachable", 5: "redirect", 8: "echo request",
    11: "time exceeded",
}  # fmt: skip
ICMPV6_NAMES: Final = {
    1: "destination unreachable", 2: "packet too big", 3: "time exceeded", 128: "echo request",
    129: "echo reply", 133: "router solicitation", 134: "router advertisement",
    135: "neighbour solicitation", 136: "neighbour advertisement", 143: "multicast listener report",
}  # fmt: skip


class Probe(State):
    def __init__(self, kind: str, reply: bool, asker: int, target: int) -> None:
        self.kind = kind
        self.reply = reply
        self.asker = asker
        self.target = target
        self.hardware = b""  # the sender's link address
        self.unicast = False  # as far as the capture tells


def decode_probe(packet: Packet) -> Probe | None:
    """`packet` is ARP or ICMP."""
    if packet.kind == ARP:
        return _arp(packet.data, packet.header, packet.end, packet.flags != 0)
    kind = packet.data[packet.header]
    version6 = packet.protocol == PROTOCOL_ICMPV6
    source, destination = packet.source, packet.destination
    if kind == (128 if version6 else 8):
        return Probe(PING, False, source, destination)
    if kind == (129 if version6 else 0):
        return Probe(PING, True, destination, source)
    reply = kind == NEIGHBOUR_ADVERTISEMENT
    if not version6 or packet.at + 16 > packet.end or not (reply or kind == NEIGHBOUR_SOLICITATION):
        return None
    target = from_gid(packet.data, packet.at)
    probe = Probe(RESOLUTION, reply, destination if reply else source, target)
    probe.unicast = destination >> 120 & 0xFF != 0xFF
    option = TARGET_ADDRESS if reply else SOURCE_ADDRESS
    probe.hardware = _link_address(packet.data, packet.at + 16, packet.end, option)
    return probe


def too_big_for(packet: Packet) -> int:
    """The destination of the packet that an ICMP error calls too big, or -1."""
    data, at = packet.data, packet.at
    if packet.protocol == PROTOCOL_ICMPV6:
        too_big = data[packet.header] == 2 and at + 40 <= packet.end
        return from_gid(data, at + 24) if too_big else -1
    too_big = be16(data, packet.header) == FRAGMENTATION_NEEDED and at + 20 <= packet.end
    return int(be32(data, at + 16)) if too_big else -1


def _link_address(data: bytes, at: int, end: int, option: int) -> bytes:
    while at + 2 <= end and data[at + 1]:
        size = 8 * data[at + 1]
        if data[at] == option and at + size <= end:
            return data[at + (4 if size == 24 else 2) : at + size]  # IPoIB's is padded in front
        at += size
    return b""


def _arp(data: bytes, at: int, end: int, unicast: bool) -> Probe | None:
    size, operation = data[at + 4], be16(data, at + 6)
    if data[at + 5] != 4 or at + 16 + 2 * size > end or not 1 <= operation <= 2:
        return None
    sender, other = be32(data, at + 8 + size), be32(data, at + 12 + 2 * size)
    if operation == 1:
        probe = Probe(RESOLUTION, False, sender, other)
    else:
        probe = Probe(RESOLUTION, True, other, sender)
    probe.hardware, probe.unicast = data[at + 8 : at + 8 + size], unicast
    return probe
