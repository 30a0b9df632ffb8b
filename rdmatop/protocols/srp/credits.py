"""The request limit: each request takes one credit, and the target's IUs give them back."""

from typing import Final

from rdmatop.engine.ledger import Ledger
from rdmatop.engine.timers import elapsed
from rdmatop.model.call import Problem
from rdmatop.model.connection import Connection
from rdmatop.model.health import Stall
from rdmatop.model.message import Message
from rdmatop.model.state import State

# A sniffer may stamp a grant this much later than the request that used it.
LATE_GRANT_NS: Final = 1_000_000
NEGATIVE: Final = 1 << 31  # the sign of a delta


class RequestLimit(State):
    """Only differences are on the wire, so it takes the login and every IU since to know it."""

    def __init__(self, ledger: Ledger, connection: Connection) -> None:
        self.initial = -1
        self._ledger = ledger
        self._connection = connection
        self._change = 0
        self._overdraft: Message | None = None
        connection.credits.name = "Request limit"

    def spend(self, request: Message, outstanding: int) -> None:
        self._change -= 1
        credits, left = self._connection.credits, self.initial + self._change
        known = self._known()
        credits.granted = outstanding + left if known else -1
        credits.call(outstanding, -1, request.first_frame, request.start_ns)
        if known and left < 0:
            self._overdraft = self._overdraft or request
        # Linux keeps the last credit for task management.
        if known and left == 1 and outstanding > 1 and credits.full is None:
            credits.full = Stall(request.first_frame, request.start_ns, credits.granted)

    def grant(self, delta: int, time_ns: int) -> None:
        if self._overdraft is not None:
            self.judge(time_ns)
        if delta & NEGATIVE:
            self.initial = -1  # requests that cross a cut in the limit would pass for overdrafts
        elif delta:
            self._change += delta
            self._connection.credits.reply(self._connection.credits.granted, time_ns)

    def judge(self, now_ns: int) -> None:
        request, self._overdraft = self._overdraft, None
        if request is None or not self._known() or not self._connection.flawless():
            return
        if elapsed(request.start_ns, now_ns, LATE_GRANT_NS):
            text = f"a request without a credit, where the login granted {self.initial}"
            problem = Problem(
                "request-limit", text, request.side, request.first_frame, request.start_ns
            )
            self._ledger.report(problem, self._connection, None)

    def _known(self) -> bool:
        return self.initial >= 0 and not self._connection.holes and not self._connection.one_way()
