"""--count and --duration for files."""

from collections.abc import Iterator

from rdmatop.collectors.source import Source
from rdmatop.model.block import Block
from rdmatop.model.events import Event, Tick


class Excerpt(Source):
    """The start of a capture file. Live sources stop by themselves."""

    def __init__(self, source: Source, count: int | None, duration_ns: int | None) -> None:
        self.name = source.name
        self._source = source
        self._count = count
        self._duration_ns = duration_ns

    def open(self) -> None:
        self._source.open()

    def close(self) -> None:
        self._source.close()

    def progress(self) -> float | None:
        return self._source.progress()

    def events(self) -> Iterator[Event]:
        left, end_ns = self._count, None
        for event in self._source.events():
            if isinstance(event, Tick) and end_ns is not None and event.time_ns > end_ns:
                return
            if not isinstance(event, Block):
                yield event
                continue
            keep = len(event.starts) if left is None else min(left, len(event.starts))
            if self._duration_ns is not None:
                end_ns = event.times[0] + self._duration_ns if end_ns is None else end_ns
                keep = next((n for n in range(keep) if event.times[n] > end_ns), keep)
            left = None if left is None else left - keep
            if keep:
                yield event.head(keep)
            if keep < len(event.starts) or left == 0:
                return
