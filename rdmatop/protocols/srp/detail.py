"""The SCSI and SRP layers of a call, and what a channel's login settled."""

from collections.abc import Mapping
from dataclasses import replace

from rdmatop.model.connection import Connection
from rdmatop.model.detail import Detail
from rdmatop.model.node import Node
from rdmatop.model.units import plural, size
from rdmatop.protocols.scsi.detail import command_nodes
from rdmatop.protocols.scsi.wire import DESCRIBING
from rdmatop.protocols.srp import login, wire
from rdmatop.protocols.srp.call import SrpCall
from rdmatop.protocols.storage.detail import (
    Field,
    field_nodes,
    flag_names,
    memory_node,
    pair_nodes,
    plain_commands,
)

DELTA: Field = ("request limit delta", wire.LIMIT_DELTA, 4, "+d")
FIELDS: dict[int, list[Field]] = {
    wire.CMD: [("task attribute", wire.TASK_ATTRIBUTE, 1, wire.TASK_ATTRIBUTES)],
    wire.TSK_MGMT: [("function", wire.FUNCTION, 1, wire.FUNCTIONS)],
    wire.CRED_REQ: [DELTA],
    wire.AER_REQ: [DELTA],
    wire.RSP: [DELTA],
}


def layers(call: SrpCall, top: Node) -> list[Node]:
    """Fill in `top`, the call's own protocol, and return the layers down to the transport."""
    head = call.request.head if call.request else b""
    cdb = head[wire.CDB : wire.out_at(head)] if call.kind == wire.CMD else b""
    top.children += command_nodes(call, cdb)
    if call.operation == "ABORT_TASK" and (task := wire.tag(head, wire.MANAGED_TAG)) >= 0:
        top.children.append(Node(f"task to abort: {task:#010x}"))
    text = f"SRP  tag {call.id:#010x}"
    if call.form in wire.FORMAT_NAMES:
        text += f"  {wire.FORMAT_NAMES[call.form]} descriptor"
    lines = [_iu(pdu.head) for pdu in (call.request, call.response) if pdu is not None]
    lines += [Node(f"immediate data  {size(piece.length)}") for piece in call.pieces]
    for table in call.tables:
        seen = f", {table.known:,} of them seen" if table.known < table.size() else ""
        place = f"key {table.place.key:#x} at {table.place.address:#x}"
        lines.append(Node(f"table of {plural(table.size(), 'descriptor')}{seen}  {place}"))
    return [memory_node(text, call, lines)]


def _iu(head: bytes) -> Node:
    nodes = field_nodes(head, FIELDS.get(head[0], []), "big")
    if head[0] == wire.RSP and len(head) > wire.FLAGS:
        nodes += pair_nodes({"flags": flag_names(head[wire.FLAGS], wire.FLAG_NAMES)})
    return Node(wire.NAMES[head[0]], nodes, expanded=True)


def _login(settled: login.Login, text: str) -> Node:
    lines = pair_nodes(
        {
            "initiator port": settled.initiator,
            "target port": settled.target,
            "request limit": settled.request_limit,
            "largest IU from the initiator": settled.initiator_iu_bytes,
            "largest IU from the target": settled.target_iu_bytes,
            "immediate data": {True: "yes", False: "no", None: ""}[settled.immediate],
        }
    )
    absent = Node("The login is not in the capture.", role="muted")
    return Node(text, lines or [absent], expanded=True)


def _private_data(data: bytes, port: int) -> list[Node]:
    if (reason := login.rejection(data)) >= 0:
        return [Node(f"private data: SRP_LOGIN_REJ, {login.rejection_text(reason)}")]
    name = "RSP" if login.is_response(data) else "REQ" if login.read_request(data) else ""
    if not name:
        return []
    settled = login.Login()
    settled.learn(data, data)
    return [_login(settled, f"private data: SRP_LOGIN_{name}")]


def _connection(connection: Connection, connections: Mapping[int, Connection]) -> list[Node]:
    assert isinstance(connection.upper, login.Login)
    return [_login(connection.upper, "SRP channel")]


def _header_bytes(send: bytes) -> int:
    """Of a Send that no call vouches for, only what every IU of its type has."""
    return wire.FIXED_BYTES.get(send[0], 0) if send else 0


def _pieces(call: SrpCall) -> list[bytes]:
    return COMMANDS.pieces(call) + [part for table in call.tables for part in table.fetched]


COMMANDS = plain_commands(_header_bytes, DESCRIBING)
DETAIL = Detail(layers, _connection, _private_data, replace(COMMANDS, pieces=_pieces))
