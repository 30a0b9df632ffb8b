"""`python tests/compare_builds.py OTHER_PYTHON` fails unless both builds print the same.

One of the two must be compiled and the other not.
"""

import json
import subprocess
import sys
import tempfile
from difflib import unified_diff
from itertools import islice
from pathlib import Path

# Last on the path, so that an installed build is what runs.
sys.path.append(str(Path(__file__).parent.parent))

from fixtures.capture import LAB, pcap
from fixtures.samples import SAMPLES, STORED, sample
from rdmatop.wire import octets
from tests.exercise import printed

OUTPUTS = ("--json", "--calls", "--report")
SHOWN_LINES = 12


def captures(folder):
    """Every stored capture, every built one, and each pair of views merged."""
    yield from ([path] for path in sorted(LAB.parent.glob("*/*.pcap*")))
    yield from ([path] for path in sorted(folder.iterdir()))
    for behind in sorted(LAB.glob("*.delivered.pcap.gz")):
        yield [LAB / behind.name.replace(".delivered", ""), behind]


def describe(folder):
    outputs = {
        f"{' '.join(path.name for path in paths)} {output}": printed(paths, output)
        for paths in captures(folder)
        for output in OUTPUTS
    }
    return {"compiled": not octets.__file__.endswith(".py"), "outputs": outputs}


def differences(ours, theirs):
    if ours["compiled"] == theirs["compiled"]:
        yield f"both builds are {'compiled' if ours['compiled'] else 'uncompiled'}"
    for name in sorted(ours["outputs"].keys() | theirs["outputs"].keys()):
        one, other = (each["outputs"].get(name, "absent").split("\n") for each in (ours, theirs))
        if one != other:
            lines = unified_diff(one, other, name, "the other build", n=0, lineterm="")
            yield "\n".join(islice(lines, SHOWN_LINES))


def compare(other_python):
    with tempfile.TemporaryDirectory() as folder:
        for name in set(SAMPLES) - set(STORED):
            Path(folder, name).write_bytes(pcap(sample(name)))
        command = [other_python, __file__, "--describe", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as other:
            ours = describe(Path(folder))
            found = list(differences(ours, json.load(other.stdout)))
    print("\n".join(found) or f"{len(ours['outputs'])} outputs are the same from both builds")
    return 1 if found else 0


if __name__ == "__main__":
    if sys.argv[1] == "--describe":
        json.dump(describe(Path(sys.argv[2])), sys.stdout)
    else:
        sys.exit(compare(sys.argv[1]))
