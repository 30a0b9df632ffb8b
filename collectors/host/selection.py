"""The ports and netdevs that a capture is about."""

from dataclasses import dataclass, replace

from rdmatop.collectors.host import sysfs
from rdmatop.collectors.host.counters import Totals
from rdmatop.collectors.host.tree import Tree
from rdmatop.model.host import HostState


@dataclass(frozen=True)
class Selection:
    ports: list[str]  # as DEVICE:NUMBER
    netdevs: list[str]

    @property
    def devices(self) -> list[str]:
        return sorted({port.rpartition(":")[0] for port in self.ports})

    def state(self, time_ns: int, host: str, tree: Tree, totals: Totals) -> HostState:
        netdevs = sysfs.netdevs(tree, totals)
        mtus = {netdev.name: netdev.mtu for netdev in netdevs}
        ports = tuple(
            replace(port, mtu=mtus.get(port.netdev or ""))
            for port in sysfs.ports(tree, totals)
            if port.name in self.ports
        )
        present = {*mtus, *(port.name for port in ports)}
        gone = [name for name in self.ports + self.netdevs if name not in present]
        missing = tuple(f"{name}: not in sysfs" for name in gone)
        return HostState(time_ns, host, ports, netdevs, missing=missing)
