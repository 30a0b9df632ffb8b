"""The subnet administrator's header, its RMPP segments, and its path and multicast records."""

from typing import Final

from rdmatop.model.state import State
from rdmatop.wire.fields import bits, gid, number

DATA_AT: Final = 56
SEGMENT_BYTES: Final = 200
SA_HEADER_BYTES: Final = 20  # RMPP's payload length counts it in every segment

RMPP_DATA: Final = 1
RMPP_NAMES: Final = {RMPP_DATA: "data", 2: "ACK", 3: "stop", 4: "abort"}
RMPP_ACTIVE: Final = 1
RMPP_LAST: Final = 4

RATES_GBPS: Final[dict[int, float]] = {
    2: 2.5, 3: 10.0, 4: 30.0, 5: 5.0, 6: 20.0, 7: 40.0, 8: 60.0, 9: 80.0, 10: 120.0, 11: 14.0,
    12: 56.0, 13: 112.0, 14: 168.0, 15: 25.0, 16: 100.0, 17: 200.0, 18: 300.0, 19: 28.0, 20: 50.0,
    21: 400.0, 22: 600.0, 23: 800.0, 24: 1200.0,
}  # fmt: skip
FULL_MEMBER: Final = 1  # of a multicast group's join state
PARTITION: Final = 0x7FFF  # the rest of a P_Key says whether membership is full


def mtu_bytes(code: int) -> int:
    return 128 << code if 1 <= code <= 5 else -1


def keys_match(first: int, second: int) -> bool:
    """Whether ports with these P_Keys accept each other's packets."""
    partition = first & PARTITION
    return partition != 0 and partition == second & PARTITION and (first | second) > PARTITION


class SaHeader(State):
    def __init__(self, mad: bytes) -> None:
        flags = max(0, bits(mad, 26, 1, 0, 3))
        active = flags & RMPP_ACTIVE != 0
        self.rmpp_type = number(mad, 25, 1) if active else 0
        self.segment = number(mad, 28, 4) if active else 1
        self.last = not active or flags & RMPP_LAST != 0
        self.record_bytes = 8 * max(0, number(mad, 44, 2))
        self.component_mask = number(mad, 48, 8)
        self.length = SEGMENT_BYTES  # of its records on the wire
        if active and self.last and len(mad) >= 36:
            self.length = max(0, min(number(mad, 32, 4) - SA_HEADER_BYTES, SEGMENT_BYTES))
        self.records = mad[DATA_AT : DATA_AT + self.length]


class Path(State):
    """An address vector. What its source does not tell is -1."""

    def __init__(self) -> None:
        self.service_id = self.dgid = self.sgid = self.dlid = self.slid = -1
        self.sl = self.pkey = self.mtu = self.rate = -1
        self.flow_label = self.hop_limit = self.traffic_class = self.source_path_bits = -1

    def rate_gbps(self) -> float | None:
        return RATES_GBPS.get(self.rate)


def path_record(record: bytes) -> Path:
    path = Path()
    path.service_id = number(record, 0, 8)
    path.dgid, path.sgid = gid(record, 8), gid(record, 24)
    path.dlid, path.slid = number(record, 40, 2), number(record, 42, 2)
    path.flow_label, path.hop_limit = bits(record, 44, 4, 8, 20), number(record, 47, 1)
    path.traffic_class, path.pkey = number(record, 48, 1), number(record, 50, 2)
    path.sl = bits(record, 53, 1, 0, 4)
    path.mtu, path.rate = mtu_bytes(bits(record, 54, 1, 0, 6)), bits(record, 55, 1, 0, 6)
    return path


def primary_path(request: bytes) -> Path:
    """The path that the body of a CM REQ proposes."""
    path = Path()
    path.pkey, path.mtu = number(request, 48, 2), mtu_bytes(bits(request, 50, 1, 4, 4))
    path.slid, path.dlid = number(request, 52, 2), number(request, 54, 2)
    path.sgid, path.dgid = gid(request, 56), gid(request, 72)
    path.flow_label, path.rate = bits(request, 88, 4, 12, 20), bits(request, 91, 1, 0, 6)
    path.traffic_class, path.hop_limit = number(request, 92, 1), number(request, 93, 1)
    path.sl = bits(request, 94, 1, 4, 4)
    return path


class Member(State):
    """An MCMemberRecord."""

    def __init__(self, record: bytes) -> None:
        self.mgid, self.port_gid = gid(record, 0), gid(record, 16)
        self.qkey, self.mlid = number(record, 32, 4), number(record, 36, 2)
        self.mtu, self.rate = mtu_bytes(bits(record, 38, 1, 0, 6)), bits(record, 42, 1, 0, 6)
        self.pkey, self.sl = number(record, 40, 2), bits(record, 44, 1, 4, 4)
        self.join_state = bits(record, 48, 1, 0, 4)
