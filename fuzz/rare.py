"""Seeds for what the tests seldom or never build, and chance would take days to hit on."""

from collections.abc import Iterator
from random import Random
from typing import Any

from fixtures import forms, rpc, state, storage
from fixtures.dialogue import CLIENT, SERVER, Roce
from fixtures.rpc import opaque, u32, u64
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
RENEW, READ_PLUS, CB_PATH_DOWN = 30, 68, 10048


def captures() -> Iterator[Any]:
    """Each is a list of frames."""
    chance = Random(0)
    for _ in range(ROUNDS):
        yield from _operations(chance)
        for (number, version), program in {**PROGRAMS, (NFS, 3): NFS3}.items():
            yield _procedures(number, version, program, chance)
    yield from map(_wrapped, GSS_SERVICES)
    yield _ipv6_fragments()
    yield from _seldom_in_nfs()
    yield _iscsi_data_in()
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


def _seldom_in_nfs() -> Iterator[Any]:
    mount = state.holding()
    entry = u32(1) + u64(1) + opaque(b"a") + u32(1, 1 << 4 | 1 << 19)  # a size and a handle
    entry += opaque(u64(9) + opaque(state.FILE))
    mount.call(state.putfh(), state.readdir(0, [])._replace(result=u64(0) + entry + u32(0, 1)))
    hole = u32(0, 1, 1) + u64(0, 4096)
    mount.call(state.putfh(), state.Op(READ_PLUS, state.stateid(1) + u64(0) + u32(4096), hole))
    mount.forgotten()
    mount.introduce(boot=2).call(state.check_stateid(2, state.BAD_STATEID))
    yield mount.frames
    mount = state.Mount(minor=0).introduce()
    mount.call(state.Op(RENEW, u64(mount.clientid)).fails(CB_PATH_DOWN))
    yield mount.frames


def _iscsi_data_in() -> Any:
    session = storage.Iser(Roce(port=3260)).open()
    session.command(1, storage.cdb10(0x28, 0, 1), reads=512)
    session.response(0x25, 1, 0x81, data=bytes(512))  # with its status
    return session.link.frames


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
