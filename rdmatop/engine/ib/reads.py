"""A flow's recent RDMA Reads, by PSN. Each uses one PSN for every packet of its response."""

from typing import Final

from mypy_extensions import i64

from rdmatop.model.message import Message

KEPT_READS: Final = 32  # finished ones, which may yet be asked for again
SMALLEST_MTU: Final = 256
LONGEST_UNKNOWN: Final = 1 << 16  # packets, of a Read whose request was cut


def packets(length: i64, mtu: i64) -> i64:
    return (length + mtu - 1) // mtu if length > 0 else i64(1)


def remember(reads: list[Message], read: Message) -> None:
    reads.append(read)
    if len(reads) > 1 and reads[-2].sequence > read.sequence:
        reads.sort(key=lambda message: message.sequence)
    while len(reads) > KEPT_READS and reads[0].delivered:
        reads.pop(0)


def find(reads: list[Message], psn: i64) -> Message | None:
    """The Read that has this PSN, or may have it if its size in packets is not yet known."""
    index: i64 = len(reads) - 1
    while index >= 0:
        read = reads[index]
        if read.sequence <= psn:
            last = read.last_psn
            if last < 0:
                most = packets(read.length, SMALLEST_MTU) if read.key >= 0 else i64(LONGEST_UNKNOWN)
                last = read.sequence + most - 1
            return read if psn <= last else None
        index -= 1
    return None
