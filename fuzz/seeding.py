"""`python -m fuzz.seeding FOLDER` gives each fuzzer its seeds, made of the captures in FOLDER."""

import sys
from collections.abc import Iterable
from hashlib import sha1
from importlib import import_module
from pathlib import Path

from fixtures.capture import pcap
from fuzz import HARNESSES, MAX_BYTES, rare, seeds_of


def store(inputs: Iterable[bytes], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for data in inputs:
        (folder / sha1(data).hexdigest()).write_bytes(data)


def seed(corpus: Path, captures: list[Path]) -> None:
    corpus.mkdir(exist_ok=True)
    seeds = import_module(f"fuzz.{corpus.name}").seeds(captures)
    store((data[:MAX_BYTES] for data in seeds), seeds_of(corpus))


def main(folder: str) -> None:
    captures = Path(folder, "captures")
    store(map(pcap, rare.captures()), captures)
    for name in HARNESSES:
        seed(Path(folder, name), sorted(captures.iterdir()))


if __name__ == "__main__":
    main(*sys.argv[1:])
