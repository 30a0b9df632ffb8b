"""One operation of a call, as the modules that follow state see it."""

from typing import Final

from mypy_extensions import i64, mypyc_attr

from rdmatop.engine.ledger import Ledger
from rdmatop.model.call import File, Problem
from rdmatop.model.connection import Connection
from rdmatop.protocols.nfs.call import Half, RpcCall
from rdmatop.protocols.nfs.names import Names
from rdmatop.protocols.nfs.state.events import BY_STATUS, Sign
from rdmatop.protocols.nfs.state.held import Entry, Mark, Session, remember
from rdmatop.protocols.nfs.state.store import MAX_RECENT, Client, NfsState
from rdmatop.protocols.nfs.wire.xdr import MAX_HANDLE_BYTES, Cut, Xdr

# Linux waits at most 30 s between tries, and renews a lease every 60 s.
PAUSE_NS: Final = 100_000_000_000
OTHER_BYTES: Final = 12
UNSEEN_STATUS: Final = -1


@mypyc_attr(acyclic=True, free_list_len=1)
class Step:
    """It lives only while one call is followed."""

    def __init__(
        self,
        state: NfsState,
        client: Client,
        ledger: Ledger,
        connection: Connection,
        names: Names,
        call: RpcCall,
    ) -> None:
        self.state = state
        self.client = client
        self.ledger = ledger
        self.connection = connection
        self.names = names
        self.call = call
        self.index: i64 = 0
        self.name = ""
        self.status: i64 = UNSEEN_STATUS
        self.handle: bytes | None = None  # the current file's
        self.saved: bytes | None = None
        self.entry: Entry | None = None  # that the operation is about
        self.session: Session | None = None
        self.clientid = 0
        self._arguments: Xdr | None = None
        self._results: Xdr | None = None

    def arguments(self) -> Xdr:
        """A reader at the operation's arguments. It raises Cut if the capture lacks them."""
        xdr = self._arguments = _reader(self.call.request, self._arguments, self.index)
        return xdr

    def results(self) -> Xdr:
        """Likewise, past the status."""
        xdr = self._results = _reader(self.call.response, self._results, self.index)
        return xdr

    def result_end(self) -> int:
        half = self.call.response
        body = half.body if half is not None else None
        if body is not None and self.index + 1 < len(body.starts):
            return body.starts[self.index + 1] - 8  # the next one's code and status
        if body is None or body.cut or body.malformed or body.unknown:
            raise Cut
        return body.end

    def mark(self) -> Mark:
        call = self.call
        if call.reply_frame:
            return Mark(call.reply_frame, call.end_ns)
        return Mark(call.call_frame, call.start_ns)

    def file(self) -> File | None:
        return self.call.file if self.handle is None else self.names.file(self.handle)

    def refusal(self) -> str:
        """The operation's error without its prefix, or nothing."""
        return self.call.status.partition("ERR_")[2] if self.status > 0 else ""

    def renew(self) -> None:
        self.client.renew(self.call)

    def sign(self, kind: str, what: str) -> Sign:
        """Count this call in the running sign of its kind. A new one has a count of 1."""
        client, call, status = self.client, self.call, self.refusal()
        key = f"{kind} {what} {status}" if kind in BY_STATUS else f"{kind} {what}"
        sign = client.signs.get(key)
        if sign is None or sign.over is not None or call.start_ns - sign.end_ns > PAUSE_NS:
            sign = Sign(client.host, client.server, self.connection, call)
            sign.kind, sign.what, sign.status, sign.file = kind, what, status, self.file()
            sign.whole = self.connection.flawless()
            remember(client.signs, key, sign, MAX_RECENT)
            self.state.log(sign)
        sign.add(call)
        return sign

    def conclude(self, kind: str, what: str) -> None:
        """This call shows that the running sign of that kind is over."""
        sign = self.client.signs.get(f"{kind} {what}")
        if sign is not None and sign.over is None:
            sign.over = self.mark()

    def contradict(self, kind: str, text: str) -> None:
        """The reply breaks the protocol."""
        call = self.call
        problem = Problem(kind, text, 1 - call.side, call.reply_frame, call.end_ns)
        self.ledger.report(problem, self.connection, call)


def _reader(half: Half | None, xdr: Xdr | None, index: i64) -> Xdr:
    if half is None:
        raise Cut
    body, stream = half.body, half.stream
    if body is None or stream is None or index >= len(body.starts):
        raise Cut
    if xdr is None:
        return Xdr(stream, body.starts[index])
    xdr.seek(body.starts[index])
    return xdr


def read_other(xdr: Xdr) -> bytes:
    """The part of a stateid that stays the same for as long as the state lives."""
    xdr.skip(4)
    return xdr.fixed(OTHER_BYTES)


def read_handle(xdr: Xdr) -> bytes:
    return xdr.opaque()[:MAX_HANDLE_BYTES]
