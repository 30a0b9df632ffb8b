"""Tells client from server by what the hosts do elsewhere, where a connection does not show it."""

from rdmatop.model.connection import Connection
from rdmatop.model.message import SEND


def settle_roles(connections: list[Connection]) -> None:
    clients: set[int] = set()
    servers: set[int] = set()
    for connection in connections:
        if not _guessed(connection):
            clients.add(connection.client().address)
            servers.add(connection.server().address)
    for connection in connections:
        if _guessed(connection) and connection.transport == "RC":
            client, server = connection.client().address, connection.server().address
            agreed = client in clients or server in servers
            opposed = client in servers or server in clients
            # A client starts with a Send, but Reads and Writes are mostly a server's.
            unasked = not connection.client().messages[SEND] and connection.server().port < 0
            connection.roles_guessed = unasked and not (agreed or opposed)
            if opposed and not agreed:
                connection.client_side = 1 - connection.client_side


def _guessed(connection: Connection) -> bool:
    return connection.inferred and not connection.calls
