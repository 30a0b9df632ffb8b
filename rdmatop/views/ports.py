"""The Ports pane: what the capturing hosts say about their devices."""

from rdmatop.model.host import (
    TRAFFIC_COUNTERS,
    TROUBLE_COUNTERS,
    Counters,
    HostState,
    Netdev,
    Port,
    increases,
    rates,
)
from rdmatop.model.node import Node
from rdmatop.model.screen import Column, Row
from rdmatop.model.units import size
from rdmatop.views.pane import DASH, GONE, Pane

SHOWN_ENTRIES = 500


def _text(value: object) -> str:
    return DASH if value is None else f"{value:g}" if isinstance(value, float) else str(value)


class PortsPane(Pane):
    name = "Ports"
    columns = (
        Column("Port", 12, "an RDMA port or a netdev", stretch=True),
        Column("Host", 12, "where it is", 8),
        Column("Driver", 10, "its kernel driver", 7),
        Column("State", 7, "the link's"),
        Column("Gb/s", 5, "the link's rate", 4, right=True),
        Column("MTU", 5, "the netdev's on Linux, the RDMA MTU on ESX", 3, right=True),
        Column("LID", 5, "on InfiniBand", 6, right=True),
        Column("Rx/s", 9, "bytes received a second", 1, right=True),
        Column("Tx/s", 9, "bytes sent a second", 1, right=True),
        Column("Pkts/s", 8, "packets a second, both ways", 5, right=True),
        Column(
            "Trouble", 7, "how far error and pause counters rose in this capture", 2, right=True
        ),
    )

    def keys(self) -> list[str]:
        return list(self.devices())

    def devices(self) -> dict[str, tuple[HostState, Port | Netdev]]:
        found: dict[str, tuple[HostState, Port | Netdev]] = {}
        for state in self.scene.facts.host.latest.values():
            devices: list[Port | Netdev] = [*state.ports, *state.netdevs]
            found |= {f"{state.host} {device.name}": (state, device) for device in devices}
        return found

    def rates(self, state: HostState, device: Port | Netdev) -> dict[str, float]:
        before = self.scene.facts.host.previous.get(state.host)
        return rates(before, state).get(device.name, {}) if before else {}

    def risen(self, state: HostState, device: Port | Netdev) -> Counters:
        return increases(self.scene.facts.host.first[state.host], state).get(device.name, {})

    def row(self, key: str) -> Row:
        if key not in self.devices():
            return self.gone(key)
        state, device = self.devices()[key]
        now, risen = self.rates(state, device), self.risen(state, device)
        trouble = [count for name, count in risen.items() if name in TROUBLE_COUNTERS]
        port = device if isinstance(device, Port) else None
        cells = (
            device.name,
            state.host,
            _text(port.driver) if port else "netdev",
            _text(device.state),
            _text(device.rate_gbps),
            _text(device.mtu),
            _text(port.lid or None if port else None),
            *(size(now[name]) if name in now else DASH for name in ("rx_bytes", "tx_bytes")),
            f"{now['rx_packets'] + now.get('tx_packets', 0):.0f}" if "rx_packets" in now else DASH,
            str(sum(trouble)) if trouble else DASH,
        )
        return Row(
            key, cells, "warning" if sum(trouble) or device.state in ("down", "init") else ""
        )

    def detail(self, key: str) -> list[Node]:
        if key not in self.devices():
            return GONE
        state, device = self.devices()[key]
        title = Node(f"{device.name} on {state.host}", aside=_text(device.state), role="heading")
        own = _port(state, device) if isinstance(device, Port) else _netdev(state, device)
        missing = [Node(line, role="muted") for line in state.missing]
        return [title, *own[:1], self._counters(state, device), *own[1:], *missing]

    def empty(self) -> str:
        notices = [n.text for n in self.scene.facts.notices if n.code == "no-host-state"]
        return (
            notices[0]
            if notices
            else "This source has no host state. Live captures and their recordings do."
        )

    def _counters(self, state: HostState, device: Port | Netdev) -> Node:
        now, risen = self.rates(state, device), self.risen(state, device)
        lines = []
        for name, meaning in (TRAFFIC_COUNTERS | TROUBLE_COUNTERS).items():
            if name in device.counters:
                rate = f"{now[name]:,.0f}/s" if name in now else DASH
                figures = f"{rate:>13} {risen.get(name, 0):>+13,} {device.counters[name]:>15,}"
                bad = name in TROUBLE_COUNTERS and risen.get(name)
                lines.append(Node(meaning, aside=figures, role="warning" if bad else ""))
        if not lines:
            return Node("This driver keeps no counters; see its netdev.", role="muted")
        return Node(
            "Counters", lines, f"{'rate':>13} {'this capture':>13} {'total':>15}", expanded=True
        )


def _settings(pairs: dict[str, object]) -> Node:
    return Node(", ".join(f"{name} {_text(value)}" for name, value in pairs.items() if value))


def _section(title: str, lines: list[str], expanded: bool = True) -> list[Node]:
    children = [Node(line) for line in lines[:SHOWN_ENTRIES]]
    return [Node(f"{title} ({len(lines):,})", children, expanded=expanded)] if lines else []


def _port(state: HostState, port: Port) -> list[Node]:
    settings: dict[str, object] = {
        "driver": port.driver, "link layer": port.link_layer, "physical state": port.physical_state,
        "Gb/s": port.rate_gbps, "MTU": port.mtu, "LID": port.lid, "SM LID": port.sm_lid,
        "netdev": port.netdev,
    }  # fmt: skip
    gids = [
        f"{gid.index}: {gid.gid}"
        + (f"  RoCE v{gid.roce_version}" if gid.roce_version else "")
        + f"  {gid.netdev or ''}"
        for gid in port.gids
    ]
    pairs = [
        f"QP {pair.qpn}"
        + (f" ⇄ {pair.remote_qpn}" if pair.remote_qpn else "")
        + f"  {_text(pair.type)} {_text(pair.state)}  {pair.owner}"
        for pair in state.queue_pairs
        if pair.device == port.device
    ]
    ids = [
        f"{_text(each.local_ip)} port {_text(each.local_port)}"
        + (f" ⇄ {each.remote_ip} port {each.remote_port}" if each.remote_port else "")
        + f"  {_text(each.state)}  {each.owner}"
        for each in state.cm_ids
        if each.device == port.device
    ]
    others = [f"{name}: {value:,}" for name, value in port.driver_counters.items()]
    return [
        _settings(settings),
        *_section("GIDs", gids),
        *_section("QPs", pairs),
        *_section("CM IDs", ids),
        *_section("The driver's other counters", others, expanded=False),
    ]


def _netdev(state: HostState, netdev: Netdev) -> list[Node]:
    settings: dict[str, object] = {
        "link layer": netdev.link_layer, "address": netdev.address, "Gb/s": netdev.rate_gbps,
        "MTU": netdev.mtu, "IPoIB mode": netdev.ipoib_mode,
        "P_Key": netdev.pkey and hex(netdev.pkey), "over": " ".join(netdev.lower),
    }  # fmt: skip
    if netdev.pfc_priorities is not None:
        on = " ".join(map(str, netdev.pfc_priorities))
        settings["PFC"] = f"on priorities {on}" if on else "off"
    rules = [f"DSCP {rule.dscp} → priority {rule.priority}" for rule in netdev.dscp_rules or ()]
    neighbours = [
        f"{each.ip}  {_text(each.address)}  {each.state}"
        for each in state.neighbours
        if each.netdev == netdev.name
    ]
    return [
        _settings(settings),
        *_section("DSCP rules", rules, False),
        *_section("Neighbours", neighbours),
    ]
