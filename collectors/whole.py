"""An output that takes the place of an existing file only once it is whole."""

import errno
import os
import stat
from contextlib import suppress

from rdmatop.collectors.writing import COPY_BYTES, PRIVATE, write_at

NAME_CHARACTERS = 48  # of the target's, so that the draft's name is never too long


class WholeFile:
    """It is drafted beside its target. A device or a pipe is written directly. Raises OSError."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._target = os.path.realpath(path)
        self._draft: str | None = None
        self._in_place = -1
        if path.endswith(os.sep):  # which `realpath` has dropped
            raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
        if not os.path.exists(path):
            self._fd = self._begin_draft()
            return
        self._fd = os.open(path, os.O_WRONLY)  # which a write-protected file refuses
        status = os.fstat(self._fd)
        if not stat.S_ISREG(status.st_mode):
            return
        self._in_place = self._fd
        # Its other names, such as /dev/stdout, must lead to the new content too.
        linked = status.st_nlink != 1 or os.path.islink(path)
        try:
            replaceable = not linked and os.access(os.path.dirname(self._target), os.W_OK)
            self._fd = self._begin_draft() if replaceable else _nameless_file()
        except OSError:
            os.close(self._in_place)
            raise
        with suppress(OSError):
            os.fchown(self._fd, status.st_uid, status.st_gid)

    def append(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self._fd, rest) :]

    def complete(self) -> None:
        if self._draft is not None:
            os.fsync(self._fd)  # a network file system reports a full disk no sooner
            try:
                os.replace(self._draft, self._target)
                self._draft = None
                return
            except OSError:
                if self._in_place < 0:
                    raise
        if self._in_place >= 0:
            self._copy_over()

    def close(self) -> None:
        """Without `complete`, it leaves the target as it was."""
        os.close(self._fd)
        if self._in_place >= 0:
            os.close(self._in_place)
        if self._draft is not None:
            with suppress(OSError):
                os.unlink(self._draft)

    def _begin_draft(self) -> int:
        folder, name = os.path.split(self._target)
        draft = os.path.join(folder, f".{name[:NAME_CHARACTERS]}.{os.urandom(4).hex()}.part")
        descriptor = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, PRIVATE)
        self._draft = draft
        return descriptor

    def _copy_over(self) -> None:
        """For a file that may be written but not replaced, such as one mounted in a container."""
        size, size_before = os.fstat(self._fd).st_size, os.fstat(self._in_place).st_size
        os.fchmod(self._in_place, PRIVATE)
        try:  # the part that needs new room comes first, while the old content is still whole
            self._copy(size_before, size)
        except OSError:
            os.ftruncate(self._in_place, size_before)
            raise
        self._copy(0, min(size, size_before))
        os.ftruncate(self._in_place, size)

    def _copy(self, start: int, end: int) -> None:
        for at in range(start, end, COPY_BYTES):
            write_at(self._in_place, os.pread(self._fd, min(COPY_BYTES, end - at), at), at)


def _nameless_file() -> int:
    from tempfile import TemporaryFile  # seldom needed

    with TemporaryFile() as file:
        return os.dup(file.fileno())
