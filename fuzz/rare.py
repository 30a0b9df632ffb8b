"""Seeds for what the tests seldom or never build, and chance would take days to hit on."""

from collections.abc import Iterator
from random import Random
from typing import Any

from fixtures import forms, rpc, state
from fixtures.dialogue import CLIENT, SERVER
from fixtures.rpc import opaque, u32
from fixtures.samples import sample
from rdmatop.protocols.nfs.programs.catalogue import NFS, PROGRAMS
from rdmatop.protocols.nfs.programs.nfs3 import NFS3
from rdmatop.protocols.nfs.programs.nfs4 import NFS4
from rdmatop.protocols.nfs.programs.nfs4_callback import CALLBACK
from rdmatop.protocols.nfs.wire.schema import Program, Type
from tests.protocols.nfs.test_programs import build

ROUNDS = 3  # as each takes other arms of the unions
ANY_STATEID = u32(1, 0, 0, 1), u32(0, 0, 0, 1)
GSS_SERVICES = (1, 2, 3)
FRAGMENT_HEADER, IPV6_END = 44, 54


def captures() -> Iterator[Any]:
    """Each is a list of frames."""
    chance = Random(0)
    for _ in range(ROUNDS):
        yield from _operations(chance)
        for (number, version), program in {**PROGRAMS, (NFS, 3): NFS3}.items():
            yield _procedures(number, version, program, chance)
    yield from map(_wrapped, GSS_SERVICES)
    yield _ipv6_fragments()
    yield [f.holding(f.data.replace(b"\xfeSMB", b"\xfcSMB")) for f in sample("smb-tour-roce")]


def _built(item: Type, chance: Random) -> bytes:
    """With the stateid that the mount holds, or nothing would be known of it."""
    data: bytes = build(item, chance)
    for each in ANY_STATEID:
        data = data.replace(each, state.stateid(1))
    return data


def _operations(chance: Random) -> Iterator[Any]:
    for program in (NFS4, CALLBACK):
        for code, operation in program.operations.items():
            mount = state.Mount().introduce()
            mount.call(*state.by_name(b"a", state.FILE, 1, chance.choice((0, 3))))
            for status in (0, chance.choice([*operation.failures, *program.statuses])):
                result = _built(operation.after(status), chance)
                op = state.Op(code, _built(operation.arguments, chance), result, status)
                if program is NFS4:
                    mount.call(state.putfh(), op)
                else:
                    mount.call_back(op)
            yield mount.frames


def _procedures(number: int, version: int, program: Program, chance: Random) -> Any:
    """All of them in any order, on one file and with one cookie."""
    mount = state.Mount()
    for code, procedure in chance.sample([*program.procedures.items()], len(program.procedures)):
        results = u32(0) * (code in program.with_status) + _built(procedure.result, chance)
        mount.plain(number, version, code, _built(procedure.arguments, chance), results)
    return mount.frames


def _wrapped(service: int) -> Any:
    mount, xid = state.Mount(), 1
    arguments, results = (
        opaque(u32(9) + body) + opaque(b"checksum") if service > 1 else body
        for body in (opaque(rpc.HANDLE), u32(0) + rpc.ATTRIBUTES)
    )
    mount.send(CLIENT, rpc.call(xid, rpc.GETATTR, arguments, auth=rpc.gss(service)))
    mount.send(SERVER, rpc.reply(xid, results))
    return mount.frames


def _ipv6_fragments() -> Any:
    frames = []
    for ident, frame in enumerate(forms.ipv6(_wrapped(1))):
        head, rest = frame.data[:IPV6_END], frame.data[IPV6_END:]
        for field, part in ((1, rest[:16]), (16, rest[16:])):
            length = (8 + len(part)).to_bytes(2) + bytes([FRAGMENT_HEADER])
            extension = bytes([head[20], 0]) + field.to_bytes(2) + u32(ident)
            frames.append(frame.holding(head[:18] + length + head[21:] + extension + part))
    return frames
