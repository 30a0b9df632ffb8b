"""NFSv3's locks (NLM), and the notices of restarts that go with them (NSM)."""

from typing import Final

from rdmatop.protocols.nfs.programs.locking import NLM_STATUSES
from rdmatop.protocols.nfs.state import events, locks, recovery, stateids
from rdmatop.protocols.nfs.state.held import END_OF_FILE, LOCK, Owner, remember
from rdmatop.protocols.nfs.state.step import Step
from rdmatop.protocols.nfs.state.store import MAX_RECENT
from rdmatop.protocols.nfs.wire.xdr import Xdr

GRANTED: Final = 0
DENIED: Final = 1
BLOCKED: Final = 3
GRACE_PERIOD: Final = 4
MAX_OBJECT_BYTES: Final = 1024
FROM_SERVER: Final = frozenset(
    ["GRANTED", "GRANTED_MSG", "TEST_RES", "LOCK_RES", "CANCEL_RES", "UNLOCK_RES"]
)
ANSWERED: Final = frozenset(["TEST", "LOCK", "NM_LOCK", "CANCEL", "UNLOCK", "GRANTED"])
# How many words lie between the cookie and the lock.
FLAG_WORDS: Final = {"LOCK": 2, "NM_LOCK": 2, "CANCEL": 2, "UNLOCK": 0, "GRANTED": 1}


def follow(step: Step) -> None:
    name, client = step.name.removesuffix("_MSG"), step.client
    status = -1
    if step.name in ANSWERED and step.call.response is not None:
        status = _outcome(step, step.results())
    if name == "LOCK_RES":
        xdr = step.arguments()
        asked = client.messages.pop(xdr.opaque(), None)
        if asked is not None:
            step.handle, holder, start, end, blocking, reclaim = asked
            _lock(step, xdr.u32(), holder, start, end, blocking, reclaim)
    elif name in FLAG_WORDS:
        _request(step, name, status)


def notify(step: Step) -> None:
    """The caller says that it has restarted. It may be the server of this pair, or the client."""
    caller, told = step.client.host, step.client.server.host
    grants = step.client.grants
    for key, grant in list(grants.items()):
        if grant.kind == LOCK and grant.parent is None:  # NFSv4's belong to an open
            locks.release(step, grant, 0, END_OF_FILE)
            del grants[key]
    served = step.state.clients.get((told, caller))
    if served is not None and (served.worked_ns >= 0 or served.grants):
        step.client = served
        recovery.signal(step, "SM_NOTIFY")


def _outcome(step: Step, xdr: Xdr) -> int:
    xdr.skip(xdr.u32())
    status: int = xdr.u32()
    step.call.status = NLM_STATUSES.get(status) or f"status {status}"
    step.call.failed = status not in (GRANTED, BLOCKED)
    return status


def _request(step: Step, name: str, status: int) -> None:
    xdr, client = step.arguments(), step.client
    cookie = xdr.opaque()[:MAX_OBJECT_BYTES]
    flags = [xdr.u32() != 0 for _ in range(FLAG_WORDS[name])]
    xdr.skip(xdr.u32())
    handle = step.handle = xdr.opaque()[:MAX_OBJECT_BYTES]
    step.call.file = step.file()
    xdr.skip(xdr.u32())
    holder = f"process {xdr.u32()}".encode()
    wide = step.call.program_version == 4
    start: int = xdr.u64() if wide else int(xdr.u32())
    length: int = xdr.u64() if wide else int(xdr.u32())
    end = start + length if length else END_OF_FILE
    if name == "GRANTED":
        if status <= GRANTED:
            _lock(step, GRANTED, holder, start, end, False, False)
    elif name == "UNLOCK":
        grant = client.grants.get(holder + handle)
        if grant is not None and status <= GRANTED:
            locks.release(step, grant, start, end)
    elif name == "CANCEL":
        waited = client.waits.pop((handle, start, end), None)
        if waited is not None:
            waited.over = step.mark()
    elif step.name == "LOCK_MSG":
        asked = (handle, holder, start, end, flags[0], xdr.u32() != 0)
        remember(client.messages, cookie, asked, MAX_RECENT)
    else:
        _lock(step, status, holder, start, end, flags[0], xdr.u32() != 0)


def _lock(
    step: Step, status: int, name: bytes, start: int, end: int, blocking: bool, reclaim: bool
) -> None:
    key = name + (step.handle or b"")
    known = step.client.grants.get(key)
    if reclaim and status >= 0 and status != BLOCKED:
        # Once the grace period is over, a reclaim is refused as if it were too early.
        refusal = "NO_GRACE" if status == GRACE_PERIOD else "DENIED" if status else ""
        recovery.reclaim(step, LOCK, refusal)
    if status == GRANTED:
        if not reclaim:
            recovery.resume(step)
            step.conclude(events.GRACE, "")
        grant = stateids.grant(step, LOCK, key)
        locks.acquire(step, grant, start, end)
        grant.owner = grant.owner or Owner(0, name)
    elif status in (DENIED, BLOCKED) and not reclaim:
        waited = locks.wait(step, start, end, blocking)
        waited.queued = status == BLOCKED
        locks.find_holder(step, waited, known.owner if known is not None else None, None)
    elif status == GRACE_PERIOD and not reclaim:
        step.sign(events.GRACE, "")
