"""Management datagrams: the common header, and what the subnet manager and its ports exchange."""

from typing import Final

from rdmatop.model.state import State
from rdmatop.wire.fields import bits, gid, number

MAD_BYTES: Final = 256
MAD_HEADER: Final = 24
SMP_DATA_AT: Final = 64

CLASS_SMP: Final = 0x01
CLASS_SA: Final = 0x03
CLASS_DIRECTED_SMP: Final = 0x81
CLASS_NAMES: Final = {
    CLASS_SMP: "SM", CLASS_DIRECTED_SMP: "SM", CLASS_SA: "SA", 0x04: "Performance",
    0x05: "Baseboard", 0x06: "Device", 0x07: "CM", 0x21: "Congestion",
}  # fmt: skip

GET: Final = 0x01
SET: Final = 0x02
TRAP: Final = 0x05
REPORT: Final = 0x06
TRAP_REPRESS: Final = 0x07
GET_TABLE: Final = 0x12
DELETE: Final = 0x15
RESPONSE: Final = 0x80
METHOD_NAMES: Final = {
    GET: "Get", SET: "Set", 0x03: "Send", TRAP: "Trap", REPORT: "Report",
    TRAP_REPRESS: "TrapRepress", GET_TABLE: "GetTable", 0x13: "GetTraceTable", 0x14: "GetMulti",
    DELETE: "Delete",
}  # fmt: skip

NOTICE: Final = 0x02
PORT_INFO: Final = 0x15
SM_INFO: Final = 0x20
PATH_RECORD: Final = 0x35
MC_MEMBER_RECORD: Final = 0x38
SMP_ATTRIBUTES: Final = {
    NOTICE: "Notice", 0x10: "NodeDescription", 0x11: "NodeInfo", 0x12: "SwitchInfo",
    0x14: "GUIDInfo", PORT_INFO: "PortInfo", 0x16: "P_KeyTable", 0x17: "SLtoVLMappingTable",
    0x18: "VLArbitrationTable", 0x19: "LinearForwardingTable", 0x1B: "MulticastForwardingTable",
    SM_INFO: "SMInfo",
}  # fmt: skip
SA_ATTRIBUTES: Final = {
    0x01: "ClassPortInfo", NOTICE: "Notice", 0x03: "InformInfo", 0x11: "NodeRecord",
    0x12: "PortInfoRecord", 0x18: "SMInfoRecord", 0x20: "LinkRecord", 0x30: "GUIDInfoRecord",
    0x31: "ServiceRecord", PATH_RECORD: "PathRecord", MC_MEMBER_RECORD: "MCMemberRecord",
    0x3A: "MultiPathRecord",
}  # fmt: skip

BUSY: Final = 0x0001
REDIRECT: Final = 0x0002
UNSUPPORTED: Final = 0x000C
NO_RESOURCES: Final = 0x0100
REQUEST_INVALID: Final = 0x0200
NO_RECORDS: Final = 0x0300
INVALID_GID: Final = 0x0500
TOO_FEW_COMPONENTS: Final = 0x0600
STATUS_NAMES: Final = {
    BUSY: "busy", REDIRECT: "redirect", 0x0004: "bad version", 0x0008: "unsupported method",
    UNSUPPORTED: "unsupported method or attribute", 0x001C: "invalid field",
    NO_RESOURCES: "no resources", REQUEST_INVALID: "request invalid", NO_RECORDS: "no records",
    0x0400: "too many records", INVALID_GID: "invalid GID",
    TOO_FEW_COMPONENTS: "insufficient components", 0x0700: "request denied",
}  # fmt: skip

PORT_IN_SERVICE: Final = 64
PORT_OUT_OF_SERVICE: Final = 65
LINK_STATE: Final = 128
LINK_FAULTS: Final = (129, 130, 131)
BAD_P_KEY: Final = 257
BAD_Q_KEY: Final = 258
SWITCH_BAD_P_KEY: Final = 259
TRAP_NAMES: Final = {
    PORT_IN_SERVICE: "port in service", PORT_OUT_OF_SERVICE: "port out of service",
    66: "multicast group created", 67: "multicast group deleted", LINK_STATE: "link state changed",
    129: "link integrity errors", 130: "buffer overruns", 131: "flow control watchdog expired",
    144: "capabilities changed", 145: "system image GUID changed", 256: "bad M_Key",
    BAD_P_KEY: "bad P_Key", BAD_Q_KEY: "bad Q_Key", SWITCH_BAD_P_KEY: "bad P_Key at a switch",
}  # fmt: skip

MASTER: Final = 3
SM_STATES: Final = {0: "not active", 1: "discovering", 2: "standby", MASTER: "master"}
PORT_STATES: Final = {0: "no change", 1: "down", 2: "init", 3: "armed", 4: "active"}


def status_text(status: int) -> str:
    name = STATUS_NAMES.get(status)
    return f"status {status:#06x}, {name}" if name else f"status {status:#06x}"


def trap_text(trap: int) -> str:
    name = TRAP_NAMES.get(trap)
    return f"trap {trap}, {name}" if name else f"trap {trap}" if trap >= 0 else "vendor's notice"


class Mad(State):
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.management_class = data[1]
        self.method = data[3] & ~RESPONSE
        self.response = data[3] & RESPONSE != 0
        # A directed route keeps its direction in the top bit.
        self.status = bits(data, 4, 2, 0, 15 if data[1] == CLASS_DIRECTED_SMP else 16)
        self.transaction = number(data, 8, 8)
        self.attribute = number(data, 16, 2)

    def is_smp(self) -> bool:
        return self.management_class == CLASS_SMP or self.management_class == CLASS_DIRECTED_SMP

    def title(self) -> str:
        kind = self.management_class
        names = SMP_ATTRIBUTES if self.is_smp() else SA_ATTRIBUTES if kind == CLASS_SA else None
        attribute = names.get(self.attribute) if names is not None else None
        method = METHOD_NAMES.get(self.method, f"method {self.method:#04x}")
        return (
            f"{CLASS_NAMES.get(kind, f'MAD class {kind:#04x}')}"
            f" {method}{'Resp' if self.response else ''}"
            f" {attribute or f'attribute {self.attribute:#06x}'}"
        )


def decode_mad(data: bytes, at: int, end: int) -> Mad | None:
    if at + 18 > end or data[at] != 1:  # the base version
        return None
    return Mad(data[at : min(end, at + MAD_BYTES)])


class Notice(State):
    """`lid` and `gid` name the port that it is about: for a bad key, the packet's sender."""

    def __init__(self, record: bytes) -> None:
        trap = self.trap = number(record, 4, 2) if bits(record, 0, 1, 7, 1) == 1 else -1
        self.issuer_lid = number(record, 6, 2)
        self.lid = self.gid = self.port = self.key = self.victim_lid = self.victim_gid = -1
        details = record[10:]
        if PORT_IN_SERVICE <= trap <= 67:
            self.gid = gid(details, 6)
        elif trap == LINK_STATE:
            self.lid = number(details, 0, 2)
        elif trap in LINK_FAULTS:
            self.lid, self.port = number(details, 2, 2), number(details, 4, 1)
        elif trap == 144 or trap == 145:
            self.lid = number(details, 2, 2)
        elif BAD_P_KEY <= trap <= SWITCH_BAD_P_KEY:
            size = 2 if trap == SWITCH_BAD_P_KEY else 4
            self.lid, self.victim_lid = number(details, 2, 2), number(details, 4, 2)
            self.key = number(details, 6, size)
            self.gid, self.victim_gid = gid(details, 14 + size), gid(details, 30 + size)


class SmInfo(State):
    def __init__(self, record: bytes) -> None:
        self.guid = number(record, 0, 8)
        self.activity = number(record, 16, 4)
        self.priority = bits(record, 20, 1, 4, 4)
        self.state = bits(record, 20, 1, 0, 4)


class PortInfo(State):
    def __init__(self, record: bytes) -> None:
        self.lid = number(record, 16, 2)
        self.sm_lid = number(record, 18, 2)
        self.port = number(record, 28, 1)
        self.state = bits(record, 32, 1, 0, 4)
        self.lmc = bits(record, 34, 1, 0, 3)
        self.reregister = bits(record, 51, 1, 7, 1) == 1
