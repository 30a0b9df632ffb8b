"""Link layers, tunnels, InfiniBand, iWARP and TCP: any frames, in a file that is always valid."""

import struct
from collections.abc import Iterator, Sequence

from fixtures.adapters import udp_getattr
from fixtures.capture import Frame, pcap
from fixtures.dialogue import START_NS, Wire
from fixtures.forms import bth_at
from fixtures.samples import SAMPLES, sample
from fuzz import SEPARATOR
from tests.engine.test_adapters import late_ack
from tests.protocols.nfs.test_state_findings import FAULTS, HARMLESS
from tests.skipping import passing, recording

LINK_TYPES = (1, 101, 113, 197, 242, 247, 276, 0)
# Before each frame: the time since the last as a signed power of two, and the bytes snapped off.
HEADER = struct.Struct(">bH")
MAX_POWER = 56  # two years
SKIPS_DATA = b"\x80"  # an input that starts so is recorded with --skip-data, if it is of Ethernet
SEED_FRAMES = 20
SEED_SNAPLEN = 400


def seeds() -> Iterator[bytes]:
    for name in SAMPLES:
        frames = sample(name)
        for part in (frames[:SEED_FRAMES], frames[:4] + frames[4:][-SEED_FRAMES:]):
            yield _input(part)
        if name.endswith("-tour-roce") or name.startswith("fault-"):
            yield SKIPS_DATA + _input(passing(frames)[: 4 * SEED_FRAMES])
    # The other harness has no TCP and no UDP, which NLM and the callbacks of NFSv4.0 need.
    for build, *_ in (*FAULTS.values(), *HARMLESS.values()):
        frames = build().frames
        if not any(map(bth_at, frames)):
            yield _input(frames[: 2 * SEED_FRAMES])
    wire = Wire()
    for xid in (1, 2, 2):
        udp_getattr(wire, xid)
    yield from map(_input, (wire.frames, late_ack([(0, 1)])))


def _input(frames: Sequence[Frame]) -> bytes:
    items, before_ns = [bytes([LINK_TYPES.index(frames[0].link_type)])], frames[0].time_ns
    for frame in frames:
        kept, power = frame.data[:SEED_SNAPLEN], (frame.time_ns - before_ns).bit_length()
        items.append(HEADER.pack(power, frame.length - len(kept)) + kept)
        before_ns = frame.time_ns
    return SEPARATOR.join(items)


def capture(data: bytes) -> bytes:
    head, *items = data.split(SEPARATOR)
    link_type, now_ns, frames = LINK_TYPES[sum(head) % len(LINK_TYPES)], START_NS, []
    for item in items:
        power, missing = HEADER.unpack_from(item.ljust(HEADER.size, b"\0"))
        now_ns += (-1 if power < 0 else 1) << min(abs(power), MAX_POWER)
        now_ns %= 2**32 * 10**9
        kept = item[HEADER.size :]
        frames.append(Frame(now_ns, kept, len(kept) + missing, link_type))
    skips = head.startswith(SKIPS_DATA) and link_type == LINK_TYPES[0]
    return bytes(recording(frames) if skips else pcap(frames))
