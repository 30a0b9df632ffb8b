"""Changes one field or one item of an input.

libFuzzer's own changes mostly shift the bytes, after which no later field is where it belongs.
"""

from collections import deque
from random import Random

from fuzz import SEPARATOR

HEADER_BYTES = 256  # most fields lie this near to an item's start
NFS_ERRORS = range(10001, 10100)
SPARE_ITEMS = 4096
LONG_BYTES = 3000


class Mutator:
    def __init__(self) -> None:
        self._spare: deque[bytes] = deque(maxlen=SPARE_ITEMS)  # from other inputs

    def __call__(self, data: bytes, max_bytes: int, seed: int) -> bytes:
        chance, items = Random(seed), data.split(SEPARATOR)
        self._spare.append(chance.choice(items))
        if len(data) > LONG_BYTES and chance.random() < 0.3:
            items = _excerpt(items, chance)
        at, draw = chance.randrange(len(items)), chance.random()
        item = items[at]
        if draw < 0.2 and len(items) > 1:
            _rearrange(items, at, chance.choice(self._spare), chance)
        elif draw < 0.3:
            items[at] = item[: chance.randint(0, len(item))]
        elif draw < 0.4 or not item:
            items[at] = _spliced(item, chance.choice(self._spare), chance)
        elif draw < 0.45:
            items[at] = chance.choice(self._spare)
        else:
            items[at] = _with_a_new_field(item, chance.choice(items), chance)
        return SEPARATOR.join(items)[:max_bytes]


def _excerpt(items: list[bytes], chance: Random) -> list[bytes]:
    """The opening and a few later items, as an input's cost goes with its length."""
    opening = chance.randint(1, 6)
    at = chance.randint(opening, max(opening, len(items)))
    return items[:opening] + items[at : at + chance.randint(1, 8)]


def _rearrange(items: list[bytes], at: int, spare: bytes, chance: Random) -> None:
    place, run = chance.randint(1, len(items)), slice(at, at + chance.choice((1, 1, 2, 4)))
    taken = items[run]
    way = chance.choice(("drop", "move", "repeat", "borrow", "end"))
    if way == "end":
        del items[at + 1 :]
    if way in ("drop", "move"):
        del items[run]
    if way in ("move", "repeat", "borrow"):
        items[place:place] = [spare] if way == "borrow" else taken


def _spliced(item: bytes, spare: bytes, chance: Random) -> bytes:
    at, width = chance.randint(0, len(item)), chance.choice((1, 4, 8, 32, 300))
    start = chance.choice((at, chance.randint(0, len(spare))))
    new = chance.choice((b"", item[at : at + 1] * width, spare[start:][:width], spare[start:]))
    return item[:at] + new + item[at + chance.choice((0, width)) :]


def _with_a_new_field(item: bytes, other: bytes, chance: Random) -> bytes:
    at = chance.randrange(min(len(item), chance.choice((HEADER_BYTES, len(item)))))
    width = chance.choice((2, 4, 8, 16))
    field = chance.choice(
        [
            bytes([chance.randrange(8)]),
            bytes([chance.randrange(80)]),
            chance.randbytes(1),
            bytes([item[at] ^ 1 << chance.randrange(8)]),
            bytes([item[at] + chance.choice((-4, -1, 1, 4)) & 0xFF]),
            bytes(width),
            b"\xff" * width,
            chance.choice(NFS_ERRORS).to_bytes(2),
            other[at : at + width],
        ]
    )
    return (item[:at] + field + item[at + len(field) :])[: len(item)]
