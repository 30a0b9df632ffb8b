"""`python fuzz/replay.py HARNESS INPUT...` takes saved inputs through every pane and output.

It needs no atheris, and runs whichever build is installed.
"""

import sys
import traceback
from importlib import import_module
from pathlib import Path


def main(name: str, *paths: str) -> int:
    sys.path.append(str(Path(__file__).parent.parent))  # last, behind an installed build
    from fuzz import Depth

    harness, failed = import_module(f"fuzz.{name}"), 0
    for path in paths:
        try:
            harness.check(Path(path).read_bytes(), Depth.EVERY_OUTPUT)
        except Exception:
            failed += 1
            print(f"{path}:\n{traceback.format_exc()}", flush=True)
    print(f"{name}: {failed} of {len(paths)} inputs failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
