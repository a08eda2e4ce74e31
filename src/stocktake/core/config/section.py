"""Reads a TOML table into a frozen object, by the annotations of its class.

Pydantic would do this too, but importing it takes a fifth of the time of a small site's whole check.
"""

import copy
import inspect
import typing
from collections.abc import Callable, Mapping
from types import UnionType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, NoReturn, Self, dataclass_transform

from stocktake.core.errors import ConfigError
from stocktake.core.text import suggestion

# The options whose attributes have other names, because the plain word means something else in the code.
_SPELLINGS = {"schema_name": "schema", "register_sql": "register"}


class Before(NamedTuple):
    """In `Annotated`, a function that gets the value as it was written. A bare function gets it once it has its type.

    Either returns the value to keep, or raises a `ValueError` that says what is wrong.
    """

    convert: Callable[[Any], Any]


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Section:
    """Each annotated attribute is an option. The class holds the defaults, and an instance only what was set."""

    # By its name in the file, each option's attribute and annotation.
    _options: ClassVar[Mapping[str, tuple[str, Any]]] = {}

    def __init_subclass__(cls) -> None:
        own = {
            _SPELLINGS.get(attribute, attribute): (attribute, annotation)
            for attribute, annotation in inspect.get_annotations(cls).items()
            if getattr(annotation, "__origin__", None) is not ClassVar
        }
        cls._options = {**cls._options, **own}

    def __init__(self, **options: Any) -> None:
        vars(self).update(options)

    @classmethod
    def read(cls, written: Mapping[str, Any], place: str = "") -> Self:
        """Raises `ConfigError` at the first problem. `place` is the section's name, for messages."""
        options = cls._options
        # An unknown option comes first, since a misspelling also makes the right spelling look missing.
        for name in written:
            if name not in options:
                raise ConfigError(f"unknown option {_within(place, name)}.{suggestion(name, options)}")
        values = {}
        for name, (attribute, annotation) in options.items():
            if name in written:
                values[attribute] = _read(annotation, written[name], _within(place, name))
            elif not hasattr(cls, attribute):
                raise ConfigError(f"{_within(place, name)} is required.")
        section = cls(**values)
        _explained(cls.validate, section, place)
        return section

    @classmethod
    def option_names(cls) -> list[str]:
        return list(cls._options)

    def validate(self) -> None:
        """Raise `ValueError` if the options do not fit together."""

    @property
    def given(self) -> Mapping[str, Any]:
        """The attributes that were set, even if to their defaults."""
        return vars(self)

    def replace(self, **options: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update(options)
        return changed

    def _values(self) -> dict[str, Any]:
        return {attribute: getattr(self, attribute) for attribute, _ in self._options.values()}

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is frozen")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values() | vars(self) == other._values() | vars(other)

    def __hash__(self) -> int:
        return hash(tuple(self._values().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._values()})"


def _read(annotation: Any, value: Any, place: str) -> Any:
    kind, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if kind is Annotated:
        return _read_in_steps(arguments[0], arguments[1:], value, place)
    if kind in (typing.Union, UnionType):  # always `X | None`
        return None if value is None else _read(arguments[0], value, place)
    if kind is Literal:
        _require(value in arguments, place, f"one of {', '.join(map(repr, arguments))}")
    elif kind is tuple:
        _require(isinstance(value, list | tuple), place, "a list (a list of sections takes [[double brackets]])")
        # Where one value stands for a list of one, the file has no place for a number to count.
        is_list = isinstance(value, list)
        return tuple(
            _read(arguments[0], item, f"{place}[{at}]" if is_list else place) for at, item in enumerate(value, 1)
        )
    elif kind is dict:
        _require(isinstance(value, dict), place, "a section")
        keys, items = arguments
        return {_read(keys, key, place): _read(items, item, _within(place, key)) for key, item in value.items()}
    elif issubclass(kind, Section):
        _require(isinstance(value, dict), place, "a section")
        return kind.read(value, place)
    elif kind is str:
        _require(isinstance(value, str), place, "text in quotes")
    else:
        assert isinstance(value, kind), f"{place} needs a `Before` that makes a {kind.__name__}"
    return value


def _read_in_steps(annotation: Any, steps: tuple[Any, ...], value: Any, place: str) -> Any:
    for step in (step for step in steps if isinstance(step, Before)):
        value = _explained(step.convert, value, place)
    value = _read(annotation, value, place)
    for step in (step for step in steps if not isinstance(step, Before)):
        value = _explained(step, value, place)
    return value


def _explained(step: Callable[[Any], Any], value: object, place: str) -> Any:
    try:
        return step(value)
    except ValueError as error:
        ending = "" if str(error).endswith((".", "?")) else "."
        raise ConfigError(f"{place}{': ' if place else ''}{error}{ending}") from None


def _require(holds: bool, place: str, what: str) -> None:
    if not holds:
        raise ConfigError(f"{place} must be {what}.")


def _within(place: str, name: str) -> str:
    return f"{place}.{name}" if place else name
