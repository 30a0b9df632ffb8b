"""Data, attributes and write verifiers, and results that contradict the call or each other."""

from typing import Final

from mypy_extensions import i64

from rdmatop.protocols.nfs.programs.nfs3 import STABLE
from rdmatop.protocols.nfs.state import events, progress
from rdmatop.protocols.nfs.state.held import Inode, Verifier, remember
from rdmatop.protocols.nfs.state.step import Step
from rdmatop.protocols.nfs.state.store import MAX_RECENT
from rdmatop.protocols.nfs.wire.xdr import Xdr
from rdmatop.wire.operation import Operation

REGULAR: Final = 1
FILE_SYNC: Final = 2
# The first word of an NFSv4 attribute mask.
SUPPORTED: Final = 1 << 0
TYPE: Final = 1 << 1
CHANGE: Final = 1 << 3
SIZE: Final = 1 << 4
FSID: Final = 1 << 8
LEASE_TIME: Final = 1 << 10
FILEID: Final = 1 << 20
RARE: Final = 0xFFFFF & ~(TYPE | CHANGE | SIZE | FSID)
ACL_OR_HANDLE: Final = 1 << 12 | 1 << 19


def read(step: Step, asked: Operation, length: int, at_end: bool) -> None:
    if length > asked.count >= 0:
        text = f"it returned {length:,} bytes to a READ of {asked.count:,}"
        step.contradict("results", text)
    elif step.handle is not None:
        empty = not length and not at_end and asked.count > 0
        inode = step.client.server.inode(step.handle)
        progress.transfer(step, inode, asked.offset, asked.count, empty, None)
        end = asked.offset + length
        known = inode.told == step.client.host and inode.since_ns < step.call.start_ns
        short = at_end and end < inode.size and known
        # A missed call may have shortened the file, and a ctime can be too coarse to show that.
        if short and not step.connection.missed_since(inode.seen_ns):
            inode.early_end, inode.early_frame = end, step.call.reply_frame
            if inode.frame == step.call.reply_frame:  # NFSv3 gives the attributes first
                _ended_early(step, inode)


def write(step: Step, asked: Operation, stable: i64, xdr: Xdr) -> None:
    """`xdr` stands at the count, which is followed by the same fields in both versions."""
    extents = asked.extents
    if extents is None:
        return
    length = extents[0].length
    count = xdr.u32()
    committed = xdr.u32()
    if count > length:
        step.contradict("results", f"it claims to have written {count:,} bytes of {length:,}")
    elif committed < stable <= FILE_SYNC:
        text = f"it answered a {STABLE.names[stable]} WRITE with {STABLE.names[committed]}"
        step.contradict("results", text)
    if step.handle is not None:
        inode = step.client.server.inode(step.handle)
        progress.transfer(step, inode, asked.offset, length, not count and length > 0, asked)
        verifier(step, inode, xdr.u64())


def commit(step: Step, xdr: Xdr) -> None:
    if step.handle is not None:
        verifier(step, step.client.server.inode(step.handle), xdr.u64())


def verifier(step: Step, inode: Inode, value: int) -> None:
    current = inode.verifier
    if current is None or current.value != value:
        current = inode.verifier = _other_verifier(step, inode, value)
    current.seen(step.call)
    inode.writer = step.client.host


def _other_verifier(step: Step, inode: Inode, value: int) -> Verifier:
    old, known = inode.verifier, step.client.server.verifiers
    new = known.get(value)
    if new is None:
        # Some servers keep one for each volume or file, so another file's must have been general.
        if old is None and len(known) == 1:
            only = next(iter(known.values()))
            old = only if only.files > 1 and only.connection != step.connection.id else None
        new = Verifier(value)
        remember(known, value, new, MAX_RECENT)
    elif old is not None and old.left and not new.left:
        old = None  # the change is on record already, from another file or client
    elif inode.writer != step.client.host:
        old = None  # a cluster's nodes may each give their own, and no client then resends
    new.files += 1
    if old is not None:
        old.left = True
        sign = step.sign(events.VERIFIER, "")
        if sign.count == 1:
            sign.verifier, sign.earlier_frame = old, old.last_frame
            sign.subject, sign.expected = old.connection, old.last_ns
    return new


def resize(step: Step) -> None:
    """The operation may have made the file shorter."""
    inode = step.client.server.inodes.get(step.handle or b"")
    if inode is not None:
        inode.size, inode.seen_ns = -1, max(inode.seen_ns, step.call.end_ns)


def attributes3(step: Step, xdr: Xdr) -> None:
    kind = xdr.u32()
    xdr.skip(16)
    size = xdr.u64()
    xdr.skip(24)
    fileid = xdr.u64()
    xdr.skip(16)
    _attributes(step, kind, fileid, size, xdr.u64())


def attributes4(step: Step, xdr: Xdr) -> None:
    words = xdr.count()
    if not words:
        return
    mask = xdr.u32()
    xdr.skip(4 * words)  # the other words, and the length of the values
    if mask & SUPPORTED:
        xdr.skip(4 * xdr.count())
    kind = xdr.u32() if mask & TYPE else i64(-1)
    rare = mask & RARE
    if rare:
        _skip_words(xdr, mask, 2, 3)
    change = xdr.u64() if mask & CHANGE else -1
    size = xdr.u64() if mask & SIZE else -1
    if mask & FSID:
        xdr.skip(16)
    if rare:
        _skip_words(xdr, mask & ~FSID, 5, 10)
        if mask & LEASE_TIME:
            step.client.server.lease_ns = int(xdr.u32()) * 1_000_000_000
        _skip_words(xdr, mask, 11, 19)
    fileid = xdr.u64() if mask & FILEID and not mask & ACL_OR_HANDLE else -1
    _attributes(step, kind, fileid, size, change)


def _skip_words(xdr: Xdr, mask: i64, first: i64, stop: i64) -> None:
    for bit in range(first, stop):
        xdr.position += 4 * (mask >> bit & 1)


def _attributes(step: Step, kind: i64, fileid: int, size: int, change: int) -> None:
    if step.handle is None:
        return
    call, inode = step.call, step.client.server.inode(step.handle)
    if fileid >= 0:
        if inode.fileid != fileid and inode.fileid >= 0:
            step.contradict(
                "fileid",
                f"one file handle had the file ID {inode.fileid:#x} in frame {inode.frame}, and now"
                f" has {fileid:#x}",
            )
        inode.fileid = fileid
    if kind >= 0:
        inode.type = kind
    # Of two calls that overlapped, either may have seen the file first.
    if size >= 0 and call.start_ns > inode.seen_ns:
        # A cluster's nodes may lag behind each other, so only what one client is told must agree.
        same = change == inode.change and inode.told == step.client.host
        if size != inode.size or not same:
            if size < inode.size and same:
                _shrank(step, inode, size)
            inode.since_ns, inode.early_end = call.end_ns, -1
        elif inode.early_end >= 0:
            _ended_early(step, inode)
        inode.size, inode.change, inode.seen_ns = size, change, call.end_ns
        inode.frame, inode.told = call.reply_frame, step.client.host
    elif not inode.frame:
        inode.frame = call.reply_frame


def _shrank(step: Step, inode: Inode, size: int) -> None:
    if inode.type <= REGULAR and not inode.shared and step.connection.flawless():
        same = "ctime" if step.call.version == 3 else "change attribute"
        step.contradict(
            "size",
            f"a file of {inode.size:,} bytes in frame {inode.frame} now has {size:,}, with no call"
            f" that shortened it and no new {same}",
        )


def _ended_early(step: Step, inode: Inode) -> None:
    """The file was the same before the READ and after it."""
    if inode.type <= REGULAR and inode.change >= 0 and not inode.shared:
        step.contradict(
            "eof",
            f"in frame {inode.early_frame} it ended a file at {inode.early_end:,} bytes, though it"
            f" had {inode.size:,} before and after",
        )
    inode.early_end = -1
