"""Keeps the clocks of live capture points matched, from the packets that two of them see."""

from collections import deque
from typing import Final

from rdmatop.merge.skew import MIN_SAMPLES, Sighting, estimate, packets
from rdmatop.model.block import Block
from rdmatop.model.clock import SECOND
from rdmatop.wire.fingerprint import fingerprint

SAMPLED: Final = 200  # packets from the start of each second, once a clock is matched
MAX_REMEMBERED: Final = 100_000
MAX_SAMPLES: Final = 400  # of one pair of points
FRESH_NS: Final = 10 * SECOND  # older ones have drifted
PLAUSIBLE_NS: Final = 5 * SECOND  # between two sightings, given what the hosts said of the time


class Clocks:
    """The first point's clock is the timeline. A time of another, plus its shift, is on that."""

    def __init__(self, shifts: list[int]) -> None:
        self.shifts = shifts
        self.partners: list[list[int]] = [[] for _ in shifts]
        self._seen: list[dict[int, Sighting | None]] = [{} for _ in shifts]  # None: repeated
        self._taken = [(0, 0) for _ in shifts]  # a second, and how many packets of it
        self._samples: dict[tuple[int, int], deque[Sighting]] = {}
        self._fresh: set[tuple[int, int]] = set()
        self._aheads: dict[tuple[int, int], int] = {}

    def sample(self, point: int, block: Block) -> None:
        seen = self._seen[point]
        for packet in packets(iter([self._part(point, block)]), MAX_REMEMBERED):
            key, sighting = fingerprint(packet), Sighting(point, packet)
            repeated, seen[key] = key in seen, None if key in seen else sighting
            if len(seen) > MAX_REMEMBERED:
                self._seen[point] = seen = dict(list(seen.items())[MAX_REMEMBERED // 2 :])
            for other, theirs in enumerate(self._seen):
                if other != point and not repeated and (twin := theirs.get(key)) is not None:
                    self._pair(*sorted((sighting, twin), key=lambda each: each.file))

    def match(self) -> list[tuple[int, int, int]]:
        """Move the shifts. Returns each pair matched anew, and how far the second is ahead."""
        new = []
        for low, high in sorted(self._fresh):
            samples = list(self._samples[low, high])
            recent = [each for each in samples if samples[-1].time_ns - each.time_ns < FRESH_NS]
            known = (low, high) in self._aheads
            # One direction alone would add its flight time to what both had settled.
            if len(recent) < MIN_SAMPLES or (known and len({each.way for each in recent}) < 2):
                continue
            if (ahead := estimate(recent, high)) is not None:
                self._aheads[low, high] = ahead
                if not known:
                    self.partners[low].append(high)
                    self.partners[high].append(low)
                    new.append((low, high, ahead))
        self._fresh.clear()
        self._place()
        return new

    def _place(self) -> None:
        placed: list[int] = []
        for root in range(len(self.shifts)):
            reached = [] if root in placed else [root]
            for point in reached:
                placed.append(point)
                for other in self.partners[point]:
                    if other not in reached:
                        reached.append(other)
                        ahead = self._aheads[min(point, other), max(point, other)]
                        self.shifts[other] = self.shifts[point] + (
                            -ahead if point < other else ahead
                        )

    def _pair(self, low: Sighting, high: Sighting) -> None:
        apart_ns = high.time_ns + self.shifts[high.file] - low.time_ns - self.shifts[low.file]
        if abs(apart_ns) < PLAUSIBLE_NS:
            low.elsewhere[high.file] = high.time_ns
            pair = (low.file, high.file)
            self._samples.setdefault(pair, deque(maxlen=MAX_SAMPLES)).append(low)
            self._fresh.add(pair)

    def _part(self, point: int, block: Block) -> Block:
        """All of it while any clock is unmatched, and then what every point also takes."""
        if all(self.partners):
            part, (second, taken) = Block(block.data), self._taken[point]
            for at, time_ns in enumerate(block.times):
                if (now := (time_ns + self.shifts[point]) // SECOND) != second:
                    second, taken = now, 0
                if (taken := taken + 1) <= SAMPLED:
                    start, end = block.starts[at], block.ends[at]
                    part.add(start, end, block.wire_lengths[at], time_ns, block.link_types[at])
            self._taken[point] = second, taken
            return part
        return block
