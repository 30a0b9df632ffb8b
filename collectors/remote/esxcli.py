"""What esxcli prints about RDMA devices. No I/O."""

import re
from dataclasses import dataclass, replace

from rdmatop.collectors.host.counters import Totals
from rdmatop.collectors.host.sysfs import number
from rdmatop.collectors.source import SourceError
from rdmatop.model.host import Port
from rdmatop.model.units import one_line

NAME = re.compile(r"\w[\w.-]*")  # never an option to the command that takes it


@dataclass(frozen=True)
class Adapter:
    port: Port  # its netdev is the paired uplink
    sniffer: str  # on, off, N/A

    @property
    def problem(self) -> str:
        """Why it cannot be captured."""
        if self.sniffer not in ("on", "off"):
            return (
                f"its sniffer status is {self.sniffer}: the {self.port.driver or 'device'} driver "
                "has no RDMA sniffer, so capture at the other end or on a switch mirror port"
            )
        if self.port.netdev is None:
            return "it has no paired uplink; check `esxcli rdma device list`"
        return ""


def table(lines: list[str]) -> list[dict[str, str]]:
    """Rows by lower-case heading. Values hold runs of spaces, so the rule sets the columns."""
    for at, line in enumerate(lines[1:], start=1):
        if re.fullmatch(r" *-+( +-+)+ *", line):
            starts = [dashes.start() for dashes in re.finditer("-+", line)]
            columns = [slice(*ends) for ends in zip(starts, [*starts[1:], None], strict=True)]
            return [
                {lines[at - 1][column].strip().lower(): row[column].strip() for column in columns}
                for row in lines[at + 1 :]
                if row.strip()
            ]
    return []


def adapters(device_list: list[str], sniffer_states: list[str]) -> list[Adapter]:
    states = {row.get("rdma device"): row.get("sniffer status") for row in table(sniffer_states)}
    found = []
    for row in table(device_list):
        name, uplink = row.get("name", ""), row.get("paired uplink", "")
        if not NAME.fullmatch(name):
            continue
        speed = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]+)?) ?([GM])bps", row.get("speed", ""))
        port = Port(
            device=name,
            driver=row.get("driver"),
            link_layer="ethernet",
            state=row.get("state", "").lower() or None,
            rate_gbps=float(speed[1]) / (1 if speed[2] == "G" else 1000) if speed else None,
            mtu=number(row.get("mtu")),
            netdev=uplink if NAME.fullmatch(uplink) else None,
        )
        state = states.get(name) or "N/A"
        found.append(Adapter(port, state.lower() if state.lower() in ("on", "off") else state))
    return found


def choose(found: list[Adapter], wanted: str | None) -> Adapter:
    if not found:
        raise SourceError("it has no RDMA device; check `esxcli rdma device list`")
    capable = [each for each in found if not each.problem]
    names = ", ".join(f"{each.port.device} ({each.port.netdev})" for each in capable)
    if wanted is not None:
        adapter = next((each for each in found if each.port.device == wanted), None)
        if adapter is None:
            known = ", ".join(each.port.device for each in found)
            raise SourceError(f"no RDMA device {one_line(wanted)}; there are: {known}")
        if adapter.problem:
            others = f"; these can be captured: {names}" if capable else ""
            raise SourceError(f"{wanted}: {adapter.problem}{others}")
        return adapter
    if len(capable) > 1:
        raise SourceError(f"several devices can be captured; pick one with --device: {names}")
    if not capable:
        devices = ", ".join(each.port.device for each in found)
        first = found[0]
        raise SourceError(
            f"none of {devices} can be captured; {first.port.device}: {first.problem}"
        )
    return capable[0]


def with_statistics(port: Port, lines: list[str], totals: Totals) -> Port:
    """Lines such as `Packets received: 12`."""
    readings = {}
    for line in lines:
        label, _, text = line.rpartition(":")
        if label and (value := number(text.strip())) is not None:
            readings["_".join(label.lower().split())] = value
    if not readings:
        words = one_line(" ".join(lines)) or "nothing"
        raise SourceError(f"there are no counters: `esxcli rdma device stats get` said {words}")
    common, rest = totals.of_port(port.name, {}, readings)
    return replace(port, counters=common, driver_counters=rest)
