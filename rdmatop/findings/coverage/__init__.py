"""The one answer to whether this capture would have shown a packet.

A sender's sequence numbers account for all that it sent up to its latest request. Beyond that, and
for packets without a number, only the losses nearby can say how likely one is to be missing.
"""

from collections.abc import Iterator
from functools import cached_property
from math import exp

from rdmatop.engine.facts import Facts
from rdmatop.engine.phases import covered
from rdmatop.engine.timers import REORDER_NS
from rdmatop.findings.catalogue import CATALOGUE
from rdmatop.findings.coverage import forms, timing
from rdmatop.findings.coverage.census import Census
from rdmatop.findings.coverage.counts import (
    answered_unseen,
    carried,
    cut_off,
    held_by_all,
    on_tcp,
    vouched,
)
from rdmatop.model.clock import SECOND
from rdmatop.model.connection import Connection
from rdmatop.model.declare import dataclass
from rdmatop.model.losses import Losses, Stretch

# A packet that is looked for and not found is far likelier to be in a hole than any other is.
SUSPECT = 0.02
ISOLATED = 2  # so few missing packets, or runs of them, set no rate
NEAR_NS = 2 * SECOND
# A connection that goes this many usual runs without a loss is that much less likely to have any.
CLEAN_RUNS = 4
SHORT_PACKETS = 16  # with fewer, a connection's lack of holes says nothing of the sniffer's losses


@dataclass(frozen=True)
class Doubt:
    """Why the capture could hide a fault."""

    reason: str
    remedy: str


SCRAPS = Doubt(
    "The capture holds no connection on which both ends sent traffic.",
    "Capture for longer, in both directions and without sampling, while the trouble lasts.",
)


class Coverage:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._census = Census(facts)
        self._paused = [(gap.start_ns, gap.end_ns) for gap in facts.pauses]
        self._resolution = timing.resolution(facts)
        self.resolution_ns = self._resolution.ns  # how far a timestamp may be off

    def chance(self, connection: Connection, side: int, start_ns: int, end_ns: int) -> float:
        """How likely a message that `side` sent in this time is to be in the capture."""
        paused = any(first <= start_ns and end_ns <= last for first, last in self._paused)
        if paused or not self.captures(connection, side):
            return 0.0
        start_ns, end_ns = self._widened(start_ns, end_ns)
        end = connection.ends[side]
        holes = [each for each in _during(end.losses, start_ns, end_ns) if each.hidden]
        # A coarse clock hides batches that are shorter than its tick, but not their disorder.
        batched = self._resolution.batched or (self.resolution_ns > 0 and connection.reordered > 0)
        # What was stamped early may have gone by before the connection was known.
        # A hole, too, may be stamped far from the time of what it lacks.
        early = batched and (start_ns <= connection.start_ns or end.holes > 0)
        if connection.inferred and connection.reordered:
            early = early or start_ns <= connection.start_ns + REORDER_NS
        missing = SUSPECT * early
        if holes:
            hidden = sum(each.hidden for each in holes)
            held = holes[-1].held_after - holes[0].held_before
            missing = max(SUSPECT, hidden / (hidden + held + 1))
        proven_ns = end.last_ns if on_tcp(connection) else end.requested_ns
        if start_ns < end.numbered_ns:
            until_ns = min(end_ns, end.numbered_ns)
            missing = max(missing, self._missing(connection, start_ns, until_ns))
        # Of two packets with one stamp, either may be the later.
        if end_ns + self.resolution_ns > proven_ns:
            end_ns = max(end_ns, proven_ns)
            missing = max(missing, self._missing(connection, max(start_ns, proven_ns), end_ns))
        return 1 - missing

    def chance_unnumbered(
        self, connection: Connection, side: int, start_ns: int, end_ns: int
    ) -> float:
        """The same for an ACK, a NAK or a resend, whose loss leaves no hole."""
        if not self.captures(connection, side):
            return 0.0
        return 1 - self._missing(connection, *self._widened(start_ns, end_ns))

    def captures(self, connection: Connection, side: int) -> bool:
        """Whether this direction passes the sniffer, as far as anything shows."""
        if carried(connection, side) > 0:
            return True
        if answered_unseen(connection) or connection.id in self._census.hollow:
            return False
        # Its silence may be the fault, if such silences are not the capture's habit.
        return connection.ends[side].packets > 0 and not self._census.halves

    def blind_ns(self, start_ns: int, end_ns: int) -> int:
        """How much of this time the capture was, or probably was, not recording at all."""
        return covered(self._paused + self._blind, start_ns, end_ns)

    def seen(self, connection: Connection | None = None) -> float:
        """The share of the wire's packets that the capture holds."""
        if connection is None:
            return self._seen
        if connection.id in self._census.hollow:
            return 0.0
        share = self._census.count(connection).share
        return share / 2 if connection.id in self._census.halves else share

    def partial(self, connection: Connection | None = None) -> str:
        """That share in words, if it is so low that counts and rates mislead; else nothing."""
        seen = self.seen(connection)
        return forms.percent(seen) if seen < forms.WHOLE else ""

    @cached_property
    def forms(self) -> list[forms.Form]:
        """The ways in which the capture differs from the wire."""
        return forms.recognise(self._facts, self._census, self._resolution, self._blind, self._seen)

    def doubts(self) -> list[Doubt]:
        found = [
            Doubt(each.summary, each.remedy or CATALOGUE[each.code].next_check)
            for each in self.forms
            if each.hides_faults
        ]
        return found or [SCRAPS] * self._census.only_scraps()

    @cached_property
    def _blind(self) -> list[timing.Span]:
        return timing.blind_spans(self._facts, self._census.whole)

    @cached_property
    def _seen(self) -> float:
        facts, census = self._facts, self._census
        held = held_by_all(facts)
        # An unseen direction or QP is taken to be as busy as those that were captured.
        unseen = sum(end.packets for each in census.halves.values() for end in each.ends)
        unseen += len(census.hollow) * held // max(1, len(facts.connections) - len(census.hollow))
        return min(
            census.whole.share * _share(held, unseen),
            _share(facts.packets, facts.dropped),
            _share(facts.rdma_packets, facts.shortfall.losses.packets),
        )

    def _widened(self, start_ns: int, end_ns: int) -> tuple[int, int]:
        """An answer in a batch may be stamped before its question."""
        return start_ns - self.resolution_ns, end_ns

    def _missing(self, connection: Connection, start_ns: int, end_ns: int) -> float:
        """The share of packets that the sniffer lost about then, where no number proves it."""
        facts = self._facts
        signs = [self.blind_ns(start_ns, end_ns) / max(1, end_ns - start_ns)]
        if signs[0]:
            signs.append(SUSPECT)
        if any(_during(facts.shortfall.losses, start_ns, end_ns)):
            signs.append(max(SUSPECT, 1 - self._seen))
        elif vouched(facts, start_ns, end_ns):
            return max(*signs, self._lost_nearby(connection, start_ns, end_ns))
        # Or the holes account for them all. With Middles left out, one drop may make a long hole.
        if facts.dropped > (0 if facts.skips_data() else facts.gaps.count):
            dropped = sum(each.packets for each in _during(facts.drops.losses, start_ns, end_ns))
            signs.append(1 - _share(facts.packets, dropped))
        for cut_ns, packets in cut_off(connection):
            if start_ns - NEAR_NS <= cut_ns <= end_ns:
                signs.append(1 - _share(1, packets))
        near = self._lost_nearby(connection, start_ns, end_ns)
        return max(*signs, near, self._lost_elsewhere(connection))

    def _lost_nearby(self, connection: Connection, start_ns: int, end_ns: int) -> float:
        held = missed = 0
        for end in connection.ends:
            if near := list(_during(end.losses, start_ns - NEAR_NS, end_ns + NEAR_NS)):
                held += end.packets - near[0].held_before
                missed += sum(each.packets for each in near)
        if missed > ISOLATED:  # but not what the network lost
            missed = min(missed, self._census.count(connection).missed)
        return 1 - _share(held, missed - ISOLATED)

    def _lost_elsewhere(self, connection: Connection) -> float:
        """The capture's habit, as far as the connection's own latest packets do not belie it."""
        census = self._census
        whole, packets = census.whole, sum(end.packets for end in connection.ends)
        # Connections too short to show holes lose a whole direction instead, or all their traffic.
        habit = len(census.halves) + len(census.hollow) > 1
        if packets < SHORT_PACKETS and (habit or census.count(connection).missed):
            return max(SUSPECT, 1 - self._seen)
        if whole.runs <= ISOLATED and whole.share > 0.5 and packets >= SHORT_PACKETS:
            return 0.0
        clean = 0
        for end in connection.ends:
            stretches = end.losses.stretches if end.losses else []
            clean += end.packets - (stretches[-1].held_after if stretches else 0)
        usual = max(1.0, 2 * whole.held / max(1, whole.runs))  # with the ACKs between them
        return (1 - whole.share) * exp(-clean / (CLEAN_RUNS * usual))


def _share(held: int, missed: int) -> float:
    return held / (held + missed) if missed > 0 else 1.0


def _during(losses: Losses | None, start_ns: int, end_ns: int) -> Iterator[Stretch]:
    for each in losses.stretches if losses else ():
        if each.end_ns >= start_ns and (each.start_ns < end_ns or each.end_ns == end_ns):
            yield each
