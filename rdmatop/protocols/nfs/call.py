"""A call, with what RPC adds to it."""

from copy import copy
from typing import Final

from mypy_extensions import i64, mypyc_attr

from rdmatop.model.call import Call, handle_label
from rdmatop.model.message import BLANK, Message
from rdmatop.model.payload import Payload
from rdmatop.model.protocol import ProtocolSpec
from rdmatop.model.units import or_none
from rdmatop.protocols.nfs.programs.catalogue import find_program
from rdmatop.protocols.nfs.programs.nfs4 import NFS4
from rdmatop.protocols.nfs.programs.nfs4_types import STATEID
from rdmatop.protocols.nfs.spec import SPEC
from rdmatop.protocols.nfs.wire import rpcrdma
from rdmatop.protocols.nfs.wire.schema import Program
from rdmatop.protocols.nfs.wire.skim import Body
from rdmatop.protocols.nfs.wire.xdr import MAX_HANDLE_BYTES
from rdmatop.wire.octets import be32

MAX_SUBJECTS: Final = 16  # other handles, and other stateids, of one call
# These errors are a program's own doing, except in these calls.
PROGRAMS_ERRORS: Final = ("_ACCES", "_ACCESS", "_PERM", "_ROFS", "_FBIG", "_INVAL", "_OPENMODE")
TELLING_PURPOSES: Final = ("WRITE", "COMMIT", "GETATTR")
SEQID_BYTES: Final = 4
SESSION_BYTES: Final = 16
STATEID_AT: Final = {  # in an operation's arguments
    operation.name: operation.arguments.offset_of("stateid")
    for operation in NFS4.operations.values()
}


@mypyc_attr(acyclic=True, free_list_len=1)
class Half:
    """The call or the reply: its message, and the XDR stream with any chunks put back."""

    def __init__(self, message: Message) -> None:
        self.message = message
        self.transport: rpcrdma.Header | None = None
        self.stream: Payload | None = message.payload
        self.at: i64 = 0  # where the RPC header starts in the stream
        self.placed: list[Payload] | None = None  # the Write chunks, which no position locates
        self.body: Body | None = None
        self.cut = False

    def __getnewargs__(self) -> tuple[Message]:
        return (BLANK,)

    def unfolded(self) -> "Half":
        """With its header, stream and body, which the fast path leaves unmade."""
        return self

    def served(self) -> bool:
        """Whether it is a reply that the transport let through."""
        return self.transport is not None and self.transport.type != rpcrdma.RDMA_ERROR


@mypyc_attr(acyclic=True, free_list_len=1)
class RpcCall(Call):
    def __init__(self, xid: int, first: Message) -> None:
        super().__init__(xid, first)
        self.protocol = "rpc"
        self.program_number: i64 = -1
        self.program_version: i64 = -1
        self.procedure: i64 = -1
        self.backward = False  # the server is the caller
        self.gss_service: i64 = 0
        self.request: Half | None = None
        self.response: Half | None = None
        self.session = b""  # NFSv4.1's, and the slot in it
        self.slot: i64 = -1
        self.stateid = b""  # the first that it presents, or else the one that it is granted
        self.stateids: list[bytes] | None = None  # the others, without their sequence numbers
        self.handles: list[bytes] | None = None  # besides its file's
        self.named_handle = b""  # of a file that it addresses by name
        self.directory = b""  # in which it looks for that name
        self.mount = ""  # where its file does not say
        self.uid: i64 = -1
        self.followed = False  # its effect on the state is recorded
        self.synchronous = False  # a COMMIT, or a WRITE that is not UNSTABLE
        self.overrun = ""  # too many calls were outstanding, unless the capture misleads

    def spec(self) -> ProtocolSpec:
        return SPEC

    def refusal(self) -> str:
        """A client's error is not its server's, and a denied WRITE is not a denied LOOKUP."""
        if self.protocol == "nfs-callback":
            return f"{self.status} to a callback"
        apart = self.purpose() in TELLING_PURPOSES and self.status.endswith(PROGRAMS_ERRORS)
        return f"{self.purpose()} {self.status}" if apart else self.status

    def missed(self) -> bool:
        return self.status.endswith("_NOENT")

    def stable(self) -> bool:
        return self.synchronous

    def program(self) -> Program | None:
        program = find_program(self.program_number, self.program_version, self.backward)
        return program if program is not None and self.procedure in program.procedures else None

    def user(self) -> int:
        return self.uid

    def mounted(self) -> str:
        return super().mounted() or self.mount

    def from_server(self) -> bool:
        return self.protocol == "nfs-callback"

    def involve(self, handle: bytes | None) -> None:
        if handle and (self.file is None or handle != self.file.handle):
            self.handles = _with(self.handles, handle[:MAX_HANDLE_BYTES])

    def mention(self, other: bytes) -> None:
        """`other` is the part of a stateid that names the state."""
        if not self.stateid.endswith(other):
            self.stateids = _with(self.stateids, other)

    def unfold(self) -> None:
        """The general path takes over."""
        if self.request is not None:
            self.request = self.request.unfolded()

    def identify(self) -> None:
        """Take its session and stateid from its arguments, where no reply leads to them."""
        request = self.request.unfolded() if self.request is not None else None
        if request is None or request.body is None or request.stream is None:
            return
        for operation, start in zip(request.body.operations, request.body.starts):  # noqa: B905
            name = operation.procedure
            if name == "SEQUENCE" or name == "CB_SEQUENCE":
                head = request.stream.read(start, SESSION_BYTES + 8)
                if len(head) == SESSION_BYTES + 8:
                    self.session, self.slot = head[:SESSION_BYTES], be32(head, SESSION_BYTES + 4)
            elif STATEID_AT.get(name, -1) >= 0 and not self.stateid:
                stateid = request.stream.read(start + STATEID_AT[name], STATEID.size)
                self.stateid = stateid if len(stateid) == STATEID.size else b""

    def identified(self) -> "RpcCall":
        """With its session and stateid even while it waits. Looking must not change it."""
        if self.followed:
            return self
        call = copy(self)
        call.followed = True
        call.identify()
        return call

    def record(self) -> dict[str, object]:
        if not self.followed:
            return self.identified().record()
        return {
            "uid": or_none(self.uid),
            "mount": self.mounted() or None,
            "session": self.session.hex() or None,
            "slot": or_none(self.slot),
            "stateid": self.stateid[SEQID_BYTES:].hex() or None,
        }

    def values_of(self, key: str) -> list[object]:
        if not self.followed:
            return self.identified().values_of(key)
        if key == "handle":
            own = [self.file.handle] if self.file is not None and self.file.handle else []
            return _spellings(own + (self.handles or []), "fh:")
        if key == "stateid":
            own = [self.stateid[SEQID_BYTES:]] if self.stateid else []
            whole: list[object] = [self.stateid.hex()] if self.stateid else []
            return _spellings(own + (self.stateids or []), "") + whole
        if key == "session":
            return _spellings([self.session] if self.session else [], "")
        return super().values_of(key)


def _with(known: list[bytes] | None, item: bytes) -> list[bytes]:
    if known is None:
        return [item]
    if item not in known and len(known) < MAX_SUBJECTS:
        known.append(item)
    return known


def _spellings(items: list[bytes], prefix: str) -> list[object]:
    """In hex, and as the hash that Linux's tracepoints show."""
    forms: list[object] = [item.hex() for item in items]
    for item in items:
        short = handle_label(item).removeprefix("fh:")
        forms += [f"0x{item.hex()}", short, prefix + short]
    return forms
