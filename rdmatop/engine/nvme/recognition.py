"""Tells NVMe over Fabrics from everything else that an RDMA connection may carry."""

from itertools import pairwise
from typing import Final

from rdmatop.engine.ledger import Ledger
from rdmatop.engine.nvme.session import NvmeSession
from rdmatop.engine.session import MAYBE, NO, YES, Session, UpperProtocol
from rdmatop.engine.storage.memory import place_token
from rdmatop.model.connection import Connection
from rdmatop.model.message import Message
from rdmatop.model.payload import Payload
from rdmatop.wire import nvme, nvme_status
from rdmatop.wire.little import le16, le32, le64, u8

USES_SGL: Final = 0x40
FUSED: Final = 0x03
ECHOES: Final = 2  # that convince, when commands are cut
COMPLETIONS: Final = 6  # that convince, when only the controller's direction was captured
MAX_HEAD_STEP: Final = 1024


class NvmeOverFabrics(UpperProtocol):
    def claims(self, connection: Connection) -> bool:
        private = connection.client().private_data
        return connection.server().port in nvme.PORTS and nvme.is_connect_request(private)

    def fit(self, payload: Payload) -> int:
        head = payload.read(0, nvme.COMMAND_BYTES)
        if payload.length == nvme.COMPLETION_BYTES:
            status = le16(head, nvme.STATUS)
            return (
                MAYBE if status < 0 or nvme_status.is_defined(nvme_status.code_of(status)) else NO
            )
        if 0 <= payload.length < nvme.COMMAND_BYTES or len(head) < nvme.NSID:
            return NO
        return _fit_command(head, payload.length)

    def convinced(self, connection: Connection, sends: list[Message]) -> bool:
        commands: list[int] = []
        completions: list[bytes] = []
        echoes = 0
        for send in sends:
            payload = send.payload
            if payload is None or self.fit(payload) == NO:
                return False
            identifier = self.tokens(payload)[0]
            if send.length != nvme.COMPLETION_BYTES:
                commands.append(identifier)
            elif identifier in commands:
                echoes += 1
            elif send.side == sends[0].side:
                completions.append(payload.read(0, nvme.COMPLETION_BYTES))
        if commands:
            return echoes >= ECHOES or connection.server().port in nvme.PORTS
        if len(completions) < len(sends):
            return False
        return _one_queue(completions) or (
            connection.server().port in nvme.PORTS and sends[0].side != connection.client_side
        )

    def tokens(self, payload: Payload) -> tuple[int, list[int]]:
        head = payload.read(0, nvme.COMMAND_BYTES)
        if payload.length == nvme.COMPLETION_BYTES:
            return le16(head, nvme.COMPLETED_ID), []
        keys = []
        if nvme.is_keyed(u8(head, nvme.SGL + nvme.SGL_TYPE)) and nvme.sgl_length(head, nvme.SGL):
            keys.append(place_token(le32(head, nvme.SGL + nvme.SGL_KEY), le64(head, nvme.SGL)))
        return le16(head, nvme.COMMAND_ID), keys

    def ids_repeat(self) -> bool:
        return True

    def open(self, ledger: Ledger, connection: Connection) -> Session:
        return NvmeSession(ledger, connection)


def _fit_command(head: bytes, length: int) -> int:
    opcode, flags = head[0], head[nvme.FLAGS]
    # The first version of the specification reserved the flags of a fabrics command.
    if flags & ~FUSED != USES_SGL and (opcode != nvme.FABRICS or flags):
        # An idle admin queue has only these, and with no data a host may leave the flags out.
        bare = opcode == nvme.KEEP_ALIVE and not flags and not any(head[nvme.NSID :])
        return MAYBE if bare and length == nvme.COMMAND_BYTES else NO
    if any(head[nvme.METADATA : nvme.SGL]):
        return NO
    named = opcode == nvme.FABRICS or opcode in nvme.IO_NAMES or opcode in nvme.ADMIN_NAMES
    kind = u8(head, nvme.SGL + nvme.SGL_TYPE)
    size: int = nvme.sgl_length(head, nvme.SGL)  # not i64, since a 64-bit offset is added to it
    if kind < 0:
        return MAYBE if named else NO
    if nvme.is_keyed(kind):
        fits = length == nvme.COMMAND_BYTES
    elif kind == nvme.IN_CAPSULE or kind == nvme.SEGMENT or kind == nvme.LAST_SEGMENT:
        if length < 0:
            return MAYBE
        fits = nvme.COMMAND_BYTES + le64(head, nvme.SGL) + size <= length
    else:
        return MAYBE if named and not size and length == nvme.COMMAND_BYTES else NO
    return NO if not fits else YES if named else MAYBE


def _one_queue(completions: list[bytes]) -> bool:
    """Completions name one queue and varied commands, while the queue's head moves on."""
    if len(completions) < COMPLETIONS or any(len(each) <= nvme.STATUS for each in completions):
        return False
    steps = [le16(b, nvme.SQ_HEAD) - le16(a, nvme.SQ_HEAD) for a, b in pairwise(completions)]
    forward = len([step for step in steps if 0 < step <= MAX_HEAD_STEP])
    plain = len([each for each in completions if not any(each[: nvme.SQ_HEAD])])
    # A counter that is sent twice would pass too, but it has the same value in both places.
    offsets = {le16(each, nvme.COMPLETED_ID) - le16(each, nvme.SQ_HEAD) for each in completions}
    return (
        len({le16(each, nvme.SQ_ID) for each in completions}) == 1
        and len({le16(each, nvme.COMPLETED_ID) for each in completions}) > 1
        and offsets != {0}
        and forward >= COMPLETIONS - 1
        and len([step for step in steps if step < 0]) * COMPLETIONS <= len(completions)
        and 3 * plain >= len(completions)
    )
