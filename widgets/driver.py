"""Textual's terminal driver, made to outlive its terminal and to bear being stopped."""

import io
import os
from typing import TYPE_CHECKING

from textual.drivers.linux_driver import LinuxDriver

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

STDOUT = 1


class Output(io.FileIO):
    """A failed write would end Textual's writing thread, which the screen then awaits for ever."""

    def write(self, data: "ReadableBuffer") -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes


class Driver(LinuxDriver):
    _started = False

    def start_application_mode(self) -> None:
        # Textual would draw on standard error, which may have been sent to a log.
        output = io.BufferedWriter(Output(STDOUT, "w", closefd=False))
        self._file = io.TextIOWrapper(output, errors="replace")
        self._started = True
        super().start_application_mode()  # type: ignore[no-untyped-call]

    def stop_application_mode(self) -> None:
        self._started = False
        super().stop_application_mode()

    def resume_application_mode(self) -> None:
        """Textual calls it for any SIGCONT, and one comes with every hang-up."""
        if self._started:
            if not os.isatty(self.fileno):
                return
            # Or it would take its own modes for those to restore at the end.
            self.suspend_application_mode()
        super().resume_application_mode()
        self._loop.call_soon_threadsafe(self._app.refresh)
