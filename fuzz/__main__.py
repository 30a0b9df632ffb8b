"""`python -m fuzz VENV FOLDER SECONDS` runs each fuzzer until it has reached no new branch of the
parsers for SECONDS. VENV holds the build for fuzzing, and FOLDER the corpus, logs and faults.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from fuzz import HARNESSES, faults
from fuzz.reach import Reach

LOOK_SECONDS = 60
# The compiled modules call libFuzzer, and libFuzzer the mutator, so both are loaded first.
PRELOADED = ("ubsan_with_fuzzer.so", "atheris/custom_mutator.*.so")


def start(venv: Path, corpus: Path) -> subprocess.Popen[bytes]:
    libraries = (next(venv.resolve().glob(f"lib/*/site-packages/{each}")) for each in PRELOADED)
    with corpus.with_suffix(".log").open("ab") as log:
        return subprocess.Popen(
            [venv / "bin/python", Path(__file__).with_name("run.py"), corpus.name, corpus.parent],
            env=os.environ | {"LD_PRELOAD": ":".join(map(str, libraries))},
            stderr=log,
        )


def watch(fuzzers: dict[Path, subprocess.Popen[bytes]], quiet_seconds: float) -> bool:
    """Returns whether each fuzzer lasted until it was quiet."""
    reach, began, lasted = Reach(), time.monotonic(), True
    for corpus in fuzzers:
        reach.gained(corpus)
    print(f"{len(reach):,} lines and branches at the start", flush=True)
    gained_at = dict.fromkeys(fuzzers, time.monotonic())
    while gained_at:
        time.sleep(LOOK_SECONDS)
        for corpus in list(gained_at):
            new, now = reach.gained(corpus), time.monotonic()
            when = f"minute {(now - began) / 60:.0f}, {corpus.name}:"
            if new:
                gained_at[corpus] = now
                places = " ".join(f"{Path(file).name}:{line}" for file, line, _ in new[:4])
                print(f"{when} {len(reach):,} (+{len(new)}) {places}", flush=True)
            died = fuzzers[corpus].poll() is not None
            if died or now - gained_at[corpus] >= quiet_seconds:
                print(when, "died; see its log" if died else "quiet", flush=True)
                fuzzers[corpus].send_signal(signal.SIGUSR1)
                lasted &= not died
                del gained_at[corpus]
    reach.report()
    return lasted


def main(venv: str, folder: str, quiet_seconds: str) -> int:
    corpora = [Path(folder, name) for name in HARNESSES]
    # Were rdmatop imported here, before the count begins, its definitions would seem unreached.
    subprocess.run([sys.executable, "-m", "fuzz.seeding", folder], check=True)
    fuzzers = {corpus: start(Path(venv), corpus) for corpus in corpora}
    try:
        lasted = watch(fuzzers, float(quiet_seconds))
    finally:
        for fuzzer in fuzzers.values():
            fuzzer.send_signal(signal.SIGUSR1)  # it ends after the present input
            fuzzer.wait()
    found = faults.kept(Path(folder))
    for path in found:
        print("fault:", path)
    return 0 if lasted and not found else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
