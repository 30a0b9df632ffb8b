"""A frame, with the calls and connections that it belongs to."""

from functools import cached_property

from rdmatop.history.frames import Frame, FramesGone
from rdmatop.model.call import Call
from rdmatop.model.connection import Connection
from rdmatop.views.detail.fabric import inside_ipoib
from rdmatop.views.detail.packet import addresses, decode_frame, headers
from rdmatop.views.fields import addresses_in
from rdmatop.views.scene import Scene
from rdmatop.wire.packet import TCP, UDP, Packet


class Sighting:
    """A frame, and what it belongs to. Each part is worked out only if a field asks for it."""

    def __init__(self, frame: Frame, scene: Scene) -> None:
        self.frame, self._scene = frame, scene

    @cached_property
    def packet(self) -> Packet:
        return decode_frame(self.frame)

    @cached_property
    def headers(self) -> list[tuple[str, int]]:
        inner = inside_ipoib(self.packet)
        return headers(self.packet) + (headers(inner) if inner else [])

    @cached_property
    def calls(self) -> list[Call]:
        return self._scene.history.calls_of(self.frame.number) if self._scene.history else []

    @cached_property
    def connections(self) -> list[Connection]:
        found = self._scene.owners.find(self.frame.number, self.packet)
        if found is not None:
            return [found[0]]
        listed, history = self._scene.facts.connections, self._scene.history
        numbers = history.connections_of(self.frame.number) if history else []
        return [listed[number] for number in numbers if number in listed]

    def ends(self, side: int) -> list[int]:
        """The source (0) or the destination (1): as shown, and as on the wire."""
        shown = (self._scene.facts.fabric.names, None)
        texts = dict.fromkeys(addresses(self.packet, names)[side] for names in shown)
        return list(addresses_in(" ".join(texts)))

    def ports(self) -> list[int]:
        packet = inside_ipoib(self.packet) or self.packet
        return [packet.source_port, packet.destination_port] if packet.kind in (TCP, UDP) else []


def kept_sighting(number: int, scene: Scene) -> Sighting:
    """Raises FramesGone."""
    frame = scene.history.frame(number) if scene.history else None
    if frame is None:
        raise FramesGone(f"frame {number} is no longer kept, or its file has changed")
    return Sighting(frame, scene)
