"""A copy of the ring from before a finding, to which the packets after it are added."""

import os
import threading
from itertools import count
from pathlib import Path

from rdmatop.collectors.writing import COPY_BYTES, PRIVATE, write_at

Piece = tuple[str, int, int]  # a file, and where its part starts and ends


class IncidentFile:
    def __init__(self, ring_path: str, pieces: list[Piece]) -> None:
        self.path, self._fd = _create(Path(ring_path))
        self.after_bytes = 0
        self._before_bytes = sum(end - start for _, start, end in pieces)
        self._error: OSError | None = None
        # Open files outlive the ring's rotation, so the copying need not hold up the capture.
        sources = [(os.open(path, os.O_RDONLY), start, end) for path, start, end in pieces]
        self._copier = threading.Thread(target=self._copy, args=(sources,))
        self._copier.start()

    def append(self, data: bytes) -> None:
        self._write(data, self._before_bytes + self.after_bytes)
        self.after_bytes += len(data)

    def close(self) -> None:
        """Raises OSError if any of it could not be written."""
        self._copier.join()
        os.close(self._fd)
        if self._error is not None:
            raise self._error

    def _copy(self, sources: list[tuple[int, int, int]]) -> None:
        position = 0
        for descriptor, start, end in sources:
            try:
                for at in range(start, end, COPY_BYTES):
                    self._write(
                        os.pread(descriptor, min(COPY_BYTES, end - at), at), position + at - start
                    )
            except OSError as error:
                self._error = error
            position += end - start
            os.close(descriptor)

    def _write(self, data: bytes, offset: int) -> None:
        try:
            if self._error is None:
                write_at(self._fd, data, offset)
        except OSError as error:
            self._error = error


def _create(ring: Path) -> tuple[str, int]:
    """Under the first free name, so that an earlier night's incidents stay."""
    numbers = count(1)
    while True:
        path = ring.with_name(f"{ring.stem}-incident-{next(numbers)}{ring.suffix}")
        try:
            return str(path), os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PRIVATE)
        except FileExistsError:
            continue
