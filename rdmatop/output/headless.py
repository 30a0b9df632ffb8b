"""Runs an analysis without the screen, and prints one of the outputs."""

import os
import sys
from argparse import Namespace
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from rdmatop.analysis import Analysis
from rdmatop.collectors.source import Source, SourceError
from rdmatop.collectors.writing import is_among
from rdmatop.findings import judge
from rdmatop.model.finding import Finding
from rdmatop.model.units import printable
from rdmatop.output import document, records
from rdmatop.output.reading import read_events
from rdmatop.output.sinks import Outputs
from rdmatop.views.scene import Scene

if TYPE_CHECKING:
    from rdmatop.collectors.recording.files import RecordingFile


def say(text: str) -> None:
    print(f"rdmatop: {printable(text)}", file=sys.stderr)


def discard_output() -> None:
    """After a write has failed, or Python would report it again when it flushes at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def run(source: Source, options: Namespace, files: list[str]) -> tuple[list[Finding], str]:
    """Returns the findings that count, and the error that ended the source, if one did."""
    with ExitStack() as stack:
        # Both are opened first, so that a long analysis does not end in a mistyped path.
        page = stack.enter_context(closing(_create(options.html, files))) if options.html else None
        saved = (
            stack.enter_context(closing(_create(options.write, files))) if options.excerpt else None
        )
        outputs = Outputs(options, source.live)
        analysis = Analysis(source, outputs.sink, files, options, outputs.history)
        scene = outputs.attach(analysis)
        try:
            _read(analysis, scene, options)
        finally:
            sys.stdout.writelines(line + "\n" for line in outputs.finish())
        scene.source, scene.judged = source.name, judge(analysis.facts)
        scene.partial = source.partial
        if saved is not None:
            from rdmatop.output.export import save_all

            try:
                say(save_all(scene, saved, options.write, options.filter, options.strip_data))
            except SourceError as error:
                analysis.error = analysis.error or str(error)
        if page is not None:
            _write_page(scene, page, options.html, analysis.error)
        else:
            try:
                _print(scene, analysis.error, options)
            except BrokenPipeError:  # the verdict stands, though its reader has had enough
                discard_output()
    if options.calls:  # its filter is about calls, and must not hide a fault from --fail-on
        return [each for each in scene.judged if each.reaches(scene.facts.since_ns)], analysis.error
    return scene.findings, analysis.error


def _print(scene: Scene, error: str, options: Namespace) -> None:
    if options.json:
        narrowed = (scene.connections(), scene.totals, scene.shows)
        whole = records.document(scene.facts, scene.findings, error, narrowed)
        sys.stdout.writelines(document.lines(whole))
    elif not options.calls and options.extract is None:
        from rdmatop.output import text  # the views take a while to import

        shown = text.frame_text(scene, options.show, error) if options.show else None
        sys.stdout.write(shown or text.report_text(scene))
    if scene.selection and (options.json or options.calls):
        for line in scene.selection.left_out(("calls",) if options.calls else ()):
            say(line)
    sys.stdout.flush()


def _create(path: str, inputs: list[str]) -> "RecordingFile":
    from rdmatop.collectors.recording.files import RecordingFile

    try:
        if is_among(path, inputs):
            raise SourceError(f"{path}: is being read; write to another file")
        return RecordingFile(path)
    except OSError as error:
        raise SourceError(f"cannot write {path}: {error.strerror}") from error


def _write_page(scene: Scene, file: "RecordingFile", path: str, error: str) -> None:
    from rdmatop.output import html

    try:
        file.begin(html.page(scene, error).encode(errors="replace"))
    except OSError as failure:
        raise SourceError(f"cannot write {path}: {failure.strerror}") from failure


def _read(analysis: Analysis, scene: Scene, options: Namespace) -> None:
    told = 0
    # Lines that stream to the same terminal are progress enough.
    progress = sys.stderr.isatty() and not (options.calls and sys.stdout.isatty())
    for event in read_events(analysis, progress):
        analysis.handle(event)
        told = _tell(analysis, told)
        sys.stdout.flush()
        if options.show and not (options.fail_on or options.write):
            from rdmatop.output.text import frame_is_settled

            if frame_is_settled(scene, options.show):
                break
    analysis.finish()
    _tell(analysis, told)


def _tell(analysis: Analysis, told: int) -> int:
    for notice in analysis.facts.notices[told:]:
        say(notice.text)
    return len(analysis.facts.notices)
