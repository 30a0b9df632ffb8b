"""--extract: the file data that READs and WRITEs carried, under the files' names."""

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from contextlib import suppress

from rdmatop.collectors.writing import write_at
from rdmatop.engine.sink import Sink
from rdmatop.model.call import File
from rdmatop.model.payload import Payload
from rdmatop.model.units import plural, printable, size

MAX_FILES = 100_000
MAX_OPEN_FILES = 64
MAX_OFFSET = 1 << 43  # within what common file systems hold
MAX_NAME_BYTES = 200  # leaves room for suffixes
HOLES_SUFFIX = ".holes"
UNSAFE = re.compile(r"[/\\]|^[.-]")


class Extracted:
    def __init__(self, file: File, temporary: str) -> None:
        self.file = file
        self.temporary = temporary
        self.size = 0
        self.edges: list[int] = []  # where each run of known bytes starts and ends

    def cover(self, start: int, end: int) -> None:
        low, high = bisect_left(self.edges, start), bisect_right(self.edges, end)
        self.edges[low:high] = [start][low % 2 :] + [end][high % 2 :]

    def uncover(self, start: int, end: int) -> None:
        low, high = bisect_left(self.edges, start), bisect_right(self.edges, end)
        self.edges[low:high] = [start][: low % 2] + [end][: high % 2]

    def holes(self) -> list[tuple[int, int]]:
        edges = [0, *self.edges, self.size]
        return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if a < b]


class Extractor(Sink):
    """Every name is opened relative to the folder, and none that exists is followed or replaced."""

    def __init__(self, folder: str) -> None:
        super().__init__(wants_data=True)
        os.makedirs(folder, 0o700, exist_ok=True)
        self._folder = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        self._files: dict[tuple[int, bytes, str], Extracted] = {}
        self._open: dict[str, int] = {}
        self._numbers: dict[str, int] = {}  # the last that each name was tried with
        self._skipped = 0

    def file_data(
        self, file: File, offset: int, length: int, data: Payload | None, written: bool
    ) -> None:
        key = (file.server, file.handle, "" if file.handle else file.label)
        if offset + length > MAX_OFFSET or (
            key not in self._files and len(self._files) >= MAX_FILES
        ):
            self._skipped += 1
            return
        if not length:
            return
        if key not in self._files:
            self._files[key] = Extracted(file, f".rdmatop-{os.urandom(8).hex()}")
        extracted = self._files[key]
        if not extracted.file.named:
            extracted.file = file
        descriptor = self._descriptor(extracted)
        if offset + length > extracted.size:
            os.ftruncate(descriptor, offset + length)
            extracted.size = offset + length
        if data is None:
            self._zero(extracted, descriptor, offset, offset + length)
            extracted.cover(offset, offset + length)
            return
        if written and len(data.read(0, length)) < length:  # what was there is out of date
            self._zero(extracted, descriptor, offset, offset + length)
            extracted.uncover(offset, offset + length)
        for at, part in zip(data.offsets, data.parts, strict=True):
            if part := part[: max(0, length - at)]:
                write_at(descriptor, part, offset + at)
                extracted.cover(offset + at, offset + at + len(part))

    def finish(self) -> Iterator[str]:
        """Give each file its name, which the capture may have revealed late, and describe it."""
        for descriptor in self._open.values():
            os.close(descriptor)
        for extracted in self._files.values():
            holes = extracted.holes()
            name = self._claim(_safe_name(extracted.file))
            os.rename(extracted.temporary, name, src_dir_fd=self._folder, dst_dir_fd=self._folder)
            line = f"{name}  {size(extracted.size)}"
            if holes:
                listing = self._claim(name + HOLES_SUFFIX)
                with open(
                    os.open(listing, os.O_WRONLY | os.O_NOFOLLOW, dir_fd=self._folder), "w"
                ) as out:
                    out.write(
                        "# offset and length of the bytes that the capture lacks, left as zeros\n"
                    )
                    out.writelines(f"{start} {end - start}\n" for start, end in holes)
                missing = size(sum(end - start for start, end in holes))
                line += f", {missing} missing in {plural(len(holes), 'hole')} (see {listing})"
            yield line
        if self._skipped:
            yield f"Skipped {plural(self._skipped, 'transfer')} past 8 TiB or {MAX_FILES:,} files."
        if not self._files:
            yield "The capture holds no file data."
        os.close(self._folder)

    def _descriptor(self, extracted: Extracted) -> int:
        name = extracted.temporary
        if name not in self._open:
            if len(self._open) >= MAX_OPEN_FILES:
                os.close(self._open.pop(next(iter(self._open))))
            flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW
            self._open[name] = os.open(name, flags, 0o600, dir_fd=self._folder)
        return self._open[name]

    def _zero(self, extracted: Extracted, descriptor: int, start: int, end: int) -> None:
        """Only data written earlier needs overwriting; the rest of a sparse file reads as zeros."""
        edges = extracted.edges
        for index in range(bisect_right(edges, start) & ~1, bisect_left(edges, end), 2):
            at, last = max(edges[index], start), min(edges[index + 1], end)
            while at < last:
                try:
                    at = os.lseek(descriptor, at, os.SEEK_DATA)
                except OSError:
                    break
                write_at(descriptor, bytes(max(0, min(last - at, 1 << 20))), at)
                at += 1 << 20

    def _claim(self, name: str) -> str:
        while True:
            number = self._numbers[name] = self._numbers.get(name, 0) + 1
            candidate = f"{name}.{number}" if number > 1 else name
            with suppress(FileExistsError):
                flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
                os.close(os.open(candidate, flags, 0o600, dir_fd=self._folder))
                return candidate


def _safe_name(file: File) -> str:
    """A name from the wire becomes one plain path component, never hidden and never an option."""
    label = file.label if file.named else file.label.replace(":0x", "-")
    name = UNSAFE.sub("_", printable(label)) or "_"
    return name.encode()[:MAX_NAME_BYTES].decode(errors="ignore")
