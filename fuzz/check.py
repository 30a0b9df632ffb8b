"""What must hold for any file."""

from contextlib import closing
from pathlib import Path
from random import Random

from rdmatop.analysis import Analysis
from rdmatop.collectors.file import FileSource
from rdmatop.collectors.source import SourceError
from rdmatop.engine.sink import Sink
from rdmatop.model.options import Options
from tests.exercise import document, every_output, every_pane
from tests.support import assert_no_fault

DETAILS = 40
# Judging is not compiled, and the panes and other outputs cost far more again.
JUDGED_SHARE, THOROUGH_SHARE = 0.1, 0.001


def check(capture: bytes, path: Path, thorough: bool = False) -> None:
    """Only a share of the inputs goes further than the engine, unless it is to be `thorough`."""
    chance = Random(capture)
    draw = 0 if thorough else chance.random()
    path.unlink(missing_ok=True)  # ext4 writes a file out before it truncates it
    path.write_bytes(capture)
    try:
        if draw < JUDGED_SHARE:
            document(path)
        else:
            _analyse(path, Sink(wants_detail=chance.random() < 0.5))
    except SourceError:
        return  # refused with a message, as it should be
    if draw < THOROUGH_SHARE:
        every_output(path, chance)
        every_pane(path, chance, DETAILS)


def _analyse(path: Path, sink: Sink) -> None:
    with closing(FileSource(str(path))) as source:
        source.open()
        analysis = Analysis(source, sink, Options())
        analysis.run()
    assert_no_fault(analysis.error)
    assert not analysis.facts.failure, analysis.facts.failure
