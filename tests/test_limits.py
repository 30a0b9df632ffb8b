"""docs/limits.md must agree with the code."""

import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20}
ROWS = re.findall(r"^\|.*\| (\d.*) \|.*\| (`.*`) \|$", (ROOT / "docs/limits.md").read_text(), re.M)
# These say what is plausible on the wire, and limit nothing that is kept.
THRESHOLDS = {"MAX_WINDOW", "MAX_SKIP", "MAX_CREDITS", "MAX_HEAD_STEP"}


def names_in(cell):
    return re.findall(r"`(.*?)`", cell)


@pytest.mark.parametrize(("caps", "constants"), ROWS)
def test_a_stated_cap_is_the_constants_value(caps, constants):
    for cap, path in zip(caps.split("; "), names_in(constants), strict=True):
        number, _, unit = cap.partition(" ")
        module, _, name = f"rdmatop.{path}".rpartition(".")
        stated = int(number.replace(",", "")) * UNITS[unit]
        assert stated == getattr(importlib.import_module(module), name), path


@pytest.mark.parametrize("package", ["engine", "merge"])
def test_every_cap_is_stated(package):
    caps = {
        ".".join([*path.relative_to(ROOT / "rdmatop").with_suffix("").parts, name])
        for path in (ROOT / "rdmatop" / package).rglob("*.py")
        for name in re.findall(r"^(?:MAX|REMEMBERED)_\w+", path.read_text(), re.M)
        if name not in THRESHOLDS
    }
    assert caps
    assert caps - {name for _, constants in ROWS for name in names_in(constants)} == set()
