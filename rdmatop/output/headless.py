"""Runs an analysis without the screen, and prints one of the outputs."""

import json
import shutil
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from types import FrameType

from rdmatop.analysis import Analysis
from rdmatop.collectors.source import Source
from rdmatop.engine.sink import Sink
from rdmatop.findings import judge
from rdmatop.history.history import History
from rdmatop.model.block import Block
from rdmatop.model.call import Call
from rdmatop.model.events import Event
from rdmatop.model.finding import Finding
from rdmatop.model.units import printable
from rdmatop.output import records
from rdmatop.output.extract import Extractor
from rdmatop.output.text import report_text, tree_text
from rdmatop.views.detail.call import call_tree
from rdmatop.views.overview import overview
from rdmatop.views.packets import frame_tree
from rdmatop.views.pane import Scene

PROGRESS_SECONDS = 0.5
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# How far past a frame --show reads to find the call that it belongs to.
SHOW_AHEAD = 10_000


class Interrupted(BaseException):
    pass


class CallPrinter(Sink):
    def call_settled(self, call: Call) -> None:
        sys.stdout.write(json.dumps(records.call_record(call)) + "\n")


def say(text: str) -> None:
    print(f"rdmatop: {printable(text)}", file=sys.stderr)


def run(source: Source, options: Namespace, files: list[str]) -> tuple[list[Finding], str]:
    """Returns the findings, and the error that ended the source, if one did."""
    analysis = Analysis(source, _sink(options, source.live), files, options.save_on)
    sink, told = analysis.sink, 0
    try:
        for event in _with_progress(analysis):
            analysis.handle(event)
            told = _tell(analysis, told)
            sys.stdout.flush()
            if isinstance(sink, History) and _shown_enough(sink, options):
                break
        analysis.finish()
        _tell(analysis, told)
    finally:
        if isinstance(sink, Extractor):
            sys.stdout.writelines(line + "\n" for line in sink.finish())
    scene = Scene(source.name, analysis.facts, judge(analysis.facts))
    width = shutil.get_terminal_size((100, 0)).columns
    if isinstance(sink, History):
        analysis.error = _show(scene, sink, options.show, width) or analysis.error
    elif options.json:
        print(json.dumps(records.document(scene.facts, scene.findings, analysis.error), indent=1))
    elif not options.calls and options.extract is None:
        sys.stdout.write(report_text(overview(scene, width), width))
    sys.stdout.flush()
    return scene.findings, analysis.error


def _tell(analysis: Analysis, told: int) -> int:
    for notice in analysis.facts.notices[told:]:
        say(notice.text)
    return len(analysis.facts.notices)


def _sink(options: Namespace, live: bool) -> Sink:
    if options.calls:
        return CallPrinter()
    if options.extract is not None:
        return Extractor(options.extract)
    return Sink() if options.show is None else History(live)


def _shown_enough(history: History, options: Namespace) -> bool:
    if options.fail_on or options.write or history.frames.count < options.show:
        return False
    calls = history.calls_of(options.show)
    return all(c.settled for c in calls) and (
        bool(calls) or history.frames.count > options.show + SHOW_AHEAD
    )


def _show(scene: Scene, history: History, number: int, width: int) -> str:
    frame = history.frames.get(number)
    if frame is None:
        return (
            history.spool.error
            or f"there is no frame {number}; the capture has {history.frames.count}"
        )
    trees = [call_tree(call, scene.facts) for call in history.calls_of(number)]
    print("\n".join(tree_text(tree, width) for tree in [*trees, frame_tree(frame, scene)]), end="")
    return ""


def _with_progress(analysis: Analysis) -> Iterator[Event]:
    due = time.monotonic() + PROGRESS_SECONDS
    shown = False
    # Lines that stream to the same terminal are progress enough.
    wanted = sys.stderr.isatty() and not (
        isinstance(analysis.sink, CallPrinter) and sys.stdout.isatty()
    )
    try:
        for event in _until_signal(analysis):
            yield event
            if (
                wanted
                and (isinstance(event, Block) or analysis.source.live)
                and time.monotonic() > due
            ):
                due, shown = time.monotonic() + PROGRESS_SECONDS, True
                share = analysis.source.progress()
                end = "Ctrl-C ends it" if share is None else f"{share:.0%}"
                print(f"\r{analysis.facts.packets:,} packets, {end}\033[K", end="", file=sys.stderr)
    finally:
        if shown:
            print("\r\033[K", end="", file=sys.stderr, flush=True)


def _until_signal(analysis: Analysis) -> Iterator[Event]:
    """A signal ends the reading, never the analysis of what was read."""
    source = analysis.source
    reading = stopped = False

    def stop(number: int, frame: FrameType | None) -> None:
        nonlocal stopped
        source.stop()
        stopped = not source.live
        if stopped and reading:
            raise Interrupted

    previous = {n: signal.signal(n, stop) for n in SIGNALS if signal.getsignal(n) != signal.SIG_IGN}
    events = analysis.events()
    try:
        while not stopped:
            reading = True
            event = next(events, None)
            reading = False
            if event is None:
                return
            yield event
    except Interrupted:
        pass
    finally:
        reading = False
        for number, handler in previous.items():
            signal.signal(number, handler)
    if source.progress() is not None:
        analysis.error = f"interrupted after {analysis.facts.packets:,} packets"
