"""--strip-data: blanks every payload byte that is not known to be protocol.

What a decoder has read as headers and arguments is found again in the frame by its bytes, which
works alike on every fabric. So whatever was not understood goes too, and no file data can stay.
"""

from collections.abc import Iterator
from functools import lru_cache

import google_crc32c

from rdmatop.model.call import Call
from rdmatop.model.connection import IWARP
from rdmatop.model.detail import Span, detail_of, places, plain_of
from rdmatop.model.protocol import Registry
from rdmatop.views.detail.fabric import inside_ipoib, sdp_header
from rdmatop.views.detail.packet import is_mad
from rdmatop.views.sighting import Sighting
from rdmatop.wire import fpdu, ib, iwarp, sdp
from rdmatop.wire import packet as kinds
from rdmatop.wire.octets import be16
from rdmatop.wire.packet import Packet

NEIGHBOUR_DISCOVERY = range(133, 137)
QUOTED_HEADERS = 40  # of the packet that an ICMP error is about
OTHER_HEADER = 14
CRC_BYTES = 4
SEQUENCES = 1 << 32


class Stripper:
    """Takes the frames in their order."""

    def __init__(self, protocols: Registry) -> None:
        self._protocols = protocols
        self._boundaries: dict[tuple[int, ...], int] = {}  # by TCP direction: its next FPDU
        self._pieces = lru_cache(1024)(_pieces)

    def strip(self, sighting: Sighting) -> bytes:
        packet, data = inside_ipoib(sighting.packet) or sighting.packet, sighting.frame.data
        start = min(len(data), _headers_end(packet))
        spans = [(0, start)]
        for call in sighting.calls:
            spans += _found(call, self._pieces(call), packet)
        fpdus: list[Span] = []
        sends: list[Span] = []
        if packet.kind == kinds.TCP and any(each.fabric == IWARP for each in sighting.connections):
            spans += self._framing(packet, fpdus, sends)
        if sighting.connections and packet is sighting.packet:
            spans += self._storage(sighting, sends)
        stripped = bytearray(len(data))
        for at, end in spans:
            stripped[at:end] = data[at:end]
        for at, end in fpdus:
            if any(data[end - CRC_BYTES : end]):
                crc = google_crc32c.value(bytes(stripped[at : end - CRC_BYTES]))
                stripped[end - CRC_BYTES : end] = crc.to_bytes(CRC_BYTES, "little")
        return bytes(stripped)

    def _storage(self, sighting: Sighting, sends: list[Span]) -> Iterator[Span]:
        """What storage commands have besides their fixed parts."""
        packet, calls = sighting.packet, sighting.calls
        plain = bool(calls) and all(plain_of(call).sends(call) for call in calls)
        connection = sighting.connections[0]
        # Where a command may have been missed, its data can pass for that of the one before.
        whole = connection.flawless() and not connection.inferred
        describing = (
            plain and whole and all(call.operation in plain_of(call).describing for call in calls)
        )
        if packet.kind == kinds.BTH:
            sent = ib.ACTIONS[packet.opcode] == ib.SEND
            if describing or (plain and sent):
                yield packet.at, packet.end
            sends = (
                [(packet.at, packet.end)] if sent and ib.PLACES[packet.opcode] & ib.FIRST else []
            )
        elif describing:
            yield packet.at, packet.end
        for at, end in sends:
            send = packet.data[at:end]
            # A segment may also hold Sends that belong to no call.
            own = plain and any(piece in send for call in calls for piece in self._pieces(call))
            header = detail_of(self._protocols.by_name(connection.protocol)).plain.header_bytes(
                send
            )
            yield at, end if own else min(end, at + header)

    def _framing(self, packet: Packet, whole: list[Span], sends: list[Span]) -> Iterator[Span]:
        """MPA's and DDP's own bytes. It adds the FPDUs that lie in this segment to `whole`, and
        the payloads that start a Send to `sends`.
        """
        data, at, end = packet.data, packet.at, packet.end
        if data.startswith((iwarp.MPA_REQUEST, iwarp.MPA_REPLY), at):
            yield at, at + iwarp.MPA_FRAME_BYTES + int.from_bytes(data[at + 18 : at + 20])
            return
        phase = fpdu.marker_phase(data, at, end, packet.wire_end)
        if phase >= 0:  # a sender of markers starts an FPDU with every segment
            yield from ((n, n + 4) for n in range(at + phase, end, iwarp.MARKER_INTERVAL))
            at += 0 if phase else 4
            yield at, at + iwarp.header_bytes(data, at)
            return
        direction = (packet.source, packet.destination, packet.source_port, packet.destination_port)
        expected = self._boundaries.get(direction)
        ahead = None if expected is None else (expected - packet.sequence) % SEQUENCES
        if ahead is None or ahead > 1 << 16:  # a segment was left out, or this one is a resend
            at = _first_fpdu(packet)
        else:
            at += ahead
        while at + iwarp.TAGGED_HEADER <= end and iwarp.plausible(data, at, end):
            following = at + iwarp.fpdu_bytes(data, at)
            yield at, min(end, at + iwarp.header_bytes(data, at))
            if (
                fpdu.starts_message(data, at, end)
                and not iwarp.QUEUES[data[at + iwarp.RDMAP_CONTROL] & 0x0F]
            ):
                sends.append((at + iwarp.UNTAGGED_HEADER, min(end, at + 2 + be16(data, at))))
            whole += [(at, following)] if following <= end else []
            at = following
            self._boundaries[direction] = (packet.sequence + at - packet.at) % SEQUENCES


def _first_fpdu(packet: Packet) -> int:
    """File data may look like one header, but hardly like two in a row."""
    data, at, end = packet.data, packet.at, packet.end
    for match in iwarp.HEADER_PATTERN.finditer(data, at + iwarp.DDP_CONTROL, end):
        start = match.start() - iwarp.DDP_CONTROL
        if fpdu.chain(data, start, end, packet.wire_end) >= (1 if start == at else 2):
            return start
    return end


def _headers_end(packet: Packet) -> int:
    kind = packet.kind
    if kind == kinds.BTH and is_mad(packet):
        return len(packet.data)
    if kind == kinds.BTH and sdp_header(packet):
        return packet.at + sdp.BSDH_BYTES
    if kind == kinds.ICMP:
        discovery = packet.data[packet.header] in NEIGHBOUR_DISCOVERY
        return packet.end if discovery else packet.at + QUOTED_HEADERS
    if kind in (kinds.ARP, kinds.CONTROL):
        return len(packet.data)
    if kind == kinds.OTHER:
        return packet.layers[-1][1] + OTHER_HEADER if packet.layers else 0
    return packet.at + (8 if kind == kinds.FRAGMENT and not packet.sequence else 0)


def _pieces(call: Call) -> list[bytes]:
    return [piece for piece in plain_of(call).pieces(call) if any(piece)]


def _found(call: Call, pieces: list[bytes], packet: Packet) -> Iterator[Span]:
    payload = (packet.data, packet.at, packet.end)
    for piece in pieces:
        yield from ((at, at + len(piece)) for at in places(piece, *payload))
    yield from plain_of(call).framing(call, pieces, *payload)
