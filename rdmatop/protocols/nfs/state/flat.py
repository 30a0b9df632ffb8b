"""The fast path's share of following state: a READ or a WRITE that shows nothing new."""

from typing import Final

from mypy_extensions import i64

from rdmatop.model.payload import Payload
from rdmatop.protocols.nfs.call import RpcCall
from rdmatop.protocols.nfs.demands import HIGHEST_SLOT
from rdmatop.protocols.nfs.names import Names
from rdmatop.protocols.nfs.shape import SEQUENCE_RESULT, STATEID_BYTES, Shape, take
from rdmatop.protocols.nfs.state import replays, results
from rdmatop.protocols.nfs.state.held import Grant, Inode, Session, Slot
from rdmatop.protocols.nfs.state.sessions import ID_BYTES
from rdmatop.protocols.nfs.state.store import Client
from rdmatop.protocols.nfs.state.tracker import Tracker
from rdmatop.protocols.nfs.wire.xdr import Cut, Malformed, Xdr
from rdmatop.wire.octets import be32, be64

# In SEQUENCE's arguments and its result.
NUMBER: Final = 16
SLOT: Final = 20
CACHE: Final = 28
TARGET_SLOT: Final = 28


class Routine:
    """`predicts` looks up what a call touches and changes nothing, and then `follow` records it."""

    def __init__(self) -> None:
        self._stateid = b""
        self._other = b""
        self._session: Session | None = None
        self._slot: Slot | None = None
        self._grant: Grant | None = None
        self._inode: Inode | None = None

    def predicts(
        self, client: Client, call: RpcCall, handle: bytes, asked: bytes, data: bytes, at: Shape
    ) -> bool:
        if client.hindered or client.delays:
            return False
        if at.version == 4 and not self._knows_state(client, handle, asked, at):
            return False
        inode = self._inode = client.server.inodes.peek(handle)
        if inode is None or inode.streak.position == call.offset:
            return False
        if at.at_end and call.offset + int(at.length) < inode.size:
            return False
        verifier = inode.verifier
        return not at.writes or (
            verifier is not None and verifier.value == be64(data, at.written_at + 8)
        )

    def follow(
        self, client: Client, call: RpcCall, asked: bytes, reply: Payload, at: Shape
    ) -> None:
        inode = self._inode
        assert inode is not None
        call.followed = True
        client.worked_ns, client.mounting = call.end_ns, False
        if at.version == 4:
            call.stateid = self._stateid
            client.renew(call)
            grant = self._grant
            if grant is not None:
                grant.uses += 1
        if at.sequence_at:
            self._sequence(call, asked, reply, at)
        inode.streak.begin(client.host, call.operation, call.offset, call.count, call)
        if at.writes and inode.verifier is not None:
            inode.verifier.seen(call)
            inode.writer = client.host

    def _knows_state(self, client: Client, handle: bytes, asked: bytes, at: Shape) -> bool:
        start = at.sequence_at
        if start:
            last = self._session.id if self._session is not None else b""
            session = self._session = client.sessions.get(take(asked, start, ID_BYTES, last))
            if session is None or session.flags:
                return False
            slot = self._slot = session.slots.get(be32(asked, start + SLOT))
            if slot is None or slot.sequence == be32(asked, start + NUMBER):
                return False
        stateid = take(asked, at.stateid_at, STATEID_BYTES, self._stateid)
        if stateid is not self._stateid:
            self._stateid, self._other = stateid, stateid[4:]
        grant = self._grant = client.grants.get(self._other)
        if grant is None:
            return not client.ended or self._other not in client.ended
        return grant.handle == handle

    def _sequence(self, call: RpcCall, asked: bytes, reply: Payload, at: Shape) -> None:
        session, slot, start = self._session, self._slot, at.sequence_at
        assert session is not None
        assert slot is not None
        call.session, call.slot = session.id, be32(asked, start + SLOT)
        if session.connection != call.connection:
            session.connection = -1
        session.highest_slot = be32(reply.head, at.granted_at + HIGHEST_SLOT)
        slot.sequence, slot.frame = be32(asked, start + NUMBER), call.reply_frame
        slot.operations, slot.stream = call.operations, None
        if be32(asked, start + CACHE) and reply.held <= replays.MAX_REPLY_BYTES:
            slot.stream, slot.start, slot.end = reply, at.granted_at + SEQUENCE_RESULT, reply.held


def slots_granted(data: bytes, at: Shape) -> i64:
    highest = be32(data, at.granted_at + HIGHEST_SLOT)
    return min(highest, be32(data, at.granted_at + TARGET_SLOT)) + 1


def follow_attributes(
    tracker: Tracker, names: Names, call: RpcCall, handle: bytes, reply: Payload, at: Shape
) -> None:
    """They may contradict earlier ones, which is for the general path's checks to say."""
    step, xdr = tracker.step(call, names, call.side), Xdr(reply, at.attributes_at)
    step.handle = handle
    try:
        if at.version == 4:
            results.attributes4(step, xdr)
        else:
            results.attributes3(step, xdr)
    except (Cut, Malformed):
        pass
