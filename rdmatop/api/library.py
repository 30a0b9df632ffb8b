"""`rdmatop.analyse` and `rdmatop.calls`. They print nothing and change nothing in the process."""

import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import timedelta
from typing import cast

from rdmatop.api.before import read_before
from rdmatop.api.files import distinct, stored_source
from rdmatop.api.results import Call, Connection, Finding, Report
from rdmatop.api.run import Run, call_result
from rdmatop.collectors.source import Source, SourceError
from rdmatop.filter.syntax import FilterError, parse
from rdmatop.model.clock import Moment, parse_moment
from rdmatop.model.options import Options

__all__ = ["Call", "Connection", "Error", "Finding", "Report", "analyse", "calls"]

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]


class Error(Exception):
    """A capture cannot be read, or a filter or a time is wrong. The text names the cause."""

    report: Report | None = None
    """From `analyse`, of what it read before the capture failed."""


def analyse(
    paths: Paths,
    *more: Path,
    filter: str = "",
    since: str | None = None,
    until: str | None = None,
    labels: Mapping[int, str] | None = None,
    compare: Path | None = None,
) -> Report:
    """Reads one capture file, or several merged by time, and returns what --json prints.

    `filter`, `since`, `until`, `labels` and `compare` are --filter, --from, --to, --label and
    --compare. Raises Error.
    """
    options = _options(paths, more, filter, since, until, labels)
    try:
        before = None if compare is None else read_before(os.fsdecode(compare))
    except SourceError as failure:
        raise Error(str(failure)) from failure
    with _opened(options) as source:
        run = Run(source, options)
        run.scene.before = before
        run.analysis.run()
    run.conclude()
    if run.analysis.error:
        error = Error(run.analysis.error)
        error.report = run.report()
        raise error
    return run.report()


def calls(
    paths: Paths,
    *more: Path,
    filter: str = "",
    since: str | None = None,
    until: str | None = None,
    labels: Mapping[int, str] | None = None,
) -> Generator[Call, None, None]:
    """Yields what --calls prints, each call once its outcome is final, while it reads on.

    It takes `analyse`'s first arguments. Raises Error at once if a file cannot be opened, and
    after the last call if it fails later. Closing or dropping the generator closes the files.
    """
    stream = _stream(_options(paths, more, filter, since, until, labels))
    next(stream)
    return cast(Generator[Call, None, None], stream)


def _stream(options: Options) -> Generator[Call | None, None, None]:
    """Yields None first, once the files are open."""
    settled: deque[Call] = deque()
    with _opened(options) as source:
        analysis = Run(source, options, [lambda call: settled.append(call_result(call))]).analysis
        yield None
        for event in analysis.events():
            analysis.handle(event)
            while settled:
                yield settled.popleft()
        analysis.finish()
    yield from settled
    if analysis.error:
        raise Error(analysis.error)


@contextmanager
def _opened(options: Options) -> Iterator[Source]:
    with closing(stored_source(options)) as source:
        try:
            source.open()
        except SourceError as error:
            raise Error(str(error)) from error
        yield source


def _options(
    paths: Paths,
    more: Iterable[Path],
    filter: str,
    since: str | None,
    until: str | None,
    labels: Mapping[int, str] | None,
) -> Options:
    named = [paths] if isinstance(paths, str | bytes | os.PathLike) else paths
    try:
        parse(filter)
        options = Options(
            files=distinct(map(os.fsdecode, [*named, *more])),
            filter=filter.strip(),
            since=_moment(since),
            until=_moment(until),
            label=tuple((int(port), name) for port, name in (labels or {}).items()),
        )
    except FilterError as error:
        raise Error(f"{error}, at column {error.column + 1} of the filter") from None
    except ValueError as error:
        raise Error(str(error)) from None
    if not options.files:
        raise Error("no capture file was named")
    if options.ends_before_it_starts:
        raise Error("since is later than until")
    return options


def _moment(given: object) -> Moment | None:
    if isinstance(given, timedelta):  # whose text would pass for a time of day
        given = f"{given.total_seconds():f}s"
    return None if given is None else parse_moment(str(given))
