"""The packet detail of management datagrams, IPoIB and SDP."""

from rdmatop.model.address import to_text
from rdmatop.model.connection import INFINIBAND
from rdmatop.model.node import Node
from rdmatop.views.detail.headers import HEADERS, header_node
from rdmatop.wire import ib, ipoib, mad, sa, sdp
from rdmatop.wire.fields import gid, number
from rdmatop.wire.link import decode_ipoib
from rdmatop.wire.mad import Mad, Notice
from rdmatop.wire.packet import BTH, Packet
from rdmatop.wire.sdp import Bsdh


def _starts_send(packet: Packet) -> bool:
    opcode = packet.opcode
    return (
        packet.kind == BTH and ib.ACTIONS[opcode] == ib.SEND and ib.PLACES[opcode] & ib.FIRST != 0
    )


def _send_length(packet: Packet) -> int:
    return packet.wire_end - packet.at if ib.PLACES[packet.opcode] & ib.LAST else -1


def inside_ipoib(packet: Packet) -> Packet | None:
    if packet.fabric != INFINIBAND or not _starts_send(packet) or packet.qpn <= 1:
        return None
    if not ipoib.starts_ipoib(packet.data, packet.at, packet.end, _send_length(packet)):
        return None
    inner = Packet()
    inner.data, inner.layers = packet.data, []
    decode_ipoib(inner, packet.at, packet.end, packet.wire_end - packet.at)
    return inner


def sdp_header(packet: Packet) -> Bsdh | None:
    """One packet cannot prove it, unless it is a whole Send of the length that it states."""
    if not _starts_send(packet) or packet.opcode & 0xE0 != ib.RC or _send_length(packet) < 0:
        return None
    header = Bsdh(packet.data[packet.at : min(packet.end, packet.at + sdp.LONGEST_HEADER)])
    return header if header.plausible(_send_length(packet)) else None


def sdp_node(header: Bsdh, span: tuple[int, int] | None = None) -> Node:
    numbers = {
        "flags": header.flags,
        "buffers": header.buffers,
        "length": header.length,
        "MSeq": header.sequence,
        "MSeqAck": header.acknowledged,
        "zero-copy length": header.zero_copy_bytes,
    }
    return Node(f"SDP {header.name()}", _fields(numbers), span=span)


def hello_node(hello: sdp.Hello) -> Node:
    node = sdp_node(hello.header)
    node.text += f", version {hello.major}.{hello.minor}"
    node.children += _fields({"receive size": hello.receive_bytes, "adverts": hello.max_adverts})
    return node


def _fields(numbers: dict[str, int]) -> list[Node]:
    return [Node(f"{name}: {value}") for name, value in numbers.items() if value >= 0]


def link_address_text(address: bytes) -> str:
    if len(address) != ipoib.ADDRESS_BYTES or gid(address, 4) < 0:
        return address.hex(":")
    connected = ", connected mode" if address[0] & ipoib.CONNECTED_FLAG else ""
    return f"QPN {number(address, 1, 3)}, {to_text(gid(address, 4))}{connected}"


def _record_at(message: Mad) -> int:
    return mad.SMP_DATA_AT if message.is_smp() else sa.DATA_AT


def mad_summary(message: Mad) -> tuple[str, str]:
    text = message.title()
    administered = message.management_class == mad.CLASS_SA
    header = sa.SaHeader(message.data)
    if administered and header.rmpp_type > sa.RMPP_DATA:
        return f"SA RMPP {sa.RMPP_NAMES.get(header.rmpp_type, 'of an unknown type')}", "muted"
    if message.status > 0:
        return f"{text}, {mad.status_text(message.status)}", "warning"
    if message.attribute == mad.NOTICE and message.method in (mad.TRAP, mad.REPORT):
        notice = Notice(message.data[_record_at(message) :])
        if (administered or message.is_smp()) and not message.response:
            return f"{text}, {mad.trap_text(notice.trap)}", ""
    return text, ""


def mad_nodes(message: Mad, data: bytes, at: int) -> list[Node]:
    """What follows the common header."""
    administered = message.management_class == mad.CLASS_SA
    names = mad.SA_ATTRIBUTES if administered else mad.SMP_ATTRIBUTES if message.is_smp() else {}
    name, nodes = names.get(message.attribute, ""), []
    starts = [_record_at(message)]
    if administered:
        header = sa.SaHeader(message.data)
        nodes = [header_node("RMPP", data, at)] if header.rmpp_type else []
        nodes.append(header_node("SA", data, at))
        if header.rmpp_type > sa.RMPP_DATA or header.segment < 1:
            return nodes
        if header.rmpp_type and (size := header.record_bytes):
            straddling = -(header.segment - 1) * sa.SEGMENT_BYTES % size
            starts = [sa.DATA_AT + n for n in range(straddling, header.length - size + 1, size)]
    if name == "Notice":
        return [*nodes, _notice(Notice(message.data[starts[0] :]))] if starts else nodes
    records = [header_node(name, data, at + start) for start in starts if name in HEADERS]
    for record in records[:1]:
        record.expanded = True
    return nodes + records


def _notice(notice: Notice) -> Node:
    numbers = {
        "issuer LID": notice.issuer_lid,
        "LID": notice.lid,
        "port": notice.port,
        "destination LID": notice.victim_lid,
    }
    gids = {"GID": notice.gid, "destination GID": notice.victim_gid}
    fields = _fields(numbers) + [Node(f"{k}: {to_text(v)}") for k, v in gids.items() if v >= 0]
    fields += [Node(f"key: {notice.key:#x}")] if notice.key >= 0 else []
    return Node(f"Notice  {mad.trap_text(notice.trap)}", fields, expanded=True)
