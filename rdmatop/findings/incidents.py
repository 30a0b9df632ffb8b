"""Folds consequences under their cause and merges repeats, so that one incident is one entry."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from rdmatop.engine.facts import MAX_FRAMES, Facts
from rdmatop.findings.faults import fault
from rdmatop.findings.occurrence import SLACK_NS, Group, Hosts, Occurrence, time_covered
from rdmatop.model.call import Call
from rdmatop.model.finding import SEVERITIES, Finding

ENDS_WITH_PORT = re.compile(r"→ (?:\[.*\]|[^:]*):(\d+)$")

AFTERMATH = {
    "reconnect-loop", "connect-unanswered", "connect-refused", "call-unanswered",
    "credits-exhausted", "tcp-fallback",
}  # fmt: skip
REFUSALS = {"rdma-error", "rpc-rejected", "remote-error", "iwarp-terminate"}
OF_ONE_SERVICE = REFUSALS | {"protocol-violation", "receiver-not-ready", "service-error"}
LOSS = {"packet-loss", "retries-exhausted"}
# What each code can explain. Causes come before their consequences.
EXPLAINS: dict[str, set[str]] = {
    "fabric-changed": LOSS | AFTERMATH,
    "sa-unavailable": {"join-failed", "reconnect-loop", "tcp-fallback"},
    "pkey-mismatch": LOSS | AFTERMATH,
    "stale-path": LOSS | AFTERMATH,
    "ipoib-mode-mismatch": LOSS | {"connect-refused", "connect-unanswered"},
    "pause-storm": LOSS | {"congestion", "call-unanswered", "credits-exhausted", "slow-server"},
    "mtu-mismatch": LOSS | AFTERMATH | {"remote-error"},
    "wrong-traffic-class": LOSS,
    "congestion": {"packet-loss"},
    "protocol-violation": AFTERMATH | REFUSALS,
    "rdma-error": AFTERMATH,
    "rpc-rejected": AFTERMATH,
    "remote-error": AFTERMATH | LOSS,
    "iwarp-terminate": AFTERMATH,
    "receiver-not-ready": AFTERMATH,
    "retries-exhausted": AFTERMATH | {"packet-loss", "address-unanswered"},
    "packet-loss": {"credits-exhausted"},
    "connect-refused": {"tcp-fallback"},
    "connect-unanswered": {"tcp-fallback", "address-unanswered"},
    "service-error": {"reconnect-loop", "tcp-fallback"},
    "slow-server": {"credits-exhausted"},
    "call-unanswered": {"credits-exhausted", "reconnect-loop"},
}  # fmt: skip
RANKS = {code: rank for rank, code in enumerate(EXPLAINS)}


def fold(occurrences: Iterable[Occurrence[Any]], facts: Facts) -> list[Finding]:
    roots: list[Occurrence[Any]] = []
    causes: dict[tuple[str, Hosts], list[tuple[Occurrence[Any], Occurrence[Any]]]] = {}
    occurrences = list(occurrences)
    _fill_in_ports(occurrences)
    for each in sorted(occurrences, key=lambda o: (RANKS.get(o.code, len(RANKS)), o.start_ns)):
        root = _root_cause(each, causes)
        (root.consequences if root else roots).append(each)
        if each.code in EXPLAINS and not each.minor:
            causes.setdefault((each.code, each.hosts), []).append((each, root or each))
    resent: dict[Hosts, list[Call]] = {}
    for call in facts.troubled:
        if call.sends > 1 and call.connection in facts.connections:
            resent.setdefault(facts.connections[call.connection].hosts(), []).append(call)
    return _merge(roots, facts, resent)


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Gravest first, then by time lost."""
    return sorted(findings, key=lambda f: (-SEVERITIES.index(f.severity), -(f.time_lost_ns or 0)))


def _fill_in_ports(occurrences: list[Occurrence[Any]]) -> None:
    """A connection without its handshake has no port, which must not split a repeated fault."""
    fuller: dict[tuple[str, str], set[str]] = {}
    for each in occurrences:
        if _port(each.subject) >= 0:
            short = each.subject.rpartition(":")[0].replace("[", "").replace("]", "")
            fuller.setdefault((each.code, short), set()).add(each.subject)
    for each in occurrences:
        subjects = fuller.get((each.code, each.subject), set())
        if each.hosts and len(subjects) == 1:
            (each.subject,) = subjects


def _root_cause(
    effect: Occurrence[Any],
    causes: dict[tuple[str, Hosts], list[tuple[Occurrence[Any], Occurrence[Any]]]],
) -> Occurrence[Any] | None:
    for code, explained in EXPLAINS.items():
        if effect.code not in explained:
            continue
        for hosts in (effect.hosts, frozenset[int]()):
            for cause, root in causes.get((code, hosts), []):
                # A call that hangs was sent a little before whatever made it hang.
                began = max(effect.start_ns, min(effect.end_ns, cause.start_ns))
                soon = cause.start_ns - SLACK_NS <= effect.start_ns
                during = soon and cause.start_ns <= began <= cause.end_ns + SLACK_NS
                if during and _reaches(cause, effect):
                    return root
    return None


def _reaches(cause: Occurrence[Any], effect: Occurrence[Any]) -> bool:
    """Coming at the same time between the same hosts is not always enough."""
    if effect.code == "slow-server":
        return 2 * (cause.end_ns - effect.start_ns) >= effect.end_ns - effect.start_ns
    if cause.code in OF_ONE_SERVICE and effect.code != "tcp-fallback":
        return len({_port(cause.subject), _port(effect.subject)} - {-1}) <= 1
    return True


def _merge(
    occurrences: list[Occurrence[Any]], facts: Facts, resent: dict[Hosts, list[Call]]
) -> list[Finding]:
    groups: dict[tuple[str, str, str], list[Occurrence[Any]]] = {}
    for each in occurrences:
        groups.setdefault((each.code, each.subject, each.kind), []).append(each)
    return in_order(
        _finding(Group(same, facts, resent.get(same[0].hosts, [])), resent)
        for same in groups.values()
    )


def _finding(group: Group[Any], resent: dict[Hosts, list[Call]]) -> Finding:
    """`describe` gives the words; the figures that it leaves out are filled in here."""
    same, first = group.occurrences, group.occurrences[0]
    try:
        finding = first.describe(group)
    except Exception as error:
        finding = fault(f"a {first.code} finding without its words", repr(error))
    consequences = _merge([c for each in same for c in each.consequences], group.facts, resent)
    spans = [(o.start_ns, o.end_ns) for each in same for o in each.family() if o.costly]
    if not first.minor and "reconnect-loop" in EXPLAINS.get(first.code, ()):
        spans += [(call.start_ns, call.sent_ns) for call in group.victims()]
    frames = list(dict.fromkeys(frame for each in same for frame in each.frames if frame))
    label = group.facts.labels.get(_port(first.subject))
    return replace(
        finding,
        subject=f"{first.subject} ({label})" if label else first.subject,
        severity=max((f.severity for f in [finding, *consequences]), key=SEVERITIES.index),
        count=max(finding.count, len(same)),
        start_ns=first.start_ns,
        end_ns=max(each.end_ns for each in same),
        time_lost_ns=time_covered(spans) + (finding.time_lost_ns or 0) or None,
        frames=finding.frames or tuple(sorted(frames[: 2 * MAX_FRAMES])),
        consequences=tuple(consequences),
        details=finding.details | ({"kind": first.kind} if first.kind else {}),
    )


def _port(subject: str) -> int:
    found = ENDS_WITH_PORT.search(subject)
    return int(found[1]) if found else -1
