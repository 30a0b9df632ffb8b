"""One frame on its own: a line for the Packets pane, and a tree of its headers."""

from rdmatop.history.frames import Frame
from rdmatop.model.address import to_text
from rdmatop.model.detail import detail_of
from rdmatop.model.node import Node
from rdmatop.model.protocol import Registry
from rdmatop.model.units import size
from rdmatop.views.detail import fabric, iwarp
from rdmatop.views.detail.headers import HEADERS, header_node, syndrome, tcp_flags, values
from rdmatop.wire import cm, dcb, ib, ipoib, mad, probe, sdp
from rdmatop.wire.ip import PROTOCOL_ICMPV6
from rdmatop.wire.link import decode
from rdmatop.wire.packet import ARP, BTH, CONTROL, FRAGMENT, ICMP, TCP, UDP, Packet

ADDRESSED_LAYERS = {"IPv4", "IPv6", "LRH", "GRH"}


def decode_frame(frame: Frame) -> Packet:
    packet = Packet()
    packet.data, packet.layers = frame.data, []
    decode(packet, frame.link_type, 0, len(frame.data), frame.wire_length)
    return packet


def addresses(packet: Packet, names: dict[int, int] | None = None) -> tuple[str, str]:
    """`names` gives LIDs their IP addresses."""
    inner = fabric.inside_ipoib(packet)
    if inner is not None and inner.kind != ARP:
        packet = inner
    layers = dict(packet.layers or [])
    if ADDRESSED_LAYERS & layers.keys() and packet.kind != ARP:
        source, destination = ((names or {}).get(a, a) for a in (packet.source, packet.destination))
        return to_text(source), to_text(destination)
    if "Ethernet" in layers:
        (_, receiver), (_, sender), _ = values(HEADERS["Ethernet"], packet.data, layers["Ethernet"])
        return sender, receiver
    return "-", "-"


def summary(packet: Packet) -> tuple[str, str]:
    """What the packet is, and its role."""
    length = packet.wire_end - packet.at
    if packet.kind == BTH:
        return _bth_summary(packet)
    if packet.kind == TCP:
        if fpdus := iwarp.summary(packet):
            return fpdus, "error" if "Terminate" in fpdus else ""
        ports = f"{packet.source_port} → {packet.destination_port}"
        return f"TCP {ports} {tcp_flags(packet.flags)}" + (
            f", {size(length)}" if length else ""
        ), ""
    if packet.kind == UDP:
        return f"UDP {packet.source_port} → {packet.destination_port}, {size(length)}", ""
    if packet.kind == FRAGMENT:
        return f"IP fragment at {packet.sequence}, {size(length)}", ""
    if packet.kind in (ARP, ICMP):
        return _probe_summary(packet), ""
    if packet.kind == CONTROL:
        return _control_summary(packet), ""
    return packet.label, "muted"


def headers(packet: Packet) -> list[tuple[str, int]]:
    """Each one's name and start, short of those inside IPoIB."""
    found = list(packet.layers or [])
    if packet.kind == BTH:
        at = packet.header + ib.BTH_BYTES
        for name in ib.extensions(packet.opcode):
            found.append((name, at))
            at += ib.EXTENSION_BYTES[name]
        if is_mad(packet):
            found.append(("MAD", packet.at))
    return found


def packet_layers(packet: Packet, protocols: Registry) -> list[Node]:
    nodes = [header_node(name, packet.data, at) for name, at in headers(packet)]
    if packet.kind == BTH:
        if is_mad(packet):
            return nodes + _mad_nodes(packet, protocols)
        if inner := fabric.inside_ipoib(packet):
            return nodes + packet_layers(inner, protocols)
        if bsdh := fabric.sdp_header(packet):
            nodes.append(fabric.sdp_node(bsdh, (packet.at, packet.at + sdp.BSDH_BYTES)))
    elif packet.kind in (ARP, ICMP):
        nodes[-1].text = _probe_summary(packet)
        if (found := probe.decode_probe(packet)) and found.hardware:
            nodes[-1].children.append(Node(f"sender: {fabric.link_address_text(found.hardware)}"))
        return nodes
    elif packet.kind == CONTROL:
        nodes.append(Node(_control_summary(packet), span=(packet.header, packet.end)))
    elif packet.kind == TCP and (framed := iwarp.nodes(packet)):
        return nodes + framed
    if packet.kind in (BTH, TCP, UDP, FRAGMENT) and packet.wire_end > packet.at:
        text = f"payload  {packet.wire_end - packet.at:,} bytes"
        if packet.end < packet.wire_end:
            text += f", {max(0, packet.end - packet.at):,} captured"
        nodes.append(Node(text, span=(packet.at, packet.end)))
    return nodes


def is_mad(packet: Packet) -> bool:
    return packet.opcode & 0xE0 == ib.UD and packet.qpn <= 1


def _mad_nodes(packet: Packet, protocols: Registry) -> list[Node]:
    if message := cm.decode_cm(packet.data, packet.at, packet.end):
        return [_cm_node(message, protocols)]
    other = mad.decode_mad(packet.data, packet.at, packet.end)
    return fabric.mad_nodes(other, packet.data, packet.at) if other else []


def _bth_summary(packet: Packet) -> tuple[str, str]:
    if is_mad(packet):
        message = cm.decode_cm(packet.data, packet.at, packet.end)
        if message is None:
            other = mad.decode_mad(packet.data, packet.at, packet.end)
            return fabric.mad_summary(other) if other else ("Management datagram", "")
        return _cm_title(message), "warning" if message.attribute == cm.REJ else ""
    if inner := fabric.inside_ipoib(packet):
        return summary(inner)
    if bsdh := fabric.sdp_header(packet):
        return f"SDP {bsdh.name()}", ""
    name, role = ib.opcode_name(packet.opcode).removeprefix("RC ").removeprefix("RDMA "), ""
    if name == "Acknowledge" and packet.at <= packet.end:
        name = syndrome(packet.data[packet.header + ib.BTH_BYTES])
        role = "muted" if name == "ACK" else "warning"
    return name.replace(" with ", " + "), role


def _cm_title(message: cm.CmMessage) -> str:
    title = f"CM {cm.NAMES.get(message.attribute, hex(message.attribute))}"
    if sdp.is_service(message.service_id):
        title += " SDP"
    elif ipoib.is_service(message.service_id):
        title += " IPoIB"
    if message.port >= 0:
        return f"{title} port {message.port}"
    return f"{title} {cm.reject_reason(message.reason)}" if message.reason >= 0 else title


def _cm_node(message: cm.CmMessage, protocols: Registry) -> Node:
    numbers = {
        "local communication ID": message.local_id,
        "remote communication ID": message.remote_id,
        "service ID": message.service_id,
    }
    counts = {
        "remote QP" if message.attribute == cm.DREQ else "local QP": message.qpn,
        "starting PSN": message.starting_psn,
        "path MTU": message.mtu or -1,
        "retry count": message.retry_count,
        "RNR retry count": message.rnr_retry_count,
        "ACK timeout code": message.ack_timeout,
        "source port": message.source_port,
    }
    hosts = {"source IP": message.source_ip, "destination IP": message.destination_ip}
    fields = [
        Node(f"{name}: {style(value)}")
        for group, style in ((numbers, hex), (counts, str), (hosts, to_text))
        for name, value in group.items()
        if value >= 0
    ]
    return Node(
        _cm_title(message),
        fields + private_data_nodes(message.private_data, protocols, message.port),
        expanded=True,
    )


def private_data_nodes(data: bytes, protocols: Registry, port: int = -1) -> list[Node]:
    """`port` is the one that its sender connects to."""
    for spec in protocols:
        if nodes := detail_of(spec).private_data(data, port):
            return nodes
    if hello := sdp.decode_hello(data):
        return [fabric.hello_node(hello)]
    data = data.rstrip(b"\0")
    return [Node(f"private data: {data.hex()}")] if data else []


def _control_summary(packet: Packet) -> str:
    if packet.protocol == dcb.ETHERTYPE_LLDP:
        priorities = dcb.lossless_priorities(packet.data, packet.header, packet.end)
        if priorities is None:
            return "LLDP"
        return f"LLDP, PFC on for priorities: {' '.join(map(str, priorities)) or 'none'}"
    said = [
        ("Link" if priority == dcb.WHOLE_LINK else f"Priority {priority}")
        + (f" pause, {quanta} quanta" if quanta else " resume")
        for priority, quanta in dcb.pauses(packet.data, packet.header, packet.end)
    ]
    return "; ".join(said) or "MAC control"


def _probe_summary(packet: Packet) -> str:
    found = probe.decode_probe(packet)
    if packet.kind == ARP:
        if found is None:
            return "ARP"
        if found.reply:
            return f"ARP {to_text(found.target)} is at {fabric.link_address_text(found.hardware)}"
        return f"ARP who has {to_text(found.target)}? Tell {to_text(found.asker)}"
    version6 = packet.protocol == PROTOCOL_ICMPV6
    kind = packet.data[packet.header]
    name = (probe.ICMPV6_NAMES if version6 else probe.ICMP_NAMES).get(kind, f"type {kind}")
    target = f" for {to_text(found.target)}" if found and found.kind == probe.RESOLUTION else ""
    return f"{'ICMPv6' if version6 else 'ICMP'} {name}{target}"
