"""How a connect failed, whatever it was for."""

from rdmatop.engine.facts import Facts
from rdmatop.model.clock import SECOND
from rdmatop.model.connection import CONNECTING, REFUSED, Connection, Step
from rdmatop.wire import cm
from rdmatop.wire.probe import PING

REFUSALS = ("REJ", "RST", "MPA Reply")
# The latest of these that was sent is the one that waits, for one of its answers.
ANSWERS = {"REP": ("RTU",), "REQ": ("REP", "MRA"), "SYN": ("SYN-ACK",)}
ALIVE_NS = 30 * SECOND  # a sign of life that is further from a connect says nothing of its time


def failing_step(connection: Connection) -> Step | None:
    """The refusal, or the first of the messages that nobody answered."""
    steps = connection.steps
    if connection.state == REFUSED:
        return next((step for step in reversed(steps) if step.name in REFUSALS), None)
    # A sender that repeats itself, or gives up, got no answer, whichever way was captured.
    timed_out = any(step.name == "REJ" and step.code == cm.REJECT_TIMEOUT for step in steps)
    if connection.state != CONNECTING and not timed_out:
        return None
    for name, answers in ANSWERS.items():
        if sent := [step for step in steps if step.name == name]:
            answered = any(s.name in answers and s.frame > sent[-1].frame for s in steps)
            return sent[0] if (len(sent) > 1 or timed_out) and not answered else None
    return None


def failure_code(step: Step) -> str:
    if step.name not in REFUSALS:
        return "connect-unanswered"
    return "mtu-mismatch" if step.code == cm.REJECT_BAD_MTU else "connect-refused"


def is_routine(step: Step, succeeded_later: bool) -> bool:
    return step.code in cm.REJECT_REDIRECTS or (step.code == cm.REJECT_STALE and succeeded_later)


def ping_reply(connection: Connection, step: Step, facts: Facts) -> int:
    """The frame in which the host that ignored `step` answered ping about then, or 0."""
    asker, target = connection.ends[step.side], connection.ends[1 - step.side]
    pings = facts.probes.get((PING, asker.host(), target.host()))
    if pings is None or not pings.replies.count:
        return 0
    near = pings.replies.start_ns <= connection.last_ns + ALIVE_NS
    near = near and pings.answered_ns >= connection.start_ns - ALIVE_NS
    # The last ping may be in flight, or its reply missed.
    steady = pings.replies.count + 1 >= pings.requests.count
    return pings.replies.frames[0] if near and steady else 0


def heard_since(connection: Connection, host: int, since_ns: int) -> bool:
    return any(end.last_ns > since_ns and end.host() == host for end in connection.ends)
