"""IPoIB's connected mode, in which each Send is one IP packet."""

from rdmatop.engine.fabric.facts import PORT
from rdmatop.engine.fabric.hop import Hop
from rdmatop.engine.fabric.tracker import Tracker
from rdmatop.engine.ledger import Ledger
from rdmatop.engine.session import MAYBE, NO, YES, Session, UpperProtocol
from rdmatop.model.address import LID
from rdmatop.model.connection import INFINIBAND, IPOIB, Connection
from rdmatop.model.message import Message
from rdmatop.model.payload import Payload
from rdmatop.wire import ipoib


class IpoibSession(Session):
    def __init__(self, ledger: Ledger, connection: Connection) -> None:
        super().__init__(ledger, connection)
        self._hop = Hop(PORT)
        self._hop.connection = connection

    def send_ended(self, message: Message) -> None:
        payload = message.payload
        if payload is not None and 0 <= payload.length <= message.seen:
            self._unwrap(message)

    def send_delivered(self, message: Message) -> None:
        """No resend will fill its holes now."""
        self._unwrap(message)

    def _unwrap(self, message: Message) -> None:
        payload, message.payload = message.payload, None
        tracker = self.ledger.shared[IPOIB]
        if payload is None or not isinstance(tracker, Tracker):
            return
        hop, ends = self._hop, self.connection.ends
        if self.connection.fabric == INFINIBAND:
            hop.slid = ends[message.side].address - LID
            hop.dlid = ends[1 - message.side].address - LID
        tracker.connected(message, payload.read(0, payload.extent()), hop)


class ConnectedMode(UpperProtocol):
    def claims(self, connection: Connection) -> bool:
        return connection.fabric == INFINIBAND and ipoib.is_service(connection.service_id)

    def fit(self, payload: Payload) -> int:
        start = payload.read(0, 16)
        if not ipoib.starts_ipoib(start, 0, len(start), payload.length):
            return NO
        return YES if payload.length >= 0 else MAYBE

    def convinced(self, connection: Connection, sends: list[Message]) -> bool:
        return connection.fabric == INFINIBAND

    def tokens(self, payload: Payload) -> tuple[int, list[int]]:
        return -1, []

    def open(self, ledger: Ledger, connection: Connection) -> Session:
        connection.protocol = IPOIB
        return IpoibSession(ledger, connection)
