"""Link layers, tunnels, InfiniBand, iWARP and TCP: any frames, in a file that is always valid."""

import struct
from collections.abc import Iterator

from fixtures.capture import Frame, pcap
from fixtures.dialogue import START_NS
from fixtures.samples import SAMPLES, sample
from fuzz import SEPARATOR

LINK_TYPES = (1, 101, 113, 197, 242, 247, 276, 0)
# Before each frame: the time since the last as a signed power of two, and the bytes snapped off.
HEADER = struct.Struct(">bH")
MAX_POWER = 56  # two years
SEED_FRAMES = 20
SEED_SNAPLEN = 400


def seeds() -> Iterator[bytes]:
    for name in SAMPLES:
        frames = sample(name)
        for part in (frames[:SEED_FRAMES], frames[:4] + frames[4:][-SEED_FRAMES:]):
            items, before_ns = [bytes([LINK_TYPES.index(part[0].link_type)])], part[0].time_ns
            for frame in part:
                kept, power = frame.data[:SEED_SNAPLEN], (frame.time_ns - before_ns).bit_length()
                items.append(HEADER.pack(power, frame.length - len(kept)) + kept)
                before_ns = frame.time_ns
            yield SEPARATOR.join(items)


def capture(data: bytes) -> bytes:
    head, *items = data.split(SEPARATOR)
    link_type, now_ns, frames = LINK_TYPES[sum(head) % len(LINK_TYPES)], START_NS, []
    for item in items:
        power, missing = HEADER.unpack_from(item.ljust(HEADER.size, b"\0"))
        now_ns += (-1 if power < 0 else 1) << min(abs(power), MAX_POWER)
        now_ns %= 2**32 * 10**9
        kept = item[HEADER.size :]
        frames.append(Frame(now_ns, kept, len(kept) + missing, link_type))
    return bytes(pcap(frames))
