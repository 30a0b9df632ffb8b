"""Stateful correlation. It does no I/O and reads no clock: time is packet time."""
