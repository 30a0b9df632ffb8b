"""Counts the packets that a capture holds and lacks of one connection."""

from typing import Final

from rdmatop.engine.facts import Facts
from rdmatop.model.clock import SECOND
from rdmatop.model.connection import IWARP, TCP, Connection
from rdmatop.model.message import SEND, WRITE

CM_MESSAGES: Final = frozenset(("REQ", "MRA", "REJ", "REP", "RTU", "DREQ", "DREP"))
ANSWERS: Final = ("REP", "RTU", "DREP", "SYN-ACK")


class Count:
    """Of packets with sequence numbers. Nothing shows how many ACKs are missing."""

    def __init__(self, missed: int = 0, runs: int = 0) -> None:
        self.held = 0
        self.missed = missed
        self.runs = runs
        self.in_step = 0  # those held that came right after the one before

    def add(self, other: "Count") -> None:
        self.held += other.held
        self.missed += other.missed
        self.runs += other.runs
        self.in_step += other.in_step

    @property
    def share(self) -> float:
        return self.held / (self.held + self.missed) if self.missed > 0 else 1.0


def on_tcp(connection: Connection) -> bool:
    return connection.fabric in (TCP, IWARP) or connection.transport == "TCP"


def carried(connection: Connection, side: int) -> int:
    """The packets of its QP or socket. The CM has a QP of its own, and so may take another path."""
    packets: int = connection.ends[side].packets
    for step in connection.steps:
        if step.side == side and step.name in CM_MESSAGES:
            packets -= 1
    return packets


def answered_unseen(connection: Connection) -> bool:
    """Whether the one side that was captured behaves as if the other were answering it."""
    fewest = min(connection.ends[0].packets, connection.ends[1].packets)
    if fewest > len(connection.steps) or connection.transport in ("UC", "UD"):
        return False
    if connection.one_way() and any(step.name in ANSWERS for step in connection.steps):
        return True
    heard = [end for side, end in enumerate(connection.ends) if carried(connection, side) > 0]
    if len(heard) != 1:
        return False
    end = heard[0]
    if end.acks or end.naks or end.rnr_naks or end.responses_only:
        return True
    return sum(end.messages) > 2 and not (end.resends or connection.needs_no_replies)


def silent_side(connection: Connection) -> int:
    return min(
        range(2), key=lambda side: (carried(connection, side), connection.ends[side].packets)
    )


def cut_off(connection: Connection) -> list[tuple[int, int]]:
    """When a transfer was last seen before its sender fell silent, and its packets to come."""
    return [
        (end.cut_ns, end.cut_packets)
        for end in connection.ends
        if end.cut_packets and end.last_ns <= end.cut_ns
    ]


def count_of(connection: Connection, facts: Facts) -> Count:
    """Of the directions that are captured."""
    count = Count()
    for side, end in enumerate(connection.ends):
        unnumbered = end.acks + end.naks + end.rnr_naks + end.cnps + end.resends
        count.held += max(0, end.packets - unnumbered)
        if end.losses is not None and carried(connection, side):
            count.missed += end.losses.packets
            count.runs += end.losses.runs
            count.in_step += end.losses.in_step
    if not on_tcp(connection) and (connection.episodes or connection.transport == "UC"):
        count.missed = min(count.missed, connection.gaps)  # the network lost the others
    if skipped := _skipped_steps(connection, facts):
        count.add(Count(skipped, 1))
    for cut_ns, packets in cut_off(connection):
        if not vouched(facts, cut_ns, cut_ns):
            count.add(Count(packets, 1))
    return count


def count_all(facts: Facts) -> Count:
    total = Count()
    for connection in facts.connections.values():
        total.add(count_of(connection, facts))
    return total


def held_by_all(facts: Facts) -> int:
    packets = 0
    for connection in facts.connections.values():
        packets += int(connection.ends[0].packets + connection.ends[1].packets)
    return packets


def acknowledged(facts: Facts) -> tuple[int, int]:
    """The messages of undisturbed RC connections with calls, and the ACKs for them."""
    messages = acks = 0
    for each in facts.connections.values():
        if each.calls and each.transport == "RC" and not on_tcp(each) and not each.episodes:
            for side, sender in enumerate(each.ends):
                if count := int(each.ends[1 - side].acks):
                    messages += sender.messages[SEND] + sender.messages[WRITE]
                    acks += count
    return messages, acks


def vouched(facts: Facts, start_ns: int, end_ns: int) -> bool:
    """Whether the port counted no more packets in this time than the capture holds."""
    counters = facts.shortfall
    # The latest poll trails the present.
    polled = 0 <= counters.since_ns <= start_ns < counters.until_ns >= end_ns - 3 * SECOND
    return polled and not any(
        each.start_ns <= end_ns and each.end_ns >= start_ns for each in counters.losses.stretches
    )


def _skipped_steps(connection: Connection, facts: Facts) -> int:
    """The messages of a handshake that a later one shows to have been sent."""
    if connection.inferred or connection.one_way() or on_tcp(connection):
        return 0
    names = [step.name for step in connection.steps]
    began_before = connection.start_ns - facts.start_ns < SECOND
    no_request = "REP" in names and "REQ" not in names and not began_before
    unasked = "DREP" in names and "DREQ" not in names
    return no_request + ("RTU" in names and "REP" not in names) + unasked
