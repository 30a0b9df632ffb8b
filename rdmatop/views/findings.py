"""The Findings pane."""

from rdmatop.model.finding import Finding
from rdmatop.model.node import Node, to_frame
from rdmatop.model.screen import Column, Row
from rdmatop.model.units import duration
from rdmatop.views.detail.packet import addresses, decode_frame, summary
from rdmatop.views.pane import DASH, GONE, Pane

ROLES = {"error": "error", "warning": "warning", "info": ""}
SHOWN_FRAMES = 64


def headline(finding: Finding) -> Node:
    lost = f"{duration(finding.time_lost_ns)} lost" if finding.time_lost_ns else ""
    text = f"{finding.severity.upper()}  {finding.code}  {finding.subject}"
    return Node(text, aside=lost, role=ROLES[finding.severity] or "heading")


def explanation(finding: Finding) -> list[Node]:
    blame = f"Side: {finding.side}" if finding.side else "Side: unknown"
    nodes = [
        Node(finding.summary),
        Node(f"{blame}. Confidence: {finding.confidence}.", role="muted"),
    ]
    if finding.log_text:
        nodes.append(Node(f"In the logs: {finding.log_text}", role="muted"))
    return [*nodes, Node(f"Next: {finding.next_check}")]


class FindingsPane(Pane):
    name = "Findings"
    columns = (
        Column("Severity", 8, "error, warning or info"),
        Column("Time", 9, "seconds since the first packet", 4, right=True),
        Column("Code", 19, "its stable name"),
        Column("Side", 8, "where the fault lies", 2),
        Column("Count", 6, "how often it happened", 3, right=True),
        Column("Lost", 7, "the time that it cost", 1, right=True),
        Column("Summary", 30, "what happened", stretch=True),
    )

    def keys(self) -> list[str]:
        return list(self._by_key())

    def row(self, key: str) -> Row:
        finding = self._by_key()[key]
        cells = (
            finding.severity,
            DASH if finding.start_ns is None else self.scene.seconds(finding.start_ns, 3),
            finding.code,
            finding.side or DASH,
            str(finding.count),
            duration(finding.time_lost_ns) if finding.time_lost_ns else DASH,
            finding.summary,
        )
        return Row(key, cells, ROLES[finding.severity])

    def detail(self, key: str) -> list[Node]:
        finding = self._by_key().get(key)
        return self._tree(finding) if finding else GONE

    def frame(self, key: str) -> int:
        finding = self._by_key().get(key)
        return finding.frames[0] if finding and finding.frames else 0

    def empty(self) -> str:
        return "Nothing found so far." if self.scene.running else "Nothing found."

    def _by_key(self) -> dict[str, Finding]:
        return {finding.key: finding for finding in self.scene.findings}

    def _tree(self, finding: Finding) -> list[Node]:
        nodes = [headline(finding), *explanation(finding)]
        if finding.frames:
            evidence = [self._evidence(frame) for frame in finding.frames[:SHOWN_FRAMES]]
            nodes.append(Node("Evidence", evidence, expanded=True))
        for consequence in finding.consequences:
            top, *rest = self._tree(consequence)
            nodes.append(Node(f"Led to {consequence.code}", rest, top.aside))
        return nodes

    def _evidence(self, number: int) -> Node:
        history = self.scene.history
        frame = history.frames.get(number) if history else None
        text = f"#{number:<6}"
        if frame is not None:
            packet = decode_frame(frame)
            text += f" {self.scene.seconds(frame.time_ns):>11} s"
            text += f"  {addresses(packet, self.scene.facts.fabric.names)[0]}  {summary(packet)[0]}"
        return Node(text, link=to_frame(number))
