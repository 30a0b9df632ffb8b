"""What the capturing hosts say about themselves, set beside what the wire shows."""

from typing import Final

from rdmatop.model.address import LID, from_text
from rdmatop.model.connection import Connection
from rdmatop.model.host import HostState, Port, increases
from rdmatop.model.state import State

ANY: Final = -1
AMBIGUOUS: Final = -2
SOFTWARE_DRIVERS: Final = ("rxe", "siw")  # their rates are made up
# Longer than any collector holds packets back.
BYPASS_NS: Final = 5_000_000_000
BYPASS_PACKETS: Final = 20
MAX_HOSTS: Final = 64


class HostFacts(State):
    def __init__(self) -> None:
        self.first: dict[str, HostState] = {}  # by host
        self.previous: dict[str, HostState] = {}
        self.latest: dict[str, HostState] = {}
        self.unseen = 0  # packets that the ports counted since the capture last showed one
        self.unseen_since_ns = 0
        self.bypassed = 0  # the most that stayed unseen for long
        self.bypassed_ns = 0
        self._captured = 0
        # A packet's source, destination and destination QP give its source QP.
        self._source_qpns: dict[tuple[int, int, int], int] = {}
        self._owners: dict[tuple[int, int], str] = {}  # by address and QP
        self._socket_owners: dict[tuple[int, int, int, int], str] = {}

    def update(self, state: HostState, captured: int) -> bool:
        """Returns False if there is no room for another host."""
        before = self.latest.get(state.host)
        if before is None and len(self.latest) >= MAX_HOSTS:
            return False
        self.first.setdefault(state.host, state)
        self.latest[state.host] = state
        if before is not None:
            self.previous[state.host] = before
            self._compare_counters(before, state, captured)
        self._captured = captured
        self._source_qpns, self._owners, self._socket_owners = {}, {}, {}
        for each in self.latest.values():
            self._index(each)
        return True

    def source_qpn(self, source: int, destination: int, qpn: int) -> int:
        """Negative unless a kernel has said."""
        known = self._source_qpns
        if known:
            for key in ((source, destination, qpn), (ANY, destination, qpn), (source, ANY, qpn)):
                if key in known:
                    return known[key]
        return ANY

    def ethernet_gbps(self) -> float:
        """The rate of the Ethernet links, if they all have the same; else 0."""
        rates = {
            port.rate_gbps or 0.0
            for state in self.latest.values()
            for port in state.ports
            if port.link_layer == "ethernet" and port.driver not in SOFTWARE_DRIVERS
        }
        return rates.pop() if len(rates) == 1 else 0.0

    def name_owners(self, connections: dict[int, Connection]) -> None:
        for connection in connections.values():
            for side in range(2):
                end, peer = connection.ends[side], connection.ends[1 - side]
                if not end.owner and not connection.over():
                    socket = (end.host(), end.port, peer.host(), peer.port)
                    by_socket = self._socket_owners.get(socket, "")
                    end.owner = self._owners.get((end.address, end.qpn), by_socket)

    def _compare_counters(self, before: HostState, state: HostState, captured: int) -> None:
        if captured != self._captured:
            self.unseen = 0
            return
        if not self.unseen:
            self.unseen_since_ns = state.time_ns
        risen = increases(before, state)
        for port in state.ports:
            counters = risen.get(port.name, {})
            self.unseen += counters.get("rx_packets", 0) + counters.get("tx_packets", 0)
        if self.unseen >= BYPASS_PACKETS and state.time_ns - self.unseen_since_ns >= BYPASS_NS:
            self.bypassed = max(self.bypassed, self.unseen)
            self.bypassed_ns = self.bypassed_ns or self.unseen_since_ns

    def _index(self, state: HostState) -> None:
        peers: dict[tuple[str, int], int] = {}
        owners = {(pair.device, pair.qpn): str(pair.owner) for pair in state.queue_pairs}
        for cm_id in state.cm_ids:
            local, remote = _address(cm_id.local_ip), _address(cm_id.remote_ip)
            if cm_id.qpn is not None and local != ANY and remote != ANY:
                peers[cm_id.device, cm_id.qpn] = remote
                socket = (local, cm_id.local_port or 0, remote, cm_id.remote_port or 0)
                self._socket_owners[socket] = owners.get(
                    (cm_id.device, cm_id.qpn), str(cm_id.owner)
                )
        for port in state.ports:
            addresses = _addresses(port)
            for pair in state.queue_pairs:
                if pair.device != port.device or (pair.port or port.number) != port.number:
                    continue
                for local in addresses:
                    self._owners[local, pair.qpn] = str(pair.owner)
                    if pair.remote_qpn and pair.type == "RC":
                        by_lid = port.link_layer == "infiniband"
                        remote = ANY if by_lid else peers.get((pair.device, pair.qpn), ANY)
                        self._pair(local, pair.qpn, remote, pair.remote_qpn)

    def _pair(self, local: int, qpn: int, remote: int, remote_qpn: int) -> None:
        known = self._source_qpns
        known[remote, local, qpn] = remote_qpn
        # Two peers may well use the same QP number.
        outgoing = (local, remote, remote_qpn)
        known[outgoing] = qpn if known.get(outgoing, qpn) == qpn else AMBIGUOUS


def _address(text: str | None) -> int:
    try:
        return from_text(text) if text else ANY
    except ValueError:
        return ANY


def _addresses(port: Port) -> list[int]:
    if port.link_layer == "infiniband":
        return [LID | port.lid] if port.lid else []
    return [address for address in {_address(gid.gid) for gid in port.gids} if address != ANY]
