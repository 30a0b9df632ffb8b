"""Reading a block ahead on a thread must give what reading in turn does."""

import errno
import os
import threading
from contextlib import closing

import pytest

from fixtures.capture import Frame, pcap, pcapng
from rdmatop.collectors.file import LARGE_BYTES, FileSource
from rdmatop.collectors.source import SourceError
from rdmatop.model.block import BLOCK_BYTES, Block
from rdmatop.model.events import CutShort

# One is longer than a block, so that a read can hold no whole record.
SIZES = [*range(60, 3060), 2 * BLOCK_BYTES, *range(60, 1060)]
FRAMES = [Frame(n, n.to_bytes(4, "big") + bytes(size), size + 4) for n, size in enumerate(SIZES)]


def read(path):
    """Its frames, how it ended, and whether a thread helped."""
    before, frames, end, helped = threading.active_count(), [], "", False
    with closing(FileSource(str(path), forks=True)) as source:
        source.open()
        try:
            for event in source.events():
                helped = helped or threading.active_count() > before
                if isinstance(event, Block):
                    frames += map(event.frame, range(event.count()))
                end = "cut" if isinstance(event, CutShort) else end
        except SourceError as error:
            end = str(error)
    assert threading.active_count() == before
    return frames, end, helped


def saved(folder, data):
    (folder / "capture").write_bytes(data)
    return folder / "capture"


@pytest.mark.parametrize("container", [pcap, pcapng])
def test_every_frame_comes_once_and_in_order(container, tmp_path):
    data, frames = container(FRAMES), [frame.data for frame in FRAMES]
    assert read(saved(tmp_path, data)) == (frames, "", True)
    assert read(saved(tmp_path, data[:-100])) == (frames[:-1], "cut", True)


def test_a_small_file_takes_no_thread(tmp_path):
    data = pcap(FRAMES[:2000])
    assert BLOCK_BYTES < len(data) < LARGE_BYTES
    assert read(saved(tmp_path, data)) == ([frame.data for frame in FRAMES[:2000]], "", False)


def test_a_failing_disk_loses_nothing_that_was_read(tmp_path, monkeypatch):
    def failing(fd, size, offset, pread=os.pread):
        if offset > 2.5 * BLOCK_BYTES:
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return pread(fd, size, offset)

    path = saved(tmp_path, pcap(FRAMES))
    monkeypatch.setattr(os, "pread", failing)
    frames, end, helped = read(path)
    assert (end, helped) == (f"{path}: Input/output error", True)
    assert frames == [frame.data for frame in FRAMES[: len(frames)]]
    assert sum(map(len, frames)) > 2.5 * BLOCK_BYTES


def test_closing_midway_ends_the_thread(tmp_path):
    before = threading.active_count()
    with closing(FileSource(str(saved(tmp_path, pcap(FRAMES))), forks=True)) as source:
        source.open()
        events = source.events()
        next(events)
        assert threading.active_count() == before + 1
    assert threading.active_count() == before
