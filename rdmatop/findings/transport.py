"""Faults of the network and of the RDMA transport."""

from collections.abc import Iterator

from rdmatop.engine.facts import Facts
from rdmatop.model.finding import Finding
from rdmatop.model.units import plural


def judge(facts: Facts) -> Iterator[Finding]:
    lost = facts.lost_between
    if lost.count:
        frames = sorted(lost.frames)
        origins = [facts.origins[frame] for frame in frames if frame in facts.origins]
        yield Finding(
            "packet-loss",
            "warning",
            "between the capture points",
            f"{plural(lost.count, 'packet')} passed one capture point, never reached the other,"
            " and had to be sent again.",
            "network",
            "Compare the discard and CRC counters of the switch ports between the two points.",
            count=lost.count,
            start_ns=lost.start_ns,
            frames=tuple(frames),
            details={"lost": [{"file": facts.files[f], "frame": number} for f, number in origins]},
        )
