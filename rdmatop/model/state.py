"""The base of all that the engine remembers."""

from mypy_extensions import mypyc_attr


@mypyc_attr(serializable=True)
class State:
    """Replay pickles the engine, and a compiled class allows that only if it says so.

    Saying so costs a check on every use of an attribute. The busiest classes therefore do without,
    and unpickling calls their `__init__`: with no arguments, or with those of `__getnewargs__`.
    """
