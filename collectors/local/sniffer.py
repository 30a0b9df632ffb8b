"""A child process that captures with pcapy and writes pcapng to standard output.

Alone in its interpreter it never waits for the engine's lock, and what libpcap and libibverbs
print cannot reach the screen.
"""

import select
import sys
import time
from typing import Any, Final

from rdmatop.collectors.live import filters
from rdmatop.collectors.live.options import MAX_SNAPLEN
from rdmatop.collectors.local import libpcap
from rdmatop.collectors.recording.writer import PcapngWriter
from rdmatop.model.events import Drops, Tick

BUFFER_BYTES: Final = 64 * 1024 * 1024
BATCH: Final = 512
HOLD_MS: Final = 10  # how long the kernel may keep a packet to gather others
LATE_NS: Final = 250_000_000  # how long it might really take on a busy machine
REPORT_NS: Final = 50_000_000
IDLE_REPORT_NS: Final = 500_000_000  # while no packet comes
LAST_PACKETS_NS: Final = 100_000_000


class Sniffer:
    def __init__(self, pcapy: Any, device: str, verbs: bool, snaplen: int) -> None:
        self._verbs = verbs
        self._handle = handle = pcapy.create(device)
        handle.set_snaplen(snaplen)
        handle.set_promisc(1)  # for mirror ports; the kernel undoes it when the socket closes
        handle.set_timeout(HOLD_MS)
        handle.set_buffer_size(BUFFER_BYTES)
        if (status := handle.activate()) < 0:
            pcapy.open_live(device, snaplen, 1, HOLD_MS)  # unlike activate, it gives the reason
            raise pcapy.PcapError(f"libpcap could not open it (status {status})")
        self._link_type: int = handle.datalink()
        self._writer = PcapngWriter()
        self._pending = [self._writer.header()]
        self._last_ns = 0
        self._dropped = self._last_reading = 0

    def run(self, bpf: str | None, iwarp: bool) -> None:
        handle = self._handle
        # Without a filter, even an empty one, the kernel ignores the snap length.
        handle.setfilter(filters.choose(bpf, self._link_type, iwarp))
        if not self._verbs:
            handle.setnonblock(1)
        watched = [handle.getfd(), sys.stdin.fileno()]
        report_ns, stop_ns, more = 0, 0, False
        while True:
            idle = not stop_ns and report_ns - self._last_ns > IDLE_REPORT_NS
            wait_ns = 0 if more else IDLE_REPORT_NS if idle else REPORT_NS
            ready = select.select(watched, [], [], wait_ns / 1e9)[0]
            now_ns = time.time_ns()
            if sys.stdin.fileno() in ready:
                watched.pop()
                stop_ns = now_ns + LAST_PACKETS_NS
            try:
                # The verbs sniffer blocks unless it has signalled, or its last batch was full.
                if more or watched[0] in ready:
                    more = handle.dispatch(BATCH, self._take) >= BATCH
                last = bool(stop_ns and (self._last_ns if more else now_ns) >= stop_ns)
                if last or abs(now_ns - report_ns) >= REPORT_NS:
                    report_ns = now_ns
                    self._report(None if more else now_ns - LATE_NS)
            finally:
                sys.stdout.buffer.write(b"".join(self._pending))
                sys.stdout.buffer.flush()
                self._pending.clear()
            if last:
                return

    def _take(self, header: Any, frame: bytes) -> None:
        seconds, microseconds = header.getts()
        self._last_ns = time_ns = seconds * 1_000_000_000 + microseconds * 1000
        self._pending.append(self._writer.packet(frame, header.getlen(), time_ns, self._link_type))

    def _report(self, horizon_ns: int | None) -> None:
        if not self._verbs:  # its count is always zero, whatever was lost
            reading = self._handle.stats()[1]
            self._dropped += (reading - self._last_reading) % (1 << 32)
            self._last_reading = reading
            self._pending.append(self._writer.note(Drops(self._dropped)))
        self._pending.append(self._writer.note(Tick(horizon_ns or 0)))


def main(device: str, verbs: bool, bpf: str | None, snaplen: int | None, iwarp: bool) -> None:
    pcapy = libpcap.load()
    try:
        if verbs and device.partition(":")[0] not in pcapy.findalldevs():
            sys.exit("libpcap does not list the device")
        Sniffer(pcapy, device, verbs, snaplen or MAX_SNAPLEN).run(bpf, iwarp)
    except pcapy.PcapError as error:
        sys.exit(str(error).removeprefix(f"{device}: "))
