"""An exchange as a ladder between its two ends. Runs of bulk packets are folded into one rung."""

from collections.abc import Container, Iterable, Iterator

from rdmatop.model import labels
from rdmatop.model.call import Call
from rdmatop.model.connection import Connection
from rdmatop.model.layout import fit
from rdmatop.model.node import Node, to_frame
from rdmatop.model.units import duration, plural, size
from rdmatop.views.choice import call_span, connection_span
from rdmatop.views.rungs import Rung, fold, rung_of
from rdmatop.views.scene import Scene
from rdmatop.views.sighting import Sighting

GAP = 52  # between the two lines
WINDOW = 300  # frames read at each end of a long exchange, and a tenth of it around each event
WHOLE = 1500
MAX_EVENTS = 12
MAX_RUNGS = 400
End = tuple[Connection, int]  # with the side


def connection_ladder(connection: Connection, scene: Scene) -> list[Node]:
    span = connection_span(connection, scene)
    if not span:
        return []
    events = [step.frame for step in connection.steps]
    events += [frame for episode in connection.episodes for frame in episode.frames[:1]]
    frames = _windows(span[0], span[-1], sorted(events))
    sightings = sightings_of(frames, scene)
    rungs = rungs_of(sightings, scene, (connection, connection.client_side), None, {connection.id})
    ends = labels.host(connection.client()), labels.host(connection.server())
    return _node(rungs, ends, connection.start_ns)


def call_ladder(call: Call, scene: Scene) -> list[Node]:
    connection = scene.facts.connections.get(call.connection)
    if scene.history is None or connection is None or not call.steps:
        return []
    span = call_span(call)
    last = span[-1] if call.reply_frame else scene.history.frames_until(connection.last_ns)
    frames = _windows(span[0], max(last, span[-1]), [step.first_frame for step in call.steps])
    caller, responder = connection.ends[call.side], connection.ends[1 - call.side]
    rungs = rungs_of(sightings_of(frames, scene), scene, (connection, call.side), call, set())
    return _node(rungs, (labels.host(caller), labels.host(responder)), call.start_ns)


def _windows(first: int, last: int, events: list[int]) -> list[int]:
    if last - first < WHOLE:
        return list(range(first, last + 1))
    frames = {*range(first, first + WINDOW), *range(last - WINDOW + 1, last + 1)}
    events = [frame for frame in events if frame not in frames]
    for frame in events[: MAX_EVENTS // 2] + events[-MAX_EVENTS // 2 :]:
        frames.update(range(frame - WINDOW // 20, frame + WINDOW // 20))
    return sorted(frames)


def sightings_of(numbers: list[int], scene: Scene) -> Iterator[Sighting]:
    assert scene.history is not None
    return (Sighting(frame, scene) for frame in map(scene.history.frame, numbers) if frame)


def rungs_of(
    sightings: Iterable[Sighting],
    scene: Scene,
    left: End,
    call: Call | None,
    connections: set[int],
    proving: Container[int] = (),
) -> list[Rung | int]:
    """A number stands for frames that were not read. A call brings in its own connections."""
    assert scene.history is not None
    rungs: list[Rung | int] = []
    seen: set[tuple[int, ...]] = set()
    previous = 0
    for sighting in sightings:
        number, packet = sighting.frame.number, sighting.packet
        if previous and number > previous + 1:
            rungs.append(number - previous - 1)
        previous = number
        found = scene.owners.find(number, packet)
        own = call is not None and call.serial in scene.history.serials_of(number)
        if own and found:
            connections.add(found[0].id)
        if not own and (found is None or found[0].id not in connections):
            continue
        rung = rung_of(sighting, _from(left, found, packet.source), call, number in proving)
        # Of other packets, a call's ladder has those that refused something or ended a connection.
        if rung is None or (call and not own and not rung.role and rung.text[:3] != "CM "):
            continue
        if rung.sequence is not None and found and found[0].ends[found[1]].resends:
            place = (found[0].id, found[1], packet.opcode, rung.sequence)
            rung.again = place in seen
            seen.add(place)
        fold(rungs, rung)
    return rungs


def _from(left: End, sender: End | None, source: int) -> bool:
    address = left[0].ends[left[1]].address
    if sender is None:
        return source == address
    connection, side = sender
    if connection.ends[0].address == connection.ends[1].address:  # on loopback only roles differ
        return connection.role(side) == left[0].role(left[1])
    return connection.ends[side].address == address


def _node(rungs: list[Rung | int], ends: tuple[str, str], start_ns: int) -> list[Node]:
    if len(rungs) > MAX_RUNGS:
        rungs = [*rungs[: MAX_RUNGS // 2], 0, *rungs[-MAX_RUNGS // 2 :]]
    left, right = (
        fit(end, GAP // 2 + 1, side) for end, side in zip(ends, (False, True), strict=True)
    )
    lines = [Node(f"{'':19}{left}{right}", role="muted", clipped=True)]
    for rung in rungs:
        if isinstance(rung, int):
            skipped = f"{plural(rung, 'frame')} not drawn" if rung else "more not drawn"
            lines.append(Node(f"{'':19}┆{skipped:^{GAP}}┆", role="muted", clipped=True))
        else:
            offset = "+" + duration(max(0, rung.time_ns - start_ns))
            text = f"#{rung.frame:<8} {offset:>8} │{_arrow(rung)}│"
            lines.append(
                Node(text, role=rung.shown_role(), link=to_frame(rung.frame), clipped=True)
            )
    return [Node("Ladder, without plain ACKs", lines, expanded=True)] if rungs else []


def rung_text(rung: Rung) -> str:
    text = rung.text + (" again" if rung.again else "")
    packets = f"{rung.packets:,} packets"
    if rung.bytes and (rung.packets > 1 or not rung.named):
        text += f", {size(rung.bytes)}" + (f" in {packets}" if rung.packets > 1 else "")
    elif rung.packets > 1:
        text += f", {packets}"
    return text


def _arrow(rung: Rung) -> str:
    label = f" {fit(rung_text(rung), GAP - 6).rstrip()} "
    line = "─" * (len(fit(label, GAP - 3)) - len(label))
    return f"──{label}{line}▶" if rung.outgoing else f"◀─{label}{line}─"
