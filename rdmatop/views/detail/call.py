"""A call's tree: its own protocol first, then each layer below it, all level with each other."""

from itertools import groupby

from rdmatop.engine.facts import Facts
from rdmatop.findings.unanswered import how_far
from rdmatop.model import labels
from rdmatop.model.call import ABANDONED, PENDING, REPLY_ONLY, Call
from rdmatop.model.detail import detail_of
from rdmatop.model.message import KIND_NAMES, READ, RECORD, SEND, Message
from rdmatop.model.node import Node, to_frame
from rdmatop.model.units import duration, size
from rdmatop.views.budgets import budget_bar, budget_node


def arrow(outgoing: bool) -> str:
    return "──▶" if outgoing else "◀──"


def title(call: Call) -> str:
    parts = [f"{labels.protocol(call)} {labels.operation(call)}"]
    if call.file is not None:
        parts.append(call.file.label)
    if call.offset >= 0:
        parts.append(f"offset {call.offset}")
    if call.data_bytes > 0:
        parts.append(size(call.data_bytes))
    return "  ".join(parts)


def call_tree(call: Call, facts: Facts) -> list[Node]:
    latency = call.latency_ns()
    top = Node(
        f"{title(call)} → {labels.outcome(call)}",
        aside=duration(latency) if latency >= 0 else "",
        role="error" if call.problems else "warning" if call.failed else "heading",
    )
    between = detail_of(call.spec()).layers(call, top)
    problems = [Node(f"! {p.text}", role="error", link=to_frame(p.frame)) for p in call.problems]
    notes = [Node(text, role="muted") for text in _caveats(call)]
    if call.state in (PENDING, ABANDONED) and (waiting := how_far(call, facts)):
        text = f"Stage after {duration(waiting.waited_ns)}: {waiting.stage}."
        notes.append(Node(text, role="muted"))
    return [top, *problems, *notes, *between, _transport(call, facts)]


def _caveats(call: Call) -> list[str]:
    notes = []
    if call.state == REPLY_ONLY:
        notes.append("The call is not in the capture, only its reply.")
    elif call.aborted_ns >= 0:
        notes.append("Task management ended it, so it gets no reply.")
    elif call.outcome_unknown:
        notes.append("No reply was captured, but the capture could have missed one.")
    elif call.state == ABANDONED:
        notes.append("Its connection ended before any reply.")
    elif call.state == PENDING:
        notes.append("No reply so far.")
    if call.waits:
        notes.append("By design it may wait or get no reply, so it is left out of latency figures.")
    if call.sends > 1:
        notes.append(f"The call was sent {call.sends} times.")
    if call.missing_bytes:
        notes.append(
            f"Hole: {size(call.missing_bytes)} of it are in packets that the capture lacks."
        )
    return notes


def _transport(call: Call, facts: Facts) -> Node:
    text = labels.FABRIC_NAMES[call.fabric]
    connection = facts.connections.get(call.connection)
    steps = []
    for _, group in groupby(call.steps, lambda message: _run_of(call, message)):
        run = list(group)
        step = _step(call, run)
        if len(run) > 1:
            step.children = [_step(call, [message]) for message in run]
        steps.append(step)
    budget = call.budget if call.settled and call.latency_ns() > 0 else None
    if budget is not None:
        steps.append(budget_node("Its time", budget))
    if connection is not None:
        caller, responder = connection.ends[call.side], connection.ends[1 - call.side]
        text += f"  {labels.endpoint(caller)} ⇄ {labels.endpoint(responder)}"
        text += " (inferred)" if connection.guessed() and connection.transport == "RC" else ""
        steps.append(
            Node(
                f"connection {connection.id}",
                role="muted",
                link=("Connections", str(connection.id)),
            )
        )
    bar = budget_bar(budget) if budget else ()
    return Node(text, steps, "".join(piece for piece, _ in bar), expanded=True, tints=bar)


def _run_of(call: Call, message: Message) -> tuple[int, str]:
    """Steps of one run share a line: transfers of one kind, and Sends that carry only more data."""
    if message.kind not in (SEND, RECORD):
        return message.kind, ""
    role = call.role_of(message)
    return (SEND, role) if role in ("data", "fragment") else (-id(message), "")


def _step(call: Call, run: list[Message]) -> Node:
    first = run[0]
    last_frame = max(message.last_frame for message in run)
    # A call that was sent again may have changed sides with its connection.
    outgoing = first.side == (call.side if first.start_ns >= call.sent_ns else call.steps[0].side)
    if first.kind in (SEND, RECORD):
        role = call.role_of(first) or ("call" if outgoing and call.state != REPLY_ONLY else "reply")
        parts = [f"{role}, {len(run)} Sends" if len(run) > 1 else role]
        if run[-1].invalidates >= 0:
            parts.append(f"invalidates {run[-1].invalidates:#x}")
    else:
        parts = [size(sum(message.length for message in run))]
        if len(run) > 1:
            parts[0] += f" in {len(run)} {'Reads' if first.kind == READ else 'Writes'}"
    if last_frame > first.first_frame:
        parts.append(f"frames {first.first_frame}-{last_frame}")
    if unseen := sum(max(0, message.length - message.seen) for message in run):
        parts.append(f"{size(unseen)} not seen")
    offset = "+" + duration(max(0, first.start_ns - call.start_ns))
    text = f"#{first.first_frame:<6} {offset:>9}  {arrow(outgoing)}  {KIND_NAMES[first.kind]:<10}  "
    return Node(text + ", ".join(parts), link=to_frame(first.first_frame))
