"""Recalls, the calls that wait on them, and copies that promise a callback."""

from typing import Final

from rdmatop.protocols.nfs.state import progress, results, stateids
from rdmatop.protocols.nfs.state.events import Copy, Delay, Recall
from rdmatop.protocols.nfs.state.held import DELEGATION, LAYOUT, remember
from rdmatop.protocols.nfs.state.step import PAUSE_NS, Step, read_handle, read_other
from rdmatop.protocols.nfs.state.store import MAX_RECENT

MAX_LATEST: Final = 16  # recalls that a call is compared with, and calls kept on one
ONE_FILE: Final = 1
TRY_LATER: Final = frozenset(["DELAY", "JUKEBOX", "RECALLCONFLICT", "LAYOUTTRYLATER"])


def sent(step: Step) -> None:
    """Followed from the call alone, since the reply may come late or never."""
    name, xdr, client = step.name, step.arguments(), step.client
    if name == "CB_SEQUENCE":
        step.call.session = xdr.fixed(16)
        xdr.skip(4)
        step.call.slot = xdr.u32()
    elif name == "CB_RECALL":
        other = stateids.take(step, xdr)
        xdr.skip(4)
        _recall(step, DELEGATION, other, read_handle(xdr), other)
    elif name == "CB_GETATTR":
        handle = read_handle(xdr)
        _recall(step, DELEGATION, name.encode() + handle, handle, _delegated(step, handle))
    elif name == "CB_LAYOUTRECALL":
        xdr.skip(12)
        handle = other = b""
        if xdr.u32() == ONE_FILE:
            handle = read_handle(xdr)
            xdr.skip(16)
            other = stateids.take(step, xdr)
        stripe = step.state.stripes.get(handle)
        if stripe is not None:
            handle, step.call.file = stripe
        _recall(step, LAYOUT, handle, handle, other)
    elif name == "CB_OFFLOAD":
        xdr.skip(xdr.u32())
        other = stateids.take(step, xdr)
        pending = client.copies.pop(other, None)
        if pending is not None:
            pending.over = step.mark()
        else:
            remember(client.offloaded, other, step.call.call_frame, MAX_RECENT)


def _delegated(step: Step, handle: bytes) -> bytes:
    inode = step.client.server.inodes.get(handle)
    return inode.delegation if inode is not None else b""


def _recall(step: Step, kind: str, key: bytes, handle: bytes, other: bytes) -> None:
    client, call, state = step.client, step.call, step.state
    recall = client.recalls.get(key)
    if recall is None or step.name == "CB_GETATTR" or call.start_ns - recall.end_ns > PAUSE_NS:
        recall = Recall(client.host, client.server, step.connection, call)
        recall.kind, recall.operation, recall.handle = kind, step.name, handle
        grant = recall.grant = client.grants.get(other) or client.ended.get(other)
        if grant is not None and grant.ended is not None and step.name != "CB_GETATTR":
            recall.over = grant.ended  # the return crossed the recall
        else:
            remember(client.recalls, key, recall, MAX_RECENT)
        state.log(recall)
        state.recalls = [*state.recalls[1 - MAX_LATEST :], recall]
        state.recalled_ns = call.start_ns
    recall.add(call)


def returned(step: Step, key: bytes) -> None:
    recall = step.client.recalls.pop(key, None)
    if recall is not None:
        recall.over = step.mark()


def overtaken(step: Step) -> None:
    """A recall went out while this call was with the server."""
    call, handle = step.call, step.handle
    for recall in step.state.recalls:
        if not call.start_ns <= recall.start_ns <= call.end_ns or len(recall.blocked) >= MAX_LATEST:
            continue
        if recall.host == step.client.host and recall.call.session in (b"", call.session):
            continue
        entry = recall.grant.entry if recall.grant is not None else None
        listed = entry is not None and entry[0] == handle and call.operation.startswith("READDIR")
        named = step.entry is not None and step.entry == entry
        if listed or named or recall.handle in (handle, step.names.child(step.entry)):
            recall.blocked.append((call, step.connection))


def delayed(step: Step) -> None:
    client, call = step.client, step.call
    key = step.entry or (step.handle or b"", b"")
    delay = client.delays.get(key)
    if delay is None or call.start_ns - delay.end_ns > PAUSE_NS:
        delay = Delay(client.host, client.server, step.connection, call)
        delay.entry = step.entry
        delay.handle = (step.names.child(step.entry) if step.entry else step.handle) or b""
        inode = client.server.inodes.get(delay.handle)
        holder = inode.delegate if inode is not None else None
        if holder is not None and holder.held() and holder.host != client.host:
            delay.holder = holder
        remember(client.delays, key, delay, MAX_RECENT)
        step.state.log(delay)
    delay.add(call)


def served(step: Step) -> None:
    """A call succeeded, which may be the one that was told to try later."""
    key = step.entry or (step.handle or b"", b"")
    delay = step.client.delays.get(key)
    if delay is not None and delay.call.operation == step.call.operation:
        del step.client.delays[key]
        if step.call.start_ns - delay.end_ns <= PAUSE_NS:
            delay.over = step.mark()
            delay.handle = delay.handle or step.names.child(step.entry) or b""


def copy(step: Step) -> None:
    xdr, client = step.arguments(), step.client
    xdr.skip(16)
    stateids.use(step, stateids.take(step, xdr))
    results.resize(step)
    xdr.skip(8)
    offset = xdr.u64()
    length = xdr.u64()
    if step.status or step.name != "COPY":
        return
    xdr = step.results()
    if not xdr.count():
        progress.repeat(step, offset, length, length > 0 and not xdr.u64())
        return
    other = read_other(xdr)
    step.call.mention(other)
    if client.offloaded.pop(other, None) is None:
        promised = Copy(client.host, client.server, step.connection, step.call)
        promised.length, promised.file = length, step.file()
        promised.back_channel = step.session.back_channel if step.session is not None else None
        promised.add(step.call)
        remember(client.copies, other, promised, MAX_RECENT)
        step.state.log(promised)


def offload(step: Step) -> None:
    """OFFLOAD_STATUS and OFFLOAD_CANCEL."""
    pending = step.client.copies.get(stateids.take(step, step.arguments()))
    if pending is None or step.status:
        return
    pending.add(step.call)
    if step.name == "OFFLOAD_CANCEL":
        pending.over = step.mark()
        return
    xdr = step.results()
    copied = xdr.u64()
    if copied > pending.copied:
        pending.copied, pending.advanced_ns = copied, step.call.end_ns
    if xdr.count() and pending.complete is None:
        pending.complete = step.mark()
