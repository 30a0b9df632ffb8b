"""Stateids from grant to end, and NFSv4.0's numbered owners (RFC 7530, section 9.1)."""

from typing import Final

from rdmatop.protocols.nfs.state import events, recovery, replays
from rdmatop.protocols.nfs.state.held import UNSEEN, Grant, Mark, Owner, remember
from rdmatop.protocols.nfs.state.step import Step
from rdmatop.protocols.nfs.state.store import MAX_GRANTS, MAX_RECENT
from rdmatop.protocols.nfs.wire.xdr import Xdr

SPECIAL: Final = (bytes(12), b"\xff" * 12)
MAX_OWNER_BYTES: Final = 1024
NOT_VALID: Final = frozenset(["BAD_STATEID", "STALE_STATEID", *recovery.REVOKED])
# After these, an owner's next call takes the same number again (section 9.1.7).
UNCOUNTED: Final = frozenset(
    [
        "STALE_CLIENTID", "STALE_STATEID", "BAD_STATEID", "BAD_SEQID", "BADXDR", "RESOURCE",
        "NOFILEHANDLE", "MOVED",
    ]
)  # fmt: skip
ENDING: Final = frozenset(["CLOSE", "DELEGRETURN", "FREE_STATEID", "LAYOUTRETURN"])


def take(step: Step, xdr: Xdr) -> bytes:
    """Read a stateid, and return the part that names the state. A call shows its first."""
    stateid = xdr.fixed(16)
    if not step.call.stateid:
        step.call.stateid = stateid
    else:
        step.call.mention(stateid[4:])
    return stateid[4:]


def grant(step: Step, kind: str, other: bytes) -> Grant:
    if step.call.protocol == "nfs":
        step.call.mention(other)
    client = step.client
    found = client.grants.get(other)
    if found is None or found.kind != kind or not _same_client(step, found):
        found = Grant(kind, client.host, step.handle, step.mark())
        found.file, found.entry, found.clientid = step.file(), step.entry, step.clientid
        found.session = step.call.session
        client.ended.pop(other, None)
        remember(client.grants, other, found, MAX_GRANTS)
    elif found.handle != step.handle:
        found.handle = None  # the file has several handles
    return found


def use(step: Step, other: bytes) -> Grant | None:
    """The operation presents a stateid for the current file."""
    client = step.client
    found = client.grants.get(other)
    if found is not None and not step.status and found.handle == step.handle:
        found.uses += 1
    elif step.status >= 0 and (found is not None or step.status or client.ended):
        found = _unusual(step, other, found or client.ended.get(other))
    if not step.status and step.session is None:
        step.renew()
    return found


def end(step: Step, other: bytes, how: str) -> None:
    found = step.client.grants.pop(other, None)
    if found is None:
        if other in SPECIAL or other in step.client.ended:
            return
        found = _unseen(step)
    found.ended, found.ended_by, found.ended_on = step.mark(), how, step.connection.id
    # Where the reply is missing, the state is neither known to be held nor known to be gone.
    if step.status >= 0:
        remember(step.client.ended, other, found, MAX_RECENT)


def revoke(step: Step, other: bytes, refusal: str) -> None:
    client = step.client
    found = client.grants.get(other) or client.ended.get(other)
    if found is None:
        found = client.grants[other] = _unseen(step)  # until `end`, just below
    if found.ended is None:
        recovery.refuse(step, refusal, found)
        end(step, other, refusal)


def _unseen(step: Step) -> Grant:
    found = Grant(UNSEEN, step.client.host, step.handle, step.mark())
    found.file, found.clientid, found.session = step.file(), step.clientid, step.call.session
    return found


def _unusual(step: Step, other: bytes, found: Grant | None) -> Grant | None:
    refusal = step.refusal()
    if other in SPECIAL or (refusal and refusal not in NOT_VALID):
        return found
    if found is not None and not _same_client(step, found):
        return None
    if found is not None and found.ended is not None:
        _after_end(step, other, found, found.ended)
    elif refusal and refusal != "BAD_STATEID":
        revoke(step, other, refusal)
    elif found is not None and _other_file(step, found):
        _note(step, events.OTHER_FILE, found, found.granted.frame)
    elif refusal and recovery.running(step) is not None:
        revoke(step, other, refusal)
    return found


def _after_end(step: Step, other: bytes, found: Grant, ended: Mark) -> None:
    if step.call.start_ns <= ended.time_ns or step.name in ENDING:
        return
    if not step.status:
        # A server may issue a stateid again, in a reply that the capture lacks.
        whole = step.connection.flawless() and found.ended_on == step.connection.id
        several = step.session is not None and step.session.connection < 0
        if not whole or several or found.handle != step.handle or found.kind == UNSEEN:
            del step.client.ended[other]
            return
    _note(step, events.AFTER_END, found, ended.frame)


def _note(step: Step, kind: str, found: Grant, frame: int) -> None:
    sign = step.sign(kind, found.kind)
    if sign.count == 1:
        sign.grant, sign.earlier_frame, sign.text = found, frame, step.name


def _other_file(step: Step, found: Grant) -> bool:
    handle = step.handle
    if handle is None or found.handle is None or handle == found.handle:
        return False
    if step.status:
        return True
    # A data server's handle is another name for the same file. One that was opened is not.
    inode = step.client.server.inodes.get(handle)
    return inode is not None and inode.opened


def _same_client(step: Step, found: Grant) -> bool:
    """From NFSv4.1 on, two clients on one host may be given equal stateids."""
    if found.session == step.call.session:
        return True
    return found.clientid != 0 and found.clientid == step.clientid


def read_owner(step: Step, xdr: Xdr, locks: bool) -> Owner:
    clientid = xdr.u64()
    if step.session is None:
        step.clientid = clientid
        remember(step.client.server.hosts, clientid, step.client.host, MAX_RECENT)
    key = (locks, step.clientid, xdr.opaque()[:MAX_OWNER_BYTES])
    owner = step.client.owners.get(key) or Owner(key[1], key[2])
    remember(step.client.owners, key, owner, MAX_RECENT)
    return owner


def number(step: Step, owner: Owner | None, seqid: int) -> None:
    """The owner's call carries this sequence ID."""
    if owner is None or step.call.minor_version != 0:
        return
    refusal = step.refusal()
    if step.status < 0:
        owner.seqid = -1
    elif refusal == "BAD_SEQID":
        if owner.seqid >= 0 and seqid != (owner.seqid + 1) & 0xFFFF_FFFF:
            sign = step.sign(events.OWNER_ORDER, step.name)
            if sign.count == 1:
                sign.sent, sign.expected, sign.earlier_frame = seqid, owner.seqid + 1, owner.frame
    elif refusal not in UNCOUNTED:
        reply = replays.own_result(step)
        # An OPEN by an owner that is unconfirmed or forgotten starts afresh, with any number.
        again = seqid == owner.seqid and step.name == owner.operation and step.name != "OPEN"
        if again and owner.reply is not None and reply is not None and step.connection.flawless():
            replays.compare(step, owner.reply, reply)
        owner.seqid, owner.operation, owner.reply = seqid, step.name, reply
        owner.frame = step.call.reply_frame
