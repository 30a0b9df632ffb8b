"""What each headless output keeps of the calls: only as much as it will print."""

import json
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from rdmatop.analysis import Analysis
from rdmatop.engine.sink import Sink
from rdmatop.model.call import Call, File
from rdmatop.model.payload import Payload
from rdmatop.output import records
from rdmatop.views.scene import Scene

if TYPE_CHECKING:
    from rdmatop.history.history import History
    from rdmatop.output.extract import Extractor


class Outputs(Sink):
    def __init__(self, options: Namespace, live: bool) -> None:
        keeps, extracts = bool(options.show or options.excerpt), options.extract is not None
        super().__init__(wants_detail=keeps, wants_data=extracts)
        self._options = options
        self.history: History | None = None
        self._extractor: Extractor | None = None
        if keeps:
            from rdmatop.history import history

            self.history = history.History(live)
        if extracts:
            from rdmatop.output import extract

            self._extractor = extract.Extractor(options.extract)
        # The plain sink is compiled, and spares the engine from holding calls back for it.
        self.sink = self if keeps or extracts or options.calls or options.filter else Sink()

    def attach(self, analysis: Analysis) -> Scene:
        options, facts = self._options, analysis.facts
        self._scene = Scene(analysis.source.name, facts, [], self.history, clock=options.time)
        if options.filter:
            from rdmatop.views.selection import Selection

            self._scene.selection = Selection(options.filter, facts)
        return self._scene

    def finish(self) -> list[str]:
        """Returns lines to print."""
        return list(self._extractor.finish()) if self._extractor else []

    def call_settled(self, call: Call) -> None:
        if self._scene.shows(call):
            if self._scene.selection:
                self._scene.totals.add(call)
            if self._options.calls:
                sys.stdout.write(json.dumps(records.call_record(call)) + "\n")

    def file_data(
        self, file: File, offset: int, length: int, data: Payload | None, written: bool
    ) -> None:
        if self._extractor:
            self._extractor.file_data(file, offset, length, data, written)

    def call_begun(self, call: Call) -> None:
        if self.history:
            self.history.sink.call_begun(call)

    def link_frame(self, frame: int, first_frame: int) -> None:
        if self.history:
            self.history.sink.link_frame(frame, first_frame)

    def link_call(self, frame: int, serial: int) -> None:
        if self.history:
            self.history.sink.link_call(frame, serial)
