"""NLM and NSM, as X/Open's XNFS defines them. RFC 1813 adds NLM's version 4."""

from rdmatop.protocols.nfs.wire import schema as x
from rdmatop.protocols.nfs.wire.schema import BOOL, BYTES, STRING, U32, Procedure, struct

NLM_STATUSES = x.numbered(
    """NLM_GRANTED NLM_DENIED NLM_DENIED_NOLOCKS NLM_BLOCKED NLM_DENIED_GRACE_PERIOD NLM_DEADLCK
    NLM_ROFS NLM_STALE_FH NLM_FBIG NLM_FAILED"""
)


def _lock_manager(size: x.Type) -> x.Program:
    lock = struct(
        caller=STRING, file=x.FILE_HANDLE, owner=BYTES, svid=U32, offset=size, length=size
    )
    holder = struct(exclusive=BOOL, svid=U32, owner=BYTES, offset=size, length=size)
    result = struct(cookie=BYTES, status=x.enum(NLM_STATUSES))
    test = struct(cookie=BYTES, exclusive=BOOL, lock=lock)
    tested = struct(cookie=BYTES, status=x.union(NLM_STATUSES, {1: holder}, x.VOID))
    request = {"cookie": BYTES, "block": BOOL, "exclusive": BOOL, "lock": lock}
    locking = struct(**request, reclaim=BOOL, state=U32)
    share = struct(
        cookie=BYTES, caller=STRING, file=x.FILE_HANDLE, owner=BYTES, deny=U32, access=U32,
        reclaim=BOOL,
    )  # fmt: skip
    shared = struct(cookie=BYTES, status=x.enum(NLM_STATUSES), sequence=U32)
    basic = [
        Procedure("TEST", test, tested),
        Procedure("LOCK", locking, result),
        Procedure("CANCEL", struct(**request), result),
        Procedure("UNLOCK", struct(cookie=BYTES, lock=lock), result),
        Procedure("GRANTED", test, result),
    ]
    # Each also exists as two one-way calls: the request, and its result.
    requests = [Procedure(f"{each.name}_MSG", each.arguments, one_way=True) for each in basic]
    answers = [Procedure(f"{each.name}_RES", each.result, one_way=True) for each in basic]
    later = [
        Procedure("SHARE", share, shared),
        Procedure("UNSHARE", share, shared),
        Procedure("NM_LOCK", locking, result),
        Procedure("FREE_ALL", struct(name=STRING, state=U32)),
    ]
    first = [Procedure("NULL"), *basic, *requests, *answers]
    return x.Program("nlm", dict(enumerate(first)) | dict(enumerate(later, 20)))


NLM3 = _lock_manager(U32)
NLM4 = _lock_manager(x.U64)

WATCHER = struct(name=STRING, program=U32, version=U32, procedure=U32)
OUTCOME = struct(result=x.enum(x.numbered("SUCCESS FAILURE")), state=U32)
STATE = struct(state=U32)
NSM_PROCEDURES = [
    Procedure("NULL"),
    Procedure("STAT", struct(name=STRING), OUTCOME),
    Procedure("MON", struct(name=STRING, watcher=WATCHER, private=x.fixed(16)), OUTCOME),
    Procedure("UNMON", struct(name=STRING, watcher=WATCHER), STATE),
    Procedure("UNMON_ALL", WATCHER, STATE),
    Procedure("SIMU_CRASH"),
    Procedure("NOTIFY", struct(name=STRING, state=U32)),
]
NSM = x.Program("nsm", dict(enumerate(NSM_PROCEDURES)))
