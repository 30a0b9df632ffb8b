"""Requests and attributes for the netlink families that pyroute2 lacks: RDMA and DCB."""

import os
import socket
import struct
import sys
from collections.abc import Iterator

HEADER = struct.Struct("=IHHII")  # length, type, flags, sequence, port
ATTRIBUTE = struct.Struct("=HH")  # length, type
REQUEST, DUMP = 0x1, 0x300
ERROR, DONE = 2, 3
TYPE_MASK = 0x3FFF  # without the nested and byte-order flags
TIMEOUT_SECONDS = 5


def attribute(kind: int, value: bytes) -> bytes:
    return ATTRIBUTE.pack(ATTRIBUTE.size + len(value), kind) + value + bytes(-len(value) % 4)


def attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + ATTRIBUTE.size <= len(data):
        length, kind = ATTRIBUTE.unpack_from(data, at)
        if length < ATTRIBUTE.size or at + length > len(data):
            return
        yield kind & TYPE_MASK, data[at + ATTRIBUTE.size : at + length]
        at += length + 3 & ~3


def integer(value: bytes | None) -> int | None:
    return None if value is None else int.from_bytes(value, sys.byteorder)


def string(value: bytes | None) -> str | None:
    return None if value is None else value.partition(b"\0")[0].decode(errors="replace")


def exchange(family: int, kind: int, flags: int, body: bytes) -> bytes:
    """Ask the kernel, and return all its messages as they came."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, family) as link:
        link.settimeout(TIMEOUT_SECONDS)
        link.send(HEADER.pack(HEADER.size + len(body), kind, REQUEST | flags, 1, 0) + body)
        parts = []
        while True:
            parts.append(link.recv(65536))
            last_kind = [each for each, _ in _messages(parts[-1])][-1:]
            if flags & DUMP != DUMP or last_kind in ([], [ERROR], [DONE]):
                return b"".join(parts)


def bodies(reply: bytes) -> Iterator[bytes]:
    """Raises OSError where the kernel refused."""
    for kind, body in _messages(reply):
        if kind not in (ERROR, DONE):
            yield body
        elif code := -int.from_bytes(body[:4], sys.byteorder, signed=True):
            raise OSError(code, os.strerror(code))


def _messages(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while at + HEADER.size <= len(data):
        length, kind, *_ = HEADER.unpack_from(data, at)
        if length < HEADER.size:
            return
        yield kind, data[at + HEADER.size : at + length]
        at += length + 3 & ~3
