"""No damage to a packet crashes the engine, the findings, the panes or the JSON."""

import json
import random

import pytest

from fixtures.capture import lab
from fixtures.dialogue import Roce
from fixtures.forms import FORMS, infiniband
from fixtures.storage import smb_tour
from rdmatop.findings import judge
from rdmatop.model.screen import Query
from rdmatop.output import records
from rdmatop.views.viewer import PANES
from tests.screen import opened

CAPTURES = [
    "nfs3-roce",
    "nfs4.2-roce",
    "nfs4.2-iwarp",
    "nfs4.2-tcp",
    "fault-garbage-args",
    "fault-mtu",
    "nvme-roce",
    "nvme-iwarp",
    "iser-roce",
    "smb-roce",
]


def mutate(frames, chance):
    mutated = []
    for frame in frames:
        data, roll = bytearray(frame.data), chance.random()
        if roll < 0.15:
            at = chance.randrange(min(len(data), chance.choice([70, 140, 400])))
            patch = chance.choice([b"\0", b"\xff" * 4, b"\0\0\0\1", b"\x80", chance.randbytes(2)])
            data[at : at + len(patch)] = patch[: len(data) - at]
        elif roll < 0.18:
            del data[chance.randrange(len(data)) :]
        elif roll < 0.19:
            frame = frame._replace(time_ns=chance.randrange(2**32) * 10**9)
        elif roll < 0.21:
            mutated.append(chance.choice(frames))
        mutated.append(frame._replace(data=bytes(data)))
    return mutated


@pytest.mark.parametrize("seed", range(50))
def test_mutated_captures(seed):
    chance, name = random.Random(seed), CAPTURES[seed % len(CAPTURES)]
    forms = [list, list, FORMS["fragmented-erspan-of-vxlan"], *([infiniband] * ("-roce" in name))]
    whole = smb_tour(Roce()) if name == "smb-roce" else lab(name)
    frames = [frame for frame in whole if frame.length < 1000 or chance.random() < 0.4]
    console = opened(mutate(chance.choice(forms)(frames), chance))
    facts = console.analysis.facts
    assert not facts.failure and json.dumps(records.document(facts, judge(facts), ""))
    for pane in PANES:
        total = console.answer(Query(pane.name)).total
        for row in range(total):
            assert console.answer(Query(pane.name, row, height=1, detail="selected")).detail.nodes
