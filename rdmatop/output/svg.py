"""The figures of the HTML report."""

from html import escape

from rdmatop.model.finding import Finding
from rdmatop.views.plots import Series, time_digits
from rdmatop.views.scene import Scene

WIDTH = 900
LEFT, RIGHT = 150, 40
LANE = 20
PLOT = 64
GUTTER = 14
TICKS = 5
MAX_LANES = 12


def _label(x: float, y: float, text: str, style: str = "end") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" class="{style}">{escape(text)}</text>'


def _box(x: float, y: float, width: float, height: float, style: str) -> str:
    return (
        f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" class="{style}"/>'
    )


def _figure(parts: list[str], height: float, title: str) -> str:
    box = f'viewBox="0 0 {WIDTH} {height:.0f}"'
    return f'<svg {box} role="img" aria-label="{title}">{"".join(parts)}</svg>\n'


def timeline(series: Series, findings: list[Finding], scene: Scene) -> str:
    """A lane for each finding, above the plots and on their axis."""
    room, span_ns = WIDTH - LEFT - RIGHT, series.end_ns - series.start_ns

    def x(time_ns: int) -> float:
        return LEFT + room * max(0.0, min(1.0, (time_ns - series.start_ns) / span_ns))

    parts, y = [], 0.0
    for finding in findings[:MAX_LANES]:
        if finding.start_ns is not None:
            start, end = x(finding.start_ns), x(finding.end_ns or finding.start_ns)
            parts.append(_label(LEFT - 8, y + 13, finding.code))
            parts.append(_box(start, y + 3, max(3, end - start), LANE - 7, finding.severity))
            y += LANE
    for plot in series.plots:
        y += GUTTER
        peak, step = max(plot.values), room / len(plot.values)
        parts.append(_label(LEFT - 8, y + 11, plot.name, "end name"))
        parts.append(_label(LEFT - 8, y + 28, f"up to {plot.unit(peak)}"))
        y += PLOT
        for index, value in enumerate(plot.values):
            if value:
                height = max(1, PLOT * value / peak)
                parts.append(_box(LEFT + index * step, y - height, step * 0.9, height, "bar"))
        parts.append(_box(LEFT, y, room, 1, "axis"))
    for tick in range(TICKS + 1):
        time_ns = series.start_ns + span_ns * tick // TICKS
        parts.insert(0, _box(x(time_ns), 0, 0.6, y + 5, "grid"))
        parts.append(_label(x(time_ns), y + 19, scene.moment(time_ns, time_digits(span_ns)), "mid"))
    return _figure(parts, y + 26, "Findings, throughput, calls and latency over time")


def bars(rows: list[tuple[str, int]]) -> str:
    most, parts = max((count for _, count in rows), default=0), []
    for index, (name, count) in enumerate(rows):
        y, width = index * LANE, max(1, (WIDTH - 2 * LEFT) * count / most) if count else 0
        parts += [_label(LEFT - 8, y + 14, name), _box(LEFT, y + 3, width, LANE - 5, "bar")]
        parts.append(_label(LEFT + width + 6, y + 14, f"{count:,}", "start"))
    return _figure(parts, len(rows) * LANE, "Calls by latency") if rows else ""
