"""Captures on a veth pair with the screen open: beside `tcpdump -w`, and idle. It needs root."""

import argparse
import re
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from captures import multiply
from terminal import RDMATOP, Terminal

from tests.collectors.rigs.network import Network

BUFFER_KIB = 64 * 1024  # as rdmatop asks for
IDLE_SECONDS = 30
COUNTS = r"([0-9,]+) pkts  (?:[^ ]+ [^ ]+/s  )?([0-9,]+) dropped"


def send(network: Network, path: Path, rate: float | None) -> tuple[int, float]:
    """Returns the packets sent, and how many a second."""
    # A sleeping timer leaves the sender's core to the others between its bursts.
    pace = [f"--pps={rate:.0f}", "--pps-multi=256", "--timer=nano"] if rate else ["--topspeed"]
    command = network.command("tcpreplay", "--preload-pcap", "-i", "feed0", *pace, path)
    said = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    sent, reached = (re.findall(each, said)[0] for each in (r"Actual: (\d+)", r"([0-9.]+) pps"))
    return int(sent), float(reached)


def tcpdump_holds(network: Network, path: Path) -> tuple[float, bool]:
    """The fastest rate without drops, and whether that was the sender's limit."""
    rate = None
    while True:
        output = path.with_name("tcpdump")
        words = ["tcpdump", "-Z", "root", "-i", "tap0", "-B", BUFFER_KIB, "-w", output]
        with subprocess.Popen(network.command(*words), stderr=subprocess.PIPE, text=True) as dump:
            assert dump.stderr is not None
            dump.stderr.readline()
            _, reached = send(network, path, rate)
            dump.send_signal(signal.SIGINT)
            dropped = int(re.findall(r"(\d+) packets? dropped by kernel", dump.stderr.read())[0])
        output.unlink()
        if not dropped:
            return reached, rate is None
        rate = 0.85 * reached


def opened(network: Network) -> Terminal:
    terminal = Terminal(network.command(*RDMATOP, "--iface", "tap0", "--bpf", ""))
    terminal.wait_for(COUNTS)
    return terminal


def rdmatop_at(network: Network, path: Path, rate: float) -> int:
    """Prints and returns how many packets it dropped."""
    with closing(opened(network)) as terminal, ThreadPoolExecutor(1) as sender:
        sending = sender.submit(send, network, path, rate)
        while not sending.done():
            terminal.read(0.2)
        (sent, reached), counts, before = sending.result(), [0, 0], None
        while counts != before:
            terminal.read(3)
            before = counts
            counts = [int(each.replace(",", "")) for each in terminal.shown(COUNTS)[-1]]
    if sum(counts) != sent:
        sys.exit(f"{sent:,} were sent, but {counts[0]:,} read and {counts[1]:,} counted as dropped")
    share = f"{counts[1]:,} of {sent:,} dropped, and all of them counted"
    print(f"rdmatop: at {reached:,.0f} packets a second, {share}", flush=True)
    return counts[1]


def idle(network: Network) -> str:
    with closing(opened(network)) as terminal:
        terminal.read(5)
        before = terminal.processor_seconds()
        terminal.read(IDLE_SECONDS)
        return f"{(terminal.processor_seconds() - before) / IDLE_SECONDS:.1%} of a core"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--packets", type=int, default=3_000_000)
    parser.add_argument("--load", choices=["load-small-io", "load-bulk"], default="load-small-io")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(Network(Path(folder))) as network:
        print(f"idle: {idle(network)}", flush=True)
        path = Path(folder, "capture")
        multiply(options.load, options.packets, path)
        rate, fastest = tcpdump_holds(network, path)
        limit = ", the fastest that the sender manages" if fastest else ""
        print(f"tcpdump -w: no drop at {rate:,.0f} packets a second{limit}", flush=True)
        rate /= 2
        while rdmatop_at(network, path, rate):
            rate *= 0.8


if __name__ == "__main__":
    main()
