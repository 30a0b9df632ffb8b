"""Paths, tables, traps and SMInfo, built here and read by both tshark and rdmatop."""

import struct

import pytest

from fixtures.fabric import SM, A, B, C, Subnet, path_record
from tests import tshark
from tests.screen import opened, screens, text
from tests.support import analyse


def numbers(frames, prefix, names, where):
    rows = tshark.fields(
        frames, *(f"infiniband.{prefix}.{name}" for name in names.split()), where=where
    )
    return [[int(cell, 0) for cell in row] for row in rows]


def neighbour(subnet):
    result = analyse(subnet.frames)
    assert not result.alarms
    (only,) = result.document["neighbours"]
    return only


@pytest.mark.parametrize("port_info", [False, True])
def test_the_whole_address_vector(port_info):
    subnet = Subnet().port_info(A, lmc=2) if port_info else Subnet()
    subnet.ask(A, B).tell(B, A)
    subnet.path(A, B, slid=19, sl=9, mtu=5, rate=12, flow=0xFEDCB, hops=64, traffic_class=0xA8)
    subnet.ping(A.but(lid=19), B)
    names = "dlid slid sl flowlabel hoplimit tclass mtu rate"
    read = numbers(subnet.frames, "pathrecord", names, "infiniband.mad.method == 0x81")
    assert read == [[32, 19, 9, 0xFEDCB, 64, 0xA8, 5, 12]]
    assert neighbour(subnet)["path"] == {
        "dlid": 32, "slid": 19, "sl": 9, "pkey": 0xFFFF, "mtu": 4096, "rate_gbps": 56,
        "flow_label": 0xFEDCB, "hop_limit": 64, "traffic_class": 0xA8, "source_path_bits": 3,
    }  # fmt: skip


def test_a_req_shows_the_path_that_was_cached_before_the_capture():
    subnet = Subnet().ask(A, B).tell(B, A).connect_ipoib(A, B)
    names = "prim_flowlabel prim_tfcclass prim_hoplim prim_sl"
    (read,) = numbers(subnet.frames, "cm.req", names, "infiniband.cm.req")
    found = neighbour(subnet)
    assert found["path_source"] == "cached"
    keys = ("flow_label", "traffic_class", "hop_limit", "sl")
    assert [found["path"][key] for key in keys] == [0xABCDE, 0x28, 9, 5]
    assert read[1:] == [0x28, 9, 5]
    assert found["path"]["rate_gbps"] == 40


def test_a_record_that_straddles_rmpp_segments():
    records = [path_record(A, C)] * 3 + [path_record(A, B, sl=6), path_record(A, B, sl=7)] * 3
    subnet = Subnet().ask(A, B).tell(B, A).path_table(A, B, records).ping(A, B)
    segments = numbers(subnet.frames, "rmpp", "segmentnumber", "infiniband.rmpp.rmpptype == 1")
    assert segments == [[1], [2], [3]]
    found = neighbour(subnet)
    assert (found["path"]["sl"], found["path_source"]) == (6, "sa-query")
    assert found["frames"]["path_request"] == [3]  # the ACKs are no retries


def test_an_empty_table_is_no_path():
    result = analyse(Subnet().ask(A, B).tell(B, A).path_table(A, B, []).frames)
    assert "an empty table" in result.finding("no-path")["summary"]
    assert result.document["neighbours"][0]["state"] == "path-refused"


def test_sm_info_and_port_info():
    subnet = Subnet().sm_info(SM, A, 0x2C90300000001).sm_info(C, A, 0x2C9030000000C, state=2)
    subnet.port_info(A, lmc=3, reregister=True)
    assert numbers(subnet.frames, "sminfo", "guid smstate", "infiniband.sminfo.guid") == [
        [0x2C90300000001, 3],
        [0x2C9030000000C, 2],
    ]
    names = "lid mastersmlid lmc clientreregister"
    assert numbers(subnet.frames, "portinfo", names, "infiniband.portinfo.lid") == [[16, 1, 3, 1]]
    manager = analyse(subnet.frames).document["subnet_manager"]
    assert (manager["lid"], manager["guid"]) == (1, "0x0002c90300000001")
    assert [change["kind"] for change in manager["changes"]] == ["reregister"]


def test_traps_and_reports():
    subnet = Subnet().reach(A, B).trap(A, 129, struct.pack(">2xHB", 77, 5)).report(A, 65, B)
    assert numbers(subnet.frames, "notice", "trapnumberdeviceid", "infiniband.notice.type") == [
        [129],
        [65],
    ]
    assert numbers(subnet.frames, "trap", "lidaddr portno", "infiniband.trap.portno") == [[77, 5]]
    assert tshark.column(subnet.frames, "infiniband.trap.gidaddr") == [B.gid]
    found = {(f["subject"], f["severity"]) for f in analyse(subnet.frames).findings}
    assert found == {("LID 77 port 5", "warning"), (B.ip, "info")}


@pytest.mark.parametrize(("trap", "details"), [(128, ">H"), (144, ">2xH"), (145, ">2xH")])
def test_a_trap_names_its_port(trap, details):
    frames = Subnet().reach(A, B).trap(A, trap, struct.pack(details, 77)).frames
    assert numbers(frames, "trap", "lidaddr", "infiniband.trap.lidaddr") == [[77]]
    (detail,) = screens(opened(frames), "Packets G enter", size=(80, 60))
    assert "LID: 77" in text(detail)


def test_response_times():
    subnet = Subnet().join(A).path(A, B, delay_ns=7_000_000)
    manager = analyse(subnet.frames).document["subnet_manager"]
    assert (manager["queries"], manager["answered"]) == (2, 2)
    assert manager["latency_ns"]["max"] == pytest.approx(7_050_000, abs=10)
    assert manager["last_answer_ns"] == pytest.approx(subnet.now_ns, abs=10)
