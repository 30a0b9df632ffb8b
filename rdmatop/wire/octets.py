"""Big-endian reads. Compiled, indexing `bytes` is several times as fast as `struct`."""

from mypy_extensions import i64


def be16(data: bytes, at: i64) -> i64:
    high: i64 = data[at]
    low: i64 = data[at + 1]
    return high << 8 | low


def be24(data: bytes, at: i64) -> i64:
    low: i64 = data[at + 2]
    return be16(data, at) << 8 | low


def be32(data: bytes, at: i64) -> i64:
    return be16(data, at) << 16 | be16(data, at + 2)


def be64(data: bytes, at: i64) -> int:
    """An `int`, because `i64` cannot hold the upper half of the range."""
    high: int = be32(data, at)
    low: int = be32(data, at + 4)
    return high * 0x1_0000_0000 + low
