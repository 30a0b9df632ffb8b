"""IP over InfiniBand: RFC 4391 for datagrams, and RFC 4755 for connected mode."""

from typing import Final

from mypy_extensions import i64

from rdmatop.wire.octets import be16

HEADER_BYTES: Final = 4
HARDWARE_TYPE: Final = 32
ADDRESS_BYTES: Final = 20  # flags, QPN and GID
CONNECTED_FLAG: Final = 0x80
DEFAULT_QKEY: Final = 0x0B1B
LARGEST_DATAGRAM: Final = 4092
# A service ID is one of these and then the UD QPN. Linux's differs from the RFC's.
SERVICE_PREFIXES: Final = (0x10_0000_0000, 0x01_0000_0000)


def is_service(service_id: int) -> bool:
    return service_id >> 24 in SERVICE_PREFIXES


def is_broadcast_group(mgid: int) -> bool:
    """ff1S:401b:PKEY::ffff:ffff, for any scope and partition."""
    return mgid > 0 and mgid >> 96 & 0xFFFF == 0x401B and mgid & (1 << 80) - 1 == 0xFFFFFFFF


def starts_ipoib(data: bytes, at: i64, end: i64, length: i64) -> bool:
    """Whether a Send of `length` bytes (negative if unknown) is one IP or ARP packet."""
    if at + HEADER_BYTES + 6 > end:
        return False
    ethertype = be16(data, at)
    at += HEADER_BYTES
    if ethertype == 0x0806:
        return be16(data, at) == HARDWARE_TYPE and data[at + 4] == ADDRESS_BYTES
    if ethertype == 0x0800 and data[at] >> 4 == 4:
        return length < 0 or be16(data, at + 2) == length - HEADER_BYTES
    if ethertype == 0x86DD and data[at] >> 4 == 6:
        return length < 0 or be16(data, at + 4) + 40 == length - HEADER_BYTES
    return False
