"""What must hold for any file."""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from zlib import crc32

from fuzz import Depth
from rdmatop.analysis import Analysis
from rdmatop.anonymise.source import Anonymiser
from rdmatop.collectors.file import FileSource
from rdmatop.collectors.source import SourceError
from rdmatop.engine.sink import Sink
from rdmatop.model.options import Options
from rdmatop.model.screen import Query, Subject
from tests.exercise import every_output, every_pane
from tests.screen import opened
from tests.support import assert_no_fault

Stage = Callable[[Path, Random], None]
DETAILS = 8  # rows of each pane
SCRATCH = TemporaryDirectory()


def _read(path: Path, chance: Random) -> None:
    with closing(FileSource(str(path))) as source:
        source.open()
        analysis = Analysis(source, Sink(wants_detail=chance.random() < 0.5), Options())
        analysis.run()
    assert_no_fault(analysis.error)
    assert not analysis.facts.failure, analysis.facts.failure


def _anonymise(path: Path, chance: Random) -> None:
    with closing(FileSource(str(path))) as source:
        source.open()
        for event in Anonymiser(assert_no_fault).cover(source, ()).events():
            assert_no_fault(getattr(event, "text", ""))


def _dissect(path: Path, chance: Random) -> None:
    """The detail of a packet or a call reads its bytes again, with parsers of its own."""
    console = opened(path)
    for pane in ("Packets", "Calls"):
        rows = console.answer(Query(pane, height=1000)).rows
        for row in chance.sample(rows, min(DETAILS, len(rows))):
            detail = console.answer(Query(pane, height=1, detail=Subject(pane, row.key))).detail
            assert detail is not None
            assert_no_fault(detail.nodes)


def _show(path: Path, chance: Random) -> None:
    every_output(path, chance)
    every_pane(path, chance, DETAILS)


# The dearer a stage is, the fewer inputs it gets.
SHARES: dict[Stage, int] = {_read: 93, _anonymise: 6, _dissect: 1}


def check_capture(capture: bytes, depth: Depth) -> None:
    chance, path = Random(crc32(capture)), Path(SCRATCH.name, "capture")
    path.unlink(missing_ok=True)  # ext4 writes a file out before it truncates it
    path.write_bytes(capture)
    stages = chance.choices([*SHARES], [*SHARES.values()]) if depth is Depth.ONE_STAGE else SHARES
    for stage in [*stages, _show] if depth is Depth.EVERY_OUTPUT else stages:
        with suppress(SourceError):  # refused with a message, as it should be
            stage(path, chance)
