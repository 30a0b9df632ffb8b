"""A plugin for pytest that keeps the captures which the tests open, as seeds for the fuzzers."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from hashlib import sha1
from pathlib import Path

import pytest

from fixtures.capture import Frame
from rdmatop.collectors.file import FileSource
from rdmatop.collectors.source import SourceError
from rdmatop.model.block import Block

LARGEST = 256 * 1024


@pytest.fixture(autouse=True)
def _keep_captures(monkeypatch: pytest.MonkeyPatch) -> None:
    opening, folder = FileSource.open, Path(os.environ["FUZZ_CAPTURES"])

    def keeping(source: FileSource) -> None:
        opening(source)
        if source.regular and os.path.getsize(source.path) <= LARGEST:
            data = Path(source.path).read_bytes()
            (folder / sha1(data).hexdigest()).write_bytes(data)

    monkeypatch.setattr(FileSource, "open", keeping)


def frames_of(path: Path) -> Iterator[Frame]:
    with suppress(SourceError), closing(FileSource(str(path))) as source:
        source.open()
        for block in source.events():
            if isinstance(block, Block):
                for at, link_type in enumerate(block.link_types):
                    yield Frame(block.times[at], block.frame(at), block.wire_lengths[at], link_type)
