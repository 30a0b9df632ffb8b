"""Opens and the delegations that come with them."""

from typing import Final

from rdmatop.protocols.nfs.programs.nfs4 import CREATE_HOW
from rdmatop.protocols.nfs.state import callbacks, events, progress, recovery, results, stateids
from rdmatop.protocols.nfs.state.held import DELEGATION, OPEN
from rdmatop.protocols.nfs.state.step import Step, read_other
from rdmatop.protocols.nfs.state.store import MAX_RECENT
from rdmatop.protocols.nfs.wire.skim import skim
from rdmatop.protocols.nfs.wire.xdr import Xdr
from rdmatop.wire.operation import Operation

CLAIM_PREVIOUS: Final = 1
CLAIMS_BY_DELEGATION: Final = (2, 5)
DELEGATIONS: Final = (1, 2, 4, 5)
WRITE_DELEGATIONS: Final = (2, 5)
TESTED: Final = {10011: "EXPIRED", 10047: "ADMIN_REVOKED", 10087: "DELEG_REVOKED"}
BAD_STATEID: Final = 10025


def open_file(step: Step) -> None:
    xdr = step.arguments()
    seqid = xdr.u32()
    xdr.skip(8)
    owner = stateids.read_owner(step, xdr, False)
    stateids.number(step, owner, seqid)
    if xdr.u32():
        skim(xdr, CREATE_HOW, Operation("", 0))
        results.resize(step)
    claim = xdr.u32()
    if claim in CLAIMS_BY_DELEGATION:
        stateids.use(step, stateids.take(step, xdr))
    elif claim == CLAIM_PREVIOUS and step.status >= 0:
        recovery.reclaim(step, OPEN, step.refusal())
    if step.status:
        return
    if claim != CLAIM_PREVIOUS:
        recovery.resume(step)
        step.conclude(events.GRACE, "")
    step.renew()
    progress.advance(step)
    xdr = step.results()
    other = stateids.take(step, xdr)
    if other not in stateids.SPECIAL:  # a delegation may come instead of an open (RFC 9754)
        stateids.grant(step, OPEN, other).owner = owner
    if step.handle is not None:
        step.client.server.inode(step.handle).opened = True
    xdr.skip(24)
    xdr.skip(4 * xdr.count())
    _delegation(step, xdr, claim == CLAIM_PREVIOUS)


def want_delegation(step: Step) -> None:
    if not step.status:
        _delegation(step, step.results(), False)


def directory_delegation(step: Step) -> None:
    if step.status:
        return
    xdr = step.results()
    if not xdr.u32():
        xdr.skip(8)
        stateids.grant(step, DELEGATION, stateids.take(step, xdr))


def _delegation(step: Step, xdr: Xdr, reclaimed: bool) -> None:
    kind = xdr.u32()
    if kind not in DELEGATIONS:
        return
    other = read_other(xdr)
    grant = stateids.grant(step, DELEGATION, other)
    if reclaimed:
        recovery.reclaim(step, DELEGATION, "")
    if step.handle is not None:
        inode = step.client.server.inode(step.handle)
        inode.delegation, inode.delegate = other, grant
        inode.shared = inode.shared or kind in WRITE_DELEGATIONS


def amend(step: Step) -> None:
    """OPEN_CONFIRM and OPEN_DOWNGRADE."""
    xdr = step.arguments()
    grant = stateids.use(step, stateids.take(step, xdr))
    stateids.number(step, grant.owner if grant is not None else None, xdr.u32())


def close(step: Step) -> None:
    xdr = step.arguments()
    seqid = xdr.u32()
    other = stateids.take(step, xdr)
    grant = stateids.use(step, other)
    stateids.number(step, grant.owner if grant is not None else None, seqid)
    if step.status <= 0:
        stateids.end(step, other, step.name)


def return_delegation(step: Step) -> None:
    other = stateids.take(step, step.arguments())
    stateids.use(step, other)
    if step.status <= 0:
        stateids.end(step, other, step.name)
        callbacks.returned(step, other)


def free_stateid(step: Step) -> None:
    other = stateids.take(step, step.arguments())
    if step.status <= 0:
        stateids.end(step, other, step.name)
    progress.chore(step, other)


def test_stateids(step: Step) -> None:
    if step.status:
        return
    asked, answers = step.arguments(), step.results()
    for index in range(min(asked.count(), answers.count(), MAX_RECENT)):
        other, status = stateids.take(step, asked), answers.u32()
        if not index:
            progress.chore(step, other)
        if status in TESTED:
            stateids.revoke(step, other, TESTED[status])
        elif status == BAD_STATEID and recovery.running(step) is not None:
            stateids.revoke(step, other, "BAD_STATEID")


def set_attributes(step: Step) -> None:
    results.resize(step)
    stateids.use(step, stateids.take(step, step.arguments()))


def present(step: Step) -> None:
    """Any other operation whose arguments begin with a stateid for the current file."""
    stateids.use(step, stateids.take(step, step.arguments()))
