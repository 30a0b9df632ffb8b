"""One request and its reply, whatever the protocol."""

from typing import Final
from zlib import crc32

from mypy_extensions import i64, mypyc_attr

from rdmatop.model.budget import Budget
from rdmatop.model.message import BLANK, Message
from rdmatop.model.protocol import UNSPECIFIED, ProtocolSpec

PENDING: Final = "pending"
ANSWERED: Final = "answered"
ABANDONED: Final = "abandoned"
REPLY_ONLY: Final = "reply-only"
# Every new call shares these, so its lists of them are replaced and never changed.
NO_OPERATIONS: Final[list[str]] = []
NO_CHUNKS: Final[list["Chunk"]] = []
NO_PROBLEMS: Final[list["Problem"]] = []


def handle_label(handle: bytes) -> str:
    """The hash that Wireshark and Linux's tracepoints show too."""
    return "fh:0x" + crc32(handle).to_bytes(4, "big").hex()


@mypyc_attr(serializable=True, acyclic=True)
class File:
    """What calls address. Its name may be learned after they were seen."""

    def __init__(self, handle: bytes, label: str) -> None:
        self.server = -1
        self.handle = handle
        self.label = label  # the name, or a short form of the handle
        self.mount = ""  # the exported file system that holds it
        self.directory = b""  # the handle of the one in which it has this name
        self.named = False
        self.named_frame = 0  # how far the capture had been read when the name was learned


@mypyc_attr(acyclic=True, free_list_len=1)
class Segment:
    """A run of memory that one side lets the other read or write."""

    def __init__(self, key: int, length: int, address: int) -> None:
        self.key = key
        self.length = length
        self.address = address

    def __getnewargs__(self) -> tuple[int, int, int]:
        return 0, 0, 0


@mypyc_attr(acyclic=True, free_list_len=1)
class Chunk:
    """Segments that together hold one item of a call or of its reply."""

    def __init__(self, kind: str, position: int) -> None:
        self.kind = kind  # read, write or reply
        self.position = position
        self.segments: list[Segment] = []
        self.offered = 0
        self.moved = 0
        self.returned = False  # the reply said how much was moved
        self.first_frame: i64 = 0
        self.last_frame: i64 = 0
        self.transfers: list[Message] = []

    def __getnewargs__(self) -> tuple[str, int]:
        return "", 0

    def name(self) -> str:
        return f"{self.kind.capitalize()} chunk"

    def add(self, segment: Segment) -> None:
        self.segments.append(segment)
        self.offered += segment.length


@mypyc_attr(serializable=True, acyclic=True)
class Problem:
    """Something that a protocol forbids or refuses, seen on one call."""

    def __init__(self, kind: str, text: str, side: int, frame: int, time_ns: int) -> None:
        self.kind = kind
        self.text = text
        self.side = side  # who sent the offending message
        self.frame = frame
        self.time_ns = time_ns


@mypyc_attr(acyclic=True)
class Call:
    def __init__(self, identifier: int, first: Message) -> None:
        self.serial: i64 = -1
        self.connection = 0
        self.earlier_connections: list[int] | None = None  # on which it went unanswered
        self.fabric = ""
        self.protocol = ""
        self.version = -1
        self.minor_version = -1
        self.id = identifier
        self.operation = ""
        self.operations = NO_OPERATIONS
        self.aim = ""  # what a compound is for, if that is not its `operation`
        self.state = PENDING
        self.status = ""
        self.failed = False
        self.sends = 1
        self.side = first.side  # the caller's, on the latest connection
        self.start_ns = first.start_ns
        self.sent_ns = first.start_ns  # of the latest send
        self.end_ns = -1
        self.call_frame = first.first_frame
        self.reply_frame: i64 = 0
        self.file: File | None = None
        self.offset = -1
        self.count = -1  # bytes asked for
        self.data_bytes = 0  # -1 where the capture does not show it
        self.missing_bytes = 0  # moved on the wire, but in packets that the capture lacks
        self.encrypted = False
        self.cut = False  # decoding stopped where the captured bytes did
        self.outcome_unknown = False  # the capture could have missed its reply
        self.waits = False  # by design, so a late or missing reply says nothing of the service
        self.interim = False  # the responder has said that the reply will be late
        self.aborted_ns = -1  # when the responder agreed not to answer it
        self.holes_before = 0  # in the responder's messages, when it was sent
        self.chunks = NO_CHUNKS
        self.steps: list[Message] = []
        self.problems = NO_PROBLEMS
        self.spans: list[tuple[int, int]] | None = None  # of messages that took several Sends
        self.transfer_ns = 0
        self.recovery_ns = 0
        self.budget: Budget | None = None  # once it is answered and finished
        self.weight: i64 = 0  # about how many bytes it keeps, while it is open
        self.settled = False  # nothing more will change

    def __getnewargs__(self) -> tuple[int, Message]:
        return 0, BLANK

    def spec(self) -> ProtocolSpec:
        return UNSPECIFIED

    def purpose(self) -> str:
        return self.aim or self.operation

    def user(self) -> int:
        """Its UID, or -1."""
        return -1

    def mounted(self) -> str:
        """The file system or share that it is for, if that is known."""
        return "" if self.file is None else self.file.mount

    def from_server(self) -> bool:
        """Whether the server of the files is the caller."""
        return False

    def latency_ns(self) -> int:
        """-1 unless both the call and its reply were seen."""
        return max(0, self.end_ns - self.start_ns) if self.state == ANSWERED else -1

    def server_ns(self) -> int:
        return self.latency_ns() - self.transfer_ns - self.recovery_ns

    def inline_data(self) -> list[tuple[Message, int, int]]:
        """Each Send that holds user data, and where in its payload that starts and ends."""
        return []

    def stable(self) -> bool:
        """Whether the server may not answer before data has reached stable storage."""
        return False

    def role_of(self, send: Message) -> str:
        """What one of its Sends is for, if it is not the start of the call or of the reply."""
        return ""

    def missed(self) -> bool:
        """It failed because a name is not there."""
        return False

    def refusal(self) -> str:
        """What failed calls have in common if they are to be counted together."""
        return self.status

    def record(self) -> dict[str, object]:
        """The JSON keys that its protocol adds."""
        return {}

    def values_of(self, key: str) -> list[object]:
        """What a filter on one of those keys looks at, the one in its record first."""
        value = self.record().get(key)
        if value is None and key == "mount" and self.file is not None:
            value = self.file.mount or None  # a disk is its own
        return [] if value is None else [value]
