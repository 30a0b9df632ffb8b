"""Which row a call belongs to, what that row is called, and what it is best split by."""

from collections.abc import Callable

from rdmatop.engine.facts import Facts
from rdmatop.filter.matching import Getter, Matcher
from rdmatop.filter.syntax import parse
from rdmatop.history.journal import BY_NAME, Party
from rdmatop.model import top
from rdmatop.model.address import to_text
from rdmatop.model.top import Focus, Step
from rdmatop.views.fields import operation_names, quoted

# Two servers may use the same handle, or export the same path.
KEYS: dict[str, Callable[[Party], str]] = {
    top.CLIENT: lambda party: f"{party[0]}",
    top.SERVER: lambda party: f"{party[1]}",
    top.USER: lambda party: f"{party[4]}",
    top.MOUNT: lambda party: party[5] and f"{party[1]} {party[5]}",
    top.FILE: lambda party: party[6] and f"{party[1]} {party[6]}",
    top.OPERATION: lambda party: f"{party[3]} {party[8]}",
    top.CONNECTION: lambda party: f"{party[2]}",
}
DESCENT = (top.CLIENT, top.USER, top.FILE, top.OPERATION, top.CONNECTION)


def party_fields(facts: Facts) -> dict[str, Getter[Party]]:
    def protocol(party: Party) -> list[str]:
        name = facts.protocols.name(party[3])
        return [name.key, *name.aliases]

    return {
        "host": lambda party: party[:2],
        "client": lambda party: [party[0]],
        "server": lambda party: [party[1]],
        "conn": lambda party: [party[2]],
        "protocol": protocol,
        "uid": lambda party: [party[4]] if party[4] >= 0 else [],
        "mount": lambda party: [party[5]] if party[5] else [],
        "file": lambda party: [party[7]] if party[7] else [],
        "op": lambda party: operation_names([party[8]]),
        "purpose": lambda party: operation_names([party[8]]),
        "word": lambda party: [*map(to_text, party[:2]), party[3], party[5], *party[7:]],
    }


class Grouping:
    def __init__(self, focus: Focus, text: str, facts: Facts) -> None:
        self.matches = Matcher(parse(text), party_fields(facts), facts.start_ns)
        self._key = KEYS[focus.by]
        self._path = [(KEYS[step.by], step.key) for step in focus.path]

    def key_of(self, party: Party) -> str | None:
        for key, wanted in self._path:
            if key(party) != wanted:
                return None
        return self._key(party) if self.matches(party) else None


def step_to(by: str, party: Party, facts: Facts) -> Step:
    client, server, connection, protocol, uid, mount, handle, file, operation = party
    on_server = f"server {_address(server)} and "
    if by in (top.CLIENT, top.SERVER):
        host = client if by == top.CLIENT else server
        label, terms = to_text(host), f"{by} {_address(host)}"
    elif by == top.USER:
        label, terms = (
            (f"uid {uid}", f"uid == {uid}") if uid >= 0 else ("(no user)", "not uid >= 0")
        )
    elif by == top.MOUNT:
        label, terms = mount or "(unknown mount)", on_server * bool(mount) + _term("mount", mount)
    elif by == top.FILE:
        label, terms = file or "(no file)", _term("file", file)
        if handle.startswith(BY_NAME):
            label += " (by name)"
        elif handle:
            terms = f"({terms} or handle == {handle})"  # it may have had another name
        terms = on_server * bool(file) + terms
    elif by == top.OPERATION:
        name = facts.protocols.name(protocol)
        label = f"{operation or '(unknown)'} {name.short or name.title}"
        terms = f"{_term('protocol', protocol)} and {_term('purpose', operation or '(*)')}"
    else:
        label = f"#{connection} {to_text(client)} → {to_text(server)}"
        terms = f"conn == {connection}"
    return Step(by, KEYS[by](party), label, terms)


def next_grouping(focus: Focus, users: bool, files: bool) -> str:
    """It passes over what the row's calls do not have, or what could only be one row."""
    done = {focus.by, *(step.by for step in focus.path)}
    done |= {top.CLIENT} if top.CONNECTION in done else set()
    done |= {by for by, there in ((top.USER, users), (top.FILE, files)) if not there}
    return next((by for by in DESCENT if by not in done), "")


def _address(host: int) -> str:
    return to_text(host).replace("LID ", "lid:")


def _term(field: str, text: str) -> str:
    return f"{field} == {quoted(text)}" if text else f'not {field} == "*"'
