"""Follows an SDP socket: its messages, its credits and the bytes that it carries each way."""

from typing import Final

from rdmatop.engine.ledger import Ledger
from rdmatop.engine.session import MAYBE, NO, YES, Session, UpperProtocol
from rdmatop.model.connection import SDP, Connection
from rdmatop.model.message import READ, Message
from rdmatop.model.payload import Payload
from rdmatop.model.sdp import SdpEnd
from rdmatop.wire import sdp
from rdmatop.wire.fields import number
from rdmatop.wire.sdp import Bsdh

SEQUENCE_MASK: Final = 0xFFFFFFFF
MAX_SKIP: Final = 1 << 16
SOURCE_KEY_AT: Final = 20


class SdpSession(Session):
    def __init__(self, ledger: Ledger, connection: Connection) -> None:
        super().__init__(ledger, connection)
        connection.sdp = [SdpEnd(), SdpEnd()]
        self._sequences = [-1, -1]  # each side's latest
        self._acknowledged = [-1, -1]  # by each side

    def handshake_seen(self) -> None:
        for side, end in enumerate(self.connection.ends):
            hello, own = sdp.decode_hello(end.private_data), self.connection.sdp[side]
            if hello is not None and not own.speaks():
                own.version = f"{hello.major}.{hello.minor}"
                own.receive_bytes, own.buffers = hello.receive_bytes, hello.header.buffers
                self._sequences[side] = self._acknowledged[side] = 0
                end.data_bytes = 0

    def send_ended(self, message: Message) -> None:
        payload, side = message.payload, message.side
        header = Bsdh(payload.read(0, sdp.LONGEST_HEADER) if payload is not None else b"")
        if not header.plausible(-1):
            return
        own, peer = self.connection.sdp[side], self.connection.sdp[1 - side]
        name = header.name()
        own.messages[name] = own.messages.get(name, 0) + 1
        own.inline_bytes += max(0, header.length - sdp.DATA_AT.get(header.mid, header.length))
        zero_copy = max(0, header.zero_copy_bytes)
        if header.mid == sdp.SRC_AVAIL:
            own.advertised_bytes += zero_copy
        elif header.mid == sdp.RDMA_RD_COMPL:
            peer.completed_bytes += zero_copy
        elif header.mid == sdp.RDMA_WR_COMPL:
            own.completed_bytes += zero_copy
        elif header.mid == sdp.DISCONN or header.mid == sdp.ABORT_CONN:
            self.connection.note(name, side, message.first_frame, message.start_ns)
        if header.acknowledged >= 0:
            self._spend_credit(header, side)
        self._total()

    def transfer_ended(self, message: Message) -> None:
        source = 1 - message.side if message.kind == READ else message.side
        self.connection.sdp[source].transferred_bytes += message.length
        self._total()

    def _spend_credit(self, header: Bsdh, side: int) -> None:
        own, peer = self.connection.sdp[side], self.connection.sdp[1 - side]
        step = header.sequence - self._sequences[side] & SEQUENCE_MASK
        if step > MAX_SKIP and self._sequences[side] >= 0:  # it fills a hole
            own.missing = max(0, own.missing - 1)
            return
        if self._sequences[side] >= 0:
            own.missing += max(0, step - 1)
        self._sequences[side], self._acknowledged[side] = header.sequence, header.acknowledged
        own.buffers = header.buffers
        # The peer's buffers, less the messages that it had not seen when it counted them.
        credits = peer.buffers - (header.sequence - self._acknowledged[1 - side] & SEQUENCE_MASK)
        if peer.buffers >= 0 and credits >= 0 and not 0 <= own.fewest_credits <= credits:
            own.fewest_credits = credits

    def _total(self) -> None:
        for side, own in enumerate(self.connection.sdp):
            if own.speaks() or own.zero_copy_bytes():
                self.connection.ends[side].data_bytes = own.inline_bytes + own.zero_copy_bytes()


class SocketsDirect(UpperProtocol):
    def claims(self, connection: Connection) -> bool:
        if connection.service_id >= 0:
            return sdp.is_service(connection.service_id)
        return sdp.decode_hello(connection.server().private_data) is not None

    def fit(self, payload: Payload) -> int:
        header = Bsdh(payload.read(0, sdp.BSDH_BYTES))
        if not header.plausible(payload.length):
            return NO
        return YES if payload.length >= 0 and header.mid in sdp.DATA_AT else MAYBE

    def convinced(self, connection: Connection, sends: list[Message]) -> bool:
        fits = [send.payload is not None and self.fit(send.payload) != NO for send in sends]
        return len(fits) >= 2 and all(fits)

    def tokens(self, payload: Payload) -> tuple[int, list[int]]:
        start = payload.read(0, sdp.LONGEST_HEADER)
        key = number(start, SOURCE_KEY_AT, 4)
        return -1, [key] if start[0] == sdp.SRC_AVAIL and key >= 0 else []

    def open(self, ledger: Ledger, connection: Connection) -> Session:
        connection.protocol = SDP
        return SdpSession(ledger, connection)
