"""Trees and lists as plain text."""

from collections.abc import Sequence

from rdmatop.collectors.listing import Device
from rdmatop.model.layout import tree_lines
from rdmatop.model.node import Node
from rdmatop.model.units import printable


def report_text(nodes: list[Node], width: int) -> str:
    """Each top-level node is a paragraph."""
    paragraphs = [
        "\n".join(line.text[2:].rstrip() for line in tree_lines([node], width + 2, lambda *_: True))
        for node in nodes
    ]
    return "\n\n".join(paragraphs) + "\n"


def tree_text(nodes: list[Node], width: int) -> str:
    """Every node open, since text cannot be unfolded."""
    return "".join(line.text.rstrip() + "\n" for line in tree_lines(nodes, width, lambda *_: True))


def device_text(devices: Sequence[Device], numbered: bool = False) -> str:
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
