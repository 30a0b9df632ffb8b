"""Reads the two halves of a call. Either may be read again once more of it has arrived."""

from rdmatop.engine.backlog import ITEM_BYTES
from rdmatop.engine.ledger import Ledger
from rdmatop.model.call import Problem
from rdmatop.model.connection import Connection
from rdmatop.model.state import State
from rdmatop.protocols.nfs import demands, nfs, subjects
from rdmatop.protocols.nfs.call import Half, RpcCall
from rdmatop.protocols.nfs.names import Names
from rdmatop.protocols.nfs.programs.catalogue import NFS, PROTOCOLS, find_program
from rdmatop.protocols.nfs.programs.nfs4 import NFS4
from rdmatop.protocols.nfs.state.tracker import Tracker
from rdmatop.protocols.nfs.wire import rpc
from rdmatop.protocols.nfs.wire.schema import Program
from rdmatop.protocols.nfs.wire.skim import COMPOUND, MAX_OPERATIONS, Body, skim_body
from rdmatop.protocols.nfs.wire.xdr import Cut, Malformed, Xdr


def open_stream(half: Half) -> Xdr | None:
    half = half.unfolded()
    if half.stream is None:
        return None
    xdr = Xdr(half.stream, half.at)
    offer_chunks(half, xdr)
    return xdr


def offer_chunks(half: Half, xdr: Xdr) -> None:
    if half.placed is not None:
        xdr.chunks = [payload.length for payload in half.placed]


class Decoder(State):
    def __init__(self, ledger: Ledger, connection: Connection, names: Names) -> None:
        self._ledger = ledger
        self._connection = connection
        self.names = names
        self.tracker = Tracker(ledger, connection)
        self.other_than_v4 = False  # so a reply without its call is probably no COMPOUND

    def report(self, call: RpcCall | None, half: Half, kind: str, text: str) -> None:
        message = half.message
        problem = Problem(kind, text, message.side, message.first_frame, message.start_ns)
        self._ledger.report(problem, self._connection, call)

    def read(self, call: RpcCall, half: Half) -> rpc.Header | None:
        """Decode a half from the start of its stream, if it has one."""
        xdr = open_stream(half)
        if xdr is None:
            return None
        header = rpc.read_header(xdr)
        if half is call.request:
            self.request(call, half, xdr, header)
        else:
            self.response(call, half, xdr, header)
        return header

    def request(self, call: RpcCall, half: Half, xdr: Xdr, header: rpc.Header) -> None:
        """`xdr` stands where reading `header` left it."""
        half.cut = not header.complete and not header.malformed
        call.data_bytes = -1
        if header.malformed or header.direction == rpc.REPLY:
            self.report(
                call, half, "rpc-header", header.malformed or "an RPC reply was sent as a call"
            )
            return
        call.program_number, call.program_version = header.program, header.version
        call.procedure, call.gss_service = header.procedure, header.gss_service
        known = find_program(header.program, header.version, call.backward)
        call.protocol = (
            known.protocol if known is not None else PROTOCOLS.get(header.program, "rpc")
        )
        call.version, call.uid = header.version, header.uid
        if header.program == NFS:
            self.other_than_v4 = header.version != 4
        if header.procedure < 0:
            return
        procedure = known.procedures.get(header.procedure) if known is not None else None
        compound = known is not None and bool(known.operations) and header.procedure == COMPOUND
        if not compound:
            numbered = f"PROC_{header.procedure}" if header.procedure else "NULL"
            call.operation = procedure.name if procedure is not None else numbered
            call.operations = [call.operation]
            if call.operation not in nfs.MOVES_DATA:
                call.data_bytes = 0
            if procedure is not None and procedure.one_way:
                call.waits = self._connection.needs_no_replies = True
        if known is None or procedure is None or not header.complete:
            return
        body = self._body(call, half, xdr, known, False)
        if body is not None:
            self._ledger.backlog.weigh(call, ITEM_BYTES * len(body.operations))
            call.minor_version = body.minor_version
            if compound:
                nfs.name_compound(call, body)
            nfs.describe_arguments(call, body, self.names)
            demands.read_arguments(call, half, body, self._connection.credits)
            if call.protocol == "nfs-callback" and compound and not call.followed:
                self.tracker.callback(call, body, self.names)
            elif call.waits and not (call.followed or body.cut):
                self.tracker.follow(call, self.names)

    def response(self, call: RpcCall, half: Half, xdr: Xdr, header: rpc.Header) -> None:
        half.cut = not header.complete and not header.malformed
        if header.malformed or header.direction == rpc.CALL:
            self.report(
                call, half, "rpc-header", header.malformed or "an RPC call was sent as a reply"
            )
            return
        if header.status and header.status != rpc.SUCCESS:
            call.status, call.failed = header.status, True
            kind = f"{'rejected' if call.procedure else 'probe'} {header.status}"
            reason = f" ({header.reason})" if header.reason else ""
            self.report(call, half, kind, f"{header.status}{reason}")
            return
        if not header.complete:
            return
        if call.procedure < 0:
            self._guess_compound(call, half, xdr)
        program = call.program()
        if call.procedure >= 0 and (program is None or call.procedure not in program.with_status):
            call.status = rpc.SUCCESS
        if program is None:
            return
        body = self._body(call, half, xdr, program, True)
        if body is None:
            return
        if body.status >= 0:
            call.status, call.failed = program.status_name(body.status), body.status != 0
        compound = bool(program.operations) and call.procedure == COMPOUND
        if compound:
            nfs.name_compound(call, body)
        nfs.describe_results(call, body)
        if call.minor_version > 0:
            demands.read_results(half, body, self._connection.credits)
        request = call.request
        if request is not None and request.body is not None:
            nfs.learn_names(request.body, body, compound, self.names)
            subjects.relate(call, request.body, body, self.names)
            # At once, as the client's next call may use what this reply grants.
            if not (call.followed or half.cut or request.cut):
                self.tracker.follow(call, self.names)

    def _body(
        self, call: RpcCall, half: Half, xdr: Xdr, program: Program, reply: bool
    ) -> Body | None:
        if call.gss_service == rpc.GSS_PRIVACY:
            call.encrypted = True
            return None
        try:
            if call.gss_service == rpc.GSS_INTEGRITY:
                rpc.unwrap_integrity(xdr)
        except Cut:
            half.cut = True
            return None
        except Malformed as error:
            self.report(call, half, "xdr", f"bad RPCSEC_GSS wrapping: {error}")
            return None
        body = half.body = skim_body(xdr, program, call.procedure, reply)
        half.cut = body.cut
        if body.unknown and len(body.operations) == MAX_OPERATIONS:
            what = f"{MAX_OPERATIONS:,} operations in one COMPOUND"
            self._ledger.facts.reach_limit(what, half.message.first_frame, half.message.start_ns)
        if body.malformed:
            what = "results" if reply else "arguments"
            self.report(call, half, "xdr", f"bad {call.protocol} {what}: {body.malformed}")
        return body

    def _guess_compound(self, call: RpcCall, half: Half, xdr: Xdr) -> None:
        """COMPOUND results name their own operations, so they can be read without the call."""
        if self.other_than_v4 or call.backward or call.program_number not in (-1, NFS):
            return
        trial = Xdr(xdr.payload, xdr.position)
        trial.chunks = xdr.chunks
        body = skim_body(trial, NFS4, COMPOUND, True)
        if body.malformed or body.unknown or body.status not in NFS4.statuses:
            return
        first = body.operations[0].procedure if body.operations else ""
        if (first in nfs.PREAMBLE) if body.cut else (first and trial.position >= trial.limit):
            call.program_number, call.program_version, call.procedure = NFS, 4, COMPOUND
            call.protocol, call.version = NFS4.protocol, 4
