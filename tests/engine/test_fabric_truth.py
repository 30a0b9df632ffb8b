"""The InfiniBand scenarios against their truth, and real captures against tshark."""

from ipaddress import ip_address

import pytest

from fixtures import damage
from fixtures.capture import lab_path
from fixtures.fabric import SCENARIOS, scenario, scenario_truth
from tests import tshark
from tests.support import HEALTHY, PUBLIC, analyse, needs_public

CODES = {
    "sa_unanswered": "sa-unavailable", "sa_not_running": "sa-unavailable",
    "stale_address": "stale-path", "broadcast_join_refused": "join-failed",
    "duplicate_ip": "duplicate-address", "sdp_no_listener": "connect-refused",
    "sdp_fell_back_to_tcp": "tcp-fallback",
}  # fmt: skip
PATH_KEYS = (
    "dlid",
    "slid",
    "sl",
    "pkey",
    "rate_gbps",
    "flow_label",
    "hop_limit",
    "traffic_class",
    "source_path_bits",
)
each_scenario = pytest.mark.parametrize("name", SCENARIOS)


def hyphens(text):
    return text and text.replace("_", "-")


def code(alarm):
    return CODES.get(alarm["kind"], hyphens(alarm["kind"]))


def expected_codes(name):
    return {code(alarm) for alarm in scenario_truth(name)["expected_alarms"]}


def as_json(true):
    path = true["path"]
    return {
        "gid": true["gid"],
        "qpn": true["qpn"],
        "state": hyphens(true["state"]),
        "path_source": hyphens(true["path_source"]),
        "sa_status": true["sa_status"],
        "path": path and {key: path[key] for key in PATH_KEYS} | {"mtu": path["mtu_bytes"]},
    }


@each_scenario
def test_neighbours_and_every_resolution(name):
    found = {each["ip"]: each for each in analyse(scenario(name)).document["neighbours"]}
    truths = scenario_truth(name)["neighbours"]
    assert list(found) == [true["ip"] for true in truths]
    for true in truths:
        neighbour = found[true["ip"]]
        assert as_json(true).items() <= neighbour.items()
        assert neighbour["first_failed_step"] == hyphens(true["first_failed_step"])
        for resolution, expected in zip(neighbour["resolutions"], true["resolutions"], strict=True):
            assert as_json(expected).items() <= resolution.items()
            assert resolution["failed_step"] == hyphens(expected["failed_step"])
            for step in ("address_request", "address_reply", "path_request", "path_response"):
                assert resolution["frames"][step] == expected["frames"].get(step, [])


@each_scenario
def test_alarms_name_their_subject_and_frames(name):
    alarms = analyse(scenario(name)).alarms
    assert {alarm["code"] for alarm in alarms} == expected_codes(name)
    assert not any(alarm["consequences"] for alarm in alarms)
    for true in scenario_truth(name)["expected_alarms"]:
        same = [
            a for a in alarms if a["code"] == code(true) and a["subject"].endswith(true["subject"])
        ]
        assert set(true["frames"]) <= {frame for alarm in same for frame in alarm["frames"]}


@each_scenario
def test_connections(name):
    truth = scenario_truth(name)
    for found, true in zip(analyse(scenario(name)).connections, truth["connections"], strict=True):
        protocol = "tcp" if found["fabric"] == "tcp" else found["protocol"]
        assert protocol == true["protocol"].removesuffix("-cm")
        assert (found["state"] == "refused") == (true["outcome"] == "rejected")
        for role in ("client", "server"):
            assert found[role] == truth["hosts"][true[role]]["ip"]
        for key in found.keys() & true.keys() - {"protocol", "client", "server"}:
            assert found[key] == true[key], key


@each_scenario
def test_subnet_manager_and_groups(name):
    truth, document = scenario_truth(name), analyse(scenario(name)).document
    assert document["subnet_manager"]["lid"] == truth["sm_lid"]
    keys = ("broadcast", "send_only", "outcome", "sa_status", "mlid")
    found, expected = (
        {group["mgid"]: [group[key] for key in keys] for group in each["groups"]}
        for each in (document, truth)
    )
    assert found == expected


def damaged(name):
    frames, host = scenario(name), scenario_truth(name)["hosts"]["A"]["lid"] & 0xFF
    yield from (frames[start:] for start in range(1, len(frames), 3))
    yield from (damage.snapped(frames, length) for length in (54, 80, 96, 128, 160))
    yield from (damage.thinned(frames, 0.15, seed, 0) for seed in range(5))
    yield damage.one_way(frames, host)
    yield [frame for frame in frames if damage.sender(frame) != host]


@each_scenario
def test_damage_invents_no_fault(name):
    # Half of the evidence for these two faults is a lesser fault, and a true one.
    lesser = {"sdp-fallback": {"connect-refused"}, "ipoib-stale-path": {"address-unanswered"}}
    allowed = expected_codes(name) | lesser.get(name, set())
    for frames in damaged(name):
        assert {alarm["code"] for alarm in analyse(frames).alarms} <= allowed


@each_scenario
def test_copies_and_a_long_snap_length_change_nothing(name):
    frames = scenario(name)
    for variant in (damage.doubled(frames), damage.snapped(frames, 160)):
        result = analyse(variant)
        assert {alarm["code"] for alarm in result.alarms} == expected_codes(name)
        states = [each["state"] for each in result.document["neighbours"]]
        assert states == [hyphens(each["state"]) for each in scenario_truth(name)["neighbours"]]


def test_a_query_whose_arp_the_capture_lacks_is_not_called_cached():
    frames = scenario("ipoib-no-path")
    for start, source in ((6, "sa-query"), (8, None)):
        assert analyse(frames[start:]).document["neighbours"][0]["path_source"] == source


@pytest.mark.parametrize("name", HEALTHY)
def test_arp_on_roce_raises_nothing(name):
    result = analyse(lab_path(name))
    assert [each["code"] for each in result.alarms] == ["slow-server"] * (name == "iser-roce")
    assert {each["state"] for each in result.document["neighbours"]} <= {"reachable"}


@needs_public
@pytest.mark.parametrize("name", ["ib/wiki-infiniband.pcap", "ipoib/tcpdump-ipoib.pcap"])
def test_real_addresses_agree_with_tshark(name):
    result = analyse(PUBLIC / name)
    assert not result.alarms
    told = set()
    for each in result.document["neighbours"]:
        assert each["state"] == "reachable"
        told |= {
            (each["ip"], each["qpn"], each["gid"]),
            (each["owner"], each["owner_qpn"], each["owner_gid"]),
        }
    rows = tshark.fields(PUBLIC / name, "arp.src.proto_ipv4", "arp.src.hw", where="arp")
    option = "icmpv6.opt.linkaddr"
    rows += tshark.fields(PUBLIC / name, "ipv6.src", option, where=option)
    expected = set()
    for ip, text in rows:
        hardware = bytes.fromhex(text.replace(":", ""))[-20:]
        expected.add((ip, int.from_bytes(hardware[1:4]), str(ip_address(hardware[4:]))))
    assert told == expected


@needs_public
def test_real_paths_agree_with_tshark():
    path = PUBLIC / "ib/wiki-infiniband.pcap"
    cached, queried = analyse(path).document["neighbours"]
    assert (cached["path_source"], queried["path_source"]) == ("cached", "sa-query")
    record = [f"infiniband.pathrecord.{f}" for f in ("dlid", "slid", "sl", "p_key", "mtu")]
    request = [
        f"infiniband.cm.req.{f}"
        for f in ("prim_remotelid", "prim_locallid", "prim_sl", "pkey", "pppmtu")
    ]
    for neighbour, names, frame in ((cached, request, 7), (queried, record, 33)):
        (row,) = tshark.fields(path, *names, where=f"frame.number == {frame}")
        *numbers, mtu_code = (int(text, 0) for text in row)
        found = [neighbour["path"][key] for key in ("dlid", "slid", "sl", "pkey", "mtu")]
        assert found == [*numbers, 128 << mtu_code]


def test_the_losing_reply_is_not_taken_for_a_winner_that_the_capture_lacks():
    (true,) = scenario_truth("ipoib-duplicate-ip")["neighbours"]
    (found,) = analyse(scenario("ipoib-duplicate-ip")[19:28]).document["neighbours"]
    assert (found["gid"], found["qpn"], found["path_source"]) == (
        true["gid"],
        true["qpn"],
        "sa-query",
    )
