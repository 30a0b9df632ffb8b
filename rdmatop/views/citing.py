"""Frames as a report cites them: after a ring, by the saved file and the number in it."""

from dataclasses import replace
from itertools import groupby

from rdmatop.model.finding import Finding
from rdmatop.model.saved import citations
from rdmatop.views.pane import DASH
from rdmatop.views.rankings import Table
from rdmatop.views.scene import Scene


def _cites_files(scene: Scene) -> bool:
    """The screen has the frames itself, under the run's numbers."""
    return bool(scene.facts.saved) and not scene.unfolds


def frames_text(finding: Finding, scene: Scene, most: int) -> str:
    if not _cites_files(scene) or not finding.frames:
        return ", ".join(map(str, finding.frames[:most])) + ", …" * (len(finding.frames) > most)
    cited = citations(scene.facts.saved, finding.frames)
    parts = [
        f"{', '.join(str(each.frame) for each in same)} in {file}"
        for file, same in groupby(cited[:most], key=lambda each: each.file)
    ]
    if cited[most:]:
        parts.append("…")
    if gone := len(finding.frames) - len(cited):
        parts.append(f"{gone:,}{' more' * bool(cited)} no longer in the ring")
    return "; ".join(parts)


def saved_lines(scene: Scene) -> list[str]:
    return [
        f"File {number}: {each.file} holds packets {each.first_frame:,} to {each.last_frame:,} of"
        f" the run; {number}:N is its frame N"
        for number, each in enumerate(scene.facts.saved if _cites_files(scene) else (), 1)
    ]


def cited_frame(frame: int, scene: Scene) -> str:
    if not _cites_files(scene):
        return str(frame)
    found, files = citations(scene.facts.saved, [frame]), [each.file for each in scene.facts.saved]
    return f"{files.index(found[0].file) + 1}:{found[0].frame}" if found else DASH


def cited_table(table: Table, scene: Scene, title: str = "Frame") -> Table:
    """`title` is that of the column of frames."""
    titles = [column.title for column in table.columns]
    if not _cites_files(scene) or title not in titles:
        return table
    at = titles.index(title)

    def cell(text: str) -> str:
        number = text.removeprefix("#")
        return cited_frame(int(number), scene) if number.isdecimal() else DASH

    rows = [
        replace(row, cells=(*row.cells[:at], cell(row.cells[at]), *row.cells[at + 1 :]))
        for row in table.rows
    ]
    columns = [*table.columns]
    columns[at] = replace(columns[at], width=columns[at].width + 3)
    return replace(table, columns=tuple(columns), rows=rows)
