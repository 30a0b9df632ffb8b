"""What every fabric is reduced to: Sends, RDMA Reads and RDMA Writes."""

from typing import TYPE_CHECKING, Final

from mypy_extensions import mypyc_attr

from rdmatop.model.payload import Payload

if TYPE_CHECKING:
    from rdmatop.model.call import Call

SEND: Final = 0
WRITE: Final = 1
READ: Final = 2
ATOMIC: Final = 3
RECORD: Final = 4  # an RPC record on TCP, or a datagram
KIND_NAMES: Final = ("Send", "RDMA Write", "RDMA Read", "Atomic", "Record")

# Inline thresholds stop at 256 KiB and NFS transfers at a few MiB.
MAX_KEPT_BYTES: Final = 16 * 1024 * 1024


@mypyc_attr(serializable=True, acyclic=True)
class Message:
    """A transport keeps it up to date from its first packet on."""

    def __init__(self, kind: int, side: int, sequence: int, frame: int, time_ns: int) -> None:
        self.kind = kind
        self.side = side  # who asked for it; a Read's data flows the other way
        self.sequence = sequence  # the first PSN, unwrapped, or a count; it orders one side
        self.first_frame = frame
        self.last_frame = frame
        self.start_ns = time_ns
        self.end_ns = time_ns
        self.length = 0
        self.seen = 0  # bytes in packets that the capture holds, even if snapped
        self.key = -1  # the R_Key or STag
        self.address = 0
        self.invalidates = -1
        self.checked_length = -1  # when its bounds were last checked
        self.faulty = False  # it breaks a rule of the upper protocol
        self.ended = False
        self.delivered = False  # the transport is done with it
        self.acknowledged = False  # by an InfiniBand ACK
        self.payload: Payload | None = None  # a session sets this to keep a transfer's bytes
        self.call: Call | None = None  # until the call is finished
        self.serial = -1  # of the call
        # For placing packets by PSN.
        self.next_psn = sequence
        self.last_psn = -1

    def keep(self, offset: int, data: bytes, at: int, end: int) -> None:
        payload = self.payload
        if payload is not None and offset < MAX_KEPT_BYTES:
            payload.add(offset, data[at:end])
