"""The things that a call is about, each of which has a story."""

from dataclasses import dataclass

from rdmatop.engine.facts import Facts
from rdmatop.model import labels
from rdmatop.model.call import Call
from rdmatop.model.connection import Endpoint
from rdmatop.model.detail import detail_of
from rdmatop.views.fields import quoted


@dataclass(frozen=True)
class Topic:
    kind: str  # file, or a filter field
    name: str
    filter: str  # that picks its calls

    def title(self) -> str:
        return f"{self.kind} {self.name}"


def parties(call: Call, facts: Facts) -> tuple[Endpoint, Endpoint] | None:
    """The client and the server, whichever of them is calling."""
    connection = facts.connections.get(call.connection)
    if connection is None:
        return None
    side = 1 - call.side if call.from_server() else call.side
    return connection.ends[side], connection.ends[1 - side]


def topics(call: Call, facts: Facts) -> list[Topic]:
    """The narrowest first."""
    ends = parties(call, facts)
    client, server = (f" and host {labels.host(end)}" for end in ends) if ends else ("", "")
    subjects = detail_of(call.spec()).stories.subjects(call)
    found = _file(call, dict(subjects), server)
    for field, value in subjects:
        if field not in ("handle", "directory"):
            # Clients share files. Equal stateids or paths may mean different things to two.
            scope = client + server if field == "mount" else client
            found.append(Topic(field, value, f"{field} == {quoted(value)}{scope}"))
    return found


def _file(call: Call, subjects: dict[str, str], server: str) -> list[Topic]:
    handle, directory = subjects.get("handle"), subjects.get("directory")
    if call.file is None:
        return [Topic("file", handle, f"handle == {handle}")] if handle else []
    text = f"file == {quoted(call.file.label)}"
    if handle and directory:
        # An OPEN may be refused before any reply has shown which handle its name has.
        text = f"handle == {handle} or {text} and handle == {directory}"
    elif handle:
        text = f"handle == {handle}"
    elif not directory:
        text += server
    return [Topic("file", call.file.label, text)]
