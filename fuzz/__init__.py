"""Fuzzing harnesses. Each has `seeds`, and `check`, which raises if an input shows a fault."""

from enum import Enum, auto
from pathlib import Path

HARNESSES = ("containers", "filters", "protocols", "transports")
# Inputs are lists with this between the items. Lengths would not survive an insertion.
SEPARATOR = b"\xa5\x5a\xc3\x3c"
MAX_BYTES = 16384
# What the fuzzers are steered and measured by. Judging and showing only follow from it.
PARSERS = ("anonymise", "collectors", "filter", "protocols", "views.detail", "wire")


class Depth(Enum):
    ONE_STAGE = auto()  # of reading, anonymising and dissecting
    EVERY_STAGE = auto()
    EVERY_OUTPUT = auto()  # and every pane


def seeds_of(corpus: Path) -> Path:
    """They are kept apart, as libFuzzer replaces what is in its corpus with shorter inputs."""
    return corpus.with_name(f"{corpus.name}.seeds")
