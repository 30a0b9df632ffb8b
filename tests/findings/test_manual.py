"""docs/findings.md against the code."""

import re
from pathlib import Path

import pytest

import rdmatop.findings
from rdmatop.engine import ethernet as pauses
from rdmatop.engine import host
from rdmatop.findings import calls, ethernet, loss, reconnects, service
from rdmatop.findings.service.meanings import PERSISTENT_COUNT, PERSISTENT_NS
from rdmatop.model.finding import CODES
from rdmatop.model.health import STALL_NS

MANUAL = (Path(__file__).parents[2] / "docs/findings.md").read_text()
ROWS = dict(re.findall(r"^\| `([a-z-]+)` \|(.*)$", MANUAL, re.M))
# The other hyphenated strings in the findings package: fabrics, sides, kinds, states and steps.
NOT_CODES = {
    "roce-v1", "roce-v2", "subnet-manager", "inline-size", "stale-key", "duplicate-ip",
    "path-unanswered", "path-refused", "stale-address", "address-resolution", "path-record",
}  # fmt: skip


def test_it_lists_exactly_the_codes_that_exist():
    modules = Path(rdmatop.findings.__file__).parent.rglob("*.py")
    source = "".join(path.read_text() for path in modules)
    assert ROWS.keys() == set(CODES)
    assert ROWS.keys() == set(re.findall(r'"([a-z]+(?:-[a-z]+)+|congestion)"', source)) - NOT_CODES


def time(ns):
    return f"{ns // 10**9} s" if ns >= 10**9 else f"{ns // 10**6} ms"


@pytest.mark.parametrize(
    ("code", "phrase"),
    [
        ("capture-bypassed", f"by {host.BYPASS_PACKETS} packets"),
        ("capture-bypassed", f"for {time(host.BYPASS_NS)}"),
        ("packet-loss", f"under {time(loss.ROUTINE_TCP_NS)}"),
        ("retries-exhausted", f" {loss.STUCK_ROUNDS} or more rounds"),
        ("mtu-mismatch", f"of {loss.LARGE_BYTES} bytes"),
        ("receiver-not-ready", f"Under {time(loss.ROUTINE_RNR_NS)}"),
        ("reconnect-loop", f" {reconnects.LOOP_CONNECTIONS} or more connections"),
        ("reconnect-loop", f"within {time(reconnects.LOOP_PAUSE_NS)}"),
        ("tcp-fallback", f" {reconnects.FALLBACK_BYTES // 1024} KiB"),
        ("call-unanswered", f"for {time(calls.UNANSWERED_NS)}"),
        ("slow-server", f" {time(calls.SLOW_NS)} or more"),
        ("slow-server", f" {time(calls.SLOW_BY_NATURE_NS['COMMIT'])} for COMMIT"),
        ("slow-server", f" {time(calls.SLOW_BY_NATURE_NS['COPY'])} for COPY"),
        ("credits-exhausted", f"for {time(STALL_NS)}"),
        ("service-error", f" {PERSISTENT_COUNT} replies over {time(PERSISTENT_NS)}"),
        ("pause-storm", f"for {time(ethernet.STORM_NS)}, or for {time(pauses.KEPT_RUN_NS)}"),
        ("wrong-traffic-class", f"from {ethernet.MAJORITY} healthy"),
        ("congestion", f" {ethernet.SIGNALS} CNPs over {time(ethernet.BURST_NS)}"),
    ],
)
def test_its_thresholds_are_the_codes(code, phrase):
    assert phrase in ROWS[code]


def test_so_are_those_of_the_storage_protocols():
    manual = (Path(__file__).parents[2] / "docs/protocols.md").read_text()
    for phrase in (
        f"delivered and unanswered for {time(service.KEEP_ALIVE_NS)}",
        f"refused, or unanswered for {time(service.NEGOTIATION_NS)}",
        f"From {PERSISTENT_COUNT} replies over {time(PERSISTENT_NS)}",
    ):
        assert phrase in manual
