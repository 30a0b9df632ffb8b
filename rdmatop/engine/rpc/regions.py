"""The memory that calls have advertised, so that each RDMA Read and Write finds its call."""

from typing import Final

from rdmatop.engine.recent import Recent
from rdmatop.engine.rpc.call import RpcCall
from rdmatop.model.call import Chunk
from rdmatop.model.message import KIND_NAMES, READ, Message
from rdmatop.model.state import State

REMEMBERED_KEYS: Final = 16  # of finished calls
MAX_SHARING: Final = 1024  # chunks under one key


class Region(State):
    """One chunk's use of one key."""

    def __init__(self, call: RpcCall, chunk: Chunk, other: "Region | None") -> None:
        self.call = call
        self.chunk = chunk
        self.other = other  # an earlier use of the same key
        self.invalidated: Message | None = None

    def room(self, key: int, address: int) -> int:
        """How many bytes may be accessed from `address` on; -1 if it is outside."""
        room = -1
        for segment in self.chunk.segments:
            if segment.key == key:
                offset = address - segment.address  # small, where addresses are often huge
                if (0 <= offset < segment.length) if room < 0 else offset == -room:
                    room = segment.length - offset
        return room

    def violation(self, transfer: Message) -> tuple[str, str] | None:
        """The kind of rule that `transfer` breaks, and how."""
        response = self.call.response
        closer = self.invalidated or (response.message if response is not None else None)
        if closer is not None and transfer.sequence > closer.sequence:
            how = "invalidated it" if closer.invalidates == transfer.key else "ended its use"
            return (
                "stale-key",
                f"{describe(transfer)} after the reply in frame {closer.first_frame} {how}",
            )
        if (transfer.kind == READ) != (self.chunk.kind == "read"):
            return "bounds", f"{describe(transfer)}, which was offered as a {self.chunk.name()}"
        if transfer.length > self.room(transfer.key, transfer.address):
            return "bounds", f"{describe(transfer)} reaches outside its {self.chunk.name()}"
        return None


def describe(transfer: Message) -> str:
    return (
        f"{KIND_NAMES[transfer.kind]} of {transfer.length} bytes at {transfer.address:#x}"
        f" with key {transfer.key:#x}"
    )


class Regions(State):
    def __init__(self) -> None:
        self._live: dict[int, Region] = {}
        self.retired: Recent[int, Region] = Recent(REMEMBERED_KEYS)

    def advertise(self, call: RpcCall) -> None:
        for chunk in call.chunks:
            for segment in chunk.segments:
                other = self._live.get(segment.key)
                if other is None or other.chunk is not chunk:
                    self._live[segment.key] = Region(call, chunk, other)

    def find(self, transfer: Message) -> Region | None:
        """The region that holds its start, or failing that one with its key."""
        first = region = self._live.get(transfer.key)
        if region is None or region.other is None:
            return region
        for _ in range(MAX_SHARING):
            if region is None:
                break
            if region.room(transfer.key, transfer.address) >= 0:
                return region
            region = region.other
        return first

    def invalidate(self, message: Message) -> None:
        region = self._live.get(message.invalidates)
        if region is not None:
            region.invalidated = message

    def retire(self, call: RpcCall) -> None:
        for chunk in call.chunks:
            for segment in chunk.segments:
                self._retire(call, segment.key)

    def _retire(self, call: RpcCall, key: int) -> None:
        region = self._live.get(key)
        newer: Region | None = None
        while region is not None:
            if region.call is not call:
                newer = region
            else:
                if newer is not None:
                    newer.other = region.other
                elif region.other is not None:
                    self._live[key] = region.other
                else:
                    del self._live[key]
                if call.response is not None:
                    self.retired.put(key, region)
            following = region.other
            if region.call is call:
                region.other = None
            region = following
