"""Bytes from the terminal as keys, however the network has grouped them."""

import pytest

from rdmatop.widgets.driver import Input


@pytest.mark.parametrize(
    ("reads", "keys"),
    [
        ([b"\x1bb"], "escape b"),
        ([b"\x1b", b"q"], "escape q"),
        ([b"\x1b", b""], "escape"),
        ([b"\x1b\x1bj\x1b[B\x1b\r"], "escape escape j down escape enter"),
        ([b"\x1b", b"[A\x1bOB"], "up down"),
        ([b"\x1b[", b"6~"], "pagedown"),
        ([b"\x1b\x7f"], "ctrl+w"),
        ([b"\xc3", b"\xa9"], "é"),
        ([b"\xe9", b"q"], "replacement_character q"),
    ],
)
def test_each_key_counts_once(reads, keys):
    reader = Input()
    assert [message.key for data in reads for message in reader.messages(data)] == keys.split()
