"""What the sniffer missed, however much that was, is never a host's or the network's fault."""

import struct

import pytest

from fixtures import rpc
from fixtures.dialogue import (
    CLIENT,
    MS,
    SECOND,
    SERVER,
    Infiniband,
    Iwarp,
    Roce,
    Tcp,
    nfs_private_data,
)
from tests import tshark
from tests.support import analyse

FIN, RST, PUSH, ACK = 0x11, 0x14, 0x18, 0x10
GIB = 1 << 30


def converse(link, xids):
    for xid in xids:
        if type(link) is Tcp:
            link.record(CLIENT, rpc.getattr_call(xid))
            link.record(SERVER, rpc.getattr_reply(xid))
        else:
            rpc.exchange(link, xid)
        link.wire.wait(20 * MS)


def opened(kind):
    return Tcp().open() if kind is Tcp else kind().connect(nfs_private_data())


def answered(result):
    return [int(call["id"], 16) for call in result.calls if call["state"] == "answered"]


@pytest.mark.parametrize("kind", [Roce, Infiniband, Iwarp])
@pytest.mark.parametrize("server_ns", [0, 2 * SECOND])
def test_the_data_of_a_missed_call_breaks_no_rule(kind, server_ns):
    link = opened(kind)
    rpc.exchange(link, 1)
    header, before = rpc.header(2, writes=[[(0x77, 4096, 0x1000)]]), len(link.frames)
    link.send(CLIENT, header + rpc.read_call(2, 4096))
    del link.wire.frames[before:]
    link.write(SERVER, 0x77, 0x1000, bytes(4096))
    link.wire.wait(server_ns)
    link.send(SERVER, header + rpc.read_reply(2, 4096))
    link.wire.wait(SECOND)
    rpc.exchange(link, 3)
    assert analyse(link.frames).codes == ["capture-gap"]


@pytest.mark.parametrize("kind", [Tcp, Iwarp])
@pytest.mark.parametrize("side", [CLIENT, SERVER])
@pytest.mark.parametrize("gibibytes", [0.5, 1.5, 2.5, 3.75])
def test_tcp_goes_on_after_a_gap_of_gigabytes(kind, side, gibibytes):
    link = opened(kind)
    converse(link, range(1, 10))
    link.sequences[side] += int(gibibytes * GIB)
    link.sequences[1 - side] += 1 << 20
    converse(link, range(10, 100))
    result = analyse(link.frames)
    assert answered(result) == list(range(1, 100))
    assert [code for code in result.codes if code != "no-rdma-traffic"] == ["capture-gap"]
    assert result.facts.gap_bytes.count == gibibytes * GIB + (1 << 20)


@pytest.mark.parametrize("flags", [FIN, RST])
@pytest.mark.parametrize("later", [50_000_000, 3 * GIB])
def test_tcp_ports_are_used_again_and_the_handshake_is_missed(flags, later):
    link = opened(Tcp)
    converse(link, range(1, 10))
    link.segment(CLIENT, flags)
    link.segment(SERVER, flags)
    link.wire.wait(3 * SECOND)
    link.sequences = [each + later for each in link.sequences]
    converse(link, range(10, 50))
    result = analyse(link.frames)
    assert answered(result) == list(range(1, 50))
    assert [each["state"] for each in result.connections] == ["closed", "established"]


def test_long_runs_of_missed_psns_are_no_reconnects():
    link = opened(Roce)
    for first in range(100, 600, 100):
        converse(link, range(first, first + 20))
        rpc.ask(link, first + 20)
        link.wire.wait(300 * MS)
        link.psns[SERVER] += 70_000
        link.psns[CLIENT] += 300
    converse(link, range(1000, 1200))
    result = analyse(link.frames)
    assert [code for code in result.codes if not code.startswith("capture-")] == []
    assert "65,536 missed packets in a row" in result.finding("capture-limit")["summary"]
    assert {call["state"] for call in result.calls} <= {"answered", "pending", "reply-only"}
    assert all(result.by_id[f"{xid:#010x}"]["outcome_unknown"] for xid in range(120, 620, 100))


def on_ipv6(frame):
    data = frame.data
    addresses = b"".join(b"\xfd" + bytes(11) + data[at : at + 4] for at in (26, 30))
    header = struct.pack(">HIHBB", 0x86DD, 6 << 28, len(data) - 34, 6, 64) + addresses
    return frame.holding(data[:12] + header + data[34:])


def test_a_fast_retransmission_on_ipv6_is_no_copy():
    link = opened(Iwarp)
    rpc.exchange(link, 1)
    start, first = link.sequences[CLIENT], rpc.ask(link, 2)
    lost = link.frames[first - 1].data[54:]
    for xid in (3, 4, 5):
        rpc.ask(link, xid)
        end, link.sequences[CLIENT] = link.sequences[CLIENT], start
        link.segment(SERVER, ACK)
        link.sequences[CLIENT] = end
    link.sequences[CLIENT] = start
    link.segment(CLIENT, PUSH, lost)
    link.sequences[CLIENT] = end
    for xid in (2, 3, 4, 5):
        rpc.answer(link, xid)
    frames = list(map(on_ipv6, link.frames))
    assert tshark.column(frames, "tcp.analysis.retransmission").count("1") == 1
    assert analyse(frames).codes == ["packet-loss"]
