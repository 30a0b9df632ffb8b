"""Several files as one capture."""

import bz2
import gzip
import lzma
import random

import pytest

from fixtures import damage
from fixtures.capture import lab, pcap, pcapng, truth
from fixtures.forms import FORMS, infiniband
from tests.support import analyse, as_truth, true_calls

SECOND, MS = 10**9, 10**6


def ring(frames, size):
    return [frames[at : at + size] for at in range(0, len(frames), size)]


@pytest.mark.parametrize("name", ["nfs4.2-roce", "nfs3-iwarp", "fault-mtu"])
def test_a_rings_files_may_come_in_any_order_and_form(name):
    writers = [pcap, pcapng, lambda frames: gzip.compress(pcap(frames))]
    files = [writers[n % 3](part) for n, part in enumerate(ring(lab(name), 47))]
    random.Random(1).shuffle(files)
    merged, single = analyse(*files), analyse(lab(name))
    assert (merged.calls, merged.findings) == (single.calls, single.findings)


def test_identical_resends_in_a_rings_next_file_are_no_second_sighting():
    frames = infiniband(lab("fault-mtu"))
    assert analyse(*ring(frames, 35)).findings == analyse(frames).findings


def test_one_file_for_each_direction():
    frames = lab("nfs4.2-roce")
    result = analyse(damage.one_way(frames, 2), damage.one_way(frames, 1))
    assert [call["state"] for call in result.calls] == ["answered"] * len(
        truth("nfs4.2-roce")["calls"]
    )
    assert result.alarms == []


def at_the_server(frames, flight_ns):
    """The client's packets arrive later, and the server's own were sent earlier."""
    moved = [
        f._replace(time_ns=f.time_ns + (flight_ns if damage.sender(f) == 1 else -flight_ns))
        for f in frames
    ]
    return sorted(moved, key=lambda frame: frame.time_ns)


@pytest.mark.sampled(5)
@pytest.mark.parametrize("skew_ns", [0, 3 * MS, -7 * SECOND, 3600 * SECOND])
@pytest.mark.parametrize("name", ["nfs4.2-roce", "nfs3-iwarp", "nfs4.2-roce-ipv6-jumbo"])
def test_two_capture_points_count_each_packet_once(name, skew_ns):
    far = FORMS["vlan"](damage.shifted(at_the_server(lab(name), 4000), skew_ns))
    merged, single = analyse(lab(name), far), analyse(lab(name))
    assert merged.codes == ["capture-duplicates"]
    assert abs(merged.findings[0]["details"]["skew_ns"] - skew_ns) < 1000
    assert [(c["id"], c["status"], c["sends"]) for c in merged.calls] == [
        (c["id"], c["status"], 1) for c in single.calls
    ]
    for key in ("packets", "resends"):
        assert [c[key] for c in merged.connections] == [c[key] for c in single.connections]


@pytest.mark.sampled(2)
@pytest.mark.parametrize("skew_ns", [0, 250 * MS, -42 * SECOND])
@pytest.mark.parametrize("first", [0, 1])
def test_two_takes_show_exactly_the_lost_frames(skew_ns, first):
    takes = [lab("fault-loss"), damage.shifted(lab("fault-loss.delivered"), skew_ns)]
    result = analyse(*takes[:: 1 - 2 * first])
    (loss,) = result.alarms
    assert [each["frame"] for each in loss["details"]["lost"]] == truth("fault-loss")["lost_frames"]
    assert {each["file"][-1] for each in loss["details"]["lost"]} == {str(first)}
    assert len(loss["frames"]) == len(truth("fault-loss")["lost_frames"])
    assert [c["resends"] for c in result.connections] == [
        c["resends"] for c in analyse(takes[0]).connections
    ]


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_sightings_the_one_that_is_not_snapped_is_read(order):
    whole = lab("nfs3-roce")
    merged = analyse(*[damage.snapped(whole, 128), at_the_server(whole, 4000)][::order])
    truths = true_calls("nfs3-roce")
    assert {xid: as_truth(merged.by_id[xid]) for xid in truths} == truths
    assert not any(call["cut"] for call in merged.calls)


def test_one_sniffers_drops_are_not_the_networks():
    frames = lab("nfs4.2-roce")
    result = analyse(damage.thinned(frames, 0.1), damage.shifted(frames[200:], SECOND))
    assert result.alarms == []
    assert {call["state"] for call in result.calls} == {"answered"}


def test_a_damaged_file_spoils_no_other():
    first, second = ring(lab("nfs4.2-roce"), 400)
    result = analyse(pcap(first) + b"\xff" * 64, second, b"")
    assert "damaged after frame 400" in result.error
    assert result.document["capture"]["packets"] == truth("nfs4.2-roce")["frames"]


def test_every_damaged_file_is_named():
    files = [pcap(part) + b"\xff" * 64 for part in ring(lab("nfs4.2-roce"), 100)[:5]]
    assert analyse(*files[:2]).error.count("damaged after frame 100") == 2
    assert analyse(*files).error.endswith("; 2 more files failed")


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_a_rings_empty_file_may_have_been_compressed_with_the_rest(compress):
    frames = lab("nfs4.2-roce")
    packed, plain = analyse(compress(pcap(frames)), compress(b"")), analyse(frames, b"")
    assert not packed.error and packed.calls == plain.calls
    assert [each["code"] for each in packed.findings] == [each["code"] for each in plain.findings]
