"""The JSON contract. Times are nanoseconds, sizes are bytes, and unknown is null."""

from collections.abc import Callable, Sequence

from rdmatop.engine.facts import Facts
from rdmatop.findings.coverage import Coverage
from rdmatop.findings.unanswered import Waiting, unanswered
from rdmatop.findings.verdict import Verdict, verdict
from rdmatop.model import labels
from rdmatop.model.call import Call, Chunk
from rdmatop.model.connection import Connection
from rdmatop.model.declare import asdict
from rdmatop.model.finding import Finding
from rdmatop.model.host import increases
from rdmatop.model.saved import SavedFile, citations
from rdmatop.model.totals import OperationTotals, Totals
from rdmatop.model.units import or_none
from rdmatop.output import fabric
from rdmatop.output.connections import connection_record, latency_record, timings_record
from rdmatop.output.fabric import Record
from rdmatop.performance.bottlenecks import judge_pace

SCHEMA = 1
MAX_UNANSWERED = 1000


def call_record(call: Call) -> Record:
    latency = call.latency_ns()
    phases = {
        "transfer": call.transfer_ns,
        "server": call.server_ns(),
        "recovery": call.recovery_ns,
    }
    return {
        "connection": call.connection,
        "fabric": call.fabric,
        "protocol": call.protocol,
        "version": or_none(call.version),
        "minor_version": or_none(call.minor_version),
        "id": labels.identifier(call),
        "operation": call.operation or None,
        "operations": call.operations,
        "purpose": call.purpose() or None,
        "state": call.state,
        "status": call.status or None,
        "failed": call.failed if call.status else None,
        "sends": call.sends or None,
        "start_ns": call.start_ns,
        "latency_ns": or_none(latency),
        "phases_ns": phases if latency >= 0 else None,
        "budget_ns": call.budget.parts() if call.budget else None,
        "call_frame": call.call_frame or None,
        "reply_frame": call.reply_frame or None,
        "file": call.file.label if call.file else None,
        "handle": call.file.handle.hex() or None if call.file else None,
        "offset": or_none(call.offset),
        "data_bytes": or_none(call.data_bytes),
        "rkey": next((f"{s.key:#x}" for chunk in call.chunks for s in chunk.segments), None),
        "chunks": [_chunk_record(chunk) for chunk in call.chunks],
        "missing_bytes": call.missing_bytes,
        "cut": call.cut,
        "encrypted": call.encrypted,
        "outcome_unknown": call.outcome_unknown,
        "problems": [{"kind": p.kind, "text": p.text, "frame": p.frame} for p in call.problems],
        "waits": call.waits,
        **call.record(),
    }


def _chunk_record(chunk: Chunk) -> Record:
    return {
        "kind": chunk.kind,
        "position": or_none(chunk.position),
        "rkeys": [f"{key:#x}" for key in dict.fromkeys(each.key for each in chunk.segments)],
        "offered": chunk.offered,
        "moved": chunk.moved,
        "first_frame": chunk.first_frame or None,
        "last_frame": chunk.last_frame or None,
    }


def document(
    facts: Facts,
    findings: list[Finding],
    error: str,
    shown: tuple[list[Connection], Totals, Callable[[Call], bool]] | None = None,
    outcome: Verdict | None = None,
    coverage: Coverage | None = None,
) -> Record:
    """`shown` narrows it to some connections, and to the totals and the test of some calls."""
    connections, totals, shows = shown or (facts.connections.values(), facts.totals, bool)
    waiting = [each for each in unanswered(facts) if shows(each.call)]
    coverage = coverage or Coverage(facts)
    outcome = outcome or verdict(facts, coverage, findings, findings, error)
    paces = judge_pace(facts, coverage, shown and shown[0])
    return {
        "schema": SCHEMA,
        "verdict": outcome.name,
        "doubts": [asdict(each) for each in outcome.doubts],
        "capture": {
            "packets": facts.packets,
            "bytes": facts.bytes,
            "start_ns": or_none(facts.start_ns),
            "end_ns": or_none(facts.end_ns),
            "dropped": or_none(facts.dropped),
            "seen": round(coverage.seen(), 4),
            "rdma_packets": facts.rdma_packets,
            "skipped_packets": facts.skipped_packets,
            "other_traffic": facts.other_traffic,
            "calls": facts.calls,
            "notices": [notice.text for notice in facts.notices],
            "saved": [asdict(each) for each in facts.saved],
            "error": error or None,
        },
        "connections": [
            connection_record(each, facts, coverage.seen(each)) for each in connections
        ],
        "operations": [_operation_record(each) for each in totals.each_operation()],
        "statuses": _status_records(totals),
        "unanswered": [_unanswered_record(each) for each in waiting[:MAX_UNANSWERED]],
        "neighbours": fabric.neighbour_records(facts),
        "subnet_manager": fabric.manager_record(
            facts.fabric, latency_record(facts.fabric.manager.latency)
        ),
        "groups": fabric.group_records(facts.fabric),
        "ports": _port_records(facts),
        "passages": [asdict(each) for each in facts.passages.each],
        "findings": [finding_record(finding, facts.saved) for finding in findings],
        "bottlenecks": [asdict(each.bottleneck) for each in paces],
    }


def _status_records(totals: Totals) -> list[Record]:
    return [
        {
            "protocol": each.protocol,
            "purpose": each.purpose or None,
            "status": status,
            "failed": outcome.failed,
            "count": outcome.count,
            "calls": each.count,
            "first_frame": outcome.frame,
        }
        for each in totals.each_purpose()
        for status, outcome in each.outcomes.items()
    ]


def _operation_record(totals: OperationTotals) -> Record:
    return {
        "protocol": totals.protocol,
        "operation": totals.operation or None,
        "count": totals.count,
        "errors": totals.errors,
        "data_bytes": totals.data_bytes,
        **timings_record(totals.timings),
        "budget_ns": totals.budget.parts() if totals.timings.latency.count else None,
    }


def _unanswered_record(waiting: Waiting) -> Record:
    return call_record(waiting.call) | {"stage": waiting.stage, "waited_ns": waiting.waited_ns}


def _port_records(facts: Facts) -> list[Record]:
    records: list[Record] = []
    for host, state in facts.host.latest.items():
        risen = increases(facts.host.first[host], state)
        for port in state.ports:
            common = {
                "host": host,
                "kind": "rdma",
                "name": port.name,
                "risen": risen.get(port.name, {}),
            }
            pairs = [asdict(pair) for pair in state.queue_pairs if pair.device == port.device]
            ids = [asdict(each) for each in state.cm_ids if each.device == port.device]
            records.append(common | asdict(port) | {"queue_pairs": pairs, "cm_ids": ids})
        for netdev in state.netdevs:
            common = {"host": host, "kind": "netdev", "risen": risen.get(netdev.name, {})}
            neighbours = [asdict(each) for each in state.neighbours if each.netdev == netdev.name]
            records.append(common | asdict(netdev) | {"neighbours": neighbours})
    return records


def finding_record(finding: Finding, saved: Sequence[SavedFile] = ()) -> Record:
    return {
        "code": finding.code,
        "severity": finding.severity,
        "subject": finding.subject,
        "summary": finding.summary,
        "side": finding.side,
        "log_text": finding.log_text,
        "log_source": finding.log_source,
        "next_check": finding.next_check,
        "confidence": finding.confidence,
        "count": finding.count,
        "start_ns": finding.start_ns,
        "time_lost_ns": finding.time_lost_ns,
        "frames": list(finding.frames),
        "citations": [asdict(each) for each in citations(saved, finding.frames)],
        "details": finding.details,
        "affected": asdict(finding.affected),
        "cause": finding.cause,
        "because": finding.because,
        "consequences": [finding_record(each, saved) for each in finding.consequences],
    }
