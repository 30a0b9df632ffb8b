"""One capture file, pipe or standard input, read as a stream."""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from itertools import chain

from rdmatop.collectors import compression
from rdmatop.collectors.source import Source, SourceError
from rdmatop.collectors.stream import CaptureStream, describe_foreign, recognise
from rdmatop.model.block import BLOCK_BYTES, Block
from rdmatop.model.events import CutShort, Event

MAGIC_BYTES = 6
RECOGNITION_BYTES = 128 * 1024  # two of the largest ERF records
SMALL_BYTES = 64 * 1024  # packed, and sooner unpacked than another process is started


class FileSource(Source):
    def __init__(self, path: str, stdin: int = 0, forks: bool = False) -> None:
        """`forks` lets `open` start a process, which only a program without threads may do."""
        self.path = path
        self.name = "standard input" if path == "-" else path
        self.regular = False
        """Whether it can be opened and read again."""
        self._stdin = stdin
        self._forks = forks
        self._helpers = ExitStack()
        self._fd = -1
        self._size = 0
        self._position = 0
        self._plain = False
        self._cut = False
        self._pieces: Iterator[bytes] = iter(())
        self._stream: CaptureStream | None = None

    def open(self) -> None:
        try:
            self._fd = os.dup(self._stdin) if self.path == "-" else os.open(self.path, os.O_RDONLY)
            status = os.fstat(self._fd)
        except OSError as error:
            raise SourceError(f"{self.name}: {error.strerror}") from error
        if os.isatty(self._fd):
            raise SourceError(f"{self.name}: is a terminal; pipe a capture into it")
        self.regular = stat.S_ISREG(status.st_mode) and self.path != "-"
        self._size = status.st_size if stat.S_ISREG(status.st_mode) else 0
        if stat.S_ISFIFO(status.st_mode):
            from rdmatop.collectors.ahead import widen

            widen(self._fd)
        self._position, self._cut = 0, False
        self._pieces = self._unpack()
        head = b""
        for piece in self._pieces:
            head += piece
            if recognise(head) or len(head) >= RECOGNITION_BYTES:
                break
        container = recognise(head)
        if container is None:
            empty = "it ends before its first packet" if self._position else "the file is empty"
            raise SourceError(f"{self.name}: {describe_foreign(head) if head else empty}")
        self._stream = CaptureStream(self.name, container)
        self._pieces = chain([head], self._pieces)

    def events(self) -> Iterator[Event]:
        stream = self._stream
        assert stream is not None
        if self._plain and self.regular:
            yield from self._read_in_place(stream)
        else:
            for piece in self._pieces:
                yield from stream.feed(piece)
        if stream.rest or self._cut:
            yield CutShort(self.name)

    def close(self) -> None:
        self._helpers.close()
        if self._fd >= 0:
            os.close(self._fd)
        self._fd, self._pieces = -1, iter(())

    def progress(self) -> float | None:
        return min(1.0, self._position / self._size) if self._size else None

    def _read_in_place(self, stream: CaptureStream) -> Iterator[Event]:
        """Read each block from its first record on, which spares joining it to a remainder."""
        while True:
            try:
                data = os.pread(self._fd, len(stream.rest) + BLOCK_BYTES, stream.offset)
            except OSError as error:
                raise SourceError(f"{self.name}: {error.strerror}") from error
            if len(data) <= len(stream.rest):
                self._check_size()
                return
            self._position = stream.offset + len(data)
            block = Block(data)
            block.path = self.path
            yield from stream.parse(block)

    def _check_size(self) -> None:
        if self._size and os.fstat(self._fd).st_size < self._size:
            raise SourceError(f"{self.name}: the file was truncated while it was being read")

    def _read(self) -> Iterator[bytes]:
        try:
            while piece := os.read(self._fd, BLOCK_BYTES):
                self._position += len(piece)
                yield piece
            self._check_size()
        except OSError as error:
            raise SourceError(f"{self.name}: {error.strerror}") from error

    def _unpack(self) -> Iterator[bytes]:
        raw = self._read()
        head = b""
        while len(head) < MAGIC_BYTES and (piece := next(raw, b"")):
            head += piece
        unpack = compression.decompressor(head)
        self._plain = unpack is None
        pieces = unpack(chain([head], raw)) if unpack else chain([head], raw)
        try:
            if unpack and self._forks and not 0 < self._size <= SMALL_BYTES:
                pieces = self._ahead(pieces)
            yield from pieces
        except EOFError:
            self._cut = True
        except compression.ERRORS as error:
            raise SourceError(f"{self.name}: the compressed data is damaged ({error})") from error

    def _ahead(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        from rdmatop.collectors.ahead import Ahead

        with suppress(OSError):  # it is only slower without a process to spare
            pieces = iter(self._helpers.enter_context(closing(Ahead(self.name, pieces))))
        for piece in pieces:
            if self._size:  # the two processes share the file's offset
                self._position = os.lseek(self._fd, 0, os.SEEK_CUR)
            yield piece
