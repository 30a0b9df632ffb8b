"""Takes the packets that say something about the fabric, and unwraps IPoIB."""

from collections.abc import Callable
from typing import Final

from mypy_extensions import i64

from rdmatop.engine.fabric import bounds
from rdmatop.engine.fabric.administrator import Administrator
from rdmatop.engine.fabric.directory import Directory
from rdmatop.engine.fabric.facts import ETHERNET, INTERFACE, PORT, Marks
from rdmatop.engine.fabric.hop import Hop
from rdmatop.engine.fabric.neighbours import ANSWERS, ASKS, OPENS, Neighbours
from rdmatop.engine.fabric.subnet import Subnet
from rdmatop.engine.facts import Facts
from rdmatop.engine.ledger import Shared
from rdmatop.model.address import IPV6, LID
from rdmatop.model.connection import Connection
from rdmatop.model.message import Message
from rdmatop.wire import ipoib, mad, sa
from rdmatop.wire.cm import CmMessage
from rdmatop.wire.ib import BTH_BYTES
from rdmatop.wire.ip import ACK, SYN
from rdmatop.wire.link import decode_ipoib
from rdmatop.wire.octets import be16, be32
from rdmatop.wire.packet import ARP, BTH, CONTROL, ICMP, OTHER, TCP, Packet
from rdmatop.wire.probe import RESOLUTION, decode_probe, too_big_for

FIRST_MULTICAST_IP: Final = 0xE0000000


class Tracker(Shared):
    def __init__(self, facts: Facts, deliver: Callable[[Packet], None]) -> None:
        """`deliver` takes the IP and ARP packets found inside IPoIB."""
        super().__init__()
        self._facts = facts
        self._deliver = deliver
        self._directory = Directory(facts)
        self._neighbours = Neighbours(facts, self._directory)
        self._administrator = Administrator(facts, self._neighbours)
        self._subnet = Subnet(facts)
        self._inner = Packet()
        self._datagram_hop = Hop(PORT)
        self._interface_hop = Hop(INTERFACE)
        self._ethernet_hop = Hop(ETHERNET)

    def management(self, packet: Packet) -> None:
        """A datagram on InfiniBand for QP 0 or 1, other than the CM's."""
        bounds.include(self._facts.fabric.reached, packet.destination)
        message = mad.decode_mad(packet.data, packet.at, packet.end)
        if message is None:
            return
        if message.is_smp():
            self._subnet.receive(message, packet)
        elif message.management_class == mad.CLASS_SA:
            if message.method != mad.REPORT:
                self._administrator.receive(message, packet)
            elif message.attribute == mad.NOTICE and not message.response:
                self._subnet.notice(message, message.data[sa.DATA_AT :], packet)

    def datagram(self, packet: Packet) -> bool:
        """Returns whether this UD Send on InfiniBand is IPoIB."""
        data, at, header = packet.data, packet.at, packet.header
        qkey = be32(data, header + BTH_BYTES)
        if not ipoib.starts_ipoib(data, at, packet.end, packet.wire_end - at):
            if qkey != ipoib.DEFAULT_QKEY:
                return False
            self._facts.count_other("IPoIB")
            return True
        hop = self._datagram_hop
        hop.slid, hop.dlid = packet.source - LID, packet.destination - LID
        hop.sl, hop.pkey, hop.qkey = packet.sl, be16(data, header + 2), qkey
        hop.qpn = packet.qpn
        inner = self._inner
        inner.data, inner.frame, inner.time_ns = data, packet.frame, packet.time_ns
        inner.unmatched = packet.unmatched
        self._unwrap(at, packet.end, packet.wire_end - at, hop)
        inner.data = b""  # it is a whole block
        return True

    def connected(self, message: Message, data: bytes, hop: Hop) -> None:
        """A Send in connected mode, of which the capture holds `data`."""
        inner = self._inner
        inner.data, inner.frame, inner.time_ns = data, message.first_frame, message.start_ns
        inner.unmatched = False
        self._unwrap(0, len(data), message.length, hop)

    def interface(self, packet: Packet) -> None:
        """ARP or ICMP from any netdev, or anything from an IPoIB one."""
        self._observe(packet, self._interface_hop if packet.on_ipoib() else self._ethernet_hop)

    def name(self, connection: Connection) -> None:
        for end in connection.ends:
            self._directory.name(end)

    def requested(self, connection: Connection, request: CmMessage) -> None:
        """A REQ on InfiniBand."""
        path = request.primary_path()
        self._directory.learn(request.source_ip, path.sgid, path.slid)
        self._directory.learn(request.destination_ip, path.dgid, path.dlid)
        self.name(connection)
        self._neighbours.connecting(connection, path)

    def _unwrap(self, at: i64, end: i64, length: i64, hop: Hop) -> None:
        inner = self._inner
        decode_ipoib(inner, at, end, length)
        if inner.kind == OTHER or inner.kind == CONTROL or inner.kind == BTH:
            self._facts.count_other("IPoIB")
            return
        if hop.unicast():
            bounds.include(self._facts.fabric.reached, LID | hop.dlid)
        self._observe(inner, hop)
        self._deliver(inner)

    def _observe(self, packet: Packet, hop: Hop) -> None:
        meaning = ANSWERS
        if packet.kind == TCP:
            opening = packet.flags & (SYN | ACK) == SYN
            data = packet.at < packet.wire_end
            meaning = ASKS | OPENS if opening else ASKS | ANSWERS if data else ANSWERS
        elif packet.kind == ARP or packet.kind == ICMP:
            probe = decode_probe(packet)
            if probe is None:
                if packet.kind == ARP:
                    return
                self._icmp_error(packet)
            elif probe.kind == RESOLUTION:
                unicast = hop.unicast() if hop.link == PORT else probe.unicast
                if not probe.reply:
                    self._neighbours.request(probe, not unicast, hop, packet)
                else:
                    solicited = 0 < probe.asker != probe.target and not _is_multicast(probe.asker)
                    self._neighbours.reply(probe, solicited, hop, packet)
                return
            elif not probe.reply:
                meaning = ASKS | OPENS
        if hop.unicast() or (hop.link == INTERFACE and self._is_host(packet.destination)):
            self._neighbours.traffic(meaning, hop, packet)

    def _is_host(self, ip: int) -> bool:
        """The netmask is unknown, so x.x.x.255 is a broadcast until a port claims it."""
        broadcast = ip < IPV6 and ip & 0xFF == 0xFF and ip not in self._facts.fabric.claims
        return not broadcast and not _is_multicast(ip)

    def _icmp_error(self, packet: Packet) -> None:
        destination = too_big_for(packet)
        if destination >= 0:
            table = self._facts.fabric.too_big
            marks = table.get(destination) or Marks()
            marks.add(packet.frame, packet.time_ns)
            bounds.put(table, destination, marks)


def _is_multicast(ip: int) -> bool:
    return ip >> 120 & 0xFF == 0xFF if ip >= IPV6 else ip >= FIRST_MULTICAST_IP
