"""The base of all that the engine remembers."""

from mypy_extensions import mypyc_attr


@mypyc_attr(serializable=True)
class State:
    """Replay pickles the engine, and a compiled class allows that only if it says so."""
