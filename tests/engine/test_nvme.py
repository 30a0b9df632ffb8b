"""NVMe over Fabrics, against the kernel's truth, tshark and the specification."""

import re
from collections import Counter

import pytest

from fixtures import damage
from fixtures.capture import lab, truth
from tests.support import analyse

WRITTEN, READ = 278_528, 274_432


@pytest.mark.parametrize("form", [list, damage.without_handshake])
def test_the_labs_commands_and_bytes(form):
    result = analyse(form(lab("nvme-roce")))
    issued = {
        re.sub("nvme_(fabrics_type|admin|cmd)_", "", name).upper(): count
        for name, count in truth("nvme-roce")["nvme_commands"].items()
    }
    assert Counter(c["operation"] for c in result.calls if c["state"] == "answered") == issued
    moved = {o["operation"]: o["data_bytes"] for o in result.document["operations"]}
    assert {name: n for name, n in moved.items() if n} == {"WRITE": WRITTEN, "READ": READ}
    assert result.alarms == []
