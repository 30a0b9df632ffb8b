"""Counts the parsers' branches that a growing corpus reaches, in the plain build.

libFuzzer's own count is of branches in C, most of which no line of Python chooses.
"""

from contextlib import suppress
from importlib import import_module
from pathlib import Path

from coverage import Coverage

from fuzz import PARSERS, Depth
from fuzz.faults import attempt

PACKAGE = Path(__file__).parent.parent / "rdmatop"
# They belong to a protocol, but judge what its parsers have read.
JUDGING = ["*/rules.py", "*/rules/*", "*/meanings.py", "*/tuning.py"]


class Reach:
    def __init__(self) -> None:
        folders = [f"{(PACKAGE / each.replace('.', '/')).resolve()}/*" for each in PARSERS]
        self._coverage = Coverage(None, branch=True, include=folders, omit=JUDGING)
        self._known: set[tuple[str, int, int]] = set()
        self._seen: set[Path] = set()

    def __len__(self) -> int:
        return len(self._known)

    def gained(self, corpus: Path, depth: Depth) -> list[tuple[str, int, int]]:
        """The steps from line to line that only the inputs since the last call have taken."""
        inputs = set(corpus.iterdir()) - self._seen
        self._seen |= inputs
        with self._coverage.collect():
            harness = import_module(f"fuzz.{corpus.name}")
            for path in inputs:
                with suppress(FileNotFoundError):  # a shorter input has replaced it
                    attempt(harness, path.read_bytes(), depth, corpus)
        data = self._coverage.get_data()
        steps = {(file, *arc) for file in data.measured_files() for arc in data.arcs(file) or ()}
        new, self._known = steps - self._known, steps
        return sorted(new)

    def report(self) -> None:
        """Prints the lines that no input has reached."""
        self._coverage.report(show_missing=True, skip_covered=True)
