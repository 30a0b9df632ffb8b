"""ARP, ping and IPv6 neighbour discovery: one host asking whether another is there."""

from typing import Final

from rdmatop.model.address import from_gid
from rdmatop.wire.ip import PROTOCOL_ICMPV6
from rdmatop.wire.octets import be16, be32
from rdmatop.wire.packet import ARP, Packet

PING: Final = "ping"
RESOLUTION: Final = "address resolution"
NEIGHBOUR_SOLICITATION: Final = 135
NEIGHBOUR_ADVERTISEMENT: Final = 136
ICMP_NAMES: Final = {
    0: "echo reply", 3: "destination unreachable", 5: "redirect", 8: "echo request",
    11: "time exceeded",
}  # fmt: skip
ICMPV6_NAMES: Final = {
    1: "destination unreachable", 2: "packet too big", 3: "time exceeded", 128: "echo request",
    129: "echo reply", 133: "router solicitation", 134: "router advertisement",
    135: "neighbour solicitation", 136: "neighbour advertisement", 143: "multicast listener report",
}  # fmt: skip


class Probe:
    def __init__(self, kind: str, reply: bool, asker: int, target: int) -> None:
        self.kind = kind
        self.reply = reply
        self.asker = asker
        self.target = target
        self.hardware = b""  # the sender's address, in ARP


def decode_probe(packet: Packet) -> Probe | None:
    """`packet` is ARP or ICMP."""
    if packet.kind == ARP:
        return _arp(packet.data, packet.header, packet.end)
    kind = packet.data[packet.header]
    version6 = packet.protocol == PROTOCOL_ICMPV6
    source, destination = packet.source, packet.destination
    if kind == (128 if version6 else 8):
        return Probe(PING, False, source, destination)
    if kind == (129 if version6 else 0):
        return Probe(PING, True, destination, source)
    if version6 and packet.at + 16 <= packet.end:
        if kind == NEIGHBOUR_SOLICITATION:
            return Probe(RESOLUTION, False, source, from_gid(packet.data, packet.at))
        if kind == NEIGHBOUR_ADVERTISEMENT:
            return Probe(RESOLUTION, True, destination, from_gid(packet.data, packet.at))
    return None


def _arp(data: bytes, at: int, end: int) -> Probe | None:
    size, operation = data[at + 4], be16(data, at + 6)
    if data[at + 5] != 4 or at + 16 + 2 * size > end or not 1 <= operation <= 2:
        return None
    sender, other = be32(data, at + 8 + size), be32(data, at + 12 + 2 * size)
    if operation == 1:
        probe = Probe(RESOLUTION, False, sender, other)
    else:
        probe = Probe(RESOLUTION, True, other, sender)
    probe.hardware = data[at + 8 : at + 8 + size]
    return probe
