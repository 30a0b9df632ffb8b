"""The interface that every collector offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from rdmatop.model.events import Event
from rdmatop.model.saved import SavedFile


class SourceError(Exception):
    """The source cannot be read, or read any further. The text is one line that names the cause."""


class Source(ABC):
    """Used in this order: `open`, `events`, and `close` whatever happened before."""

    name: str
    """What the header shows: a file name, or a device and the way it is captured."""

    parts: tuple[str, ...] = ()
    """The names of the live captures that it merges, by the numbers that its blocks give."""

    live = False
    partial = False
    """Reading was ended by --to, --count or --duration, and not by the capture."""

    @abstractmethod
    def open(self) -> None:
        """Get ready, or raise SourceError. It runs before the screen starts, so it may prompt."""

    @abstractmethod
    def events(self) -> Iterator[Event]:
        """Yield what is read. A SourceError comes only after all that could be read."""

    @abstractmethod
    def close(self) -> None:
        """Undo `open`. It is safe to call twice, and after `open` failed."""

    def stop(self) -> None:  # noqa: B027
        """Make a live source's `events` drain and return."""

    def settle(self) -> str:
        """Complete any file that it writes, even while `events` waits. Returns what went wrong."""
        return ""

    def saved(self) -> tuple[SavedFile, ...]:
        """The files in which a ring has left frames for good."""
        return ()

    def progress(self) -> float | None:
        """The share read so far, where the total is known."""
        return None


class Relay(Source):
    """A source that changes or records the events of another."""

    def __init__(self, source: Source) -> None:
        self.name, self.live, self.parts = source.name, source.live, source.parts
        self._source = source

    def open(self) -> None:
        self._source.open()

    def close(self) -> None:
        self._source.close()

    def stop(self) -> None:
        self._source.stop()

    def progress(self) -> float | None:
        return self._source.progress()
