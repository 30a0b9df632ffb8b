"""Every output takes --anonymise, or refuses it."""

import json
import signal
import subprocess

import pytest

from fixtures.capture import lab, lab_path, pcap
from fixtures.recording import RECORDING
from rdmatop.app import cli
from rdmatop.collectors.file import FileSource
from rdmatop.model.host import HostState
from tests.anonymise.rig import anonymised, assert_same_story, judgement
from tests.anonymise.secrets import frames_of
from tests.support import COMMAND, analyse, save

ORIGINALS = ("192.0.2.", "big.txt", "customer", "/export")
OUTPUTS = [
    "--report", "--json", "--calls", "--events", "--packets", "-V", "--show 70", "--interval 5",
    "--json --compare {capture}", "--html {page}", "--html {page} --compare {capture}",
    "--filter op==WRITE --write {page}", "--strip-data --write {page}",
]  # fmt: skip


@pytest.fixture
def capture(tmp_path):
    return str(save(tmp_path / "customer.pcap", list(lab("fault-mtu"))))


def output(capsys, *words, status=0):
    assert cli.main(list(map(str, words))) == status
    return capsys.readouterr().out


@pytest.mark.parametrize("words", OUTPUTS)
def test_no_output_holds_an_original(words, capture, tmp_path, capsys):
    page = tmp_path / "page"
    text = output(capsys, capture, "--anonymise", *words.format(capture=capture, page=page).split())
    text += page.read_text(errors="replace") if page.exists() else ""
    assert len(text) > 200 and [each for each in ORIGINALS if each in text] == []


def test_a_report_and_a_file_have_the_same_aliases(capture, tmp_path, capsys):
    report = json.loads(output(capsys, capture, "--anonymize", "--json"))
    assert "0.0.1.1" in report["findings"][0]["subject"]
    assert report["findings"] == analyse(anonymised(capture, tmp_path)[1]).findings


def test_the_page_says_that_its_names_are_aliases(capture, tmp_path, capsys):
    output(capsys, capture, "--anonymise", "--html", tmp_path / "page")
    page = (tmp_path / "page").read_text()
    assert "names are replaced" in page.partition("</header>")[0] and "names hosts" not in page


def test_a_filter_takes_the_original_address(capture, capsys):
    text = output(capsys, capture, "--anonymise", "--filter", "host 192.0.2.1 and time > 0.5")
    assert "mtu-mismatch" in text and "Filter: host 0.0.1.1 and time > 0.5" in text
    assert "mtu-mismatch" not in output(
        capsys, capture, "--anonymise", "--filter", "host 192.0.2.9"
    )


def test_a_filter_loses_the_interface_of_an_address(capture, capsys):
    text = output(capsys, capture, "--anonymise", "--filter", "not (host fe80::1%customer0)")
    assert "Filter: not (host fe80::a1)" in text and "customer" not in text


@pytest.mark.parametrize(
    "words",
    [
        ["--extract", "files"],
        ["--write", "ring", "--ring", "1M"],
        ["--replay"],
        *(
            ["--filter", text]
            for text in ("big.txt", "file == a", "host 10.0.0.0/8", "nfs.name == a")
        ),
        ["--filter", "ip.addr in {192.0.2.1..192.0.2.9}"],
        ["--filter", "ipv6.src in {2001:db8::1 .. 2001:db8::9}"],
        ["--filter", "ip.src >= 192.0.2.2"],
        ["--filter", "ip.src LT '192.0.2.2'"],
    ],
)
def test_what_cannot_be_anonymised_is_refused(words, capture, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        cli.main([capture, "--anonymise", *words])
    assert "--anonymise" in capsys.readouterr().err and len(list(tmp_path.iterdir())) == 1


def test_the_list_of_devices_is_refused():
    with pytest.raises(SystemExit, match="2"):
        cli.main(["--list", "--anonymise"])


def states(path):
    source = FileSource(str(path))
    source.open()
    events = [event for event in source.events() if isinstance(event, HostState)]
    source.close()
    return events


def test_a_recording_keeps_its_counters_and_loses_its_names(tmp_path):
    original, copy = anonymised(RECORDING, tmp_path)
    assert_same_story(original, copy)
    before, after = states(original), states(copy)
    names = {state.host for state in before}
    for state in before:
        names |= {port.device for port in state.ports} | {each.name for each in state.netdevs}
        names |= {gid.gid for port in state.ports for gid in port.gids}
        names |= {each.address for each in state.netdevs} | {each.ip for each in state.neighbours}
    names -= {None, "00:00:00:00:00:00"}
    assert len(names) > 4 and [name for name in names if repr(name) in repr(after)] == []
    assert [list(each.counters().values()) for each in after] == [
        list(each.counters().values()) for each in before
    ]
    assert b"recording-v1" not in copy.read_bytes()


def test_merged_files_lose_their_names(capsys):
    paths = lab_path("fault-loss"), lab_path("fault-loss.delivered")
    text = output(capsys, *paths, "--anonymise", "--json")
    assert "fault-loss" not in text and "192.0.2." not in text and "capture2" in text
    assert judgement(json.loads(text)["findings"]) == judgement(analyse(*paths).findings)


def test_an_error_names_the_file_only_to_the_user(tmp_path, capsys):
    path = save(tmp_path / "customer.pcap", pcap(lab("fault-rnr")) + b"\xff" * 100)
    assert cli.main([str(path), "--anonymise", "--json"]) == 1
    out, err = capsys.readouterr()
    assert "customer" in err and "customer" not in out and "receiver-not-ready" in out


def test_an_interrupted_pipe_loses_nothing_that_was_read(tmp_path):
    frames, copy = lab("fault-rnr"), tmp_path / "copy"
    command = [*COMMAND, "-", "--anonymise", "--write", str(copy), "--events"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        # More than a pipe holds, so that all before it has been read when the write returns.
        filler = [frames[-1].holding(bytes(60_000))] * 40
        process.stdin.write(pcap([*frames, *filler]))
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert b"receiver-not-ready" in process.stdout.read()
    assert len(frames_of(copy)) >= len(frames)
