"""Playing, pausing and stepping. The engine's process has the position; this has the clock."""

import time
from bisect import bisect_left, bisect_right
from dataclasses import replace

from rdmatop.model import screen
from rdmatop.model.clock import SECOND
from rdmatop.model.screen import Move, Status, Timeline

ROUND = [step * 10**power for power in range(15) for step in (1, 2, 5)]
SPEEDS = [value / 10**6 for value in ROUND[:37]]
SMALL_STEPS = 50  # in a whole capture, at least
IDLE_SECONDS = 1.0  # on the user's clock
LONGEST_TURN = 1.0  # so that a stalled terminal does not make the replay jump
MERGED = (screen.TIME, screen.PACKET, screen.CALL, screen.FINDING)


class Replay:
    def __init__(self, speed: float | None) -> None:
        """With a speed, it starts by playing from the start."""
        self.speed = speed or 1.0
        self.playing = self.used = speed is not None
        self.skips_idle = True
        self.mark_ns: int | None = None
        self._moves = [Move(screen.START)] if self.playing else []
        self._only_held = False
        self._played_at: float | None = None

    @property
    def waiting(self) -> bool:
        return bool(self._moves)

    def move(self, move: Move) -> None:
        """Keys that come faster than seeks merge into one."""
        self.used, self._only_held = True, False
        self.playing = self.playing and move.kind == screen.TIME
        last = self._moves[-1] if self._moves else None
        if (
            last
            and last.kind == move.kind
            and move.kind in MERGED
            and last.amount * move.amount > 0
        ):
            self._moves[-1] = replace(last, amount=last.amount + move.amount)
        else:
            self._moves.append(move)

    def step(self, steps: int, timeline: Timeline) -> None:
        self.move(Move(screen.TIME, steps * step_ns(timeline)))

    def toggle(self, status: Status) -> None:
        if self.playing:
            self.playing = False
        elif not status.timeline.following and self._only_held:
            self.move(Move(screen.END))
        elif status.timeline.following and not ended(status):
            self.move(Move(screen.HOLD))
            self._only_held = True
        else:
            if status.timeline.following:
                self.move(Move(screen.START))
            self.playing = True

    def change_speed(self, faster: bool) -> None:
        at = bisect_right(SPEEDS, self.speed) if faster else bisect_left(SPEEDS, self.speed) - 1
        self.speed, self.used = SPEEDS[max(0, min(at, len(SPEEDS) - 1))], True

    def take(self) -> list[Move]:
        """What the engine's process has to do now."""
        moves, self._moves, now = self._moves, [], time.monotonic()
        if self.playing and self._played_at is not None:
            played_ns = min(LONGEST_TURN, now - self._played_at) * self.speed * SECOND
            idle_ns = IDLE_SECONDS * self.speed * SECOND if self.skips_idle else 0
            moves.append(Move(screen.PLAY, max(1, int(played_ns)), idle_ns=int(idle_ns)))
        self._played_at = now if self.playing else None
        return moves

    def settle(self, status: Status) -> None:
        if not self._moves and (
            status.timeline.following or (ended(status) and not status.timeline.end_ns)
        ):
            self.playing = False

    def state(self, status: Status) -> str:
        if status.timeline.following or status.state == "FAILED":
            return status.state
        return "REPLAY" if self.playing else "PAUSED"


def ended(status: Status) -> bool:
    return status.state in ("ENDED", "FAILED")


def step_ns(timeline: Timeline) -> int:
    """A round time, and at most ten seconds."""
    fitting = bisect_right(ROUND, (timeline.end_ns - timeline.start_ns) // SMALL_STEPS)
    return max(1000, min(ROUND[max(0, fitting - 1)], 10 * SECOND))
