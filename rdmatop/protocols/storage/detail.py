"""What the protocols' detail trees share: lines for fixed fields and for offered memory."""

from collections.abc import Callable, Iterable
from typing import Literal

from rdmatop.model.call import Chunk
from rdmatop.model.detail import Plain
from rdmatop.model.node import CUT, Node, to_frame
from rdmatop.model.units import size
from rdmatop.protocols.storage.command import Command

# Its name, offset and size, and a format or the names of its values. "+d" is signed.
Field = tuple[str, int, int, str | dict[int, str]]


def field_nodes(
    data: bytes, fields: Iterable[Field], order: Literal["little", "big"] = "little"
) -> list[Node]:
    nodes: list[Node] = []
    for name, at, width, style in fields:
        if at + width > len(data):
            return [*nodes, Node(CUT, role="muted")]
        value = int.from_bytes(data[at : at + width], order, signed=style == "+d")
        text = format(value, style) if isinstance(style, str) else style.get(value, hex(value))
        nodes.append(Node(f"{name}: {text}"))
    return nodes


def pair_nodes(pairs: dict[str, object]) -> list[Node]:
    """Without those whose value is unknown."""
    return [
        Node(f"{name}: {value}") for name, value in pairs.items() if value not in ("", -1, None)
    ]


def flag_names(flags: int, names: dict[int, str]) -> str:
    return ", ".join(name for bit, name in names.items() if flags > 0 and flags & bit)


def memory_node(text: str, call: Command, lines: Iterable[Node] = ()) -> Node:
    """The layer that maps a protocol onto RDMA, with the memory that the call offered."""
    return Node(text, [*lines, *map(chunk_node, call.chunks)], expanded=True)


def chunk_node(chunk: Chunk) -> Node:
    parts = [chunk.name()]
    if chunk.position >= 0:
        parts.append(f"position {chunk.position}")
    keys = list(dict.fromkeys(segment.key for segment in chunk.segments))
    if keys:
        parts.append(f"R_Key {keys[0]:#x}" + (f" and {len(keys) - 1} more" if keys[1:] else ""))
    parts.append(f"{size(chunk.moved)} of {size(chunk.offered)} moved")
    segments = [
        Node(f"R_Key {segment.key:#x}  address {segment.address:#x}  {segment.length:,} bytes")
        for segment in chunk.segments
    ]
    if chunk.first_frame:
        text = f"frames {chunk.first_frame}-{chunk.last_frame}"
        segments.append(Node(text, link=to_frame(chunk.first_frame)))
    return Node("  ".join(parts), segments)


def plain_commands(header_bytes: Callable[[bytes], int], describing: tuple[str, ...] = ()) -> Plain:
    return Plain(_heads, sends=_has_no_data, header_bytes=header_bytes, describing=describing)


def _heads(call: Command) -> list[bytes]:
    return [pdu.head for pdu in (call.request, call.response) if pdu is not None]


def _has_no_data(call: Command) -> bool:
    known = call.request is not None and bool(call.operation)
    return known and not call.cut and not call.missing_bytes and not call.inline_data()
