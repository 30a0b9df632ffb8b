"""What a field is. It knows of no protocol, so that a protocol can declare its own."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

# How a field's values are written and compared.
TEXT, NUMBER, SIZE, DURATION, TIME, ADDRESS, FLAG, RANK = (
    "text", "number", "size", "duration", "time", "address", "flag", "rank",
)  # fmt: skip
# Only Wireshark's fields have these. A layer is a protocol's bare name, such as `ip`.
IPV4, IPV6, BYTES, ELAPSED, LAYER = "IPv4", "IPv6", "bytes", "elapsed", "layer"


@dataclass(frozen=True)
class Field:
    name: str
    kind: str
    meaning: str = ""
    aliases: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()  # all of its values, where they are few
    or_word: bool = False  # without a value it is a bare word, which released filters rely on
    like: str = ""  # the field that stands in for it in a table that lacks it
    names: Mapping[str, int] | None = None  # of its numbers

    @property
    def wiresharks(self) -> bool:
        """Whether it is compared, and its values are spelled, as in Wireshark."""
        return "." in self.name


@dataclass(frozen=True, kw_only=True)
class HeaderField(Field):
    """It is read from a packet's own bytes."""

    header: str  # this and `parts` are named as in the detail tree
    parts: tuple[str, ...]  # none, if it only says that the header is there
    mask: int = 0  # of the part's bits


@dataclass(frozen=True, kw_only=True)
class CallField(Field):
    read: Callable[[Any], Iterable[object]]  # gets only the calls of its own protocol
    # What one of a call's frames holds, where they do not all have the call's values.
    read_frame: Callable[[Any, int], Iterable[object]] | None = None


def call_field(
    name: str, read: Callable[[Any], Iterable[object]], kind: str = NUMBER, **rest: Any
) -> CallField:
    return CallField(name, kind, read=read, **rest)


def known(*values: int) -> list[int]:
    return [value for value in values if value >= 0]
