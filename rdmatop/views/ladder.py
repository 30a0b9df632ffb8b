"""An exchange as a ladder between its two ends. Runs of bulk packets are folded into one rung."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rdmatop.model import labels
from rdmatop.model.call import Call
from rdmatop.model.connection import Connection
from rdmatop.model.layout import fit
from rdmatop.model.message import RECORD, SEND
from rdmatop.model.node import Node, to_frame
from rdmatop.model.units import duration, plural, size
from rdmatop.views.choice import call_span, connection_span
from rdmatop.views.detail.call import purpose
from rdmatop.views.detail.packet import summary
from rdmatop.views.fields import Sighting
from rdmatop.views.scene import Scene
from rdmatop.wire import ib
from rdmatop.wire.packet import BTH, TCP

GAP = 52  # between the two lines
WINDOW = 300  # frames read at each end of a long exchange, and a tenth of it around each event
WHOLE = 1500
MAX_EVENTS = 12
MAX_RUNGS = 400
BULK = {ib.WRITE: "RDMA Write", ib.READ_REQUEST: "Read request", ib.READ_RESPONSE: "Read data"}


@dataclass
class Rung:
    frame: int
    time_ns: int
    outgoing: bool  # from the left
    text: str
    role: str = ""
    bulk: bool = False
    again: bool = False  # it repeats sequence numbers
    packets: int = 1
    bytes: int = 0
    places: set[int] = field(default_factory=set)


def connection_ladder(connection: Connection, scene: Scene) -> list[Node]:
    span = connection_span(connection, scene)
    if not span:
        return []
    events = [step.frame for step in connection.steps]
    events += [frame for episode in connection.episodes for frame in episode.frames[:1]]
    frames = _windows(span[0], span[-1], sorted(events))
    sightings = _sightings(frames, scene)
    rungs = _rungs(sightings, scene, connection.client().address, {connection.id}, None)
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
    rungs = _rungs(_sightings(frames, scene), scene, caller.address, set(), call)
    return _node(rungs, (labels.host(caller), labels.host(responder)), call.start_ns)


def _windows(first: int, last: int, events: list[int]) -> list[int]:
    if last - first < WHOLE:
        return list(range(first, last + 1))
    frames = {*range(first, first + WINDOW), *range(last - WINDOW + 1, last + 1)}
    events = [frame for frame in events if frame not in frames]
    for frame in events[: MAX_EVENTS // 2] + events[-MAX_EVENTS // 2 :]:
        frames.update(range(frame - WINDOW // 20, frame + WINDOW // 20))
    return sorted(frames)


def _sightings(numbers: list[int], scene: Scene) -> Iterator[Sighting]:
    assert scene.history is not None
    return (Sighting(frame, scene) for frame in map(scene.history.frame, numbers) if frame)


def _rungs(
    sightings: Iterable[Sighting], scene: Scene, left: int, connections: set[int], call: Call | None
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
        outgoing = (found[0].ends[found[1]].address if found else packet.source) == left
        rung = _rung(sighting, outgoing)
        # Of other packets, a call's ladder has those that refused something or ended a connection.
        if rung is None or (call and not own and not rung.role and rung.text[:3] != "CM "):
            continue
        if rung.places and found and found[0].ends[found[1]].resends:
            place = (found[0].id, found[1], packet.opcode, *rung.places)
            rung.again = place in seen
            seen.add(place)
        _fold(rungs, rung)
    return rungs


def _rung(sighting: Sighting, outgoing: bool) -> Rung | None:
    """None for a plain acknowledgement."""
    packet, (text, role) = sighting.packet, summary(sighting.packet)
    length = max(0, packet.wire_end - packet.at)
    rung = Rung(sighting.frame.number, sighting.frame.time_ns, outgoing, text, role, bytes=length)
    if packet.kind == BTH:
        action = ib.ACTIONS[packet.opcode]
        if action == ib.ACKNOWLEDGE or packet.qpn <= 1:
            return None if role == "muted" else rung
        rung.places = {packet.psn}
        if action in BULK or (action == ib.SEND and text.startswith("Send")):
            rung.text, rung.bulk = BULK.get(action, "Send"), True
    elif packet.kind == TCP and not length:
        rung.role = "warning" if "RST" in text else ""
        return None if text.endswith(" ACK") and "," not in text and "SYN" not in text else rung
    elif packet.kind == TCP and not role and not text.startswith("MPA"):
        rung.places, rung.bulk = {packet.sequence}, True
        rung.text = text.replace("Read Response", "Read data") if text[:3] != "TCP" else "data"
    for call in sighting.calls[-1:]:
        sends = [
            step
            for step in call.steps
            if step.kind in (SEND, RECORD) and step.first_frame == rung.frame
        ]
        if rung.frame == call.reply_frame:
            rung.text, rung.bulk = f"{purpose(call)} reply: {labels.outcome(call)}", False
        elif sends or rung.frame == call.call_frame:
            rung.text, rung.bulk = f"{purpose(call)} {call.file.label if call.file else ''}", False
    return rung


def _fold(rungs: list[Rung | int], rung: Rung) -> None:
    """Requests and their data interleave, so a rung may join one of the last few."""
    for earlier in reversed(rungs[-3:]):
        if isinstance(earlier, int):
            break
        same = earlier.outgoing == rung.outgoing and earlier.again == rung.again
        continues = (
            rung.bulk and rung.text in ("Send", "data") and earlier.places and not rung.again
        )
        if same and (continues or (earlier.text == rung.text and (rung.bulk or rung.role))):
            earlier.packets += 1
            earlier.bytes += rung.bytes
            earlier.bulk = earlier.bulk or rung.bulk
            return
        if not earlier.bulk and not earlier.role:
            break
    rungs.append(rung)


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
            role = rung.role or ("warning" if rung.again else "")
            lines.append(Node(text, role=role, link=to_frame(rung.frame), clipped=True))
    return [Node("Ladder, without plain ACKs", lines, expanded=True)] if rungs else []


def _arrow(rung: Rung) -> str:
    text = rung.text.strip() + (" again" if rung.again else "")
    if rung.bulk and rung.bytes:
        text += f", {size(rung.bytes)}"
    if rung.packets > 1:
        text += (
            f" in {rung.packets:,} packets"
            if rung.bulk and rung.bytes
            else f", {rung.packets:,} packets"
        )
    label = f" {fit(text, GAP - 6).rstrip()} "
    line = "─" * (len(fit(label, GAP - 3)) - len(label))
    return f"──{label}{line}▶" if rung.outgoing else f"◀─{label}{line}─"
