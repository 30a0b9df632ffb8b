"""Stateids, sequence IDs and slots that were used where they do not belong."""

from collections.abc import Iterator

from rdmatop.engine.facts import Facts, Refusals
from rdmatop.findings.diagnosis import PERSISTENT_COUNT
from rdmatop.findings.occurrence import Group, Occurrence, Words
from rdmatop.model.clock import SECOND
from rdmatop.model.units import times
from rdmatop.protocols.nfs.rules.common import client, name, scope_of, signs
from rdmatop.protocols.nfs.state import events
from rdmatop.protocols.nfs.state.events import Sign
from rdmatop.protocols.nfs.state.held import UNSEEN
from rdmatop.protocols.nfs.state.stateids import ENDING

CODE = "state-misused"
STATEIDS = (events.OTHER_FILE, events.AFTER_END)
NUMBERS = (events.SLOT_ORDER, events.SLOT_RANGE, events.SLOT_REUSED, events.OWNER_ORDER)
RACE_NS = SECOND  # for a call that was built before the stateid ended, and sent after
QUEUED_CALLS = 24  # that may be on their way when a stateid is revoked


def occurrences(facts: Facts) -> Iterator[Occurrence[Sign]]:
    for sign in signs(facts, *STATEIDS, *NUMBERS):
        if sign.kind in STATEIDS or _proven(sign):
            yield Occurrence(
                CODE, scope_of(sign), sign.start_ns, sign.end_ns,
                [sign.earlier_frame, *sign.frames], sign, _describe, sign.kind, costly=False,
                minor=_routine(sign), count=sign.count,
            )  # fmt: skip


def _proven(sign: Sign) -> bool:
    """A number is the client's mistake only if the capture holds every call before it."""
    if sign.kind == events.SLOT_REUSED:
        return sign.whole
    if not sign.whole or sign.expected < 0:
        return False
    if sign.kind == events.SLOT_RANGE:
        return sign.subject > sign.expected
    return sign.sent not in (sign.expected, sign.expected - 1)


def _routine(sign: Sign) -> bool:
    """Races that Linux loses now and then, and recovers from at once."""
    if sign.kind == events.SLOT_ORDER:  # an interrupted call took a number, and was never sent
        return sign.count < PERSISTENT_COUNT and sign.sent == sign.expected + 1
    ended = sign.grant.ended if sign.grant else None
    if sign.kind != events.AFTER_END or ended is None or sign.grant is None:
        return False
    soon = sign.end_ns - ended.time_ns < RACE_NS
    # Calls that were queued behind a revocation are part of it.
    return soon and sign.grant.ended_by not in ENDING and sign.count < QUEUED_CALLS


def _describe(group: Group[Sign]) -> Words:
    sign = next((each.about for each in group.occurrences if not each.minor), group.items[0])
    outcome = f"answered {sign.status}" if sign.status else "accepted it, which it should not"
    again = f", {times(group.count())}" if group.count() > 1 else ""
    if sign.kind == events.SLOT_REUSED:
        outcome = "took it for a retry"
    return Words(
        f"The {client(sign)} {_deed(sign)}{again}; the server {outcome}.",
        "client",
        "certain" if sign.status or sign.kind == events.OTHER_FILE else "likely",
        severity="info" if all(each.minor for each in group.occurrences) else None,
        log_text="returned a bad sequence-id error" if sign.status == "BAD_SEQID" else None,
    )


def _deed(sign: Sign) -> str:
    grant = sign.grant
    if grant is not None:
        what = "stateid" if grant.kind == UNSEEN else f"{grant.kind} stateid"
        sent = f"sent {sign.text} for {name(sign.file)} with"
        if sign.kind == events.OTHER_FILE:
            return f"{sent} the {what} of another file, {name(grant.file)}"
        how = (
            f"its {grant.ended_by}" if grant.ended_by in ENDING else f"{grant.ended_by} revoked it"
        )
        return f"{sent} its old {what}, after {how} in frame {sign.earlier_frame}"
    if sign.kind == events.SLOT_RANGE:
        return f"used slot {sign.subject}, where the highest allowed was {sign.expected}"
    if sign.kind == events.SLOT_REUSED:
        return f"used sequence ID {sign.sent} on slot {sign.subject} again, for another request"
    where = f"on slot {sign.subject}" if sign.kind == events.SLOT_ORDER else f"in {sign.what}"
    return f"sent sequence ID {sign.sent} {where}, where {sign.expected} was next"


def background(refusals: Refusals, facts: Facts) -> str:
    """What the state adds to an error about sequence IDs, as a sentence."""
    kinds = (events.OWNER_KNOWN, events.SLOT_ORDER)
    sign = next((each for each in signs(facts, *kinds) if each.call is refusals.call), None)
    if sign is None:
        return ""
    if sign.kind == events.OWNER_KNOWN:
        return (
            " The LOCK presents as new a lock owner that the server has known since frame"
            f" {sign.earlier_frame}."
        )
    if sign.sent == sign.expected:
        return f" On slot {sign.subject} the client's sequence ID, {sign.sent}, was the right one."
    if sign.sent == 1 and sign.expected != 2:
        return (
            f" The client began slot {sign.subject} afresh at sequence ID 1, so the two disagree on"
            " which slots were given up."
        )
    return ""
