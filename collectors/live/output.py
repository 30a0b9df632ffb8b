"""What one run of a capture tool writes: perhaps some chatter, a capture, and the shell's tag."""

from collections.abc import Iterator

from rdmatop.collectors.live.filters import Sieve
from rdmatop.collectors.pcap import Pcap, is_pcap
from rdmatop.collectors.pcapng import Pcapng, is_pcapng
from rdmatop.collectors.source import SourceError
from rdmatop.collectors.stream import CaptureStream
from rdmatop.model.block import Block

MAX_CHATTER_BYTES = 4096


class ToolOutput:
    def __init__(self, tag: bytes, sieve: Sieve) -> None:
        self.complete = False
        self.damage = ""
        self.chatter = b""
        self._tag, self._sieve = tag, sieve
        self._tail = b""
        self._stream: CaptureStream | None = None

    @property
    def began(self) -> bool:
        return self._stream is not None

    @property
    def frames(self) -> int:
        """Before any filtering here."""
        return self._stream.frames if self._stream else 0

    def feed(self, data: bytes) -> Iterator[Block]:
        # Nothing follows the tag until we start another job, so only the end needs checking.
        self._tail = (self._tail + data[-len(self._tag) :])[-len(self._tag) :]
        if self._tail == self._tag:
            self.complete = True
            data = data[: -len(self._tag)]
        if self.damage:
            return
        if self._stream is None:
            data = self._find_start(data)
        if self._stream is not None:
            try:
                for event in self._stream.feed(data):
                    if isinstance(event, Block):
                        yield self._sieve.apply(event)
            except SourceError as error:
                self.damage = str(error)

    def _find_start(self, data: bytes) -> bytes:
        data = self.chatter + data
        self.chatter = data[:MAX_CHATTER_BYTES]
        for at in range(len(self.chatter)):
            magic = data[at : at + 4]
            if len(magic) == 4 and (is_pcap(magic) or is_pcapng(magic)):
                self._stream = CaptureStream("its output", Pcap() if is_pcap(magic) else Pcapng())
                self.chatter = data[:at]
                return data[at:]
        if len(data) > MAX_CHATTER_BYTES:
            self.damage = "its output is not a capture"
        return b""
