"""--metrics: what Prometheus gathers. No label takes more values than a cap here allows."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from rdmatop.collectors.source import SourceError
from rdmatop.findings.coverage import Coverage
from rdmatop.model import labels
from rdmatop.model.call import PENDING, Call
from rdmatop.model.clock import SECOND
from rdmatop.model.direction import OTHER, direction
from rdmatop.model.finding import SEVERITIES, Finding
from rdmatop.model.totals import OTHERS
from rdmatop.model.version import VERSION
from rdmatop.views.scene import Scene
from rdmatop.watch.traffic import Transport, in_flight

MAX_SERVERS = 32
MAX_OPERATIONS = 512  # of all servers and protocols together
# From a local flash device to a hung mount.
BUCKETS_NS = [
    *(step * 10**power for power in range(4, 10) for step in (1, 3)),
    *(seconds * SECOND for seconds in (10, 30, 60)),
]
Labels = tuple[str, ...]


class _Series:
    """The calls of one server, protocol and operation."""

    def __init__(self) -> None:
        self.calls = self.errors = self.data_bytes = self.latency_ns = 0
        self.buckets = [0] * (len(BUCKETS_NS) + 1)


class Metrics:
    """A collector for prometheus_client. It reads the facts only while it holds `lock`."""

    def __init__(
        self,
        scene: Scene,
        transport: Transport,
        findings: Callable[[], list[Finding]],
        lock: AbstractContextManager[object],
    ) -> None:
        self.opened = Counter(dict.fromkeys(SEVERITIES, 0))
        self.command_runs: Mapping[str, int] = {}
        self._scene, self._transport, self._findings, self._lock = scene, transport, findings, lock
        self._servers: dict[int, str] = {}
        self._series: dict[tuple[str, str, str, str], _Series] = {}

    def serve(self, host: str, port: int) -> tuple[int, Callable[[], None]]:
        """Returns the port, and what stops the server. Raises SourceError."""
        registry = CollectorRegistry()
        registry.register(self)
        ProcessCollector(registry=registry)
        try:
            server, _ = start_http_server(port, host, registry)
        except (OSError, UnicodeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "that is no host name"
            raise SourceError(f"cannot serve metrics on {host}:{port}: {reason}") from error
        # A scraper that hangs up would otherwise leave a traceback.
        server.handle_error = lambda request, client_address: None  # type: ignore[method-assign]

        def stop() -> None:
            server.shutdown()
            server.server_close()

        return server.server_port, stop

    def add(self, call: Call) -> None:
        if call.state == PENDING:  # the capture ended first
            return
        key = (self._server(call), call.protocol, direction(call.operation), call.operation)
        series = self._series.get(key)
        if series is None:
            key = key if len(self._series) < MAX_OPERATIONS else (*key[:3], OTHERS)
            series = self._series.setdefault(key, _Series())
        series.calls += 1
        series.errors += call.failed
        series.data_bytes += max(0, call.data_bytes)
        if not call.waits and (latency_ns := call.latency_ns()) >= 0:
            series.latency_ns += latency_ns
            series.buckets[bisect_left(BUCKETS_NS, latency_ns)] += 1

    def collect(self) -> list[Metric]:
        with self._lock:
            return [*self._calls(), *self._capture(), *self._judgements()]

    def _server(self, call: Call) -> str:
        connection = self._scene.facts.connections.get(call.connection)
        if connection is None:
            return OTHERS
        server = connection.server()
        if server.host() not in self._servers and len(self._servers) < MAX_SERVERS:
            self._servers[server.host()] = labels.host(server)
        return self._servers.get(server.host(), OTHERS)

    def _calls(self) -> Iterator[Metric]:
        calls, errors, moved = Counter[Labels](), Counter[Labels](), Counter[Labels]()
        alike: dict[Labels, list[_Series]] = {}
        for (server, protocol, way, operation), series in self._series.items():
            calls[server, protocol, operation or "unknown"] += series.calls
            errors[server, protocol, operation or "unknown"] += series.errors
            alike.setdefault((server, protocol, way), []).append(series)
            if way != OTHER:
                moved[server, protocol, way] += series.data_bytes
        by_name, by_way = ("server", "protocol", "operation"), ("server", "protocol", "direction")
        yield _counter("calls", "Calls that have ended.", calls, by_name)
        yield _counter("call_errors", "Calls that were answered with an error.", errors, by_name)
        yield _counter("data_bytes", "File or block data moved.", moved, by_way)
        histogram = HistogramMetricFamily(
            "rdmatop_call_duration_seconds", "From a call to its reply.", labels=by_way
        )
        bounds = [*(str(ns / SECOND) for ns in BUCKETS_NS), "+Inf"]
        for key, same in alike.items():
            counts = accumulate(map(sum, zip(*(each.buckets for each in same), strict=True)))
            seconds = sum(each.latency_ns for each in same) / SECOND
            histogram.add_metric(key, list(zip(bounds, counts, strict=True)), seconds)
        yield histogram
        waiting, now_ns = in_flight(self._scene), self._scene.facts.now_ns()
        longest_ns = max((now_ns - call.start_ns for call in waiting), default=0)
        yield _gauge("calls_in_flight", "Calls that have no reply yet.", len(waiting))
        yield _gauge("longest_wait_seconds", "The oldest open call's age.", longest_ns / SECOND)

    def _capture(self) -> Iterator[Metric]:
        facts, totals = self._scene.facts, self._transport.totals()
        missed = totals.pop("gaps")
        troubles = _by_one(totals.items())
        yield _counter("transport_errors", "Signs of trouble, by kind.", troubles, ["kind"])
        yield _counter("packets", "Packets captured.", int(facts.packets))
        yield _counter("rdma_packets", "RDMA packets captured.", int(facts.rdma_packets))
        yield _counter("wire_bytes", "Bytes on the wire, of all packets.", int(facts.bytes))
        yield _counter("missed_packets", "Packets that arrived, but were not captured.", missed)
        if facts.dropped >= 0:
            yield _counter("dropped_packets", "Packets that the sniffer dropped.", facts.dropped)
        yield _gauge("seen_ratio", "The share of packets captured.", Coverage(facts).seen())
        if facts.now_ns() >= 0:
            until = facts.now_ns() / SECOND
            yield _gauge("analysed_timestamp_seconds", "How far the analysis has come.", until)
        yield _gauge("build_info", "The version.", {(VERSION,): 1}, ["version"])

    def _judgements(self) -> Iterator[Metric]:
        found = Counter[Labels]((f.code, f.severity, f.side or "unknown") for f in self._findings())
        yield _gauge("open_findings", "Findings open now.", found, ["code", "severity", "side"])
        opened = _by_one(self.opened.items())
        yield _counter(
            "findings", "Findings that opened, or grew this grave.", opened, ["severity"]
        )
        runs = _by_one(self.command_runs.items())
        yield _counter("command_runs", "Events for --on-finding.", runs, ["outcome"])


Values = float | Mapping[Labels, float]


def _by_one(values: Iterable[tuple[str, int]]) -> dict[Labels, float]:
    return {(label,): value for label, value in values}


def _counter(name: str, meaning: str, values: Values, names: Sequence[str] = ()) -> Metric:
    return _filled(CounterMetricFamily(f"rdmatop_{name}", meaning, labels=names), values)


def _gauge(name: str, meaning: str, values: Values, names: Sequence[str] = ()) -> Metric:
    return _filled(GaugeMetricFamily(f"rdmatop_{name}", meaning, labels=names), values)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: Values) -> Metric:
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        family.add_metric(key, value)
    return family
