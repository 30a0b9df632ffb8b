"""The command as a user runs it."""

import gzip
import json
import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from fixtures import damage, rpc
from fixtures.capture import lab, lab_path, pcap, truth
from fixtures.dialogue import Roce
from tests import tshark
from tests.support import COMMAND, rdmatop, save

TOUR = lab_path("nfs4.2-roce")
XIDS = {call["xid"] for call in truth("nfs4.2-roce")["calls"]}


def ids(output):
    return {json.loads(line)["id"] for line in output.splitlines()}


def test_without_a_terminal_it_reports_and_leads_with_the_verdict():
    done = rdmatop(lab_path("fault-rnr"))
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("WARNING  receiver-not-ready")
    assert max(map(len, done.stdout.splitlines())) <= 100


def test_the_demo_is_a_lab_capture():
    assert rdmatop("--demo", "--calls").stdout == rdmatop(lab_path("fault-mtu"), "--calls").stdout
    assert rdmatop("--demo").stdout.startswith("ERROR  mtu-mismatch")


def test_the_json_has_the_contracts_keys():
    document = json.loads(rdmatop("--file", lab_path("fault-loss"), "--json").stdout)
    call = json.loads(rdmatop(lab_path("fault-loss"), "--calls").stdout.splitlines()[0])
    contract = [
        (document, "schema capture connections operations neighbours ports findings"),
        (document["capture"], "packets bytes start_ns end_ns dropped"),
        (
            document["connections"][0],
            "id fabric protocol client server port state inferred",
        ),
        (document["connections"][0], "client_qpn server_qpn"),
        (document["operations"][0], "protocol operation count errors data_bytes latency_ns"),
        (
            document["findings"][0],
            "code severity subject summary side log_text next_check",
        ),
        (document["findings"][0], "confidence count start_ns time_lost_ns frames consequences"),
        (call, "connection fabric protocol version id operation operations state status failed"),
        (
            call,
            "sends start_ns latency_ns phases_ns call_frame reply_frame file offset"
            " data_bytes chunks",
        ),
    ]
    assert [key for record, keys in contract for key in keys.split() if key not in record] == []
    frames = lab("fault-loss")
    expected = [
        len(frames),
        sum(f.length for f in frames),
        frames[0].time_ns,
        frames[-1].time_ns,
        None,
    ]
    assert list(document["capture"].values())[:5] == expected


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("name", "level", "status"),
    [
        ("nfs3-roce", "warning", 0),
        ("fault-loss", "warning", 3),
        ("fault-loss", "error", 0),
        ("fault-mtu", "error", 3),
    ],
)
def test_fail_on(name, level, status):
    assert rdmatop(lab_path(name), "--fail-on", level).returncode == status


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["missing\x1b.pcap"], 1, "missing\\x1b.pcap: No such file"),
        (["/"], 1, "Is a directory"),
        ([__file__], 1, "it is text"),
        ([TOUR, "--show", 9999], 1, "there is no frame 9999"),
        ([TOUR, "--extract", __file__], 1, "File exists"),
        (["--iface", "nosuch0"], 1, "nosuch0"),
        ([TOUR, "--json", "--calls"], 2, "not allowed with"),
        ([TOUR, "--iface", "lo"], 2, "name one source"),
        ([TOUR, "--count", "0"], 2, "above 0"),
        ([TOUR, "--ring", "lots"], 2, "not a size"),
        ([TOUR, "--save-on", "error"], 2, "needs --write and --ring"),
        (["--json"], 2, "name a source"),
        (["--fail-on", "error"], 2, "name a source"),
        ([TOUR, "--write", ""], 2, "needs a file name"),
        ([TOUR, "--write", "same", "--html", "./same"], 2, "the same file"),
    ],
)
def test_a_mistake_gets_one_line(words, status, cause):
    done = rdmatop(*words)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (status, "", 1)
    assert cause in done.stderr


def test_a_damaged_file_prints_what_was_read_and_fails(tmp_path):
    done = rdmatop(save(tmp_path / "x", pcap(lab("nfs4.2-roce")) + b"\xff" * 32), "--calls")
    assert (done.returncode, ids(done.stdout), len(done.stderr.splitlines())) == (1, XIDS, 1)


def test_standard_input():
    assert ids(rdmatop("-", "--calls", input=TOUR.read_bytes()).stdout) == XIDS


def test_a_fifo_that_trickles(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    data = gzip.decompress(TOUR.read_bytes())

    def feed():
        with open(tmp_path / "fifo", "wb", buffering=0) as fifo:
            for at in [*range(100), *range(100, len(data), 5000)]:
                fifo.write(data[at : at + (1 if at < 100 else 5000)])

    threading.Thread(target=feed, daemon=True).start()
    assert ids(rdmatop(tmp_path / "fifo", "--calls").stdout) == XIDS


def test_ctrl_c_on_a_pipe_prints_what_was_read():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "-", "--calls"], **pipes) as process:
        process.stdin.write(pcap(lab("nfs4.2-roce")))
        process.stdin.flush()
        first = process.stdout.readline()  # so it streams
        process.send_signal(signal.SIGINT)
        assert ids(first) < ids(first + process.stdout.read()) <= XIDS
        assert (process.wait(), process.stderr.read()) == (0, b"")


@pytest.mark.parametrize("flag", ["--write", "--html"])
def test_a_capture_on_standard_input_is_never_written_over(flag, tmp_path):
    path = save(tmp_path / "capture", lab("nfs3-roce"))
    with path.open() as capture:
        done = rdmatop("-", flag, path, stdin=capture)
    assert (done.returncode, path.read_bytes()) == (1, pcap(lab("nfs3-roce")))
    assert "is being read" in done.stderr


@pytest.mark.parametrize(("output", "status"), [("--report", 3), ("--json", 3), ("--calls", 1)])
def test_a_closed_pipe_never_passes_fail_on(output, status):
    reader, writer = os.pipe()
    os.close(reader)
    words = [lab_path("fault-mtu"), output, "--fail-on", "error"]
    done = rdmatop(*words, capture_output=False, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, int(status == 1))


def test_a_closed_pipe_and_a_full_disk():
    command = [*COMMAND, lab_path("load-small-io"), "--calls"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (0, b"")
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        "rdmatop: cannot write the output: No space left on device\n",
    )


@pytest.mark.parametrize("words", ["--generate man", "--generate zsh", "--list", "--version"])
def test_a_full_disk_without_a_capture(words, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with open("/dev/full", "w") as full:
        done = rdmatop(*words.split(), capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert done.stderr == "rdmatop: cannot write the output: No space left on device\n"


def test_a_working_folder_that_is_gone(tmp_path, monkeypatch):
    (folder := tmp_path / "gone").mkdir()
    monkeypatch.chdir(folder)
    folder.rmdir()
    done = rdmatop("-", "--calls", input=Path(TOUR).read_bytes())
    assert (done.returncode, done.stderr) == (0, b"") and ids(done.stdout) >= XIDS


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--esx", ""], "--esx needs a host"),
        (["--iface", ""], "--iface needs a device"),
        ([TOUR, "--extract", ""], "--extract needs a folder"),
        ([TOUR, ""], "name is empty"),
    ],
)
def test_a_shell_variable_that_was_not_set(words, message):
    done = rdmatop(*words)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_a_severity_in_capitals_as_the_report_prints_it(tmp_path):
    ring = ["--write", tmp_path / "ring", "--ring", "1M", "--save-on", "Error"]
    assert rdmatop("--demo", "--fail-on", "ERROR", *ring).returncode == 3


def test_a_missing_folder_does_not_become_the_page(tmp_path):
    done = rdmatop("--demo", "--html", f"{tmp_path}/reports/")
    assert (done.returncode, list(tmp_path.iterdir())) == (1, []) and "directory" in done.stderr


def test_a_duration_keeps_the_packet_at_its_very_end(tmp_path):
    first, second = lab("nfs4.2-roce")[:2]
    apart = first.time_ns + 4_100_000_000 - second.time_ns
    path = save(tmp_path / "two.pcap", [first, *damage.shifted([second], apart)])
    assert json.loads(rdmatop(path, "--json", "--duration", 4.1).stdout)["capture"]["packets"] == 2


def test_count_and_duration_end_a_file_early():
    frames = lab("nfs4.2-roce")
    first_second = sum(frame.time_ns <= frames[0].time_ns + 10**9 for frame in frames)
    for words, packets in ((["--count", 77], 77), (["--duration", 1], first_second)):
        assert json.loads(rdmatop(TOUR, "--json", *words).stdout)["capture"]["packets"] == packets


def test_show_goes_from_a_bulk_frame_to_its_call():
    frame = tshark.column(lab_path("nfs3-roce"), "frame.number", "infiniband.bth.opcode == 14")[0]
    lines = rdmatop(lab_path("nfs3-roce"), "--show", frame).stdout.splitlines()
    roots = [line.split()[1] for line in lines if line.startswith("▼")]
    assert roots[:6] == ["NFSv3", "RPC", "RPC-over-RDMA", "RoCEv2", "Ladder,", "Frame"]
    assert "WRITE  big.txt  offset 0  128 KiB → NFS3_OK" in lines[0]


def test_show_names_the_file_and_its_own_number(tmp_path):
    frames = lab("nfs4.2-roce")
    files = [save(tmp_path / "b.pcap", frames[100:]), save(tmp_path / "a.pcap", frames[:100])]
    assert f"Frame 5 of {files[0]}" in " ".join(rdmatop(*files, "--show", 105).stdout.split())


@pytest.mark.parametrize("output", [["--report"], ["--show", 4], ["--calls"]])
def test_wire_text_stays_text(output, tmp_path):
    link = Roce().connect()
    rpc.lookup(link, 1, "\x1b[2J\x9b\u202e[/b]\n".encode() + b"\xff")
    rpc.exchange(link, 2, status=70)
    text = rdmatop(save(tmp_path / "x", link.frames), *output).stdout
    assert "[/b]" in text and text.replace("\n", "").isprintable()


@pytest.mark.slow
def test_the_flight_recorder_keeps_an_incident_that_the_ring_forgets(tmp_path):
    frames = []
    for name in ("nfs3-roce", "fault-bad-rkey", "nfs4.2-roce", "load-bulk"):
        start = frames[-1].time_ns + 10**9 if frames else 0
        frames += damage.shifted(lab(name), start - lab(name)[0].time_ns)
    ring = tmp_path / "night.pcapng"
    done = rdmatop(
        save(tmp_path / "x", frames),
        "--write",
        ring,
        "--ring",
        "4M",
        "--save-on",
        "warning",
        "--json",
    )
    (incident,) = tmp_path.glob("night-incident-*")
    assert str(incident) in done.stderr and incident.stat().st_mode & 0o777 == 0o600
    assert "remote-error" not in rdmatop(ring).stdout and "remote-error" in rdmatop(incident).stdout
    times = [int(time.replace(".", "")) for time in tshark.column(incident, "frame.time_epoch")]
    assert len(times) > len(lab("nfs3-roce")) + len(lab("nfs4.2-roce"))
    assert times == [frame.time_ns for frame in frames[: len(times)]]


@pytest.mark.parametrize(("name", "saved"), [("fault-no-listener", 1), ("nfs3-roce", 0)])
def test_the_flight_recorder_saves_only_for_a_finding(name, saved, tmp_path):
    rdmatop(lab_path(name), "--write", tmp_path / "r", "--ring", "1M", "--save-on", "error")
    assert len(list(tmp_path.glob("r-incident-*"))) == saved


def test_the_version_says_whether_it_is_compiled():
    import rdmatop.engine.engine as engine

    compiled = Path(engine.__file__).suffix != ".py"
    assert ("not compiled" in rdmatop("--version").stdout) != compiled
    assert os.environ.get("EXPECT_COMPILED", str(int(compiled))) == str(int(compiled))
