"""The bytes of a call's messages that are known not to be file data."""

from collections.abc import Iterator
from contextlib import suppress

from rdmatop.engine.rpc.call import Half, RpcCall
from rdmatop.engine.rpc.decoding import open_stream
from rdmatop.model.call import Call
from rdmatop.model.payload import Payload
from rdmatop.wire import rpc
from rdmatop.wire.skim import skim_body
from rdmatop.wire.xdr import Cut, Malformed


def plain_payloads(call: Call) -> Iterator[Payload]:
    if isinstance(call, RpcCall):
        for half in filter(None, (call.request, call.response)):
            yield _understood(call, half)


def _understood(call: RpcCall, half: Half) -> Payload:
    """As far as the message can be decoded, with holes where its file data is."""
    xdr, program = open_stream(half), call.program()
    if xdr is None:
        return Payload()
    header, plain = rpc.read_header(xdr), xdr.payload
    readable = header.complete and header.status in ("", rpc.SUCCESS) and not call.encrypted
    with suppress(Cut, Malformed):
        if program is not None and readable:
            if call.gss_service == rpc.GSS_INTEGRITY:
                rpc.unwrap_integrity(xdr)
            body = skim_body(xdr, program, call.procedure, half is call.response)
            for extent in (each for op in body.operations for each in op.extents or []):
                if extent.file_data and extent.at >= 0 and extent.chunk < 0:
                    plain = plain.without(extent.at, extent.length)
    return plain.cut(0, xdr.position)
