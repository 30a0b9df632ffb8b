"""Finds the connection that a packet belongs to."""

from collections import defaultdict

from rdmatop.engine.facts import Facts
from rdmatop.model.connection import Connection
from rdmatop.views.detail.fabric import inside_ipoib
from rdmatop.wire.packet import BTH, TCP, UDP, Packet


class Owners:
    def __init__(self, facts: Facts) -> None:
        self._by_frame: dict[int, Connection] = {}
        # By addresses and the QP, or both ports; with the sender's side, oldest first.
        self._by_route: dict[tuple[int, ...], list[tuple[Connection, int]]] = defaultdict(list)
        for connection in facts.connections.values():
            self._by_frame |= {step.frame: connection for step in connection.steps}
            for side in (0, 1):
                sender, receiver = connection.ends[side], connection.ends[1 - side]
                by_port = connection.transport in ("TCP", "UDP") or receiver.qpn < 0 <= sender.port
                ends = (sender.port, receiver.port) if by_port else (receiver.qpn,)
                self._by_route[sender.address, receiver.address, *ends].append((connection, side))

    def find(self, frame: int, packet: Packet) -> tuple[Connection, int] | None:
        """With the side that sent it."""
        inner = inside_ipoib(packet)
        for each in filter(None, (inner, packet)):
            ends: tuple[int, ...] = (each.source_port, each.destination_port)
            if each.kind == BTH:
                ends = (each.qpn,)
            elif each.kind not in (TCP, UDP):
                continue
            known = self._by_route.get((each.source, each.destination, *ends), [])
            # QP numbers and ports are used again.
            begun = next((pair for pair in reversed(known) if pair[0].first_frame <= frame), None)
            if known:
                return begun or known[0]
        connection = self._by_frame.get(frame)
        if connection is None:
            return None
        return connection, next(step.side for step in connection.steps if step.frame == frame)
