"""Textual's terminal driver, made to outlive its terminal, bear a stop and lose no key."""

import codecs
import io
import os
import re
import select
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from textual._xterm_parser import XTermParser
from textual.drivers.linux_driver import LinuxDriver
from textual.events import Key
from textual.message import Message

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

STDOUT = 1
ESCAPE = "\x1b"
LONE_ESCAPE = re.compile(r"\x1b(?![\[O\x7f])")  # it starts no sequence, and is not Alt-Backspace
SILENCE_SECONDS = 0.1


class Output(io.FileIO):
    """A failed write would end Textual's writing thread, which the screen then awaits for ever."""

    def write(self, data: "ReadableBuffer") -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes


class Input:
    """Textual's own reader takes Esc and the next key for Alt and that key, if SSH delivers them
    together. It also ends the screen at a byte that is not UTF-8.
    """

    def __init__(self) -> None:
        self._parser = XTermParser()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""  # an escape whose sequence may be in the next read

    def messages(self, data: bytes) -> Iterator[Message]:
        """No data stands for a silence."""
        text = self._held + self._decoder.decode(data)
        self._held = ESCAPE if data and text.endswith(ESCAPE) else ""
        for index, part in enumerate(LONE_ESCAPE.split(text.removesuffix(self._held))):
            if index:
                yield Key("escape", ESCAPE)
            if part:
                yield from self._parser.feed(part)
        yield from self._parser.tick()


class Driver(LinuxDriver):
    _started = _suspended = False

    def _get_terminal_size(self) -> tuple[int, int]:
        """Textual puts COLUMNS and LINES first, but once exported they follow no resize."""
        with suppress(OSError):
            if all(size := os.get_terminal_size(STDOUT)):  # a serial console has none
                return size
        return super()._get_terminal_size()

    def run_input_thread(self) -> None:
        reader = Input()
        while not self.exit_event.is_set():
            ready = select.select([self.fileno], [], [], SILENCE_SECONDS)[0]
            data = os.read(self.fileno, 4096) if ready else b""
            if ready and not data:
                return  # the terminal has hung up, and is always ready
            for message in reader.messages(data):
                self.process_message(message)

    def start_application_mode(self) -> None:
        # Textual would draw on standard error, which may have been sent to a log.
        output = io.BufferedWriter(Output(STDOUT, "w", closefd=False))
        self._file = io.TextIOWrapper(output, errors="replace")
        self._started, self._suspended = True, False
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def stop_application_mode(self) -> None:
        self._started = False
        super().stop_application_mode()

    def suspend_application_mode(self) -> None:
        if self._started:
            super().suspend_application_mode()
            self._suspended = True

    def resume_application_mode(self) -> None:
        """Textual calls it for any SIGCONT. A hang-up brings one, even after the end."""
        if os.isatty(self.fileno):
            # Or it would take its own modes for those to restore at the end.
            self.suspend_application_mode()
        if self._suspended:
            super().resume_application_mode()
            self._loop.call_soon_threadsafe(self._app.refresh)
