"""The RPC programs that rdmatop knows, by number and version."""

from rdmatop.wire.programs import nfs3, nfs4, nfs4_callback, sidebands
from rdmatop.wire.schema import Program

PORTMAP = 100000
NFS = 100003
MOUNT = 100005
NFSACL = 100227
# A client picks its callback program's number, by convention from the transient range.
TRANSIENT = range(0x4000_0000, 0x6000_0000)

PROGRAMS = {
    (PORTMAP, 2): sidebands.PORTMAP,
    (PORTMAP, 3): sidebands.RPCBIND,
    (PORTMAP, 4): sidebands.RPCBIND,
    (NFS, 2): sidebands.NFS2,
    (NFS, 3): nfs3.PROGRAM,
    (NFS, 4): nfs4.PROGRAM,
    (MOUNT, 1): sidebands.MOUNT1,
    (MOUNT, 2): sidebands.MOUNT1,
    (MOUNT, 3): sidebands.MOUNT3,
    (NFSACL, 3): sidebands.NFSACL,
}
PROTOCOLS = {PORTMAP: "portmap", NFS: "nfs", MOUNT: "mount", NFSACL: "nfsacl"}
OTHER_NAMES = {100011: "rquota", 100021: "NLM", 100024: "NSM", 400122: "LOCALIO"}
NFS4 = nfs4.PROGRAM
CALLBACK = nfs4_callback.PROGRAM


def find_program(number: int, version: int, backward: bool) -> Program | None:
    if number not in PROTOCOLS and (backward or number in TRANSIENT) and version in (1, 4):
        return CALLBACK
    return PROGRAMS.get((number, version))
