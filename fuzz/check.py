"""What must hold for any file."""

import tempfile
from pathlib import Path
from random import Random

from rdmatop.collectors.source import SourceError
from tests.exercise import document, every_output, every_pane

DETAILS = 40


def check(capture: bytes, thorough_share: float) -> None:
    """The panes and other outputs cost far more than the JSON, so only a share gets them."""
    chance = Random(capture)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "capture")
        path.write_bytes(capture)
        try:
            document(path)
        except SourceError:
            return  # refused with a message, as it should be
        if chance.random() < thorough_share:
            every_output(path, chance)
            every_pane(path, chance, DETAILS)
