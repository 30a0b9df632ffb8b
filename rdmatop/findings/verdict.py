"""The answer in one word. "Healthy" needs grounds too."""

from typing import Literal

from rdmatop.engine.facts import Facts
from rdmatop.engine.host import BYPASS_PACKETS
from rdmatop.findings import faults, remedies
from rdmatop.findings.coverage import Coverage, Doubt
from rdmatop.findings.rules import violations
from rdmatop.findings.rules.hangs import is_overdue
from rdmatop.findings.unanswered import UNKNOWN, unanswered
from rdmatop.model.call import ANSWERED, REPLY_ONLY
from rdmatop.model.clock import SECOND
from rdmatop.model.connection import CONNECTING
from rdmatop.model.declare import dataclass
from rdmatop.model.finding import Finding, Severity
from rdmatop.model.units import plural

FAULT: Literal["fault"] = "fault"
# rdmatop's own shortcomings. With these, --fail-on cannot vouch for a capture.
INCOMPLETE = (faults.CODE, "capture-limit")
BLINDING = (*INCOMPLETE, "capture-bypassed", "capture-one-way")


@dataclass(frozen=True)
class Verdict:
    name: Literal["fault", "unknown", "healthy"]
    doubts: tuple[Doubt, ...] = ()  # why it is unknown


def unvouched(counted: list[Finding], judged: list[Finding], fail_on: Severity | None) -> str:
    """Why --fail-on cannot pass a capture in which it found nothing, if it cannot."""
    if fail_on is None or any(finding.at_least(fail_on) for finding in counted):
        return ""
    found = (each for top in judged for each in top.family() if each.code in INCOMPLETE)
    return next((f"--fail-on cannot pass this capture. {each.summary}" for each in found), "")


def verdict(
    facts: Facts, coverage: Coverage, shown: list[Finding], judged: list[Finding], error: str = ""
) -> Verdict:
    """A filter narrows the faults that are `shown`, but hides no doubt among those `judged`."""
    if any(finding.at_least("warning") for finding in shown):
        return Verdict(FAULT)
    own = [finding for finding in judged if _leaves_open(finding)]
    doubts = [Doubt(finding.summary, finding.next_check) for finding in own]
    if error:
        doubts.append(Doubt("The source failed before its end.", "Mend that, and run it again."))
    try:
        doubts = doubts or _nothing_to_judge(facts) or coverage.doubts()
        doubts = doubts or _lost_replies(facts) or _snapped_statuses(facts)
        doubts = doubts or _open_connects(facts)
    except Exception as failure:
        doubts = [Doubt(faults.summary("the verdict open", repr(failure)), faults.CHECK)]
    return Verdict("unknown", tuple(doubts)) if doubts else Verdict("healthy")


def _leaves_open(finding: Finding) -> bool:
    unproven = finding.code == violations.CODE and finding.severity == "info"
    return unproven or finding.code in BLINDING


def _nothing_to_judge(facts: Facts) -> list[Doubt]:
    connections = facts.connections.values()
    if facts.since_ns > facts.now_ns() >= 0:
        return [Doubt("The capture ends before the time given.", "Give an earlier --from.")]
    if not connections and any(kind.startswith("DC ") for kind in facts.other_traffic):
        return [
            Doubt(
                "The capture holds only NVIDIA's DC transport, which is counted but not followed.",
                "Read the adapters' counters (rdma statistic), or repeat the test over RC.",
            )
        ]
    if facts.rdma_packets or (facts.calls and not _only_helpers(facts)):
        readable = not connections or any(each.calls or not each.encrypted for each in connections)
        remedy = "Read the hosts' own counters, or capture a mount without encryption."
        return [] if readable else [Doubt("Encryption hides every call.", remedy)]
    return [
        Doubt(
            "The capture holds no RDMA packet and no storage call.",
            remedies.to_see_rdma(facts, counted=facts.host.unseen >= BYPASS_PACKETS)
            or "Capture while the trouble lasts, on the RDMA device (rdmatop --list) or a mirror"
            " port.",
        )
    ]


def _only_helpers(facts: Facts) -> bool:
    """A netdev shows how a mount begins, and then nothing of the RDMA that the adapter handles."""
    if facts.totals.states.get(REPLY_ONLY, 0) == facts.calls:
        return True  # a reply alone does not say whose it is
    calls = facts.open_calls.values()
    seen = {*facts.totals.operations, *(call.protocol for call in calls)}
    specs = {name: facts.protocols.by_name(name) for name in seen}
    return bool(seen) and all(spec and spec.name(name).helper for name, spec in specs.items())


def _snapped_statuses(facts: Facts) -> list[Doubt]:
    if not facts.snapped.count:
        return []
    unread = sum(
        each.outcomes[ANSWERED].count
        for each in facts.totals.each_operation()
        if ANSWERED in each.outcomes
    )
    # A cut CM message names no service, and a cut Send no protocol.
    carried = [each for each in facts.connections.values() if each.transport == "RC"]
    unnamed = 2 * sum(each.inferred and not each.calls for each in carried) >= len(carried) > 0
    if not unnamed and 10 * unread <= facts.totals.answered:
        return []
    what = "what the connections carry" if unnamed else f"the status of {plural(unread, 'call')}"
    return [Doubt(f"The snap length hides {what}.", "Capture with a snap length of 512 or more.")]


def _open_connects(facts: Facts) -> list[Doubt]:
    """One that is repeated has a finding of its own."""
    count = sum(
        each.state == CONNECTING
        and [step.name for step in each.steps] == ["REQ"]
        and facts.watched_until(each) - each.start_ns > SECOND
        for each in facts.connections.values()
    )
    if not count:
        return []
    return [
        Doubt(
            f"The capture does not show what became of {plural(count, 'RDMA connect')}.",
            "Capture both directions and every link of a bond, for half a minute or more.",
        )
    ]


def _lost_replies(facts: Facts) -> list[Doubt]:
    missed = [each for each in unanswered(facts) if each.stage == UNKNOWN]
    # The few calls that were answered cannot speak for as many others, however recent.
    most = len(missed) >= facts.totals.answered
    count = sum(most or is_overdue(each, facts) for each in missed)
    if not count:
        return []
    return [
        Doubt(
            f"No reply was seen to {plural(count, 'call')}, but the capture could have missed it.",
            "Capture both directions without drops, at the client if the server is too busy.",
        )
    ]
