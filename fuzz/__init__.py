"""Fuzzing harnesses. Each has `seeds`, made from the fixtures, and `capture`, which turns an
input into the file that rdmatop is given."""

HARNESSES = ("containers", "transports", "protocols")
# Inputs are lists with this between the items. Lengths would not survive an insertion.
SEPARATOR = b"\xa5\x5a\xc3\x3c"
