"""What else a call is about: the files that it names or reveals, and its mount."""

from typing import Final

from rdmatop.model.units import wire_text
from rdmatop.protocols.nfs.call import Half, RpcCall
from rdmatop.protocols.nfs.exports import MAX_PATH_BYTES, below
from rdmatop.protocols.nfs.names import Names
from rdmatop.protocols.nfs.nfs import DESCENDS, LEAVES, ROOT
from rdmatop.protocols.nfs.programs.nfs4_types import ATTRIBUTES
from rdmatop.protocols.nfs.wire.skim import Body, skim
from rdmatop.protocols.nfs.wire.xdr import MAX_HANDLE_BYTES, Cut, Malformed, Xdr
from rdmatop.wire.operation import Operation

# These show more than the one handle that they address.
REVEALING: Final = frozenset(["COPY", "CLONE", "FSINFO", "GETFH", "LOOKUPP", "OPENATTR"])
FSID_ATTRIBUTE: Final = 8
FSID_IN_FATTR3: Final = 44
# NFSv3 results that start with the attributes of the file addressed, or with its change.
WITH_ATTRIBUTES: Final = frozenset(
    ["ACCESS", "READ", "READLINK", "READDIR", "READDIRPLUS", "FSSTAT", "FSINFO", "PATHCONF"]
)
WITH_CHANGE: Final = frozenset(["SETATTR", "WRITE", "COMMIT"])


def relate(call: RpcCall, arguments: Body, results: Body | None, names: Names) -> None:
    """Once the names in its results have been learned."""
    file = call.file
    if file is not None and file.handle and call.operation not in REVEALING:
        telling = call.version != 4 or call.operation == "GETATTR"  # of its file system
        if file.mount or not telling:
            return  # as most calls do
    given = results.operations if results is not None else []
    try:
        if call.minor_version >= 0:
            _compound(call, arguments.operations, given, names)
        elif arguments.operations:
            succeeded = results is not None and results.status == 0 and bool(given)
            _procedure(call, arguments.operations[0], given[0] if succeeded else None, names)
    except (Cut, Malformed):
        pass


def _procedure(call: RpcCall, asked: Operation, result: Operation | None, names: Names) -> None:
    name, found = asked.procedure, result.handle if result is not None else None
    directory = asked.second_handle if name == "LINK" else asked.handle
    call.mount = names.mount(asked.handle)
    if asked.name is not None:
        _look_in(call, directory)
    _name(call, found or names.child_of(directory, asked.name))
    _name(call, names.child_of(asked.second_handle, asked.second_name))
    call.involve(asked.handle)
    call.involve(asked.second_handle)
    if call.protocol == "mount" and asked.name is not None:
        path = asked.name[:MAX_PATH_BYTES]
        call.mount = wire_text(path)
        if found is not None:
            names.exports.reach(found, path)
    if found is not None and call.mount:
        names.file(found).mount = call.mount
    if result is not None and asked.handle and call.protocol == "nfs" and call.version == 3:
        fsid = _fsid3(name, _reader(call.response, 0))
        if fsid:
            exported = names.exports.name(fsid, names.exports.path(asked.handle))
            call.mount = names.file(asked.handle).mount = call.mount or exported


def _compound(call: RpcCall, asked: list[Operation], given: list[Operation], names: Names) -> None:
    handle: bytes | None = None
    saved: bytes | None = None
    path: bytes | None = None
    passed: list[bytes | None] = []
    mount, by_name = "", False
    for index, operation in enumerate(asked):
        name = operation.procedure
        result = given[index] if index < len(given) else None
        if result is not None and (result.status or result.procedure != name):
            result = None
        if operation.handle is not None:
            passed.append(handle)
            handle, by_name = operation.handle, False
            path, mount = names.exports.path(handle), names.mount(handle)
        elif name == "PUTROOTFH" or name in LEAVES:
            passed.append(handle)
            handle, path, by_name = None, ROOT if name == "PUTROOTFH" else None, True
        elif name == "SAVEFH":
            saved = handle
        elif name == "RESTOREFH":
            passed.append(handle)
            handle, path, by_name = saved, None, False
        elif operation.name is not None and name in DESCENDS:
            passed.append(handle)
            _look_in(call, handle)
            handle, by_name = names.child_of(handle, operation.name), True
            path = below(path, operation.name) if name == "LOOKUP" else None
        elif operation.name is not None:
            _look_in(call, saved if name == "RENAME" else handle)
            _name(call, names.child_of(saved if name == "RENAME" else handle, operation.name))
            _name(call, names.child_of(handle, operation.second_name))
            _name(call, saved if name == "LINK" else None)
        elif result is not None and result.handle is not None:
            handle = result.handle
            if path is not None:
                names.exports.reach(handle, path)
            file = names.file(handle)
            mount = file.mount = file.mount or mount
        elif result is not None and name == "GETATTR":
            fsid = _fsid4(_reader(call.response, index))
            if fsid:
                mount = names.exports.name(fsid, path)
                if handle is not None:
                    names.file(handle).mount = mount
        call.mount = mount
    if by_name:
        _name(call, handle)
    call.involve(handle)
    for each in passed:
        call.involve(each)


def _look_in(call: RpcCall, directory: bytes | None) -> None:
    call.directory = (directory or b"")[:MAX_HANDLE_BYTES]


def _name(call: RpcCall, handle: bytes | None) -> None:
    """A name in the call stands for this handle."""
    if handle:
        call.named_handle = call.named_handle or handle[:MAX_HANDLE_BYTES]
        call.involve(handle)


def _reader(half: Half | None, index: int) -> Xdr:
    if half is None or half.stream is None or half.body is None or index >= len(half.body.starts):
        raise Cut
    return Xdr(half.stream, half.body.starts[index])


def _fsid3(name: str, xdr: Xdr) -> bytes:
    if name in WITH_CHANGE:
        xdr.skip(24 if xdr.flag() else 0)
    if name != "GETATTR" and not ((name in WITH_CHANGE or name in WITH_ATTRIBUTES) and xdr.flag()):
        return b""
    xdr.skip(FSID_IN_FATTR3)
    return xdr.fixed(8)


def _fsid4(xdr: Xdr) -> bytes:
    words = xdr.count()
    mask: int = xdr.u32() if words else 0
    if not mask >> FSID_ATTRIBUTE & 1:
        return b""
    xdr.skip(4 * words)  # the rest of the mask, and the length of the values
    unused = Operation("", 0)
    for bit in range(FSID_ATTRIBUTE):
        if mask >> bit & 1:
            skim(xdr, ATTRIBUTES.arms[bit], unused)
    return xdr.fixed(16)
