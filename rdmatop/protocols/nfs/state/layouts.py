"""pNFS layouts, their devices and data servers: files (RFC 8881) and flexible files (RFC 8435)."""

from typing import Final

from mypy_extensions import i64

from rdmatop.protocols.nfs.state import callbacks, progress, stateids
from rdmatop.protocols.nfs.state.addresses import read_address
from rdmatop.protocols.nfs.state.held import LAYOUT, remember
from rdmatop.protocols.nfs.state.step import Step, read_handle
from rdmatop.protocols.nfs.state.store import MAX_GRANTS, MAX_RECENT, Device
from rdmatop.protocols.nfs.wire.xdr import Xdr

# As in programs/nfs4_layouts.py. Importing that here makes mypyc check it too late.
FILES: Final = 1
FLEX_FILES: Final = 4
ID_BYTES: Final = 16
MAX_DEVICES: Final = 4096


def get_layout(step: Step) -> None:
    if step.status:
        return
    xdr = step.arguments()
    xdr.skip(12)
    offset = xdr.u64()
    progress.repeat(step, offset, xdr.u64(), False)
    xdr = step.results()
    xdr.skip(4)
    stateids.grant(step, LAYOUT, stateids.take(step, xdr))
    if step.handle is None:
        return
    step.client.server.inode(step.handle).shared = True
    for _ in range(xdr.count()):
        xdr.skip(20)
        kind = xdr.u32()
        size = xdr.u32()
        body = Xdr(xdr.payload, xdr.position)
        body.narrow(size)
        xdr.skip(size)
        if kind == FILES:
            _device(step, body).file = step.file()
            body.skip(16)
            _stripes(step, body)
        elif kind == FLEX_FILES:
            _mirrors(step, body)


def return_layout(step: Step) -> None:
    if step.status > 0:
        return
    xdr = step.arguments()
    xdr.skip(12)
    if xdr.u32() != callbacks.ONE_FILE:
        for key, recall in list(step.client.recalls.items()):
            if recall.kind == LAYOUT:
                callbacks.returned(step, key)
        # No stateid says which file system it is in, so none is known to be held any longer.
        grants = step.client.grants
        step.client.grants = {key: each for key, each in grants.items() if each.kind != LAYOUT}
        return
    xdr.skip(16)
    other = stateids.take(step, xdr)
    callbacks.returned(step, step.handle or b"")
    if step.status or not step.results().u32():  # no stateid comes back with the last segment
        stateids.end(step, other, step.name)


def device_info(step: Step) -> None:
    device = _device(step, step.arguments())
    step.call.file = step.call.file or device.file
    if step.status:
        return
    xdr = step.results()
    kind = xdr.u32()
    if not xdr.u32() or kind not in (FILES, FLEX_FILES):
        return
    lists: i64 = 1
    if kind == FILES:
        xdr.skip(4 * xdr.count())
        lists = xdr.count()
    addresses: list[tuple[str, str, int]] = []
    for _ in range(lists):
        addresses += [read_address(xdr) for _ in range(xdr.count())]
    device.connection = step.connection
    device.addresses, device.frame = addresses[:MAX_RECENT], step.call.reply_frame


def _mirrors(step: Step, xdr: Xdr) -> None:
    xdr.skip(8)
    for _ in range(xdr.count()):
        for _ in range(xdr.count()):
            _device(step, xdr).file = step.file()
            xdr.skip(20)  # efficiency and stateid
            _stripes(step, xdr)
            xdr.skip(xdr.u32())  # user
            xdr.skip(xdr.u32())  # group


def _device(step: Step, xdr: Xdr) -> Device:
    key = (step.client.host, xdr.fixed(ID_BYTES))
    device = step.state.devices.get(key) or Device()
    remember(step.state.devices, key, device, MAX_DEVICES)
    return device


def _stripes(step: Step, xdr: Xdr) -> None:
    for _ in range(xdr.count()):
        handle = read_handle(xdr)
        if step.handle is not None and handle != step.handle:
            remember(step.state.stripes, handle, (step.handle, step.file()), MAX_GRANTS)
