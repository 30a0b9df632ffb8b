"""Where the time went, and how the credits were used."""

from rdmatop.model.health import Credits
from rdmatop.model.latency import Timings
from rdmatop.model.node import Node
from rdmatop.model.units import duration

BLOCKS = "▁▂▃▄▅▆▇█"
SPARK_WIDTH = 60


def timings_node(title: str, timings: Timings) -> Node:
    heading = "".join(f"{name:>9}" for name in ("p50", "p99", "max", "total"))
    lines = []
    for name, latencies in {"latency": timings.latency, **timings.phases()}.items():
        figures = [latencies.percentile(percent) or 0 for percent in (50, 99, 100)]
        cells = "".join(f"{duration(figure):>9}" for figure in [*figures, latencies.total])
        lines.append(Node(f"{name:<10}{cells}"))
    return Node(f"{title:<12}{heading}", lines, expanded=True)


def credits_node(credits: Credits) -> Node:
    granted = credits.granted if credits.granted >= 0 else "unknown"
    asked = f"{credits.asked} asked, " if credits.asked >= 0 else ""
    text = f"{credits.name}  {asked}{granted} granted, at most {credits.peak} in use"
    start_ns = credits.samples[0][0]
    seconds = (max(time_ns for time_ns, _, _ in credits.samples) - start_ns) // 10**9 + 1
    step = -(-seconds // SPARK_WIDTH)
    marks = [-1] * -(-seconds // step)
    for time_ns, outstanding, limit in credits.samples:
        slot = max(0, (time_ns - start_ns) // 10**9 // step)
        most = max(limit if limit > 0 else credits.peak, outstanding, 1)
        level = (len(BLOCKS) - 1) * outstanding // most
        marks[slot] = max(marks[slot], level)
    line = "".join(BLOCKS[mark] if mark >= 0 else "·" for mark in marks)
    whole = "in use" if credits.granted > 0 else "of the peak"
    legend = f"share {whole}, {step} s a mark; · is no new call"
    return Node(text, [Node(line), Node(legend, role="muted")], expanded=True)
