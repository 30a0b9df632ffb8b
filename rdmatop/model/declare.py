"""The part of `dataclasses` that rdmatop uses, for the modules that every run imports.

The standard one compiles each class's methods from text, which for all of these classes would take
longer than the rest of start-up. Here they share their methods. Type checkers see the standard
names, and the standard functions accept these classes.
"""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NoReturn

__all__ = ["KW_ONLY", "asdict", "dataclass", "field", "field_names", "refuse_change", "replace"]


_PLAIN = {type(None), bool, int, float, str}


class _KeywordsOnly:
    """As the type of a field, it says that those after it must be named."""


class _Field:
    def __init__(self, *, default_factory: Callable[[], object]) -> None:
        self.default_factory = default_factory


class _StandardFields:
    """What the standard functions look for. It is made when one of them first does."""

    def __get__(self, instance: object, kind: Any) -> object:
        from dataclasses import make_dataclass

        standard = vars(make_dataclass(kind.__name__, kind._field_names))["__dataclass_fields__"]
        kind.__dataclass_fields__ = standard
        return standard


def field_names(kind: Any) -> Iterable[str] | None:
    """Of a class declared in either way, and None for any other."""
    return getattr(kind, "_field_names", None) or getattr(kind, "__dataclass_fields__", None)


def refuse_change(instance: object, name: str, value: object = None) -> NoReturn:
    from dataclasses import FrozenInstanceError

    raise FrozenInstanceError(f"cannot change {name!r}")


def _dataclass(
    kind: Any = None, /, *, frozen: bool = False, eq: bool = True, kw_only: bool = False
) -> Any:
    if kind is None:
        return lambda kind: _dataclass(kind, frozen=frozen, eq=eq, kw_only=kw_only)
    types = kind.__annotations__
    names = kind._field_names = tuple(name for name in types if types[name] is not _KeywordsOnly)
    positions = 0 if kw_only else [*types.values(), _KeywordsOnly].index(_KeywordsOnly)
    kind.__init__, kind.__repr__ = _initialiser(kind, names, names[:positions]), _repr
    kind.__dataclass_fields__ = _StandardFields()
    if frozen:
        kind.__setattr__ = kind.__delattr__ = refuse_change
    if eq:
        values = attrgetter(*names)
        kind.__eq__ = lambda a, b: values(a) == values(b) if type(a) is type(b) else NotImplemented
        kind.__hash__ = (lambda instance: hash(values(instance))) if frozen else None
    return kind


def _initialiser(
    kind: type, names: tuple[str, ...], positional: tuple[str, ...]
) -> Callable[..., None]:
    defaults = {name: vars(kind)[name] for name in names if name in vars(kind)}
    made = {
        name: each.default_factory for name, each in defaults.items() if isinstance(each, _Field)
    }
    every = set(names)

    def initialise(self: object, /, *ordered: object, **named: object) -> None:
        given = dict(zip(positional, ordered, strict=False), **named) if ordered else named
        values = defaults | given
        if values.keys() != every or len(given) != len(ordered) + len(named):
            raise TypeError(f"{kind.__name__} takes {', '.join(names)}, once each")
        for name in made:
            if name not in given:
                values[name] = made[name]()
        object.__setattr__(self, "__dict__", values)

    return initialise


def _values(instance: object) -> dict[str, Any]:
    return {name: getattr(instance, name) for name in field_names(type(instance)) or ()}


def _repr(instance: object) -> str:
    values = ", ".join(f"{name}={value!r}" for name, value in _values(instance).items())
    return f"{type(instance).__qualname__}({values})"


def _replace(instance: object, /, **changes: object) -> object:
    return type(instance)(**_values(instance) | changes)


def _asdict(value: object) -> object:
    if isinstance(value, (list, tuple)):
        return type(value)(map(_asdict, value))
    if field_names(type(value)):
        value = _values(value)
    if not isinstance(value, dict):
        return value
    return {key: each if type(each) in _PLAIN else _asdict(each) for key, each in value.items()}


if TYPE_CHECKING:
    from dataclasses import KW_ONLY, asdict, dataclass, field, replace
else:
    KW_ONLY, asdict, dataclass, field = _KeywordsOnly, _asdict, _dataclass, _Field
    replace = _replace
