"""Why a server no longer had a client's state: it restarted, or it took the state away."""

from rdmatop.engine.facts import Facts
from rdmatop.model.clock import SECOND
from rdmatop.model.declare import dataclass
from rdmatop.model.finding import Confidence
from rdmatop.protocols.nfs.rules.common import grouped, logged, pair, signs
from rdmatop.protocols.nfs.state import events
from rdmatop.protocols.nfs.state.events import Recovery, Sign
from rdmatop.protocols.nfs.state.held import LOCK, Grant, Mark
from rdmatop.protocols.nfs.state.recovery import FORGOTTEN, RECLAIM
from rdmatop.protocols.nfs.state.step import PAUSE_NS

RESTART, LEASE, NAMESAKE, ADMIN, RECALL = "restart", "lease", "namesake", "admin", "recall"
PROOFS = {
    "SM_NOTIFY": "it sent SM_NOTIFY",
    "RESTART_RECLAIM_NEEDED": "it set RESTART_RECLAIM_NEEDED",
    "STALE_STATEID": "it answered STALE_STATEID",
}
REVOCATIONS = {
    LEASE: ("EXPIRED", "EXPIRED_ALL_STATE_REVOKED", "EXPIRED_SOME_STATE_REVOKED"),
    ADMIN: ("ADMIN_REVOKED", "ADMIN_STATE_REVOKED"),
    RECALL: ("DELEG_REVOKED", "RECALLABLE_STATE_REVOKED"),
}
DEFAULT_LEASE_NS = 90 * SECOND


@dataclass
class Loss:
    """A recovery, with what else the capture shows of that client and server at the time."""

    recovery: Recovery
    grace: Sign | None
    verifier: Sign | None
    namesake: Sign | None
    captured_from_ns: int
    reason: str = ""
    evidence: str = ""
    confidence: Confidence = "certain"

    @property
    def first(self) -> Mark:
        return next(iter(self.recovery.signs.values()))

    @property
    def silence_ns(self) -> int:
        """Since the lease was last seen to be renewed, or -1."""
        renewed = self.recovery.renewed
        return self.first.time_ns - renewed.time_ns if renewed else -1

    @property
    def least_silence_ns(self) -> int:
        """If no renewal was captured, the last one came before the capture began."""
        renewed = self.recovery.renewed
        return self.silence_ns if renewed else self.first.time_ns - self.captured_from_ns

    def lapsed(self) -> bool:
        lease_ns = self.recovery.server.lease_ns
        return self.silence_ns >= (lease_ns if lease_ns > 0 else DEFAULT_LEASE_NS)

    def unreclaimed(self) -> list[Grant]:
        reclaimed = self.recovery.reclaimed
        return [
            grant
            for grant in self.recovery.held
            if grant.kind == LOCK and grant.handle and (LOCK, grant.handle) not in reclaimed
        ]


def losses(facts: Facts) -> list[Loss]:
    recoveries = logged(facts, Recovery)
    if not recoveries:
        return []
    by_pair = grouped(signs(facts, events.GRACE, events.VERIFIER), lambda s: (s.kind, *pair(s)))
    namesakes = {
        (host, sign.server.host): sign
        for sign in signs(facts, events.NAMESAKE)
        for host in (sign.host, sign.subject)
    }
    found = []
    for recovery in recoveries:
        grace, verifier = (
            next((s for s in by_pair.get((kind, *pair(recovery)), []) if _near(s, recovery)), None)
            for kind in (events.GRACE, events.VERIFIER)
        )
        namesake = namesakes.get(pair(recovery))
        near = namesake is not None and _near(namesake, recovery)
        loss = Loss(recovery, grace, verifier, namesake if near else None, facts.start_ns)
        loss.reason, loss.evidence, loss.confidence = _reason(loss)
        found.append(loss)
    return found


def _near(sign: Sign, recovery: Recovery) -> bool:
    return (
        recovery.start_ns - PAUSE_NS <= sign.end_ns and sign.start_ns <= recovery.end_ns + PAUSE_NS
    )


def _reason(loss: Loss) -> tuple[str, str, Confidence]:
    recovery = loss.recovery
    seen = recovery.signs
    forgot = [f"it answered {sign}" for sign in seen if sign in FORGOTTEN]
    if proof := next((PROOFS[sign] for sign in seen if sign in PROOFS), None):
        return RESTART, proof, "certain"
    if RECLAIM in seen:
        return RESTART, forgot[-1] if forgot else "it took reclaims", "certain"
    if forgot and loss.grace:
        return RESTART, forgot[-1], "certain"
    if forgot and loss.verifier:
        return RESTART, f"{forgot[-1]}, and its write verifier changed", "certain"
    if loss.namesake:
        return NAMESAKE, next(iter(seen)), "likely"
    for reason, statuses in REVOCATIONS.items():
        if status := next((sign for sign in seen if sign in statuses), None):
            return reason, status, "certain"
    if "STALE_CLIENTID" not in seen:
        return "", "", "possible"
    return _forgotten(loss)


def _forgotten(loss: Loss) -> tuple[str, str, Confidence]:
    """From NFSv4.1 on, a restart and an expired lease are answered alike."""
    recovery, said = loss.recovery, "it answered STALE_CLIENTID"
    old, new = recovery.old_clientid, recovery.new_clientid
    # Servers commonly put their boot time in a client ID's upper half.
    if old and new and old >> 32 != new >> 32:
        said += ", and its new client ID is of another series"
        return RESTART, said, "possible" if loss.lapsed() else "likely"
    if loss.lapsed() or (old and new):
        return LEASE, "STALE_CLIENTID", "likely"
    if recovery.renewed and recovery.renewed_on != recovery.connection.id:
        return RESTART, f"{said} after a reconnect, well within the lease", "likely"
    return "", "", "possible"
