"""A stretch's sums, as shares of its time and as rates."""

from rdmatop.model.clock import SECOND
from rdmatop.model.stretch import Load, Stretch

SMALL_BYTES = 32768  # below this, a call costs more than its data on any RDMA fabric
FULL = 0.8  # of a link or a window: the rest is headers and turning around
MOSTLY = 0.7


class Figures:
    """The shares add up to 1. Time with calls in flight is divided as the calls' own time is."""

    def __init__(self, stretch: Stretch, private: bool) -> None:
        self.stretch = stretch
        self.private = private  # its "calls" are the messages of a protocol that is not decoded
        self.noun = "message" if private else "call"
        budget = stretch.budget
        self.duration_ns = stretch.duration_ns()
        self.idle_ns = min(self.duration_ns, max(0, stretch.idle_ns))
        self.idle = self.idle_ns / self.duration_ns
        self.call_ns = max(1, sum(budget.parts().values()) + stretch.near_ns + stretch.backlog_ns)
        self.travel = self.share(budget.round_trip + stretch.near_ns)
        self.queue = self.share(budget.queue + stretch.backlog_ns)
        self.transfer = self.share(budget.transfer)
        self.server = self.share(budget.server())
        self.flow_control = self.share(budget.flow_control)
        self.recovery = self.share(budget.recovery)
        self.network = self.travel + self.queue + self.transfer
        self.depth = max(1.0, self.call_ns / max(1, self.duration_ns - self.idle_ns))
        self.rtt_ns = self.each(stretch.far_ns + stretch.near_ns)
        self.latency_ns = self.each(self.call_ns)
        self.data_calls = stretch.size.count
        self.data_bytes = stretch.up.data_bytes + stretch.down.data_bytes
        self.io_bytes = round(stretch.size.mean())
        self.writing = stretch.up.own_bytes > stretch.down.own_bytes
        self.load = stretch.up if self.writing else stretch.down
        self.sequential = stretch.sequential >= MOSTLY * stretch.placed > 0

    def share(self, call_ns: int) -> float:
        return (1 - self.idle) * call_ns / self.call_ns

    def each(self, total_ns: int) -> int:
        return total_ns // self.stretch.calls

    def largest(self) -> float:
        parts = (self.travel, self.queue, self.transfer, self.server)
        return max(*parts, self.idle, self.flow_control, self.recovery)

    def bps(self, size: int) -> float:
        return 8 * size * SECOND / self.duration_ns

    def busy(self, load: Load) -> float:
        return min(1.0, load.busy_ns / self.duration_ns)

    def flowing_bps(self) -> float:
        """The rate of its own data while any is on the way, which the pauses do not lower."""
        return self.bps(self.load.own_bytes) / max(0.5, self.busy(self.load))

    def passing(self, load: Load) -> float:
        return min(1.0, load.passing_ns / self.duration_ns)

    def working(self) -> tuple[int, int]:
        """From the first call that moves data to the last, without the mount around them."""
        stretch = self.stretch
        if not self.data_calls:
            return stretch.start_ns, stretch.end_ns
        return stretch.data_start_ns, stretch.data_end_ns

    def bytes_per_s(self) -> float:
        start_ns, end_ns = self.working()
        return self.data_bytes * SECOND / max(1, end_ns - start_ns)

    def calls_per_s(self) -> float:
        return self.stretch.calls * SECOND / self.duration_ns

    def connections(self) -> float:
        """How many connections would carry the calls, if each took as many as the busiest."""
        counts = self.stretch.connections.values()
        return sum(counts) / max(counts) if counts else 1.0


def train_bps(load: Load) -> float:
    """The rate within messages: that of the narrowest link before the capture point, or 0."""
    return 8 * load.train_bytes * SECOND / load.train_ns if load.train_ns else 0.0
