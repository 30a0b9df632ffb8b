"""What users type: filters, times and durations. An input is the text, in pieces."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from fixtures.dialogue import START_NS
from fixtures.samples import sample
from fuzz import SEPARATOR, Depth
from rdmatop.filter import wireshark
from rdmatop.filter.fields import FIELDS
from rdmatop.filter.syntax import FilterError, completions, doubts, parse
from rdmatop.model.clock import parse_duration, parse_moment
from tests.screen import TABLES, answer, opened

TERMS = [
    "op in ( READ , WRITE )", "not failed and latency > 1.5ms", "host 192.0.2.0/24 || lid 7",
    "ip.addr == 2001:db8::1", 'nfs.name matches "^a.*"', "tcp.port in { 2049 20049..20050 }",
    "eth.src == 02:00:00:00:00:01", "frame contains 'nfs'", "bytes >= 4KiB", "rpc.xid & 0xff",
    "time > '2026-01-02 14:03:05.5 +01:00'", "frame.number xor ! ( arp )", "time < 1m30s",
    "@1800000000.5", "2026-01-02T14:03Z", "Jan 2 14:03:05", "2:03 pm",
]  # fmt: skip


def check(data: bytes, depth: Depth) -> None:
    text = data.replace(SEPARATOR, b" ").decode(errors="replace")
    parse_duration(text)
    completions(text)
    moment = None
    with suppress(ValueError):
        moment = parse_moment(text)
    if moment is not None:
        moment.resolve(START_NS)
    try:
        expression = parse(text)
    except FilterError as error:
        assert 0 <= error.column <= len(text)
        return
    if expression is not None:
        doubts(text)
        for pane in TABLES if depth is not Depth.ONE_STAGE else ["Packets"]:
            snapshot, _ = answer(_console(), pane, filter=text, height=1)
            assert snapshot.total <= snapshot.unfiltered


def seeds(captures: list[Path]) -> Iterator[bytes]:
    for field in (*FIELDS, *wireshark.by_name().values()):
        value = next(iter((*field.choices, *(field.names or ()))), "1")
        yield SEPARATOR.join(word.encode() for word in (field.name, "==", value))
    yield from (term.encode().replace(b" ", SEPARATOR) for term in TERMS)


@cache
def _console() -> Any:
    return opened(sample("fault-rnr")[:12])
