"""What real adapters and hosts do, and the lab's software does not."""

import pytest

from fixtures import adapters, damage, rpc, storage
from fixtures.capture import lab
from fixtures.dialogue import CLIENT, MS, SECOND, SERVER, Roce, Tcp, Wire
from fixtures.forms import IPV4, MACS, SPECTRUM_FORMS, each, ipv4, roce_v1, source_port, vlan
from rdmatop.history.frames import Frame
from rdmatop.protocols.registry import PROTOCOLS
from rdmatop.views.detail.packet import decode_frame, packet_layers, summary
from tests import tshark
from tests.rows import pick
from tests.support import PUBLIC, analyse


def other_traffic(frames):
    return analyse(frames).document["capture"]["other_traffic"]


def test_dc_is_named_and_nothing_after_its_bth_is_read():
    frames = adapters.dc_writes()
    assert other_traffic(frames) == {"DC RDMA Write Only": 3, "DC Acknowledge": 3}
    assert analyse(frames).document["verdict"] == "unknown"
    packet = decode_frame(Frame(1, frames[0].data, frames[0].length, 0, 1))
    assert summary(packet)[0] == "DC RDMA Write Only"
    assert [node.text.split()[0] for node in packet_layers(packet, PROTOCOLS)[-2:]] == [
        "BTH",
        "payload",
    ]


@pytest.mark.parametrize("form", SPECTRUM_FORMS)
@pytest.mark.parametrize("inner", [list, vlan, roce_v1])
def test_a_spectrum_mirror_gives_the_same_calls(form, inner):
    frames = inner(lab("nfs4.1-roce-callback"))
    assert analyse(SPECTRUM_FORMS[form](frames)).calls == analyse(frames).calls != []


def test_erspan_of_bare_ip_packets_gives_the_same_calls():
    frames = lab("nfs4.1-roce-callback")
    header = bytes.fromhex("100022eb00000000" + "200000010000000000000800")  # frame type 2
    mirrored = each(lambda data: MACS + IPV4 + ipv4(47, header + data[14:]))(frames)
    assert set(tshark.column(mirrored, "erspan.ft")) == {"2"}
    assert analyse(mirrored).calls == analyse(frames).calls != []


@pytest.mark.parametrize("port", [0x0800, 0x8915])
def test_a_spectrum_mirror_is_not_misread_for_a_source_port_like_an_ethertype(port):
    frames = source_port(lab("nfs4.1-roce-callback"), port)
    assert analyse(SPECTRUM_FORMS["spectrum"](frames)).calls == analyse(frames).calls != []


def test_a_spectrum_mirror_of_something_else_is_named():
    wire = Wire()
    wire.put(MACS + IPV4 + ipv4(47, b"\0\0\x89\x49" + bytes(90)))
    assert other_traffic(wire.frames) == {"NVIDIA Spectrum mirror of an unknown frame type": 1}


@pytest.mark.parametrize("side", [CLIENT, SERVER])
@pytest.mark.parametrize("garbage", [b"", b"\0"])
def test_a_keep_alive_is_not_a_missing_byte(side, garbage):
    frames = adapters.idle_tcp(side, garbage)
    assert tshark.column(frames, "frame.number", "tcp.analysis.keep_alive") == ["4", "6"]
    result = analyse(frames[3:])
    assert "capture-gap" not in result.codes
    assert [(c["gaps"], c["resends"]) for c in result.connections] == [(0, 0)]
    assert [call["state"] for call in result.calls] == ["answered"]


def test_one_byte_that_is_missing_after_data_is_a_gap():
    link = Tcp().open()
    adapters.tcp_getattr(link, 1)
    link.sequences[CLIENT] += 1
    link.segment(SERVER, 0x10)
    assert "1 B of TCP data" in analyse(link.frames).finding("capture-gap")["summary"]


def test_rpc_over_udp_is_counted_as_traffic():
    wire = Wire()
    adapters.udp_getattr(wire, 1)
    assert "only UDP port 2049 (2)" in analyse(wire.frames).finding("no-rdma-traffic")["summary"]


@pytest.mark.parametrize("handshake", [True, False])
def test_a_sniffer_that_stamps_the_hosts_own_packets_late_misleads_about_nothing(handshake):
    """Replies then come before their commands, all of which have one ID."""
    queue = storage.Nvme(Roce(port=4420)).open()
    begun = len(queue.link.frames)
    for lba in range(8):
        queue.write(2, lba, bytes(512), inline=True)
    before, frames = queue.link.frames[:begun], queue.link.frames[begun:]
    late = [f._replace(time_ns=f.time_ns + 65_000 * (damage.sender(f) == 1)) for f in frames]
    frames = before + sorted(late)
    result = analyse(frames if handshake else damage.without_handshake(frames))
    writes = [call for call in result.calls if call["operation"] == "WRITE"]
    assert [(call["lba"], call["status"]) for call in writes] == [(n, "SUCCESS") for n in range(8)]
    assert all(call["reply_frame"] < call["call_frame"] for call in writes)
    assert result.alarms == []


def late_ack(*reports, resends=1):
    """The server sends a reply again, and the client answers with these blocks, each counted from
    the reply's start in lengths of it."""
    link = Tcp().open()
    start = link.sequences[SERVER]
    adapters.tcp_getattr(link, 1)
    length = link.sequences[SERVER] - start
    for _ in range(resends):
        link.wire.wait(200 * MS)
        link.sequences[SERVER] = start
        link.record(SERVER, rpc.getattr_reply(1))
    for blocks in reports:
        adapters.sack(link, CLIENT, *[(start + a * length, start + b * length) for a, b in blocks])
    link.segment(CLIENT, 0x10)
    return link.frames


def test_a_resend_that_a_d_sack_shows_to_be_needless_is_no_loss():
    frames = late_ack([(0, 1)])
    assert len(tshark.column(frames, "tcp.options.sack.dsack_le")) == 1
    assert analyse(frames).alarms == []


@pytest.mark.parametrize(
    "frames",
    [late_ack(), late_ack([(2, 3)]), late_ack([(-2, -1)]), late_ack([(0, 1)], resends=2)],
    ids=["no report", "an ordinary SACK", "of other bytes", "of one resend in two"],
)
def test_any_other_tcp_resend_is_loss(frames):
    assert [alarm["code"] for alarm in analyse(frames).alarms] == ["packet-loss"]


@pytest.mark.parametrize("host", [1, 2])
@pytest.mark.parametrize("form", [list, damage.without_handshake])
def test_roce_v1_one_way_and_v2_the_other_works_and_is_said(host, form):
    frames = form(lab("nfs4.1-roce-callback"))
    result = analyse(adapters.two_roce_versions(frames, host))
    assert pick(result.calls, "id", "status") == pick(analyse(frames).calls, "id", "status")
    said = result.finding("roce-versions-differ")["summary"]
    assert f"192.0.2.{host} sends RoCEv1 and 192.0.2.{3 - host} RoCEv2" in said
    assert "it works" in said and result.alarms == []


def test_one_version_of_roce_both_ways_is_not_remarked_on():
    assert "roce-versions-differ" not in analyse(roce_v1(lab("nfs4.1-roce-callback"))).codes


@pytest.mark.parametrize(("sends", "codes"), [(1, []), (3, ["call-unanswered"])])
def test_a_splice_in_a_udp_capture_is_no_wait_but_a_call_that_is_repeated_waits(sends, codes):
    wire = Wire()
    adapters.udp_getattr(wire, 1)
    for _ in range(sends):
        wire.wait(SECOND)
        adapters.udp_getattr(wire, 2, answered=False)
    wire.wait(20 * SECOND)
    adapters.udp_getattr(wire, 9000)
    assert [alarm["code"] for alarm in analyse(wire.frames).alarms] == codes


FIELD = PUBLIC.parent / "field"


@pytest.mark.skipif(not FIELD.is_dir(), reason="needs the field captures")
@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("hardware-dc-writes", []),
        ("hardware-nvme-disconnect", ["peer-disconnected"]),
        ("hardware-nvme-reordered", []),
        ("hardware-two-roce-versions", []),
        ("needless-tcp-resend", []),
        ("udp-spliced", []),
        ("smb-oversized-send", ["protocol-violation"]),
    ],
)
def test_other_peoples_captures(name, codes):
    assert [alarm["code"] for alarm in analyse(FIELD / f"{name}.pcap.gz").alarms] == codes
