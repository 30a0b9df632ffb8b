"""The programs around NFS: portmap (RFC 1833), MOUNT (RFC 1813), NFSACL3, and NFSv2 by name."""

from rdmatop.protocols.nfs.programs.nfs3 import (
    ERRNO,
    NFS3_ERRORS,
    NFS3_STATUSES,
    POST_OP,
    POST_OP_STATE,
)
from rdmatop.protocols.nfs.wire import schema as x
from rdmatop.protocols.nfs.wire.schema import (
    BOOL,
    FILE_HANDLE,
    STRING,
    U32,
    Procedure,
    Program,
    struct,
)


def _by_name(words: str, first: int = 0) -> dict[int, Procedure]:
    return {number: Procedure(name) for number, name in x.numbered(words, first).items()}


MAPPING = struct(program=U32, version=U32, protocol=x.enum({6: "TCP", 17: "UDP"}), port=U32)
CALLIT = Procedure("CALLIT", one_way=True)  # it is answered only if it succeeds
PORTMAP2 = Program(
    "portmap",
    {
        0: Procedure("NULL"),
        1: Procedure("SET", MAPPING, struct(done=BOOL)),
        2: Procedure("UNSET", MAPPING, struct(done=BOOL)),
        3: Procedure("GETPORT", MAPPING, struct(port=U32)),
        4: Procedure("DUMP", None, struct(mappings=x.linked(MAPPING))),
        5: CALLIT,
    },
)

BINDING = struct(program=U32, version=U32, netid=STRING, address=STRING, owner=STRING)
RPCBIND = Program(
    "portmap",
    _by_name("NULL - - - - - GETTIME UADDR2TADDR TADDR2UADDR - INDIRECT GETADDRLIST GETSTAT")
    | {
        1: Procedure("SET", BINDING, struct(done=BOOL)),
        2: Procedure("UNSET", BINDING, struct(done=BOOL)),
        3: Procedure("GETADDR", BINDING, struct(address=STRING)),
        4: Procedure("DUMP", None, struct(bindings=x.linked(BINDING))),
        5: CALLIT,
        9: Procedure("GETVERSADDR", BINDING, struct(address=STRING)),
    },
)

PATH = struct(path=x.FILE_NAME)
MOUNT_STATUSES = {0: "MNT3_OK"} | {code: f"MNT3ERR_{name}" for code, name in NFS3_ERRORS.items()}
MOUNT_COMMON = _by_name("NULL - - - UMNTALL") | {
    2: Procedure("DUMP", None, struct(mounts=x.linked(struct(host=STRING, path=STRING)))),
    3: Procedure("UMNT", PATH),
    5: Procedure(
        "EXPORT", None, struct(exports=x.linked(struct(path=STRING, groups=x.linked(STRING))))
    ),
}
MOUNT1 = Program(
    "mount",
    MOUNT_COMMON | {1: Procedure("MNT", PATH, struct(handle=x.fixed(32)))},
    MOUNT_STATUSES,
    with_status={1},
)
MOUNT3 = Program(
    "mount",
    MOUNT_COMMON | {1: Procedure("MNT", PATH, struct(handle=FILE_HANDLE, flavors=x.array(U32)))},
    MOUNT_STATUSES,
    with_status={1},
)

ACL_MASK = x.enum(x.numbered("ACL ACLCNT DFACL DFACLCNT"), "flags")
ACL_ENTRIES = x.array(struct(type=x.HEX32, id=U32, permissions=x.MODE))
ACL = struct(
    mask=ACL_MASK, count=U32, entries=ACL_ENTRIES, default_count=U32, default_entries=ACL_ENTRIES
)
NFSACL3 = Program(
    "nfsacl",
    {
        0: Procedure("NULL"),
        1: Procedure(
            "GETACL",
            struct(object=FILE_HANDLE, mask=ACL_MASK),
            struct(attributes=POST_OP, acl=ACL),
        ),
        2: Procedure("SETACL", struct(object=FILE_HANDLE, acl=ACL), POST_OP_STATE),
        3: Procedure("GETXATTRDIR", struct(object=FILE_HANDLE, create=BOOL)),
    },
    NFS3_STATUSES,
)

NFS2 = Program(
    "nfs",
    _by_name(
        "NULL GETATTR SETATTR - LOOKUP READLINK READ - WRITE CREATE REMOVE RENAME LINK SYMLINK"
        " MKDIR RMDIR READDIR STATFS"
    ),
    {0: "NFS_OK"} | {code: f"NFSERR_{name}" for code, name in ERRNO.items()},
)
