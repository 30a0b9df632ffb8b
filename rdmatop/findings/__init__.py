"""Judgements over the engine's facts, one module per family."""

from collections.abc import Callable, Iterable
from functools import partial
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
from rdmatop.findings.faults import failures, until_fault
from rdmatop.findings.incidents import fold, in_order
from rdmatop.findings.occurrence import Occurrence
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
    errors: list[str] = []
    occurrences = [each for family in FAMILIES for each in until_fault(family, facts, errors)]
    rules = (partial(fold, occurrences), *capture.RULES)
    findings = [each for rule in rules for each in until_fault(rule, facts, errors)]
    return in_order([*findings, *failures(facts, errors)])
