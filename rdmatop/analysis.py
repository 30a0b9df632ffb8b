"""One source feeding one engine. The screen and every headless output run this."""

from collections.abc import Iterator

from rdmatop.collectors.source import Source, SourceError
from rdmatop.engine.engine import Engine
from rdmatop.engine.sink import Sink
from rdmatop.history.history import History
from rdmatop.model.block import Block
from rdmatop.model.events import Event


class Analysis:
    def __init__(self, source: Source, sink: Sink, files: list[str]) -> None:
        self.source = source
        self.sink = sink
        self.engine = Engine(sink)
        self.facts = self.engine.facts
        self.facts.files = files
        self.error = ""
        self.finished = False

    def events(self) -> Iterator[Event]:
        """The source's events. Its failure ends them, and loses nothing already read."""
        try:
            yield from self.source.events()
        except SourceError as error:
            self.error = str(error)

    def handle(self, event: Event) -> None:
        if isinstance(event, Block) and isinstance(self.sink, History):
            self.sink.add_block(event)
        self.engine.handle(event)

    def finish(self) -> None:
        self.engine.finish()
        self.finished = True

    def run(self) -> None:
        for event in self.events():
            self.handle(event)
        self.finish()
