"""Paths into a point's payload, in Qdrant's notation: `a.b`, `a[].b`, `a[0]` and `"a.b"`."""

import json
import re
from collections.abc import Callable, Container, Mapping, Sequence
from decimal import Decimal
from typing import Annotated, Any

from stocktake.core.config.section import Before
from stocktake.core.errors import ConfigError
from stocktake.integrations.index import Field, Point, Scalar

Steps = tuple[str | int, ...]
_Getter = Callable[[Any, Any, Container[str]], list[Scalar]]

_PART = r'(?:"([^"]+)"|([^."\[\]]+))((?:\[[0-9]{0,9}\])*)'


def parse_path(path: str, option: str = "mirror") -> Steps:
    if not re.fullmatch(rf"{_PART}(?:\.{_PART})*", path):
        raise ConfigError(f"{option}: '{path}' is not a payload path, such as metadata.post_id or sources[].id.")
    steps: list[str | int] = []
    for quoted, bare, indexes in re.findall(_PART, path):
        steps += [quoted or bare, *map(int, re.findall("[0-9]+", indexes))]
    return tuple(steps)


def values_at(value: Any, steps: Steps) -> list[Scalar]:
    """The scalars at the end of a path. A list stands for each of its items, and NULL or '' for nothing.

    A path goes on into a string that holds JSON, which is how LlamaIndex stores a chunk.
    """
    for position, step in enumerate(steps):
        if isinstance(value, str):
            value = parsed_json(value)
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


def parsed_json(text: str) -> Any:
    """The object or list that a string holds, or None."""
    try:
        return json.loads(text) if text.startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _allowed_values(written: object, path: str = "") -> dict[str, list[str]]:
    """TOML reads `{ metadata.tenant = "a" }` as a table in a table, so such tables are joined to paths again."""
    if not isinstance(written, dict) or not written:
        raise ValueError('must be paths with their values, such as { tenant = "a" }; only a table takes SQL')
    allowed: dict[str, list[str]] = {}
    for name, value in written.items():
        if isinstance(value, dict):
            allowed |= _allowed_values(value, f"{path}{name}.")
        elif values := values_at(value, ()):
            allowed[path + name] = sorted(map(str, values))
        else:
            raise ValueError(f"has no value for '{path}{name}'")
    return allowed


# For each path, the values of which a point must hold one.
PayloadFilter = Annotated[dict[str, tuple[str, ...]], Before(_allowed_values)]


def filter_field(allowed: Mapping[str, Sequence[str]] | None, option: str) -> Field | None:
    for path in allowed or ():
        parse_path(path, f"{option}.filter")
    return Field(json.dumps(allowed, sort_keys=True), "filter") if allowed else None


def paths_of(field: Field) -> list[str]:
    """The paths of a payload that a field reads. A vector lies outside the payload."""
    if field.source is None or field.role == "vector":
        return []
    return list(json.loads(field.source)) if field.role == "filter" else [field.source]


def point_reader(fields: Sequence[Field]) -> Callable[[Any, Any, Container[str]], Point]:
    """A function that takes a point's id, its payload and the names of its vectors."""
    getters = list(map(_getter, fields))
    return lambda point_id, payload, vectors: Point(str(point_id), [get(point_id, payload, vectors) for get in getters])


def _getter(field: Field) -> _Getter:
    if field.source is None:
        return lambda point_id, _, __: values_at(point_id, ())
    if field.role == "vector":
        return lambda _, __, vectors: [1] if (field.source or "") in vectors else []
    if field.role == "filter":
        tests = [(parse_path(path), set(values)) for path, values in json.loads(field.source).items()]
        return lambda _, payload, __: (
            [] if any(values.isdisjoint(map(str, values_at(payload, steps))) for steps, values in tests) else [1]
        )
    steps = parse_path(field.source)
    return lambda _, payload, __: values_at(payload, steps)
