"""The state of ports, counters and queue pairs."""
