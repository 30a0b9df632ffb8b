"""How far the capture itself can be trusted. These qualify every other finding."""

from collections.abc import Iterator

from rdmatop.engine.facts import MAX_FRAMES, Facts, Tally
from rdmatop.engine.host import BYPASS_PACKETS
from rdmatop.findings import remedies
from rdmatop.findings.catalogue import CATALOGUE
from rdmatop.findings.coverage import Coverage
from rdmatop.findings.coverage.forms import first_frames
from rdmatop.model.declare import replace
from rdmatop.model.finding import Finding
from rdmatop.model.units import duration, listed, plural

SHOWN_TRAFFIC = 5


def _finding(code: str, summary: str, *tallies: Tally, next_check: str = "") -> Finding:
    seen = [tally for tally in tallies if tally.count > 0]
    return Finding(
        code,
        CATALOGUE[code].severity,
        "the capture",
        summary,
        "capture",
        next_check or CATALOGUE[code].next_check,
        count=max(1, sum(tally.count for tally in seen)),
        start_ns=min((tally.start_ns for tally in seen), default=None),
        frames=tuple(sorted({frame for tally in seen for frame in tally.frames})[:MAX_FRAMES]),
    )


def _midstream(facts: Facts) -> Iterator[Finding]:
    late = [c for c in facts.connections.values() if c.inferred and c.transport != "UDP"]
    if late:
        guessed = any(connection.guessed() for connection in late)
        yield _finding(
            "capture-midstream",
            f"The capture holds no handshake for {plural(len(late), 'connection')}, so"
            f" {'ends and protocol are' if guessed else 'the protocol is'} inferred and the"
            " negotiated limits are unknown.",
            first_frames(late),
        )


def _forms(facts: Facts) -> Iterator[Finding]:
    for form in Coverage(facts).forms:
        finding = _finding(form.code, form.summary, *form.evidence, next_check=form.remedy)
        yield replace(finding, count=form.count, details={"form": form.name, **form.details})


def _duplicates(facts: Facts) -> Iterator[Finding]:
    parts = []
    if facts.copies.count:
        parts.append(f"holds {plural(facts.copies.count, 'packet')} twice")
    if facts.reordered.count:
        parts.append(f"holds {plural(facts.reordered.count, 'packet')} out of order")
    if parts:
        yield _finding(
            "capture-duplicates",
            f"The capture {listed(parts)}, as from a mirror port; each counts once, and none as a"
            " resend.",
            facts.copies,
            facts.reordered,
        )
    twice = facts.second_sightings.count
    shared = (
        f"share {plural(twice, 'packet')}, each counted once"
        if twice
        else "hold one direction each"
    )
    for skew in facts.skews:
        direction = "ahead of" if skew.ahead_ns >= 0 else "behind"
        finding = _finding(
            "capture-duplicates",
            f"The files {shared};"
            f" the clock of {skew.name} is {duration(abs(skew.ahead_ns))} {direction} that of"
            f" {skew.reference}, and its times are corrected.",
            facts.second_sightings,
            next_check="Check time synchronisation on the two hosts before you compare their logs.",
        )
        details: dict[str, object] = {
            "skew_ns": skew.ahead_ns,
            "samples": skew.samples,
            "unmatched": facts.unmatched.count,
        }
        yield replace(finding, subject=skew.name, confidence="likely", details=details)


def _snapped(facts: Facts) -> Iterator[Finding]:
    if facts.snapped.count:
        yield _finding(
            "capture-snapped",
            f"A snap length cut {plural(facts.snapped.count, 'packet')} short; sizes come from"
            " length fields, and decoding stops where the bytes do.",
            facts.snapped,
        )


def _cut_short(facts: Facts) -> Iterator[Finding]:
    for name in facts.cut_short:
        finding = _finding(
            "capture-cut-short",
            f"{name} ends in the middle of a packet, and was read up to there.",
        )
        yield replace(finding, subject=name)


def _bypassed(facts: Facts) -> Iterator[Finding]:
    host = facts.host
    unseen = host.unseen if not facts.rdma_packets and host.unseen >= BYPASS_PACKETS else 0
    if count := max(host.bypassed, unseen):
        finding = _finding(
            "capture-bypassed",
            f"The ports counted {plural(count, 'RDMA packet')} while the capture showed none: the"
            " traffic bypasses the capture, or its filter.",
            next_check=remedies.to_see_rdma(facts, counted=True),
        )
        yield replace(finding, count=count, start_ns=host.bypassed_ns or host.unseen_since_ns)


def _no_rdma(facts: Facts) -> Iterator[Finding]:
    if facts.rdma_packets:
        return
    kinds = sorted(facts.other_traffic.items(), key=lambda item: -item[1])
    names = [f"{name} ({count:,})" for name, count in kinds[:SHOWN_TRAFFIC]]
    if len(kinds) > SHOWN_TRAFFIC:
        names.append(plural(len(kinds) - SHOWN_TRAFFIC, "other kind"))
    holds = f"no RDMA, only {listed(names)}" if names else "no packets"
    check = remedies.to_see_rdma(facts, counted=facts.host.unseen >= BYPASS_PACKETS)
    why = " Hardware offload hides RoCE from a netdev." * remedies.offload_may_hide(facts)
    yield _finding("no-rdma-traffic", f"The capture holds {holds}.{why}", next_check=check)


def _limits(facts: Facts) -> Iterator[Finding]:
    for what, tally in facts.limits.items():
        finding = _finding(
            "capture-limit",
            f"rdmatop reached its limit of {what}, so some results are incomplete.",
            tally,
        )
        yield replace(finding, subject=what)


RULES = (
    _bypassed, _no_rdma, _forms, _snapped, _midstream, _duplicates, _cut_short, _limits,
)  # fmt: skip
