"""Finds iWARP framing in a single TCP segment, with no knowledge of what came before."""

from typing import Final

from mypy_extensions import i64

from rdmatop.wire import iwarp
from rdmatop.wire.octets import be32

NO_MARKERS: Final = -1


def chain(data: bytes, at: i64, end: i64, wire_end: i64) -> i64:
    """How many checks FPDUs from `at` on pass: a header each, and ending with the segment.

    0 if any fails.
    """
    checks: i64 = 0
    while at + iwarp.TAGGED_HEADER <= end:
        if not iwarp.plausible(data, at, end):
            return 0
        checks += 1
        at += iwarp.fpdu_bytes(data, at)
    return checks + 1 if checks and at == wire_end else checks


def proves_iwarp(data: bytes, at: i64, end: i64, wire_end: i64, searching: bool) -> bool:
    """A tagged header has too few fixed bits to be proof on its own; an untagged one has enough."""
    if chain(data, at, end, wire_end) >= 2 or marker_phase(data, at, end, wire_end) >= 0:
        return True
    for match in iwarp.HEADER_PATTERN.finditer(
        data, at + 2, end if searching else min(end, at + 20)
    ):
        start: i64 = match.start() - iwarp.DDP_CONTROL
        checks = chain(data, start, end, wire_end)
        if checks and starts_message(data, start, end) and (checks >= 2 or start == at):
            return True
    return False


def starts_message(data: bytes, at: i64, end: i64) -> bool:
    untagged = not data[at + iwarp.DDP_CONTROL] & iwarp.TAGGED
    whole = at + iwarp.UNTAGGED_HEADER <= end
    return untagged and whole and be32(data, at + iwarp.MESSAGE_OFFSET) == 0


def marker_phase(data: bytes, at: i64, end: i64, wire_end: i64) -> i64:
    """How far into the segment its first marker is, if markers explain it and nothing else does."""
    if at + iwarp.UNTAGGED_HEADER > end:
        return NO_MARKERS
    if be32(data, at) == 0:
        leading = iwarp.plausible(data, at + 4, end) and _tiles(data, at, end, wire_end, 0)
        return 0 if leading else NO_MARKERS
    if not iwarp.header_bytes(data, at) or _tiles(data, at, end, wire_end, wire_end):
        return NO_MARKERS
    phase: i64 = 4
    while phase < iwarp.MARKER_INTERVAL and at + phase + 4 <= end:
        if _tiles(data, at, end, wire_end, phase):
            return phase
        phase += 4
    return NO_MARKERS


def _tiles(data: bytes, at: i64, end: i64, wire_end: i64, phase: i64) -> bool:
    """Whether FPDUs fill the segment exactly, and each marker points at the start of its own."""
    marker = at + phase
    while at < wire_end:
        start = at
        if at == marker:
            if at + 4 <= end and be32(data, at):
                return False
            at += 4
            marker += iwarp.MARKER_INTERVAL
        if at + 4 > end or not iwarp.header_bytes(data, at):
            return False
        header = at
        at += iwarp.fpdu_bytes(data, at)
        while marker < at:
            # Senders differ on whether a leading marker counts as part of the FPDU.
            if marker + 4 <= end and be32(data, marker) not in (marker - start, marker - header):
                return False
            at += 4
            marker += iwarp.MARKER_INTERVAL
    return at == wire_end
