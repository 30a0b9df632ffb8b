"""--list, and choosing a device when no source was named."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict

from rdmatop.collectors import listing
from rdmatop.model.options import Options
from rdmatop.model.units import printable


def show(options: Options) -> None:
    if options.esx:
        devices = listing.list_esx(options.esx, options.ssh_option)
    elif options.ssh:
        devices = listing.list_ssh(options.ssh[0], options.ssh_option, options.sudo)
    else:
        devices = listing.list_local()
    if options.json:
        print(json.dumps([asdict(device) for device in devices], indent=1))
    else:
        sys.stdout.write(device_text(devices, numbered=not options.esx))
    sys.stdout.flush()


def pick() -> str | None:
    devices = listing.list_local()
    sys.stdout.write(device_text(devices, numbered=True))
    choices = {str(n): device.name for n, device in enumerate(devices, 1)}
    choices |= {device.name: device.name for device in devices}
    while True:
        try:
            answer = input("Capture which? (a number or a name; Enter quits) ").strip()
        except EOFError:
            return None
        if answer in choices or answer in ("", "q"):
            return choices.get(answer)


def device_text(devices: Sequence[listing.Device], numbered: bool) -> str:
    rows = [["Device", "Driver", "Link", "State", "Gb/s", "Netdev", "Capture"]]
    for device in devices:
        rate = f"{device.rate_gbps:g}" if device.rate_gbps else None
        way = device.way or ("counters only" if device.rdma else "no")
        cells = [
            device.name,
            device.driver,
            device.link_layer,
            device.state,
            rate,
            device.netdev,
            way,
        ]
        rows.append([printable(cell or "-") for cell in cells])
    if numbered:
        rows = [[str(number or ""), *row] for number, row in enumerate(rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row, remark in zip(rows, ["", *(device.remark for device in devices)], strict=True):
        lines.append("  ".join(map(str.ljust, row, widths)).rstrip())
        if remark:
            lines.append(f"    {printable(remark)}")
    if not any(device.rdma for device in devices):
        lines.append("There is no RDMA device. A netdev shows RDMA only from a mirror port.")
    return "\n".join(lines) + "\n"
