"""Recognises the ways in which a capture differs from the wire, and says what each prevents."""

from collections.abc import Iterable, Iterator

from rdmatop.engine.facts import Facts, Tally
from rdmatop.findings.coverage.census import Census
from rdmatop.findings.coverage.counts import Count, acknowledged, on_tcp, silent_side
from rdmatop.findings.coverage.timing import Resolution, Span
from rdmatop.model import labels
from rdmatop.model.connection import Connection
from rdmatop.model.declare import dataclass, field
from rdmatop.model.events import EXCERPT, SKIP_ADVICE
from rdmatop.model.units import duration, listed, plural, size, times

# With more than this, counts and rates are near enough, and a fault would hardly go unseen.
WHOLE = 0.98
FEW_PACKETS = 3
TELLING_RUNS = 8  # enough to tell bursts from even loss
CLUSTERED = 0.75
BLURRING_NS = 100_000_000
TELLING_MESSAGES = 64

MIRROR = "mirror the switch port to another host and run tcpdump -B 262144 -s 512 there"
PARTIAL = "counts and rates are partial, and a missing reply proves nothing"


@dataclass(frozen=True)
class Form:
    code: str
    name: str
    summary: str
    remedy: str  # empty for the catalogue's
    hides_faults: bool = False
    count: int = 1
    evidence: tuple[Tally, ...] = ()
    details: dict[str, object] = field(default_factory=dict)


def recognise(
    facts: Facts, census: Census, resolution: Resolution, blind: list[Span], seen: float
) -> list[Form]:
    return [
        *_one_way(facts, census),
        *_gaps(facts, census, blind, seen),
        *_skipped(facts),
        *_some_qps(census),
        *_timestamps(resolution),
        *_coalesced(facts, census),
    ]


def first_frames(connections: Iterable[Connection]) -> Tally:
    tally = Tally()
    for connection in connections:
        tally.add(connection.first_frame, connection.start_ns)
    return tally


def percent(share: float) -> str:
    return "under 1%" if share < 0.01 else f"about {min(share, 0.99):.0%}"


def _one_way(facts: Facts, census: Census) -> Iterator[Form]:
    halves = list(census.halves.values())
    if not halves:
        return
    ways = {(c.ends[silent_side(c)].address, c.ends[1 - silent_side(c)].address) for c in halves}
    side = silent_side(halves[0])
    silent, heard = halves[0].ends[side], halves[0].ends[1 - side]
    # A mirror of one direction treats every QP alike. A bond's hash does not.
    both = any(not c.one_way() and c.calls for c in facts.connections.values())
    sides = {address for pair in ways for address in pair[:1]} & {pair[1] for pair in ways}
    if both or sides:
        name = "bond"
        summary = (
            f"The capture holds only one direction of {plural(len(halves), 'connection')}, as on"
            " one link of a bond: the outcome of their calls is unknown, and others may be missing"
            " altogether."
        )
    else:
        name = "one_way"
        summary = (
            f"The capture holds packets from {labels.host(heard)} to {labels.host(silent)} but none"
            f" back, so the outcome of calls on {plural(len(halves), 'connection')} is unknown."
        )
    yield Form("capture-one-way", name, summary, "", True, len(halves), (first_frames(halves),))


def _gaps(facts: Facts, census: Census, blind: list[Span], seen: float) -> Iterator[Form]:
    whole, short = census.whole, facts.shortfall.losses.packets
    parts = list(_lacks(facts, census, blind))
    if not parts:
        return
    # The Middles of a transfer whose start is missing cannot be told from lost packets.
    chosen = facts.skips_data() or any(notice.code == EXCERPT for notice in facts.notices)
    cause = "these were left out of it or missed" if chosen else "the sniffer lost these"
    summary = f"The capture {listed(parts)}: {cause}, not {'lost by ' * chosen}the network."
    missed = max(whole.missed, facts.dropped, short)
    share = min(whole.share, 1.0 if census.halves or census.hollow else seen)
    partial = share < WHOLE and (missed > FEW_PACKETS or share < 0.8)
    name = _pattern(whole)
    if partial:
        how = {"bursts": ", losing them in bursts", "sampled": ", spread evenly as by sampling"}
        summary += f" It holds {percent(seen)} of the packets{how.get(name, '')}: {PARTIAL}."
    places = max(0, facts.gaps.count) + facts.gap_bytes.times + len(facts.pauses)
    yield Form(
        "capture-gap",
        name,
        summary,
        f"Find out why the sniffer stopped ({facts.pauses[-1].reason}), and capture again."
        if facts.pauses and len(parts) == 1
        else _less_loss(facts, name, bool(blind)),
        partial or bool(facts.pauses or blind),
        max(places, facts.dropped, short) or missed or 1,
        (facts.gaps, facts.gap_bytes),
        {"seen": round(seen, 4)},
    )


def _lacks(facts: Facts, census: Census, blind: list[Span]) -> Iterator[str]:
    whole, proven = census.whole, max(0, facts.gaps.count)
    if proven:
        # Whatever went missing before a connection's first packet, or after its last, left no hole.
        least = "at least " if whole.share < 0.5 else ""
        yield f"lacks {least}{plural(proven, 'packet')} that the receiver got"
    if facts.gap_bytes.count:
        yield f"lacks {size(facts.gap_bytes.count)} of TCP data that the receiver got"
    unexplained = sum(
        max(0, census.count(each).missed - each.gaps)
        for each in facts.connections.values()
        if whole.missed and not on_tcp(each)
    )
    if unexplained:
        what = f"{unexplained:,} more" if proven else plural(unexplained, "packet")
        yield f"lacks at least {what} that nobody asked for again"
    if facts.dropped > 0:
        yield f"reports {plural(facts.dropped, 'packet')} dropped"
    if short := facts.shortfall.losses.packets:
        yield f"holds at least {plural(short, 'packet')} fewer than the port counted"
    if facts.pauses:
        paused = duration(sum(gap.end_ns - gap.start_ns for gap in facts.pauses))
        yield f"was interrupted {times(len(facts.pauses))}, for {paused} in all"
    elif blind:
        asleep = duration(sum(end_ns - start_ns for start_ns, end_ns in blind))
        yield f"seems not to have been recording for {asleep}"


def _pattern(whole: Count) -> str:
    """Were each packet lost by itself, the one after a held one would be held as often as any."""
    if whole.runs < TELLING_RUNS:
        return "gaps"
    in_step = whole.in_step / (whole.runs + whole.in_step)
    together = whole.in_step >= TELLING_RUNS and in_step > 2 * whole.share
    if together or 1 - in_step < CLUSTERED * (1 - whole.share):
        return "bursts"
    return "sampled" if whole.share <= 0.55 else "scattered"


def _less_loss(facts: Facts, pattern: str, blind: bool) -> str:
    points = facts.points.values()
    if blind and any(point.subnet_manager for point in points):
        return "Capture on another host, or move the subnet manager: ibdump can stop on its port."
    # An adapter's sniffer has used a buffer before any filter or snap length acts.
    if any(point.on_adapter for point in points):
        return f"An adapter's sniffer cannot keep up with bursts: use less load, or {MIRROR}."
    if any(notice.code == SKIP_ADVICE for notice in facts.notices):
        return "Add --skip-data: most of these packets are the middles of Reads and Writes."
    if pattern == "sampled":
        return f"Switch off any sampling, or {MIRROR}."
    if pattern == "bursts" and not points:
        return f"Capture under less load, or {MIRROR}."
    return ""


def _skipped(facts: Facts) -> Iterator[Form]:
    if not facts.skipped_packets and not facts.stalled_writes.count:
        return
    stalled = facts.stalled_writes
    summary = (
        f"--skip-data left out {plural(facts.skipped_packets, 'middle packet')} of Reads and"
        " Writes; sizes and rates count them, and decoding stops where the bytes do."
    )
    if stalled.count:
        summary = (
            f"RDMA Writes stood still midway {times(stalled.count)}, and --skip-data hides a"
            " timeout that sends only their middle packets again."
        )
    yield Form(
        "capture-skipped-data",
        "skipped",
        summary,
        "Capture without --skip-data, or read the sender's count of ACK timeouts (rdma statistic)."
        * bool(stalled.count),
        bool(stalled.count),
        stalled.count or facts.skipped_packets,
        (stalled,),
        {"packets": facts.skipped_packets, "bytes": facts.skipped_bytes, "stalls": stalled.count},
    )


def _some_qps(census: Census) -> Iterator[Form]:
    # Where most packets are lost, a short connection is empty by chance.
    if census.hollow and census.whole.share > 0.5:
        yield Form(
            "capture-some-qps",
            "some_qps",
            f"The capture holds the handshake of {plural(len(census.hollow), 'connection')} but"
            " none of the traffic, so it sees only some QPs and cannot speak for the others.",
            "",
            True,
            len(census.hollow),
            (first_frames(census.hollow.values()),),
        )


def _timestamps(resolution: Resolution) -> Iterator[Form]:
    if not resolution.ns:
        return
    error = duration(resolution.ns)
    said = (
        f"Each direction was stamped in batches, up to {error} late, so replies can precede calls"
        if resolution.batched
        else f"The capture's clock ticks only every {error}"
    )
    yield Form(
        "capture-timestamps",
        "batched" if resolution.batched else "coarse",
        f"{said}: a latency may be off by that much, and shorter delays cannot be judged.",
        "",
        resolution.ns >= BLURRING_NS,
        details={"resolution_ns": resolution.ns},
    )


def _coalesced(facts: Facts, census: Census) -> Iterator[Form]:
    messages, acks = acknowledged(facts)
    if messages >= TELLING_MESSAGES and 2 * acks <= messages and census.whole.share > 0.5:
        yield Form(
            "capture-coalesced-acks",
            "coalesced",
            f"One ACK stands for {messages / acks:.1f} messages, as adapters coalesce them, so the"
            " time at which each message arrived is unknown.",
            "",
            details={"messages": messages, "acks": acks},
        )
