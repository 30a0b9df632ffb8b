"""File formats, a recording's own blocks, and compression. An input is a file or a note."""

import bz2
import gzip
import lzma
import re
from collections.abc import Iterator
from pathlib import Path

import zstandard

from fixtures.capture import bare_erf, pcap, pcapng, pcapng_block
from fixtures.recording import NOTE, PACKET, blocks, recording
from fixtures.samples import sample
from fuzz import SEPARATOR, Depth
from fuzz.check import check_capture

OBSOLETE_PACKET, SIMPLE_PACKET = 2, 3
NOTE_MAGIC = b"rdmatop\0"
JSON_VALUE = re.compile(rb'(?<=:)("[^"]*"|[-\w.]+)')  # each is an item, for another to replace
SPARE = b"#spare"  # what follows it is only there to be borrowed
ODD_VALUES = b'null true -1 0.5 1e999 99999999999999999999 "" "\\ud800" [] [[1]] {}'.split()
SEED_BYTES = 1024  # this harness is not for what the packets hold


def check(data: bytes, depth: Depth) -> None:
    check_capture(capture(data), depth)


def seeds(captures: list[Path]) -> Iterator[bytes]:
    yield from (path.read_bytes() for path in captures if path.stat().st_size < SEED_BYTES)
    ethernet, infiniband = sample("fault-rnr")[:4], sample("ipoib-healthy")[:3]
    files = [
        pcap(ethernet),
        pcap(ethernet, ">", nano=False),
        pcap(infiniband),
        pcapng(ethernet),
        pcapng(ethernet + infiniband, ">", (6, 0x80 | 20), offset_seconds=1000),
        pcapng(ethernet[:2]) + pcapng(infiniband, ">"),
        pcapng(ethernet[:1]) + b"".join(_older_blocks(ethernet[1].data)),
        bare_erf(ethernet),
        bare_erf(infiniband),
    ]
    yield from files
    yield recording(_opening() + list(blocks()[-4:]))
    for note in (JSON_VALUE.split(body) for kind, body in blocks() if kind == NOTE):
        yield SEPARATOR.join([*note, SPARE, *ODD_VALUES])
    for pack in (bz2.compress, gzip.compress, lzma.compress, zstandard.compress):
        for file in files[::3]:
            yield pack(file)
            yield pack(file[:100]) + pack(file[100:])


def capture(data: bytes) -> bytes:
    """A note is compressed in the file, where nearly every change would only break its checksum."""
    if not data.startswith(NOTE_MAGIC):
        return data
    note = data.replace(SEPARATOR, b"").partition(SPARE)[0]
    return bytes(recording([*_opening(), (NOTE, note)]))


def _older_blocks(frame: bytes) -> Iterator[bytes]:
    length = len(frame).to_bytes(4, "little")
    yield pcapng_block(OBSOLETE_PACKET, bytes(12) + length * 2 + frame)
    yield pcapng_block(SIMPLE_PACKET, length + frame)


def _opening() -> list[tuple[int, bytes]]:
    """Up to the first packet."""
    first = [kind for kind, _ in blocks()].index(PACKET)
    return list(blocks()[: first + 1])
