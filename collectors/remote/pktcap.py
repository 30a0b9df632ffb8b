"""Capture with ESX's pktcap-uw: as a stream, or as a series of files that are pulled."""

import re

from rdmatop.collectors.live import filters
from rdmatop.collectors.live.options import LiveOptions
from rdmatop.collectors.live.output import ToolOutput
from rdmatop.collectors.remote.ssh import SshShell
from rdmatop.collectors.source import SourceError
from rdmatop.model.block import Block
from rdmatop.model.clock import SECOND
from rdmatop.model.events import Gap, Notice
from rdmatop.model.units import one_line

MAX_FILE_BYTES = 32 * 1024 * 1024
BLIND_FILE_BYTES = 8 * 1024 * 1024  # when the free space is unknown
MIN_FILE_BYTES = 256 * 1024
FILE_HEADER_BYTES = 1024
RECORD_BYTES = 64  # besides the frame, in either file format
LARGEST_FRAME = 4096 + 128  # RoCE's largest payload, and all headers
MIN_SNAPLEN = 24
PULL_SECONDS = 3
START_SECONDS = 1.5
DROPS = re.compile(r"\bdrop: ([0-9]{1,18})|\bdropped ([0-9]{1,18}) packet")
ROUTINE = re.compile(r"^(Dumped |Done|Destroying|Join with|Dump: .*err: [0-9]+$)")


def file_budget(vdf: list[str], df: list[str]) -> int:
    """A quarter of what /tmp has free, given what `vdf -h` and `df -Pk /tmp` printed."""
    free = None
    if match := re.search(r"^tmp +\S+ +\S+ +([0-9]+)([BKMG]) ", "\n".join(vdf), re.MULTILINE):
        free = int(match[1]) * 1024 ** "BKMG".index(match[2])
    elif len(df) == 2 and (match := re.search(r" ([0-9]+) +[0-9]+% ", df[1])):
        free = int(match[1]) * 1024
    return BLIND_FILE_BYTES if free is None else min(MAX_FILE_BYTES, free // 4)


class EsxShell(SshShell):
    """The stream may sit in pktcap-uw's buffer for any time, so only packets move its horizon."""

    login_hint = " (ESX refuses Ed25519 keys in FIPS mode: use RSA or ECDSA)"
    pulling = False

    def prepare(self, device: str, uplink: str, options: LiveOptions) -> None:
        """All that can be done before the sniffer is switched on."""
        self._device, self._uplink, self._options = device, uplink, options
        self._sieve = filters.Sieve(" ".join((options.bpf or "").split()), options.snaplen)
        self._folder = f"/tmp/rdmatop.{self.tag[1:]}"
        self._budget = file_budget(self.ask("vdf", "-h")[1], self.ask("df", "-Pk", "/tmp")[1])
        self._frames = self._earlier_drops = self._last_ns = self._limit = 0
        self._paused_ns: int | None = None
        self._switched = False
        if options.count:
            self._check_room()
        if self.ask(self._folder, through="workspace")[0]:
            raise SourceError(f"{self.label}: cannot make a folder in /tmp; free some space there")
        self.guard()

    def switch_on(self) -> None:
        self._switched = True
        status, lines = self.ask(self._device, through="sniffer_on")
        if status:
            words = one_line(" ".join(lines))
            raise SourceError(f"{self.label}: cannot switch on {self._device}'s sniffer: {words}")

    def capture(self) -> None:
        self.carries_packets = True
        if self._options.count:
            self._pull()
        else:
            size = ["-s", str(self._snaplen() or 0)]
            self.start_job(self._sieve, "stream", *self._command(*size, "-o", "-"))
        # Most refusals come at once, and are better told before the screen starts.
        self.wait_for(lambda: self.output and self.output.began, START_SECONDS, self.stop_requested)
        if self.error and not self._frames:
            self.close()
            raise SourceError(f"{self.label}: {self.error}")

    def stop(self) -> None:
        if self.output is None:
            self.hang_up()
        elif not self.stopping:
            self.stopping = True
            self.halt()

    def add_frames(self, block: Block) -> None:
        super().add_frames(block)
        self._frames += len(block.starts)
        self._last_ns = max([self._last_ns, *block.times[-1:]])

    def on_line(self, line: str) -> None:
        super().on_line(line)
        # It counts its own drops but not the adapter's, so a zero proves nothing.
        for match in DROPS.finditer(line):
            if count := int(match[1] or match[2]):
                self.drops = max(self.drops or 0, self._earlier_drops + count)

    def on_report(self, kind: str, text: str) -> None:
        super().on_report(kind, text)
        if kind == "paused":
            self._paused_ns = self.clock_ns
        elif kind == "began" and self._paused_ns is not None:
            start_ns = self._paused_ns
            self.events.append(Gap(start_ns, max(start_ns, self.now_ns), "between two pulls"))
        elif kind == "finished" and text != "1":
            self._add_error("the sniffer could not be switched off")

    def on_job_end(self, output: ToolOutput) -> None:
        self._earlier_drops = self.drops or 0
        if self.pulling and self._paused_ns is not None:
            # A pull that reached its packet limit stopped at its last packet.
            full = output.frames >= self._limit and self._last_ns
            self._paused_ns = self._last_ns if full else max(self._last_ns, self._paused_ns)
            self.advance(self._paused_ns - (0 if full else SECOND))
        count = self._options.count
        if self.stopping or (count and self._frames >= count):
            self.hang_up()
        elif not self.pulling:
            text = f"{self.label}: streaming failed ({self._last_words(output)})"
            self.events.append(Notice("pulling", f"{text}, so files are pulled, with gaps between"))
            self._paused_ns = self._last_ns or None
            self._pull()
        elif self.status == "halted" or output.frames:
            self._pull()
        else:
            self.fail(f"pktcap-uw failed: {self._last_words(output)}")

    def on_end(self) -> None:
        super().on_end()
        if self.carries_packets and self._switched and not self.finished:
            self._add_error("the host switches the sniffer off by itself, within about a minute")

    def _add_error(self, problem: str) -> None:
        remedy = f"to be sure, run `esxcli rdma device sniffer set -e 0 -d {self._device}` there"
        self.error = "; ".join(filter(None, [self.error, problem, remedy]))

    def _check_room(self) -> None:
        if self._budget < MIN_FILE_BYTES:
            raise SourceError("the host's /tmp has under 1 MiB free for a capture file")

    def _pull(self) -> None:
        self._check_room()
        self.pulling = True
        snaplen, count = self._snaplen(), self._options.count
        largest = RECORD_BYTES + min(snaplen or LARGEST_FRAME, LARGEST_FRAME)
        self._limit = (self._budget - FILE_HEADER_BYTES) // largest
        # Our filter may discard any share of a pull, so then the count cannot bound it.
        exact = count and not self._options.bpf
        if count and exact:
            self._limit = min(self._limit, count - self._frames)
        size = ["-s", str(snaplen)] if snaplen else []
        command = self._command("-c", str(self._limit), *size, "-o", f"{self._folder}/capture.pcap")
        seconds = 0 if exact else PULL_SECONDS
        self.start_job(self._sieve, "pull", str(seconds), str(self._budget), *command)

    def _snaplen(self) -> int | None:
        return max(self._options.snaplen, MIN_SNAPLEN) if self._options.snaplen else None

    def _command(self, *words: str) -> list[str]:
        point = ["--capture", "RDMASniffer", "--uplink", self._uplink]
        return ["pktcap-uw", *point, *words, "--dstudpport", "4791"]

    def _last_words(self, output: ToolOutput) -> str:
        words = [line for line in self.said if not ROUTINE.match(line)]
        errors = [line for line in words if "error" in line.lower()]
        chatter = one_line(output.chatter.decode(errors="replace"))
        said = (errors or words or [chatter])[-1]
        return output.damage or said or f"exit status {self.status}"
