"""Reads the capture that --compare names."""

import os
from contextlib import closing

from rdmatop.analysis import Analysis
from rdmatop.api.files import Cover, uncovered
from rdmatop.collectors.file import FileSource
from rdmatop.collectors.source import SourceError
from rdmatop.engine.sink import Sink
from rdmatop.findings import judge
from rdmatop.findings.coverage import Coverage
from rdmatop.model.options import Options
from rdmatop.performance.bottlenecks import judge_pace
from rdmatop.performance.profile import Profile, profile


def read_before(path: str, cover: Cover = uncovered) -> Profile:
    """All of it, whatever narrows the other capture. Raises SourceError."""
    with closing(cover(FileSource(path), (path,))) as source:
        source.open()
        analysis = Analysis(source, Sink(), Options())
        analysis.run()
    if analysis.error:
        raise SourceError(analysis.error)
    return profile(
        judge_pace(analysis.facts, Coverage(analysis.facts)),
        judge(analysis.facts),
        os.path.basename(source.name),
    )
