"""Big-endian reads. Compiled, indexing `bytes` is several times as fast as `struct`."""

from typing import Final

from mypy_extensions import i64

from rdmatop.model.run import OFFSETS

HALF_WORD_RANGE: Final = 1 << 31


def be16(data: bytes, at: i64) -> i64:
    at &= OFFSETS
    return i64(data[at]) << 8 | i64(data[at + 1])


def be24(data: bytes, at: i64) -> i64:
    at &= OFFSETS
    return i64(data[at]) << 16 | i64(data[at + 1]) << 8 | i64(data[at + 2])


def be32(data: bytes, at: i64) -> i64:
    at &= OFFSETS
    return i64(data[at]) << 24 | i64(data[at + 1]) << 16 | i64(data[at + 2]) << 8 | data[at + 3]


def be64(data: bytes, at: i64) -> int:
    return join_words(be32(data, at), be32(data, at + 4))


def join_words(high: i64, low: i64) -> int:
    """An `int`, because `i64` cannot hold the upper half of the range."""
    if high < HALF_WORD_RANGE:
        return high << 32 | low
    # Kernel addresses are up here. One addition is the cheapest way to make so large a number.
    negative: int = (high - 2 * HALF_WORD_RANGE) * 0x1_0000_0000 + low
    return negative + 0x1_0000_0000_0000_0000
