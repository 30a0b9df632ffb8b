"""One source feeding one engine. The screen and every headless output run this."""

from collections.abc import Iterator

from rdmatop.collectors.source import Source, SourceError
from rdmatop.engine.engine import Engine
from rdmatop.engine.sink import Sink
from rdmatop.model.events import Event
from rdmatop.model.finding import Severity
from rdmatop.trigger import Trigger


class Analysis:
    def __init__(
        self, source: Source, sink: Sink, files: list[str], save_on: Severity | None = None
    ) -> None:
        self.source = source
        self.sink = sink
        self.engine = Engine(sink)
        self.facts = self.engine.facts
        self.facts.files = files
        self.error = ""
        self.finished = False
        self._trigger = Trigger(source, save_on) if save_on else None

    def events(self) -> Iterator[Event]:
        """The source's events. Its failure ends them, and loses nothing already read."""
        try:
            yield from self.source.events()
        except SourceError as error:
            self.error = str(error)

    def handle(self, event: Event) -> None:
        self.engine.handle(event)
        if self._trigger is not None:
            self._trigger.check(self.facts)

    def finish(self) -> None:
        self.engine.finish()
        for notice in self._trigger.conclude(self.facts) if self._trigger else []:
            self.engine.handle(notice)
        self.finished = True

    def run(self) -> None:
        for event in self.events():
            self.handle(event)
        self.finish()
