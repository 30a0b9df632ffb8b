"""Times `rdmatop --json` beside tshark on the two load captures, multiplied to a million packets.

Run it with the Python of a compiled install: `make benchmark`.
"""

import argparse
import gzip
import json
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

LAB = Path(__file__).parent.parent / "fixtures/lab"
LOADS = {"load-small-io": 4, "load-bulk": 3}  # and their NFS versions
PCAP_HEADER = 24
HOSTS = (bytes([192, 0, 2, 1]), bytes([192, 0, 2, 2]))


class Run(NamedTuple):
    seconds: float
    peak_mib: float
    output: bytes


def records(capture: bytes) -> Iterator[tuple[int, bytes]]:
    """Each packet's second, and the rest of its record."""
    at = PCAP_HEADER
    while at < len(capture):
        seconds, _, length = struct.unpack_from("<3I", capture, at)
        yield seconds, capture[at + 4 : at + 16 + length]
        at += 16 + length


def multiply(name: str, packets: int, path: Path) -> int:
    """Copies follow each other in time, each between its own pair of hosts. Returns how many."""
    capture = gzip.decompress((LAB / f"{name}.pcap.gz").read_bytes())
    original = list(records(capture))
    span = original[-1][0] - original[0][0] + 2
    copies = -(-packets // len(original))
    with path.open("wb") as file:
        file.write(capture[:PCAP_HEADER])
        for copy in range(copies):
            # Addresses are also in ARP and in the CM's private data. Nobody checks the checksums.
            client, server = (bytes([10, *divmod(copy, 256), host]) for host in (1, 2))
            for seconds, record in original:
                head = record[:400].replace(HOSTS[0], client).replace(HOSTS[1], server)
                file.write(struct.pack("<I", seconds + copy * span) + head + record[400:])
    return copies


def run(command: list[str]) -> Run:
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"{command[0]} failed with status {process.returncode}")
        output.seek(0)
        return Run(seconds, usage.ru_maxrss / 1024, output.read())


def compare(name: str, packets: int, repeats: int, folder: Path) -> None:
    path = folder / f"{name}.pcap"
    copies = multiply(name, packets, path)
    ours = [sys.executable, "-P", "-m", "rdmatop", "--json", str(path)]
    theirs = ["tshark", "-n", "-q", "-z", f"rpc,srt,100003,{LOADS[name]}", "-r", str(path)]
    pairs = [(run(ours), run(theirs)) for _ in range(repeats)]
    rdmatop, tshark = (min(runs) for runs in zip(*pairs, strict=True))
    document = json.loads(rdmatop.output)
    truth = json.loads((LAB / f"{name}.truth.json").read_text())
    expected = copies * sum(call["program"] == "nfs" for call in truth["calls"])
    found = sum(each["count"] for each in document["operations"] if each["protocol"] == "nfs")
    if found != expected or document["findings"]:
        sys.exit(f"{name}: {found} NFS calls of {expected}, and findings {document['findings']}")
    count = document["capture"]["packets"]
    print(
        f"{name}: {count:,} packets, {tshark.seconds / rdmatop.seconds:.1f} times tshark"
        f" ({rdmatop.seconds:.2f} s and {rdmatop.peak_mib:.0f} MiB"
        f" against {tshark.seconds:.2f} s and {tshark.peak_mib:.0f} MiB)"
    )
    path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest of each counts")
    options = parser.parse_args()
    for command in ([sys.executable, "-P", "-m", "rdmatop"], ["tshark"]):
        print(run([*command, "--version"]).output.decode().splitlines()[0])
    with tempfile.TemporaryDirectory() as folder:
        for name in LOADS:
            compare(name, options.packets, options.repeats, Path(folder))


if __name__ == "__main__":
    main()
