"""rdmatop.analyse and rdmatop.calls."""

import gc
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import weakref
from datetime import timedelta
from pathlib import Path
from types import UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

import pytest

import rdmatop
from fixtures.capture import lab, lab_path, pcap, truth
from rdmatop.api.record import Record
from tests import support
from tests.collectors.rigs import FIXTURES

MTU = lab_path("fault-mtu")


def open_files():
    return sorted(os.listdir("/proc/self/fd"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, []),
        (
            {"filter": "op == WRITE", "since": "1s", "until": "20s", "labels": {20049: "home"}},
            ["--filter", "op == WRITE", "--from", "1s", "--to", "20s", "--label", "20049=home"],
        ),
    ],
)
def test_the_results_are_what_the_command_prints(arguments, words):
    printed = json.loads(support.rdmatop(MTU, "--json", *words).stdout)
    assert rdmatop.analyse(MTU, **arguments).to_dict() == printed and printed["connections"]
    lines = support.rdmatop(MTU, "--calls", *words).stdout.splitlines()
    assert [call.to_dict() for call in rdmatop.calls(MTU, **arguments)] == [*map(json.loads, lines)]
    assert lines


def test_calls_are_those_that_the_kernel_sent():
    calls = {call.id: call for call in rdmatop.calls(str(lab_path("nfs3-roce")))}
    for xid, (operation, error, chunks) in support.true_calls("nfs3-roce").items():
        call = calls[xid]
        assert (call.operation, call.failed) == (operation, error is not None)
        assert {chunk.kind for chunk in call.chunks} == chunks
        assert call.phases_ns.server + call.phases_ns["transfer"] == call.latency_ns


def test_several_files_are_merged_and_one_named_twice_is_read_once(tmp_path):
    frames = lab("fault-mtu")
    first = support.save(tmp_path / "first", frames[:100])
    second = support.save(tmp_path / "second", frames[100:])
    for report in (rdmatop.analyse([second, str(first), first]), rdmatop.analyse(first, second)):
        assert report.capture.packets == truth("fault-mtu")["frames"]
        assert report.findings[0].code == "mtu-mismatch"


def conforms(value, hint):
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return any(conforms(value, each) for each in arguments)
    if origin is Literal:
        return value in arguments
    if origin is tuple:
        return isinstance(value, tuple) and all(conforms(each, arguments[0]) for each in value)
    if isinstance(value, Record) and type(value) is hint:
        for key, inner in get_type_hints(hint).items():
            assert conforms(getattr(value, key), inner), (hint, key, getattr(value, key))
    return isinstance(value, int | float if hint is float else origin or hint)


@pytest.mark.parametrize(
    "path",
    [MTU, lab_path("fault-nvme-path"), lab_path("fault-iser-slow"), lab_path("nfs4.2-tcp"),
     FIXTURES / "infiniband/sdp-fallback.pcap", FIXTURES / "host/recording-v1.pcapng"],
    ids=lambda path: path.name,
)  # fmt: skip
def test_values_have_their_declared_types(path):
    assert conforms(rdmatop.analyse(path, until="20s"), rdmatop.Report)
    assert all(conforms(call, rdmatop.Call) for call in rdmatop.calls(path))


def test_every_key_that_all_protocols_share_is_declared():
    reports = [rdmatop.analyse(lab_path(name)) for name in ("fault-mtu", "fault-nvme-path")]
    calls = [next(rdmatop.calls(lab_path(name))) for name in ("fault-mtu", "fault-nvme-path")]
    pairs = [reports, calls, [report.capture for report in reports]]
    pairs += [
        [each[key][0] for each in reports] for key in ("findings", "connections", "operations")
    ]
    for one, other in pairs:
        assert set(one) & set(other) <= set(get_type_hints(type(one)))


def test_the_diagnosis_comes_through():
    report = rdmatop.analyse(MTU)
    (finding,) = (each for each in report.findings if each.severity == "error")
    assert (report.verdict, finding.code, finding.affected.clients) == ("fault", "mtu-mismatch", 1)
    assert finding.because is None and all(each.because for each in finding.consequences)
    assert isinstance(finding.consequences[0], rdmatop.Finding)
    healthy = rdmatop.analyse(lab_path("nfs3-roce"))
    assert (healthy.verdict, healthy.capture.seen) == ("healthy", 1)
    (close, *_) = rdmatop.calls(lab_path("nfs4.2-roce"), filter="op == CLOSE")
    assert (close.operation, close.purpose) == ("GETATTR", "CLOSE")
    assert sum(close.budget_ns.values()) == close.latency_ns


def test_results_cannot_be_changed_and_can_be_kept():
    report = rdmatop.analyse(MTU)
    finding = report.findings[0]
    with pytest.raises(AttributeError):
        finding.code = "other"
    with pytest.raises(AttributeError):
        del finding.code
    with pytest.raises(TypeError):
        finding.details["other"] = 1
    with pytest.raises(AttributeError, match="no key 'cod'"):
        _ = finding.cod
    report.to_dict()["findings"][0]["frames"].clear()
    assert report.to_dict()["findings"][0]["frames"] == list(finding.frames) != []
    assert pickle.loads(pickle.dumps(report)) == report
    assert len({finding, rdmatop.analyse(MTU).findings[0]}) == 1


@pytest.mark.parametrize("function", ["analyse", "calls"])
@pytest.mark.parametrize(
    ("paths", "arguments", "cause"),
    [
        ("absent.pcap", {}, "absent.pcap: No such file"),
        ([MTU, __file__], {}, "it is text"),
        (FIXTURES, {}, "Is a directory"),
        ([], {}, "no capture file"),
        ("a\0b", {}, "null"),
        (MTU, {"filter": "latncy > 1ms"}, "there is no field latncy"),
        (MTU, {"since": "soon"}, "'soon' is not a time"),
        (MTU, {"since": "9s", "until": "2s"}, "later than"),
    ],
)
def test_a_mistake_raises_at_once_and_leaves_nothing_open(function, paths, arguments, cause):
    before = open_files()
    with pytest.raises(rdmatop.Error, match=cause):
        getattr(rdmatop, function)(paths, **arguments)
    assert open_files() == before


def test_a_capture_that_fails_halfway_loses_nothing_that_was_read(tmp_path):
    path = support.save(tmp_path / "damaged", pcap(lab("fault-mtu")) + b"\xff" * 100)
    with pytest.raises(rdmatop.Error, match="damaged after frame") as raised:
        rdmatop.analyse(path)
    assert raised.value.report.findings[0].code == "mtu-mismatch"
    ids = set()
    with pytest.raises(rdmatop.Error, match="damaged after frame"):
        ids.update(call.id for call in rdmatop.calls(path))
    assert (
        ids
        >= set(support.true_calls("fault-mtu", rdma_only=True))
        & {call.id for call in rdmatop.calls(MTU)}
        != set()
    )


def test_calls_come_while_the_capture_is_still_being_written_and_are_not_kept(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    seen = threading.Event()

    def feed():
        with fifo.open("wb") as pipe:
            pipe.write(pcap(lab("fault-mtu")))
            pipe.flush()
            waits.append(seen.wait(30))

    waits, writer = [], threading.Thread(target=feed)
    writer.start()
    stream = rdmatop.calls(fifo)
    first = weakref.ref(next(stream))
    seen.set()
    assert next(stream) and first() is None and list(stream)
    writer.join()
    assert waits == [True]


@pytest.mark.parametrize("taken", [0, 1])
@pytest.mark.parametrize("paths", [[MTU], [MTU, lab_path("fault-rnr")]], ids=["one", "two"])
def test_an_abandoned_stream_closes_its_files(paths, taken):
    before = open_files()
    stream = rdmatop.calls(paths)
    assert open_files() != before or len(paths) > 1  # a merge opens each when its time comes
    assert all(next(stream) for _ in range(taken))
    del stream
    assert open_files() == before


def test_the_library_leaves_the_process_alone(capfd, monkeypatch, tmp_path):
    cut_short = support.save(tmp_path / "cut", pcap(lab("fault-mtu"))[:-10])
    with monkeypatch.context() as patch:
        patch.delattr(signal, "signal")
        for name in ("set_threshold", "freeze", "disable"):
            patch.delattr(gc, name)
        assert rdmatop.analyse(cut_short, filter="op == WRITE").capture.error is None
        assert list(rdmatop.calls(cut_short))
    assert capfd.readouterr() == ("", "")


def test_importing_loads_no_engine():
    code = "import sys, rdmatop; print(*[name for name in sys.modules if name[:7] == 'rdmatop'])"
    loaded = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    assert sorted(loaded) == ["rdmatop", "rdmatop.model", "rdmatop.model.version"]


def test_the_manual_names_all_that_is_public_and_its_example_runs(monkeypatch, tmp_path, capsys):
    page = (Path(__file__).parents[1] / "docs/api.md").read_text()
    assert [name for name in rdmatop.__all__ if f"rdmatop.{name}" not in page] == []
    assert all(hasattr(rdmatop, name) for name in rdmatop.__all__)
    (tmp_path / "capture.pcap").symlink_to(lab_path("fault-slow-server"))
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    assert "slow-server" in capsys.readouterr().out


def test_a_timedelta_counts_from_the_start_and_is_no_time_of_day():
    assert rdmatop.analyse(MTU, until=timedelta(seconds=2.5)) == rdmatop.analyse(MTU, until="2.5s")


def test_a_labels_port_may_be_text_as_in_json():
    assert rdmatop.analyse(MTU, labels={"20049": "a"}) == rdmatop.analyse(MTU, labels={20049: "a"})
