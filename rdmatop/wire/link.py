"""From a frame of any link type down to its transport header, through tags and tunnels."""

from typing import Final

from mypy_extensions import i64

from rdmatop.wire import ipoib
from rdmatop.wire.dcb import ETHERTYPE_LLDP, ETHERTYPE_MAC_CONTROL
from rdmatop.wire.ib import decode_lrh, decode_roce_v1
from rdmatop.wire.ip import (
    DONE,
    ETHERTYPE_ETHERNET,
    ETHERTYPE_IPV4,
    ETHERTYPE_IPV6,
    decode_ipv4,
    decode_ipv6,
    ethertype_of_ip,
)
from rdmatop.wire.octets import be16, be32
from rdmatop.wire.packet import ARP, CONTROL, OTHER, Packet

LINKTYPE_ETHERNET: Final = 1
LINKTYPE_SLL: Final = 113
LINKTYPE_ERF: Final = 197
LINKTYPE_IPOIB: Final = 242
LINKTYPE_INFINIBAND: Final = 247
LINKTYPE_SLL2: Final = 276
LINKTYPES_RAW_IP: Final = (12, 14, 101, 228, 229)
LINKTYPES_LOOPBACK: Final = (0, 108)
OTHER_LINKTYPES: Final = {
    6: "Token Ring", 9: "PPP", 10: "FDDI", 104: "Cisco HDLC", 105: "802.11", 127: "802.11 radiotap",
    189: "USB", 201: "Bluetooth", 220: "USB", 224: "Fibre Channel", 227: "CAN", 239: "NFLOG",
    253: "netlink",
}  # fmt: skip

ETHERTYPE_ARP: Final = 0x0806
ETHERTYPE_VLAN: Final = 0x8100
ETHERTYPE_QINQ: Final = 0x88A8
ETHERTYPE_OLD_QINQ: Final = 0x9100
ETHERTYPE_ROCE_V1: Final = 0x8915
OTHER_ETHERTYPES: Final = {
    0x8809: "LACP", 0x8847: "MPLS", 0x888E: "802.1X",
    0x88E5: "MACsec", 0x88F7: "PTP", 0x8906: "FCoE",
}  # fmt: skip

ERF_HEADER: Final = 16
ERF_INFINIBAND: Final = 21
ERF_ETHERNET: Final = (2, 11, 16, 20)
ERF_IP: Final = (22, 23)

# Tags, tunnels and the headers inside them. A mirrored, tunnelled, twice-tagged packet has 8.
MAX_LAYERS: Final = 24


def decode(packet: Packet, link_type: i64, at: i64, end: i64, wire_length: i64) -> None:
    """Decode `packet.data[at:end]`. Any bytes at all are safe to pass."""
    packet.kind = OTHER
    packet.ident = packet.traffic_class = 0
    packet.priority = -1
    packet.size = wire_length if wire_length > end - at else end - at
    packet.at = at
    packet.end = end
    packet.wire_end = at + packet.size
    if link_type == LINKTYPE_ETHERNET:
        decode_layers(packet, ETHERTYPE_ETHERNET)
    else:
        decode_layers(packet, _link_header(packet, link_type, at))


def decode_ipoib(packet: Packet, at: i64, end: i64, length: i64) -> None:
    """Decode the payload of an IPoIB Send as a packet of its own."""
    packet.kind = OTHER
    packet.ident = packet.traffic_class = 0
    packet.priority = -1
    packet.size, packet.end, packet.wire_end = length, end, at + length
    packet.ipoib_frame = packet.frame
    decode_layers(packet, _typed_header(packet, "IPoIB", at, ipoib.HEADER_BYTES, 0))


def decode_layers(packet: Packet, ethertype: i64) -> None:
    data = packet.data
    layers: i64 = 0
    ethernet: i64 = -1
    while ethertype != DONE:
        at = packet.at
        layers += 1
        if layers > MAX_LAYERS:
            packet.label = "tunnels nested too deeply"
            return
        if ethertype == ETHERTYPE_ETHERNET:
            ethernet, packet.priority = at, -1
            ethertype = _typed_header(packet, "Ethernet", at, 14, 12)
        elif ethertype == ETHERTYPE_IPV4:
            ethertype = decode_ipv4(packet, at)
        elif ethertype == ETHERTYPE_IPV6:
            ethertype = decode_ipv6(packet, at)
        elif ethertype in (ETHERTYPE_VLAN, ETHERTYPE_QINQ, ETHERTYPE_OLD_QINQ):
            ethertype = _typed_header(packet, "VLAN", at, 4, 2)
            if ethertype != DONE:
                packet.priority = data[at] >> 5
        elif ethertype == ETHERTYPE_MAC_CONTROL or ethertype == ETHERTYPE_LLDP:
            packet.kind, packet.protocol, packet.header = CONTROL, ethertype, at
            packet.label = "LLDP" if ethertype == ETHERTYPE_LLDP else "pause"
            sender = data[ethernet + 6 : ethernet + 12] if ethernet >= 0 else b""
            packet.source, packet.destination = int.from_bytes(sender, "big"), 0
            return
        elif ethertype == ETHERTYPE_ROCE_V1:
            decode_roce_v1(packet, at)
            return
        elif ethertype == ETHERTYPE_ARP:
            _arp(packet, at, ethernet)
            return
        else:
            unnamed = "802.2 LLC" if ethertype < 0x600 else f"EtherType {ethertype:#06x}"
            packet.label = OTHER_ETHERTYPES.get(ethertype, unnamed)
            return


def _arp(packet: Packet, at: i64, ethernet: i64) -> None:
    data = packet.data
    packet.label = "ARP"
    if at + 8 > packet.end:
        return
    packet.enter("ARP", at)
    packet.kind = ARP
    packet.header = at
    packet.wire_end = at + 8 + 2 * (data[at + 4] + data[at + 5])
    packet.end = min(packet.end, packet.wire_end)
    # The target's address comes last, and tells one host's requests apart.
    packet.source = 0
    packet.destination = be32(data, packet.end - 4)
    if ethernet >= 0:
        packet.flags = ~data[ethernet] & 1
    elif not packet.on_ipoib():
        packet.flags = 0


def _cooked(packet: Packet, name: str, at: i64, size: i64, type_at: i64, hardware_at: i64) -> i64:
    ethertype = _typed_header(packet, name, at, size, type_at)
    if ethertype != DONE and be16(packet.data, at + hardware_at) == ipoib.HARDWARE_TYPE:
        packet.ipoib_frame, packet.flags = packet.frame, 0
    return ethertype


def _ipoib_netdev(packet: Packet, at: i64) -> i64:
    """Of the 40 bytes before the IPoIB header, only the destination address is filled in."""
    ethertype = _typed_header(packet, "IPoIB netdev", at, 44, 40)
    if ethertype != DONE:
        packet.ipoib_frame = packet.frame
        packet.flags = int(packet.data[at + 24] == 0xFE)  # a port's GID, not a group's
    return ethertype


def _typed_header(packet: Packet, name: str, at: i64, size: i64, type_at: i64) -> i64:
    if at + size > packet.end:
        packet.label = name
        return DONE
    packet.enter(name, at)
    packet.at = at + size
    return be16(packet.data, at + type_at)


def _link_header(packet: Packet, link_type: int, at: i64) -> i64:
    if link_type == LINKTYPE_ERF:
        return _erf(packet, at)
    if link_type == LINKTYPE_INFINIBAND:
        decode_lrh(packet, at)
        return DONE
    if link_type == LINKTYPE_SLL:
        return _cooked(packet, "Linux cooked", at, 16, 14, 2)
    if link_type == LINKTYPE_SLL2:
        return _cooked(packet, "Linux cooked v2", at, 20, 0, 8)
    if link_type == LINKTYPE_IPOIB:
        return _ipoib_netdev(packet, at)
    if link_type in LINKTYPES_RAW_IP:
        return ethertype_of_ip(packet, at)
    if link_type in LINKTYPES_LOOPBACK:
        packet.at = at + 4
        return ethertype_of_ip(packet, at + 4)
    name = OTHER_LINKTYPES.get(link_type)
    packet.label = f"link type {link_type} ({name})" if name else f"link type {link_type}"
    return DONE


def _erf(packet: Packet, at: i64) -> i64:
    data = packet.data
    packet.label = "ERF"
    if at + ERF_HEADER > packet.end:
        return DONE
    packet.enter("ERF", at)
    kind = data[at + 8] & 0x7F
    more = data[at + 8] & 0x80
    packet.size = be16(data, at + 14)
    at += ERF_HEADER
    while more and at + 8 <= packet.end:
        more = data[at] & 0x80
        at += 8
    if kind in ERF_ETHERNET:
        at += 2
    packet.at = at
    packet.wire_end = at + packet.size
    if kind == ERF_INFINIBAND:
        decode_lrh(packet, at)
    elif kind in ERF_ETHERNET:
        return ETHERTYPE_ETHERNET
    elif kind in ERF_IP:
        return ethertype_of_ip(packet, at)
    else:
        packet.label = f"ERF type {kind}"
    return DONE
