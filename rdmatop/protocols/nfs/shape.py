"""Reads the commonest calls and replies in place: a READ or a WRITE whose data is in one chunk.

In NFSv4 that is a COMPOUND of SEQUENCE (from 4.1 on), PUTFH, the operation, and perhaps GETATTR.
A Send matches only if it is whole, succeeds and breaks no rule that the general readers check.
"""

from typing import Final

from librt.strings import read_i64_le
from librt.strings import read_u32_be as word  # inlined, where it is only compared
from mypy_extensions import i64, mypyc_attr

from rdmatop.model.call import Chunk, Segment
from rdmatop.protocols.nfs.programs.catalogue import NFS
from rdmatop.protocols.nfs.wire import rpc
from rdmatop.protocols.nfs.wire.rpcrdma import MAX_SEGMENTS, RDMA_MSG
from rdmatop.protocols.nfs.wire.skim import COMPOUND
from rdmatop.protocols.nfs.wire.xdr import MAX_HANDLE_BYTES
from rdmatop.wire.octets import be32, be64

CREDITS: Final = 8
CHUNK_LISTS: Final = 16
SEGMENT_BYTES: Final = 16
READ3: Final = 6
WRITE3: Final = 7
GETATTR: Final = 9
PUTFH: Final = 22
READ4: Final = 25
WRITE4: Final = 38
SEQUENCE: Final = 53
SEQUENCE_ARGUMENTS: Final = 32
SEQUENCE_RESULT: Final = 36
STATEID_BYTES: Final = 16
WCC_ATTR_BYTES: Final = 24
FATTR3_BYTES: Final = 84
NO_MATCH: Final = -1


@mypyc_attr(acyclic=True, free_list_len=1)
class Shape:
    """A call's numbers, and where its other items and its reply's lie in their Sends."""

    def __init__(self) -> None:
        self.writes = False
        self.version: i64 = 0
        self.minor_version: i64 = -1
        self.procedure: i64 = 0
        self.operations: i64 = 1
        self.getattr = False
        self.rpc_at: i64 = 0
        self.uid: i64 = 0
        self.sequence_at: i64 = 0  # 0 if it has none
        self.handle_at: i64 = 0
        self.handle_bytes: i64 = 0
        self.stateid_at: i64 = 0
        self.offset_at: i64 = 0
        self.count: i64 = 0
        self.stable: i64 = 0
        # In the reply.
        self.moved: i64 = 0  # by its chunk
        self.granted_at: i64 = 0  # SEQUENCE's result
        self.attributes_at: i64 = 0  # 0 if it has none
        self.length: i64 = 0  # read, or written
        self.at_end = False
        self.written_at: i64 = 0


def read_call(data: bytes) -> Shape | None:
    try:
        return _call(data)
    except IndexError:
        return None


def read_reply(data: bytes, asked: bytes, shape: Shape) -> bool:
    """`asked` is the call's Send."""
    try:
        return _reply(data, asked, shape)
    except IndexError:
        return False


def read_chunk(data: bytes, writes: bool) -> Chunk:
    """Of a call that matched."""
    at: i64 = CHUNK_LISTS
    if writes:
        chunk = Chunk("read", be32(data, at + 4))
        while word(data, at):
            chunk.add(_segment(data, at + 8))
            at += 8 + SEGMENT_BYTES
    else:
        chunk = Chunk("write", -1)
        for index in range(be32(data, at + 8)):
            chunk.add(_segment(data, at + 12 + index * SEGMENT_BYTES))
    return chunk


def take(data: bytes, at: i64, size: i64, last: bytes) -> bytes:
    """These bytes, as `last` if they are the same. That spares copying them and hashing them."""
    if len(last) == size >= 8:
        done: i64 = 0
        while done + 8 < size and read_i64_le(data, at + done) == read_i64_le(last, done):
            done += 8
        if done + 8 >= size and read_i64_le(data, at + size - 8) == read_i64_le(last, size - 8):
            return last
    return data[at : at + size]


def _segment(data: bytes, at: i64) -> Segment:
    return Segment(be32(data, at), be32(data, at + 4), be64(data, at + 8))


def _call(data: bytes) -> Shape | None:
    if word(data, 4) != 1 or word(data, 12) != RDMA_MSG:
        return None
    at: i64 = CHUNK_LISTS
    offered: i64 = 0
    position: i64 = -1
    while word(data, at) == 1 and (position < 0 or be32(data, at + 4) == position):
        position = be32(data, at + 4)
        offered += be32(data, at + 12)
        at += 8 + SEGMENT_BYTES
    if word(data, at):
        return None
    at += 4
    if position < 0:
        if word(data, at) != 1:
            return None
        at += 8 + SEGMENT_BYTES * be32(data, at + 4)
    if read_i64_le(data, at) or at >= MAX_SEGMENTS * SEGMENT_BYTES:  # no further chunk
        return None
    shape = Shape()
    shape.writes, shape.rpc_at = position >= 0, at + 8
    at = _rpc_call(data, shape.rpc_at, shape)
    if at == NO_MATCH:
        return None
    at = _arguments4(data, at, shape) if shape.version == 4 else _arguments3(data, at, shape)
    if at == NO_MATCH or not shape.count or not 0 < shape.handle_bytes <= MAX_HANDLE_BYTES:
        return None
    if shape.writes and not (position == at - shape.rpc_at and _holds(offered, shape.count)):
        return None
    if shape.getattr:
        if word(data, at) != GETATTR:
            return None
        at += 8 + 4 * be32(data, at + 4)
    return shape if at == len(data) else None


def _rpc_call(data: bytes, at: i64, shape: Shape) -> i64:
    """Like those below, it returns where the next item starts."""
    if (
        word(data, at) != word(data, 0)
        or word(data, at + 4) != rpc.CALL
        or word(data, at + 8) != rpc.RPC_VERSION
        or word(data, at + 12) != NFS
        or word(data, at + 24) != rpc.AUTH_SYS
    ):
        return NO_MATCH
    shape.version, shape.procedure = be32(data, at + 16), be32(data, at + 20)
    size, name = be32(data, at + 28), _padded(be32(data, at + 36))
    if not name + 12 <= size <= rpc.MAX_AUTH_BYTES:
        return NO_MATCH
    shape.uid = be32(data, at + 40 + name)
    at += 32 + _padded(size)
    return i64(NO_MATCH) if word(data, at + 4) else at + 8


def _arguments3(data: bytes, at: i64, shape: Shape) -> i64:
    if shape.version != 3 or shape.procedure != (i64(WRITE3) if shape.writes else i64(READ3)):
        return NO_MATCH
    at = shape.offset_at = _handle(data, at, shape)
    shape.count = be32(data, at + 8)
    if not shape.writes:
        return at + 12
    shape.stable = be32(data, at + 12)
    return at + 20 if be32(data, at + 16) == shape.count else i64(NO_MATCH)


def _arguments4(data: bytes, at: i64, shape: Shape) -> i64:
    at += 4 + _padded(be32(data, at))  # the tag
    shape.minor_version, shape.operations = be32(data, at), be32(data, at + 4)
    at += 8
    more = shape.operations - 2
    if shape.minor_version:
        if word(data, at) != SEQUENCE:
            return NO_MATCH
        shape.sequence_at = at + 4
        at += 4 + SEQUENCE_ARGUMENTS
        more -= 1
    if shape.procedure != COMPOUND or not 0 <= more <= 1 or word(data, at) != PUTFH:
        return NO_MATCH
    shape.getattr = more == 1
    at = _handle(data, at + 4, shape)
    if be32(data, at) != _opcode(shape):
        return NO_MATCH
    shape.stateid_at, shape.offset_at = at + 4, at + 4 + STATEID_BYTES
    at = shape.offset_at + 8
    if shape.writes:
        shape.stable = be32(data, at)
        at += 4
    shape.count = be32(data, at)
    return at + 4


def _handle(data: bytes, at: i64, shape: Shape) -> i64:
    shape.handle_at, shape.handle_bytes = at + 4, be32(data, at)
    return at + 4 + _padded(shape.handle_bytes)


def _reply(data: bytes, asked: bytes, shape: Shape) -> bool:
    if word(data, 4) != 1 or not word(data, CREDITS) or read_i64_le(data, 12):  # no Read chunk
        return False
    at = i64(CHUNK_LISTS + 4) if shape.writes else _returned(data, asked, shape)
    if (
        at == NO_MATCH
        or read_i64_le(data, at)  # no further chunk
        or word(data, at + 8) != word(data, 0)
        or word(data, at + 12) != rpc.REPLY
        or word(data, at + 16)  # accepted
        or read_i64_le(data, at + 24)  # an empty verifier, and SUCCESS
        or word(data, at + 32)  # NFS's own status
    ):
        return False
    at += 36
    at = _results4(data, at, asked, shape) if shape.version == 4 else _results3(data, at, shape)
    if at != len(data) or not 0 < shape.length <= shape.count:
        return False
    if shape.writes:
        return be32(data, shape.written_at + 4) >= shape.stable
    return _holds(shape.moved, shape.length)


def _returned(data: bytes, asked: bytes, shape: Shape) -> i64:
    """The Write chunk lies where the call offered it, and only its lengths may be less."""
    at: i64 = CHUNK_LISTS + 12
    end = shape.rpc_at - 8
    if read_i64_le(data, at - 8) != read_i64_le(asked, at - 8):
        return NO_MATCH
    shape.moved = 0
    while at < end:
        if (
            word(data, at) != word(asked, at)
            or be32(data, at + 4) > be32(asked, at + 4)
            or read_i64_le(data, at + 8) != read_i64_le(asked, at + 8)
        ):
            return NO_MATCH
        shape.moved += be32(data, at + 4)
        at += SEGMENT_BYTES
    return at


def _results3(data: bytes, at: i64, shape: Shape) -> i64:
    if shape.writes:
        before = be32(data, at)
        if before > 1:
            return NO_MATCH
        at += 4 + before * WCC_ATTR_BYTES
    after = be32(data, at)
    if after > 1:
        return NO_MATCH
    shape.attributes_at = after * (at + 4)
    at += 4 + after * FATTR3_BYTES
    shape.written_at, shape.length = at, be32(data, at)
    if shape.writes:
        return at + 16
    shape.at_end = be32(data, at + 4) != 0
    return at + 12 if be32(data, at + 8) == shape.length else i64(NO_MATCH)


def _results4(data: bytes, at: i64, asked: bytes, shape: Shape) -> i64:
    at += 4 + _padded(be32(data, at))  # the tag
    if be32(data, at) != shape.operations:
        return NO_MATCH
    at += 4
    if shape.sequence_at:
        shape.granted_at = at + 8
        same_slot = read_i64_le(data, at + 24) == read_i64_le(asked, shape.sequence_at + 16)
        if not (_succeeds(data, at, SEQUENCE) and same_slot) or word(data, at + 40):  # its flags
            return NO_MATCH
        at += 8 + SEQUENCE_RESULT
    if not (_succeeds(data, at, PUTFH) and _succeeds(data, at + 8, _opcode(shape))):
        return NO_MATCH
    at += 16
    if shape.writes:
        shape.written_at, shape.length = at, be32(data, at)
        at += 16
    else:
        shape.at_end, shape.length = be32(data, at) != 0, be32(data, at + 4)
        at += 8
    if not shape.getattr:
        return at
    if not _succeeds(data, at, GETATTR):
        return NO_MATCH
    shape.attributes_at = at + 8
    at += 12 + 4 * be32(data, at + 8)
    return at + 4 + _padded(be32(data, at))


def _opcode(shape: Shape) -> i64:
    return i64(WRITE4) if shape.writes else i64(READ4)


def _succeeds(data: bytes, at: i64, opcode: i64) -> bool:
    return be32(data, at) == opcode and not word(data, at + 4)


def _holds(chunk_bytes: i64, length: i64) -> bool:
    return length <= chunk_bytes <= _padded(length)


def _padded(size: i64) -> i64:
    return size + 3 & ~3
