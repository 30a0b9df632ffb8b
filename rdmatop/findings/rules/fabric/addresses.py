"""Addresses that nobody answers for, that two ports answer for, or that have gone stale."""

from collections.abc import Iterator
from typing import Any

from rdmatop.engine.fabric.facts import ETHERNET, PORT, Claim, Neighbour, Resolution
from rdmatop.engine.facts import Facts
from rdmatop.findings import logs
from rdmatop.findings.occurrence import Group, Occurrence, Words
from rdmatop.findings.rules.fabric import states
from rdmatop.findings.scope import at
from rdmatop.model.address import IPV6, to_text
from rdmatop.model.units import duration, listed, plural

NEIGHBOURS = "the asking host's neighbour table (ip neigh)"
Case = tuple[Neighbour, Resolution]


def occurrences(facts: Facts) -> Iterator[Occurrence[Any]]:
    fabric = facts.fabric
    # On Ethernet most ARP has nothing to do with RDMA.
    rdma_hosts = {
        host
        for connection in facts.connections.values()
        if connection.fabric not in ("tcp", "udp")
        for host in connection.hosts()
    }
    for neighbour in states.visible_neighbours(fabric):
        scope = at(neighbour.ip, neighbour.owner, neighbour.ip)
        relevant = neighbour.link != ETHERNET or neighbour.owner in rdma_hosts
        for resolution in neighbour.resolutions:
            state = states.state(fabric, neighbour, resolution)
            late = resolution.run > states.TRIES and resolution.replies.count > 0
            if state in (states.STALE_ADDRESS, states.STALE_PATH):
                code, describe, marks, kind = "stale-path", _stale, resolution.unanswered, state
            elif state == states.SILENT:
                code, describe, marks, kind = (
                    "address-unanswered",
                    _silent,
                    resolution.probes,
                    state,
                )
            elif state == states.UNRESOLVED or late:
                code, describe, marks = "address-unanswered", _unanswered, resolution.requests
                kind = "late" if late else ""
            else:
                continue
            proven = code == "stale-path" or states.hears_replies(fabric, neighbour)
            if relevant:
                yield Occurrence(
                    code, scope, marks.start_ns, marks.end_ns,
                    _evidence(resolution, state) + marks.frames, (neighbour, resolution), describe,
                    kind, minor=not proven,
                )  # fmt: skip
    for ip, claims in fabric.conflicts.items():
        if claims[0].gid >= 0 or rdma_hosts:
            yield Occurrence(
                "duplicate-address", at(ip, ip), claims[0].time_ns,
                claims[-1].time_ns, [claim.frame for claim in claims], claims, _duplicate,
                costly=False, minor=claims[0].gid < 0 and ip not in rdma_hosts,
            )  # fmt: skip


def request_name(neighbour: Neighbour) -> str:
    return "neighbour solicitation" if neighbour.ip >= IPV6 else "ARP request"


def port_name(claim: Claim) -> str:
    if claim.gid < 0:
        return claim.mac.hex(":")
    return to_text(claim.gid) + (f" (LID {claim.lid})" if claim.lid > 0 else "")


def _evidence(resolution: Resolution, state: str) -> list[int]:
    """The packet that gave the true address."""
    claim = {states.STALE_PATH: resolution.claim, states.STALE_ADDRESS: resolution.successor}.get(
        state
    )
    return [claim.frame] if claim else []


def _unanswered(group: Group[Case]) -> Words:
    neighbour, resolution = group.items[0]
    fabric = group.facts.fabric
    proven = not all(each.minor for each in group.occurrences)
    requests = plural(sum(each.requests.count for _, each in group.items), request_name(neighbour))
    asked = f"{requests} from {to_text(neighbour.owner)} in {duration(group.own_ns())}"
    check = None
    if resolution.replies.count:
        said = f"{to_text(neighbour.ip)} answered only the last of {asked}."
    elif proven:
        said = f"Nobody answered {asked} for {to_text(neighbour.ip)}."
    else:
        said = (
            f"There were {asked} for {to_text(neighbour.ip)}, as if nobody answered; but the"
            " capture holds no unicast to that host, so it would not show a reply."
        )
    sa_silent = any(
        states.went_unanswered(fabric, query) and query.end_ns() > fabric.manager.answers.end_ns
        for queries in fabric.queries.values()
        for query in queries[-1:]
    )
    if neighbour.link == PORT and sa_silent:
        said += (
            " The subnet administrator is silent too, and a host needs a path before it replies."
        )
        check = "Bring the subnet manager back first; then check that the host is up."
    return Words(
        said,
        None,
        "likely" if proven else "possible",
        severity="warning" if proven else "info",
        next_check=check,
        log_text=logs.Log("INCOMPLETE, or FAILED", NEIGHBOURS),
    )


def _silent(group: Group[Case]) -> Words:
    neighbour, resolution = group.items[0]
    probes = plural(sum(each.probes.count for _, each in group.items), request_name(neighbour))
    where = f" at LID {resolution.sent_lid}" if resolution.sent_lid > 0 else ""
    return Words(
        f"{to_text(neighbour.ip)} stopped answering{where}: {to_text(neighbour.owner)} sent"
        f" {probes} to the address that it holds, and got no reply.",
        None,
        "likely",
        next_check="Check that the host is up, and whether it came back with another link address.",
        log_text=logs.Log("PROBE, or FAILED", NEIGHBOURS),
    )


def _stale(group: Group[Case]) -> Words:
    neighbour, resolution = group.items[0]
    owner, peer = to_text(neighbour.owner), to_text(neighbour.ip)
    packets = plural(sum(each.unanswered.count for _, each in group.items), "packet")
    lost = f"{packets} in {duration(group.own_ns())} went unanswered"
    if group.occurrences[0].kind == states.STALE_PATH and resolution.claim:
        said = (
            f"{peer} now answers from LID {resolution.claim.lid}, but {owner} kept its cached path"
            f" and went on sending to LID {resolution.sent_lid}: {lost}."
        )
        check = f"On {owner}, take the IPoIB interface down and up; arp -d does not drop a path."
    else:
        old, new = differences(resolution)
        said = f"{owner} went on sending to {old} after {peer} had moved to {new}: {lost}."
        check = f"See whether {peer} restarted; on {owner}, ip neigh flush to {peer}."
    return Words(
        said,
        "client",
        "likely",
        next_check=check,
    )


def differences(resolution: Resolution) -> tuple[str, str]:
    """The parts of a stale address that changed, and what they changed to."""
    new = resolution.successor
    if new is None:
        return "", ""
    if resolution.claim and not resolution.claim.same_port(new):
        return port_name(resolution.claim), port_name(new)
    pairs = [("LID", resolution.sent_lid, new.lid), ("QPN", resolution.qpn(), new.qpn)]
    changed = [pair for pair in pairs if pair[1] != pair[2] and min(pair[1:]) >= 0]
    return (
        " and ".join(f"{what} {old}" for what, old, _ in changed) or "its old address",
        " and ".join(f"{what} {now}" for what, _, now in changed) or "a new one",
    )


def _duplicate(group: Group[list[Claim]]) -> Words:
    claims = group.items[0]
    ports = list(dict.fromkeys(port_name(claim) for claim in claims))
    return Words(
        f"{listed(ports)} each answer for {to_text(claims[0].ip)}, so traffic goes to whichever"
        " replies first.",
        "network",
        severity="info" if group.occurrences[0].minor else "error",
        details={"ports": ports},
    )
