"""From paths to a source."""

import os
from collections.abc import Callable, Iterable

from rdmatop.collectors.excerpt import Excerpt
from rdmatop.collectors.file import FileSource
from rdmatop.collectors.source import Source
from rdmatop.model.clock import SECOND, Moment
from rdmatop.model.options import Options

# Puts another source in front of one, which is given with the paths of its files.
Cover = Callable[[Source, tuple[str, ...]], Source]


def uncovered(source: Source, files: tuple[str, ...]) -> Source:
    return source


def distinct(paths: Iterable[str]) -> tuple[str, ...]:
    """A file named twice, as by two shell patterns, is read once."""
    by_identity: dict[str, str] = {}
    for path in paths:
        try:
            by_identity.setdefault(os.path.realpath(path), path)
        except OSError:  # the working folder is gone, which standard input does not mind
            by_identity.setdefault(path, path)
    return tuple(by_identity.values())


def stored_source(options: Options, forks: bool = False) -> Source:
    forks = forks and len(options.files) == 1  # a merge takes far longer than the unpacking
    source = _merged([FileSource(path, forks=forks) for path in options.files])
    until = [options.until] if options.until else []
    if options.duration:
        until.append(Moment(round(options.duration * SECOND), relative=True))
    return Excerpt(source, until, options.count) if until or options.count else source


def _merged(sources: list[FileSource]) -> Source:
    if len(sources) == 1:
        return sources[0]
    from rdmatop.merge.source import MergedSource  # one file starts sooner without it

    return MergedSource(sources)
