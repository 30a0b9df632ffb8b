"""One decoded frame. The engine reuses a single instance, and copies it only to hold it back."""

from typing import Final

from mypy_extensions import i64

# What the innermost decoded layer is.
OTHER: Final = 0
BTH: Final = 1
TCP: Final = 2
UDP: Final = 3
FRAGMENT: Final = 4
ARP: Final = 5
ICMP: Final = 6
CONTROL: Final = 7  # pause or LLDP; `protocol` is the EtherType and `source` the MAC address


class Packet:
    def __init__(self) -> None:
        self.data = b""
        self.frame: i64 = 0
        self.time_ns: i64 = 0
        self.size: i64 = 0  # of the whole frame on the wire
        self.kind: i64 = OTHER
        self.label = ""  # what an OTHER packet is
        self.fabric = ""
        self.source = 0
        self.destination = 0
        self.ident: i64 = 0  # IP identification
        self.protocol: i64 = 0  # IP protocol
        self.traffic_class: i64 = 0  # DSCP and ECN
        self.priority: i64 = -1  # of the innermost VLAN tag
        self.header: i64 = 0  # where the innermost header starts
        self.at: i64 = 0  # where its payload starts
        self.end: i64 = 0  # where the captured payload ends
        self.wire_end: i64 = 0  # where the length fields say that it ends
        # InfiniBand transport
        self.opcode: i64 = 0
        self.action: i64 = 0  # what that opcode does
        self.place: i64 = 0  # and where in a message it stands
        self.qpn: i64 = 0
        self.psn: i64 = 0
        self.sl: i64 = 0
        # The number of the last frame that was IPoIB, which spares the others from clearing a flag.
        self.ipoib_frame: i64 = -1
        # TCP and UDP
        self.source_port: i64 = 0
        self.destination_port: i64 = 0
        self.sequence: i64 = 0  # also a fragment's offset
        self.acknowledged: i64 = 0
        self.flags: i64 = 0  # also whether more fragments follow, or ARP was unicast
        # Set by the engine.
        self.side: i64 = 0
        self.repeat = False  # an identical packet came just before
        self.unmatched = False  # another file of a merged capture lacks it
        self.promoted = False  # it was moved ahead of packets that came before it
        # Only the detail view asks for each layer's name and start.
        self.layers: list[tuple[str, int]] | None = None

    def enter(self, layer: str, at: i64) -> None:
        if self.layers is not None:
            _note_layer(self.layers, layer, at)

    def on_ipoib(self) -> bool:
        return self.ipoib_frame == self.frame

    def copy(self) -> "Packet":
        """A copy that owns its bytes, from the innermost header on."""
        other = Packet()
        base = self.header
        other.data = self.data[base : self.end]
        other.at, other.end, other.wire_end = self.at - base, self.end - base, self.wire_end - base
        other.frame, other.time_ns, other.size = self.frame, self.time_ns, self.size
        other.kind, other.fabric, other.ipoib_frame = self.kind, self.fabric, self.ipoib_frame
        other.source, other.destination = self.source, self.destination
        other.ident, other.protocol = self.ident, self.protocol
        other.traffic_class, other.priority = self.traffic_class, self.priority
        other.opcode, other.qpn, other.psn = self.opcode, self.qpn, self.psn
        other.action, other.place = self.action, self.place
        other.source_port, other.destination_port = self.source_port, self.destination_port
        other.sequence, other.acknowledged = self.sequence, self.acknowledged
        other.flags, other.side = self.flags, self.side
        other.repeat, other.unmatched = self.repeat, self.unmatched
        return other


def _note_layer(layers: list[tuple[str, int]], layer: str, at: i64) -> None:
    """Apart from `enter`, which is then small enough to cost next to nothing."""
    layers.append((layer, at))
