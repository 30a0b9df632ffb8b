"""Judgements over the engine's facts, one module per family."""

from collections.abc import Callable, Iterable
from typing import Any

from rdmatop.engine.facts import Facts
from rdmatop.findings import (
    calls,
    capture,
    connection,
    ethernet,
    fabric,
    loss,
    refusals,
    rpc,
    service,
)
from rdmatop.findings.incidents import Occurrence, fold, in_order
from rdmatop.model.finding import Finding

FAMILIES: list[Callable[[Facts], Iterable[Occurrence[Any]]]] = [
    loss.occurrences,
    refusals.occurrences,
    connection.occurrences,
    rpc.occurrences,
    calls.occurrences,
    service.occurrences,
    ethernet.occurrences,
    fabric.occurrences,
]


def judge(facts: Facts) -> list[Finding]:
    occurrences = [occurrence for family in FAMILIES for occurrence in family(facts)]
    return in_order([*fold(occurrences, facts), *capture.judge(facts)])
