"""Follows the CM dialogue. Any message of it may be missing from the capture."""

from typing import Final

from rdmatop.engine.fabric.hop import FIRST_MULTICAST_LID
from rdmatop.engine.fabric.tracker import Tracker
from rdmatop.engine.ib.link import Link
from rdmatop.engine.ib.pairing import Pairing
from rdmatop.engine.ib.routes import Routes
from rdmatop.engine.ledger import Ledger
from rdmatop.engine.table import Table
from rdmatop.engine.timers import REORDER_NS, elapsed
from rdmatop.model.address import LID
from rdmatop.model.connection import (
    CLOSED,
    CONNECTING,
    ESTABLISHED,
    FAILED,
    INFINIBAND,
    REFUSED,
    Connection,
)
from rdmatop.model.state import State
from rdmatop.wire import cm
from rdmatop.wire.cm import CmMessage
from rdmatop.wire.ib import PSN_MASK
from rdmatop.wire.packet import Packet

CLIENT: Final = 0
SERVER: Final = 1


class ConnectionManager(State):
    def __init__(self, ledger: Ledger, routes: Routes, pairing: Pairing, fabric: Tracker) -> None:
        self._fabric = fabric
        self._ledger = ledger
        self._routes = routes
        self._pairing = pairing
        # By a host, its peer, and the communication ID that the host chose.
        self._dialogues: Table[tuple[int, int, int], tuple[Link, int]] = Table(
            ledger.facts, "CM dialogues"
        )

    def receive(self, message: CmMessage, packet: Packet) -> None:
        attribute = message.attribute
        link, side = self._find(message, packet)
        if attribute == cm.REQ and link is not None and _superseded(link, message):
            link = None
        if link is None:
            link, side = self._open(message, packet)
        if link is None:
            return
        self._remember(packet.source, packet.destination, message.local_id, link, side, packet)
        self._remember(packet.destination, packet.source, message.remote_id, link, 1 - side, packet)
        connection = link.connection
        if attribute == cm.DREQ or attribute == cm.DREP:
            link.drain(0, True)
        connection.count(side, packet.size, packet.time_ns)
        detail = cm.reject_reason(message.reason) if message.reason >= 0 else ""
        step = connection.note(cm.NAMES[attribute], side, packet.frame, packet.time_ns, detail)
        if attribute == cm.REQ or attribute == cm.REP:
            self._introduce(link, side, message, packet)
        elif attribute == cm.RTU and connection.state == CONNECTING:
            connection.state = ESTABLISHED
        elif attribute == cm.REJ:
            step.code, step.data = message.reason, message.private_data
            # A requester that gives up waiting sends its own REJ, and has no other cause to.
            if step.code < 0 and side == CLIENT and not connection.ends[SERVER].packets:
                step.code = cm.REJECT_TIMEOUT
            connection.state = FAILED if step.code == cm.REJECT_TIMEOUT else REFUSED
            link.close()
        elif attribute == cm.DREQ or attribute == cm.DREP:
            if not connection.over():
                connection.state = CLOSED
            if attribute == cm.DREP:
                link.close()
        if connection.fabric == INFINIBAND and attribute == cm.REQ:
            self._fabric.requested(connection, message)
        elif connection.fabric == INFINIBAND and len(connection.steps) == 1:
            self._fabric.name(connection)

    def _find(self, message: CmMessage, packet: Packet) -> tuple[Link | None, int]:
        found = self._dialogues.get((packet.source, packet.destination, message.local_id))
        if found is not None:
            return found
        found = self._dialogues.get((packet.destination, packet.source, message.remote_id))
        if found is not None:
            return found[0], 1 - found[1]
        if message.attribute == cm.DREQ:
            route = self._routes.find(packet.source, packet.destination, message.qpn)
            if route is not None:
                return route.link, route.side
        return None, 0

    def _open(self, message: CmMessage, packet: Packet) -> tuple[Link | None, int]:
        attribute = message.attribute
        if attribute != cm.REQ and attribute != cm.REP and attribute != cm.REJ:
            return None, 0
        giving_up = attribute == cm.REJ and message.reason == cm.REJECT_TIMEOUT
        side = CLIENT if attribute == cm.REQ or giving_up else SERVER
        hosts = [packet.source, packet.destination]
        connection = Connection(packet.fabric, "RC", hosts[side], hosts[1 - side])
        connection.state, connection.inferred = CONNECTING, False
        self._ledger.list_connection(connection, packet.frame, packet.time_ns)
        return Link(self._ledger, connection), side

    def _remember(
        self, host: int, peer: int, identifier: int, link: Link, side: int, packet: Packet
    ) -> None:
        if identifier > 0:
            self._dialogues.put((host, peer, identifier), (link, side), link.connection, packet)

    def _introduce(self, link: Link, side: int, message: CmMessage, packet: Packet) -> None:
        """A REQ or REP names its sender's QP, and the PSN that the other side starts from."""
        connection = link.connection
        end = connection.ends[side]
        if message.attribute == cm.REQ and connection.service_id < 0:
            _describe(connection, message, link.flows[CLIENT].started)
        if end.qpn >= 0 or message.qpn < 0:
            return
        end.qpn, end.private_data = message.qpn, message.private_data
        link.paired = connection.ends[1 - side].qpn >= 0
        other = connection.ends[1 - side].address
        if link.paired:
            self._pairing.withdraw(link.flows[side].first & PSN_MASK, end.address, other)
        flow = link.flows[1 - side]
        if message.starting_psn >= 0 and not flow.started:
            flow.start(message.starting_psn)
            flow.announced = True
            if not link.paired:
                self._pairing.announce(link, message.starting_psn, other, end.address)
        early = self._routes.find(other, end.address, end.qpn)
        if (
            early is not None
            and early.link.courting
            and not elapsed(early.link.held[0].time_ns, packet.time_ns, REORDER_NS)
        ):
            self._routes.remove(early.link)  # data that overtook this message
            held, early.link.held = early.link.held, []
            early.link.closed = True
            for moved in held:
                moved.side = 1 - side
            link.hold(held)
        self._routes.add(link, 1 - side, packet)
        link.channel.handshake_seen()
        link.drain(packet.time_ns, False)


def _superseded(link: Link, request: CmMessage) -> bool:
    """Whether a REQ that reuses a communication ID is for a new connection."""
    connection = link.connection
    known = connection.ends[CLIENT].qpn
    return connection.state == CLOSED or (known >= 0 and known != request.qpn)


def _describe(connection: Connection, request: CmMessage, routed: bool) -> None:
    client, server = connection.ends
    connection.service_id, connection.transport = request.service_id, request.transport
    connection.mtu = connection.agreed_mtu = request.mtu
    client.retry_count = server.retry_count = request.retry_count
    client.ip, client.port = request.source_ip, request.source_port
    server.ip, server.port = request.destination_ip, request.port
    # A port may own several LIDs, and the data need not use those that the CM did.
    lids = (request.local_lid, request.remote_lid)
    if (
        connection.fabric == INFINIBAND
        and not routed
        and min(lids) > 0
        and max(lids) < FIRST_MULTICAST_LID
    ):
        client.address, server.address = LID | lids[0], LID | lids[1]
