"""Where else a trouble shows: a fragment that a literal search finds, and where to search.

Each fragment needs a line in fixtures/sources/logs.tsv. Alternatives are joined by ", or ".
"""

from rdmatop.engine.facts import Facts
from rdmatop.model.declare import dataclass


@dataclass(frozen=True)
class Log:
    text: str
    source: str  # it follows "In"


LogText = Log | str
"""Bare text is a Linux client's, in its kernel log."""

IPOIB_DEBUG = "that host's kernel log, with ib_ipoib's debug_level=1"
# As the kernel and libibverbs name them.
COMPLETIONS = {
    9: "remote invalid request error",
    10: "remote access error",
    11: "remote operation error",
    12: "transport retry counter exceeded",
    13: "RNR retry counter exceeded",
}
RETRIES_EXCEEDED, RNR_RETRIES_EXCEEDED = 12, 13
# By driver, and by the common names of model/host.py.
COUNTERS = {
    "mlx5": {
        "sequence_naks": "packet_seq_err",
        "retransmits": "local_ack_timeout_err",
        "rnr_naks": "rnr_nak_retry_err",
        "retries_exceeded": "req_transport_retries_exceeded",
        "access_errors": "req_remote_access_errors",
        "ecn_marks": "np_ecn_marked_roce_packets",
        "cnps_handled": "rp_cnp_handled",
    },
    "mlx4": {
        "sequence_naks": "sq_num_oos",
        "retransmits": "sq_num_to",
        "rnr_naks": "sq_num_rnr",
        "retries_exceeded": "sq_num_tree",
        "access_errors": "sq_num_rae",
    },
    "bnxt_re": {
        "sequence_naks": "seq_err_naks_rcvd",
        "retransmits": "to_retransmits",
        "rnr_naks": "rnr_naks_rcvd",
        "retries_exceeded": "max_retry_exceeded",
        "ecn_marks": "rx_ecn_marked_pkts",
        "cnps_handled": "rx_cnp_pkts",
    },
    "irdma": {"ecn_marks": "RxECNMrkd", "cnps_handled": "cnpHandled"},
    "rxe": {
        "sequence_naks": "rcvd_seq_err",
        "retransmits": "completer_retry_err",
        "rnr_naks": "rcvd_rnr_err",
        "retries_exceeded": "retry_exceeded_err",
    },
}


def located(log: LogText | None) -> Log | None:
    return kernel(log) if isinstance(log, str) else log


def kernel(text: str, role: str = "client") -> Log:
    return Log(text, f"the {role}'s kernel log")


def program(text: str) -> Log:
    """An error that a system call or a library returns, and that no kernel logs."""
    return Log(text, "the errors of the client's programs")


def driver(facts: Facts) -> str | None:
    """Of the captured ports, if a live source named one and only one."""
    drivers = {point.driver for point in facts.points.values() if point.driver}
    return drivers.pop() if len(drivers) == 1 else None


def counters(facts: Facts, role: str, *common: str) -> Log | None:
    """Under the names of the captured port's driver, or else of the most common one."""
    whose = driver(facts) or "mlx5"
    known = COUNTERS.get(whose, {})
    names = ", or ".join(known[name] for name in common if name in known)
    return Log(names, f"the {role}'s counters (rdma statistic, on {whose})") if names else None
