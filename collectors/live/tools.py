"""Capture with tcpdump or ibdump, run by a shell here or on another host."""

import re
import time

from rdmatop.collectors.live import filters
from rdmatop.collectors.live.options import LiveOptions
from rdmatop.collectors.live.output import ToolOutput
from rdmatop.collectors.live.shell import Shell
from rdmatop.collectors.live.ways import Way
from rdmatop.model.clock import SECOND

BUFFER_KIB = 65536
START_SECONDS = 30
# ibdump says nothing when it works, so it is trusted once it has lived this long.
IBDUMP_START_SECONDS = 1.5
# The kernel gathers packets for tcpdump for up to a second. --immediate-mode would end that,
# but leaves room for only about a thousand packets.
HOLD_SECONDS = 1.2
LATE_NS = 2 * SECOND
QUIET_SECONDS = 0.3
ROUTINE = re.compile(r"listening on|packets? (captured|received|dropped)|data link type|^Captured")


class ToolShell(Shell):
    _way: Way | None = None
    _listening = False
    _halt_at: float | None = None
    _quiet_since: tuple[float, int] | None = None

    def capture(self, way: Way, options: LiveOptions, exclusion: str = "") -> str:
        """Start capturing, or return why not. `exclusion` is a filter for our own connections."""
        if not self.has(way.tool):
            return "not installed"
        self.guard()
        self._way, self._listening = way, False
        expression = filters.choose(options.bpf, way.link_type, way.iwarp, options.skip_data)
        if way.tool == "ibdump":
            device, _, port = way.device.rpartition(":")
            sieve = filters.Sieve(expression, options.snaplen)
            self.start_job(sieve, "stream", "ibdump", "-d", device, "-i", port, "-w", "-")
        else:
            if exclusion and way.filters_on_host:
                expression = exclusion + (f" and ({expression})" if expression else "")
            sizes = ["-B", str(BUFFER_KIB), "-s", str(options.snaplen or 0)]
            command = ["tcpdump", "-i", way.device, "-n", "-U", *sizes, "-w", "-", "--", expression]
            self.start_job(filters.Sieve("", None), "stream", *command)
        self.wait_for(
            lambda: self._listening or self.output is None or self.output.began,
            IBDUMP_START_SECONDS if way.tool == "ibdump" else START_SECONDS,
            self.stop_requested,
        )
        if self.ended or self.output is None:
            return self.error or self._last_words()
        self.carries_packets = True
        return ""

    def stop(self) -> None:
        if self.output is None or self._way is None:
            self.hang_up()
        elif not self.stopping:
            self.stopping = True
            self._halt_at = time.monotonic() + (0 if self._way.verbs else HOLD_SECONDS)

    def on_line(self, line: str) -> None:
        super().on_line(line)
        self._listening = self._listening or "listening on" in line
        dropped = re.search(r"\b([0-9]{1,18}) packets? dropped by kernel", line)
        if dropped and self._way and not self._way.verbs:
            self.drops = int(dropped[1])

    def on_round(self, quiet: bool) -> None:
        super().on_round(quiet)
        now = time.monotonic()
        if self._halt_at is not None and now >= self._halt_at:
            self._halt_at = None
            self.halt()
        # Packets can queue behind the host's clock, so it counts only once none have followed it.
        if not quiet:
            self._quiet_since = None
        elif self._quiet_since is None:
            self._quiet_since = now, self.host_time_ns()
        elif now - self._quiet_since[0] >= QUIET_SECONDS:
            self.advance(self._quiet_since[1] - LATE_NS)
            self._quiet_since = None

    def host_time_ns(self) -> int:
        return time.time_ns()

    def on_job_end(self, output: ToolOutput) -> None:
        if output.damage:
            self.said.append(output.damage)
        if self.stopping:
            self.hang_up()
        elif self.carries_packets:
            # A tool that someone stopped exits with 0, or with 128 and the signal's number.
            self.transient = self.status.isdecimal() and 0 < int(self.status) < 128
            self.fail(f"{self._way} ended: {self._last_words()}")

    def _last_words(self) -> str:
        assert self._way is not None
        words = [line for line in self.said if not ROUTINE.search(line)][-2:]
        text = " ".join(words).removeprefix("tcpdump: ").removeprefix(f"{self._way.device}: ")
        return text or f"exit status {self.status}"
