"""What all that writes a file has to take care of."""

import os
from collections.abc import Iterable
from contextlib import suppress

PRIVATE = 0o600  # packets hold users' file data
COPY_BYTES = 1024 * 1024


def is_among(path: str, inputs: Iterable[str]) -> bool:
    """Whether writing to `path` would destroy one of these files; `-` is standard input."""
    for each in inputs:
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(0) if each == "-" else os.stat(each)):
                return True
    return False


def write_at(descriptor: int, data: bytes, offset: int) -> None:
    """A write may be cut short, by a signal or by a disk that is filling up."""
    rest = memoryview(data)
    while rest:
        rest = rest[os.pwrite(descriptor, rest, offset + len(data) - len(rest)) :]
