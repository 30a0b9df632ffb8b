"""Each code of the Fabric family: what raises it, and what nearly does."""

import struct

import pytest

from fixtures.dialogue import MS, SECOND, Roce
from fixtures.fabric import SM, A, B, C, Subnet, ethernet_arp, icmp, on_netdev, packed
from fixtures.forms import IPV4
from tests import tshark
from tests.support import analyse

CONNECTED_A, CONNECTED_B = A.but(connected=True), B.but(connected=True)
MOVED_B, RESTARTED_B = B.but(lid=200), B.but(qpn=0x99)
TWIN = C.but(ip=B.ip)
LIMITED_A, LIMITED_C = A.but(pkey=0x7FFF), C.but(pkey=0x7FFF)


def up(a=A, b=B):
    return Subnet().join(a).reach(a, b)


def too_big(subnet):
    subnet.ipoib(B, A, IPV4, icmp(B, A, 3, 4, icmp(A, B, 8)))
    return subnet


def oversized(answered):
    subnet = up(CONNECTED_A)
    for _ in range(3):
        subnet.wait(SECOND).ipoib(A, B, IPV4, icmp(A, B, 8, body=bytes(7000)))
        if answered:
            subnet.ipoib(B, A, IPV4, icmp(B, A, 0))
    subnet.frames = on_netdev(subnet.frames, 113)
    return subnet


def refused_connected_mode():
    subnet = up(CONNECTED_A, CONNECTED_B).request(A, B, 1 << 60 | B.qpn)
    return subnet.reject(B, A, 8).ping(A, B)


def handover():
    subnet = up()
    subnet.manager = SM.but(lid=2)
    return subnet.reach(A, C)


def bad_qkey(subnet):
    details = struct.pack(">2xHHI8x", C.lid, A.lid, 0x1234) + packed(C.gid) + packed(A.gid)
    return subnet.trap(A, 258, details)


def roce(requests=0, repliers=()):
    link = Roce()
    ethernet_arp(link.wire, 1, 1, 2)
    ethernet_arp(link.wire, 2, 2, 1)
    for mac in repliers:
        ethernet_arp(link.wire, 2, 2, 1, mac)
    link.connect()
    for _ in range(requests):
        link.wire.wait(SECOND)
        ethernet_arp(link.wire, 1, 1, 3)
    return link


FAULTS = {
    "address-unanswered": {
        "three requests": lambda: up().ask(A, C, 3),
        "answered late": lambda: up().ask(A, C, 5).tell(C, A),
        "three probes": lambda: up().ask(A, B, 3, unicast=True),
        "on RoCE": lambda: roce(requests=3),
    },
    "duplicate-address": {
        "two replies": lambda: Subnet().ask(A, B).tell(B, A).tell(TWIN, A),
        "to and fro": lambda: up().ask(B, B).ask(TWIN, TWIN).wait(SECOND).ask(B, B),
        "on RoCE": lambda: roce(repliers=[9]),
    },
    "stale-path": {
        "old LID": lambda: up().ask(A, B).tell(MOVED_B, A).ping(A, B, 3, answered=False),
        "old QPN": lambda: up().ask(RESTARTED_B, B).ping(A, B, 3, answered=False),
        "mended by a query": lambda: (
            up().ping(A, B, 3, answered=False).path(A, MOVED_B).ping(A, MOVED_B)
        ),
    },
    "sa-unavailable": {
        "silent": lambda: up().path(A, C, status=None, sends=3),
        "new transactions": lambda: up().path(A, C, None).path(A, C, None).path(A, C, None),
        "stopped": lambda: up().path(A, C, status=0x000C),
        "slow": lambda: up().path(A, C, delay_ns=2 * SECOND),
        "busy": lambda: up().path(A, C, 1).path(A, C, 1).path(A, C, 1),
    },
    "no-path": {
        "no records": lambda: up().path(A, C, status=0x0300),
        "invalid GID": lambda: up().path(A, C, status=0x0500),
    },
    "join-failed": {"wrong rate": lambda: Subnet().join(A, status=0x0200)},
    "pkey-mismatch": {
        "both limited": lambda: up(LIMITED_A).ask(LIMITED_C, B).ask(LIMITED_A, C, 3),
        "other partition": lambda: up().ask(C.but(pkey=0x8001), A, 3),
        "other Q_Key": lambda: up().ask(C.but(qkey=7), B).ask(A, C, 3),
        "a trap alone": lambda: bad_qkey(up()),
    },
    "ipoib-mode-mismatch": {
        "too big": lambda: too_big(up(CONNECTED_A)),
        "large pings vanish": lambda: oversized(answered=False),
        "refused, then too big": lambda: too_big(refused_connected_mode()),
    },
    "fabric-changed": {
        "another LID answers": handover,
        "another GUID is master": lambda: up().sm_info(SM, A, 1).sm_info(C, A, 2),
        "buffer overruns": lambda: up().trap(A, 130, struct.pack(">2xHB", A.lid, 1)),
    },
}
NEAR_MISSES = {
    "two requests, then a reply": lambda: up().ask(A, C, 2).tell(C, A),
    "requests a minute apart": lambda: up().ask(A, C).wait(60 * SECOND).ask(A, C, 2),
    "another host's requests": lambda: up().ask(B, C, 5),
    "another host's requests, with no SA in sight": lambda: (
        Subnet().ping(A, B).ping(A, SM).ask(B, C, 5)
    ),
    "requests in a one-way capture": lambda: Subnet().ask(A, C, 3),
    "announcements": lambda: up().ask(A, A, 5),
    "two requests on RoCE": lambda: roce(requests=2),
    "one port replies twice": lambda: Subnet().ask(A, B).tell(B, A).tell(B, A),
    "a failover": lambda: up().ask(TWIN, TWIN, 3).path(A, TWIN).ping(A, TWIN, 2),
    "a new QPN, used at once": lambda: up().ask(RESTARTED_B, B).ping(A, RESTARTED_B, 3),
    "a new LID, looked up": lambda: up().wait(SECOND).reach(A, MOVED_B),
    "another LID of the same port": lambda: (
        Subnet()
        .ask(A, B)
        .tell(B, A)
        .path(A, B.but(lid=33))
        .ping(A, B.but(lid=33), 3, answered=False)
    ),
    "a firewall that drops pings": lambda: up().ping(A, B, 9, answered=False),
    "an answer that the sniffer missed": lambda: (
        up().path(A, C, status=None).wait(9 * SECOND).ping(A, B)
    ),
    "an answer after one retry": lambda: up().path(A, C, sends=2, delay_ns=50 * MS),
    "busy once": lambda: up().path(A, C, status=1).path(A, C),
    "a redirect": lambda: up().path(A, C, status=2),
    "a send-only join": lambda: up().join(A, "ff12:601b:ffff::2", 0x0200, state=4),
    "an old kernel's send-only join": lambda: up().join(A, "ff12:601b:ffff::2", 0x0600),
    "limited and full": lambda: up(LIMITED_A).ask(B, A).tell(LIMITED_A, B),
    "two limited members that never meet": lambda: up(LIMITED_A).ask(LIMITED_C, B, 3),
    "mixed modes alone": lambda: up(CONNECTED_A),
    "too big in one mode": lambda: too_big(up()),
    "large pings are answered": lambda: oversized(answered=True),
    "a standby manager": lambda: up().sm_info(SM, A, 1).sm_info(C, A, 2, state=2),
    "a port comes up": lambda: up().report(A, 64, C),
}


@pytest.mark.parametrize(
    ("code", "case"), [(code, case) for code in FAULTS for case in FAULTS[code]]
)
def test_raised(code, case):
    assert [alarm["code"] for alarm in analyse(FAULTS[code][case]().frames).alarms] == [code]


@pytest.mark.parametrize("case", NEAR_MISSES)
def test_near_miss(case):
    assert analyse(NEAR_MISSES[case]().frames).alarms == []


def test_tshark_reads_every_built_packet():
    builders = [*NEAR_MISSES.values(), *(b for cases in FAULTS.values() for b in cases.values())]
    frames = [frame for build in builders for frame in build().frames]
    for link_type in {frame.link_type for frame in frames}:
        same = [frame for frame in frames if frame.link_type == link_type]
        understood = tshark.column(
            same, "frame.number", "(arp or icmp or infiniband.mad) and not _ws.malformed"
        )
        assert len(understood) == len(same)


def test_an_unanswered_join_is_folded_under_the_silent_administrator():
    (alarm,) = analyse(Subnet().join(A, status=None, sends=4).frames).alarms
    assert alarm["code"] == "sa-unavailable"
    assert [each["code"] for each in alarm["consequences"]] == ["join-failed"]


def test_a_refused_ipoib_connect():
    (alarm,) = analyse(refused_connected_mode().frames).alarms
    assert (alarm["code"], alarm["side"]) == ("connect-refused", "server")


@pytest.mark.parametrize(("pause_ns", "codes"), [(MS, ["fabric-changed"]), (5 * SECOND, [])])
def test_hosts_that_join_together(pause_ns, codes):
    assert analyse(Subnet().join(A).join(B).wait(pause_ns).join(C).frames).codes == codes
