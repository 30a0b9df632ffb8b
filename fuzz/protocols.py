"""RPC, NFS and its state, NVMe, iSER, SMB and SRP: any messages, on a valid transport."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from fixtures.capture import ETHERNET, Frame, pcap
from fixtures.dialogue import CLIENT, SECOND, SERVER, Iwarp, Roce
from fixtures.forms import bth_at, hosts
from fixtures.samples import LAB_NAMES, TOURS, sample
from fuzz import SEPARATOR, Depth
from fuzz.check import check_capture
from fuzz.harvest import frames_of

PORTS = (20049, 4420, 3260, 445, 12345)
# An input is the port, the fabric and the private data, and then steps. A step's first byte is
# its action and its side. A Read or Write goes on with an address, a key and a length.
SEND, WRITE, READ, WAIT = range(4)
TRANSFER = struct.Struct(">QII")
MAX_TRANSFER = 16384
OPENING, WINDOW = 4, 8  # steps in a seed
SEED_BYTES = 6000
# RoCE's opcodes, with the length of the headers that follow the BTH.
SEND_STARTS, SEND_RESTS = {0x00: 0, 0x04: 0, 0x17: 4}, {0x01: 0, 0x02: 0, 0x16: 4}
TRANSFERS = {0x06: WRITE, 0x0A: WRITE, 0x0C: READ}
READ_STARTS = (0x0D, 0x10)
SHORTEST_ROCE = 58
DATAGRAM, REQUEST = 0x64, b"\0\x10"


def check(data: bytes, depth: Depth) -> None:
    check_capture(capture(data), depth)


def capture(data: bytes) -> bytes:
    head, *steps = data.split(SEPARATOR)
    port, fabric = head[:2].ljust(2, b"\0")
    link = (Iwarp if fabric % 8 == 1 else Roce)(port=PORTS[port % len(PORTS)])
    link.connect(head[2:58])
    for step in filter(None, steps):
        action, side, body = step[0] >> 1 & 3, step[0] & 1, step[1:]
        if action == SEND:
            link.send(side, body)
        elif action == WAIT:
            link.wire.wait(sum(body[:1]) * SECOND)
        else:
            address, key, length = TRANSFER.unpack_from(body.ljust(TRANSFER.size, b"\0"))
            moved = body[TRANSFER.size :].ljust(min(length, MAX_TRANSFER), b"\0")[:length]
            with suppress(struct.error):  # an iWARP address that passes 64 bits
                (link.write if action == WRITE else link.read)(side, key, address, moved)
    return bytes(pcap(link.frames))


def seeds(captures: list[Path]) -> Iterator[bytes]:
    seen = set()
    for name in [*LAB_NAMES, *(f"{tour}-tour-roce" for tour in TOURS)]:
        port = next((n for n, tour in enumerate(TOURS, 1) if tour in name), 0)
        private, steps = _dialogue(sample(name))
        opening = steps[:OPENING] if port else []  # NFS needs no login
        for at in range(len(opening), len(steps), WINDOW):
            window = steps[at : at + WINDOW]
            shape = (port, *sorted({len(step) for step in window}))
            if shape not in seen and sum(map(len, window)) < SEED_BYTES:
                seen.add(shape)
                yield SEPARATOR.join([bytes([port, len(seen) % 8]) + private, *opening, *window])
    # State takes a whole dialogue to build up.
    for path in captures:
        frames = [frame for frame in frames_of(path) if _is_whole_roce(frame)]
        private, steps = _dialogue(frames)
        if steps:
            yield SEPARATOR.join([bytes([_port(frames), 0]) + private, *steps])


def _is_whole_roce(frame: Frame) -> bool:
    return bool(frame.link_type == ETHERNET and len(frame.data) == frame.length >= SHORTEST_ROCE)


def _port(frames: list[Frame]) -> int:
    """By the service ID in a connect request."""
    ids = [struct.pack(">Q", 0x0106_0000 + port) for port in PORTS]
    return next((n for n, each in enumerate(ids) if any(each in f.data for f in frames[:8])), 0)


def _dialogue(frames: Any) -> tuple[bytes, list[bytes]]:
    """The first private data and the messages of a RoCE capture, as if of one connection."""
    private, client, reading = b"", None, None
    steps: list[bytes] = []
    for frame in filter(bth_at, frames):
        packet = frame.data[bth_at(frame) :]
        opcode, body = packet[0], packet[12 : -4 - (packet[1] >> 4 & 3)]
        client = client or hosts(frame)[0]
        side = CLIENT if hosts(frame)[0] == client else SERVER
        if opcode == DATAGRAM and body[24:26] == REQUEST:
            private = private or body[208:]
        elif opcode in SEND_STARTS:
            steps.append(bytes([SEND << 1 | side]) + body[SEND_STARTS[opcode] :])
        elif opcode in SEND_RESTS and steps:
            steps[-1] += body[SEND_RESTS[opcode] :]
        elif opcode in TRANSFERS:
            reading = len(steps) if TRANSFERS[opcode] == READ else reading
            steps.append(bytes([TRANSFERS[opcode] << 1 | side]) + body[:400])
        elif opcode in READ_STARTS and reading is not None:
            steps[reading], reading = steps[reading] + body[4:], None
    return private, steps
