"""Traffic and latency over time, in bounded memory."""

from typing import Final

from mypy_extensions import i64, mypyc_attr

MAX_INTERVALS: Final = 512
FINEST_NS: Final = 1000
SECOND_NS: Final = 1_000_000_000
RECENT_SECONDS: Final = 300


@mypyc_attr(acyclic=True)
class Interval:
    def __init__(self) -> None:
        self.bytes: i64 = 0
        self.calls = 0  # answered in it
        self.latency_ns = 0  # their sum
        self.slowest_ns = 0

    def add_call(self, latency_ns: int) -> None:
        self.calls += 1
        self.latency_ns += latency_ns
        if latency_ns > self.slowest_ns:
            self.slowest_ns = latency_ns

    def absorb(self, other: "Interval") -> None:
        self.bytes += other.bytes
        self.calls += other.calls
        self.latency_ns += other.latency_ns
        self.slowest_ns = max(self.slowest_ns, other.slowest_ns)


class Activity:
    """Equal intervals from the first packet on. They double in width when there are too many."""

    def __init__(self) -> None:
        self.start_ns = -1
        self.width_ns = FINEST_NS
        self.intervals: dict[int, Interval] = {}  # those in which something happened
        self.seconds: dict[int, Interval] = {}  # the latest of a live capture, by epoch second
        self._second = Interval()
        self._current = Interval()
        self._from_ns: i64 = 0
        self._until_ns: i64 = 0

    def add_bytes(self, time_ns: i64, size: i64) -> None:
        if not self._from_ns <= time_ns < self._until_ns:
            self._move(time_ns)
        self._current.bytes += size
        self._second.bytes += size

    def interval_end(self, time_ns: i64) -> i64:
        """Of the interval in use; or 0 if this time is before it."""
        return self._until_ns if time_ns >= self._from_ns else i64(0)

    def add_call(self, time_ns: i64, latency_ns: int) -> None:
        if not self._from_ns <= time_ns < self._until_ns:
            self._move(time_ns)
        self._current.add_call(latency_ns)
        self._second.add_call(latency_ns)

    def watch(self, time_ns: int) -> None:
        """A live source has delivered everything up to this time."""
        second = time_ns // SECOND_NS
        if second not in self.seconds:
            if self.seconds:
                self._second = Interval()
            self.seconds[second] = self._second
            if len(self.seconds) > RECENT_SECONDS:
                del self.seconds[next(iter(self.seconds))]

    def _move(self, time_ns: int) -> None:
        if self.start_ns < 0:
            self.start_ns = time_ns
        while time_ns - self.start_ns >= MAX_INTERVALS * self.width_ns:
            self._widen()
        index = max(0, time_ns - self.start_ns) // self.width_ns
        if index not in self.intervals:
            self.intervals[index] = Interval()
        self._current = self.intervals[index]
        self._from_ns = self.start_ns + index * self.width_ns
        self._until_ns = min(self.start_ns + (index + 1) * self.width_ns, (1 << 63) - 1)

    def _widen(self) -> None:
        narrow, self.intervals = self.intervals, {}
        self.width_ns *= 2
        for index, interval in narrow.items():
            if index // 2 in self.intervals:
                self.intervals[index // 2].absorb(interval)
            else:
                self.intervals[index // 2] = interval
