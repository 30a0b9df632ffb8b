"""One budget for the open calls of all connections, which each may be small or huge."""

from typing import Final

from mypy_extensions import i64

from rdmatop.engine.facts import Facts
from rdmatop.engine.timers import Timed
from rdmatop.model.call import Call
from rdmatop.model.state import State

MAX_OPEN_BYTES: Final = 256 * 1024 * 1024
# About what these take in memory, besides the captured bytes that they keep.
CALL_BYTES: Final = 1536
ITEM_BYTES: Final = 256  # a message, a segment or an operation
FEW_HOLDERS: Final = 16


class Holder(Timed):
    """Keeps calls until their replies come."""

    def __init__(self) -> None:
        super().__init__()
        self.enrolled = False

    def has_pending(self) -> bool:
        return False

    def give_up(self, before: int) -> None:
        """Finish the unanswered calls whose serials are below this one."""


class Backlog(State):
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._bytes: i64 = 0
        self._most_bytes: i64 = MAX_OPEN_BYTES
        self._holders: list[Holder] = []
        self._most_holders = FEW_HOLDERS

    def __del__(self) -> None:
        """Replay drops engines in mid-capture, and no collector sees a compiled call's cycle."""
        for call in self._facts.open_calls.values():
            for step in call.steps:
                step.call = None

    def prepare(self, holder: Holder, frame: int, time_ns: int) -> None:
        """Before a holder takes a call. The oldest calls, even its own, may have to make room."""
        if self._bytes > self._most_bytes:
            self._shed()
            what = f"{MAX_OPEN_BYTES >> 20} MiB of unanswered calls"
            self._facts.reach_limit(what, frame, time_ns)
        if not holder.enrolled:
            if len(self._holders) >= self._most_holders:
                self._drop_idle_holders()
            holder.enrolled = True
            self._holders.append(holder)

    def add(self, call: Call) -> None:
        self._facts.open_calls[call.serial] = call
        call.weight = CALL_BYTES
        self._bytes += CALL_BYTES

    def weigh(self, call: Call, size: i64) -> None:
        if call.weight:
            call.weight += size
            self._bytes += size

    def remove(self, call: Call) -> None:
        if call.weight:
            del self._facts.open_calls[call.serial]
            self._bytes -= call.weight
            call.weight = 0

    def _shed(self) -> None:
        excess = self._bytes - MAX_OPEN_BYTES * 7 // 8
        before = 0
        for call in self._facts.open_calls.values():
            if excess <= 0:
                break
            excess -= call.weight
            before = call.serial + 1
        for holder in self._holders:
            holder.give_up(before)
        # Answered calls stay until their replies are acknowledged, and must not bring this back.
        self._most_bytes = max(MAX_OPEN_BYTES, self._bytes + MAX_OPEN_BYTES // 8)

    def _drop_idle_holders(self) -> None:
        for holder in self._holders:
            holder.enrolled = holder.has_pending()
        self._holders = [holder for holder in self._holders if holder.enrolled]
        self._most_holders = max(FEW_HOLDERS, 2 * len(self._holders))
