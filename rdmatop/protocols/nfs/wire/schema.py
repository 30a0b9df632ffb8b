"""XDR types as data. One description serves both the quick reader and the detail tree."""

from typing import Final

from mypy_extensions import i64

from rdmatop.wire.operation import Operation

FIXED: Final = 0
OPAQUE: Final = 1
STRUCT: Final = 2
UNION: Final = 3
OPTIONAL: Final = 4
ARRAY: Final = 5
LIST: Final = 6
ATTRIBUTES: Final = 7  # NFSv4's fattr4: a bitmap, then the values whose bits are set

# Roles mark the few fields that correlation needs.
HANDLE: Final = 1
NAME: Final = 2
OFFSET: Final = 3
COUNT: Final = 4
DATA: Final = 5  # file data
PLACEABLE: Final = 6  # not file data, but it may travel in a Write chunk too
HOLE: Final = 7  # the length of a run of zeros that was not sent
ENTRY_NAME: Final = 8
ENTRY_HANDLE: Final = 9

COMMON_CODES: Final = 128  # these are also in a list, which is quicker than a dict


class Type:
    def __init__(self, kind: i64, size: i64 = -1, style: str = "", role: i64 = 0) -> None:
        self.kind = kind
        self.size = size
        self.style: str = style  # how the detail tree shows it
        self.role = role
        self.skip: i64 = -1 if role else size  # bytes to pass without looking, or -1
        self.names: dict[int, str] = {}  # of values, bits or members
        self.members: list[Type] = []
        self.arms: dict[int, Type] = {}
        self.default: Type | None = None
        self.selects = False  # its value says what the `enclosed` items after it hold

    def offset_of(self, name: str) -> int:
        """Of a struct's member, or -1 if it has none or the size of those before it varies."""
        at = 0
        for index, member in enumerate(self.members if self.kind == STRUCT else []):
            if self.names[index] == name:
                return at
            if member.kind != FIXED:
                break
            at += member.size
        return -1

    def has_roles(self) -> bool:
        inner = [*self.members, *self.arms.values(), *([self.default] if self.default else [])]
        skipped = self.kind == ATTRIBUTES or self.kind == OPAQUE
        return self.role != 0 or (not skipped and any(t.has_roles() for t in inner))


class Procedure:
    """An RPC procedure, or one operation of a COMPOUND."""

    def __init__(
        self,
        name: str,
        arguments: Type | None = None,
        result: Type | None = None,
        failure: Type | None = None,
        failures: dict[int, Type] | None = None,
        one_way: bool = False,
    ) -> None:
        self.name = name
        self.one_way = one_way  # it may rightly get no reply
        self.arguments: Type = arguments or VOID
        self.result = result or VOID  # what follows a status of 0
        self.failure = failure or VOID  # what follows any other status
        self.failures = failures or {}  # or one of these
        # Where there is nothing to pick out, one record that never changes serves every call.
        self.bare_arguments = None if self.arguments.has_roles() else Operation(name, -1)
        self.bare_result = None if self.result.has_roles() else Operation(name, 0)

    def after(self, status: i64) -> Type:
        return self.failures.get(status, self.failure) if status else self.result


class Program:
    """One version of an RPC program."""

    def __init__(
        self,
        protocol: str,
        procedures: dict[int, Procedure],
        statuses: dict[int, str] | None = None,
        operations: dict[int, Procedure] | None = None,
        with_status: set[int] | None = None,
    ) -> None:
        self.protocol = protocol
        self.procedures = procedures
        self.statuses = statuses or {}
        # The procedures whose results start with a status.
        self.with_status = with_status or (set(procedures) - {0} if statuses else set())
        self.operations = operations or {}  # of procedure 1, COMPOUND
        self._by_code = [self.operations.get(code) for code in range(COMMON_CODES)]

    def operation(self, code: i64) -> Procedure | None:
        return self._by_code[code] if code < COMMON_CODES else self.operations.get(code)

    def status_name(self, status: int) -> str:
        return self.statuses.get(status) or f"status {status}"


def fixed(size: int, style: str = "hex", role: int = 0) -> Type:
    return Type(FIXED, size, style, role)


def opaque(style: str = "hex", role: int = 0) -> Type:
    return Type(OPAQUE, -1, style, role)


def numbered(words: str, first: int = 0) -> dict[int, str]:
    """Names for consecutive numbers. A dash skips one."""
    return {number: word for number, word in enumerate(words.split(), first) if word != "-"}


def enum(names: dict[int, str], style: str = "enum") -> Type:
    """With the style "flags" or "bitmap", `names` are of bit numbers."""
    result = array(U32) if style == "bitmap" else fixed(4)
    result.style, result.names = style, names
    return result


def flags(words: str, **others: int) -> Type:
    """A word of flags: from bit 0 up, and others by their bit's number."""
    return enum(numbered(words) | {bit: name for name, bit in others.items()}, "flags")


def bits(words: str) -> Type:
    return enum(numbered(words), "bitmap")


def selector(names: dict[int, str]) -> Type:
    result = enum(names)
    result.selects = True
    return result


def enclosed(contents: dict[int, Type]) -> Type:
    """Opaque bytes that hold more XDR, of the type that the last `selector` chose."""
    result = opaque()
    result.arms = contents
    return result


def struct(**members: Type) -> Type:
    result = Type(STRUCT)
    result.members = list(members.values())
    result.names = dict(enumerate(members))
    if all(member.skip >= 0 for member in result.members):
        result.skip = sum(member.skip for member in result.members)
    return result


def union(names: dict[int, str], arms: dict[int, Type], default: Type | None = None) -> Type:
    """A named value without an arm is void. An unnamed one is malformed, failing a default."""
    result = Type(UNION)
    result.names, result.default = names, default
    result.arms = dict.fromkeys(names, default or VOID) | arms
    return result


def _holder(kind: int, item: Type) -> Type:
    result = Type(kind)
    result.members = [item]
    return result


def optional(item: Type) -> Type:
    return _holder(OPTIONAL, item)


def array(item: Type) -> Type:
    return _holder(ARRAY, item)


def linked(item: Type) -> Type:
    return _holder(LIST, item)


def attributes(names: dict[int, str], types: dict[int, Type], role: int = 0) -> Type:
    result = Type(ATTRIBUTES, -1, "", role)
    result.names, result.arms = names, types
    return result


VOID: Final = struct()
U32: Final = fixed(4, "number")
U64: Final = fixed(8, "number")
HEX32: Final = fixed(4)
HEX64: Final = fixed(8)
BOOL: Final = fixed(4, "bool")
MODE: Final = fixed(4, "octal")
BYTES: Final = opaque()
STRING: Final = opaque("text")
FILE_HANDLE: Final = opaque("handle", HANDLE)
FILE_NAME: Final = opaque("text", NAME)
FILE_DATA: Final = opaque("data", DATA)
FILE_OFFSET: Final = fixed(8, "number", OFFSET)
COOKIE: Final = FILE_OFFSET  # an entry's place in its directory
BYTE_COUNT: Final = fixed(4, "number", COUNT)
LINK_TEXT: Final = opaque("text", PLACEABLE)
