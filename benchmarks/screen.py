"""Times the screen on a large file, from a key to the picture, while it loads and afterwards."""

import argparse
import random
import statistics
import tempfile
from contextlib import closing
from pathlib import Path

from captures import multiply
from terminal import RDMATOP, Terminal

BYTES_PER_PACKET = {"load-small-io": 573, "load-bulk": 1030}
# Each key, and what only its picture has.
PANE_KEYS = {"3": "Operation +File", "4": "Source +Bytes", "2": "Client +Server", "1": "Over time"}
HEADER = r"(LOADING|ENDED)(?: \d+%)?  ([0-9.]+) s "
ROUNDS = 20


def figures(seconds: list[float]) -> str:
    median, worst = statistics.median(seconds), max(seconds)
    return f"{median * 1000:.0f} ms median and {worst * 1000:.0f} ms at worst of {len(seconds)}"


def use(terminal: Terminal, chance: random.Random, state: str) -> str:
    """Goes through the panes and seeks at random, for as long as the source is in this state."""
    keys: list[float] = []
    seeks: list[float] = []
    while len(seeks) < ROUNDS:
        for key, picture in PANE_KEYS.items():
            terminal.press(key)
            keys.append(terminal.wait_for(picture))
        terminal.press("3b")
        terminal.wait_for("PAUSED")
        terminal.press("e")
        terminal.wait_for(HEADER)
        shown, seconds = terminal.shown(HEADER)[-1]
        if shown != state:
            break
        terminal.press(f"t{chance.random() * float(seconds) - 1:.0f}.125".replace("-", ""))
        terminal.wait_for(r"Go to: \d+\.125")
        terminal.press("\r")
        seeks.append(terminal.wait_for(r"‖ +\d+\.125 s"))
        terminal.press("e1")
        terminal.wait_for(PANE_KEYS["1"])
    return f"a key takes {figures(keys)}; a seek {figures(seeks)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=5)
    parser.add_argument("--load", choices=BYTES_PER_PACKET, default="load-small-io")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "capture")
        multiply(options.load, int(options.gigabytes * 1e9 / BYTES_PER_PACKET[options.load]), path)
        print(f"{options.load}: {path.stat().st_size / 1e9:.1f} GB")
        with closing(Terminal([*RDMATOP, str(path)])) as terminal:
            print(f"first rows after {terminal.wait_for('[1-9][0-9,]* calls'):.2f} s")
            chance = random.Random(1)
            print(f"while loading: {use(terminal, chance, 'LOADING')}")
            terminal.press("b")
            terminal.wait_for("PAUSED")
            terminal.press("e1")
            terminal.wait_for("ENDED")
            print(f"when loaded: {use(terminal, chance, 'ENDED')}")
            screen, worker = terminal.peak_mib()
            print(f"peak memory: {screen} MiB for the screen and {worker} MiB for the analysis")


if __name__ == "__main__":
    main()
