"""What is picked out of one procedure's arguments or results."""

from mypy_extensions import i64, mypyc_attr


@mypyc_attr(serializable=True, acyclic=True, free_list_len=1)
class Extent:
    """An item that may travel outside the message, or (`at` < 0) a run of zeros."""

    def __init__(self, offset: int, length: int, at: int, chunk: int, file_data: bool) -> None:
        self.offset = offset  # in the file, where the same message gives it; else -1
        self.length = length
        self.at = at  # in the XDR stream
        self.chunk = chunk  # the Write chunk that holds it, or -1
        self.file_data = file_data


@mypyc_attr(acyclic=True, free_list_len=1)
class Operation:
    """The arguments or the results of one procedure, or of one operation in a COMPOUND."""

    def __init__(self, procedure: str, status: i64) -> None:
        self.procedure = procedure  # its name only, so that a pickled call holds no schema
        self.status = status  # -1 in arguments
        self.handle: bytes | None = None
        self.second_handle: bytes | None = None
        self.name: bytes | None = None
        self.second_name: bytes | None = None
        self.offset = -1
        self.count = -1
        self.extents: list[Extent] | None = None
        self.entry = b""
        self.entries: list[tuple[bytes, bytes]] | None = None  # names and their handles

    def __getnewargs__(self) -> tuple[str, int]:
        return "", 0

    def add(self, extent: Extent) -> None:
        if self.extents is None:
            self.extents = [extent]
        else:
            self.extents.append(extent)
