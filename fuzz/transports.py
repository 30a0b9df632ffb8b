"""Link layers, tunnels, InfiniBand, iWARP and TCP: any frames, in a file that is always valid."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from fixtures.capture import Frame, pcap
from fixtures.dialogue import START_NS
from fixtures.samples import SAMPLES, sample
from fuzz import MAX_BYTES, SEPARATOR, Depth
from fuzz.check import check_capture
from fuzz.harvest import frames_of
from tests.skipping import passing, recording

LINK_TYPES = (1, 101, 113, 197, 242, 247, 276, 0)
# Before each frame: the time since the last as a signed power of two, and the length on the wire.
HEADER = struct.Struct(">bH")
MAX_POWER = 56  # two years
SKIPS_DATA = b"\x80"  # an input that starts so is recorded with --skip-data, if it is of Ethernet
SEED_FRAMES = 20
SEED_SNAPLEN = 400


def check(data: bytes, depth: Depth) -> None:
    check_capture(capture(data), depth)


def seeds(captures: list[Path]) -> Iterator[bytes]:
    for name in SAMPLES:
        frames = sample(name)
        for part in (frames[:SEED_FRAMES], frames[:4] + frames[4:][-SEED_FRAMES:]):
            yield _input(part)
        if name.endswith("-tour-roce") or name.startswith("fault-"):
            yield SKIPS_DATA + _input(passing(frames)[: 4 * SEED_FRAMES])
    for path in captures:
        frames = list(frames_of(path))
        if frames and frames[0].link_type in LINK_TYPES:
            whole = _input(frames, MAX_BYTES)
            yield whole if len(whole) <= MAX_BYTES else _input(frames)


def _input(frames: Sequence[Frame], snaplen: int = SEED_SNAPLEN) -> bytes:
    items, before_ns = [bytes([LINK_TYPES.index(frames[0].link_type)])], frames[0].time_ns
    for frame in frames:
        kept, power = frame.data[:snaplen], (frame.time_ns - before_ns).bit_length()
        items.append(HEADER.pack(power, min(frame.length, 0xFFFF)) + kept)
        before_ns = frame.time_ns
    return SEPARATOR.join(items)


def capture(data: bytes) -> bytes:
    head, *items = data.split(SEPARATOR)
    link_type, now_ns, frames = LINK_TYPES[sum(head) % len(LINK_TYPES)], START_NS, []
    for item in items:
        power, length = HEADER.unpack_from(item.ljust(HEADER.size, b"\0"))
        now_ns += (-1 if power < 0 else 1) << min(abs(power), MAX_POWER)
        now_ns %= 2**32 * 10**9
        kept = item[HEADER.size :]
        frames.append(Frame(now_ns, kept, max(len(kept), length), link_type))
    skips = head.startswith(SKIPS_DATA) and link_type == LINK_TYPES[0]
    return bytes(recording(frames) if skips else pcap(frames))
