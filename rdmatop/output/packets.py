"""--packets and -V: the Packets pane as text, printed while the capture is read."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from rdmatop.collectors.source import Source, SourceError
from rdmatop.filter.matching import Matcher
from rdmatop.filter.syntax import names, parse
from rdmatop.history.frames import FramesGone
from rdmatop.history.history import History
from rdmatop.model.call import Call
from rdmatop.model.clock import SECOND
from rdmatop.model.layout import tree_text
from rdmatop.model.options import Options
from rdmatop.model.screen import for_clock
from rdmatop.model.units import printable
from rdmatop.output.text import page_width
from rdmatop.views.detail.call import call_tree
from rdmatop.views.fields import finding_fields
from rdmatop.views.packet_fields import INTRINSIC, packet_fields
from rdmatop.views.packets import UNTIED, PacketsPane, frame_tree, frames_since, packet_row
from rdmatop.views.scene import Scene
from rdmatop.views.sighting import Sighting, kept_sighting

PATIENCE_NS = SECOND  # of a stream, with the packets of a call that is still open


def _settled(calls: Iterable[Call]) -> bool:
    return all(call.settled for call in calls)


class PacketList:
    """A packet is printed once what is said or asked of it is known.

    A file can be read ahead for that. A stream cannot, so there the packets of a slow call are
    put aside, and come late if they turn out to match.
    """

    def __init__(self, scene: Scene, source: Source, options: Options) -> None:
        assert isinstance(scene.history, History)
        self._scene, self._history, self._verbose = scene, scene.history, options.verbose
        self._expression = parse(options.filter)
        self._stored = source.progress() is not None
        related = names(self._expression) - INTRINSIC
        of_findings = related & (finding_fields().keys() - {"host", "failed", "word"})
        self._at_the_end = bool(related if self._stored else of_findings)
        self._needs_calls = bool(self._stored or self._verbose or related)
        self._columns = for_clock(PacketsPane.columns, scene.clock)
        self._next = 1
        self._aside: dict[tuple[Call, ...], list[Sighting]] = {}

    def heading(self) -> str:
        return "" if self._verbose else self._line([column.title for column in self._columns])

    def texts(self, ended: bool = False) -> Iterator[str]:
        """Of the packets that have become ready. Raises SourceError if some are lost."""
        if self._at_the_end and not ended:
            return
        # A scene caches what it has worked out, so each moment needs its own.
        scene = replace(self._scene, selection=None)
        matches = Matcher(self._expression, packet_fields(scene), scene.facts.start_ns)
        for calls in [calls for calls in self._aside if ended or _settled(calls)]:
            yield from (self._text(each, scene) for each in filter(matches, self._aside.pop(calls)))
        frames = frames_since(scene, scene.facts.since_ns)
        first = frames.start if frames.start > self._history.frames.oldest else 1  # by --from
        stop = frames.stop - (UNTIED if self._stored and not ended else 0)
        for number in range(max(self._next, first), stop):
            sighting = self._sighting(number, scene)
            undecided = self._needs_calls and not ended and self._undecided(sighting)
            recent = scene.facts.now_ns() - sighting.frame.time_ns < PATIENCE_NS
            if undecided and (self._stored or recent):
                return
            self._next = number + 1
            if matches(sighting):
                yield self._text(sighting, scene)
            elif undecided and sighting.calls:
                self._aside.setdefault(tuple(sighting.calls), []).append(sighting)

    def _undecided(self, sighting: Sighting) -> bool:
        if not sighting.calls:
            return sighting.frame.number > self._history.frames.count - UNTIED
        return not _settled(sighting.calls)

    def _sighting(self, number: int, scene: Scene) -> Sighting:
        try:
            return kept_sighting(number, scene)
        except FramesGone as error:
            raise SourceError(self._history.spool.error or str(error)) from error

    def _text(self, sighting: Sighting, scene: Scene) -> str:
        if not self._verbose:
            return self._line(list(packet_row(sighting, scene).cells))
        nodes = frame_tree(sighting.frame, scene)
        for call in sighting.calls:
            if sighting.frame.number in (call.call_frame, call.reply_frame):
                nodes += call_tree(call, scene.facts)
        return tree_text(nodes, page_width()) + "\n"

    def _line(self, cells: list[str]) -> str:
        """Nothing is cut to fit, so that grep finds it."""
        padded = (
            cell.rjust(column.width) if column.right else cell.ljust(column.width)
            for cell, column in zip(cells, self._columns, strict=True)
        )
        return printable(" ".join(padded)).rstrip() + "\n"
