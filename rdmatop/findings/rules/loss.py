"""What a requester's resends mean: loss, a dead path, a black hole for large packets, or RNR."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from os.path import basename
from typing import Any

from rdmatop.engine.facts import Facts
from rdmatop.engine.ib.recovery import LARGE_BYTES
from rdmatop.findings import diagnosis, logs
from rdmatop.findings.coverage.counts import on_tcp
from rdmatop.findings.coverage.timing import lateness_ns
from rdmatop.findings.occurrence import Group, Occurrence, Silence, Words, side_of, who
from rdmatop.findings.scope import on
from rdmatop.model.address import to_text
from rdmatop.model.clock import SECOND
from rdmatop.model.connection import Connection
from rdmatop.model.declare import dataclass
from rdmatop.model.health import AFTER, BEFORE, READ_AGAIN, RNR, TIMEOUT, Episode
from rdmatop.model.units import duration, listed, plural, times

STUCK_ROUNDS = 3  # at one PSN, which chance loss hardly ever causes
MOST_RETRIES = 7
SHOWN_WAYS = 2
PING_EXTRA = 32  # RoCE's headers are this much longer than ICMP's
RECONNECT_NS = 5_000_000_000
ROUTINE_RNR_NS = 100_000_000
# TCP probes for a lost tail early and often, and that is no loss yet.
ROUTINE_TCP_NS = 100_000_000
SHORT_TIMEOUT_NS = 50_000_000  # under the 67 ms of the shortest ACK timeout in common use


@dataclass(frozen=True)
class Resend:
    episode: Episode
    connection: Connection
    last: bool  # of this requester on this connection
    now_ns: int

    @property
    def sender(self) -> int:
        """Of the packet that did not arrive."""
        return 1 - self.episode.side if self.episode.cause == READ_AGAIN else self.episode.side

    @property
    def retry_limit(self) -> int:
        count = self.connection.ends[self.episode.side].retry_count
        return count if count >= 0 else MOST_RETRIES

    @property
    def recovered(self) -> bool:
        episode = self.episode
        if episode.acknowledged or not self.last:
            return True
        # A requester may make new requests right up to its last timeout.
        return episode.moved_on and not (episode.rounds >= self.retry_limit and self._hung_up())

    @property
    def gave_up(self) -> bool:
        episode = self.episode
        # Rounds that NAKs set off are far quicker than the timeout that would come next.
        least_ns = 0 if episode.rounds >= self.retry_limit else SECOND
        silent = self.now_ns - episode.round_ns > max(least_ns, 3 * episode.interval_ns)
        enough = episode.rounds >= min(STUCK_ROUNDS, max(1, self.retry_limit))
        return enough and not self.recovered and (self.connection.over() or silent)

    @property
    def end_ns(self) -> int:
        """A requester gives up one timeout after its last try."""
        return (
            min(self.now_ns, self.episode.end_ns + self.episode.interval_ns)
            if self.gave_up
            else self.episode.end_ns
        )

    @property
    def stuck_on_large(self) -> bool:
        episode = self.episode
        large = episode.size >= LARGE_BYTES and episode.first_large
        passed = episode.acknowledged and episode.end_ns - episode.start_ns < SECOND
        return large and episode.rounds >= STUCK_ROUNDS and episode.cause != RNR and not passed

    @property
    def needless(self) -> bool:
        """Its receiver already had it. After a timeout, it is the ACK that was lost."""
        episode = self.episode
        hasty = episode.end_ns - episode.start_ns < SHORT_TIMEOUT_NS
        return episode.needless and episode.rounds == 1 and (hasty or on_tcp(self.connection))

    def maybe_late(self, by_ns: int) -> bool:
        """Nothing asked for it, so it may be a first sending or a copy that was stamped late."""
        episode = self.episode
        asked = episode.cause == RNR or self.connection.ends[1 - episode.side].naks
        return not asked and episode.rounds == 1 and episode.end_ns - episode.start_ns <= by_ns

    def occurrence(
        self,
        code: str,
        describe: Callable[[Group["Resend"]], Words],
        kind: str = "",
        minor: bool = False,
    ) -> Occurrence["Resend"]:
        episode = self.episode
        return Occurrence(
            code, on(self.connection), episode.start_ns, self.end_ns, episode.frames, self,
            describe, kind, costly=not self.needless, minor=minor, more_calls=episode.calls,
            fatal=self.gave_up or (not self.recovered and self.connection.over()),
            despite_path=self.gave_up and episode.siblings_heard, assumes=self._unprompted(),
        )  # fmt: skip

    def _unprompted(self) -> tuple[Silence, ...]:
        """A resend after an RNR NAK that the sniffer missed looks like one after a timeout."""
        episode, connection = self.episode, self.connection
        if (
            episode.cause != TIMEOUT
            or on_tcp(connection)
            or episode.needless
            or self.stuck_on_large
        ):
            return ()
        start_ns, end_ns, naks = episode.start_ns, episode.end_ns, episode.rounds
        return (Silence(connection, 1 - episode.side, start_ns, end_ns, naks, numbered=False),)

    def _hung_up(self) -> bool:
        episode = self.episode
        return any(
            step.name == "DREQ"
            and step.side == episode.side
            and 0 < step.time_ns - episode.round_ns < 2 * episode.interval_ns
            for step in self.connection.steps
        )


def occurrences(facts: Facts) -> Iterator[Occurrence[Any]]:
    by_pair: dict[frozenset[int], list[Resend]] = {}
    late_ns = lateness_ns(facts)
    for connection in facts.connections.values():
        last = {episode.side: episode for episode in connection.episodes}
        now_ns = facts.now_ns() if connection.over() else facts.watched_until(connection)
        for episode in connection.episodes:
            resend = Resend(episode, connection, last[episode.side] is episode, now_ns)
            if late_ns and resend.maybe_late(late_ns):
                continue
            by_pair.setdefault(connection.hosts(), []).append(resend)
    for resends in by_pair.values():
        resends.sort(key=lambda resend: resend.episode.start_ns)
        black_holed = _black_holed(resends)
        for resend in resends:
            if id(resend) in black_holed:
                yield resend.occurrence("mtu-mismatch", _black_hole, "black hole")
            if resend.episode.cause == RNR:
                episode = resend.episode
                routine = resend.recovered and episode.end_ns - episode.start_ns < ROUTINE_RNR_NS
                yield resend.occurrence(
                    "receiver-not-ready",
                    _not_ready,
                    resend.connection.role(1 - episode.side),
                    routine,
                )
            elif resend.gave_up:
                yield resend.occurrence("retries-exhausted", _exhausted)
            elif resend.needless:
                yield resend.occurrence("packet-loss", _needless, "needless", minor=True)
            elif id(resend) not in black_holed:
                yield resend.occurrence("packet-loss", _loss)


def _black_holed(resends: list[Resend]) -> set[int]:
    """Being stuck at a large packet is not enough: small ones must have gone the same way."""
    stuck = [resend for resend in resends if resend.stuck_on_large]
    proven = {id(resend) for resend in stuck if resend.episode.peer_objected}
    candidates = [r for r in resends if r.episode.size >= LARGE_BYTES and r.episode.first_large]
    for first, second in pairwise(candidates):
        # The handshake and the call got through, on a new connection, and then it stuck again.
        reconnected = 0 <= second.connection.start_ns - first.episode.round_ns < RECONNECT_NS
        timed = second.stuck_on_large or id(first) in proven
        # A capture that begins midstream shows only the last rounds of the first.
        stuck_before = first.gave_up or (first.connection.inferred and not first.recovered)
        if stuck_before and reconnected and timed:
            proven |= {id(first), id(second)}
    return proven


def _black_hole(group: Group[Resend]) -> Words:
    first, last = group.items[0], group.items[-1]
    connection, size = first.connection, first.episode.size
    span_ns = last.end_ns - first.episode.start_ns
    seen = any(resend.episode.where == AFTER for resend in group.items)
    return Words(
        f"Small packets from the {who(connection, first.sender)} passed while its {size}-byte ones"
        f" did not, for {duration(span_ns)}: a link on the path has a smaller MTU than the hosts"
        f"{group.worst_victim()}.",
        "network",
        "likely" if seen else "possible",
        next_check="Compare NeighborMTU along the path (ibtracert, smpquery portinfo)."
        if connection.fabric == "infiniband"
        else f"Run ping -M do -s {size + PING_EXTRA} between the hosts, and check the switches.",
        log_text=_gave_up(first, logs.RETRIES_EXCEEDED, group)
        if group.led_to("retries-exhausted")
        else None,
        details={"size": size, "duration_ns": span_ns},
    )


def _gave_up(resend: Resend, status: int, group: Group[Resend]) -> logs.LogText | None:
    return diagnosis.completion(resend.connection, resend.episode.side, status, group.facts)


def _exhausted(group: Group[Resend]) -> Words:
    first = group.items[0]
    episode, connection = first.episode, first.connection
    requester, peer = episode.side, connection.ends[1 - episode.side]
    if connection.one_way():
        path = "Resending brought no progress"
    elif not (peer.acks or sum(peer.messages) or peer.mtu):
        path = "Nothing was ever seen to arrive on this connection"
    elif episode.peer_heard or 0 < peer.last_ns - episode.round_ns < 2 * episode.interval_ns:
        path = f"Packets from the {connection.role(first.sender)} stopped arriving"
    elif episode.siblings_heard:
        path = "This connection went silent while others to the same host worked"
    else:
        path = "The path went silent"
    tcp = on_tcp(connection)
    outcome = (
        "gave up" if tcp and connection.over() else "got no answer" if tcp else "ran out of retries"
    )
    again = f", {times(len(group.items))} in all" if len(group.items) > 1 else ""
    return Words(
        f"{path} and the {who(connection, requester)} {outcome} after"
        f" {plural(episode.rounds, 'resend')} in {duration(first.end_ns - episode.start_ns)}{again}"
        f"{group.worst_victim()}.",
        "network",
        "likely"
        if episode.rounds >= first.retry_limit and not connection.one_way()
        else "possible",
        log_text=None if tcp else _gave_up(first, logs.RETRIES_EXCEEDED, group),
        details={"requester": connection.role(requester), "retries": episode.rounds},
    )


def _needless(group: Group[Resend]) -> Words:
    first = group.items[0]
    return Words(
        f"The {who(first.connection, first.sender)} sent again, {times(len(group.items))}, what had"
        " already arrived; nothing was lost, and no call waited for it.",
        None,
        "likely",
        severity="info",
        next_check="None, unless it is frequent: then look for a retransmission timer set too low.",
        details={"episodes": len(group.items), BEFORE: 0, AFTER: 0},
    )


def _loss(group: Group[Resend]) -> Words:
    resends, facts = group.items, group.facts
    connections = {id(resend.connection): resend.connection for resend in resends}.values()
    # Those that the engine no longer keeps came before the first that it does.
    older = [each for each in connections if each.episodes[0].end_ns >= facts.since_ns]
    count = len(resends) + sum(connection.forgotten_episodes for connection in older)
    forgotten_ns = sum(connection.forgotten_ns for connection in older)
    lost_ns = group.own_ns() + forgotten_ns
    places = Counter(resend.episode.where for resend in resends)
    known = [place for place in (BEFORE, AFTER) if places[place]]
    if len(known) == 1 and not places[""]:
        where = f"the packets were lost {known[0]} the capture point"
    elif known:
        where = (
            listed([f"{places[place]:,} lost {place}" for place in known]) + " the capture point"
        )
    else:
        where = "the capture does not show where"
    details: dict[str, object] = {"episodes": count, BEFORE: places[BEFORE], AFTER: places[AFTER]}
    frames: tuple[int, ...] = ()
    pairs = {each.scope.hosts for each in group.occurrences}
    if between_files := sorted(
        frame for frame, hosts in facts.lost_between.items() if hosts in pairs
    ):
        frames = tuple(between_files)
        where = (
            f"{plural(len(frames), 'packet')} passed one capture point and never reached the other"
        )
        where += _between(facts, pairs)
        origins = [facts.origins[frame] for frame in frames if frame in facts.origins]
        details["lost"] = [{"file": facts.files[file], "frame": number} for file, number in origins]
    ongoing = any(not r.recovered and r.episode.rounds >= STUCK_ROUNDS for r in resends)
    tcp = all(map(on_tcp, connections))
    one_way = all(connection.one_way() for connection in connections)
    # That an ACK was lost is inferred: no packet says so.
    witnessed = any(r.episode.where and not r.episode.needless for r in resends)
    if one_way:
        where = "with one direction captured, the cause is unknown"
    return Words(
        f"Packets had to be sent again in {plural(count, 'episode')} that cost {duration(lost_ns)}"
        f"{', and one is still not through' if ongoing and not one_way else ''}; {where}.",
        None if one_way else "network",
        "possible" if one_way else "certain" if known and witnessed else "likely",
        severity="info" if tcp and lost_ns < ROUTINE_TCP_NS and not known else "warning",
        log_text=None if tcp else logs.counters(facts, "sender", "sequence_naks", "retransmits"),
        count=count,
        also_lost_ns=forgotten_ns,
        frames=frames,
        details=details,
    )


def _between(facts: Facts, pairs: set[frozenset[int]]) -> str:
    """The directions in which two capture points show packets of these hosts to have gone."""
    hosts = {frozenset(map(to_text, pair)) for pair in pairs}
    ways = [
        f"from {each.source} to {each.destination} after {basename(each.upstream)}"
        for each in facts.passages.each
        if each.ordered and each.only_upstream and {each.source, each.destination} in hosts
    ]
    return f", going {listed(ways[:SHOWN_WAYS])}" if ways else ""


def _not_ready(group: Group[Resend]) -> Words:
    longest = max(group.items, key=lambda resend: resend.episode.wait_us)
    connection, episode = longest.connection, longest.episode
    receiver = 1 - episode.side
    fatal = any(not r.recovered and r.connection.over() for r in group.items)
    senders = {resend.connection.ends[resend.episode.side] for resend in group.items}
    forgotten_ns = sum(end.forgotten_rnr_ns for end in senders)
    naks = sum(resend.episode.rounds for resend in group.items)
    naks += sum(end.forgotten_rnr_naks for end in senders)
    own_ns = group.own_ns() + forgotten_ns
    lasted = f" for {duration(own_ns)}" if own_ns >= 1000 * episode.wait_us else ""
    return Words(
        f"The {who(connection, receiver)} had no receive buffer{lasted}: it sent"
        f" {plural(naks, 'RNR NAK')}, asking for waits of {duration(1000 * episode.wait_us)}"
        f"{', and the connection ended' if fatal else ''}{group.worst_victim()}.",
        side_of(connection, receiver),
        severity="error" if fatal else "info" if own_ns < ROUTINE_RNR_NS else "warning",
        log_text=_gave_up(longest, logs.RNR_RETRIES_EXCEEDED, group)
        if fatal
        else logs.counters(group.facts, connection.role(episode.side), "rnr_naks"),
        count=naks,
        also_lost_ns=forgotten_ns,
        details={"wait_ns": 1000 * episode.wait_us},
    )
