"""Reads a plain file's next block on another core, while the one before is analysed."""

import os
import threading
from queue import SimpleQueue


class Prefetcher:
    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._expected: tuple[int, int] | None = None
        self._asked: SimpleQueue[tuple[int, int] | None] = SimpleQueue()
        self._begun: SimpleQueue[None] = SimpleQueue()
        self._read: SimpleQueue[bytes | Exception] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def expect(self, size: int, offset: int) -> None:
        """Names the next read. Only the first call after a read counts."""
        if self._expected is None:
            self._expected = size, offset
            self._asked.put(self._expected)
            # The engine keeps the interpreter's lock for a whole block, so the thread goes first.
            self._begun.get()

    def pread(self, size: int, offset: int) -> bytes:
        expected, self._expected = self._expected, None
        result = self._read.get() if expected else b""
        if expected != (size, offset):
            return os.pread(self._fd, size, offset)
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self._asked.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while asked := self._asked.get():
            self._begun.put(None)
            try:
                self._read.put(os.pread(self._fd, *asked))
            except Exception as error:
                self._read.put(error)
