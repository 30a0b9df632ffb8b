"""What may be said of a few packets, and of whom."""

import pytest

from fixtures.dialogue import CLIENT, MS, SERVER, Roce, Tcp, Wire
from tests.support import analyse


@pytest.mark.parametrize(("handshake", "name"), [(True, "server"), (False, "host")])
def test_whoever_repeats_a_read_is_not_taken_for_the_client(handshake, name):
    link = Roce().connect() if handshake else Roce()
    for _ in range(8):
        link.packet(SERVER, 0x0C, link.psns[SERVER], bytes(12) + (4096).to_bytes(4))
        link.wire.wait(500 * MS)
    link.wire.wait(20_000 * MS)
    link.wire.ping(1, 2)
    alarm = analyse(link.frames).alarms[0]
    assert f"the {name} 192.0.2.2 ran out of retries" in alarm["summary"]
    assert f"the {name}'s" in alarm["log_source"]


def test_refusals_are_counted_for_the_port_that_is_named():
    wire = Wire()
    for client_port, server in enumerate((2, 2, 3, 3, 3), 700):
        link = Tcp(wire, client_port=client_port, hosts=(1, server))
        link.segment(CLIENT, 0x02)
        link.segment(SERVER, 0x14)
    said = [each["summary"] for each in analyse(wire.frames).alarms]
    assert "192.0.2.2: it refused twice" in said[0]
