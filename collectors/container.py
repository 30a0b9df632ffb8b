"""What the capture file formats have in common."""

from typing import Final

from mypy_extensions import i64

from rdmatop.model.block import Block
from rdmatop.model.events import Event
from rdmatop.model.run import le32

# Far above any real frame (BIG TCP reaches 512 KiB), and small enough to refuse at once.
MAX_RECORD_BYTES: Final = 16 * 1024 * 1024
NS_PER_SECOND: Final = 1_000_000_000


class Container:
    """Finds the records of one file format. It does no I/O."""

    def __init__(self) -> None:
        self.big_endian = False
        self.damage = ""  # why parsing cannot go on
        self.events: list[Event] = []  # what the file says besides its frames

    def parse(self, block: Block) -> int:
        """Index the whole records at the start of `block.data` and return the bytes they use."""
        raise NotImplementedError

    def u16(self, data: bytes, at: i64) -> i64:
        first: i64 = data[at]
        second: i64 = data[at + 1]
        return first << 8 | second if self.big_endian else second << 8 | first

    def u32(self, data: bytes, at: i64) -> i64:
        if self.big_endian:
            return self.u16(data, at) << 16 | self.u16(data, at + 2)
        return le32(data, at)
