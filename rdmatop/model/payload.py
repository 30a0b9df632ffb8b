"""The bytes of a message, as far as the capture holds them."""

from bisect import bisect_right

from mypy_extensions import mypyc_attr


@mypyc_attr(serializable=True, acyclic=True)
class Payload:
    """Parts at known offsets, with holes between them wherever bytes were not captured."""

    def __init__(self) -> None:
        self.offsets: list[int] = []
        self.parts: list[bytes] = []
        self.length = -1  # on the wire; -1 until the message's end is seen

    def add(self, offset: int, part: bytes) -> None:
        if not part:
            return
        if not self.offsets or offset > self.offsets[-1]:
            self.offsets.append(offset)
            self.parts.append(part)
            return
        index = bisect_right(self.offsets, offset)
        if index and self.offsets[index - 1] == offset:
            if len(part) > len(self.parts[index - 1]):
                self.parts[index - 1] = part
        else:
            self.offsets.insert(index, offset)
            self.parts.insert(index, part)

    def index_at(self, offset: int) -> int:
        """The last part that starts at or before `offset`, or -1."""
        if len(self.offsets) == 1:
            return 0 if self.offsets[0] <= offset else -1
        return bisect_right(self.offsets, offset) - 1

    def read(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes, ending early at the first hole."""
        index = self.index_at(offset)
        found: list[bytes] = []
        while size > 0 and 0 <= index < len(self.parts) and self.offsets[index] <= offset:
            at = offset - self.offsets[index]
            piece = self.parts[index][at : at + size]
            found.append(piece)
            offset += len(piece)
            size -= len(piece)
            index += 1
        return b"".join(found)

    def copy_to(self, target: "Payload", start: int, end: int, position: int) -> None:
        """Place what is held of `start:end` at `position` in `target`."""
        for index in range(max(0, self.index_at(start)), len(self.parts)):
            offset = self.offsets[index]
            if offset >= end:
                break
            skip = max(0, start - offset)
            target.add(position + offset + skip - start, self.parts[index][skip : end - offset])

    def cut(self, start: int, length: int) -> "Payload":
        piece = Payload()
        piece.length = length
        self.copy_to(piece, start, start + length, 0)
        return piece

    def without(self, start: int, length: int) -> "Payload":
        """A copy with a hole in place of these bytes."""
        rest = Payload()
        rest.length = self.length
        self.copy_to(rest, 0, start, 0)
        self.copy_to(rest, start + length, self.extent(), start + length)
        return rest

    def extent(self) -> int:
        """The length, or failing that the end of the last byte held."""
        if self.length >= 0 or not self.parts:
            return max(0, self.length)
        return self.offsets[-1] + len(self.parts[-1])
