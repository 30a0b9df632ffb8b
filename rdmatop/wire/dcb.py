"""Ethernet flow control: PAUSE (802.3x), PFC (802.1Qbb), and the PFC settings in LLDP."""

from typing import Final

from rdmatop.wire.octets import be16

ETHERTYPE_MAC_CONTROL: Final = 0x8808
ETHERTYPE_LLDP: Final = 0x88CC
PAUSE: Final = 0x0001
PFC: Final = 0x0101
WHOLE_LINK: Final = -1
QUANTUM_BITS: Final = 512

TLV_ORGANISATION: Final = 127
IEEE_PFC: Final = b"\x00\x80\xc2\x0b"
CEE_DCBX: Final = b"\x00\x1b\x21\x02"
CEE_PFC: Final = 3


def pauses(data: bytes, at: int, end: int) -> list[tuple[int, int]]:
    """Each priority that a MAC control frame names, and its quanta. Zero resumes."""
    if at + 4 <= end and be16(data, at) == PAUSE:
        return [(WHOLE_LINK, be16(data, at + 2))]
    if at + 20 <= end and be16(data, at) == PFC:
        return [(n, be16(data, at + 4 + 2 * n)) for n in range(8) if data[at + 3] >> n & 1]
    return []


def lossless_priorities(data: bytes, at: int, end: int) -> list[int] | None:
    """The priorities for which an LLDP frame says that PFC is on; None if it does not say."""
    for kind, value in _tlvs(data[at:end]):
        mask = -1
        if kind == TLV_ORGANISATION and value.startswith(IEEE_PFC) and len(value) >= 6:
            mask = value[5]
        elif kind == TLV_ORGANISATION and value.startswith(CEE_DCBX):
            for feature, settings in _tlvs(value[4:]):
                if feature == CEE_PFC and len(settings) >= 5:
                    mask = settings[4]
        if mask >= 0:
            return [priority for priority in range(8) if mask >> priority & 1]
    return None


def _tlvs(data: bytes) -> list[tuple[int, bytes]]:
    found: list[tuple[int, bytes]] = []
    at = 0
    while at + 2 <= len(data) and be16(data, at):
        kind, length = divmod(int(be16(data, at)), 512)
        found.append((kind, data[at + 2 : at + 2 + length]))
        at += 2 + length
    return found
