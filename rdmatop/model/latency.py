"""Latency percentiles in bounded memory."""

from math import ceil
from typing import Final

EXACT_VALUES: Final = 1024
KEPT_BITS: Final = 8  # so a rounded value is within 0.4%


class Latencies:
    """Exact up to EXACT_VALUES distinct samples, and a logarithmic histogram from there on."""

    def __init__(self) -> None:
        self.count = 0
        self.total = 0
        self.lowest = 0
        self.highest = 0
        self._counts: dict[int, int] = {}
        self._zeros = 0
        self._rounded = False

    def add(self, ns: int) -> None:
        if not self.count or ns < self.lowest:
            self.lowest = ns
        if ns > self.highest:
            self.highest = ns
        self.count += 1
        if not ns:  # as most phases of most calls are
            self._zeros += 1
            return
        self.total += ns
        key = _bucket(ns) if self._rounded else ns
        self._counts[key] = self._counts.get(key, 0) + 1
        if not self._rounded and len(self._counts) > EXACT_VALUES:
            exact, self._counts, self._rounded = self._counts, {}, True
            for value, count in exact.items():
                self._counts[_bucket(value)] = self._counts.get(_bucket(value), 0) + count

    def percentile(self, percent: int) -> int | None:
        """By nearest rank."""
        rank = ceil(self.count * percent / 100) - self._zeros
        if self.count and (rank <= 0 or percent == 100):
            return self.highest if percent == 100 else 0
        for value in sorted(self._counts):
            rank -= self._counts[value]
            if rank <= 0:
                return max(self.lowest, min(value, self.highest))
        return None


def _bucket(ns: int) -> int:
    shift = ns.bit_length() - KEPT_BITS
    return (ns >> shift << shift) + (1 << shift - 1) if shift > 0 else ns


class Timings:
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
