"""The queries that read a birth table: one join with many tables, and look-ups of given codes.

Left to itself, PostgreSQL may read the birth table once for each registry, or compare every row with every record
because of stale statistics. So each query here is allowed one kind of plan: a hash join, or look-ups in an index.
"""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from psycopg.sql import SQL, Composable, Composed, Identifier, Literal

from stocktake.catalog.checks.births import BirthCodes, Births, names_of
from stocktake.db.matching import Value, indexed_equalities, looks_like_uuid
from stocktake.db.queries import Queries, configured, text_array
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Row, Snapshot
from stocktake.db.tables import INTEGER_TYPES, Table

QUERIES = Queries(__file__)
MOST_CODES = 100_000  # that are looked up at a time
_RECORDS_FOR_A_LOOKUP = 15  # a pass reads this many in the time of one look-up in an index
_RECORDS_FOR_BATCHES_OF_1MB = 2_500_000
_SIMPLE_TYPES = {"text", "varchar", "uuid", *INTEGER_TYPES}  # a comparison of any two of these can use an index

# A second look has parallel workers switched off, which suits look-ups and not a pass.
_HASH_JOINS_ONLY = {"enable_nestloop": "off", "enable_mergejoin": "off", "max_parallel_workers_per_gather": None}
_INDEXES_ONLY = {"enable_seqscan": "off"}
# An index then loses to a pass only for a third of the records or more, so there can be no more than three passes.
_CHEAP_PAGES = {"random_page_cost": "0.1", "seq_page_cost": "0.1", "enable_indexscan": "on", "enable_bitmapscan": "on"}

_Item = TypeVar("_Item")
Code = tuple[Value, str]  # a code as text, with the value that gives its type

_RECORDS_OF_THE_TABLES = SQL("""
    SELECT record.code, named.home, record.collection, record.is_alive
    FROM ({records}) AS record (code, collection, is_alive) JOIN (VALUES {homes}) AS named (collection, home)
    ON record.collection = named.collection""")
_ROWS_WITHOUT_RECORDS = SQL("""
    WITH stocktake_records (code, home, collection, is_alive) AS ({records})
    SELECT number, name, NULL::text FROM ({rows}) AS candidate (number, home, qualified_home, name, own, synthetic)
    WHERE {unmatched}""")
_HAS_NO_RECORD = SQL(
    "NOT EXISTS (SELECT FROM stocktake_records record WHERE record.code = candidate.{code} AND {is_at_home})"
)
_RECORDS_WITHOUT_ROWS = SQL("""
    UNION ALL SELECT NULL, code::text, collection FROM stocktake_records record
    WHERE is_alive AND code IS NOT NULL AND home = ANY ({homes}::int[])
      AND NOT EXISTS (SELECT FROM ({held}) AS held (home, code)
                      WHERE held.home = record.home AND held.code = record.code)""")


class BirthRecord(NamedTuple):
    collection: str  # empty where it names no table, and so fits every one
    is_alive: bool


class Answer(NamedTuple, Generic[_Item]):
    item: _Item
    codes: Sequence[Code]
    records: list[BirthRecord]  # those that have any of the codes


@dataclass(frozen=True)
class CodedRows:
    rows: Rows
    codes: BirthCodes

    @property
    def table(self) -> Table:
        return self.rows.table


class Unmatched(NamedTuple):
    """One result of the join: a row without a record, or a record without a row."""

    number: int | None  # that of a row's registry
    name: str  # the row's name, or the record's code
    collection: str | None  # None for a row


def join(
    snapshot: Snapshot,
    births: Births,
    registries: Mapping[int, CodedRows],
    homes: Sequence[CodedRows],
    *,
    by_index: bool = False,
) -> Iterator[Unmatched]:
    """In one pass over the birth table: the rows without a record, and the live records of `homes` without a row.

    It compares codes exactly as they are spelled, so it gives suspects, which `look_up` may clear. The birth table
    and `homes` must `fit_in_one_query`, and so must `registries` if there are several. `by_index` is for records that
    `are_indexed_by_table`, of which it then reads only those that it needs.
    """
    everything = [*registries.values(), *homes]
    types = {value.type for each in everything for value in each.codes.values}
    stored = Value.of(births.code)
    as_text = stored.is_string or types != {stored.type} or stored.type not in _SIMPLE_TYPES

    def comparable(value: Value | None) -> Composable:
        if as_text:
            return SQL('{} COLLATE "C"').format(value.text if value else SQL("NULL::text"))
        return value.sql if value else SQL("NULL::{}").format(births.code.type_sql)

    tables = [each.table for each in everything]
    numbers = _number_collections(tables)
    selects = []
    for number, each in registries.items():
        place = SQL("{}, {}, {}").format(number, numbers[each.table.name], numbers[each.table.qualified])
        name = SQL('{} COLLATE "C"').format(each.rows.unit)
        selects.append(each.rows.select(place, name, comparable(each.codes.own), comparable(each.codes.synthetic)))
    has_namesakes = any(numbers[table.name] != numbers[table.qualified] for table in tables)
    query = _ROWS_WITHOUT_RECORDS.format(
        records=_records_of(births, comparable(stored), tables),
        rows=SQL(" UNION ALL ").join(selects),
        unmatched=_has_no_record(births, has_namesakes=has_namesakes),
    )
    if homes:
        held, wanted = [], set()
        for each in homes:
            for home in {numbers[each.table.name], numbers[each.table.qualified]}:
                wanted.add(home)
                held += [Rows(each.table).select(Literal(home), comparable(value)) for value in each.codes.values]
        query += _RECORDS_WITHOUT_ROWS.format(homes=sorted(wanted), held=SQL(" UNION ALL ").join(held))
    # The planner expects most rows to come out of the join, and so would not share it among parallel workers.
    settings = _HASH_JOINS_ONLY | {"parallel_tuple_cost": "0"}
    # Batches that fit the processor's cache take a fifth less time, but each is a temporary file. So their size and
    # their number grow alike.
    megabytes = math.sqrt(max(births.table.estimated_rows / _RECORDS_FOR_BATCHES_OF_1MB, 1))
    settings["work_mem"] = f"{round(1024 * megabytes)}kB"
    if by_index:
        settings |= _CHEAP_PAGES
    with _planning(snapshot, settings):
        yield from map(Unmatched._make, snapshot.read(query))


def _number_collections(tables: Collection[Table]) -> dict[str, int]:
    """A number for each way of naming one of `tables`. Names that mean the same tables have the same number.

    `orders` may mean a table in each of many schemas. Its records still enter the join once, not once for each.
    """
    schemas_with = Counter(table.name for table in set(tables))
    numbers: dict[str, int] = {}
    for table in tables:
        number = numbers.setdefault(table.name, len(numbers))
        if schemas_with[table.name] > 1:
            numbers.setdefault(table.qualified, len(numbers))
        for name in names_of(table):
            numbers.setdefault(name, number)
    return numbers


def _has_no_record(births: Births, *, has_namesakes: bool) -> Composable:
    """Each code and each name gets a test of its own, because an OR could not be hashed."""
    codes = ["own", "synthetic"] if births.settings.synthetic else ["own"]
    places = [SQL("record.home = candidate.home" if births.collection else "true")]
    if births.collection and has_namesakes:
        places.append(SQL("record.home = candidate.qualified_home"))
    tests = [_HAS_NO_RECORD.format(code=Identifier(code), is_at_home=place) for code in codes for place in places]
    return SQL(" AND ").join(tests)


def _records_of(births: Births, code: Composable, tables: Collection[Table]) -> Composable:
    """The records that name one of `tables`, each with the number of that name."""
    if births.collection is None:
        return Rows(births.table).select(code, SQL("0"), SQL("''"), SQL("false"))
    numbers = _number_collections(tables)
    collection = Value.of(births.collection).text
    narrowed = SQL("{} = ANY ({}::text[])").format(collection, list(numbers))
    if len(set(numbers.values())) == 1:
        return Rows(births.table).select(code, SQL("0"), collection, _is_alive(births), where=narrowed)
    # Beside the join this says nothing new, but where few records are wanted it lets an index on the collection serve.
    are_few = 2 * sum(table.estimated_rows for table in set(tables)) < births.table.estimated_rows
    where = narrowed if are_few else SQL("true")
    return _RECORDS_OF_THE_TABLES.format(
        records=Rows(births.table).select(code, collection, _is_alive(births), where=where),
        homes=SQL(", ").join(SQL("({}, {})").format(name, number) for name, number in numbers.items()),
    )


def _is_alive(births: Births) -> Composable:
    return SQL("{} IS TRUE").format(configured(births.settings.alive or "false"))


def _select_records(births: Births) -> Composed:
    """A query for each record's code, and the fields of `BirthRecord`."""
    collection = Value.of(births.collection).text if births.collection else SQL("NULL")
    fields = Value.of(births.code).sql, SQL("coalesce({}, '')").format(collection), _is_alive(births)
    return Rows(births.table).select(*fields)


def live_records(snapshot: Snapshot, births: Births, tables: Collection[Table]) -> Iterator[Unmatched]:
    """Every live record that names one of `tables`, for where `join` cannot serve."""
    records = _records_of(births, Value.of(births.code).text, tables)
    with _planning(snapshot, _HASH_JOINS_ONLY):
        yield from map(Unmatched._make, snapshot.read(QUERIES["live_records"].format(records=records)))


def _most_lookups(snapshot: Snapshot, births: Births) -> int:
    """How many codes an index finds in less time than a pass over the birth table takes. Without one, none."""
    table = births.table
    if table.has_children or births.code.base_type not in _SIMPLE_TYPES:
        return 0
    if not snapshot.value(QUERIES["is_indexed"], table.oid, [births.code.name]):
        return 0
    return table.estimated_rows // _RECORDS_FOR_A_LOOKUP


def are_indexed_by_table(snapshot: Snapshot, births: Births) -> bool:
    """Whether an index gives all that a join needs of one table's records, without reading any others."""
    collection = births.collection
    if births.settings.alive or births.table.has_children or not collection:
        return False
    if collection.base_type not in ("text", "varchar"):  # it is compared as text
        return False
    return bool(snapshot.value(QUERIES["is_indexed"], births.table.oid, [collection.name, births.code.name]))


def are_few_enough_to_look_up(snapshot: Snapshot, births: Births, registries: Collection[CodedRows]) -> bool:
    most = min(_most_lookups(snapshot, births), MOST_CODES) // (2 if births.settings.synthetic else 1)
    if not most or sum(each.table.estimated_rows for each in registries) > most:
        return False
    # The estimate may be far too low.
    rows = SQL(" UNION ALL ").join(each.rows.select(SQL("true")) for each in registries)
    return bool(snapshot.value(QUERIES["count_up_to"].format(rows=rows), most + 1) <= most)


def look_up(
    snapshot: Snapshot, births: Births, wanted: Callable[[], Iterator[tuple[_Item, Sequence[Code]]]]
) -> Iterator[Answer[_Item]]:
    """Each item with the records that have any of its codes, matched by value. Many items share one query.

    `wanted` is read twice, once for the codes and once for the answers, so that no batch of items is held in memory.
    """
    stored = Value.of(births.code)
    to_ask, to_answer = wanted(), wanted()
    while True:
        texts_by_type, types, asked = defaultdict[str, set[str]](set), {}, 0
        for _, codes in islice(to_ask, MOST_CODES):
            asked += 1
            for value, text in codes:
                texts_by_type[value.declared_type].add(text)
                types[value.declared_type] = value
        if not asked:
            return
        most = _most_lookups(snapshot, births)
        found = defaultdict[tuple[str, str], list[BirthRecord]](list)
        for name, texts in texts_by_type.items():
            by_index = len(texts) <= most and (types[name].is_string or types[name].type in _SIMPLE_TYPES)
            ways = _ways(_as_given(types[name]), _as_held(stored), texts)
            matches = _match(snapshot, texts, _select_records(births), ways, by_index=by_index)
            for text, _, collection, is_alive in matches:
                found[name, text].append(BirthRecord(sys.intern(collection), is_alive))
        for item, codes in islice(to_answer, asked):
            records: list[BirthRecord] = []
            for value, text in codes:
                records += found.get((value.declared_type, text), ())
            yield Answer(item, codes, records)


def held_codes(snapshot: Snapshot, births: Births, home: CodedRows, texts: Collection[str]) -> set[str]:
    """Those of these records' codes that any row of the table has, also one that its registry leaves out."""
    held: set[str] = set()
    for value in home.codes.values:
        ways = _ways(_as_held(value), _as_given(Value.of(births.code)), texts)
        matches = _match(snapshot, texts, Rows(home.table).select(value.sql), ways, by_index=False)
        held.update(text for text, _ in matches)
    return held


def _as_given(value: Value) -> Value:
    return replace(value, collation=None).read_from(SQL("stocktake_given"))


def _as_held(value: Value) -> Value:
    return replace(value, sql=Identifier("stocktake_held", "code"))


def _ways(of_a_row: Value, of_a_record: Value, texts: Collection[str]) -> list[Composable]:
    return indexed_equalities(of_a_row, of_a_record, uuid_spellings=any(map(looks_like_uuid, texts)))


def _match(
    snapshot: Snapshot, texts: Collection[str], query: Composed, ways: Sequence[Composable], *, by_index: bool
) -> Iterator[Row]:
    """Each of the given `texts` with each row of `query` whose first column, the held code, equals it in some way."""
    parameter = text_array(sorted(texts))  # neighbours share the pages of an index
    for equal in ways:
        with _planning(snapshot, _INDEXES_ONLY if by_index else _HASH_JOINS_ONLY):
            statement = QUERIES["match_by_index" if by_index else "match_in_one_pass"]
            yield from snapshot.read(statement.format(held=query, equal=equal), parameter)
        by_index = False  # only the first way of comparing is sure to suit the index


@contextmanager
def _planning(snapshot: Snapshot, settings: Mapping[str, str | None]) -> Iterator[None]:
    """None is the server's own setting. Afterwards each is as it was before."""
    before = [value for (value,) in snapshot.rows(QUERIES["planner_settings"], list(settings))]
    snapshot.rows(QUERIES["set_planner"], list(settings), list(settings.values()))
    yield
    snapshot.rows(QUERIES["set_planner"], list(settings), before)
