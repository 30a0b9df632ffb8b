"""The file on disk, or the two halves of a ring."""

import os
import stat
from contextlib import suppress
from itertools import count
from pathlib import Path

from rdmatop.collectors.recording.incident import IncidentFile, Piece
from rdmatop.collectors.recording.writer import whole_blocks
from rdmatop.collectors.writing import COPY_BYTES, PRIVATE

OLDER_SUFFIX = ".older"


class RecordingFile:
    """Writes are not buffered, so a killed process leaves all that it had recorded."""

    def __init__(self, path: str) -> None:
        """Check that `path` can be written, but leave what it holds until `begin`."""
        self._created = not os.path.exists(path)
        self._fd = os.open(path, os.O_WRONLY | os.O_CREAT, PRIVATE)
        self.regular = stat.S_ISREG(os.fstat(self._fd).st_mode)
        self.size = self._header_bytes = 0
        self.replaced = ""  # where the old file waits until this one is whole
        self._linked = os.path.islink(path) or os.fstat(self._fd).st_nlink != 1
        self.copy: IncidentFile | None = None  # it gets whatever is appended
        self._path = os.path.realpath(path)
        self._older = self._path + OLDER_SUFFIX
        self._repeated = 0  # bytes at the start that the older half holds too

    def begin(self, header: bytes) -> None:
        if self.regular:
            os.fchmod(self._fd, PRIVATE)
            os.ftruncate(self._fd, 0)
        self._header_bytes = len(header)
        self.append(header)
        self._created = False

    def is_bare(self) -> bool:
        """Whether no process has recorded anything in it."""
        return os.fstat(self._fd).st_size <= self._header_bytes

    def set_aside(self, suffixes: tuple[str, ...] = (OLDER_SUFFIX, "")) -> list[str]:
        """Rename what an earlier run left, before `begin`. Returns the new names, oldest first."""
        halves = [suffix for suffix in suffixes if _size(self._path + suffix)]
        if not halves:
            return []
        path = Path(self._path)
        names = (str(path.with_name(f"{path.stem}-earlier-{n}{path.suffix}")) for n in count(1))
        kept = next(n for n in names if not os.path.lexists(n) and not _size(n + OLDER_SUFFIX))
        for suffix in halves:
            os.rename(self._path + suffix, kept + suffix)
        if "" in halves:
            fd = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PRIVATE)
            os.close(self._fd)
            self._fd = fd
        return [kept + suffix for suffix in halves]

    def spare_the_old(self) -> None:
        """Before `begin`. A file that has other names, or cannot be renamed, is written over."""
        if self.regular and not self._linked and os.access(os.path.dirname(self._path), os.W_OK):
            old = os.fstat(self._fd)
            self.replaced = "".join(self.set_aside(("",)))
            with suppress(OSError):
                os.fchown(self._fd, old.st_uid, old.st_gid)

    def settle_the_old(self, restore: bool) -> None:
        """Puts it back in this one's place, or deletes it."""
        replaced, self.replaced = self.replaced, ""
        with suppress(OSError):
            os.replace(replaced, self._path) if restore else os.unlink(replaced)

    @property
    def holds_the_start(self) -> bool:
        return self.regular and not self._repeated

    def amend(self, header: bytes) -> None:
        """Replace the header with one of the same length."""
        os.pwrite(self._fd, header, 0)

    def append(self, data: bytes) -> None:
        self._write(data)
        if self.copy is not None:
            self.copy.append(data)

    def pieces(self) -> list[Piece]:
        """All that is recorded, as the parts of one capture."""
        older = [(self._older, 0, os.path.getsize(self._older))] if self._repeated else []
        return [*older, (self._path, self._repeated, os.path.getsize(self._path))]

    def _write(self, data: bytes) -> None:
        """If it fails, the file ends with the last block that fitted."""
        done = 0
        try:
            while done < len(data):
                done += os.write(self._fd, memoryview(data)[done:])
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._fd, self.size + whole_blocks(data[:done]))
            raise
        self.size += done

    def rotate(self, header: bytes) -> None:
        """Make this file the older half, and start a new one."""
        os.replace(self._path, self._older)
        try:
            fd = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, PRIVATE)
        except OSError:
            os.replace(self._older, self._path)
            self._repeated = 0
            raise
        os.close(self._fd)
        self._fd, self.size, self._repeated = fd, 0, len(header)
        self._write(header)

    def join(self) -> None:
        """Make one file of a ring's halves. If that fails, both stay as they were."""
        if not self._repeated:
            return
        older_size = os.path.getsize(self._older)
        try:
            with open(self._path, "rb") as newer, open(self._older, "ab") as older:
                newer.seek(self._repeated)
                while piece := newer.read(COPY_BYTES):
                    older.write(piece)
        except OSError:
            os.truncate(self._older, older_size)
            raise
        os.replace(self._older, self._path)
        self._repeated = 0

    def close(self) -> None:
        os.close(self._fd)
        if self._created:
            with suppress(OSError):
                os.unlink(self._path)


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0
