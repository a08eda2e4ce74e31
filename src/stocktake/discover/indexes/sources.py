"""The indexes that a site seems to have, each with a sample of its points."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

from psycopg.sql import SQL, Composable, Identifier

from stocktake.core.errors import ConfigError, Unreadable
from stocktake.db.queries import configured, sql_literal
from stocktake.db.tables import Column, Table, looks_secret, words
from stocktake.discover.database import QUERIES, Database
from stocktake.frameworks.index_libraries import LAYOUTS, Collections, IndexLayout
from stocktake.integrations.index import Scalar, Surroundings, open_index
from stocktake.integrations.payload import parse_path, values_at

if TYPE_CHECKING:
    from stocktake.integrations.qdrant.collection import Collection

SAMPLE_POINTS = 2000
_VECTOR_TYPES = ("vector", "halfvec", "sparsevec")
_VECTOR_NAME = re.compile(r"\b(embeddings?|embed|emb|vectors?|vec)\b")
_DEEPEST_PATH = 3
_MOST_COLLECTIONS = 1000
_LONGEST_TEXT = 5000

# A point's values by path. Its own id is under None.
SampledPoint = dict[str | None, list[Scalar]]


@dataclass(frozen=True)
class Part:
    """The points of an index that one filter lets through: SQL for a table, and paths with values for Qdrant."""

    points: list[SampledPoint]
    name: str = ""
    filter: str | Mapping[str, str] | None = None


@dataclass(eq=False)
class IndexSample:
    name: str
    options: dict[str, str]  # those of a mirror that say where it is
    layout: IndexLayout | None
    table: Table | None = None
    vector: str | None = None
    parts: list[Part] = field(default_factory=list)
    members: Sequence[str] = ()  # the Qdrant collections that it stands for
    shares_its_table: bool = False  # other collections hold other rows of it, and no glob takes just them


def vector_column(table: Table) -> Column | None:
    """One of pgvector's, or an array of floats that is named as such a column would be."""
    columns = [column for column in table.columns.values() if column.readable]
    typed = (column for column in columns if column.base_type in _VECTOR_TYPES)
    arrays = (column for column in columns if column.base_type in ("_float4", "_float8"))
    return next(typed, None) or next((each for each in arrays if _VECTOR_NAME.search(words(each.name))), None)


def table_sources(database: Database) -> Iterator[IndexSample]:
    for table in database.tables:
        if database.can_read(table) and (vector := vector_column(table)):
            name, layout = database.name(table), _layout_of(table.columns)
            with database.sampling(table):
                parts = _parts(database, table, layout)
                yield IndexSample(table.name, {"table": name}, layout, table, vector.name, parts)


def collections_table(database: Database, table: Table, layout: IndexLayout | None) -> Table | None:
    if layout and layout.collections:
        return database.inventory.find(f"{table.schema}.{layout.collections.table}")
    return None


def _parts(database: Database, table: Table, layout: IndexLayout | None) -> list[Part]:
    listing = collections_table(database, table, layout)
    if listing and layout and layout.collections:
        column = Identifier(layout.collections.name_column)
        names = sorted(database.scan(listing, [column], SQL("{} <> ''").format(column), _MOST_COLLECTIONS + 1, 15))
        if len(names) <= _MOST_COLLECTIONS:  # with more, such as one for each user, the points are sampled as a whole
            filters = {name: in_collections(database, listing, layout.collections, [name]) for (name,) in names}
            return [Part(_sample(database, table, only), name, only) for name, only in filters.items()]
    return [Part(_sample(database, table, None))]


def in_collections(database: Database, listing: Table, collections: Collections, names: list[str]) -> str:
    """A filter by name, because a collection that is made again gets another id."""
    table = ".".join(map(database.quoted, database.name(listing).split(".", 1)))
    literals = ", ".join(map(sql_literal, names))
    test = f"= {literals}" if len(names) == 1 else f"IN ({literals})"
    ids = f"SELECT {collections.id_column} FROM {table} WHERE {collections.name_column} {test}"
    return f"{collections.column} IN ({ids})"


def _sample(database: Database, table: Table, only: str | None) -> list[SampledPoint]:
    columns = [column for column in table.columns.values() if _may_hold_a_key_or_text(table, column)]
    if not columns:
        return []
    names = [column.name for column in columns]
    selected = {"values": SQL(", ").join(map(_value, columns)), "columns": SQL(", ").join(map(Identifier, names))}
    with database.reader.snapshot(table) as snapshot:
        source = {"table": snapshot.sample_source(table), "filter": configured(only)}
        rows = snapshot.rows(QUERIES["mixed_points"].format(**selected, **source, most=SAMPLE_POINTS))
    return [_flattened(dict(zip(names, row, strict=True))) for row in rows]


def _may_hold_a_key_or_text(table: Table, column: Column) -> bool:
    is_generated_id = table.key == (column.name,) and column.has_default
    is_plain = column.category in "SE" or column.base_type in ("int2", "int4", "int8", "uuid", "json", "jsonb")
    return column.readable and is_plain and not is_generated_id and not looks_secret(column.name)


def _value(column: Column) -> Composable:
    if column.category in "SEU" and "json" not in column.base_type:
        return SQL("left({}::text, {})").format(Identifier(column.name), _LONGEST_TEXT)
    return Identifier(column.name)


def qdrant_sources(place: str, surroundings: Surroundings) -> Iterator[IndexSample]:
    whole = cast("Collection", open_index({"qdrant": place, "collection": "*"}, surroundings, "--qdrant"))
    try:
        for name, members in whole.families().items():
            stored = whole.sample(members, SAMPLE_POINTS)
            layout = _layout_of(stored[0].payload or {}) if stored else None
            points = [_flattened(point.payload or {}, layout, str(point.id)) for point in stored]
            options = {"qdrant": place, "collection": name}
            yield IndexSample(name, options, layout, parts=[Part(points)], members=members)
    except Unreadable as error:
        raise ConfigError(f"--qdrant: {error}.") from error


def _layout_of(names: Mapping[str, object]) -> IndexLayout | None:
    return next((layout for layout in LAYOUTS if all(mark in names for mark in layout.marks)), None)


def _flattened(payload: dict[str, Any], layout: IndexLayout | None = None, point_id: str | None = None) -> SampledPoint:
    paths = {*_paths(payload, "", _DEEPEST_PATH), *([layout.text] if layout else ())}
    sample: SampledPoint = {path: values for path in paths if (values := values_at(payload, parse_path(path)))}
    if point_id is not None:
        sample[None] = [point_id]
    return sample


def _paths(value: Any, path: str, depth: int) -> Iterator[str]:
    if isinstance(value, list):
        yield from _paths(value[0], path, depth) if value else ()
    elif isinstance(value, dict):
        for name in value if depth else ():
            if name and '"' not in name and name.isprintable():
                step = f'"{name}"' if re.search(r"[.\[\]]", name) else name
                yield from _paths(value[name], f"{path}.{step}" if path else step, depth - 1)
    elif not isinstance(value, float):
        yield path
