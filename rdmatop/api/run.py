"""An analysis without the screen: what the API and every headless output are made from."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from rdmatop.analysis import Analysis, Observer
from rdmatop.api import results
from rdmatop.collectors.source import Source
from rdmatop.engine.sink import Sink
from rdmatop.findings import judge
from rdmatop.findings.coverage import Coverage
from rdmatop.model.call import Call, File
from rdmatop.model.declare import asdict
from rdmatop.model.options import Options
from rdmatop.model.payload import Payload
from rdmatop.output import records
from rdmatop.views.scene import Scene

if TYPE_CHECKING:
    from rdmatop.history.history import History
    from rdmatop.output.extract import Extractor

Listener = Callable[[Call], None]


def call_result(call: Call) -> results.Call:
    return results.Call(records.call_record(call))


def _searches(text: str) -> bool:
    """Whether a filter looks into what calls carried, which must then be kept."""
    if not text:
        return False
    from rdmatop.filter import fields, syntax

    return fields.ANY in syntax.names(syntax.parse(text))


def _summaries_suffice(source: Source, options: Options) -> bool:
    """Whether nothing but the filter of --write will ask about old calls."""
    if not options.excerpt or source.live or options.extract is not None:
        return False
    from rdmatop.output.terms import needs_calls

    return not (
        options.show or options.packets or options.strip_data or needs_calls(options.filter)
    )


class Run(Sink):
    """It keeps only what the options need. `listeners` get each call that is shown, once final."""

    def __init__(
        self,
        source: Source,
        options: Options,
        listeners: Sequence[Listener] = (),
        observers: Sequence[Observer] = (),
    ) -> None:
        lists_frames = bool(options.show or options.packets or options.excerpt)
        keeps, extracts = lists_frames or options.html is not None, options.extract is not None
        super().__init__(wants_detail=keeps or _searches(options.filter), wants_data=extracts)
        self.listeners = list(listeners)
        self._history: History | None = None
        self.extractor: Extractor | None = None
        summarises = _summaries_suffice(source, options)
        if summarises:
            from rdmatop.history.summaries import Summaries

            self._history = Summaries(self, lambda: self._summariser(options.filter))
        elif keeps:
            from rdmatop.history import history

            # A page is not worth an unbounded copy of a pipe or of a compressed file.
            self._history = history.History(source.live or not lists_frames)
        if options.extract is not None:
            from rdmatop.output import extract

            self.extractor = extract.Extractor(options.extract)
        # The plain sink is compiled, and spares the engine from holding calls back for it.
        counts = options.filter or options.interval or options.metrics
        sink = self if keeps or extracts or listeners or counts else Sink()
        if summarises and self._history:
            sink = self._history.sink
        self.analysis = Analysis(source, sink, options, self._history, observers)
        self.scene = Scene(source.name, self.analysis.facts, [], self._history, clock=options.time)
        if options.filter:
            from rdmatop.views.selection import Selection

            self.scene.selection = Selection(options.filter, self.analysis.facts)

    def _summariser(self, text: str) -> Callable[[Call], int]:
        from rdmatop.output.terms import summariser

        return summariser(text, self.analysis.facts)

    def conclude(self) -> None:
        """Judges the analysis, once it is finished."""
        scene, source = self.scene, self.analysis.source
        scene.source, scene.partial = source.name, source.partial
        scene.coverage = Coverage(scene.facts)  # one made while reading is out of date
        scene.judged, scene.error = judge(scene.facts), self.analysis.error

    def report(self) -> results.Report:
        scene = self.scene
        narrowed = (scene.connections(), scene.totals, scene.shows)
        whole = records.document(
            scene.facts,
            scene.findings,
            self.analysis.error,
            narrowed,
            scene.verdict,
            scene.coverage,
        )
        whole["comparison"] = asdict(scene.comparison[1]) if scene.comparison else None
        return results.Report(whole)

    def call_settled(self, call: Call) -> None:
        if self.scene.shows(call):
            if self.scene.selection:
                self.scene.totals.add(call)
            for listener in self.listeners:
                listener(call)

    def file_data(
        self, file: File, offset: int, length: int, data: Payload | None, written: bool
    ) -> None:
        if self.extractor:
            self.extractor.file_data(file, offset, length, data, written)

    def call_begun(self, call: Call) -> None:
        if self._history:
            self._history.sink.call_begun(call)

    def link_frame(self, frame: int, first_frame: int) -> None:
        if self._history:
            self._history.sink.link_frame(frame, first_frame)

    def link_call(self, frame: int, serial: int) -> None:
        if self._history:
            self._history.sink.link_call(frame, serial)
