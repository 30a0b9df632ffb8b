"""Recognises one packet seen twice: at two mirror points, or in two files."""

from typing import Final

from mypy_extensions import i64

from rdmatop.wire.octets import be16, be32
from rdmatop.wire.packet import BTH, FRAGMENT, TCP, UDP, Packet

MASK: Final = (1 << 46) - 1  # leaves room to multiply, so compiled and plain Python agree
MULTIPLIER: Final = 65599
OTHER_BYTES: Final = 28  # a whole ARP packet, or a UDP header and the start of a call


def fingerprint(packet: Packet) -> i64:
    """A hash of fields that no switch or router changes, and that a snap length rarely cuts."""
    data = packet.data
    at = packet.header
    if packet.kind == BTH:
        return bth_fingerprint(route_seed(packet.source, packet.destination, packet.qpn), packet)
    value = _mix(packet.ident, packet.wire_end - at)
    value = _mix(value, packet.source & 0xFFFFFFFF)
    value = _mix(value, packet.destination & 0xFFFFFFFF)
    if packet.kind == TCP:
        value = _mix(_mix(value, be32(data, at)), packet.sequence)
        return _mix(_mix(value, packet.acknowledged), packet.flags)
    if packet.kind == FRAGMENT:
        return _mix(value, packet.sequence)
    end = min(packet.end, at + OTHER_BYTES)
    if packet.kind == UDP:  # a sender's capture has no checksum yet
        value, at = _mix(value, be32(data, at)), packet.at
    while at + 2 <= end:
        value = _mix(value, be16(data, at))
        at += 2
    return value


def route_seed(source: int, destination: int, qpn: i64) -> i64:
    """The part of a fingerprint that all packets to one QP share."""
    return _mix(_mix(_mix(0, source & 0xFFFFFFFF), destination & 0xFFFFFFFF), qpn)


def bth_fingerprint(seed: i64, packet: Packet) -> i64:
    value = numbered(shaped(seed, packet), packet.ident, packet.psn)
    at = packet.header
    if packet.at < at + 16 or packet.at > packet.end:
        return value
    # An ACK and a NAK may name the same PSN, and every UD sender counts its own.
    return _mix(value, be32(packet.data, at + 16 if at + 20 <= packet.at else at + 12))


def shaped(seed: i64, packet: Packet) -> i64:
    """The part that the Middle packets of one transfer share."""
    return _mix(seed, (packet.wire_end - packet.header) << 8 | packet.opcode)


def numbered(shape: i64, ident: i64, psn: i64) -> i64:
    """Both numbers go up by one. Their joint step must be odd, to reach all of a table's slots."""
    return _mix(_mix(shape, 2 * ident), psn)


def _mix(value: i64, word: i64) -> i64:
    value = (value * MULTIPLIER + word) & MASK
    return value ^ value >> 23
