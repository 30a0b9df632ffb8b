"""Reads iSCSI requests and responses into their calls."""

from rdmatop.engine.iser.call import IscsiCall, Piece
from rdmatop.engine.storage.command import Pdu
from rdmatop.engine.storage.memory import gather, position
from rdmatop.model.payload import Payload
from rdmatop.wire import iser, scsi
from rdmatop.wire.fields import bits, number
from rdmatop.wire.octets import be32, be64


def segment(pdu: Pdu, most: int) -> bytes:
    """The start of a PDU's data segment."""
    payload = pdu.message.payload
    size = min(most, iser.data_length(pdu.head))
    return payload.read(iser.data_at(pdu.head), size) if payload is not None else b""


def read_keys(pdu: Pdu) -> dict[str, str]:
    """A CHAP response lets its secret be guessed offline, so it is not kept."""
    keys = iser.keys(segment(pdu, iser.MAX_TEXT_BYTES))
    return {key: "(hidden)" if key == "CHAP_R" else value for key, value in keys.items()}


def read_command(call: IscsiCall, request: Pdu) -> None:
    head = request.head
    call.unit = scsi.unit_number(head[iser.LUN : iser.LUN + 8])
    call.count = number(head, iser.EXPECTED_LENGTH, 4)
    cdb = head[iser.CDB :]
    if cdb:
        call.command = cdb[0]
        call.name(scsi.command_name(call.command))
        call.moves_blocks = call.command in scsi.MOVES_BLOCKS
        if call.command in scsi.ADDRESSES_BLOCKS:
            call.lba, call.blocks = scsi.extent(cdb)
        else:
            call.action = scsi.service_action(cdb)
    immediate = iser.data_length(head)
    if head[0] & iser.WRITE_VALID and call.count > immediate:
        call.offer("read", be32(head, iser.WRITE_STAG), call.count, be64(head, iser.WRITE_BASE))
    if head[0] & iser.READ_VALID and call.count > 0:
        call.offer("write", be32(head, iser.READ_STAG), call.count, be64(head, iser.READ_BASE))
    if immediate:
        add_piece(call, request, 0)


def add_piece(call: IscsiCall, pdu: Pdu, offset: int) -> None:
    length = iser.data_length(pdu.head)
    call.pieces.append(Piece(pdu.message, iser.data_at(pdu.head), length, offset))
    call.inline_bytes = max(call.inline_bytes + length, offset + length)
    if call.moves_blocks:
        call.data_bytes = call.inline_bytes
    if call.chunks and call.chunks[0].kind == "read":
        call.chunks[0].offered = max(0, call.count - call.inline_bytes)


def read_status(call: IscsiCall, response: Pdu) -> None:
    head = response.head
    opcode, code = iser.opcode(head), head[iser.RESPONSE]
    if opcode == iser.REJECT:
        call.status, call.failed = f"REJECT_{_named(iser.REJECT_REASONS, code)}", True
    elif opcode == iser.SCSI_RESPONSE and code:
        call.status, call.failed = "TARGET_FAILURE", True
    elif opcode == iser.SCSI_RESPONSE or opcode == iser.DATA_IN:
        _read_scsi_status(call, response)
    elif opcode == iser.LOGIN | iser.FROM_TARGET:
        status = number(head, iser.LOGIN_STATUS, 2)
        call.status = _named(iser.LOGIN_STATUSES, status) if status >= 0 else ""
        call.failed = status >= iser.FIRST_LOGIN_ERROR
    elif opcode == iser.TASK_MANAGEMENT | iser.FROM_TARGET:
        # A task that ended before its abort arrived does not exist, and that is no error.
        call.status, call.failed = _named(iser.FUNCTION_RESPONSES, code), code not in (0, 1, 7)
    elif opcode == iser.LOGOUT | iser.FROM_TARGET:
        call.status, call.failed = _named(iser.LOGOUT_RESPONSES, code), code != 0
    else:
        call.status = "SUCCESS"


def _read_scsi_status(call: IscsiCall, response: Pdu) -> None:
    head = response.head
    status = head[iser.SCSI_STATUS]
    call.status = _named(scsi.STATUSES, status)
    call.failed = status != scsi.GOOD and status != scsi.CONDITION_MET
    if head[iser.FLAGS] & iser.UNDERFLOW:
        call.residual = number(head, iser.RESIDUAL, 4)
    if status == scsi.CHECK_CONDITION:
        sense = segment(response, 2 + scsi.SENSE_BYTES)[2:]  # after its length
        call.sense_key, call.sense_code = scsi.sense_codes(sense)


def function_of(head: bytes) -> int:
    return bits(head, iser.FLAGS, 1, 0, 7)


def data_of(call: IscsiCall) -> Payload:
    data = Payload()
    for piece in call.pieces:
        payload = piece.message.payload
        if payload is not None and piece.offset >= 0:
            payload.copy_to(data, piece.at, piece.at + piece.length, piece.offset)
    if not call.chunks or call.chunks[0].kind != "read":
        return gather(call, data, 0)
    # RFC 7145's base is that of the whole buffer. Linux's is that of the part not yet sent.
    chunk, sent = call.chunks[0], call.inline_bytes
    reach = max([position(chunk, each) + each.length for each in chunk.transfers], default=0)
    alone = call.request is not None and call.request.head[iser.FLAGS] & iser.FINAL and not sent
    if alone or reach == call.count:
        return gather(call, data, 0)
    first = min([position(chunk, each) for each in chunk.transfers], default=0)
    return gather(call, data, sent) if first < sent and sent + reach == call.count else data


def _named(names: dict[int, str], code: int) -> str:
    return names.get(code) or f"STATUS_{code:#04x}"
