"""The size of a device's blocks, which no command states but every READ and WRITE implies."""

from typing import Final

from mypy_extensions import i64

SMALLEST_BLOCK: Final = 512
MAX_METADATA_BYTES: Final = 128  # that a block may carry after its data


def block_size(length: i64, blocks: i64) -> i64:
    """Without any metadata; 0 if no format has that many blocks in that many bytes."""
    if blocks <= 0 or length < blocks * SMALLEST_BLOCK or length % blocks:
        return 0
    each = length // blocks
    size: i64 = SMALLEST_BLOCK
    while size * 2 <= each:
        size *= 2
    return size if each - size <= MAX_METADATA_BYTES else 0
