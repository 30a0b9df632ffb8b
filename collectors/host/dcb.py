"""A netdev's PFC and DSCP settings, from DCB netlink (include/uapi/linux/dcbnl.h)."""

import os
import struct
from dataclasses import replace

from rdmatop.collectors.host import netlink
from rdmatop.model.host import DscpRule, Netdev

NETLINK_ROUTE = 0
RTM_GETDCB = 78
IEEE_GET = struct.pack("=BBH", 0, 21, 0)  # struct dcbmsg
ATTR_IFNAME, ATTR_IEEE = 1, 13
IEEE_PFC, IEEE_APP_TABLE = 2, 3
PFC_ENABLED_AT = 1
APP = struct.Struct("=BBH")  # selector, priority, protocol
SELECTOR_DSCP = 5


def ask(netdev: str) -> bytes:
    name = netlink.attribute(ATTR_IFNAME, os.fsencode(netdev) + b"\0")
    return netlink.exchange(NETLINK_ROUTE, RTM_GETDCB, 0, IEEE_GET + name)


def with_settings(netdev: Netdev, reply: bytes) -> Netdev:
    """Raises OSError where the driver has no DCB."""
    for body in netlink.bodies(reply):
        message = dict(netlink.attributes(body[len(IEEE_GET) :]))
        ieee = dict(netlink.attributes(message.get(ATTR_IEEE, b"")))
        if len(ieee.get(IEEE_PFC, b"")) > PFC_ENABLED_AT:
            enabled = ieee[IEEE_PFC][PFC_ENABLED_AT]
            netdev = replace(netdev, pfc_priorities=tuple(n for n in range(8) if enabled >> n & 1))
        if IEEE_APP_TABLE in ieee:
            entries = netlink.attributes(ieee[IEEE_APP_TABLE])
            apps = [APP.unpack(value) for _, value in entries if len(value) == APP.size]
            rules = sorted((dscp, to) for selector, to, dscp in apps if selector == SELECTOR_DSCP)
            netdev = replace(netdev, dscp_rules=tuple(DscpRule(*rule) for rule in rules))
    return netdev
