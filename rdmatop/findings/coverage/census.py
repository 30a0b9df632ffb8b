"""What a capture holds and lacks of all its connections, worked out once."""

from collections import Counter
from functools import cached_property

from rdmatop.engine.facts import Facts
from rdmatop.findings.coverage.counts import (
    ANSWERS,
    Count,
    answered_unseen,
    carried,
    count_all,
    count_of,
    on_tcp,
    silent_side,
)
from rdmatop.model.clock import SECOND
from rdmatop.model.connection import (
    CONNECTING,
    IPOIB,
    REFUSED,
    SDP,
    UNKNOWN,
    Connection,
)

# Two directions that were both captured find each other within this many packets.
PAIRED_WITHIN = 16
STRAY_PACKETS = 4  # too few to show that a connection worked
BY_CHANCE = 1e-3  # that the sniffer's losses alone took every question of a handshake


class Census:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def count(self, connection: Connection) -> Count:
        return count_of(connection, self._facts)

    @cached_property
    def whole(self) -> Count:
        return count_all(self._facts)

    @cached_property
    def halves(self) -> dict[int, Connection]:
        """By ID, the connections of which one direction takes a path that is not captured."""
        connections = self._facts.connections.values()
        lone = [each for each in connections if answered_unseen(each)]
        if not lone:
            return {}
        # Other traffic may take another path, so only a connection of the same fabric counts.
        directions = Counter(
            (c.fabric, c.ends[side].address, c.ends[1 - side].address)
            for c in connections
            for side in range(2)
            if c.ends[side].packets
        )
        found = {}
        for each in lone:
            side = silent_side(each)
            silent, heard = each.ends[side], each.ends[1 - side]
            never = not directions[each.fabric, silent.address, heard.address]
            # Where most packets are lost, a short connection is one-way by chance.
            enough = int(heard.packets) * self.whole.share >= (
                PAIRED_WITHIN if each.inferred else 4
            )
            unasked = len({step.name for step in each.steps}.intersection(ANSWERS))
            enough = enough or (unasked > 1 and (1 - self.whole.share) ** unasked < BY_CHANCE)
            if enough or (never and self.whole.share > 0.5):
                found[each.id] = each
        return found

    @cached_property
    def hollow(self) -> dict[int, Connection]:
        """By ID, storage connections that show only their handshake. A client speaks at once."""
        return {
            each.id: each
            for each in self._facts.connections.values()
            if each.protocol not in (UNKNOWN, IPOIB, SDP)
            and not (each.calls or each.inferred or on_tcp(each) or each.state == CONNECTING)
            and any(step.name == "RTU" for step in each.steps)
            and not (carried(each, 0) or carried(each, 1))
            and self._facts.watched_until(each) - each.start_ns > SECOND
        }

    def only_scraps(self) -> bool:
        """Whether it holds reliable connections, but none that is more than a few stray packets."""
        facts = self._facts
        if facts.totals.answered:
            return False
        reliable = [each for each in facts.connections.values() if each.transport == "RC"]
        if not reliable:  # all that RoCE has besides is the CM, and UD
            if facts.connections or not facts.rdma_packets:
                return False
            others = facts.other_traffic or facts.fabric.neighbours
            return facts.rdma_packets <= STRAY_PACKETS or not others
        return not any(_two_sided(each) or each.state == REFUSED for each in reliable)


def _two_sided(connection: Connection) -> bool:
    one, other = carried(connection, 0), carried(connection, 1)
    whole = not (connection.inferred or connection.holes)
    return min(one, other) > 0 and (whole or one + other > STRAY_PACKETS)
