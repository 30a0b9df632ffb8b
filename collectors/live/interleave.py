"""Puts the frames of several devices in time order."""

from collections.abc import Iterator

from rdmatop.model.block import BLOCK_BYTES, Block, BlockBuilder

MAX_HELD_BYTES = 64 * 1024 * 1024


class Interleaver:
    def __init__(self) -> None:
        self._held: list[tuple[int, bytes, int, int]] = []  # time, frame, wire length, link type
        self._bytes = 0
        self._released_ns = 0

    def add(self, block: Block) -> None:
        frames = map(block.frame, range(len(block.starts)))
        self._held += zip(block.times, frames, block.wire_lengths, block.link_types, strict=True)
        self._bytes += sum(block.ends) - sum(block.starts)

    def release(self, horizon_ns: int | None) -> Iterator[Block]:
        """The frames up to `horizon_ns`; all of them if that is None, or if too many wait."""
        if self._bytes > MAX_HELD_BYTES:
            horizon_ns = None
        if horizon_ns is not None:
            if horizon_ns <= self._released_ns:
                return
            self._released_ns = horizon_ns
        held = sorted(self._held, key=lambda packet: packet[0])
        due = [packet for packet in held if horizon_ns is None or packet[0] <= horizon_ns]
        self._held = held[len(due) :]
        builder = BlockBuilder()
        for time_ns, frame, wire_length, link_type in due:
            self._bytes -= len(frame)
            builder.add(frame, wire_length, time_ns, link_type)
            if builder.size >= BLOCK_BYTES:
                yield builder.take()
        if builder.block.starts:
            yield builder.take()
