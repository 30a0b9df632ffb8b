"""Pairs RPC calls with their replies, on any transport."""

from typing import Final

from mypy_extensions import i64

from rdmatop.engine.ledger import Ledger
from rdmatop.engine.session import MAX_EARLY
from rdmatop.engine.timers import REORDER_NS, elapsed
from rdmatop.model.call import ABANDONED, ANSWERED, REPLY_ONLY
from rdmatop.model.connection import CLOSED, UNKNOWN, Connection
from rdmatop.model.message import Message
from rdmatop.protocols.nfs import nfs, subjects
from rdmatop.protocols.nfs.call import Half, RpcCall
from rdmatop.protocols.nfs.decoding import Decoder
from rdmatop.protocols.nfs.peers import Sibling, peers_of, same_call
from rdmatop.protocols.nfs.programs.catalogue import is_transient

MAX_EARLIER: Final = 256  # connections that one call was sent on


class RpcSession(Sibling):
    def __init__(self, ledger: Ledger, connection: Connection) -> None:
        super().__init__(ledger, connection)
        self.roles_known = not connection.inferred
        self.peers = peers_of(ledger)
        self.decoder = Decoder(ledger, connection, self.peers.names(connection.server().host()))
        # The connections that were over when this one made its first call, and that call's serial.
        self._forerunners: list[int] | None = None
        self._first_call = 0
        # Messages whose call has not been seen. On a mirror port it may still come.
        self.early: list[Message] = []
        # The XIDs of replies that came before anything from the caller's side did.
        self._unasked: set[int] | None = None
        if connection.protocol == UNKNOWN:
            connection.protocol = "rpc"

    def retry(self, message: Message, last_chance: bool) -> bool:
        """Take up an early message again, and return whether it is done with."""
        raise NotImplementedError

    def complete(self, call: RpcCall) -> None:
        """Read whatever has arrived since the call was last decoded."""

    def may_call(self, side: int) -> bool:
        return not self.roles_known or side == self.connection.client_side

    def is_new(self, side: i64, xid: i64) -> bool:
        """Whether a call is certain not to have been sent before, on any connection."""
        alone = self._forerunners is not None and not self._forerunners
        return alone and self.pending[side].get(xid) is None

    def begin_call(self, xid: i64, half: Half, program: i64, procedure: i64) -> RpcCall:
        message, connection = half.message, self.connection
        side = message.side
        self.ledger.backlog.prepare(self, message.first_frame, message.start_ns)
        if not self.roles_known and program >= 0 and not is_transient(program):
            self.assign_roles(side)
        pending = self.pending[side]
        call = pending.get(xid)
        if call is not None and not same_call(call, program, procedure):
            pending.remove(xid)
            self.finish(call)
            call = None
        known = call is not None
        if call is not None:
            self.release(call)
        elif side == connection.client_side:
            call = self._inherit(xid, program, procedure)
        if call is None:
            call = RpcCall(xid, message)
            call.backward = self.roles_known and side != connection.client_side
            self.ledger.begin(call, connection)
        else:
            call.sends += 1
            call.sent_ns, call.side = message.start_ns, side
            call.connection, call.fabric = connection.id, connection.fabric
        call.request = half
        # Until the roles are known, what looks like a call may be a reply that was cut short.
        call.holes_before = connection.ends[1 - side].holes if self.roles_known else -1
        if self._unasked is not None and xid in self._unasked:
            call.holes_before = -1  # its reply has overtaken it
        self.ledger.attach(message, call)
        if not known:
            pending.add(xid, call)
        return call

    def assign_roles(self, client_side: int) -> None:
        self.roles_known = True
        self.connection.client_side = client_side
        self.decoder.names = self.peers.names(self.connection.server().host())

    def called(self, call: RpcCall) -> None:
        """The call is decoded as far as it goes, so messages that came early can be placed."""
        protocol = self.connection.protocol
        if protocol != "nfs" and call.protocol != "rpc" and not call.backward:
            self.connection.protocol = call.protocol
        if self.early:
            early, self.early = self.early, []
            self.early = [message for message in early if not self.retry(message, False)]

    def answer(self, xid: i64, half: Half, last_chance: bool) -> RpcCall | None:
        """The call that a reply is for; None if the reply has to wait for it."""
        message = half.message
        pending = self.pending[1 - message.side]
        call = pending.get(xid)
        if call is not None:
            pending.remove(xid)
            call.state = ANSWERED
            if not self.roles_known and not is_transient(call.program_number):
                self.assign_roles(call.side)
        elif not last_chance and self.connection.ends[1 - message.side].packets:
            return None
        else:
            call = RpcCall(xid, message)
            call.state, call.side, call.sends = REPLY_ONLY, 1 - message.side, 0
            call.call_frame, call.data_bytes = 0, -1
            if not self.connection.ends[call.side].packets:
                self._remember_unasked(xid)
            # A side that makes calls too may be a client that answers a callback.
            if not self.roles_known and not self.pending[message.side].count:
                self.connection.client_side = call.side
            call.backward = call.side != self.connection.client_side
            self.ledger.begin(call, self.connection)
        call.response = half
        call.reply_frame, call.end_ns = message.first_frame, message.end_ns
        self.ledger.attach(message, call)
        return call

    def _remember_unasked(self, xid: int) -> None:
        if self._unasked is None or len(self._unasked) >= MAX_EARLY:
            self._unasked = set()
        self._unasked.add(xid)

    def defer(self, message: Message) -> None:
        self.early.append(message)
        self.ledger.timers.watch(self)
        if len(self.early) > MAX_EARLY:
            self.retry(self.early.pop(0), True)

    def finish(self, call: RpcCall) -> None:
        ledger, connection = self.ledger, self.connection
        if call.response is None:
            call.unfold()
        self.complete(call)
        if not call.followed:
            self.decoder.tracker.follow(call, self.decoder.names)
        request, response = call.request, call.response
        if response is None and request is not None and request.body is not None:
            subjects.relate(call, request.body, None, self.decoder.names)
        if response is None or call.failed or call.from_server():
            call.identify()
        if response is not None:
            call.end_ns = response.message.end_ns
            if connection.protocol == "rpc" and call.protocol == "nfs":
                connection.protocol = call.protocol
            if connection.minor_version < 0 and call.protocol == "nfs":
                connection.version, connection.minor_version = call.version, call.minor_version
        else:
            unseen = not connection.ends[1 - call.side].packets
            call.outcome_unknown = (
                unseen or connection.ends[1 - call.side].holes > call.holes_before
            )
            if connection.over() and not unseen:
                call.state = ABANDONED
        if ledger.wants_data:
            nfs.emit_file_data(call, self.decoder.names, ledger.sink)
        self.release(call)
        self._put_away(call, request)
        self._put_away(call, response)
        ledger.finish(call, connection)

    def tick(self, now_ns: int) -> bool:
        while self.early and elapsed(self.early[0].start_ns, now_ns, REORDER_NS):
            self.retry(self.early.pop(0), True)
        return bool(self.early)

    def close(self) -> None:
        self.closed = True
        left = [call for each in self.pending for _, call in each.items() if not call.waits]
        self.connection.stranded = max(self.connection.stranded, len(left))
        while self.early:
            self.retry(self.early.pop(0), True)
        if self.has_pending():
            self.peers.wait_for_resends(self)
        else:
            self.peers.leave(self)

    def give_up(self, before: int) -> None:
        for pending in self.pending:
            for xid, call in pending.items():
                if call.serial < before:
                    pending.remove(xid)
                    self.finish(call)

    def _inherit(self, xid: int, program: int, procedure: int) -> RpcCall | None:
        """A client sends its unanswered calls again, under the same XIDs, on a new connection."""
        if self._forerunners is None:
            self._forerunners, self._first_call = self.peers.join(self), self.ledger.facts.calls
            self.ledger.share_roles(self.connection)
        if not self._forerunners:
            return None
        owners = self.peers.with_calls(self, self._forerunners)
        self._forerunners = [each.connection.id for each in owners]
        owner = next(
            (o for o in reversed(owners) if o.awaits(1 - o.connection.client_side, xid)), None
        )
        if owner is None:
            return None
        pending = owner.pending[owner.connection.client_side]
        call = pending.get(xid)
        if (
            call is None
            or call.serial >= self._first_call
            or not same_call(call, program, procedure)
        ):
            return None
        pending.remove(xid)
        owner.release(call)
        if not owner.connection.over():
            owner.connection.state = CLOSED
        owner.connection.stranded = max(1, owner.connection.stranded)
        self.connection.calls += 1
        earlier = (call.earlier_connections or [])[-MAX_EARLIER:]
        call.earlier_connections = [*earlier, owner.connection.id]
        return call

    def _put_away(self, call: RpcCall, half: Half | None) -> None:
        """Keep only what the detail tree needs, which is never the file data."""
        if half is None:
            return
        message = half.message
        call.cut = call.cut or half.cut
        call.missing_bytes += max(0, message.length - message.seen)
        body, half.body = half.body, None
        if not self.ledger.wants_detail:
            half.stream = half.placed = None
        elif body is not None:
            for operation in body.operations:
                for extent in operation.extents or []:
                    if not extent.file_data or extent.at < 0:
                        continue
                    if extent.chunk >= 0 and half.placed is not None:
                        half.placed[extent.chunk] = half.placed[extent.chunk].without(
                            0, extent.length
                        )
                    elif half.stream is not None:
                        half.stream = half.stream.without(extent.at, extent.length)
