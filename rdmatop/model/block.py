"""Frames in bulk: one buffer and an index into it, so that no object is made per packet."""

from typing import Final

BLOCK_BYTES: Final = 512 * 1024

# What comparing the files of a merged capture showed about a frame.
PLAIN: Final = 0
SECOND_SIGHTING: Final = 1  # an earlier frame is this packet, as another file saw it
UNMATCHED: Final = 2  # another file should hold this packet too, and does not


class Block:
    """Frame `i` is `data[starts[i]:ends[i]]`."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.wire_lengths: list[int] = []
        self.times: list[int] = []
        self.link_types: list[int] = []
        # Where `data` can be read again. Without a path, a viewer has to spool it.
        self.path = ""
        self.offset = 0
        # Merged captures only: each frame's file, its number there, and its mark.
        self.files: list[int] = []
        self.numbers: list[int] = []
        self.marks: list[int] = []

    def add(self, start: int, end: int, wire_length: int, time_ns: int, link_type: int) -> None:
        self.starts.append(start)
        self.ends.append(end)
        self.wire_lengths.append(wire_length)
        self.times.append(time_ns)
        self.link_types.append(link_type)

    def frame(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.ends[index]]

    def head(self, count: int) -> "Block":
        """The first `count` frames."""
        block = Block(self.data)
        block.path, block.offset = self.path, self.offset
        block.starts, block.ends = self.starts[:count], self.ends[:count]
        block.wire_lengths, block.times = self.wire_lengths[:count], self.times[:count]
        block.link_types = self.link_types[:count]
        block.files, block.numbers = self.files[:count], self.numbers[:count]
        block.marks = self.marks[:count]
        return block


class BlockBuilder:
    """Gathers frames that do not already share a buffer."""

    def __init__(self) -> None:
        self.block = Block(b"")
        self.size = 0
        self._frames: list[bytes] = []

    def add(self, frame: bytes, wire_length: int, time_ns: int, link_type: int) -> None:
        self.block.add(self.size, self.size + len(frame), wire_length, time_ns, link_type)
        self._frames.append(frame)
        self.size += len(frame)

    def take(self) -> Block:
        block = self.block
        block.data = b"".join(self._frames)
        self.block, self.size, self._frames = Block(b""), 0, []
        return block
