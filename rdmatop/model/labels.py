"""How connections and calls are named, the same in every pane, finding and output."""

from rdmatop.model.address import to_text
from rdmatop.model.call import PENDING, Call
from rdmatop.model.connection import Connection, Endpoint

FABRIC_NAMES = {
    "infiniband": "InfiniBand", "roce-v1": "RoCEv1", "roce-v2": "RoCEv2", "iwarp": "iWARP",
    "tcp": "TCP", "udp": "UDP",
}  # fmt: skip
PROTOCOL_NAMES = {
    "nfs": "NFS", "nfs-callback": "NFS callback", "nfsacl": "NFSACL", "mount": "MOUNT",
    "portmap": "portmap", "rpc": "RPC", "ipoib": "IPoIB", "sdp": "SDP",
}  # fmt: skip


def host(end: Endpoint) -> str:
    return to_text(end.host())


def host_and_port(end: Endpoint) -> str:
    name = host(end)
    if end.port < 0:
        return name
    return f"[{name}]:{end.port}" if ":" in name else f"{name}:{end.port}"


def endpoint(end: Endpoint) -> str:
    return f"{host(end)} QP {end.qpn}" if end.qpn >= 0 else host_and_port(end)


def hosts(connection: Connection) -> str:
    return f"{host(connection.client())} → {host_and_port(connection.server())}"


def protocol(call: Call) -> str:
    name = PROTOCOL_NAMES.get(call.protocol, call.protocol)
    if call.protocol != "nfs" or call.version < 0:
        return name
    return f"{name}v{call.version}" + (f".{call.minor_version}" if call.minor_version >= 0 else "")


def identifier(call: Call) -> str:
    return f"{call.id:#010x}"


def operation(call: Call) -> str:
    return call.operation or ("(encrypted)" if call.encrypted else "(unknown)")


def outcome(call: Call) -> str:
    if call.status:
        return call.status
    if call.encrypted and call.reply_frame:
        return "encrypted"
    return "unknown" if call.state == PENDING and call.outcome_unknown else call.state
