"""`python fuzz/run.py HARNESS FOLDER [LIBFUZZER OPTION...]` runs one fuzzer until it is stopped.

It wants a build in which clang reports the branches of the compiled modules.
"""

import sys
from importlib import import_module
from pathlib import Path

import atheris

sys.path.append(str(Path(__file__).parent.parent))  # last, behind the installed build

from fuzz import MAX_BYTES, PARSERS, Depth, seeds_of
from fuzz.faults import attempt
from fuzz.mutation import Mutator

LIMITS = ["-timeout=60", "-rss_limit_mb=2048", f"-max_len={MAX_BYTES}", "-print_final_stats=1"]
# An input is kept only for a new branch, not for a new count of one. The default schedule
# searches a list for each feature of each input, which takes most of the time.
KEEPING = ["-use_counters=0", "-entropic=0", "-reload=0"]


def main(name: str, folder: str, *options: str) -> None:
    corpus, mutator = Path(folder, name), Mutator()
    seeds = {path.read_bytes() for path in seeds_of(corpus).iterdir()}
    # It stays open, as rdmatop imports much of itself only on first use.
    with atheris.instrument_imports(include=[f"rdmatop.{each}" for each in PARSERS]):
        harness = import_module(f"fuzz.{name}")

        def one(data: bytes) -> None:
            # Each stage must see a seed, or libFuzzer may drop one that only that stage needs.
            attempt(harness, data, Depth.EVERY_STAGE if data in seeds else Depth.ONE_STAGE, corpus)

        places = [str(corpus), str(seeds_of(corpus)), f"-artifact_prefix={corpus}-"]
        atheris.Setup(
            [sys.argv[0], *places, *LIMITS, *KEEPING, *options], one, custom_mutator=mutator
        )
        atheris.Fuzz()


main(*sys.argv[1:])
