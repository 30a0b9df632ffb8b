"""Latency percentiles in bounded memory."""

from collections import Counter
from math import ceil
from typing import Final

from rdmatop.model.state import State

EXACT_VALUES: Final = 1024
STEPS: Final = 128  # to each doubling, so a rounded value is within 0.4%
KEPT_BITS: Final = 8


class Latencies(State):
    """Exact up to EXACT_VALUES samples, and a logarithmic histogram from there on."""

    def __init__(self) -> None:
        self.count = 0
        self.total = 0
        self.lowest = 0
        self.highest = 0
        self._zeros = 0  # as most phases of most calls are
        self._samples: list[int] = []
        self._buckets: list[int] = []

    def add(self, ns: int) -> None:
        if not self.count or ns < self.lowest:
            self.lowest = ns
        if ns > self.highest:
            self.highest = ns
        self.count += 1
        self.total += ns
        if not ns:
            self._zeros += 1
        elif self._buckets:
            self._count(ns)
        else:
            self._samples.append(ns)
            if len(self._samples) > EXACT_VALUES:
                while self._samples:
                    self._count(self._samples.pop())

    def percentile(self, percent: int) -> int | None:
        """By nearest rank."""
        if not self.count:
            return None
        rank = ceil(self.count * percent / 100) - self._zeros
        if rank <= 0:
            return 0
        if self._samples:
            return sorted(self._samples)[rank - 1]
        for index, count in enumerate(self._buckets if percent < 100 else []):
            rank -= count
            if rank <= 0:
                return self._middle(index)
        return self.highest

    def spread(self) -> list[tuple[int, int]]:
        """Each latency, exact or rounded, and how often it came. The shortest is first."""
        counts = Counter(self._samples)
        for index, count in enumerate(self._buckets):
            if count:
                counts[self._middle(index)] += count
        if self._zeros:
            counts[0] += self._zeros
        return sorted(counts.items())

    def _middle(self, index: int) -> int:
        shift = max(0, index // STEPS - 1)
        middle = (index - shift * STEPS << shift) + (1 << shift >> 1)
        return max(self.lowest, min(middle, self.highest))

    def _count(self, ns: int) -> None:
        shift = max(0, ns.bit_length() - KEPT_BITS)
        index = shift * STEPS + (ns >> shift)
        if index >= len(self._buckets):
            self._buckets += [0] * (index + 1 - len(self._buckets))
        self._buckets[index] += 1


class Timings(State):
    """The latencies of answered calls, and the three phases that they add up from."""

    def __init__(self) -> None:
        self.latency = Latencies()
        self.transfer = Latencies()
        self.server = Latencies()
        self.recovery = Latencies()

    def add(self, latency_ns: int, transfer_ns: int, recovery_ns: int) -> None:
        self.latency.add(latency_ns)
        self.transfer.add(transfer_ns)
        self.server.add(latency_ns - transfer_ns - recovery_ns)
        self.recovery.add(recovery_ns)

    def phases(self) -> dict[str, Latencies]:
        return {"transfer": self.transfer, "server": self.server, "recovery": self.recovery}
