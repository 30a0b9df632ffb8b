"""Applies a filter to one kind of row."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, TypeVar

from rdmatop.filter.syntax import Comparison, Expression, Not

T = TypeVar("T")
Getter = Callable[[T], Iterable[Any]]  # a field has no value where it is unknown, or several


class Matcher(Generic[T]):
    """Terms on fields that `getters` lacks are left out, and named in `ignored`."""

    def __init__(
        self, expression: Expression | None, getters: Mapping[str, Getter[T]], start_ns: int
    ) -> None:
        self.ignored: list[str] = []
        self._getters, self._start_ns = getters, start_ns
        self._test = self._build(expression) if expression else None
        self.selects = self._test is not None

    def __call__(self, row: T) -> bool:
        return self._test is None or self._test(row)

    def _build(self, expression: Expression) -> Callable[[T], bool] | None:
        if isinstance(expression, Comparison):
            return self._compare(expression)
        if isinstance(expression, Not):
            inner = self._build(expression.inner)
            return None if inner is None else lambda row: not inner(row)
        parts = [test for part in expression.parts if (test := self._build(part))]
        if len(parts) < 2:
            return parts[0] if parts else None
        join = all if expression.every else any
        return lambda row: join(test(row) for test in parts)

    def _compare(self, comparison: Comparison) -> Callable[[T], bool] | None:
        name, test, start_ns = comparison.field.name, comparison.test, self._start_ns
        getter = self._getters.get(name)
        if getter is None:
            self.ignored += [] if name in self.ignored else [name]
            return None

        def holds(row: T) -> bool:
            for value in getter(row):  # noqa: SIM110 - it runs for millions of rows
                if test(value, start_ns):
                    return True
            return False

        return holds
