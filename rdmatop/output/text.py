"""--report and --show: trees as plain text, with every node open."""

import shutil

from rdmatop.analysis import Analysis
from rdmatop.collectors.source import SourceError
from rdmatop.history.history import History
from rdmatop.model.finding import Finding
from rdmatop.model.layout import tree_lines
from rdmatop.model.node import Node
from rdmatop.views.detail.call import call_tree
from rdmatop.views.overview import overview
from rdmatop.views.packets import frame_tree
from rdmatop.views.pane import Scene

DEFAULT_WIDTH = 100
SHOW_AHEAD = 10_000  # frames read past one, to find the call that it belongs to
MARKER = 2  # the columns that a node's arrow takes


def report_text(analysis: Analysis, findings: list[Finding]) -> str:
    """Each top-level node is a paragraph."""
    nodes = overview(Scene(analysis.source.name, analysis.facts, findings), _width())
    return "\n".join(_text([node], MARKER) for node in nodes)


def frame_is_settled(analysis: Analysis, number: int) -> bool:
    """Whether reading on would add nothing to what `frame_text` says."""
    calls = _history(analysis).calls_of(number)
    known = bool(calls) or analysis.facts.packets > number + SHOW_AHEAD
    return known and all(call.settled for call in calls)


def frame_text(analysis: Analysis, number: int) -> str:
    history = _history(analysis)
    frame = history.frames.get(number)
    if frame is None:
        absent = f"there is no frame {number}; the capture has {history.frames.count}"
        raise SourceError(analysis.error or history.spool.error or absent)
    trees = [call_tree(call, analysis.facts) for call in history.calls_of(number)]
    trees.append(frame_tree(frame, Scene(analysis.source.name, analysis.facts)))
    return "\n".join(map(_text, trees))


def _history(analysis: Analysis) -> History:
    assert isinstance(analysis.sink, History)
    return analysis.sink


def _width() -> int:
    return shutil.get_terminal_size((DEFAULT_WIDTH, 0)).columns


def _text(nodes: list[Node], left_out: int = 0) -> str:
    lines = tree_lines(nodes, _width() + left_out, lambda *_: True)
    return "".join(line.text[left_out:].rstrip() + "\n" for line in lines)
