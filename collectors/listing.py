"""--list: devices, and how each would be captured. No sniffer is started to find out."""

import socket
import subprocess
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache

from rdmatop.collectors.bundled import helper_environment
from rdmatop.collectors.host import tree
from rdmatop.collectors.live.helper import helper_command
from rdmatop.collectors.live.shell import Shell
from rdmatop.collectors.live.ways import Inventory, Target, Way
from rdmatop.collectors.local.source import START_SECONDS, local_inventory
from rdmatop.collectors.remote.esx import read_adapters
from rdmatop.collectors.remote.linux import LinuxShell
from rdmatop.collectors.remote.pktcap import EsxShell
from rdmatop.model.host import Netdev, Port

NO_PERMISSION = "no permission"
Check = Callable[[Target, Way], str]
"""Why a way would not work, if anything speaks against it."""


@dataclass(frozen=True)
class Device:
    name: str  # as --iface or --device takes it
    rdma: bool  # or else a netdev
    driver: str | None
    link_layer: str | None
    state: str | None
    rate_gbps: float | None
    netdev: str | None  # an RDMA device's netdev or paired uplink
    way: str | None  # None if it cannot be captured
    remark: str = ""  # why not, or what to know first


def list_local() -> list[Device]:
    inventory = local_inventory()
    with closing(Shell("sh", ["/bin/sh"], stop=_never)) as shell:
        shell.connect()
        tools, libpcap = _tool_check(shell), _libpcap_check()
        return _devices(
            inventory, True, lambda _, w: (libpcap if w.tool == "libpcap" else tools)(w)
        )


def list_ssh(host: str, ssh_options: Sequence[str] = (), sudo: bool = False) -> list[Device]:
    with closing(LinuxShell(host, ssh_options, _never, sudo)) as shell:
        shell.connect()
        inventory, tools = Inventory(shell.read_sysfs(tree.INVENTORY)), _tool_check(shell)
        return _devices(inventory, False, lambda t, w: tools(w) or shell.refusal(inventory, t, w))


def list_esx(host: str, ssh_options: Sequence[str] = ()) -> list[Device]:
    with closing(EsxShell(host, ssh_options, stop=_never)) as shell:
        shell.connect()
        return [
            _device(each.port.device, each.port, None, each.problem)
            if each.problem
            else _device(each.port.device, each.port, "pktcap-uw", f"the sniffer is {each.sniffer}")
            for each in read_adapters(shell)
        ]


def _never() -> bool:
    return False


def _device(name: str, what: Port | Netdev, way: str | None, remark: str) -> Device:
    driver, netdev = (what.driver, what.netdev) if isinstance(what, Port) else (None, None)
    rdma = isinstance(what, Port)
    return Device(
        name, rdma, driver, what.link_layer, what.state, what.rate_gbps, netdev, way, remark
    )


def _devices(inventory: Inventory, local: bool, check: Check) -> list[Device]:
    devices = []
    for target in map(inventory.find, inventory.names()):
        what = target.netdev if target.by_netdev else target.port
        assert what is not None
        devices.append(_device(target.name, what, *_verdict(target, local, check)))
    return devices


def _verdict(target: Target, local: bool, check: Check) -> tuple[str | None, str]:
    failures = []
    for way in target.ways(local):
        if reason := check(target, way):
            failures.append(target.failure(way, reason, local))
        elif target.bypassed and target.port:
            return str(way), f"RDMA traffic bypasses it; use {target.port.name}"
        else:
            down = not way.verbs and target.netdev and target.netdev.state == "down"
            return str(way), "its link is down" if down else ""
    return None, "; ".join(map(str, failures or [target.why_no_ways()]))


def _tool_check(shell: Shell) -> Callable[[Way], str]:
    ask = cache(shell.ask)

    def check(way: Way) -> str:
        if ask("type", way.tool)[0]:
            return "not installed"
        if way.tool == "ibdump":
            return "" if ask("id", "-u")[1] == ["0"] else NO_PERMISSION
        # Asking for its link types opens an interface without capturing.
        if "permi" in " ".join(ask("tcpdump", "-i", "lo", "-L")[1]).lower():
            return NO_PERMISSION
        if not way.verbs:
            return ""
        listed = [line.partition(".")[2].partition(" ")[0] for line in ask("tcpdump", "-D")[1]]
        return "" if way.device.partition(":")[0] in listed else "it does not list the device"

    return check


def _libpcap_check() -> Callable[[Way], str]:
    @cache
    def listed() -> list[str]:
        command = helper_command("local.libpcap")
        try:
            done = subprocess.run(
                command,
                input=b"",
                capture_output=True,
                timeout=START_SECONDS,
                env=helper_environment(),
            )
        except subprocess.TimeoutExpired:
            return []
        return done.stdout.decode(errors="replace").splitlines()

    def check(way: Way) -> str:
        try:
            socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0).close()
        except OSError:
            return NO_PERMISSION
        if way.verbs and way.device.partition(":")[0] not in listed():
            return "libpcap does not list the device"
        return ""

    return check
