"""`python fuzz HARNESS FOLDER [LIBFUZZER OPTION...]` keeps its corpus and crashes in FOLDER.

`make fuzz` runs it on a build in which clang reports the branches of the compiled modules.
"""

import sys
import tempfile
from hashlib import sha1
from importlib import import_module
from pathlib import Path

import atheris

sys.path.append(str(Path(__file__).parent.parent))  # last, behind the installed build

from fuzz import HARNESSES

LIMITS = ["-timeout=20", "-rss_limit_mb=2048", "-max_len=32768", "-print_final_stats=1"]
# The default searches a list for each feature of each input, which takes most of the time.
SCHEDULE = "-entropic=0"


def main() -> None:
    if len(sys.argv) < 3 or sys.argv[1] not in HARNESSES:
        sys.exit(f"usage: python fuzz {'|'.join(HARNESSES)} FOLDER [LIBFUZZER OPTION...]")
    name, folder, *options = sys.argv[1:]
    corpus = Path(folder, name)
    corpus.mkdir(parents=True, exist_ok=True)
    # It stays open, as rdmatop imports much of itself only on first use.
    with atheris.instrument_imports(include=["rdmatop"]), tempfile.TemporaryDirectory() as scratch:
        from fuzz.check import check

        harness, path = import_module(f"fuzz.{name}"), Path(scratch, "capture")
        for seed in harness.seeds():
            (corpus / sha1(seed).hexdigest()).write_bytes(seed)
        words = [sys.argv[0], str(corpus), f"-artifact_prefix={corpus}-", *LIMITS, SCHEDULE]
        atheris.Setup(words + options, lambda data: check(harness.capture(data), path))
        atheris.Fuzz()


main()
