"""Follows pause frames, and what switches say in LLDP about lossless priorities."""

from typing import Final

from rdmatop.model.state import State
from rdmatop.wire import dcb
from rdmatop.wire.packet import Packet

MAX_SENDERS: Final = 1024
MAX_RUNS: Final = 64
# A pause lasts longest on the slowest link, so runs are joined as if on the slowest in use.
SLOWEST_GBPS: Final = 10.0
KEPT_RUN_NS: Final = 10_000_000


class Run(State):
    """Pause frames, each sent before the one before it ran out."""

    def __init__(self, frame: int, time_ns: int) -> None:
        self.first_frame = self.last_frame = frame
        self.start_ns = self.last_ns = self.end_ns = time_ns
        self.frames = 0
        self.quanta = 0
        self.unbroken_gbps = float("inf")  # on a faster link it would have had breaks


class Pauser(State):
    """One sender's pauses of one priority."""

    def __init__(self) -> None:
        self.runs: list[Run] = []
        self.earlier_ns = 0  # paused in runs that are no longer kept

    def add(self, quanta: int, gbps: float, frame: int, time_ns: int) -> None:
        run = self.runs[-1] if self.runs else None
        if run is None or not run.start_ns <= time_ns <= run.end_ns or not run.quanta:
            if not quanta:
                return
            if run is not None and run.end_ns - run.start_ns < KEPT_RUN_NS:
                self._forget(-1)
            elif len(self.runs) >= MAX_RUNS:
                self._forget(0)
            run = Run(frame, time_ns)
            self.runs.append(run)
        elif time_ns > run.last_ns and quanta:
            bits = run.quanta * dcb.QUANTUM_BITS
            run.unbroken_gbps = min(run.unbroken_gbps, bits / (time_ns - run.last_ns))
        run.frames += 1
        run.last_frame, run.last_ns, run.quanta = frame, time_ns, quanta
        run.end_ns = time_ns + int(quanta * dcb.QUANTUM_BITS / gbps)

    def paused_ns(self) -> int:
        return self.earlier_ns + sum(run.end_ns - run.start_ns for run in self.runs)

    def _forget(self, index: int) -> None:
        run = self.runs.pop(index)
        self.earlier_ns += run.end_ns - run.start_ns


class EthernetFacts(State):
    def __init__(self) -> None:
        self.gbps = 0.0  # the link's rate, where a host says
        self.pausers: dict[tuple[bytes, int], Pauser] = {}  # by MAC address and priority
        self.lossless: list[int] | None = None  # every priority that any LLDP frame named
        self.lossless_frame = 0

    def receive(self, packet: Packet) -> bool:
        """Returns False if there is no room for another sender."""
        data, at, end = packet.data, packet.header, packet.end
        if packet.protocol == dcb.ETHERTYPE_LLDP:
            priorities = dcb.lossless_priorities(data, at, end)
            if priorities is not None:
                self.lossless = sorted({*(self.lossless or []), *priorities})
                self.lossless_frame = self.lossless_frame or packet.frame
            return True
        sender = packet.source.to_bytes(6, "big")
        for priority, quanta in dcb.pauses(data, at, end):
            if (sender, priority) not in self.pausers and len(self.pausers) >= MAX_SENDERS:
                return False
            pauser = self.pausers.setdefault((sender, priority), Pauser())
            pauser.add(quanta, self.gbps or SLOWEST_GBPS, packet.frame, packet.time_ns)
        return True
