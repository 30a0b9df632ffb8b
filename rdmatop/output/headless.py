"""Runs an analysis without the screen, and prints one of the outputs."""

import json
import sys
from argparse import Namespace

from rdmatop.analysis import Analysis
from rdmatop.collectors.source import Source
from rdmatop.engine.sink import Sink
from rdmatop.findings import judge
from rdmatop.model.call import Call
from rdmatop.model.finding import Finding
from rdmatop.model.units import printable
from rdmatop.output import records
from rdmatop.output.extract import Extractor
from rdmatop.output.reading import read_events


class CallPrinter(Sink):
    def call_settled(self, call: Call) -> None:
        sys.stdout.write(json.dumps(records.call_record(call)) + "\n")


def say(text: str) -> None:
    print(f"rdmatop: {printable(text)}", file=sys.stderr)


def run(source: Source, options: Namespace, files: list[str]) -> tuple[list[Finding], str]:
    """Returns the findings, and the error that ended the source, if one did."""
    sink = _sink(options, source.live)
    analysis = Analysis(source, sink, files, options.save_on)
    analysis.facts.labels = dict(options.label)
    try:
        _read(analysis, options)
    finally:
        if isinstance(sink, Extractor):
            sys.stdout.writelines([line + "\n" for line in sink.finish()])
    findings = judge(analysis.facts)
    if options.json:
        print(json.dumps(records.document(analysis.facts, findings, analysis.error), indent=1))
    elif not options.calls and options.extract is None:
        from rdmatop.output import text  # the views take a while to import

        shown = text.frame_text(analysis, options.show) if options.show else None
        sys.stdout.write(shown or text.report_text(analysis, findings))
    sys.stdout.flush()
    return findings, analysis.error


def _read(analysis: Analysis, options: Namespace) -> None:
    told = 0
    # Lines that stream to the same terminal are progress enough.
    progress = sys.stderr.isatty() and not (options.calls and sys.stdout.isatty())
    for event in read_events(analysis, progress):
        analysis.handle(event)
        told = _tell(analysis, told)
        sys.stdout.flush()
        if options.show and not (options.fail_on or options.write) and _can_show(analysis, options):
            break
    analysis.finish()
    _tell(analysis, told)


def _tell(analysis: Analysis, told: int) -> int:
    for notice in analysis.facts.notices[told:]:
        say(notice.text)
    return len(analysis.facts.notices)


def _sink(options: Namespace, live: bool) -> Sink:
    if options.calls:
        return CallPrinter()
    if options.extract is not None:
        return Extractor(options.extract)
    if options.show:
        from rdmatop.history.history import History

        return History(live)
    return Sink()


def _can_show(analysis: Analysis, options: Namespace) -> bool:
    from rdmatop.output.text import frame_is_settled

    return frame_is_settled(analysis, options.show)
