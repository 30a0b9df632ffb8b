"""The real program on a pseudo-terminal of 80x24, with its keys and its output timed."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path
from typing import Any

RDMATOP = [sys.executable, "-P", "-m", "rdmatop"]
ESCAPES = re.compile(rb"\x1b\[[0-9;?<>=$]*[a-zA-Z]")
KEPT_BYTES = 1 << 16


class Terminal:
    def __init__(self, command: list[str]) -> None:
        self._fd, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self._output, self._since = b"", time.perf_counter()
        self._process = subprocess.Popen(
            command,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=os.environ | {"TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"},
        )
        os.close(theirs)

    def press(self, keys: str) -> None:
        self.read(0)
        self._output, self._since = b"", time.perf_counter()
        os.write(self._fd, keys.encode())

    def read(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while select.select([self._fd], [], [], max(0, deadline - time.monotonic()))[0]:
            self._output = self._output[-KEPT_BYTES:] + os.read(self._fd, KEPT_BYTES)

    def shown(self, pattern: str) -> list[Any]:
        """What was drawn since the last key."""
        return re.findall(pattern, ESCAPES.sub(b"", self._output).decode(errors="replace"))

    def wait_for(self, pattern: str, patience: float = 600) -> float:
        """The seconds from the start, or from the last key, until this was drawn."""
        while not self.shown(pattern):
            if not select.select([self._fd], [], [], patience)[0]:
                sys.exit(f"the screen never showed {pattern}")
            self.read(0)
        return time.perf_counter() - self._since

    def processes(self) -> list[int]:
        found = [self._process.pid]
        for pid in found:
            for task in Path(f"/proc/{pid}/task").iterdir():
                found += map(int, (task / "children").read_text().split())
        return found

    def processor_seconds(self) -> float:
        """Of all its processes and threads, from the scheduler's exact count."""
        tasks = [task for pid in self.processes() for task in Path(f"/proc/{pid}/task").iterdir()]
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    def peak_mib(self) -> list[int]:
        states = [Path(f"/proc/{pid}/status").read_text() for pid in self.processes()]
        return [
            int(kib) // 1024 for state in states for kib in re.findall(r"VmHWM:\s*(\d+)", state)
        ]

    def close(self) -> None:
        self.press("q")
        try:
            while self._process.poll() is None:
                self.read(0.1)
        except OSError:  # its end of the terminal is closed
            self._process.wait()
        os.close(self._fd)
