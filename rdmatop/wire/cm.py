"""The InfiniBand communication manager's messages, and the IP addressing that rides in them."""

from typing import Final

from rdmatop.model.address import from_gid
from rdmatop.model.state import State
from rdmatop.wire import sa, sdp
from rdmatop.wire.fields import number
from rdmatop.wire.mad import MAD_BYTES, MAD_HEADER
from rdmatop.wire.octets import be16, be32

CLASS_CM: Final = 0x07

REQ: Final = 0x10
MRA: Final = 0x11
REJ: Final = 0x12
REP: Final = 0x13
RTU: Final = 0x14
DREQ: Final = 0x15
DREP: Final = 0x16
NAMES: Final = {
    REQ: "REQ", MRA: "MRA", REJ: "REJ", REP: "REP", RTU: "RTU", DREQ: "DREQ", DREP: "DREP",
    0x17: "SIDR_REQ", 0x18: "SIDR_REP", 0x19: "LAP", 0x1A: "APR",
}  # fmt: skip
PRIVATE_DATA_AT: Final = {REQ: 140, MRA: 10, REJ: 84, REP: 36, RTU: 8, DREQ: 12, DREP: 8}
TRANSPORTS: Final = ("RC", "UC", "RD", "XRC")

REJECT_TIMEOUT: Final = 4
REJECT_NO_LISTENER: Final = 8
REJECT_STALE: Final = 10
REJECT_REDIRECTS: Final = (24, 25)
REJECT_BAD_MTU: Final = 26
REJECT_CONSUMER: Final = 28
REJECT_REASONS: Final = (
    "", "no QP available", "no EE context available", "no resources", "timeout",
    "unsupported request", "invalid communication ID", "invalid communication instance",
    "invalid service ID", "invalid transport type", "stale connection", "RDC does not exist",
    "invalid GID", "invalid LID", "invalid SL", "invalid traffic class", "invalid hop limit",
    "invalid packet rate", "invalid alternate GID", "invalid alternate LID",
    "invalid alternate SL", "invalid alternate traffic class", "invalid alternate hop limit",
    "invalid alternate packet rate", "port and CM redirect", "port redirect", "invalid path MTU",
    "insufficient responder resources", "consumer reject", "invalid RNR retry count",
    "duplicate local communication ID", "unsupported class version", "invalid flow label",
    "invalid alternate flow label", "", "vendor option not supported",
)  # fmt: skip

IP_SERVICE_PREFIX: Final = 0x01  # then a byte for the port space, and the port
IP_HEADER_BYTES: Final = 36


def reject_reason(reason: int) -> str:
    name = REJECT_REASONS[reason] if 0 <= reason < len(REJECT_REASONS) else ""
    return f"reason {reason}, {name}" if name else f"reason {reason}"


class CmMessage(State):
    """Fields that its kind lacks, or that lie past the captured bytes, are -1."""

    def __init__(self, attribute: int, body: bytes) -> None:
        self.attribute = attribute
        self._body = body
        self.local_id = self._field(0, 4)
        self.remote_id = -1 if attribute == REQ else self._field(4, 4)
        self.qpn = -1  # the sender's own, but in a DREQ the receiver's
        self.starting_psn = -1  # of the other side's sends
        self.service_id = -1
        self.transport = "RC"
        self.mtu = 0
        self.retry_count = -1
        self.rnr_retry_count = -1  # for the other side's sends
        self.ack_timeout = -1  # 4.096 µs times two to this power
        self.local_lid = -1
        self.remote_lid = -1
        self.reason = -1
        self.port = -1
        self.source_port = -1
        self.source_ip = -1
        self.destination_ip = -1
        self.private_data = body[PRIVATE_DATA_AT.get(attribute, len(body)) :]
        if attribute == REQ:
            self._request()
        elif attribute == REP:
            self.qpn, self.starting_psn = self._field(12, 3), self._field(20, 3)
            self.rnr_retry_count = self._bits(27, 5, 7)
        elif attribute == REJ:
            self.reason = self._field(10, 2)
        elif attribute == DREQ:
            self.qpn = self._field(8, 3)

    def _request(self) -> None:
        self.service_id = self._field(8, 8)
        self.qpn, self.starting_psn = self._field(32, 3), self._field(44, 3)
        self.transport = TRANSPORTS[max(0, self._bits(43, 1, 3))]
        self.retry_count, self.rnr_retry_count = self._bits(47, 0, 7), self._bits(50, 0, 7)
        self.mtu = max(0, sa.mtu_bytes(self._bits(50, 4, 15)))
        self.local_lid, self.remote_lid = self._field(52, 2), self._field(54, 2)
        self.ack_timeout = self._bits(95, 3, 31)
        if sdp.is_service(self.service_id):
            self._hello()
        if self.service_id >> 24 != IP_SERVICE_PREFIX:
            return
        self.port = self.service_id & 0xFFFF
        header = self.private_data[:IP_HEADER_BYTES]
        self.private_data = self.private_data[IP_HEADER_BYTES:]
        if len(header) == IP_HEADER_BYTES and header[1] >> 4 in (4, 6):
            self.source_port = be16(header, 2)
            if header[1] >> 4 == 4:
                self.source_ip, self.destination_ip = be32(header, 16), be32(header, 32)
            else:
                self.source_ip, self.destination_ip = from_gid(header, 4), from_gid(header, 20)

    def _hello(self) -> None:
        self.port = self.service_id & 0xFFFF
        hello = sdp.decode_hello(self.private_data)
        if hello is not None:
            self.source_port = hello.port
            self.source_ip, self.destination_ip = hello.source_ip, hello.destination_ip

    def primary_path(self) -> sa.Path:
        """Of a REQ."""
        return sa.primary_path(self._body)

    def _field(self, at: int, size: int) -> int:
        return number(self._body, at, size)

    def _bits(self, at: int, shift: int, mask: int) -> int:
        return self._body[at] >> shift & mask if at < len(self._body) else -1


def decode_cm(data: bytes, at: int, end: int) -> CmMessage | None:
    """The CM message in the MAD at `at`, if that is what it holds."""
    if at + MAD_HEADER + 8 > end or data[at + 1] != CLASS_CM:
        return None
    return CmMessage(be16(data, at + 16), data[at + MAD_HEADER : min(end, at + MAD_BYTES)])
