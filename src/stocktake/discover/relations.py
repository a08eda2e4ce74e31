"""Relations that PostgreSQL does not enforce, and guesses at relations and counters from the names of columns."""

import re
from collections.abc import Collection

from psycopg.sql import SQL, Identifier

from stocktake.core.config.blocks import Block
from stocktake.core.text import plural
from stocktake.db.inventory import LARGE_OBJECTS, ForeignKey
from stocktake.db.rows import Rows
from stocktake.db.tables import Column, Table
from stocktake.discover.database import QUERIES, Database
from stocktake.discover.draft import Draft
from stocktake.discover.unit_names import is_secret

_TablesByName = dict[tuple[str, str], Table]  # by schema, and by name without case or underscores
_MOST_GUESSES = 10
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
            section = draft.section("check", f"{database.name(table)}.{key.name}", why=why)
            section.set("sql", _dangling(table, target, key))
        else:
            continue
        total += 1
    if total:
        draft.found.append(f"{plural(total, 'foreign key')} that PostgreSQL does not enforce")
    _add_large_objects(draft, database)


def _add_large_objects(draft: Draft, database: Database) -> None:
    """No foreign key can lead to a large object, so a row's may be gone."""
    [(any_exist,)] = database.reader.rows(QUERIES["has_large_objects"])
    for table in database.tables:
        registry = draft.registry_of(table)
        for column in table.columns.values():
            if registry and _holds_large_objects(database, table, column, any_exist=any_exist):
                why = f"{column.name} holds large objects. For those that no row names, see PostgreSQL's vacuumlo."
                registry.part("relations", why).set("column", column.name).set("to", f"{LARGE_OBJECTS.qualified}.oid")
                draft.found.append(f"large objects in {table.name}.{column.name}")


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


def add_guesses(
    draft: Draft, database: Database, related: Collection[tuple[int, str]], passed_over: Collection[int]
) -> None:
    """Commented out, as they go by names alone. `related` holds the columns whose relations a framework checks."""
    bound = {*related, *((key.table_oid, name) for key in database.foreign_keys for name in key.columns)}
    tables = {(table.schema, _plain(table.name)): table for table in database.tables}
    guesses = []
    for table in database.tables:
        registry = None if table.oid in passed_over else draft.registry_of(table)
        for name, column in table.columns.items():
            is_free = column.readable and column.category != "A" and (table.oid, name) not in bound
            if registry and is_free and (guess := _guess(database, tables, table, column)):
                guesses.append((registry, guess))
    for registry, guess in guesses[:_MOST_GUESSES]:
        registry.part(guess.header[-1], guess.why, active=False).options = guess.options
    if len(guesses) > _MOST_GUESSES:
        draft.found.append(f"{len(guesses):,} likely relations and counters, of which {_MOST_GUESSES} are listed")


def _guess(database: Database, tables: _TablesByName, table: Table, column: Column) -> Block | None:
    target = _table_named(tables, table, _REFERENCE, column.name)
    if target and target != table and len(target.key) == 1 and not is_secret(target, target.key):
        why = f"Guess: {column.name} has no foreign key, and its name points to {target.name}."
        to = f"{database.name(target)}.{target.key[0]}"
        return Block(("relations",), why=why).set("column", column.name).set("to", to)
    child = _table_named(tables, table, _COUNTER, column.name)
    if child and column.category == "N" and len(table.key) == 1:
        for name in child.columns:
            key = database.reference(child, name)
            if (database.by_oid(key.target_oid) if key else _table_named(tables, child, _REFERENCE, name)) == table:
                why = f"Guess: by its name, {column.name} counts these rows. Add `where` if it counts only some."
                counted = f"{database.name(child)}.{name}"
                return Block(("counters",), why=why).set("column", column.name).set("of", counted)
    return None


def _table_named(tables: _TablesByName, beside: Table, pattern: re.Pattern[str], column: str) -> Table | None:
    """The table for the noun in a column's name, as `users` is for `user_id`."""
    if found := pattern.fullmatch(column):
        noun = _plain(found[found.lastindex or 0])
        for name in (noun, f"{noun}s", f"{noun}es", f"{noun.removesuffix('y')}ies", noun.removesuffix("s")):
            if table := tables.get((beside.schema, name)) or tables.get(("public", name)):
                return table
    return None


def _plain(name: str) -> str:
    return name.lower().replace("_", "")
