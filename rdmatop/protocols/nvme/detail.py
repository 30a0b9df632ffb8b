"""The NVMe and NVMe/RDMA layers of a call, and a connection's queue and controller."""

from collections.abc import Mapping

from rdmatop.model.connection import Connection
from rdmatop.model.detail import Detail
from rdmatop.model.node import Node
from rdmatop.model.units import duration, plural, size
from rdmatop.protocols.nvme import wire
from rdmatop.protocols.nvme.call import NvmeCall
from rdmatop.protocols.nvme.controllers import Controller, Queue
from rdmatop.protocols.storage.detail import (
    Field,
    field_nodes,
    flag_names,
    memory_node,
    pair_nodes,
    plain_commands,
)
from rdmatop.wire.little import le16, le32, le64, u8

PROPERTIES = {0x00: "CAP", 0x08: "VS", 0x14: "CC", 0x1C: "CSTS", 0x20: "NSSR", 0x68: "CRTO"}
STRUCTURES = {
    0x00: "namespace", 0x01: "controller", 0x02: "active namespaces", 0x03: "namespace IDs",
    0x05: "namespace, for a command set", 0x06: "controller, for a command set",
    0x08: "namespace, for any command set",
}  # fmt: skip
LOGS = {
    0x00: "supported pages", 0x01: "errors", 0x02: "SMART and health", 0x03: "firmware slots",
    0x04: "changed namespaces", 0x05: "commands and effects", 0x0C: "asymmetric namespace access",
    0x70: "discovery", 0x80: "reservation notifications",
}  # fmt: skip
FEATURES = {
    0x06: "volatile write cache", 0x07: "number of queues", 0x0B: "asynchronous events",
    0x0E: "timestamp", 0x0F: "keep-alive timer", 0x16: "host behaviour", 0x81: "host identifier",
}  # fmt: skip
EVENTS = {0: "error", 1: "SMART or health", 2: "notice", 6: "I/O command set", 7: "vendor"}
ARGUMENTS: dict[str, list[Field]] = {
    "CONNECT": [
        ("queue ID", wire.CONNECT_QID, 2, "d"),
        ("SQSIZE", wire.CONNECT_SQSIZE, 2, "d"),
        ("keep-alive timeout, ms", wire.CONNECT_KATO, 4, "d"),
    ],
    "PROPERTY_GET": [("property", 44, 4, PROPERTIES)],
    "PROPERTY_SET": [("property", 44, 4, PROPERTIES), ("value", 48, 8, "#x")],
    "IDENTIFY": [("structure", 40, 1, STRUCTURES)],
    "GET_LOG_PAGE": [("log", 40, 1, LOGS), ("offset", 48, 8, "d")],
    "GET_FEATURES": [("feature", 40, 1, FEATURES)],
    "SET_FEATURES": [("feature", 40, 1, FEATURES), ("value", 44, 4, "#x")],
    "ABORT": [("queue ID", 40, 2, "d"), ("command to abort", 42, 2, "#06x")],
    "DATASET_MANAGEMENT": [
        ("ranges, less one", 40, 1, "d"),
        ("attributes", 44, 1, {4: "deallocate"}),
    ],
    "KEEP_ALIVE": [],
    "FLUSH": [],
    "ASYNCHRONOUS_EVENT_REQUEST": [],
}
DWORDS: list[Field] = [(f"CDW{n}", 4 * n, 4, "#010x") for n in range(10, 16)]
RESULTS: dict[str, list[Field]] = {
    "CONNECT": [("controller ID", 0, 2, "d")],
    "PROPERTY_GET": [("value", 0, 8, "#x")],
    "ASYNCHRONOUS_EVENT_REQUEST": [
        ("event", 0, 1, EVENTS),
        ("information", 1, 1, "#04x"),
        ("log to read", 2, 1, LOGS),
    ],
}
# By whether it is in the data, and its offset there or in the command.
PARAMETERS = {
    (1, 0): "host identifier", (1, wire.CONNECT_CNTLID): "controller ID",
    (1, wire.CONNECT_SUBNQN): "subsystem NQN", (1, wire.CONNECT_HOSTNQN): "host NQN",
    (0, wire.CONNECT_QID): "queue ID", (0, wire.CONNECT_SQSIZE): "SQSIZE",
    (0, wire.CONNECT_KATO): "keep-alive timeout",
}  # fmt: skip
SGLS = {
    wire.KEYED: "keyed SGL",
    wire.KEYED_INVALIDATE: "keyed SGL, to be invalidated",
    wire.SEGMENT: "list of SGLs in the capsule",
    wire.LAST_SEGMENT: "list of SGLs in the capsule",
}
FUSED = {1: "first of a fused pair", 2: "second of a fused pair"}
CONTROL = {0x4000: "force unit access", 0x8000: "limited retry"}
STATUS_BITS = {wire.MORE: "more in the error log", wire.DO_NOT_RETRY: "do not retry"}
LOG_ENTRY_BYTES = 1024
PRIVATE_DATA: list[Field] = [
    ("queue ID", wire.PRIVATE_QID, 2, "d"),
    ("HRQSIZE", wire.PRIVATE_HRQSIZE, 2, "d"),
    ("HSQSIZE", wire.PRIVATE_HSQSIZE, 2, "d"),
    ("controller ID", wire.PRIVATE_CNTLID, 2, "d"),
]


def layers(call: NvmeCall, top: Node) -> list[Node]:
    """Fill in `top`, the call's own protocol, and return the layer down to the transport."""
    text = f"NVMe/RDMA  command ID {call.id:#06x}"
    if call.request is not None:
        head = call.request.head
        top.children.append(Node("command", _command(call, head), expanded=True))
        if call.inline_bytes:
            text += f"  {size(call.inline_bytes)} in the capsule"
        elif call.chunks:
            text += f"  {SGLS[u8(head, wire.SGL + wire.SGL_TYPE)]}"
    if data := _data(call):
        top.children.append(Node("data", data, expanded=True))
    if call.response is not None:
        top.children.append(
            Node("completion", _completion(call, call.response.head), expanded=True)
        )
    return [memory_node(text, call)]


def _command(call: NvmeCall, head: bytes) -> list[Node]:
    nodes = pair_nodes(
        {
            "opcode": f"{call.opcode:#04x}",
            "fused": FUSED.get(head[wire.FLAGS] & 3),
            "namespace": call.unit,
            "LBA": call.lba,
            "blocks": call.blocks,
            "block size": call.block_size or None,
            "data length": call.count or None,
        }
    )
    if not call.operation and call.opcode != wire.FABRICS:
        names = (wire.command_name(head, kind) for kind in (wire.ADMIN, wire.IO))
        text = "{} on an admin queue, {} on an I/O queue; the capture does not show which"
        nodes.append(Node(text.format(*names), role="muted"))
    if call.lba >= 0:
        return nodes + pair_nodes({"control": flag_names(le16(head, wire.CDW12 + 2), CONTROL)})
    return nodes + field_nodes(head, ARGUMENTS.get(call.operation, DWORDS))


def _completion(call: NvmeCall, head: bytes) -> list[Node]:
    nodes = []
    if call.code >= 0:
        bits = flag_names(le16(head, wire.STATUS), STATUS_BITS)
        text = f"status: {call.status} ({call.code:#05x})" + (f", {bits}" if bits else "")
        nodes.append(Node(text, role="warning" if call.failed else ""))
    if call.status == "CONNECT_INVALID_PARAMETERS":
        at = le16(head, 0)
        nodes.append(Node(f"refused: {PARAMETERS.get((head[2] & 1, at), f'the field at {at}')}"))
    elif not call.failed and le32(head, 0) + int(call.operation in RESULTS):
        nodes += field_nodes(head, RESULTS.get(call.operation, [("result", 0, 4, "#010x")]))
    return nodes + field_nodes(head, [("submission queue head", wire.SQ_HEAD, 2, "d")])


def _data(call: NvmeCall) -> list[Node]:
    data = call.data
    if not data or call.request is None:
        return []
    if call.operation == "CONNECT":
        identifier = le16(data, wire.CONNECT_CNTLID)
        return pair_nodes(
            {
                "controller ID": "any" if identifier >= wire.ANY_CONTROLLER else identifier,
                "subsystem NQN": wire.text(data, wire.CONNECT_SUBNQN, wire.NQN_BYTES),
                "host NQN": wire.text(data, wire.CONNECT_HOSTNQN, wire.NQN_BYTES),
            }
        )
    if call.operation == "GET_LOG_PAGE":
        return _discovery(data, le64(call.request.head, wire.CDW12))
    structure = u8(call.request.head, wire.CDW10)
    if structure == wire.CNS_CONTROLLER:
        serial, model, firmware = wire.product(data)
        return pair_nodes(
            {
                "model": model,
                "serial number": serial,
                "firmware": firmware,
                "controller ID": le16(data, wire.IDENTIFY_CNTLID),
                "subsystem NQN": wire.text(data, wire.IDENTIFY_SUBNQN, wire.NQN_BYTES),
            }
        )
    if structure == 0:
        flbas = u8(data, 26)  # the format in use: four low bits, and two more above bit 4
        shift = u8(data, 130 + 4 * (flbas & 0x0F | flbas >> 1 & 0x30))  # its LBADS
        return pair_nodes(
            {"blocks": le64(data, 0), "block size": 1 << shift if shift > 0 else None}
        )
    return []


def _discovery(data: bytes, offset: int) -> list[Node]:
    """The log is a header, then entries of the same size."""
    if offset < 0 or offset % LOG_ENTRY_BYTES:
        return []
    nodes = [Node(plural(le64(data, 8), "record"))] if not offset and len(data) >= 16 else []
    for at in range(0 if offset else LOG_ENTRY_BYTES, len(data), LOG_ENTRY_BYTES):
        port, address = wire.text(data, at + 32, 32), wire.text(data, at + 512, 256)
        if address:
            nodes.append(Node(f"{wire.text(data, at + 256, 256)}  at {address} port {port}"))
    return nodes


def _connection(connection: Connection, connections: Mapping[int, Connection]) -> list[Node]:
    queue = connection.upper
    assert isinstance(queue, Queue)
    nodes = [_queue(queue, connection)]
    if queue.controller is not None:
        nodes.append(_controller(queue.controller, connection, connections))
    return nodes


def _queue(queue: Queue, connection: Connection) -> Node:
    depth = f"at most {plural(connection.credits.peak, 'command')} outstanding"
    lines = pair_nodes(
        {
            "entries": queue.size,
            "depth": depth if connection.calls and not connection.one_way() else None,
            "keep-alive timeout": duration(queue.timeout_ms * 10**6)
            if queue.timeout_ms > 0
            else "",
        }
    )
    if queue.keep_alives:
        apart = f", at most {duration(queue.longest_interval_ns)} apart"
        lines.append(
            Node(plural(queue.keep_alives, "keep-alive") + apart * (queue.keep_alives > 1))
        )
    if queue.controller is None:
        lines += pair_nodes({"subsystem": queue.subsystem, "host": queue.host})
        lines.append(Node("No successful Connect names its controller.", role="muted"))
    return Node(f"NVMe queue  {queue.name() or 'of unknown kind'}", lines, expanded=True)


def _controller(
    controller: Controller, connection: Connection, connections: Mapping[int, Connection]
) -> Node:
    product = (controller.model, controller.serial, controller.firmware)
    lines = pair_nodes(
        {
            "subsystem": controller.subsystem,
            "host": controller.host,
            "model, serial and firmware": ", ".join(filter(None, product)),
        }
    )
    for member in map(connections.get, controller.queues):
        if member is not None and isinstance(member.upper, Queue):
            text = (
                f"{member.upper.name():<6} connection {member.id}  {plural(member.calls, 'call')}"
            )
            link = None if member is connection else ("Connections", str(member.id))
            lines.append(Node(text, aside=member.state, link=link))
    text = f"Controller {controller.id}  {plural(len(controller.queues), 'queue')}"
    return Node(text, lines, expanded=True)


def _private_data(data: bytes, port: int) -> list[Node]:
    if port not in wire.PORTS or not wire.is_connect_request(data):
        return []
    return [Node("private data: NVMe", field_nodes(data, PRIVATE_DATA), expanded=True)]


PLAIN = plain_commands(lambda send: wire.COMMAND_BYTES, ("CONNECT", "IDENTIFY", "GET_LOG_PAGE"))
DETAIL = Detail(layers, _connection, _private_data, PLAIN)
