"""An outage as a capture behind it shows it: silence, and then a client that connects again."""

from collections.abc import Iterator

from rdmatop.engine.facts import Facts
from rdmatop.findings.occurrence import Group, Occurrence, Words, who
from rdmatop.findings.rules.disconnects import closing_step
from rdmatop.findings.scope import agree, by_hosts, on
from rdmatop.model.clock import SECOND
from rdmatop.model.connection import Connection, Step
from rdmatop.model.units import duration, times
from rdmatop.protocols.nfs.state.store import state_of

# An adapter that gives up has been resending for seconds, and its host connects again at once.
SILENCE_NS = 2 * SECOND
AT_ONCE_NS = 2 * SECOND
LATE_CLOSE_NS = 70 * SECOND  # the CM tries 16 times, 4 s apart
IDLE_NS = 290 * SECOND  # Linux closes a connection after five idle minutes
Outage = tuple[Connection, Step, Connection]


def occurrences(facts: Facts) -> Iterator[Occurrence[Outage]]:
    state = state_of(facts)
    known = map(facts.connections.get, state.resumed if state else ())
    resumed = by_hosts(c for c in known if c is not None and not c.inferred and c.flawless())
    for old in facts.connections.values() if resumed else ():
        step = _given_up(old)
        if step is None:
            continue
        new = next((c for c in resumed.get(old.hosts(), []) if _replaces(c, old, step)), None)
        if new is not None:
            yield Occurrence(
                "retries-exhausted", on(new, earlier=[old]), old.answered_ns, new.start_ns,
                [step.frame, new.first_frame], (old, step, new), _describe, "unseen",
                costly=False, fatal=True,
            )  # fmt: skip


def _given_up(old: Connection) -> Step | None:
    """The client's close, of a connection on which nothing else is seen to be wrong."""
    if old.protocol != "nfs" or old.fabric == "tcp" or old.answered_ns < 0 or old.stranded:
        return None
    step = closing_step(old)
    if step is None or step.side != old.client_side or not old.flawless():
        return None
    troubled = old.problem_ns >= old.answered_ns or any(not e.acknowledged for e in old.episodes)
    return None if troubled else step


def _replaces(new: Connection, old: Connection, step: Step) -> bool:
    """The close may have been lost too, and then comes again after the new connect."""
    return (
        agree(new.server().port, old.server().port)
        and -LATE_CLOSE_NS < new.start_ns - step.time_ns <= AT_ONCE_NS
        and SILENCE_NS <= min(step.time_ns, new.start_ns) - old.answered_ns < IDLE_NS
    )


def _describe(group: Group[Outage]) -> Words:
    old, _, new = group.items[0]
    again = f", {times(len(group.items))} in all" if len(group.items) > 1 else ""
    return Words(
        f"The {who(old, old.client_side)} gave up a connection that had been silent for"
        f" {duration(new.start_ns - old.answered_ns)}, made another at once and went on with its"
        f" work{again}. Its packets may have been lost before the capture point.",
        "network",
        "possible",
        severity="warning",
        next_check="Capture at the client too, and check the links and switch logs for then.",
    )
