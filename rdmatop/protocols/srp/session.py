"""Follows one SRP channel."""

from typing import Final

from rdmatop.engine.backlog import ITEM_BYTES
from rdmatop.engine.ledger import Ledger
from rdmatop.engine.timers import REORDER_NS
from rdmatop.model.call import Problem
from rdmatop.model.connection import Connection
from rdmatop.model.message import READ, Message
from rdmatop.model.payload import Payload
from rdmatop.protocols.scsi import units
from rdmatop.protocols.scsi import wire as scsi
from rdmatop.protocols.srp import wire
from rdmatop.protocols.srp.call import SrpCall, Table
from rdmatop.protocols.srp.credits import RequestLimit
from rdmatop.protocols.srp.login import Login
from rdmatop.protocols.storage.command import Command, Pdu
from rdmatop.protocols.storage.memory import gather
from rdmatop.protocols.storage.session import CommandSession, head_of
from rdmatop.wire.fields import number

LARGEST_HEAD: Final = 8500  # a command with the longest CDB and two full descriptor lists
TABLE_PACKETS: Final = wire.MAX_DESCRIPTORS * wire.DESCRIPTOR_BYTES // 256  # at the smallest MTU
# The target's own requests, by the type of their responses.
ANSWERS: Final = {wire.CRED_RSP: wire.CRED_REQ, wire.AER_RSP: wire.AER_REQ}
OPERATIONS: Final = {wire.CRED_REQ: "CRED_REQ", wire.AER_REQ: "AER_REQ"}


class SrpSession(CommandSession):
    def __init__(self, ledger: Ledger, connection: Connection) -> None:
        super().__init__(ledger, connection, "srp")
        self.login = Login()
        connection.upper = self.login
        self._limit = RequestLimit(ledger, connection)
        self._has_tables = False
        self._answered_frame = 0  # of the newest call that has been answered

    def handshake_seen(self) -> None:
        connection = self.connection
        self.login.learn(connection.client().private_data, connection.server().private_data)
        self._limit.initial = self.login.request_limit

    def new_call(self, pdu: Pdu) -> Command:
        call = SrpCall(pdu.id, pdu.message)
        call.kind = ANSWERS.get(pdu.head[0], -1)
        call.name(OPERATIONS.get(call.kind, ""))
        return call

    def send_begun(self, message: Message) -> None:
        """A command whose immediate data never gets through is still a call."""
        head = _head(message)
        if head and head[0] == wire.CMD and len(head) == wire.header_bytes(head):
            self._take(message, head)

    def send_ended(self, message: Message) -> None:
        if message.serial < 0 and message.length:
            self._take(message, _head(message))
        call = message.call
        if isinstance(call, SrpCall) and call.pieces and self.login.immediate_at < 0:
            # Only the login says where immediate data starts, but it ends with the Send.
            piece = call.pieces[0]
            if piece.message is message and message.seen == message.length > piece.length > 0:
                piece.at = message.length - piece.length

    def transfer_begun(self, message: Message) -> None:
        if self._has_tables and message.kind == READ and self.memory.owner(message) is None:
            for call in self.pending[1 - message.side].values():
                if isinstance(call, SrpCall) and call.table_for(message) is not None:
                    message.payload = Payload()
                    self.ledger.attach(message, call)
                    return
        super().transfer_begun(message)

    def transfer_ended(self, message: Message) -> None:
        call = message.call
        if isinstance(call, SrpCall) and call.tables and message.kind == READ:
            table = call.table_for(message)
            if table is not None:
                self._read_table(call, table, message)
                return
        super().transfer_ended(message)

    def suits(self, call: Command, response: Pdu) -> bool:
        assert isinstance(call, SrpCall)
        kind = response.head[0]
        return call.kind < wire.FROM_TARGET if kind == wire.RSP else call.kind == ANSWERS[kind]

    def read_response(self, call: Command, response: Pdu) -> None:
        assert isinstance(call, SrpCall)
        head = response.head
        self._answered_frame = max(self._answered_frame, call.call_frame)
        call.cut = call.cut or len(head) < wire.header_bytes(head)
        if head[0] != wire.RSP:
            call.status = "SUCCESS"
            return
        call.read_response(head)
        if call.kind == wire.TSK_MGMT and call.status and not call.failed:
            self._end_tasks(call)

    def complete(self, call: Command) -> None:
        assert isinstance(call, SrpCall)
        if call.kind != wire.CMD:
            call.data_bytes = 0 if call.operation else -1
            return
        if call.response is not None and not call.status:
            call.residual = -1  # cut off with the status
        if call.tables and call.tables[0].known < call.tables[0].size():
            # Its data went to buffers that the capture does not list. No later call may take it.
            self._early_transfers.clear()
            for chunk in call.chunks[:1]:
                chunk.offered = max(chunk.offered, call.count)
        call.account_data()
        if self.ledger.wants_data and not call.failed:
            units.emit(call, gather(call, call.sent_data(), 0), self.ledger.sink)

    def close(self) -> None:
        self._limit.judge(self.connection.last_ns)
        super().close()

    def _doubtful(self, call: Command, reply: Message) -> bool:
        """No key vouches for a response here, and Linux comes back to a tag within a few calls."""
        ends = self.connection.ends
        # The last few commands may be missing, and their hole yet to show.
        long = reply.start_ns - call.start_ns > REORDER_NS and self._heavy_loss()
        missed = long or ends[call.side].holes > call.own_holes
        both = missed and ends[reply.side].holes > call.holes_before
        passed = self._answered_frame > call.call_frame or not self.pending[call.side]
        return (both and passed) or super()._doubtful(call, reply)

    def _take(self, message: Message, head: bytes) -> None:
        if len(head) < wire.TAGGED_BYTES:
            self.unreadable(message)
            self.memory.offers_seen = False
            return
        kind = head[0]
        self.sent_by_client(message, kind < wire.FROM_TARGET)
        if kind == wire.I_LOGOUT:
            self.note("SRP_I_LOGOUT", message, "")
        elif kind == wire.T_LOGOUT:
            reason = number(head, wire.LOGOUT_REASON, 4)
            text = wire.LOGOUT_REASONS.get(reason, f"reason {reason:#x}")
            self.login.logout = self.note("SRP_T_LOGOUT", message, text)
            self.login.logout.code = reason
        else:
            if kind > wire.FROM_TARGET:
                self._limit.grant(number(head, wire.LIMIT_DELTA, 4), message.start_ns)
            pdu = Pdu(wire.tag(head), message, head)
            if kind & wire.IS_RESPONSE:
                self.respond(pdu)
            else:
                self._request(pdu, kind)

    def _request(self, request: Pdu, kind: int) -> None:
        head, message = request.head, request.message
        call = SrpCall(request.id, message)
        call.kind, call.cut = kind, len(head) < wire.header_bytes(head)
        call.unit = scsi.unit_number(head[wire.LUN : wire.LUN + 8])
        if kind == wire.CMD:
            told = self.login.immediate_at
            call.read_command(head, message, told if told >= 0 else wire.LINUX_IMMEDIATE_AT)
            self.memory.offers_seen = self.memory.offers_seen and not call.cut
            self._has_tables = self._has_tables or bool(call.tables)
        elif kind == wire.TSK_MGMT:
            if len(head) > wire.FUNCTION:
                call.name(wire.FUNCTIONS.get(head[wire.FUNCTION], "TASK_MANAGEMENT"))
        else:
            call.name(OPERATIONS[kind])
            call.read_sense(head[wire.RESPONSE_BYTES :])
        if call.unit >= 0:
            units.locate(call, self.ledger, self.connection.server().host(), self.login.target)
        self.begin(call, request)
        if kind == wire.CMD:
            self._check_size(call, head, message)
        if kind < wire.FROM_TARGET:
            self._limit.spend(message, len(self.pending[message.side]))
        if call.tables and self._early_transfers:
            self._adopt_tables(call)
        self.place_early(call)

    def _adopt_tables(self, call: SrpCall) -> None:
        """On a mirror port, the fetch of a table may overtake its command."""
        for read in list(self._early_transfers):
            table = call.table_for(read) if read.kind == READ else None
            waits = read in self._early_transfers  # unless an earlier table has made it data
            if table is not None and waits and self._overtook(read, call, False):
                self._early_transfers.remove(read)
                self.ledger.attach(read, call)
                if read.ended:
                    self._read_table(call, table, read)

    def _check_size(self, call: SrpCall, head: bytes, message: Message) -> None:
        size = call.pieces[0].at + call.count if call.pieces else wire.header_bytes(head)
        limit = self.login.initiator_iu_bytes
        if size > limit >= 0 and (self.login.immediate_at >= 0 or not call.pieces):
            text = f"a command of {size:,} bytes, where the login allows {limit:,}"
            problem = Problem(
                "send-size", text, message.side, message.first_frame, message.start_ns
            )
            self.ledger.report(problem, self.connection, call)

    def _read_table(self, call: SrpCall, table: Table, read: Message) -> None:
        """Offer the buffers that did not fit in the command."""
        payload = read.payload
        # After a hole on iWARP, the response to another Read can pass for this one's.
        if payload is None or payload.extent() > read.length:
            return
        if not self.connection.holes and table.offset_of(read) + read.length <= table.place.length:
            table.fetched = [*table.fetched, *payload.parts][:TABLE_PACKETS]
        start = table.known * wire.DESCRIPTOR_BYTES - table.offset_of(read)
        if table.known >= table.size() or start >= read.length:
            return
        wanted = min(table.size(), wire.MAX_DESCRIPTORS) - table.known
        size = min(read.length - start, wanted * wire.DESCRIPTOR_BYTES)
        data = payload.read(start, size)
        if table.size() > wire.MAX_DESCRIPTORS:
            what = f"{wire.MAX_DESCRIPTORS:,} descriptors in one SRP table"
            self.ledger.facts.reach_limit(what, read.first_frame, read.start_ns)
        if len(data) < size or table.size() > wire.MAX_DESCRIPTORS:
            self.memory.offers_seen = False
        buffers = wire.descriptors(data)
        table.known += len(buffers)
        self.memory.retire(call)
        for key, length, address in buffers:
            call.offer(table.kind, key, length, address)
        self.memory.advertise(call)
        self.ledger.backlog.weigh(call, ITEM_BYTES * len(buffers))
        self.place_early(call)

    def _end_tasks(self, function: SrpCall) -> None:
        """Tasks that task management ends get no response of their own."""
        head = function.request.head if function.request is not None else b""
        code, tag = number(head, wire.FUNCTION, 1), wire.tag(head, wire.MANAGED_TAG)
        for call in list(self.pending[function.side].values()):
            assert isinstance(call, SrpCall)
            if call.kind != wire.CMD or call.call_frame > function.call_frame:
                continue
            if (code == wire.ABORT_TASK and call.id == tag) or (
                code in wire.ENDS_UNITS_TASKS and call.unit == function.unit
            ):
                self.abort(call, function.end_ns)


def _head(message: Message) -> bytes:
    """An IU without its immediate data; nothing if it is none."""
    head = head_of(message, wire.LINUX_IMMEDIATE_AT)
    if len(head) < wire.TAGGED_BYTES or head[0] not in wire.NAMES:
        return b""
    size = min(wire.header_bytes(head), LARGEST_HEAD)
    return head[:size] if size <= len(head) else head_of(message, size)
