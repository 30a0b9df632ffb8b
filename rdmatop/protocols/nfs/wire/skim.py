"""Walks a procedure's arguments or results, and picks out only what correlation needs."""

from typing import Final

from mypy_extensions import i64, mypyc_attr

from rdmatop.protocols.nfs.wire import schema
from rdmatop.protocols.nfs.wire.schema import Procedure, Program, Type
from rdmatop.protocols.nfs.wire.xdr import (
    MAX_HANDLE_BYTES,
    MAX_NAME_BYTES,
    NO_LIMIT,
    Cut,
    Malformed,
    Xdr,
)
from rdmatop.wire.operation import Extent, Operation

# Servers accept between 8 and a few hundred operations.
MAX_OPERATIONS: Final = 1024
MAX_BITMAP_WORDS: Final = 32
FILEHANDLE_ATTRIBUTE: Final = 19
COMPOUND: Final = 1


@mypyc_attr(acyclic=True, free_list_len=1)
class Body:
    """As much as could be read of one direction of a call."""

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self.minor_version: i64 = -1
        self.status: i64 = -1
        self.cut = False
        self.malformed = ""
        self.starts: list[int] = []  # of each operation's own fields, past its code and status
        self.end: i64 = 0  # of the last
        self.trailing: i64 = 0  # bytes that are left over
        self.unknown = False  # it ends at an operation that these tables lack


def skim_body(xdr: Xdr, program: Program, number: int, reply: bool) -> Body:
    body = Body()
    try:
        if program.operations and number == COMPOUND:
            _compound(xdr, program, body, reply)
        else:
            procedure = program.procedures[number]
            operation = Operation(procedure.name, -1)
            body.operations.append(operation)
            if reply and number in program.with_status:
                body.status = operation.status = xdr.u32()
                body.starts.append(xdr.position)
                skim(xdr, procedure.after(body.status), operation)
            else:
                body.starts.append(xdr.position)
                skim(xdr, procedure.result if reply else procedure.arguments, operation)
        body.end = xdr.position
        if not body.unknown and xdr.position < xdr.limit < NO_LIMIT:
            body.trailing = xdr.limit - xdr.position
    except Cut:
        body.cut = True
    except Malformed as error:
        body.malformed = str(error)
    return body


def _compound(xdr: Xdr, program: Program, body: Body, reply: bool) -> None:
    if reply:
        body.status = xdr.u32()
    xdr.skip(xdr.u32())  # the tag
    if not reply:
        body.minor_version = xdr.u32()
        if program.protocol == "nfs-callback":
            xdr.skip(4)
    count = xdr.count()
    if count > MAX_OPERATIONS:
        body.unknown = True
        count = MAX_OPERATIONS
    for _ in range(count):
        code = xdr.u32()
        procedure = program.operation(code)
        if procedure is None:
            body.operations.append(Operation(f"OP_{code}", -1))
            body.unknown = True
            return
        # It is listed before any more is read, since that may be cut off.
        operation = procedure.bare_arguments
        item = procedure.arguments
        if reply:
            operation = _result(xdr, procedure, body)
            item = procedure.after(operation.status)
        elif operation is None:
            operation = Operation(procedure.name, -1)
        body.operations.append(operation)
        body.starts.append(xdr.position)
        skim(xdr, item, operation)


def _result(xdr: Xdr, procedure: Procedure, body: Body) -> Operation:
    try:
        status = xdr.u32()
    except (Cut, Malformed):
        body.operations.append(Operation(procedure.name, -1))
        raise
    bare = procedure.bare_result
    return Operation(procedure.name, status) if status or bare is None else bare


def skim(xdr: Xdr, item: Type, operation: Operation) -> None:
    kind = item.kind
    if item.skip >= 0:
        xdr.skip(item.skip)
    elif kind == schema.STRUCT:
        for member in item.members:
            skim(xdr, member, operation)
    elif kind == schema.FIXED:
        _number(xdr, item, operation)
    elif kind == schema.OPAQUE:
        _opaque(xdr, item.role, operation)
    elif kind == schema.UNION:
        skim(xdr, arm(item, xdr.u32()), operation)
    elif kind == schema.OPTIONAL:
        if xdr.flag():
            skim(xdr, item.members[0], operation)
    elif kind == schema.ARRAY:
        member = item.members[0]
        count = xdr.count()
        if member.skip >= 0:
            xdr.skip(count * member.skip)
        else:
            for _ in range(count):
                skim(xdr, member, operation)
    elif kind == schema.LIST:
        while xdr.flag():
            skim(xdr, item.members[0], operation)
    elif item.role:
        _entry_attributes(xdr, item, operation)
    else:
        xdr.skip(4 * xdr.count())
        xdr.skip(xdr.u32())


def arm(item: Type, value: int) -> Type:
    chosen = item.arms.get(value) or item.default
    if chosen is None:
        raise Malformed(f"a union has no case {value}")
    return chosen


def bitmap(xdr: Xdr) -> list[int]:
    """The numbers of the bits that are set."""
    count = xdr.count()
    bits: list[int] = []
    for index in range(min(count, MAX_BITMAP_WORDS)):
        word = xdr.u32()
        bits += [32 * index + bit for bit in range(32) if word >> bit & 1]
    xdr.skip(4 * max(0, count - MAX_BITMAP_WORDS))
    return bits


def _number(xdr: Xdr, item: Type, operation: Operation) -> None:
    value: int = xdr.u64() if item.size == 8 else int(xdr.u32())
    if item.role == schema.OFFSET:
        operation.offset = value
    elif item.role == schema.COUNT:
        operation.count = value
    else:
        operation.add(Extent(operation.offset, value, -1, -1, True))


def _opaque(xdr: Xdr, role: i64, operation: Operation) -> None:
    length: i64 = xdr.u32()
    if role == schema.DATA or role == schema.PLACEABLE:
        chunk = xdr.next_chunk(length)
        operation.add(Extent(operation.offset, length, xdr.position, chunk, role == schema.DATA))
        if chunk < 0:
            xdr.skip(length)
    elif role == schema.HANDLE:
        if operation.handle is None:
            operation.handle = xdr.first(length, MAX_HANDLE_BYTES)
        else:
            operation.second_handle = xdr.first(length, MAX_HANDLE_BYTES)
    elif role == schema.NAME:
        if operation.name is None:
            operation.name = xdr.first(length, MAX_NAME_BYTES)
        else:
            operation.second_name = xdr.first(length, MAX_NAME_BYTES)
    elif role == schema.ENTRY_NAME:
        operation.entry = xdr.fixed(length)
    elif role == schema.ENTRY_HANDLE:
        if operation.entries is None:
            operation.entries = []
        operation.entries.append((operation.entry, xdr.fixed(length)))
    else:
        xdr.skip(length)


def _entry_attributes(xdr: Xdr, item: Type, operation: Operation) -> None:
    """A directory entry's attributes may hold its file handle."""
    bits = bitmap(xdr)
    length = xdr.u32()
    start = xdr.position
    xdr.skip(length)
    if FILEHANDLE_ATTRIBUTE in bits:
        values = Xdr(xdr.payload, start)
        values.narrow(length)
        for bit in bits[: bits.index(FILEHANDLE_ATTRIBUTE) + 1]:
            skim(values, item.arms[bit], operation)
