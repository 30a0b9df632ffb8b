"""Reads XDR (RFC 4506) from a payload that may have holes."""

from typing import Final

from mypy_extensions import i64, mypyc_attr

from rdmatop.model.payload import Payload
from rdmatop.wire.octets import be32, be64

MAX_NAME_BYTES: Final = 1024
MAX_HANDLE_BYTES: Final = 128
NO_LIMIT: Final = 1 << 60


class Cut(Exception):
    """The next item was on the wire, but is not in the capture."""


class Malformed(Exception):
    """The message contradicts its protocol. The text says how."""


@mypyc_attr(acyclic=True, free_list_len=1)
class Xdr:
    """Skipping over a hole is fine; only reading from one raises Cut."""

    def __init__(self, payload: Payload, position: i64 = 0) -> None:
        self.payload = payload
        self.position = position
        self.limit: i64 = payload.length if payload.length >= 0 else NO_LIMIT
        # The lengths of the Write chunks not yet used. Each stands for one item's bytes.
        self.chunks: list[int] | None = None
        self.chunks_used = 0
        self._part = payload.head
        self._start: i64 = 0
        self._end: i64 = 0
        if len(payload.head) == payload.held:  # there is no other part to choose
            self._end = min(payload.held, self.limit)

    def u32(self) -> i64:
        at = self.position
        if at + 4 > self._end:
            return self._u32_elsewhere()
        self.position = at + 4
        return be32(self._part, at - self._start)

    def u64(self) -> int:
        at = self.position
        if at + 8 > self._end:
            high: int = self.u32()
            return (high << 32) + int(self.u32())
        self.position = at + 8
        return be64(self._part, at - self._start)

    def flag(self) -> bool:
        value = self.u32()
        if value > 1:
            raise Malformed(f"{value:#x} stands where only 0 or 1 may")
        return value == 1

    def count(self) -> i64:
        """The length of an array, which the rest of the message must be able to hold."""
        count = self.u32()
        if 4 * count > self.limit - self.position:
            raise Malformed(f"an array of {count} items does not fit in the message")
        return count

    def skip(self, size: i64) -> None:
        """Pass `size` bytes and their padding, which may be left off at the very end."""
        if self.position + size > self.limit:
            over = self.position + size - self.limit
            raise Malformed(f"an item of {size} bytes runs {over} past the end of the message")
        self.position += size + 3 & ~3

    def fixed(self, size: i64) -> bytes:
        at = self.position
        self.skip(size)
        if at + size <= self._end:
            return self._part[at - self._start : at - self._start + size]
        data = self.payload.read(at, size)
        if len(data) < size:
            raise Cut
        return data

    def first(self, size: i64, most: i64) -> bytes:
        """Passes over `size` bytes, and returns no more than `most` of them."""
        data = self.fixed(size)
        return data[:most] if size > most else data

    def opaque(self) -> bytes:
        return self.fixed(self.u32())

    def next_chunk(self, length: int) -> int:
        """The Write chunk that holds an item of `length` bytes, or -1 if the item is inline."""
        chunks = self.chunks
        if chunks is None or self.chunks_used >= len(chunks):
            return -1
        self.chunks_used += 1
        # A responder may return a chunk unused and send the item inline.
        if chunks[self.chunks_used - 1] == 0 and self.position + length <= self.limit:
            return -1
        return self.chunks_used - 1

    def seek(self, position: i64) -> None:
        if position < self._start:
            self._end = 0  # the next read finds its part
        self.position = position

    def narrow(self, size: i64) -> None:
        """Treat the next `size` bytes as all that is left."""
        start = self.position
        self.skip(size)
        self.position, self.limit = start, start + size
        self._end = min(self._end, self.limit)

    def _u32_elsewhere(self) -> i64:
        self._start, self._part = self.payload.part_at(self.position)
        self._end = min(self._start + len(self._part), self.limit)
        return self.u32() if self.position + 4 <= self._end else be32(self.fixed(4), 0)
