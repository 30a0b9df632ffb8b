"""Secrets in the places where a capture seldom has them."""

import struct
import subprocess
from ipaddress import ip_address

import pytest

from fixtures import rpc, storage
from fixtures.dialogue import CLIENT, SERVER, Iwarp, Roce, Tcp, Wire
from fixtures.forms import udp
from fixtures.rpc import opaque, u32, u64
from rdmatop.model import aliases
from rdmatop.model.aliases import Aliases
from tests import tshark
from tests.anonymise.rig import anonymised, assert_same_story, copied_bytes
from tests.collectors.rigs import program
from tests.support import analyse

SECRET = b"SECRETSECRETSECRET"
LOOKUP, SETCLIENTID = 3, 35


def assert_hidden(frames, folder):
    assert b"SECR" in b"".join(frame.data for frame in frames)
    original, copy = anonymised(frames, folder)
    assert_same_story(original, copy)
    assert not any(SECRET[at : at + 4] in copy.read_bytes() for at in range(6))
    return copy


@pytest.mark.parametrize("fabric", [Roce, Iwarp])
def test_a_private_protocol_and_its_handshake(fabric, tmp_path):
    link = fabric(port=12345).connect(SECRET)
    for size in (16, 64, 76, 5000):
        link.send(CLIENT, (SECRET * 300)[:size])
        link.write(SERVER, 7, 0, SECRET * 100)
    assert_hidden(link.frames, tmp_path)


def test_other_traffic(tmp_path):
    wire = Wire()
    wire.ip(1, 2, 17, udp(53, 53, SECRET))
    wire.ip(1, 2, 132, SECRET)
    wire.ip(1, 2, 1, b"\x08" + bytes(7) + SECRET)
    wire.put(bytes(12) + b"\x88\xb5" + SECRET)
    wire.put(bytes(12) + b"\x88\xcc" + struct.pack(">H", 5 << 9 | len(SECRET)) + SECRET + bytes(2))
    Tcp(wire, port=80).open().stream(CLIENT, SECRET * 200)
    assert_hidden(wire.frames, tmp_path)


def test_what_is_no_roce_does_not_become_it(tmp_path):
    wire = Wire()
    wire.ip(1, 2, 17, udp(53, 4791, SECRET * 2))
    assert analyse(assert_hidden(wire.frames, tmp_path)).connections == []


def test_what_is_no_record_mark_does_not_become_one(tmp_path):
    link = Tcp().open()
    for xid in (1, 2):
        link.record(CLIENT, rpc.getattr_call(xid))
        link.record(SERVER, rpc.getattr_reply(xid))
        link.stream(CLIENT, SECRET)
    assert len(analyse(assert_hidden(link.frames, tmp_path)).calls) == 2


def test_an_icmp_error_quotes_the_aliases(tmp_path):
    wire = Wire()
    wire.ip(1, 2, 17, udp(53, 53, SECRET))
    wire.ip(2, 1, 1, b"\x03\x03" + bytes(6) + wire.frames[0].data[14:])
    (first,), (error,) = tshark.fields(assert_hidden(wire.frames, tmp_path), "ip.src")
    assert error.split(",")[1] == first != error.split(",")[0]


@pytest.mark.parametrize("mss", [7, 31, 1448])
def test_a_name_split_over_segments_gets_its_one_alias(mss, tmp_path):
    link = Tcp(mss=1448).open()
    for xid in (1, 2):
        link.record(CLIENT, rpc.call(xid, LOOKUP, opaque(rpc.DIRECTORY) + opaque(SECRET)))
        link.record(SERVER, rpc.reply(xid, u32(2, 0)))
        link.mss = mss
    first, second = (call["file"] for call in analyse(assert_hidden(link.frames, tmp_path)).calls)
    assert first == second and len(first) == len(SECRET)


@pytest.mark.parametrize("markers", [False, True])
def test_fpdus_have_good_crcs(markers, tmp_path):
    link = Iwarp(markers=markers).connect()
    for xid in range(1, 5):
        rpc.lookup(link, xid, SECRET * 14)
    copy = assert_hidden(link.frames, tmp_path)
    command = [program("tshark"), "-nVr", copy]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert text.count("Good CRC32") >= 8 and "Bad CRC32" not in text


@pytest.mark.parametrize(
    "message",
    [
        rpc.header(1) + rpc.call(1, LOOKUP, SECRET * 2),  # text where a length belongs
        rpc.header(1) + rpc.call(1, 6, opaque(rpc.HANDLE) + SECRET + bytes(2)),  # read as numbers
        rpc.header(1) + rpc.call(1, 1, SECRET + bytes(2), program=200000),
        rpc.header(1) + rpc.compound(1, [u32(24), SECRET + bytes(2)]),
        rpc.header(1) + rpc.compound(1, [u32(5) + SECRET * 2]),
        rpc.header(1) + u32(1, 0) + SECRET * 2,
        rpc.header(1) + rpc.call(1, 0, auth=(u32(3) + opaque(SECRET), u32(3) + opaque(SECRET))),
        rpc.header(1) + rpc.call(1, 0, auth=(u32(1) + opaque(SECRET * 2), rpc.NO_AUTH)),
        u32(1, 1, 32, 0, 1) + SECRET * 2,
        u32(1) + SECRET * 2,
    ],
    ids=range(10),
)
def test_a_message_that_makes_no_sense(message, tmp_path):
    link = Roce().connect()
    rpc.exchange(link, 7)
    link.send(CLIENT, message)
    _, copy = anonymised(link.frames, tmp_path)
    assert not any(SECRET[at : at + 4] in copy.read_bytes() for at in range(6))
    assert analyse(copy).codes == analyse(link.frames).codes


def test_a_callback_address_is_the_alias_of_its_host(tmp_path):
    link = Roce().connect()
    (address,) = set(tshark.column(link.frames[:1], "ip.src"))
    where = opaque(b"tcp") + opaque(f"{address}.3.232".encode())
    owner = u64(1) + opaque(SECRET + address.encode())
    link.send(
        CLIENT,
        rpc.header(1) + rpc.compound(1, [u32(SETCLIENTID) + owner + u32(1) + where + u32(1)], 0),
    )
    copy = assert_hidden(link.frames, tmp_path)
    ((source, universal),) = tshark.fields(copy, "ip.src", "nfs.r_addr", where="nfs.r_addr")
    host, high, low = universal.rsplit(".", 2)
    assert (host, int(high), int(low)) == (source, 3, 232) and source != address


@pytest.mark.parametrize("tour", [storage.nvme_tour, storage.iser_tour])
def test_qualified_names(tour, tmp_path):
    frames = tour(Roce())
    assert b"org.example" in b"".join(frame.data for frame in frames)
    assert b"example" not in copied_bytes(frames, tmp_path)


@pytest.mark.parametrize(
    "portal", ["203.0.113.77:3260,1", "[2001:db8:77::5]:3260,1", "filer.example.org:3260", "1.2.3"]
)
def test_the_portals_that_discovery_lists(portal, tmp_path):
    each, listed = storage.Iser(Roce(port=3260)).open(), f"TargetAddress={portal}\0".encode()
    each.request(0x04, 0x80, 1, 0xFFFFFFFF, data=b"SendTargets=All\0")
    each.response(0x24, 1, word=0xFFFFFFFF, data=listed)
    original, copy = anonymised(each.link.frames, tmp_path)
    assert_same_story(original, copy)
    (pair,) = tshark.column(copy.read_bytes(), "iscsi.keyvalue", "iscsi.opcode == 0x24")
    key, _, shown = pair.partition("=")
    host, _, port = shown.rpartition(":")
    assert key == "TargetAddress" and len(shown) == len(portal) and portal[:12] not in shown
    if portal.endswith(",1"):
        assert ip_address(host.strip("[]")) and port.lstrip("0") == "3260,1"


def test_aliases_say_nothing_of_their_originals():
    one, other = Aliases(), Aliases()
    assert one.name(b"payroll") == other.name(b"holiday") != one.name(b"holiday")
    assert one.ip_text("10.1.2.3") == other.ip_text("192.168.77.9")
    assert one.link_address(b"\0\2\xc9abc") == other.link_address(b"\x08\0\x27xyz")
    assert one.ip_text("2001:db8::5") == other.ip_text("fd12:3456::1:2:3:4")


def test_aliases_are_distinct_and_as_long():
    each = Aliases()
    names = [bytes([a, b]) for a in range(65, 123) for b in range(65, 123)] + [b"x", b"y" * 255]
    replaced = [each.name(name) for name in names]
    assert len(set(replaced)) == len(names) and list(map(len, replaced)) == list(map(len, names))
    hosts = [f"1.1.{net}.{host}" for net in range(9) for host in range(255, -1, -1)]
    replaced = [each.ip_text(host) for host in hosts]
    assert len(set(replaced)) == len(hosts) and list(map(len, replaced)) == list(map(len, hosts))


def test_what_a_protocol_gives_a_meaning_stays():
    each = Aliases()
    for text in ("0.0.0.0", "255.255.255.255", "127.0.0.1", "::1", "ff02::1"):
        assert each.ip_text(text) == text
    broadcast = ip_address("ff12:401b:ffff::ffff:ffff").packed
    assert each.gid(broadcast) == broadcast and each.opaque(bytes(12)) == bytes(12)
    assert each.ip_text("::ffff:10.0.0.1") == f"::ffff:{each.ip_text('10.0.0.1')}"
    assert b"\xab\xcd\xef" not in each.gid(ip_address("ff02::1:ffab:cdef").packed)


def test_past_the_limit_aliases_are_keyed_hashes(monkeypatch):
    monkeypatch.setattr(aliases, "MAX_NUMBERED", 1)
    one, other = Aliases(), Aliases()
    assert one.name(b"first-name") == other.name(b"first-name")
    assert one.name(SECRET * 2) == one.name(SECRET * 2) != other.name(SECRET * 2)
