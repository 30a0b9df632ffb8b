"""Messages that broke their protocol's rules."""

from collections.abc import Callable, Iterator

from rdmatop.engine.facts import Facts, ProblemTotals
from rdmatop.findings import diagnosis
from rdmatop.findings.coverage.timing import keeps_order
from rdmatop.findings.edge import SLACK_NS
from rdmatop.findings.occurrence import Group, Occurrence, Silence, Words, side_of, who
from rdmatop.findings.scope import on
from rdmatop.model import labels
from rdmatop.model.call import Call, Problem
from rdmatop.model.connection import Connection
from rdmatop.model.units import times

CODE = "protocol-violation"
# A problem of these families is an answer that says no, and is for its protocol's rules to word.
ANSWERS = ("rejected", "probe", "error")
# Problems that rest on which of two messages came first.
BY_ORDER = ("credits", "bounds", "stale-key", "length")
CHECKS = {
    "stale-key": "Look for a timeout or a signal on the caller just before, in its kernel log."
}

Case = tuple[Problem, Connection, Call | None]


def occurrences(facts: Facts) -> Iterator[Occurrence[Case]]:
    for totals in facts.problems.values():
        kind = family(totals.latest[0])
        if kind in ANSWERS:
            continue
        for each in each_problem(CODE, totals, _describe):
            problem, connection, _ = each.about
            # It may have been noted before the capture showed its flaws.
            if kind in BY_ORDER and not keeps_order(connection, facts):
                each.kind, each.describe = f"{each.kind}, unproven", _unproven
                each.minor, each.fatal = True, False
            if kind == "bounds":  # another call may have offered that memory
                start_ns = max(connection.start_ns, problem.time_ns - SLACK_NS)
                each.needs = (Silence(connection, 1 - problem.side, start_ns, problem.time_ns),)
            yield each


def family(problem: Problem) -> str:
    return problem.kind.partition(" ")[0]


def each_problem(
    code: str, totals: ProblemTotals, describe: Callable[[Group[Case]], Words]
) -> Iterator[Occurrence[Case]]:
    """The first few were kept, and the latest, which stands for all the rest."""
    cases = [(case, 1) for case in totals.first]
    if rest := totals.count - len(totals.first):
        cases.append((totals.latest, rest))
    for (problem, connection, call), count in cases:
        ended = connection.over() or connection.stranded > 0
        yield Occurrence(
            code, on(connection, call), problem.time_ns, problem.time_ns,
            [call.call_frame, problem.frame] if call else [problem.frame],
            (problem, connection, call), describe,
            f"{problem.kind} by the {connection.role(problem.side)}",
            minor=family(problem) == "probe", count=count, more_calls=(count - 1) * bool(call),
            fatal=ended and connection.answered_ns < problem.time_ns + SLACK_NS,
        )  # fmt: skip


def which_calls(group: Group[Case]) -> tuple[str, str]:
    """The calls in words, and how often if it was one call throughout."""
    call, count = group.items[0][2], group.count()
    if call is None:
        return "one message" if count == 1 else f"{count:,} messages", ""
    named = f"{call.operation or 'call'} ({labels.named_identifier(call)})"
    if count > len(group.items) or any(
        not each or each.id != call.id for _, _, each in group.items
    ):
        return f"{count:,} calls, starting with {named},", ""
    return f"one {named}", f" {times(count)}" if count > 1 else ""


def _describe(group: Group[Case]) -> Words:
    problem, connection, _ = group.items[0]
    terms, (what, again) = diagnosis.of(connection, group.facts), which_calls(group)
    culprit = f"the {connection.role(problem.side)}'s {terms.stack} stack"
    return Words(
        f"The {who(connection, problem.side)} broke the protocol in {what.removesuffix(',')}"
        f"{again}: {problem.text}.",
        side_of(connection, problem.side),
        "likely" if family(problem) == "credits" else "certain",
        log_text=terms.violation_logs.get(family(problem)),
        next_check={**CHECKS, **terms.violation_checks}.get(
            family(problem), f"Send these frames to the maintainers of {culprit}."
        ),
    )


def _unproven(group: Group[Case]) -> Words:
    problem, connection, _ = group.items[0]
    what, again = which_calls(group)
    return Words(
        f"The {who(connection, problem.side)} seems to have broken the protocol in"
        f" {what.removesuffix(',')}{again}: {problem.text}. The capture may have the packets in"
        " another order than the wire.",
        None,
        "possible",
        severity="info",
        next_check="Capture again without drops, with both directions stamped as they arrive.",
    )
