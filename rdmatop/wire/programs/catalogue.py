"""The RPC programs that rdmatop knows, by number and version."""

from rdmatop.wire.programs.nfs3 import NFS3
from rdmatop.wire.programs.nfs4 import NFS4
from rdmatop.wire.programs.nfs4_callback import CALLBACK
from rdmatop.wire.programs.sidebands import MOUNT1, MOUNT3, NFS2, NFSACL3, PORTMAP2, RPCBIND
from rdmatop.wire.schema import Program

PORTMAP = 100000
NFS = 100003
MOUNT = 100005
NFSACL = 100227
# A client picks its callback program's number, by convention from the transient range.
TRANSIENT = range(0x4000_0000, 0x6000_0000)

PROGRAMS = {
    (PORTMAP, 2): PORTMAP2,
    (PORTMAP, 3): RPCBIND,
    (PORTMAP, 4): RPCBIND,
    (NFS, 2): NFS2,
    (NFS, 3): NFS3,
    (NFS, 4): NFS4,
    (MOUNT, 1): MOUNT1,
    (MOUNT, 2): MOUNT1,
    (MOUNT, 3): MOUNT3,
    (NFSACL, 3): NFSACL3,
}
PROTOCOLS = {PORTMAP: "portmap", NFS: "nfs", MOUNT: "mount", NFSACL: "nfsacl"}
OTHER_NAMES = {100011: "rquota", 100021: "NLM", 100024: "NSM", 400122: "LOCALIO"}


def find_program(number: int, version: int, backward: bool) -> Program | None:
    if number not in PROTOCOLS and (backward or number in TRANSIENT) and version in (1, 4):
        return CALLBACK
    return PROGRAMS.get((number, version))
