"""Rigs for live capture: a network namespace, an SSH server, and ways to watch a source."""

import os
import shutil
import sys
import time
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[3] / "fixtures"
SEARCH_PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"


def unavailable(reason):
    """Skip on a user's machine. In CI a skipped test would hide a broken set-up."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(f"CI must run this test, but it {reason}")
    pytest.skip(reason)


def program(name):
    return shutil.which(name, path=SEARCH_PATH) or unavailable(f"needs {name}")


def need_root():
    if sys.platform != "linux" or os.geteuid():
        unavailable("needs root on Linux")


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def processes_marked(variable, value):
    """The command line of each process that has this in its environment, by process ID."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if f"{variable}={value}".encode() in (folder / "environ").read_bytes().split(b"\0"):
                found[int(folder.name)] = (folder / "cmdline").read_text().split("\0")
        except OSError:
            continue
    return found
