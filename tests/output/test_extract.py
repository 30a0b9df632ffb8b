import hashlib
import os
import stat

import pytest

from fixtures import damage, rpc
from fixtures.capture import lab, truth
from fixtures.dialogue import CLIENT, SERVER, Tcp
from fixtures.rpc import opaque, u32, u64
from rdmatop.model.call import File
from rdmatop.output.extract import Extractor
from tests.support import NFS, run_analysis, save


def extract(frames, tmp_path):
    sink = Extractor(str(tmp_path / "out"))
    run_analysis([save(tmp_path / "capture", frames)], sink)
    lines = list(sink.finish())
    return {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}, lines


def digests(name):
    return {
        file: facts["sha256"]
        for file, facts in truth(name.partition(".delivered")[0])["files"].items()
    }


WITH_FILES = [name for name in NFS if "files" in truth(name)]


@pytest.mark.parametrize(
    "name", [*WITH_FILES, "fault-loss", "fault-loss.delivered", "fault-mtu", "fault-outage"]
)
def test_files_have_the_truths_digest(name, tmp_path):
    files, _ = extract(lab(name), tmp_path)
    assert {file: hashlib.sha256(data).hexdigest() for file, data in files.items()} == digests(name)
    assert stat.S_IMODE((tmp_path / "out/big.txt").stat().st_mode) == 0o600


@pytest.mark.parametrize("name", ["nfs3-roce", "nfs4.2-iwarp"])
def test_copies_and_reordering_change_no_byte(name, tmp_path):
    files, _ = extract(
        damage.reordered(damage.doubled(damage.without_handshake(lab(name)))), tmp_path
    )
    assert hashlib.sha256(files["big.txt"]).hexdigest() == digests(name)["big.txt"]


@pytest.mark.parametrize("name", ["nfs3-roce", "nfs4.2-iwarp", "nfs3-tcp"])
def test_holes_are_marked_and_everything_else_is_right(name, tmp_path):
    (tmp_path / "whole").mkdir()
    expected = bytearray(extract(lab(name), tmp_path / "whole")[0]["big.txt"])
    files, lines = extract(damage.snapped(damage.thinned(lab(name), 0.2), 900), tmp_path)
    for line in files["big.txt.holes"].decode().splitlines()[1:]:
        start, length = map(int, line.split())
        expected[start : start + length] = bytes(length)
    assert files["big.txt"] == expected
    assert 0 < expected.count(0) < 0.8 * len(expected)
    assert "big.txt.holes" in lines[0]


def write(link, xid, name, data, offset=0, status=0):
    handle = b"handle%02d" % xid
    link.record(CLIENT, rpc.call(xid, rpc.LOOKUP, opaque(rpc.DIRECTORY) + opaque(name)))
    link.record(SERVER, rpc.reply(xid, u32(0) + opaque(handle) + u32(0, 0)))
    link.record(
        CLIENT,
        rpc.call(
            xid + 100, rpc.WRITE, opaque(handle) + u64(offset) + u32(len(data), 2) + opaque(data)
        ),
    )
    link.record(
        SERVER,
        rpc.reply(xid + 100, u32(status, 0, 0))
        if status
        else rpc.write_reply(xid + 100, len(data)),
    )


def test_nothing_is_written_outside_the_folder_or_over_what_is_there(tmp_path):
    outside = tmp_path / "outside"
    outside.write_bytes(b"mine")
    (tmp_path / "out").mkdir()
    (tmp_path / "out/link").symlink_to(outside)
    names = [
        b"../outside",
        str(outside).encode(),
        b"link",
        b"same",
        b"same",
        b"..",
        b"a\0b\x1b[2J",
        b"\xff" * 900,
        b"-rf",
    ]
    link = Tcp().open()
    for xid, name in enumerate(names, 1):
        write(link, xid, name, b"data %d" % xid)
    files, lines = extract(link.frames, tmp_path)
    assert files.pop("link") == outside.read_bytes() == b"mine"
    assert sorted(files.values()) == [b"data %d" % xid for xid in range(1, len(names) + 1)]
    assert {path.name for path in tmp_path.iterdir()} == {"out", "outside", "capture"}
    assert all(name.isprintable() and name[0] not in ".-" for name in files)
    assert "".join(lines).isprintable()


def test_failed_writes_and_absurd_offsets_are_left_out(tmp_path):
    link = Tcp().open()
    write(link, 1, b"refused", b"data", status=28)
    write(link, 2, b"far", b"data", offset=2**63)
    files, lines = extract(link.frames, tmp_path)
    assert files == {}
    assert "Skipped 1 transfer" in lines[0]


def test_read_plus_holes_are_zeros_and_not_missing(tmp_path):
    link = Tcp().open()
    putfh = u32(22) + opaque(rpc.HANDLE)
    link.record(
        CLIENT, rpc.compound(1, [putfh, u32(38) + bytes(16) + u64(0) + u32(2) + opaque(b"x" * 12)])
    )
    link.record(SERVER, rpc.compound_reply(1, [u32(22, 0), u32(38, 0, 12, 2) + u64(0)]))
    link.record(CLIENT, rpc.compound(2, [putfh, u32(68) + bytes(16) + u64(0) + u32(99)]))
    contents = u32(2, 1) + u64(0, 8) + u32(0) + u64(8) + opaque(b"tail")
    link.record(SERVER, rpc.compound_reply(2, [u32(22, 0), u32(68, 0, 1) + contents]))
    assert list(extract(link.frames, tmp_path)[0].values()) == [bytes(8) + b"tail"]


def test_many_files_of_one_name_each_cost_one_try(tmp_path, monkeypatch):
    sink, tries, real_open = Extractor(str(tmp_path)), [], os.open
    for number in range(50):
        sink.file_data(File(b"%d" % number, "Makefile"), 0, 1, None, True)
    monkeypatch.setattr(os, "open", lambda *a, **k: tries.append(a[0]) or real_open(*a, **k))
    list(sink.finish())
    assert tries == ["Makefile", *(f"Makefile.{number}" for number in range(2, 51))]
