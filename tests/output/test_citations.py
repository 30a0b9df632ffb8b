"""A ring's report cites frames that its files hold."""

import json
import re

import pytest

from fixtures import rpc
from fixtures.dialogue import CLIENT, NAK, SECOND, SERVER, Roce, Tcp
from tests.collectors.rigs.watch import read
from tests.support import rdmatop, save


def run(tmp_path, filler_after, *words):
    """A refused Write between stretches of traffic, each of which overfills the ring."""
    link = Roce().connect()

    def fill(writes):
        for _ in range(writes):
            link.write(0, 1, 0, bytes(64 * 1024))
            link.wire.wait(SECOND)

    fill(40)
    bad = Roce(link.wire, qpns=(18, 34), hosts=(3, 2)).connect()
    bad.write(0, 0xBAD, 0, b"data", ack=False)
    bad.ack(1, syndrome=NAK | 2)
    fill(filler_after)
    save(tmp_path / "in.pcap", link.frames)
    ring = ("--write", "ring.pcapng", "--ring", "1M")
    return link.frames, rdmatop("in.pcap", *ring, *words, cwd=tmp_path).stdout


@pytest.mark.parametrize(
    ("after", "words", "file"),
    [
        (1, (), "ring.pcapng"),
        (40, ("--save-on", "error"), "ring-incident-1.pcapng"),
        (40, (), None),
    ],
)
def test_each_citation_is_that_frame_of_that_file(tmp_path, after, words, file):
    frames, output = run(tmp_path, after, "--json", *words)
    document = json.loads(output)
    (finding,) = [each for each in document["findings"] if each["code"] == "remote-error"]
    assert {each["file"].rpartition("/")[2] for each in finding["citations"]} == {file} - {None}
    cited = [read(tmp_path / c["file"]).frames[c["frame"] - 1] for c in finding["citations"]]
    assert cited == [frames[number - 1].data for number in finding["frames"] if file]
    for each in document["capture"]["saved"]:
        held = frames[each["first_frame"] - 1 : each["last_frame"]]
        assert read(tmp_path / each["file"]).frames == [frame.data for frame in held]


def test_the_text_names_the_file_or_says_that_the_frames_are_gone(tmp_path):
    frames, report = run(tmp_path, 1)
    nak = int(re.search(r"Frames: [0-9]+, ([0-9]+) in ring.pcapng", report)[1])
    assert read(tmp_path / "ring.pcapng").frames[nak - 1] == frames[-66].data
    assert "Frames: 2 no longer in the ring" in run(tmp_path, 40)[1]


def test_the_first_call_with_a_status_is_cited_in_its_file_too(tmp_path):
    link = Roce().connect()
    for _ in range(40):
        link.write(0, 1, 0, bytes(64 * 1024))
    socket = Tcp(link.wire).open()
    socket.record(CLIENT, rpc.call(1, rpc.LOOKUP, rpc.opaque(rpc.DIRECTORY) + rpc.opaque(b"x")))
    refusal = rpc.reply(1, rpc.u32(2, 0))
    socket.record(SERVER, refusal)
    save(tmp_path / "in.pcap", link.frames)
    report = rdmatop("in.pcap", "--write", "ring.pcapng", "--ring", "1M", cwd=tmp_path).stdout
    cited = re.search(r"NFS3ERR_NOENT +1 +100% +1:([0-9]+)", report)
    assert cited and refusal in read(tmp_path / "ring.pcapng").frames[int(cited[1]) - 1]
