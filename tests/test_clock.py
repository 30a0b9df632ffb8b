"""Times as people type them. date(1) gave the expected Unix times."""

import json
import time

import pytest

from fixtures.capture import lab, lab_path
from rdmatop.model.clock import parse_moment, time_text
from tests import tshark
from tests.support import rdmatop

SECOND = 10**9
START = 1772373600 * SECOND  # 2026-03-01 14:00:00 UTC, which is 09:00 in New York


@pytest.fixture(autouse=True)
def new_york(monkeypatch):
    monkeypatch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("seconds", "texts"),
    [
        (20, ["20", "20s", " +20 S ", "20 seconds", "20000ms", "0m20s", "20."]),
        (90.5, ["1m30.5s", "1 min 30 s 500 ms", "90500000us", "90500000µs", "90.5"]),
        (202, ["09:03:22", "9:03:22 AM", "14:03:22Z", "14:03:22 UTC", "15:03:22+01:00"]),
        (202, ["2026-03-01 09:03:22", "2026-03-01T14:03:22Z", "2026-03-01T19:33:22+0530"]),
        (202, ["Mar  1 09:03:22", "[Sun Mar  1 09:03:22 2026]", "Sun Mar 1 14:03:22 UTC 2026"]),
        (202, ["Sun Mar  1 09:03:22 EST 2026", "2026-03-01 09:03:22 EST", "10:03:22 EDT"]),
        (202, ["Sun 01 Mar 2026 09:03:22 AM EST", "Mar  1, 2026 09:03:22.000000000 EST"]),
        (202, ["1772373802", "@1772373802", "1772373802000", "1772373802000000000"]),
        (202.25, ["09:03:22.25", "09:03:22,250", "Mar 1, 2026 09:03:22.250000000"]),
        (4 * 3600, ["1:00 pm", "13:00", "4h"]),
        (-300, ["08:55"]),  # just before the start, not tomorrow
        (16 * 3600, ["01:00"]),  # a capture left running overnight
        (15 * 3600, ["2026-03-02", "12:00am"]),
        (8 * 86400 - 3600, ["2026-03-09 09:00"]),  # after the clocks go forward
    ],
)
def test_times_as_typed(seconds, texts):
    assert {text: parse_moment(text).resolve(START) - START for text in texts} == dict.fromkeys(
        texts, int(seconds * SECOND)
    )


@pytest.mark.parametrize(
    "text",
    ["", "soon", "-5s", "5 parsecs", "25:00", "10:61", "13:00pm", "03/01/2026", "2026-02-30 10:00",
     "1e9", "nan", "10:00+99", "9" * 40, "0001-01-01", "١٢", "10:00 IST"],
)  # fmt: skip
def test_what_is_no_time_is_refused(text):
    with pytest.raises(ValueError, match="is not a time, such as"):
        parse_moment(text)


def test_the_three_clocks():
    shown = [time_text(START + 202_500_000_000, START, c, 3) for c in ("relative", "local", "utc")]
    assert shown == ["202.500", "09:03:22.500", "14:03:22.500"]


@pytest.mark.slow
def test_to_stops_where_tshark_does_however_it_is_written():
    path, start_ns = lab_path("fault-mtu"), lab("fault-mtu")[0].time_ns
    expected = len(tshark.column(path, "frame.number", "frame.time_relative <= 10"))
    for text in ("10s", time_text(start_ns + 10 * SECOND, 0, "local", 9), str(start_ns + 10**10)):
        assert (
            json.loads(rdmatop(path, "--json", "--to", text).stdout)["capture"]["packets"]
            == expected
        )


def test_from_hides_what_was_over_but_still_analyses_it():
    path, since_ns = lab_path("fault-slow-server"), lab("fault-slow-server")[0].time_ns + 3 * SECOND
    calls = [json.loads(line) for line in rdmatop(path, "--calls").stdout.splitlines()]
    later = [call for call in calls if call["start_ns"] + call["latency_ns"] >= since_ns]
    shown = rdmatop(path, "--calls", "--from", "3s").stdout
    assert [json.loads(line) for line in shown.splitlines()] == later and 0 < len(later) < len(
        calls
    )
    document = json.loads(rdmatop(path, "--json", "--from", "3s").stdout)
    assert sum(each["count"] for each in document["operations"]) == len(later)
    assert [each["code"] for each in document["findings"]] == ["slow-server"]
    after = rdmatop(path, "--from", "5.7s", "--fail-on", "warning")
    assert after.returncode == 0 and "That hides 1 finding" in after.stdout
    assert "No fault found" not in after.stdout


@pytest.mark.slow
def test_a_report_says_that_it_was_cut_and_a_time_before_the_start_is_refused():
    path, start_ns = lab_path("fault-mtu"), lab("fault-mtu")[0].time_ns
    report = rdmatop(path, "--to", "0.5s").stdout
    assert "Read only as far as 0.500 s." in report and "No fault found" not in report
    assert "Read only" not in rdmatop(path, "--to", "1h").stdout
    early = rdmatop(path, "--to", time_text(start_ns - 60 * SECOND, 0, "local", 0))
    assert (early.returncode, early.stdout) == (1, "")
    assert (
        f"before its first packet, at 2026-12-24 {time_text(start_ns, 0, 'local', 0)} EST"
        in early.stderr
    )
