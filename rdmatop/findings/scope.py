"""What an occurrence touches, as data."""

from collections.abc import Iterable
from enum import IntEnum

from rdmatop.model.call import Call
from rdmatop.model.connection import Connection
from rdmatop.model.declare import dataclass

ANY = -1
MANAGER = -2  # as an address: whichever port is the master subnet manager


class Reach(IntEnum):
    """The narrowest thing that two scopes share."""

    NOTHING = 0
    FABRIC = 1  # one of them touches every host
    HOSTS = 2
    SERVICE = 3
    CONNECTION = 4
    CALL = 5


@dataclass(frozen=True)
class Scope:
    """A part that is left out stands for all: no hosts is the whole fabric."""

    hosts: frozenset[int] = frozenset()
    client: int = ANY
    server: int = ANY
    port: int = ANY  # of the service
    connections: frozenset[int] = frozenset()
    calls: frozenset[int] = frozenset()  # by serial
    priority: int = ANY
    # Where it is about a part of the fabric, and not about a client and a server.
    address: int = ANY  # an IP address, a GID or a LID
    mac: bytes = b""
    switch_port: int = ANY

    @property
    def identity(self) -> tuple[object, ...]:
        """What stays the same when the trouble comes again, on other connections and calls."""
        priority = self.priority if self.mac else ANY
        return (
            self.client,
            self.server,
            self.port,
            self.address,
            self.mac,
            self.switch_port,
            priority,
        )

    def shared_with(self, other: "Scope") -> Reach:
        if not (self.hosts <= other.hosts or other.hosts <= self.hosts):
            return Reach.NOTHING
        if not (self.hosts and other.hosts):
            return Reach.FABRIC if agree(self.priority, other.priority) else Reach.NOTHING
        if not self.calls.isdisjoint(other.calls):
            return Reach.CALL
        if not self.connections.isdisjoint(other.connections):
            return Reach.CONNECTION
        return Reach.SERVICE if agree(self.port, other.port) else Reach.HOSTS


def agree(one: int, other: int) -> bool:
    return one == other or ANY in (one, other)


def on(connection: Connection, *calls: Call | None, earlier: Iterable[Connection] = ()) -> Scope:
    """A connection, some of its calls, and the connections that it replaced."""
    client, server = connection.client(), connection.server()
    known = [call for call in calls if call is not None]
    numbers = {connection.id, *(each.id for each in earlier)}
    numbers.update(number for call in known for number in call.earlier_connections or ())
    priorities = {client.priority, server.priority} - {ANY}
    return Scope(
        connection.hosts(),
        client.host(),
        server.host(),
        server.port,
        frozenset(numbers),
        frozenset(call.serial for call in known),
        priorities.pop() if len(priorities) == 1 else ANY,
    )


def at(address: int, *hosts: int) -> Scope:
    """An address, as it concerns these hosts."""
    return Scope(frozenset(hosts), address=address)


def by_hosts(connections: Iterable[Connection]) -> dict[frozenset[int], list[Connection]]:
    """Each list keeps the order given."""
    groups: dict[frozenset[int], list[Connection]] = {}
    for connection in connections:
        groups.setdefault(connection.hosts(), []).append(connection)
    return groups
