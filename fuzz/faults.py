"""Keeps one input for each fault, so that a fuzzer goes on past the first."""

import re
import traceback
from hashlib import sha1
from pathlib import Path
from types import ModuleType

from fuzz import Depth

KINDS = ("crash", "leak", "oom", "timeout")  # as libFuzzer names its own files


def attempt(harness: ModuleType, data: bytes, depth: Depth, corpus: Path) -> None:
    try:
        harness.check(data, depth)
    except Exception:
        fault = re.sub(r"\d+", "", traceback.format_exc())  # whatever numbers it names
        path = Path(f"{corpus}-crash-{sha1(fault.encode()).hexdigest()[:12]}")
        if not path.exists():
            path.write_bytes(data)


def kept(folder: Path) -> list[Path]:
    return sorted(path for kind in KINDS for path in folder.glob(f"*-{kind}-*"))
