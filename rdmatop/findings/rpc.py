"""Calls that broke the rules of RPC-over-RDMA or RPC, or that those layers refused."""

from collections.abc import Iterator

from rdmatop.engine.facts import Facts, ProblemTotals
from rdmatop.model import labels
from rdmatop.model.finding import Finding, Severity, Side

# What to check, by the kind of violation.
VIOLATION_CHECKS = {
    "credits": "Compare the client's slot limit with the server's (sunrpc.svc_rdma.max_requests).",
    "inline-size": "Compare rdma_max_inline_write and _read with the server's max_req_size.",
    "stale-key": "Look for a timeout or a signal on the caller just before, in its kernel log.",
}
VIOLATION_CHECK = "Send these frames to the maintainers of the {side}'s NFS/RDMA stack."

# What Linux's client logs, and what to check, by the reply's status.
REJECTIONS = {
    "GARBAGE_ARGS": (
        "Input/output error",
        "Try the same operation over TCP: if it works, the server mishandles the chunks.",
    ),
    "PROG_UNAVAIL": ("Protocol family not supported", "Run rpcinfo -p against the server."),
    "PROG_MISMATCH": (
        "Protocol not supported",
        "Compare the mount's vers= with /proc/fs/nfsd/versions on the server.",
    ),
    "PROC_UNAVAIL": ("Operation not supported", "Check which features the server's version has."),
    "AUTH_ERROR": (
        "Permission denied",
        "Compare the mount's sec= with the export's, and check the Kerberos tickets.",
    ),
}
OTHER_REJECTION = (None, "Read the server's kernel log for that moment.")
RDMA_ERROR_CHECKS = {
    "ERR_VERS": "Compare the RPC-over-RDMA versions that the two ends support.",
    "ERR_CHUNK": "Try a smaller rsize and wsize, and trace svcrdma:* events on the server.",
}


def judge(facts: Facts) -> Iterator[Finding]:
    for totals in facts.problems.values():
        kind, _, status = totals.problem.kind.partition(" ")
        text = totals.problem.text
        if kind == "rejected":
            log_text, check = REJECTIONS.get(status, OTHER_REJECTION)
            yield _finding(
                totals, "rpc-rejected", "error", f"answered {{}} with {text}", check, log_text
            )
        elif kind == "probe":
            said = f"answered {{}} with {text}, as servers do when a client probes for a feature"
            yield _finding(totals, "rpc-rejected", "info", said, "None, unless the mount failed.")
        elif kind == "error":
            check = RDMA_ERROR_CHECKS.get(status, OTHER_REJECTION[1])
            said = f"answered {{}} with RDMA_ERROR {text}"
            yield _finding(totals, "rdma-error", "error", said, check, "Input/output error")
        else:
            side = totals.connection.role(totals.problem.side)
            check = VIOLATION_CHECKS.get(kind, VIOLATION_CHECK.format(side=side))
            yield _finding(
                totals,
                "protocol-violation",
                "warning",
                f"broke the protocol in {{}}: {text}",
                check,
            )


def _finding(
    totals: ProblemTotals,
    code: str,
    severity: Severity,
    said: str,
    check: str,
    log_text: str | None = None,
) -> Finding:
    """`said` has a {} where the call is named."""
    problem, connection, call, tally = totals.problem, totals.connection, totals.call, totals.tally
    side: Side = "client" if problem.side == connection.client_side else "server"
    host, what = labels.host(connection.ends[problem.side]), "a message"
    frames = set(tally.frames)
    if call is not None:
        what = f"{call.operation or 'a call'} (XID {labels.identifier(call)})"
        frames |= {call.call_frame or problem.frame}
    again = f", {tally.count:,} times in all" if tally.count > 1 else ""
    return Finding(
        code,
        severity,
        labels.hosts(connection),
        f"The {side} {host} {said.replace('{}', what, 1)}{again}.",
        side,
        check,
        "likely" if problem.kind == "credits" else "certain",
        log_text,
        tally.count,
        tally.start_ns,
        frames=tuple(sorted(frames)),
        details={"kind": problem.kind},
    )
