"""`t #N` puts the cursor on that frame, wherever it was."""

import pytest

from fixtures.capture import lab_path
from rdmatop.views.viewer import PANES
from rdmatop.widgets.app import RdmatopApp
from tests import tshark
from tests.screen import opened, screens
from tests.support import assert_no_fault

PATH = lab_path("nfs3-roce")


def after(keys, frame, path=PATH):
    """What the cursor is on, as its detail shows."""
    return "\n".join(screens(opened(path), *keys.split(","), f"t =#{frame}", "enter enter")[-1])


@pytest.mark.parametrize(
    "keys", ["Overview", "Findings", "Packets s", "Packets S", "Packets / =arp,enter"]
)
def test_it_selects_the_packet(keys):
    assert "Frame 350 " in after(keys, 350)


def test_an_open_detail_follows():
    assert "Frame 100 " in "".join(screens(opened(PATH), "Packets enter t =#100", "enter")[-1])


def test_among_the_calls_it_selects_the_frames_own_and_not_the_latest():
    path = lab_path("nfs3-roce-nconnect")
    rows = tshark.fields(path, "frame.number", "rpc.xid", "rpc.msgtyp", where="rpc")
    latest, overtaken = None, []
    for frame, xid, direction in rows:
        xid = xid.partition(",")[0]
        latest = xid if direction == "0" else latest
        overtaken += [(frame, xid)] * (xid != latest)
    frame, xid = overtaken[0]
    assert f"xid {xid}" in after("Calls", frame, path)


def test_a_filter_stays_unless_it_hides_the_frame():
    steps = "Packets / =write", "enter t =#100", "enter", "t =#5", "enter", "escape"
    _, _, kept, _, hidden, back = map("".join, screens(opened(PATH), *steps))
    assert "/write" in kept and "the filter is off" in hidden and "/write" in back


@pytest.mark.parametrize("keys", ["Findings j", "Fabric j", "Top j", "Calls s"])
def test_the_row_and_the_order_of_the_pane_that_it_leaves_do_not_matter(keys):
    console, asked = opened(lab_path("fault-mtu")), []

    def ask(query):
        asked.append(console.answer(query))
        return asked[-1]

    shown = screens(None, keys, "t =#30", "enter", app=RdmatopApp(ask, PANES))[-1]
    assert "PAUSED" in shown[0] and "30 pkts" in shown[0]
    assert_no_fault(asked)
