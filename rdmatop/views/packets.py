"""The Packets pane."""

from datetime import UTC, datetime, timedelta

from rdmatop.history.frames import Frame
from rdmatop.model import labels
from rdmatop.model.block import SECOND_SIGHTING, UNMATCHED
from rdmatop.model.call import Call
from rdmatop.model.node import Node
from rdmatop.model.screen import Column, Row
from rdmatop.views.detail.call import title
from rdmatop.views.detail.packet import addresses, decode_frame, packet_layers, summary
from rdmatop.views.pane import DASH, GONE, Pane, Scene
from rdmatop.wire.packet import BTH

MARKS = {
    SECOND_SIGHTING: "Another file holds this packet too; it is counted there.",
    UNMATCHED: "The other capture point did not see this packet.",
}


class PacketsPane(Pane):
    name = "Packets"
    columns = (
        Column("Frame", 7, "its number, as in Wireshark", right=True),
        Column("Time", 10, "seconds since the first packet", 2, right=True),
        Column("Source", 15, "IP address, where one is known; else LID or MAC address", 3),
        Column("Destination", 15, "likewise", 5),
        Column("QP", 8, "the destination QP", 7, right=True),
        Column("PSN", 8, "packet sequence number", 6, right=True),
        Column("Bytes", 5, "on the wire", 4, right=True),
        Column("Packet", 22, "what it is", stretch=True),
        Column("Call", 14, "the call that it belongs to", 1, stretch=True),
    )

    def keys(self) -> range:
        history = self.scene.history
        return range(history.frames.oldest, history.frames.count + 1) if history else range(0)

    def row(self, key: str) -> Row:
        frame, calls = self._frame(key)
        if frame is None:
            return self.gone(key)
        packet = decode_frame(frame)
        text, role = summary(packet)
        named = [f"{labels.operation(c)} {c.file.label if c.file else ''}".rstrip() for c in calls]
        cells = (
            key,
            self.scene.seconds(frame.time_ns),
            *addresses(packet, self.scene.facts.fabric.names),
            *((str(packet.qpn), str(packet.psn)) if packet.kind == BTH else (DASH, DASH)),
            str(packet.size),
            text,
            "(copy)" if frame.mark == SECOND_SIGHTING else ", ".join(named),
        )
        return Row(key, cells, "muted" if frame.mark == SECOND_SIGHTING else role)

    def detail(self, key: str) -> list[Node]:
        frame, calls = self._frame(key)
        if frame is None:
            return GONE
        links = [
            Node(
                f"Part of {title(call)}",
                aside="Enter",
                role="heading",
                link=("Calls", str(call.serial)),
            )
            for call in calls
        ]
        return [*links, *frame_tree(frame, self.scene)]

    def frame(self, key: str) -> int:
        return int(key)

    def empty(self) -> str:
        return "Waiting for packets." if self.scene.running else "The capture holds no packets."

    def _frame(self, key: str) -> tuple[Frame | None, list[Call]]:
        history = self.scene.history
        return (history.frames.get(int(key)), history.calls_of(int(key))) if history else (None, [])


def frame_tree(frame: Frame, scene: Scene) -> list[Node]:
    packet = decode_frame(frame)
    moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=frame.time_ns // 10**9)
    text = f"Frame {frame.number}  {summary(packet)[0]}  {packet.size:,} bytes"
    fields = [
        Node(f"time: {moment:%Y-%m-%d %H:%M:%S}.{frame.time_ns % 10**9:09d} UTC"),
        Node(f"captured: {len(frame.data):,} bytes, link type {frame.link_type}"),
    ]
    notes = []
    if frame.origin is not None:
        notes.append(Node(f"Frame {frame.origin[1]} of {scene.facts.files[frame.origin[0]]}"))
    if frame.mark in MARKS:
        notes.append(Node(MARKS[frame.mark], role="muted"))
    if frame.number in scene.facts.failures.frames:
        notes.append(Node("! A fault in rdmatop left this packet unanalysed.", role="error"))
    return [Node(text, fields, f"{scene.seconds(frame.time_ns)} s"), *notes, *packet_layers(packet)]
