"""The names that the capture has revealed for one server's file handles."""

from typing import Final

from rdmatop.engine.facts import Facts
from rdmatop.engine.recent import Recent
from rdmatop.model.call import File, handle_label
from rdmatop.model.state import State
from rdmatop.model.units import wire_text
from rdmatop.protocols.nfs.exports import Exports
from rdmatop.protocols.nfs.wire.xdr import MAX_HANDLE_BYTES, MAX_NAME_BYTES

MAX_FILES: Final = 100_000


class Names(State):
    def __init__(self, server: int, facts: Facts) -> None:
        self._facts = facts
        self._server = server
        self.exports = Exports()
        self._files: Recent[bytes, File] = Recent(MAX_FILES)
        self._children: Recent[tuple[bytes, bytes], bytes] = Recent(MAX_FILES)
        self._by_name: Recent[bytes, File] = Recent(MAX_FILES)

    def by_name(self, name: bytes) -> File:
        """A file that a call addresses by its name alone."""
        name = name[:MAX_NAME_BYTES]
        file = self._by_name.get(name)
        if file is None:
            file = File(b"", wire_text(name))
            file.server, file.named = self._server, True
            self._by_name.put(name, file)
        return file

    def file(self, handle: bytes, label: str = "") -> File:
        """`label` is for a new file that is about to be named, and spares hashing its handle."""
        if len(handle) > MAX_HANDLE_BYTES:
            handle = handle[:MAX_HANDLE_BYTES]
        file = self._files.get(handle)
        if file is None:
            file = File(handle, label or handle_label(handle))
            file.server = self._server
            if self._files.put(handle, file):
                facts = self._facts
                facts.reach_limit(f"{MAX_FILES:,} files of one server", facts.packets, facts.end_ns)
        return file

    def learn(self, directory: bytes | None, name: bytes, handle: bytes) -> None:
        if not name or name == b"." or name == b"..":
            return
        name = name[:MAX_NAME_BYTES]
        label = wire_text(name)
        file = self.file(handle, label)
        if file.named and file.label != label:
            # Earlier calls keep the name that the file had then.
            self._files.pop(file.handle)
            mount, file = file.mount, self.file(handle, label)
            file.mount = mount
        if not file.named:
            file.label, file.named, file.named_frame = label, True, self._facts.packets
        if directory is not None:
            file.mount = file.mount or self.mount(directory)
            file.directory = directory[:MAX_HANDLE_BYTES]
            self._children.put((file.directory, name), file.handle)

    def child(self, entry: tuple[bytes, bytes] | None) -> bytes | None:
        """The handle of a name in a directory."""
        return None if entry is None else self._children.get(entry)

    def child_of(self, directory: bytes | None, name: bytes | None) -> bytes | None:
        return None if directory is None or name is None else self.child((directory, name))

    def mount(self, handle: bytes | None) -> str:
        file = None if handle is None else self._files.get(handle)
        return "" if file is None else file.mount

    def rename(
        self, directory: bytes | None, name: bytes | None, target: bytes | None, new: bytes | None
    ) -> None:
        if directory is not None and name is not None and new is not None:
            handle = self._children.pop((directory, name))
            if handle is not None:
                self.learn(target, new, handle)
