"""Judgements over address and path resolution, the subnet manager, IPoIB and SDP."""

from collections.abc import Iterator
from typing import Any

from rdmatop.engine.facts import Facts
from rdmatop.findings.fabric import addresses, administrator, changes, connects, keys, modes
from rdmatop.findings.occurrence import Occurrence


def occurrences(facts: Facts) -> Iterator[Occurrence[Any]]:
    for module in (addresses, administrator, keys, modes, changes, connects):
        yield from module.occurrences(facts)
