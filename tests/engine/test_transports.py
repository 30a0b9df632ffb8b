"""The corners of the InfiniBand transport, the CM, TCP and iWARP."""

import struct

import pytest

from fixtures import damage, rpc
from fixtures.dialogue import (
    CLIENT,
    MS,
    NAK,
    REP,
    SECOND,
    SERVER,
    Infiniband,
    Iwarp,
    Roce,
    Tcp,
    Wire,
)
from fixtures.forms import fragmented, udp
from fixtures.rpc import header, opaque, u32
from tests import tshark
from tests.support import analyse


def states(result):
    return [(call["operation"], call["state"], call["connection"]) for call in result.calls]


def test_psns_wrap_inside_a_message():
    link = Roce(psns=(0xFFFFFE, 0xFFFFFD)).connect()
    link.send(CLIENT, header(1) + rpc.write_call(1, 3000) + bytes(3000))
    link.send(SERVER, header(1) + rpc.write_reply(1, 3000))
    link.send(
        CLIENT, header(2, reads=[(len(rpc.write_call(2, 0)), 5, 8192, 0)]) + rpc.write_call(2, 8192)
    )
    link.read(SERVER, 5, 0, bytes(8192))
    link.send(SERVER, header(2) + rpc.write_reply(2, 8192))
    assert {"16777215", "0"} <= set(tshark.column(link.frames, "infiniband.bth.psn"))
    result = analyse(link.frames)
    assert [(c["data_bytes"], c["missing_bytes"]) for c in result.calls] == [(3000, 0), (8192, 0)]
    assert (result.codes, result.connections[0]["resends"]) == ([], 0)


def test_the_cm_gives_addresses_port_and_queue_pairs():
    link = Infiniband(mtu=4096, port=4420).connect()
    names = ("serviceid.dport", "localqpn", "pppmtu", "ip_cm.sip4", "ip_cm.dip4")
    (theirs,) = tshark.fields(
        link.frames, *(f"infiniband.cm.req.{name}" for name in names), where="infiniband.cm.req"
    )
    assert theirs == ["0x1144", "0x000011", "0x05", "192.0.2.1", "192.0.2.2"]
    (ours,) = analyse(link.frames).connections
    keys = ("port", "client_qpn", "mtu", "client", "server", "server_qpn", "state", "service_id")
    assert [ours[key] for key in keys] == [
        4420,
        17,
        4096,
        "192.0.2.1",
        "192.0.2.2",
        33,
        "established",
        "0x0000000001061144",
    ]


@pytest.mark.parametrize("kept", [(1, 2), (0, 2), (0,), (1,), (2,)])
def test_part_of_a_handshake_is_enough(kept):
    link = Roce().connect()
    rpc.exchange(link, 1, 2)
    result = analyse([link.frames[n] for n in kept] + link.frames[3:])
    assert states(result) == [("GETATTR", "answered", 1)] * 2
    assert [(c["client_qpn"], c["server_qpn"], c["state"]) for c in result.connections] == [
        (17, 33, "established")
    ]


@pytest.mark.parametrize("handshake", [True, False])
def test_a_reused_qp_number_is_a_new_connection(handshake):
    wire = Wire()
    for psns in ((1000, 2000), (9_000_000, 5_000_000)):
        rpc.exchange(Roce(wire, psns=psns).connect(), 1, 2)
    result = analyse(wire.frames if handshake else damage.without_handshake(wire.frames))
    assert [connection for _, _, connection in states(result)] == [1, 1, 2, 2]
    assert [(c["state"], c["resends"]) for c in result.connections] == [
        ("closed", 0),
        ("established", 0),
    ]


def test_queue_pairs_with_the_same_psns_are_paired_by_xid():
    wire = Wire()
    links = [Roce(wire, qpns=(10 + n, 90 - n), psns=(0, 0)) for n in range(4)]
    for n, link in enumerate(links):
        rpc.ask(link, 100 + n, ack=False)
    for link in reversed(links):
        link.ack(SERVER)
    for n, link in enumerate(links):
        rpc.answer(link, 100 + n)
    result = analyse(wire.frames)
    assert sorted((c["client_qpn"], c["server_qpn"]) for c in result.connections) == [
        link.qpns for link in links
    ]
    assert {call["state"] for call in result.calls} == {"answered"}


def test_an_ambiguous_echo_pairs_nothing():
    wire = Wire()
    links = [Roce(wire, qpns=(10 + n, 90 - n), psns=(0, 0)) for n in range(2)]
    for link in links:
        link.write(CLIENT, 1, 0, b"data", ack=False)
    for link in links:
        link.ack(SERVER)
    assert all(None in (c["client_qpn"], c["server_qpn"]) for c in analyse(wire.frames).connections)


def test_queue_pairs_are_paired_by_key_when_no_ack_is_captured():
    link = Roce()
    link.send(CLIENT, header(1, writes=[[(5, 8, 0)]]) + rpc.read_call(1, 8), ack=False)
    link.write(SERVER, 5, 0, bytes(8), ack=False)
    assert [(c["client_qpn"], c["server_qpn"]) for c in analyse(link.frames).connections] == [
        (17, 33)
    ]


def test_a_reply_long_after_the_capture_began_still_finds_its_call():
    link = Roce()
    rpc.ask(link, 1, ack=False)
    link.wire.wait(SECOND // 2)
    link.wire.ping(1, 2)
    rpc.answer(link, 1)
    assert states(analyse(link.frames)) == [("GETATTR", "answered", 1)]


def test_immediate_data_atomics_and_cnps_leave_the_stream_in_step():
    link = Roce().connect()
    link.packet(CLIENT, 0x05, 1000, b"IMMD", header(1) + rpc.getattr_call(1))
    link.packet(CLIENT, 0x14, 1001, struct.pack(">QIQQ", 64, 5, 1, 0))
    link.packet(SERVER, 0x12, 1001, bytes(12))
    link.packet(SERVER, 0x81, 0, bytes(16))
    link.psns[CLIENT] = 1002
    rpc.answer(link, 1)
    assert tshark.column(link.frames, "infiniband.atomiceth.swapdt") == ["1"]
    result = analyse(link.frames)
    assert states(result) == [("GETATTR", "answered", 1)]
    assert (result.connections[0]["atomics"], result.connections[0]["cnps"], result.codes) == (
        1,
        1,
        [],
    )


def test_uc_and_ud_are_counted_without_any_claim():
    link = Roce()
    for psn, opcode in enumerate((0x20, 0x21, 0x22, 0x24)):
        link.packet(CLIENT, opcode, psn, b"", bytes(1024))
    for side in (CLIENT, SERVER):
        link.packet(side, 0x64, 0, struct.pack(">II", 1, 70 + side), b"ping", qpn=71 - side)
    result = analyse(link.frames)
    assert [(c["transport"], c["packets"], c["sends"]) for c in result.connections] == [
        ("UC", 4, 2),
        ("UD", 2, 2),
    ]
    assert result.codes == ["capture-midstream"]


@pytest.mark.parametrize("seen", [True, False])
def test_a_quick_resend_after_a_nak_is_no_copy(seen):
    """InfiniBand has no IP identification, so the two sendings are the same to the bit."""
    link = Infiniband().connect()
    message = header(1) + rpc.write_call(1, 3000) + bytes(3000)
    first = link.send(CLIENT, message, ack=False)
    link.ack(SERVER, 1001, NAK)
    for frame in link.wire.frames[first : first + 3]:
        link.wire.put(frame.data)
    if not seen:
        del link.wire.frames[first]
    link.ack(SERVER)
    link.send(SERVER, header(1) + rpc.write_reply(1, 3000))
    result = analyse(link.frames)
    assert (result.codes, result.connections[0]["resends"]) == (["packet-loss"], 3)
    assert result.findings[0]["details"]["after" if seen else "before"] == 1
    assert [(c["sends"], c["data_bytes"], c["missing_bytes"]) for c in result.calls] == [
        (1, 3000, 0)
    ]


def test_a_call_exists_from_its_first_packet():
    link = Roce().connect(b"\xf6\xab\x0e\x18\x01\x01\x03\x03")
    first = link.send(CLIENT, header(1) + rpc.write_call(1, 3000) + bytes(3000))
    (call,) = analyse(link.frames[:first]).calls
    assert (call["operation"], call["state"], call["data_bytes"]) == ("WRITE", "pending", 3000)


@pytest.mark.parametrize("fabric", [Roce, Iwarp])
def test_a_call_is_abandoned_when_its_connection_ends(fabric):
    link = fabric().connect()
    rpc.ask(link, 1)
    link.disconnect()
    assert states(analyse(link.frames)) == [("GETATTR", "abandoned", 1)]


def test_the_same_xid_on_parallel_connections_is_two_calls():
    wire = Wire()
    links = [Roce(wire, qpns=(n, n + 1)).connect() for n in (10, 20)]
    for step in (rpc.ask, rpc.answer):
        for link in links:
            step(link, 1)
    assert [(c["sends"], c["state"]) for c in analyse(wire.frames).calls] == [(1, "answered")] * 2


def test_data_may_overtake_the_handshake():
    link = Roce().connect()
    rpc.exchange(link, 1)
    request, reply, ready, call, *rest = link.frames
    assert reply.data[78:80] == struct.pack(">H", REP)
    for order in ([request, call, reply, ready], [call, reply, request, ready]):
        assert states(analyse(order + rest)) == [("GETATTR", "answered", 1)]


@pytest.mark.parametrize("markers", [False, True])
def test_iwarp_on_any_port_finds_its_framing_from_any_frame(markers):
    link = Iwarp(port=40000, markers=markers).connect()
    starts = {}
    for xid in range(2, 8):
        starts[xid] = link.send(
            CLIENT, header(xid, writes=[[(xid, 2500, 0)]]) + rpc.read_call(xid, 2500)
        )
        link.write(SERVER, xid, 0, bytes(2500))
        link.send(SERVER, header(xid, writes=[[(xid, 2500, 0)]]) + rpc.read_reply(xid, 2500))
    for skipped in range(starts[7]):
        calls = [c for c in analyse(link.frames[skipped:]).calls if c["state"] == "answered"]
        assert [(c["data_bytes"], c["missing_bytes"]) for c in calls] == [(2500, 0)] * sum(
            s > skipped for s in starts.values()
        )


def test_records_may_be_split_joined_and_fragmented():
    link = Tcp(mss=7).open()
    first, second = rpc.getattr_call(1), rpc.getattr_call(2)
    link.mss = 1448
    link.stream(CLIENT, u32(0x8000_0000 | len(first)) + first + u32(40) + second[:40])
    link.mss = 7
    link.record(CLIENT, second[40:])
    link.record(SERVER, rpc.getattr_reply(2))
    link.record(SERVER, rpc.getattr_reply(1, 70))
    assert [(c["id"], c["status"]) for c in analyse(link.frames).calls] == [
        ("0x00000001", "NFS3ERR_STALE"),
        ("0x00000002", "NFS3_OK"),
    ]


@pytest.mark.parametrize("seen", [True, False])
def test_a_tcp_retransmission_fills_its_hole(seen):
    link = Tcp().open()
    start = link.sequences[CLIENT]
    first = link.record(CLIENT, rpc.write_call(1, 5000) + bytes(5000))
    end, link.sequences[CLIENT] = link.sequences[CLIENT], start + 1448
    for _ in range(3):
        link.segment(SERVER, 0x10)
    link.wire.wait(200 * MS)
    link.wire.put(link.frames[first].data)
    link.sequences[CLIENT] = end
    link.record(SERVER, rpc.write_reply(1, 5000))
    if not seen:
        del link.frames[first]
    result = analyse(link.frames)
    (call,) = result.calls
    assert (call["status"], call["missing_bytes"], result.connections[0]["resends"]) == (
        "NFS3_OK",
        0,
        1,
    )
    assert call["phases_ns"]["recovery"] >= 200 * MS
    assert result.codes == ["packet-loss", "no-rdma-traffic"]


def test_a_tcp_segment_without_its_last_fragment_is_a_gap_and_hides_no_later_call():
    link = Tcp().open()
    link.record(CLIENT, rpc.write_call(1, 1000) + bytes(1000))
    link.frames[:] = fragmented(link.frames)[:-1]
    link.wire.wait(200 * MS)
    link.record(SERVER, rpc.write_reply(1, 1000))
    link.record(CLIENT, rpc.getattr_call(2))
    link.record(SERVER, rpc.getattr_reply(2))
    result = analyse(link.frames)
    assert [call["operation"] for call in result.calls] == ["WRITE", "GETATTR"]
    assert (result.connections[0]["resends"], result.alarms) == (0, [])


def test_rpc_over_udp_with_a_retransmission():
    wire = Wire()
    for _ in range(2):
        wire.ip(1, 2, 17, udp(900, 2049, rpc.getattr_call(1)))
        wire.wait(100 * MS)
    wire.ip(2, 1, 17, udp(2049, 900, rpc.getattr_reply(1)))
    assert [(c["fabric"], c["sends"], c["status"]) for c in analyse(wire.frames).calls] == [
        ("udp", 2, "NFS3_OK")
    ]


@pytest.mark.parametrize(
    ("program", "version", "procedure", "verdict"),
    [
        (100000, 2, 5, "healthy"),  # CALLIT
        (100000, 3, 5, "healthy"),
        (100021, 4, 14, "healthy"),  # UNLOCK_RES
        (100000, 2, 4, "unknown"),  # DUMP, which is always answered
    ],
)
def test_udp_calls_that_need_no_reply_leave_no_doubt(program, version, procedure, verdict):
    link = Roce().connect()
    arguments = {4: b"", 5: u32(100004, 2, 0, 0), 14: opaque(b"c") + u32(0)}[procedure]
    for xid in range(1, 5):
        link.wire.ip(1, 2, 17, udp(700, 111, rpc.call(xid, procedure, arguments, program, version)))
        link.wire.wait(3 * SECOND)
        rpc.exchange(link, xid)
    assert tshark.malformed(link.frames) == []
    assert analyse(link.frames).document["verdict"] == verdict


def test_gss_integrity_is_unwrapped_and_privacy_is_labelled():
    link = Tcp().open()
    arguments, results = opaque(rpc.DIRECTORY) + opaque(b"secret.txt"), u32(2, 0)
    link.record(
        CLIENT,
        rpc.call(1, rpc.LOOKUP, opaque(u32(9) + arguments) + opaque(bytes(28)), auth=rpc.gss(2)),
    )
    link.record(SERVER, rpc.reply(1, opaque(u32(9) + results) + opaque(bytes(28))))
    link.record(CLIENT, rpc.call(2, rpc.LOOKUP, opaque(b"\xa5" * 80), auth=rpc.gss(3)))
    link.record(SERVER, rpc.reply(2, opaque(b"\x5a" * 60)))
    assert tshark.column(link.frames, "nfs.name") == ["secret.txt"]
    seen = [
        (c["operation"], c["file"], c["status"], c["encrypted"], c["problems"])
        for c in analyse(link.frames).calls
    ]
    assert seen == [
        ("LOOKUP", "secret.txt", "NFS3ERR_NOENT", False, []),
        ("LOOKUP", None, None, True, []),
    ]


@pytest.mark.parametrize("skipped", [0, 5])
def test_tls_is_labelled_as_encrypted(skipped):
    link = Tcp().open()
    link.record(CLIENT, rpc.call(1, 0, version=4, auth=(u32(7, 0), rpc.NO_AUTH)))
    link.record(SERVER, u32(1, 1, 0, 0) + opaque(b"STARTTLS") + u32(0))
    for side in (CLIENT, SERVER):
        link.stream(side, b"\x17\x03\x03\x00\x40" + b"\xa5" * 64)
    result = analyse(link.frames[skipped:])
    assert [connection["encrypted"] for connection in result.connections] == [True]
    assert len(result.calls) == (0 if skipped else 1) and result.alarms == []


@pytest.mark.parametrize(("syndrome", "naks"), [(NAK, 1), (0x40, 0), (0x80, 0)])
def test_an_acknowledgement_of_a_reserved_kind_is_no_nak(syndrome, naks):
    link = Roce().connect()
    link.send(CLIENT, header(1) + rpc.getattr_call(1), ack=False)
    link.ack(SERVER, syndrome=syndrome)
    assert analyse(link.frames).connections[0]["naks"] == naks
