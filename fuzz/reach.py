"""Counts the parsers' lines and branches that a growing corpus reaches, in the plain build.

libFuzzer's own count is of branches in C, most of which no line of Python chooses.
"""

from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

from coverage import Coverage
from coverage.python import PythonFileReporter

from fuzz import PARSERS, Depth, seeds_of
from fuzz.faults import attempt

Step = tuple[str, int, int]  # a file, and from which line to which
PACKAGE = Path(__file__).parent.parent / "rdmatop"
# They belong to a protocol, but judge what its parsers have read.
JUDGING = ["*/rules.py", "*/rules/*", "*/meanings.py", "*/tuning.py"]


class Reach:
    def __init__(self) -> None:
        folders = [f"{(PACKAGE / each.replace('.', '/')).resolve()}/*" for each in PARSERS]
        self._coverage = Coverage(None, branch=True, include=folders, omit=JUDGING)
        self._known: set[Step] = set()
        self._seen: set[Path] = set()

    def __len__(self) -> int:
        return len(self._known)

    def gained(self, corpus: Path) -> list[Step]:
        """What only the inputs since the last call have reached."""
        with self._coverage.collect():
            self._replay(corpus, seeds_of(corpus), Depth.EVERY_STAGE)
            self._replay(corpus, corpus, Depth.ONE_STAGE)
        data, steps = self._coverage.get_data(), set[Step]()
        for file in data.measured_files():
            steps.update((file, line, line) for line in data.lines(file) or ())
            steps.update((file, *arc) for arc in _written(file) & {*(data.arcs(file) or ())})
        new, self._known = steps - self._known, steps
        return sorted(new)

    def report(self) -> None:
        """Prints the lines that no input has reached."""
        self._coverage.report(show_missing=True, skip_covered=True)

    def _replay(self, corpus: Path, folder: Path, depth: Depth) -> None:
        harness, inputs = import_module(f"fuzz.{corpus.name}"), set(folder.iterdir()) - self._seen
        self._seen |= inputs
        for path in inputs:
            with suppress(FileNotFoundError):  # a shorter input has replaced it
                attempt(harness, path.read_bytes(), depth, corpus)


@cache
def _written(file: str) -> set[tuple[int, int]]:
    """The branches in the source. That a short message raises in one more line is not one."""
    source = PythonFileReporter(file, Coverage(None))
    return {arc for arc in source.arcs() if source.exit_counts().get(arc[0], 0) > 1}
