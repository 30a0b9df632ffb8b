"""One line: the start, the traffic with findings and the position, the end, and the speed."""

from rdmatop.model.clock import RELATIVE, SECOND, time_text
from rdmatop.model.screen import Timeline
from rdmatop.model.units import duration
from rdmatop.widgets.lines import Span
from rdmatop.widgets.replay import Replay

LEVELS = "▁▂▃▄▅▆▇"
LEAST_CELLS = 12


def moment(timeline: Timeline, time_ns: int, clock: str, digits: int) -> str:
    text = time_text(time_ns, timeline.origin_ns, clock, digits)
    return f"{text} s" if clock == RELATIVE else text


def timeline_spans(
    timeline: Timeline, replay: Replay, clock: str, live: bool, width: int
) -> list[Span]:
    if not timeline.end_ns:
        return []
    span_ns = max(1, timeline.end_ns - timeline.start_ns)
    digits = 3 if span_ns >= SECOND else 6
    start, end = (
        moment(timeline, ns, clock, 0 if clock != RELATIVE or span_ns >= 10 * SECOND else digits)
        for ns in (timeline.start_ns, timeline.end_ns)
    )
    if live and not timeline.following:
        end = f"lag {duration(timeline.end_ns - timeline.position_ns):<7}"
    widest = len(moment(timeline, timeline.end_ns, clock, digits))
    position = f"{moment(timeline, timeline.position_ns, clock, digits):>{widest}}"
    speed = f"{replay.speed:f}".rstrip("0").rstrip(".")
    now = f" {'▶' if replay.playing else '‖'} {position} {speed}x"
    cells = width - len(start) - len(end) - len(now) - 3
    if cells < LEAST_CELLS:
        return [(now.lstrip(), "accent")]

    def cell(time_ns: int) -> int:
        return max(0, min(cells - 1, (time_ns - timeline.start_ns) * cells // span_ns))

    traffic = [0] * cells
    for time_ns, count in timeline.traffic:
        traffic[cell(time_ns)] += count if time_ns >= timeline.start_ns - span_ns // cells else 0
    peak = max(traffic)
    marks = [
        (LEVELS[(len(LEVELS) - 1) * count // peak], "") if count else ("·", "muted")
        for count in traffic
    ]
    for time_ns, severity in sorted(timeline.findings, key=lambda mark: mark[1] == "error"):
        marks[cell(time_ns)] = ("!", f"{severity} heading")
    if replay.mark_ns is not None:
        marks[cell(replay.mark_ns)] = ("m", "accent")
    marks[cell(timeline.position_ns)] = ("┃", "accent")
    return [(f"{start} ", "muted"), *marks, (f" {end} ", "muted"), (now, "accent")]
