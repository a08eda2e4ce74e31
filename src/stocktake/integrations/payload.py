"""Paths into a point's payload, in Qdrant's notation: `a.b`, `a[].b`, `a[0]` and `"a.b"`."""

import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from stocktake.errors import ConfigError

Scalar = str | int | float | Decimal
Steps = tuple[str | int, ...]

_PART = r'(?:"([^"]+)"|([^."\[\]]+))((?:\[[0-9]{0,9}\])*)'


def parse_path(path: str, option: str = "mirror") -> Steps:
    if not re.fullmatch(rf"{_PART}(?:\.{_PART})*", path):
        raise ConfigError(f"{option}: '{path}' is not a payload path, such as metadata.post_id or sources[].id.")
    steps: list[str | int] = []
    for quoted, bare, indexes in re.findall(_PART, path):
        steps += [quoted or bare, *map(int, re.findall("[0-9]+", indexes))]
    return tuple(steps)


def values_at(value: Any, steps: Steps) -> list[Scalar]:
    """The scalars at the end of a path. A list stands for each of its items, and NULL or '' for nothing."""
    for position, step in enumerate(steps):
        if isinstance(step, int):
            value = value[step] if isinstance(value, list | tuple) and step < len(value) else None
        elif isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list | tuple):
            return [found for item in value for found in values_at(item, steps[position:])]
        else:
            return []
    if type(value) in (int, float, Decimal):
        return [value]
    if isinstance(value, str):
        return [_storable(value)] if value else []
    if isinstance(value, list | tuple):
        return [found for item in value for found in values_at(item, ())]
    if isinstance(value, bool):
        return [str(value).lower()]
    return [] if value is None or isinstance(value, dict) else [str(value)]


def _storable(text: str) -> str:
    """JSON allows NUL and lone surrogates, which no row's key holds and no issue can store."""
    return text if text.isprintable() else text.encode(errors="backslashreplace").decode().replace("\0", r"\x00")


def picker(fields: Sequence[str | None]) -> Callable[[Any, Mapping[str, Any] | None], list[list[Scalar]]]:
    """A function from a point's id and payload to its values in each of `fields`."""
    paths = [None if field is None else parse_path(field) for field in fields]
    return lambda point_id, payload: [
        values_at(point_id, ()) if path is None else values_at(payload, path) for path in paths
    ]
