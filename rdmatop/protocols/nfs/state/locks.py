"""Byte-range locks, who waits for them and who holds them. NLM's are kept in the same way."""

from typing import Final

from rdmatop.protocols.nfs.state import events, recovery, stateids
from rdmatop.protocols.nfs.state.events import LockWait
from rdmatop.protocols.nfs.state.held import END_OF_FILE, LOCK, MAX_HOLDERS, Grant, Owner, remember
from rdmatop.protocols.nfs.state.step import PAUSE_NS, Step, read_other
from rdmatop.protocols.nfs.state.store import MAX_RECENT
from rdmatop.protocols.nfs.wire.xdr import Xdr

FIRST_BLOCKING_TYPE: Final = 3  # READW_LT


def lock(step: Step) -> None:
    xdr = step.arguments()
    blocking = xdr.u32() >= FIRST_BLOCKING_TYPE
    reclaim = xdr.u32()
    start, end = _range(xdr)
    parent: Grant | None = None
    owner: Owner | None
    if xdr.u32():
        open_seqid = xdr.u32()
        parent = stateids.use(step, stateids.take(step, xdr))
        seqid = xdr.u32()
        owner = stateids.read_owner(step, xdr, True)
        stateids.number(step, parent.owner if parent is not None else None, open_seqid)
        if step.refusal() == "BAD_SEQID":
            _presented_again(step, owner)
        elif not step.status:
            owner.seqid = -1
            stateids.number(step, owner, seqid)
    else:
        known = stateids.use(step, stateids.take(step, xdr))
        owner = known.owner if known is not None else None
        stateids.number(step, owner, xdr.u32())
    if reclaim and step.status >= 0:
        recovery.reclaim(step, LOCK, step.refusal())
    if not step.status:
        grant = stateids.grant(step, LOCK, read_other(step.results()))
        grant.owner, grant.parent = owner, parent or grant.parent
        acquire(step, grant, start, end)
    elif step.refusal() == "DENIED" and not reclaim:
        _denied(step, wait(step, start, end, blocking), owner)


def denied_unread(step: Step) -> None:
    """The refusal of a LOCK whose arguments were cut off still shows that somebody tries."""
    request = step.call.request
    if request is not None and request.cut and step.call.operation == "LOCK":
        wait(step, 0, END_OF_FILE, False)


def unlock(step: Step) -> None:
    xdr = step.arguments()
    xdr.skip(4)
    seqid = xdr.u32()
    grant = stateids.use(step, stateids.take(step, xdr))
    if grant is not None:
        stateids.number(step, grant.owner, seqid)
        if step.status <= 0:
            start, end = _range(xdr)
            release(step, grant, start, end)


def release_owner(step: Step) -> None:
    if step.status <= 0:
        owner = stateids.read_owner(step, step.arguments(), True)
        owner.seqid = -1


def acquire(step: Step, grant: Grant, start: int, end: int) -> None:
    grant.lock(start, end)
    if step.handle is None:
        return
    inode = step.client.server.inode(step.handle)
    others = [each for each in inode.locks or [] if each is not grant and each.held()]
    inode.locks = [*others[1 - MAX_HOLDERS :], grant]
    key = (step.handle, start, end)
    waited = step.client.waits.get(key)
    if waited is None or (grant.owner is not None and grant.owner.name == waited.holder_name):
        return
    del step.client.waits[key]
    if step.call.start_ns - waited.end_ns <= PAUSE_NS or waited.queued:
        waited.over, waited.granted = step.mark(), True
        _observe_holder(waited)


def release(step: Step, grant: Grant, start: int, end: int) -> None:
    grant.unlock(start, end)
    grant.unlocked = step.mark()


def wait(step: Step, start: int, end: int, blocking: bool) -> LockWait:
    client, call = step.client, step.call
    key = (step.handle or b"", start, end)
    waited = client.waits.get(key)
    if waited is None or call.start_ns - waited.end_ns > PAUSE_NS:
        waited = LockWait(client.host, client.server, step.connection, call)
        waited.start, waited.end, waited.file = start, end, step.file()
        remember(client.waits, key, waited, MAX_RECENT)
        step.state.log(waited)
    waited.blocking = waited.blocking or blocking
    waited.add(call)
    return waited


def find_holder(step: Step, waited: LockWait, asker: Owner | None, name: bytes | None) -> None:
    """Among the locks that the capture shows; `name` is the owner's, if the server gave it.

    The latest counts, since an earlier one may have ended unseen.
    """
    for grant in reversed(_locks(step)):
        owner = grant.owner
        if not grant.held() or not grant.covers(waited.start, waited.end) or owner is asker:
            continue
        named = name is None or (owner is not None and owner.name == name)
        if named and waited.holder_host in (-1, grant.host):
            if waited.holder is not grant:
                waited.holder, waited.holder_host = grant, grant.host
                waited.holder_name = owner.name if owner is not None else b""
                waited.uses_before = grant.uses
            break
    _observe_holder(waited)


def _denied(step: Step, waited: LockWait, asker: Owner | None) -> None:
    xdr = step.results()
    xdr.skip(20)
    clientid = xdr.u64()
    waited.holder_name = xdr.opaque()[: stateids.MAX_OWNER_BYTES]
    waited.holder_host = step.client.server.hosts.get(clientid, -1)
    holder = waited.holder
    if holder is not None and (holder.owner is None or holder.owner.name != waited.holder_name):
        waited.holder = None
    elif holder is not None:
        waited.holder_host = holder.host
    # Owners' names are unique only within a client, so an unknown client ID names nobody.
    if waited.holder_host >= 0 or any(not grant.clientid for grant in _locks(step)):
        find_holder(step, waited, asker, waited.holder_name)


def _observe_holder(waited: LockWait) -> None:
    holder = waited.holder
    if holder is not None:
        waited.holder_uses = holder.uses - waited.uses_before
        waited.released = None if holder.covers(waited.start, waited.end) else holder.unlocked


def _presented_again(step: Step, owner: Owner) -> None:
    if owner.seqid >= 0 and any(grant.owner is owner for grant in _locks(step)):
        sign = step.sign(events.OWNER_KNOWN, step.name)
        sign.earlier_frame = sign.earlier_frame or owner.frame


def _locks(step: Step) -> list[Grant]:
    inode = step.client.server.inodes.get(step.handle or b"")
    return inode.locks or [] if inode is not None else []


def _range(xdr: Xdr) -> tuple[int, int]:
    start = xdr.u64()
    length = xdr.u64()
    return start, END_OF_FILE if length == END_OF_FILE - 1 else start + length
