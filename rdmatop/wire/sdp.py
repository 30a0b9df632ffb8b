"""The Sockets Direct Protocol's headers."""

from typing import Final

from rdmatop.model.address import from_gid
from rdmatop.model.state import State
from rdmatop.wire.fields import bits, number

BSDH_BYTES: Final = 16
SERVICE_PREFIX: Final = 0x0001  # then the port

HELLO: Final = 0x00
HELLO_ACK: Final = 0x01
DISCONN: Final = 0x02
ABORT_CONN: Final = 0x03
RDMA_WR_COMPL: Final = 0x05
RDMA_RD_COMPL: Final = 0x06
SINK_AVAIL: Final = 0xFD
SRC_AVAIL: Final = 0xFE
DATA: Final = 0xFF
NAMES: Final = {
    HELLO: "Hello", HELLO_ACK: "HelloAck", DISCONN: "DisConn", ABORT_CONN: "AbortConn",
    0x04: "SendSm", RDMA_WR_COMPL: "RdmaWrCompl", RDMA_RD_COMPL: "RdmaRdCompl",
    0x07: "ModeChange", 0x08: "SrcAvailCancel", 0x09: "SinkAvailCancel", 0x0A: "SinkCancelAck",
    0x0B: "ChRcvBuf", 0x0C: "ChRcvBufAck", 0x0D: "SuspComm", 0x0E: "SuspCommAck",
    SINK_AVAIL: "SinkAvail", SRC_AVAIL: "SrcAvail", DATA: "Data",
}  # fmt: skip
# Where the socket's own bytes start, in the messages that may carry some.
DATA_AT: Final = {DATA: BSDH_BYTES, SRC_AVAIL: BSDH_BYTES + 16, SINK_AVAIL: BSDH_BYTES + 20}
LONGEST_HEADER: Final = BSDH_BYTES + 20


def is_service(service_id: int) -> bool:
    return service_id >> 16 == SERVICE_PREFIX


class Bsdh(State):
    """The header of every message, and the length that zero-copy messages add to it."""

    def __init__(self, data: bytes) -> None:
        mid = self.mid = number(data, 0, 1)
        self.flags = number(data, 1, 1)
        self.buffers = number(data, 2, 2)
        self.length = number(data, 4, 4)
        self.sequence = number(data, 8, 4)
        self.acknowledged = number(data, 12, 4)
        zero_copy = mid in (SRC_AVAIL, SINK_AVAIL, RDMA_RD_COMPL, RDMA_WR_COMPL)
        self.zero_copy_bytes = number(data, BSDH_BYTES, 4) if zero_copy else -1

    def name(self) -> str:
        return NAMES.get(self.mid, f"MID {self.mid:#04x}")

    def plausible(self, length: int) -> bool:
        """For a Send of `length` bytes, which is negative if unknown."""
        known = self.mid > HELLO_ACK and self.mid in NAMES and 0 <= self.flags < 8
        return known and self.length >= BSDH_BYTES and (length < 0 or length == self.length)


class Hello(State):
    """A Hello or a HelloAck, which ride in the private data of the REQ and the REP."""

    def __init__(self, data: bytes) -> None:
        self.header = Bsdh(data)
        self.major, self.minor = bits(data, 16, 1, 4, 4), bits(data, 16, 1, 0, 4)
        self.max_adverts = number(data, 19, 1)
        self.receive_bytes = number(data, 20 if self.header.mid == HELLO_ACK else 24, 4)
        self.port = self.source_ip = self.destination_ip = -1
        if self.header.mid != HELLO:
            return
        self.port = number(data, 28, 2)
        version = bits(data, 17, 1, 4, 4)
        if version == 4:
            self.source_ip, self.destination_ip = number(data, 44, 4), number(data, 60, 4)
        elif version == 6 and len(data) >= 64:
            self.source_ip, self.destination_ip = from_gid(data, 32), from_gid(data, 48)


def decode_hello(data: bytes) -> Hello | None:
    hello = Hello(data)
    header = hello.header
    fresh = header.flags == 0 and header.sequence == 0 and header.acknowledged == 0
    sized = header.buffers > 0 and BSDH_BYTES < header.length <= 256
    return hello if header.mid <= HELLO_ACK and fresh and sized and 1 <= hello.major <= 2 else None
