"""SCSI command descriptor blocks, statuses and sense data (SAM, SPC and SBC)."""

from typing import Final

from rdmatop.wire.fields import bits, number

# Where a command has several sizes, the six-byte one goes without a suffix, but for READ and WRITE.
NAMES: Final = {
    0x00: "TEST_UNIT_READY", 0x03: "REQUEST_SENSE", 0x04: "FORMAT_UNIT", 0x07: "REASSIGN_BLOCKS",
    0x08: "READ_6", 0x0A: "WRITE_6", 0x12: "INQUIRY", 0x15: "MODE_SELECT", 0x16: "RESERVE",
    0x17: "RELEASE", 0x1A: "MODE_SENSE", 0x1B: "START_STOP_UNIT",
    0x1C: "RECEIVE_DIAGNOSTIC_RESULTS", 0x1D: "SEND_DIAGNOSTIC",
    0x1E: "PREVENT_ALLOW_MEDIUM_REMOVAL", 0x25: "READ_CAPACITY_10", 0x28: "READ_10",
    0x2A: "WRITE_10", 0x2E: "WRITE_AND_VERIFY_10", 0x2F: "VERIFY_10", 0x34: "PRE_FETCH_10",
    0x35: "SYNCHRONIZE_CACHE_10", 0x37: "READ_DEFECT_DATA_10", 0x3B: "WRITE_BUFFER",
    0x3C: "READ_BUFFER", 0x41: "WRITE_SAME_10", 0x42: "UNMAP", 0x48: "SANITIZE",
    0x4C: "LOG_SELECT", 0x4D: "LOG_SENSE", 0x55: "MODE_SELECT_10", 0x56: "RESERVE_10",
    0x57: "RELEASE_10", 0x5A: "MODE_SENSE_10", 0x5E: "PERSISTENT_RESERVE_IN",
    0x5F: "PERSISTENT_RESERVE_OUT", 0x7F: "VARIABLE_LENGTH", 0x83: "EXTENDED_COPY",
    0x84: "RECEIVE_COPY_RESULTS", 0x85: "ATA_PASS_THROUGH_16", 0x88: "READ_16",
    0x89: "COMPARE_AND_WRITE", 0x8A: "WRITE_16", 0x8E: "WRITE_AND_VERIFY_16", 0x8F: "VERIFY_16",
    0x90: "PRE_FETCH_16", 0x91: "SYNCHRONIZE_CACHE_16", 0x93: "WRITE_SAME_16",
    0x9E: "SERVICE_ACTION_IN_16", 0x9F: "SERVICE_ACTION_OUT_16", 0xA0: "REPORT_LUNS",
    0xA1: "ATA_PASS_THROUGH_12", 0xA2: "SECURITY_PROTOCOL_IN", 0xA3: "MAINTENANCE_IN",
    0xA4: "MAINTENANCE_OUT", 0xA8: "READ_12", 0xAA: "WRITE_12", 0xAE: "WRITE_AND_VERIFY_12",
    0xAF: "VERIFY_12", 0xB5: "SECURITY_PROTOCOL_OUT",
}  # fmt: skip
SERVICE_ACTIONS: Final = {
    (0x9E, 0x10): "READ_CAPACITY_16", (0x9E, 0x12): "GET_LBA_STATUS",
    (0xA3, 0x05): "REPORT_IDENTIFYING_INFORMATION", (0xA3, 0x0A): "REPORT_TARGET_PORT_GROUPS",
    (0xA3, 0x0C): "REPORT_SUPPORTED_OPERATION_CODES",
    (0xA3, 0x0D): "REPORT_SUPPORTED_TASK_MANAGEMENT_FUNCTIONS",
    (0xA4, 0x0A): "SET_TARGET_PORT_GROUPS", (0x5E, 0): "READ_KEYS", (0x5E, 1): "READ_RESERVATION",
    (0x5E, 2): "REPORT_CAPABILITIES", (0x5E, 3): "READ_FULL_STATUS", (0x5F, 0): "REGISTER",
    (0x5F, 1): "RESERVE", (0x5F, 2): "RELEASE", (0x5F, 3): "CLEAR", (0x5F, 4): "PREEMPT",
    (0x5F, 5): "PREEMPT_AND_ABORT", (0x5F, 6): "REGISTER_AND_IGNORE_EXISTING_KEY",
}  # fmt: skip
READS: Final = frozenset([0x08, 0x28, 0x88, 0xA8])
WRITES: Final = frozenset([0x0A, 0x2A, 0x8A, 0xAA, 0x2E, 0x8E, 0xAE])
COMPARE_AND_WRITE: Final = 0x89
WRITE_SAME: Final = frozenset([0x41, 0x93])
MOVES_BLOCKS: Final = READS | WRITES | WRITE_SAME | {COMPARE_AND_WRITE, 0x2F, 0x8F, 0xAF}
ADDRESSES_BLOCKS: Final = MOVES_BLOCKS | {0x34, 0x35, 0x90, 0x91}
DESCRIBING: Final = (  # their data describes the device, and holds none of its blocks
    "INQUIRY", "REPORT_LUNS", "READ_CAPACITY_10", "SERVICE_ACTION_IN_16", "MODE_SENSE",
    "MODE_SENSE_10",
)  # fmt: skip
# Their data is a parameter list. That of any other command may be the user's.
SENDS_PARAMETERS: Final = frozenset([0x15, 0x42, 0x4C, 0x55, 0x5F, 0xA4])

GOOD: Final = 0x00
CHECK_CONDITION: Final = 0x02
CONDITION_MET: Final = 0x04
STATUSES: Final = {
    GOOD: "GOOD", CHECK_CONDITION: "CHECK_CONDITION", CONDITION_MET: "CONDITION_MET", 0x08: "BUSY",
    0x18: "RESERVATION_CONFLICT", 0x28: "TASK_SET_FULL", 0x30: "ACA_ACTIVE", 0x40: "TASK_ABORTED",
}  # fmt: skip
SENSE_KEYS: Final = (
    "NO_SENSE", "RECOVERED_ERROR", "NOT_READY", "MEDIUM_ERROR", "HARDWARE_ERROR",
    "ILLEGAL_REQUEST", "UNIT_ATTENTION", "DATA_PROTECT", "BLANK_CHECK", "VENDOR_SPECIFIC",
    "COPY_ABORTED", "ABORTED_COMMAND", "RESERVED", "VOLUME_OVERFLOW", "MISCOMPARE", "COMPLETED",
)  # fmt: skip
# By additional sense code and its qualifier.
ADDITIONAL_SENSE: Final = {
    0x0400: "logical unit not ready", 0x0401: "logical unit is becoming ready",
    0x0402: "initializing command required", 0x0403: "manual intervention required",
    0x040A: "asymmetric access state transition", 0x040B: "target port in standby state",
    0x040C: "target port in unavailable state", 0x0800: "logical unit communication failure",
    0x0C00: "write error", 0x1001: "logical block guard check failed",
    0x1002: "logical block application tag check failed",
    0x1003: "logical block reference tag check failed", 0x1100: "unrecovered read error",
    0x1A00: "parameter list length error", 0x1D00: "miscompare during verify operation",
    0x2000: "invalid command operation code", 0x2100: "logical block address out of range",
    0x2400: "invalid field in CDB", 0x2500: "logical unit not supported",
    0x2600: "invalid field in parameter list", 0x2700: "write protected",
    0x2707: "space allocation failed write protect", 0x2800: "not ready to ready change",
    0x2900: "power on, reset, or bus device reset occurred",
    0x2903: "bus device reset function occurred", 0x2907: "I_T nexus loss occurred",
    0x2A01: "mode parameters changed", 0x2A03: "reservations preempted",
    0x2A06: "asymmetric access state changed", 0x2A09: "capacity data has changed",
    0x3807: "thin provisioning soft threshold reached", 0x3A00: "medium not present",
    0x3E01: "logical unit failure", 0x3F0E: "reported LUNs data has changed",
    0x4400: "internal target failure", 0x4705: "protocol service CRC error",
}  # fmt: skip
SENSE_BYTES: Final = 14  # that hold the codes, in either format
MAY_FORCE: Final = frozenset([0x2A, 0x8A, 0xAA])  # the WRITEs that have a FUA bit
FUA: Final = 0x08
SYNCHRONIZES: Final = frozenset([0x35, 0x91])


def command_name(opcode: int) -> str:
    return NAMES.get(opcode) or f"OPCODE_{opcode:#04x}"


def status_name(names: dict[int, str], code: int) -> str:
    return names.get(code) or f"STATUS_{code:#04x}"


def service_action(cdb: bytes) -> str:
    return SERVICE_ACTIONS.get((number(cdb, 0, 1), bits(cdb, 1, 1, 0, 5)), "")


def extent(cdb: bytes) -> tuple[int, int]:
    """The first block and the number of blocks. An opcode's top bits give the CDB's size."""
    group = cdb[0] >> 5
    if group == 0:
        return bits(cdb, 1, 3, 0, 21), number(cdb, 4, 1) or 256
    if group == 4:
        short = cdb[0] == COMPARE_AND_WRITE
        return number(cdb, 2, 8), number(cdb, 13, 1) if short else number(cdb, 10, 4)
    return number(cdb, 2, 4), number(cdb, 6, 4) if group == 5 else number(cdb, 7, 2)


def unit_number(lun: bytes) -> int:
    """One level counts as it is, and several as Linux numbers them."""
    if len(lun) < 8:
        return -1
    if lun[0] >> 6 <= 1 and not any(lun[2:]):
        return bits(lun, 0, 2, 0, 14)
    return sum(number(lun, at, 2) << 8 * at for at in range(0, 8, 2))


def sense_codes(sense: bytes) -> tuple[int, int]:
    """The sense key, and the additional code with its qualifier; -1 for what is missing."""
    form = bits(sense, 0, 1, 1, 6)
    if form == 0x38:  # fixed
        return bits(sense, 2, 1, 0, 4), number(sense, 12, 2)
    if form == 0x39:  # descriptors
        return bits(sense, 1, 1, 0, 4), number(sense, 2, 2)
    return -1, -1


def sense_text(key: int, code: int) -> str:
    if key < 0 or code < 0:
        return SENSE_KEYS[key] if key >= 0 else ""
    numbers = f"{key:x}/{code >> 8:02x}/{code & 0xFF:02x}"
    meaning = f", {ADDITIONAL_SENSE[code]}" if code in ADDITIONAL_SENSE else ""
    return f"{SENSE_KEYS[key]}{meaning} ({numbers})"
