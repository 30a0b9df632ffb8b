"""The Calls pane."""

from rdmatop.model import labels
from rdmatop.model.call import ANSWERED, Call
from rdmatop.model.node import Node
from rdmatop.model.screen import Column, Row
from rdmatop.model.units import duration, size
from rdmatop.views.detail.call import call_tree, purpose
from rdmatop.views.pane import DASH, GONE, Pane, known


class CallsPane(Pane):
    name = "Calls"
    columns = (
        Column("", 1, "! a protocol error, ~ a hole in the capture, + sent more than once"),
        Column("Time", 10, "seconds since the first packet", 2, right=True),
        Column("Frame", 7, "where the call starts", 7, right=True),
        Column("Conn", 4, "its connection", 6, right=True),
        Column("Fabric", 10, "what carried it", 10),
        Column("XID", 10, "what pairs the call with its reply", 8),
        Column("Protocol", 8, "and its version", 5),
        Column("Operation", 13, "for a COMPOUND, the first that is not a preamble"),
        Column("File", 10, "its name if the capture revealed it, else its handle", 3, stretch=True),
        Column("Offset", 11, "in the file", 9, right=True),
        Column("Size", 8, "file data moved", 4, right=True),
        Column("Status", 16, "the protocol's own, or else the call's state"),
        Column("Latency", 7, "from the call's first packet to the reply's last", 1, right=True),
    )

    def keys(self) -> range:
        history = self.scene.history
        return range(history.calls.oldest, history.calls.count) if history else range(0)

    def row(self, key: str) -> Row:
        call = self._call(key)
        if call is None:
            return self.gone(key)
        latency = call.latency_ns()
        cells = (
            "!" if call.problems else "+" if call.sends > 1 else "~" if call.missing_bytes else "",
            self.scene.seconds(call.start_ns),
            str(call.call_frame or call.reply_frame),
            str(call.connection),
            labels.FABRIC_NAMES[call.fabric],
            labels.identifier(call),
            labels.protocol(call).replace("NFS callback", "callback"),
            purpose(call),
            call.file.label if call.file else DASH,
            known(call.offset),
            size(call.data_bytes) if call.data_bytes > 0 else DASH,
            labels.outcome(call),
            duration(latency) if latency >= 0 else DASH,
        )
        routine = "" if call.state == ANSWERED else "muted"
        return Row(key, cells, "error" if call.problems else "warning" if call.failed else routine)

    def detail(self, key: str) -> list[Node]:
        call = self._call(key)
        return call_tree(call, self.scene.facts) if call else GONE

    def frame(self, key: str) -> int:
        call = self._call(key)
        return call.call_frame or call.reply_frame if call else 0

    def empty(self) -> str:
        if self.scene.running:
            return "No calls yet."
        if self.scene.facts.rdma_packets:
            return "No calls: rdmatop decodes none of this RDMA traffic. See Connections."
        return "No calls, and no RDMA traffic. See Findings."

    def _call(self, key: str) -> Call | None:
        history = self.scene.history
        return history.calls.get(int(key)) if history else None
