"""`python -m fuzz HARNESS FOLDER [LIBFUZZER OPTION...]` keeps its corpus and crashes in FOLDER."""

import sys
from hashlib import sha1
from importlib import import_module
from pathlib import Path

import atheris

from fuzz import HARNESSES

THOROUGH_SHARE = 0.02
TRAIL_PACKETS = 64  # making the usual ring takes longer than analysing an input
LIMITS = ["-timeout=20", "-rss_limit_mb=2048", "-max_len=32768", "-print_final_stats=1"]


def main() -> None:
    if len(sys.argv) < 3 or sys.argv[1] not in HARNESSES:
        sys.exit(f"usage: python -m fuzz {'|'.join(HARNESSES)} FOLDER [LIBFUZZER OPTION...]")
    name, folder, *options = sys.argv[1:]
    corpus = Path(folder, name)
    corpus.mkdir(parents=True, exist_ok=True)
    # It stays open, as rdmatop imports much of itself only on first use.
    with atheris.instrument_imports(include=["rdmatop"]):
        from fuzz.check import check
        from rdmatop.engine import trail

        vars(trail)["SLOTS"] = TRAIL_PACKETS
        harness = import_module(f"fuzz.{name}")
        for seed in harness.seeds():
            (corpus / sha1(seed).hexdigest()).write_bytes(seed)
        words = [sys.argv[0], str(corpus), f"-artifact_prefix={corpus}-", *LIMITS, *options]
        atheris.Setup(words, lambda data: check(harness.capture(data), THOROUGH_SHARE))
        atheris.Fuzz()


main()
