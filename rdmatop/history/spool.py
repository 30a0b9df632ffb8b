"""Append-only storage on disk, which can forget its oldest part."""

import os
import tempfile
from typing import IO, NamedTuple

from rdmatop.collectors.writing import write_at

SEGMENTS = 16  # so that reaching the cap forgets a sixteenth


class Place(NamedTuple):
    segment: int
    offset: int
    size: int


NOWHERE = Place(-1, 0, 0)


class Spool:
    """Its files have no name and mode 0600, so they are private and vanish on any exit."""

    def __init__(self, cap: int | None) -> None:
        self.cap = cap
        self.written = 0
        self.error = ""
        self.oldest = 0  # the first segment that is still there
        self._segment_bytes = cap // SEGMENTS if cap else None
        self._files: list[IO[bytes]] = []
        self._size = 0

    def append(self, head: bytes, tail: bytes = b"") -> Place:
        """One record, in two parts to spare joining them. NOWHERE if the disk refuses it."""
        size = len(head) + len(tail)
        try:
            if not self._files or (self._segment_bytes and self._size >= self._segment_bytes):
                self._files.append(self._next_file())
                self._size = 0
            write_at(self._files[-1].fileno(), head, self._size)
            write_at(self._files[-1].fileno(), tail, self._size + len(head))
        except OSError as error:
            self.error = f"cannot spool to {tempfile.gettempdir()}: {error.strerror}"
            return NOWHERE
        self._size += size
        self.written += size
        return Place(self.oldest + len(self._files) - 1, self._size - size, size)

    def read(self, place: Place) -> bytes | None:
        if place.segment < self.oldest:
            return None
        return os.pread(self._files[place.segment - self.oldest].fileno(), place.size, place.offset)

    def close(self) -> None:
        for file in self._files:
            file.close()

    def _next_file(self) -> IO[bytes]:
        if len(self._files) < SEGMENTS:
            return tempfile.TemporaryFile(prefix="rdmatop-", buffering=0)
        self.oldest += 1
        return self._files.pop(0)  # writing over its pages is cheaper than getting new ones
