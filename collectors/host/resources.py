"""Queue pairs and CM IDs, from RDMA netlink (include/uapi/rdma/rdma_netlink.h)."""

import struct
from collections.abc import Callable, Iterator
from dataclasses import replace
from ipaddress import ip_address
from pathlib import Path

from rdmatop.collectors.host import netlink
from rdmatop.collectors.host.netlink import integer, string
from rdmatop.model.host import CmId, Owner, QueuePair

NETLINK_RDMA = 20
NLDEV = 5 << 10
GET_DEVICES, GET_QPS, GET_CM_IDS = 1, 10, 11

DEV_INDEX, DEV_NAME, PORT_INDEX = 1, 2, 3
QP_TABLE, CM_ID_TABLE = 19, 30
LQPN, RQPN, RQ_PSN, SQ_PSN = 21, 22, 23, 24
TYPE, STATE, PID, KERN_NAME = 26, 27, 28, 29
SRC_ADDR, DST_ADDR = 33, 34

QP_TYPES = {0: "SMI", 1: "GSI", 2: "RC", 3: "UC", 4: "UD", 8: "RAW_PACKET", 9: "XRC_INI"}
QP_TYPES |= {10: "XRC_TGT", 255: "DRIVER"}
QP_STATES = dict(enumerate(("RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR")))
CM_STATES = dict(
    enumerate(
        (
            *("IDLE", "ADDR_QUERY", "ADDR_RESOLVED", "ROUTE_QUERY", "ROUTE_RESOLVED", "CONNECT"),
            *("DISCONNECT", "ADDR_BOUND", "LISTEN", "DEVICE_REMOVAL", "DESTROYING"),
        )
    )
)
ADDRESS_AT = {2: slice(4, 8), 10: slice(8, 24)}  # in Linux's sockaddr_in and sockaddr_in6

Entry = dict[int, bytes]
ProcessName = Callable[[int], str | None]


def dump(command: int, device_index: int | None = None) -> bytes:
    body = b""
    if device_index is not None:
        body = netlink.attribute(DEV_INDEX, struct.pack("=I", device_index))
    return netlink.exchange(NETLINK_RDMA, NLDEV + command, netlink.DUMP, body)


def process_name(pid: int) -> str | None:
    try:
        return Path(f"/proc/{pid}/comm").read_text(errors="replace").strip()
    except OSError:
        return None


def device_indexes(reply: bytes) -> dict[str, int]:
    devices = (dict(netlink.attributes(body)) for body in netlink.bodies(reply))
    return {string(each.get(DEV_NAME)) or "": integer(each.get(DEV_INDEX)) or 0 for each in devices}


def queue_pairs(reply: bytes, name_of: ProcessName = process_name) -> list[QueuePair]:
    return [
        QueuePair(
            device=device,
            qpn=integer(entry.get(LQPN)) or 0,
            port=integer(entry.get(PORT_INDEX)),
            remote_qpn=integer(entry.get(RQPN)) or None,
            type=_named(QP_TYPES, entry.get(TYPE)),
            state=_named(QP_STATES, entry.get(STATE)),
            send_psn=integer(entry.get(SQ_PSN)),
            receive_psn=integer(entry.get(RQ_PSN)),
            owner=_owner(entry, name_of),
        )
        for device, entry in _entries(reply, QP_TABLE)
    ]


def cm_ids(reply: bytes, name_of: ProcessName = process_name) -> list[CmId]:
    return [
        CmId(
            device,
            integer(entry.get(LQPN)) or None,
            integer(entry.get(PORT_INDEX)),
            _named(CM_STATES, entry.get(STATE)),
            *_address(entry.get(SRC_ADDR, b"")),
            *_address(entry.get(DST_ADDR, b"")),
            _owner(entry, name_of),
        )
        for device, entry in _entries(reply, CM_ID_TABLE)
    ]


def with_real_owners(pairs: list[QueuePair], ids: list[CmId]) -> list[QueuePair]:
    """The kernel credits a QP to rdma_cm, which made it. Its CM ID names the module that asked."""
    owners = {(each.device, each.qpn): each.owner for each in ids}
    return [
        replace(pair, owner=owners.get((pair.device, pair.qpn), pair.owner))
        if pair.owner.pid is None
        else pair
        for pair in pairs
    ]


def _entries(reply: bytes, table: int) -> Iterator[tuple[str, Entry]]:
    for body in netlink.bodies(reply):
        message = dict(netlink.attributes(body))
        for _, entry in netlink.attributes(message.get(table, b"")):
            yield string(message.get(DEV_NAME)) or "", dict(netlink.attributes(entry))


def _named(names: dict[int, str], value: bytes | None) -> str | None:
    code = integer(value)
    return None if code is None else names.get(code, str(code))


def _owner(entry: Entry, name_of: ProcessName) -> Owner:
    pid = integer(entry.get(PID))
    return Owner(string(entry.get(KERN_NAME))) if pid is None else Owner(name_of(pid), pid)


def _address(sockaddr: bytes) -> tuple[str | None, int | None]:
    where = ADDRESS_AT.get(integer(sockaddr[:2]) or 0)
    if where is None or len(sockaddr) < where.stop:
        return None, None
    return str(ip_address(sockaddr[where])), int.from_bytes(sockaddr[2:4], "big")
