"""Follows one requester as it goes back and resends, and tells resends from mirrored copies."""

from typing import Final

from mypy_extensions import i64

from rdmatop.engine.facts import Facts
from rdmatop.model.connection import Connection, Episode
from rdmatop.wire.packet import Packet

NOWHERE: Final = 1 << 60
MAX_UNMATCHED: Final = 4096


class Round:
    """How far one pass over old PSNs has come, for requests or for Read responses."""

    def __init__(self) -> None:
        self.next: i64 = NOWHERE
        self.awaited = False  # asked for, but not yet begun
        self.unmatched: dict[int, tuple[int, int]] = {}  # PSN: its frame and time

    def expects(self, psn: i64) -> bool:
        return psn == self.next if self.awaited else psn >= self.next


class Recovery:
    def __init__(self, facts: Facts, connection: Connection, side: int) -> None:
        self._facts = facts
        self._connection = connection
        self._side = side
        self.requests = Round()
        self.responses = Round()
        self.episode: Episode | None = None
        self.unanswered = False  # no ACK or NAK has followed the last resend
        self._progress_ns: i64 = 0

    def advance(self, kind: Round, psn: i64, packet: Packet) -> None:
        """A PSN is seen for the first time, in order."""
        self._progress_ns = packet.time_ns
        if kind.next != NOWHERE and (not kind.awaited or psn == kind.next):
            kind.next, kind.awaited = NOWHERE, False
        if packet.unmatched:
            self._note_unmatched(kind, psn, packet)

    def rewind(self, cause: str, psn: i64, packet: Packet) -> None:
        episode = self.episode
        if episode is None or episode.psn != psn:
            start_ns = self._progress_ns or packet.time_ns
            if episode is not None:
                start_ns = max(start_ns, episode.end_ns)
            episode = self.episode = Episode(cause, self._side, psn, start_ns)
            self._connection.add_episode(episode)
        episode.rounds += 1
        episode.end_ns = packet.time_ns
        self.requests.next = self.responses.next = psn
        self.requests.awaited = True
        self.responses.awaited = cause == "read"

    def resent(self, kind: Round, psn: i64, packet: Packet) -> None:
        self._connection.ends[packet.side].resends += 1
        kind.next, kind.awaited = psn + 1, False
        self.unanswered = True
        if self.episode is not None:
            self.episode.end_ns = packet.time_ns
        if kind.unmatched and psn in kind.unmatched:
            frame, time_ns = kind.unmatched.pop(psn)
            self._facts.lost_between.add(frame, time_ns)
        if packet.unmatched:
            self._note_unmatched(kind, psn, packet)

    def _note_unmatched(self, kind: Round, psn: i64, packet: Packet) -> None:
        kind.unmatched[psn] = (packet.frame, packet.time_ns)
        if len(kind.unmatched) > MAX_UNMATCHED:
            del kind.unmatched[next(iter(kind.unmatched))]
