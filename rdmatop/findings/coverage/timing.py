"""How exact a capture's timestamps are, and when it was not recording.

The engine cannot wait for a measure, so `Stamps.inexact` is true from the first hints on, which
resends in a lossy capture also give. The rules ask here, where the whole capture is known.
"""

from math import gcd

from rdmatop.engine.facts import Facts
from rdmatop.engine.stamps import Lull
from rdmatop.findings.coverage.counts import Count
from rdmatop.model.clock import SECOND
from rdmatop.model.connection import UDP, Connection
from rdmatop.model.declare import dataclass

Span = tuple[int, int]

COARSE_NS = 1_000_000
LONGEST_BATCH_NS = 2 * SECOND
LATENESS_MARGIN = 4  # the worst that was measured need not be the worst that happened
# A run of missing packets stands out if it is this long, and this many times the others.
LONG_RUN, UNUSUAL = 32, 10
# A client that waits resends, reconnects or sends a keep-alive well within this time.
LIFELESS_NS = 300 * SECOND
UDP_RESEND_NS = 3 * SECOND  # NFS clients first resend after about a second


@dataclass(frozen=True)
class Resolution:
    ns: int = 0
    batched: bool = False  # each direction is stamped apart, so answers may come first


def resolution(facts: Facts) -> Resolution:
    stamps = facts.stamps
    # A coarse clock either stands still or jumps.
    stepped = stamps.ties + stamps.pauses + 1 >= 0.95 * int(facts.packets)
    if stepped and stamps.ties >= max(4, facts.packets // 8):
        grain_ns = stamps.grain_ns or gcd(facts.start_ns, SECOND)
        if grain_ns >= COARSE_NS:
            return Resolution(grain_ns if stamps.pauses > 8 else min(grain_ns, SECOND))
    if stamps.late < max(2, facts.packets // 100):
        return Resolution()
    # Two of any three batches are of one direction, so three take at least a period. A mirror port
    # swaps packets too, but it leaves shorter pauses between others.
    if 0 < stamps.period_ns < stamps.late_ns:
        return Resolution(batched=True)  # out of order, but by no amount that is known
    period_ns = min(stamps.period_ns or 2 * stamps.late_ns, LONGEST_BATCH_NS)
    return Resolution(max(stamps.late_ns, period_ns), batched=True)


def lateness_ns(facts: Facts) -> int:
    """How long after a packet a late stamp, or a mirror's copy, may make it seem sent again."""
    stamps, error_ns = facts.stamps, resolution(facts).ns
    if not (stamps.late or facts.copies.count or facts.reordered.count):
        return 0  # however coarse its clock, every packet is in its place
    if error_ns:
        return min(SECOND, LATENESS_MARGIN * max(error_ns, stamps.late_ns))
    mirrored = stamps.inexact() and 4 * facts.copies.count > facts.packets
    return SECOND if mirrored else 0


def keeps_order(connection: Connection, facts: Facts) -> bool:
    """Whether the order of its two directions in the capture is that of the wire."""
    stamps = facts.stamps
    if not stamps.inexact():
        return True
    return connection.flawless() and not (stamps.late and resolution(facts).ns)


def blind_spans(facts: Facts, whole: Count) -> list[Span]:
    """When the sniffer probably was not recording, though it did not say so."""
    spans = [(each.start_ns, each.end_ns) for each in facts.stamps.lulls if _slept(each, whole)]
    lifeless = [each for each in facts.stamps.lulls if each.end_ns - each.start_ns >= LIFELESS_NS]
    lifeless += _spliced(facts)
    for each in facts.connections.values() if lifeless else ():
        # The sequence numbers of a connection that outlasts a lull tell what happened in it.
        if each.fabric != UDP:
            lifeless = [
                x for x in lifeless if each.start_ns > x.start_ns or each.last_ns < x.end_ns
            ]
    spans += [(each.start_ns, each.end_ns) for each in lifeless]
    return sorted({*spans, *_gone_quiet(facts)})


def _spliced(facts: Facts) -> list[Lull]:
    """Over UDP a caller repeats itself. One that went on without doing so got its reply unseen."""
    lulls = [each for each in facts.stamps.lulls if each.end_ns - each.start_ns >= UDP_RESEND_NS]
    waits = [
        (call.sent_ns, flow.answered_ns)
        for call in ((*facts.troubled, *facts.open_calls.values()) if lulls else ())
        if call.fabric == UDP and call.sends == 1 and not call.reply_frame
        if (flow := facts.connections.get(call.connection)) is not None
    ]
    return [
        each
        for each in lulls
        if any(
            0 <= each.start_ns - sent_ns < UDP_RESEND_NS and went_on_ns >= each.end_ns
            for sent_ns, went_on_ns in waits
        )
    ]


def _slept(lull: Lull, whole: Count) -> bool:
    others = max(0, whole.missed - lull.missed) / max(1, whole.runs - 1)
    return lull.missed >= LONG_RUN and (whole.runs < UNUSUAL or lull.missed >= UNUSUAL * others)


def _gone_quiet(facts: Facts) -> list[Span]:
    """The times in which the port counted packets, and the capture holds none."""
    silent = [(each.start_ns, each.end_ns) for each in facts.stamps.lulls]
    if facts.packets and facts.watched_ns - facts.end_ns >= SECOND:
        silent.append((facts.end_ns, facts.watched_ns))
        # ibdump may stop without a word on the subnet manager's port.
        if facts.shortfall.since_ns < 0 and any(p.subnet_manager for p in facts.points.values()):
            return silent[-1:]
    return [
        (start_ns, end_ns)
        for start_ns, end_ns in silent
        if any(
            min(end_ns, each.end_ns) - max(start_ns, each.start_ns) > 2 * SECOND
            or start_ns < each.start_ns < each.end_ns <= end_ns
            for each in facts.shortfall.losses.stretches
        )
    ]
