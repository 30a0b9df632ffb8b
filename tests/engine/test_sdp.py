"""SDP sockets: bytes, credits, zero-copy and the close."""

import struct

import pytest

from fixtures import damage
from fixtures.dialogue import SECOND
from fixtures.fabric import A, B, Subnet, bsdh, hello, hello_ack, scenario, scenario_truth
from tests import tshark
from tests.support import analyse

SERVICE = 0x1_0000 + 5001
DATA, SINK_AVAIL, RDMA_WR_COMPL, ABORT_CONN = 0xFF, 0xFD, 0x05, 0x03


def socket(client=A, server=B):
    subnet = Subnet().request(client, server, SERVICE, hello(client, server))
    return subnet.accept(client, server, hello_ack(buffers=5))


@pytest.mark.parametrize(
    "change",
    [
        list,
        damage.doubled,
        damage.without_handshake,
        lambda frames: damage.snapped(frames, 128),
        lambda frames: frames[:35] + frames[36:],  # without the RdmaRdCompl
        lambda frames: frames[:17] + frames[35:],  # without the RDMA Read
    ],
)
def test_bytes_each_way(change):
    (true,) = scenario_truth("sdp-healthy")["connections"]
    (found,) = analyse(change(scenario("sdp-healthy"))).connections
    assert found["protocol"] == "sdp"
    assert [found[key] for key in ("bytes_to_server", "bytes_to_client")] == [
        true["bytes_to_server"],
        true["bytes_to_client"],
    ]
    client = found["sdp"]["client"]
    assert client["advertised_bytes"] == true["zero_copy"]["advertised"]
    assert client["zero_copy_bytes"] == true["zero_copy"]["read"]


def test_credits_and_a_message_that_the_capture_lacks():
    subnet, psn = socket(), 0
    for sequence in (1, 2, 3):
        psn = subnet.send(A, B, psn, bsdh(DATA, sequence, 0, bytes(100)))
    subnet.send(B, A, 0, bsdh(ABORT_CONN, 1, 3))
    assert tshark.column(subnet.frames, "infiniband_sdp.bsdh.bufs")[:2] == ["8", "5"]
    assert tshark.column(subnet.frames, "infiniband_sdp.bsdh.mseq")[3:] == [
        f"{n:#010x}" for n in (1, 2, 3, 1)
    ]
    ends = analyse(subnet.frames).connections[0]["sdp"]
    assert (ends["client"]["fewest_credits"], ends["client"]["messages"]) == (5 - 3, {"Data": 3})
    assert (ends["server"]["version"], ends["server"]["messages"]) == ("2.2", {"AbortConn": 1})
    del subnet.frames[5]
    (found,) = analyse(subnet.frames).connections
    assert (found["bytes_to_server"], found["sdp"]["client"]["missing_messages"]) == (200, 1)


def test_zero_copy_by_rdma_write():
    subnet = socket()
    subnet.send(B, A, 0, bsdh(SINK_AVAIL, 1, 0, struct.pack(">I16x", 9000)))
    subnet.send(A, B, 0, bsdh(RDMA_WR_COMPL, 1, 1, struct.pack(">I", 7000)))
    (found,) = analyse(subnet.frames).connections
    assert (found["bytes_to_server"], found["bytes_to_client"]) == (7000, 0)


def test_hello_with_ipv6_addresses():
    subnet = socket(A.but(ip="2001:db8::1"), B.but(ip="2001:db8::2"))
    assert tshark.column(subnet.frames, "infiniband_sdp.hh.dst_ip")[0] == "2001:db8::2"
    (found,) = analyse(subnet.frames).connections
    assert (found["server"], found["port"], found["client_port"]) == ("2001:db8::2", 5001, 40000)


def test_a_rejection_with_no_tcp_to_compare_does_not_say_tcp_only():
    result = analyse(Subnet().request(A, B, SERVICE, hello(A, B)).reject(B, A, 8).frames)
    finding = result.finding("connect-refused")
    assert "TCP only" not in finding["summary"]
    assert "libsdp.conf" in finding["next_check"]
    assert "TCP only" in analyse(scenario("sdp-refused")).finding("connect-refused")["summary"]


def test_tcp_long_after_a_rejection_is_no_fallback():
    frames = scenario("sdp-fallback")
    result = analyse(frames[:10] + damage.shifted(frames[10:], 30 * SECOND))
    assert [alarm["code"] for alarm in result.alarms] == ["connect-refused"]


@pytest.mark.parametrize(("sends", "codes"), [(1, []), (3, ["connect-unanswered"])])
def test_an_unanswered_hello(sends, codes):
    subnet = Subnet()
    for _ in range(sends):
        subnet.request(A, B, SERVICE, hello(A, B)).wait(4 * SECOND)
    assert [alarm["code"] for alarm in analyse(subnet.frames).alarms] == codes
