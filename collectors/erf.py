"""Bare ERF files. Each record is handed on whole, as it would be inside a pcap."""

from typing import Final

from rdmatop.collectors.container import NS_PER_SECOND, Container
from rdmatop.collectors.link_types import ERF, ERF_HEADER
from rdmatop.model.block import Block

LAST_PACKET_TYPE: Final = 29
TYPE_PAD: Final = 48
YEAR_1990: Final = 631_152_000
RECORDS_CHECKED: Final = 8


def is_erf(head: bytes) -> bool:
    """ERF has no magic number, so the first records must chain, with times that belong together."""
    at = count = 0
    first = int.from_bytes(head[4:8], "little")
    while at + ERF_HEADER <= len(head) and count < RECORDS_CHECKED:
        kind, length, wire_length = _fields(head, at)
        if length < ERF_HEADER:
            return False
        if kind != TYPE_PAD:
            seconds = int.from_bytes(head[at + 4 : at + 8], "little")
            timely = seconds >= YEAR_1990 and abs(seconds - first) < 7 * 86400
            if not (0 < kind <= LAST_PACKET_TYPE and wire_length and timely):
                return False
        at += length
        count += 1
    return count > 1 or (count == 1 and at == len(head))


def _fields(data: bytes, at: int) -> tuple[int, int, int]:
    return (
        data[at + 8] & 0x7F,
        data[at + 10] << 8 | data[at + 11],
        data[at + 14] << 8 | data[at + 15],
    )


class Erf(Container):
    def parse(self, block: Block) -> int:
        data = block.data
        at = 0
        while at + ERF_HEADER <= len(data):
            kind, length, wire_length = _fields(data, at)
            if length < ERF_HEADER:
                self.damage = f"an ERF record claims {length} bytes, less than its own header"
                break
            if at + length > len(data):
                break
            if kind != TYPE_PAD:
                fraction: int = self.u32(data, at)
                seconds: int = self.u32(data, at + 4)
                time_ns = seconds * NS_PER_SECOND + ((fraction * NS_PER_SECOND + (1 << 31)) >> 32)
                block.add(at, at + length, ERF_HEADER + wire_length, time_ns, ERF)
            at += length
        return at
