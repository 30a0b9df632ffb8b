"""Takes each call of one connection to the state of its two hosts."""

from typing import Final

from mypy_extensions import i64

from rdmatop.engine.ledger import Ledger
from rdmatop.model.connection import Connection
from rdmatop.model.state import State
from rdmatop.protocols.nfs.call import RpcCall
from rdmatop.protocols.nfs.names import Names
from rdmatop.protocols.nfs.state import callbacks, mounts, nlm, version3, version4
from rdmatop.protocols.nfs.state.held import remember
from rdmatop.protocols.nfs.state.step import UNSEEN_STATUS, Step
from rdmatop.protocols.nfs.state.store import KEY, MAX_EVENTS, Client, NfsState, state_of
from rdmatop.protocols.nfs.wire.skim import Body
from rdmatop.protocols.nfs.wire.xdr import Cut, Malformed

PADDING_BYTES: Final = 4  # some servers leave a chunk's padding in the message


class Tracker(State):
    def __init__(self, ledger: Ledger, connection: Connection) -> None:
        self._ledger = ledger
        self._connection = connection
        self._state = state_of(ledger.facts) or NfsState(ledger.facts)
        ledger.facts.upper[KEY] = self._state
        self._client: Client | None = None

    def callback(self, call: RpcCall, body: Body, names: Names) -> None:
        """The server has sent it. If more of it is to come, it will be read again then."""
        if body.cut and call.request is not None and not call.request.message.ended:
            return
        call.followed = True
        step = self.step(call, names, 1 - call.side)
        for index, operation in enumerate(body.operations):
            step.index, step.name = index, operation.procedure
            try:
                callbacks.sent(step)
            except (Cut, Malformed):
                return

    def follow(self, call: RpcCall, names: Names) -> None:
        """Once for each call: at its reply, at once if it needs none, or when it is given up."""
        call.followed = True
        request, response = call.request, call.response
        arguments = request.body if request is not None else None
        answers = response.body if response is not None else None
        if call.procedure <= 0 or (answers is None and (arguments is None or call.failed)):
            return
        try:
            if call.protocol == "nfs":
                self._nfs(self.step(call, names, call.side), arguments, answers)
            elif arguments is not None and arguments.operations:
                self._sideband(call, names, answers)
        except (Cut, Malformed):
            pass

    def _nfs(self, step: Step, arguments: Body | None, answers: Body | None) -> None:
        call, client = step.call, step.client
        succeeded = answers is not None and answers.status == 0
        if succeeded and call.file is not None:
            client.worked_ns = call.end_ns
            if client.hindered:
                mounts.worked(step)
            if client.mounting and call.operation not in mounts.LOOKING:
                client.mounting = False
        if call.version == 4:
            version4.follow(step, arguments, answers)
        elif call.version == 3 and arguments is not None:
            step.name = call.operation
            step.status = answers.status if answers is not None else UNSEEN_STATUS
            known = answers is not None and step.status >= 0
            result = answers.operations[0] if answers is not None and known else None
            version3.follow(step, arguments.operations[0], result)
            if self._state.stripes and step.handle in self._state.stripes:
                call.file = self._state.stripes[step.handle or b""][1]
        else:
            return
        if answers is None:
            return
        if call.start_ns <= self._state.recalled_ns:
            callbacks.overtaken(step)
        if succeeded and client.delays:
            callbacks.served(step)
        if answers.trailing > PADDING_BYTES or call.version == 4:
            _check_whole(step, answers)

    def _sideband(self, call: RpcCall, names: Names, answers: Body | None) -> None:
        protocol = call.protocol
        from_server = protocol == "nlm" and call.operation in nlm.FROM_SERVER
        step = self.step(call, names, 1 - call.side if from_server else call.side)
        step.name = call.operation
        step.status = answers.status if answers is not None else UNSEEN_STATUS
        if protocol == "nlm":
            nlm.follow(step)
        elif protocol == "nsm" and step.name == "NOTIFY":
            nlm.notify(step)
        elif protocol == "portmap":
            mounts.portmap(step)
        elif protocol == "mount":
            mounts.mount(step)

    def step(self, call: RpcCall, names: Names, client_side: int) -> Step:
        client = self._client_on(client_side)
        return Step(self._state, client, self._ledger, self._connection, names, call)

    def undisturbed_client(self, call: RpcCall) -> Client | None:
        """The caller, unless a layout or a recall may bear on the call."""
        state = self._state
        if state.stripes or call.start_ns <= state.recalled_ns:
            return None
        return self._client_on(call.side)

    def _client_on(self, client_side: i64) -> Client:
        ends, client = self._connection.ends, self._client
        host, server = ends[client_side].host(), ends[1 - client_side].host()
        if client is None or client.host != host or client.server.host != server:
            # A mount begins with a NULL, which is answered before it comes here.
            first = client is None and self._connection.answered_ns < 0
            client = self._client = self._state.client(host, server)
            if first and client.worked_ns >= 0:
                remember(self._state.resumed, self._connection.id, True, MAX_EVENTS)
        return client


def _check_whole(step: Step, answers: Body) -> None:
    if answers.cut or answers.malformed or answers.unknown:
        return
    if answers.trailing > PADDING_BYTES:
        if not any(problem.kind == "replay" for problem in step.call.problems):
            step.contradict("trailing", f"{answers.trailing:,} bytes follow the last result")
    elif answers.operations and answers.operations[-1].status != answers.status:
        last = answers.operations[-1].procedure
        step.contradict("results", f"the COMPOUND's status is not that of its last result, {last}")
