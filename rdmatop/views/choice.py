"""Which packets to save."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rdmatop.model.call import Call
from rdmatop.model.connection import Connection
from rdmatop.views.scene import Scene
from rdmatop.views.sighting import Sighting


@dataclass(frozen=True)
class Choice:
    what: str  # for the file's comment
    candidates: Sequence[int]  # frames, in order
    wanted: Callable[[Sighting], bool] = lambda _: True


def call_span(call: Call) -> range:
    frames = [frame for step in call.steps for frame in (step.first_frame, step.last_frame)]
    frames += filter(None, [call.call_frame, call.reply_frame])
    return range(min(frames, default=1), max(frames, default=0) + 1)


def connection_span(connection: Connection, scene: Scene) -> range:
    if scene.history is None:
        return range(0)
    last = max(
        [scene.history.frames_until(connection.last_ns), *(s.frame for s in connection.steps)]
    )
    return range(max(connection.first_frame, scene.history.frame_numbers().start), last + 1)


def with_calls(what: str, frames: list[int], calls: list[Call], scene: Scene) -> Choice:
    """These frames, and every frame of these calls."""
    history, named, serials = scene.history, set(frames), {call.serial for call in calls}
    assert history is not None
    spans = [*map(call_span, calls), *(range(frame, frame + 1) for frame in frames)]
    if not spans:
        return Choice(what, [])

    def wanted(sighting: Sighting) -> bool:
        number = sighting.frame.number
        return number in named or not serials.isdisjoint(history.serials_of(number))

    if len(spans) == 1:
        return Choice(what, spans[0], wanted)
    return Choice(what, sorted({frame for span in spans for frame in span}), wanted)
