"""Judgements over the engine's facts, one module per family."""

from collections.abc import Callable, Iterable

from rdmatop.engine.facts import Facts
from rdmatop.findings import capture, rpc, transport
from rdmatop.model.finding import SEVERITIES, Finding

FAMILIES: list[Callable[[Facts], Iterable[Finding]]] = [transport.judge, rpc.judge, capture.judge]


def judge(facts: Facts) -> list[Finding]:
    """Gravest first, then by time lost."""
    findings = [finding for family in FAMILIES for finding in family(facts)]
    return sorted(findings, key=lambda f: (-SEVERITIES.index(f.severity), -(f.time_lost_ns or 0)))
