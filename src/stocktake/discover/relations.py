"""Relations that PostgreSQL does not enforce, and guesses at relations and counters from the names of columns."""

import re
from collections.abc import Collection, Iterator

from psycopg.sql import SQL, Identifier

from stocktake.core.text import plural
from stocktake.db.inventory import LARGE_OBJECTS, ForeignKey
from stocktake.db.queries import Queries
from stocktake.db.rows import Rows
from stocktake.db.tables import Column, Table
from stocktake.discover.database import Database
from stocktake.discover.draft import Draft, Option, RegistryDraft
from stocktake.discover.unit_names import is_secret

QUERIES = Queries(__file__)
_SHARE_OF_LARGE_OBJECTS = 0.75
_REFERENCE = re.compile(r"(.+?)(?:_(?i:id)|(?<=[a-z])I[dD])")
_COUNTER = re.compile(r"(.+?)(?:_count|Count)|(?:num|number_of|count)_(.+)")


def add_unenforced(draft: Draft, database: Database, related: Collection[tuple[int, str]]) -> None:
    """`related` holds the columns, by table oid and name, whose relations a framework checks."""
    total = 0
    for key in database.foreign_keys:
        table, target = database.by_oid(key.table_oid), database.by_oid(key.target_oid)
        if key.enforced or not table or not target or (table.oid, *key.columns) in related:
            continue
        if table in database.unlogged or target in database.unlogged or is_secret(target, key.target_columns):
            continue
        why = f"PostgreSQL does not vouch for the foreign key {key.name}: it is NOT VALID, or switched off."
        registry, column = draft.registry_of(table), table.columns[key.columns[0]]
        if registry and len(key.columns) == 1 and column.category != "A" and "." not in key.target_columns[0]:
            to = f"{database.name(target)}.{key.target_columns[0]}"
            registry.part("relations", why).set("column", column.name).set("to", to)
        elif (registry or table.is_partition) and not is_secret(table, table.key):
            draft.section("check", f"{database.name(table)}.{key.name}", why=why).set(
                "sql", _dangling(table, target, key)
            )
        else:
            continue
        total += 1
    if total:
        draft.found.append(f"{plural(total, 'foreign key')} that PostgreSQL does not enforce")
    _add_large_objects(draft, database)


def _add_large_objects(draft: Draft, database: Database) -> None:
    """No foreign key can lead to a large object, so a row's may be gone."""
    [(any_exist,)] = database.reader.rows(QUERIES["has_large_objects"])
    total = 0
    for table in database.tables:
        registry = draft.registry_of(table)
        for column in table.columns.values():
            if registry and _holds_large_objects(database, table, column, any_exist=any_exist):
                why = f"{column.name} holds large objects. For those that no row names, see PostgreSQL's vacuumlo."
                registry.part("relations", why).set("column", column.name).set("to", f"{LARGE_OBJECTS.qualified}.oid")
                total += 1
    if total:
        draft.found.append(f"{plural(total, 'column')} of large objects")


def _holds_large_objects(database: Database, table: Table, column: Column, *, any_exist: bool) -> bool:
    """A column of type oid does, unless it names tables or the like, even if all of its objects are lost.

    Some libraries keep the same number as text or bigint. There, nearly all values must be large objects.
    """
    is_oid = column.base_type == "oid"
    if not is_oid:
        is_key = column.name in table.key or database.reference(table, column.name)
        if not any_exist or is_key or not (column.category == "S" or column.base_type == "int8"):
            return False
    values = database.values(table, column.name)
    numbers = [value for value in values if re.fullmatch("[0-9]{1,10}", value) and int(value) < 2**32]
    [(objects, others)] = database.reader.rows(QUERIES["count_objects"], numbers) if numbers else [(0, 0)]
    return objects >= others if is_oid else objects > 0 and objects >= _SHARE_OF_LARGE_OBJECTS * len(values)


def suggest_unused(draft: Draft) -> None:
    """Commented out, since only a person knows whether a table is a library of files that other rows use."""
    for registry in draft.registries.values():
        if registry.table and registry.has_files:
            registry.head.set("unused", True, "report the rows that nothing in the database uses", active=False)


def _dangling(table: Table, target: Table, key: ForeignKey) -> str:
    """A relation takes one column of a registry, so any other key becomes a check in SQL."""
    columns = [table.columns[name].sql for name in key.columns]
    pairs = zip(key.target_columns, columns, strict=True)
    query = QUERIES["dangling"].format(
        unit=Rows.whole(table).unit,
        table=table.sql,
        target=target.sql,
        present=SQL(" AND ").join(SQL("{} IS NOT NULL").format(column) for column in columns),
        equal=SQL(" AND ").join(SQL("{} = {}").format(Identifier("target", name), own) for name, own in pairs),
    )
    return query.as_string()


class Guesser:
    def __init__(self, database: Database, related: Collection[tuple[int, str]]) -> None:
        """`related` holds the columns, by table oid and name, that something other than a foreign key relates."""
        self._database = database
        self._bound = {*related, *((key.table_oid, name) for key in database.foreign_keys for name in key.columns)}
        self._tables = {(table.schema, _plain(table.name)): table for table in database.tables}

    def add_guesses(self, registry: RegistryDraft, table: Table, most: int) -> int:
        """Writes at most `most` guesses, and returns how many there are."""
        guesses = list(self._guesses(table))
        for part, why, options in guesses[: max(most, 0)]:
            registry.part(part, why, active=False).options = [Option(*option) for option in options.items()]
        return len(guesses)

    def _guesses(self, table: Table) -> Iterator[tuple[str, str, dict[str, str]]]:
        for name, column in table.columns.items():
            if column.category == "A" or (table.oid, name) in self._bound or not column.readable:
                continue
            if (target := self._target(table, name)) and target != table and not is_secret(target, target.key):
                why = f"Guess: {name} has no foreign key, and its name points to {target.name}."
                yield "relations", why, {"column": name, "to": f"{self._database.name(target)}.{target.key[0]}"}
            elif column.category == "N" and (counted := self._counted(table, name)):
                why = f"Guess: by its name, {name} counts these rows. Add `where` if it counts only some."
                yield "counters", why, {"column": name, "of": counted}

    def _target(self, table: Table, column: str) -> Table | None:
        found = _REFERENCE.fullmatch(column)
        target = self._called(table.schema, found[1]) if found else None
        return target if target and len(target.key) == 1 else None

    def _counted(self, table: Table, column: str) -> str | None:
        found = _COUNTER.fullmatch(column)
        child = self._called(table.schema, found[1] or found[2]) if found else None
        if child is None or len(table.key) != 1:
            return None
        keys = (key for key in self._database.foreign_keys if (key.table_oid, key.target_oid) == (child.oid, table.oid))
        links = [key.columns[0] for key in keys] or [
            each for each in child.columns if self._target(child, each) == table
        ]
        return f"{self._database.name(child)}.{links[0]}" if links else None

    def _called(self, schema: str, noun: str) -> Table | None:
        names = _forms(_plain(noun))
        return next(
            filter(None, (self._tables.get((each, name)) for name in names for each in (schema, "public"))), None
        )


def _plain(name: str) -> str:
    return name.lower().replace("_", "")


def _forms(noun: str) -> Iterator[str]:
    yield from (noun, f"{noun}s", f"{noun}es", f"{noun.removesuffix('y')}ies", noun.removesuffix("s"))
    if noun == "person":
        yield "people"
