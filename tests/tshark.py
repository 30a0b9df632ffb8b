"""tshark, as an independent reader of the packets that the tests build."""

import subprocess
import tempfile
from pathlib import Path

from tests.collectors.rigs import program
from tests.support import save


def fields(capture, *names, where="", options=()):
    """A row of strings for each frame that matches. Several values are joined by commas."""
    with tempfile.TemporaryDirectory() as folder:
        path = save(Path(folder, "capture"), capture)
        command = [program("tshark"), "-n", "-r", str(path), "-Y", where, "-T", "fields", *options]
        command += [word for name in names for word in ("-e", name)]
        output = subprocess.run(command, capture_output=True, check=True).stdout
    return [line.split("\t") for line in output.decode(errors="replace").split("\n")[:-1]]


def column(capture, name, where="", options=()):
    return [row[0] for row in fields(capture, name, where=where or name, options=options)]


def malformed(capture):
    return column(capture, "frame.number", "_ws.malformed")
