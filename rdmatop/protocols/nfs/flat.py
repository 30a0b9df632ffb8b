"""The fast path of RPC-over-RDMA: a plain READ or WRITE, and its reply, go straight into the call.

It changes nothing until it knows that it can take the Send. Whatever else has to look inside one of
its halves unfolds it into what the general path would have made.
"""

from typing import Final

from mypy_extensions import i64, mypyc_attr

from rdmatop.engine.backlog import ITEM_BYTES
from rdmatop.model.call import Chunk
from rdmatop.model.message import Message
from rdmatop.model.payload import Payload
from rdmatop.protocols.nfs import chunks
from rdmatop.protocols.nfs.call import Half, RpcCall
from rdmatop.protocols.nfs.programs.catalogue import NFS
from rdmatop.protocols.nfs.programs.nfs3 import NFS3
from rdmatop.protocols.nfs.programs.nfs4 import NFS4
from rdmatop.protocols.nfs.session import RpcSession
from rdmatop.protocols.nfs.shape import CREDITS, Shape, read_call, read_chunk, read_reply, take
from rdmatop.protocols.nfs.state.flat import Routine, follow_attributes, slots_granted
from rdmatop.protocols.nfs.wire import rpc, rpcrdma
from rdmatop.protocols.nfs.wire.skim import skim_body
from rdmatop.protocols.nfs.wire.xdr import Xdr
from rdmatop.wire.octets import be32, be64

OK3: Final = NFS3.status_name(0)
OK4: Final = NFS4.status_name(0)
# Calls share these lists: by what comes before, what comes after, and the operation.
OPERATIONS: Final = [
    [*before, name, *after]
    for before in (list[str](), ["PUTFH"], ["SEQUENCE", "PUTFH"])
    for after in (list[str](), ["GETATTR"])
    for name in ("READ", "WRITE")
]


@mypyc_attr(acyclic=True)
class FlatHalf(Half):
    """Its stream is the Send as it came, and it has no header and no body."""

    def __init__(self, message: Message) -> None:
        super().__init__(message)
        self.credits: i64 = 0
        self.shape: Shape | None = None  # of a call

    def served(self) -> bool:
        return True

    def unfolded(self) -> Half:
        half, send, shape = Half(self.message), self.stream, self.shape
        header = half.transport = rpcrdma.Header() if send is None else rpcrdma.read_header(send)
        half.stream = send
        if send is None:  # the call is over, and its bytes were not kept
            header.type, header.credits = rpcrdma.RDMA_MSG, self.credits
            return half
        half.at = header.length
        if shape is None:
            half.placed = [chunks.gather(each.segments, []) for each in header.chunks] or None
            return half
        if shape.writes:
            send = half.stream = chunks.request_stream(header, send)
            half.at = 0
        xdr = Xdr(send, half.at)
        rpc.read_header(xdr)
        half.body = skim_body(xdr, NFS4 if shape.version == 4 else NFS3, shape.procedure, False)
        return half


class FlatReader:
    """For a session in which nothing is out of the ordinary."""

    def __init__(self) -> None:
        self._handle = b""
        self._routine = Routine()

    def call(self, session: RpcSession, message: Message, send: Payload) -> RpcCall | None:
        data = send.head
        shape = read_call(data)
        if shape is None or not session.is_new(message.side, be32(data, 0)):
            return None
        half = FlatHalf(message)
        half.credits, half.shape = be32(data, CREDITS), shape
        call = session.begin_call(be32(data, 0), half, NFS, shape.procedure)
        call.chunks = [read_chunk(data, shape.writes)]
        call.program_number, call.procedure = NFS, shape.procedure
        call.version = call.program_version = shape.version
        call.protocol, call.minor_version, call.uid = "nfs", shape.minor_version, shape.uid
        before = shape.operations - 1 - i64(shape.getattr)
        call.operations = OPERATIONS[4 * before + 2 * i64(shape.getattr) + i64(shape.writes)]
        call.operation = "WRITE" if shape.writes else "READ"
        handle = take(data, shape.handle_at, shape.handle_bytes, self._handle)
        file = call.file = session.decoder.names.file(handle)
        self._handle = file.handle  # a table finds its own key soonest
        call.offset, call.count = be64(data, shape.offset_at), shape.count
        call.data_bytes = shape.count if shape.writes else i64(-1)
        call.synchronous = shape.stable > 0
        session.decoder.other_than_v4 = shape.version != 4
        session.ledger.backlog.weigh(call, ITEM_BYTES * shape.operations)
        return call

    def reply(self, session: RpcSession, message: Message, send: Payload) -> RpcCall | None:
        data = send.head
        call = session.pending[1 - message.side].get(be32(data, 0))
        request = call.request if call is not None else None
        if call is None or not isinstance(request, FlatHalf):
            return None
        shape, offer, chunk = request.shape, request.stream, call.chunks[0]
        if shape is None or offer is None or not read_reply(data, offer.head, shape):
            return None
        if message.invalidates >= 0 and not _offers(chunk, message.invalidates):
            return None
        file = call.file
        if file is None or (shape.version == 3 and shape.attributes_at and not file.mount):
            return None  # its attributes will name the mount
        decoder, routine = session.decoder, self._routine
        client = decoder.tracker.undisturbed_client(call)
        if client is None:
            return None
        if not routine.predicts(client, call, file.handle, offer.head, data, shape):
            return None
        half = FlatHalf(message)
        half.credits = be32(data, CREDITS)
        session.answer(call.id, half, False)
        call.status = OK4 if shape.version == 4 else OK3
        if not shape.writes:
            chunk.moved, chunk.returned, call.data_bytes = shape.moved, True, shape.length
        if shape.sequence_at:
            session.connection.credits.slots = slots_granted(data, shape)
        routine.follow(client, call, offer.head, send, shape)
        if shape.attributes_at:
            follow_attributes(decoder.tracker, decoder.names, call, file.handle, send, shape)
        return call


def _offers(chunk: Chunk, key: int) -> bool:
    for segment in chunk.segments:  # noqa: SIM110
        if segment.key == key:
            return True
    return False
