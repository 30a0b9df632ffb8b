"""What the capture has shown to exist. What is missing here may be held all the same."""

from typing import Final, TypeVar

from mypy_extensions import i64

from rdmatop.engine.recent import Recent
from rdmatop.model.call import Call, File
from rdmatop.model.payload import Payload
from rdmatop.model.state import State

K = TypeVar("K")
V = TypeVar("V")

MAX_INODES: Final = 2048
MAX_HOLDERS: Final = 16
MAX_RANGES: Final = 16

OPEN: Final = "open"
LOCK: Final = "lock"
DELEGATION: Final = "delegation"
LAYOUT: Final = "layout"
UNSEEN: Final = "state"  # the capture shows a stateid's use, and not its grant

Entry = tuple[bytes, bytes]  # a directory's handle, and a name in it

END_OF_FILE: Final = 1 << 64


def remember(table: dict[K, V], key: K, value: V, cap: int) -> None:
    """Past the cap, forget the entry that was put longest ago."""
    table.pop(key, None)
    table[key] = value
    if len(table) > cap:
        del table[next(iter(table))]


class Mark(State):
    def __init__(self, frame: int, time_ns: int) -> None:
        self.frame = frame
        self.time_ns = time_ns


class Reply(State):
    """A result that a retry must get again: where it lies in its message."""

    def __init__(self, stream: Payload, start: int, end: int, frame: int) -> None:
        self.stream = stream
        self.start = start
        self.end = end
        self.frame = frame


class Owner(State):
    """An open owner or a lock owner. NFSv4.0 numbers its calls."""

    def __init__(self, clientid: int, name: bytes) -> None:
        self.clientid = clientid
        self.name = name
        self.seqid = -1
        self.operation = ""  # that used the number
        self.frame = 0
        self.reply: Reply | None = None


class Grant(State):
    """What one stateid, or one NLM owner's locks on a file, stands for."""

    def __init__(self, kind: str, host: int, handle: bytes | None, granted: Mark) -> None:
        self.kind = kind
        self.host = host
        self.handle = handle
        self.granted = granted
        self.file: File | None = None
        self.entry: Entry | None = None  # by which it was opened
        self.clientid = 0  # 0 if unknown
        self.session = b""
        self.owner: Owner | None = None
        self.parent: Grant | None = None  # a lock's open
        self.ranges: list[tuple[int, int]] = []  # that are locked
        self.unlocked: Mark | None = None  # the latest time
        self.uses = 0
        self.ended: Mark | None = None
        self.ended_by = ""  # an operation, or the status that said so
        self.ended_on = 0  # the connection

    def held(self) -> bool:
        if self.kind == LOCK and (not self.ranges or (self.parent and self.parent.ended)):
            return False
        return self.ended is None

    def covers(self, start: int, end: int) -> bool:
        return any(low < end and start < high for low, high in self.ranges)

    def lock(self, start: int, end: int) -> None:
        self.unlock(start, end)
        self.ranges = [*self.ranges[1 - MAX_RANGES :], (start, end)]

    def unlock(self, start: int, end: int) -> None:
        below = [(low, min(high, start)) for low, high in self.ranges if low < start]
        above = [(max(low, end), high) for low, high in self.ranges if high > end]
        self.ranges = (below + above)[-MAX_RANGES:]


class Slot:
    """The latest call that the server accepted on it."""

    def __init__(self) -> None:
        self.sequence: i64 = -1
        self.frame: i64 = 0
        self.operations: list[str] = []
        self.stream: Payload | None = None  # of the reply, if the client asked to have it cached
        self.start: i64 = 0
        self.end: i64 = 0


class Session:
    def __init__(self, identifier: bytes) -> None:
        self.id = identifier
        self.clientid = 0
        self.slots: dict[int, Slot] = {}
        self.highest_slot: i64 = -1  # that the server will accept
        self.flags: i64 = 0  # of the latest SEQUENCE
        self.back_channel: bool | None = None
        self.connection = 0  # -1 once it has used several
        self.destroyed = False

    def __getnewargs__(self) -> tuple[bytes]:
        return (b"",)


class Verifier:
    """One value of a server's write verifier."""

    def __init__(self, value: int) -> None:
        self.value = value
        self.last_ns = 0
        self.last_frame: i64 = 0
        self.connection = 0
        self.files = 0
        self.left = False  # another took its place

    def __getnewargs__(self) -> tuple[int]:
        return (0,)

    def seen(self, call: Call) -> None:
        self.last_ns, self.last_frame = call.end_ns, call.reply_frame
        self.connection = call.connection


class Streak:
    """Calls that asked for the same thing, one straight after the other."""

    def __init__(self) -> None:
        self.host = -1
        self.operation = ""
        self.position = -1  # an offset or a cookie
        self.length = -1
        self.count: i64 = 0
        self.start_ns = 0
        self.end_ns = 0
        self.frame: i64 = 0
        self.data = b""  # the start of what a repeated WRITE carried

    def begin(self, host: int, operation: str, position: int, length: int, call: Call) -> None:
        self.host, self.operation = host, operation
        self.position, self.length, self.count = position, length, 1
        self.start_ns, self.end_ns, self.frame = call.start_ns, call.end_ns, call.call_frame


class Inode:
    """What the server last said of one file."""

    def __init__(self) -> None:
        self.type: i64 = -1
        self.fileid = -1
        self.size = -1
        self.change = -1
        self.seen_ns = 0
        self.since_ns = 0  # it has had this size and change
        self.told = -1  # the client that was last given them
        self.early_end = -1  # where a READ ended it since, short of its size
        self.early_frame: i64 = 0
        self.frame: i64 = 0
        self.opened = False
        self.delegation = b""  # the latest one's stateid
        self.delegate: Grant | None = None
        self.shared = False  # a delegation or a layout lets a client know its size better
        self.verifier: Verifier | None = None
        self.writer = -1  # the client that was last given the verifier
        self.streak = Streak()
        self.cookies: list[int] | None = None  # of the listing under way
        self.locks: list[Grant] | None = None


class Server(State):
    """One address of a server."""

    def __init__(self, host: int) -> None:
        self.host = host
        self.owner = b""  # from EXCHANGE_ID, and the same on all its addresses
        self.lease_ns = -1
        self.inodes: Recent[bytes, Inode] = Recent(MAX_INODES)
        self.verifiers: dict[int, Verifier] = {}
        self.hosts: dict[int, int] = {}  # by client ID
        self.names: dict[bytes, tuple[int, int]] = {}  # a client's own name: its host and verifier

    def inode(self, handle: bytes) -> Inode:
        inode = self.inodes.get(handle)
        if inode is None:
            inode = Inode()
            self.inodes.put(handle, inode)
        return inode
