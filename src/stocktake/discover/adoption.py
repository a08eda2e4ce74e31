"""The `[store]` section: where the store lies, and the tables of the site's own that it can adopt."""

import re
from collections.abc import Collection, Mapping

from psycopg.sql import SQL, Literal

from stocktake.db.queries import Queries
from stocktake.db.tables import Column, Table
from stocktake.discover.database import DEFAULT_STORE, Database
from stocktake.discover.draft import Draft
from stocktake.discover.toml_text import Block

QUERIES = Queries(__file__)
WrittenColumns = Mapping[str, Collection[str]]  # by role, the columns that the store fills itself

# For each role: the table's name, the columns that show it to be such a table, and the option for required values.
_ADOPTABLE = {
    "issues": ("system_issues", ("id", "issue_type"), "issue_values"),
    "outbox": ("event_outbox", ("event_type",), "outbox_values"),
    "event_types": ("event_type_registry", ("event_type",), "event_type_values"),
}
_SECRET = re.compile(r"secret|token|passw|key|signature|credential|auth", re.IGNORECASE)


def add_store(draft: Draft, database: Database, written: WrittenColumns) -> list[str]:
    """Returns the qualified names of the adopted tables."""
    section = Block(("store",), why="Where issues and events are kept.").set("schema", _schema(database))
    adopted: dict[str, Table] = {}
    for role, (name, columns, _) in _ADOPTABLE.items():
        table = database.named(name, *columns)
        if table and (role != "event_types" or "outbox" in adopted):
            adopted[role] = table
            section.set(role, table.qualified)
    for role, table in adopted.items():
        _required_values(draft, section, database, role, table, written[role])
    if adopted:
        section.why = "The site's own tables take Stocktake's issues and events, once `stocktake migrate` has run."
        draft.found.append(f"tables to adopt: {', '.join(table.name for table in adopted.values())}")
        draft.adopts = True
    if section.options:
        draft.sections.append(section)
    return [table.qualified for table in adopted.values()]


def _schema(database: Database) -> str | None:
    if database.stores:
        return database.stores[0] if database.stores[0] != DEFAULT_STORE else None
    is_taken = any(table.schema == DEFAULT_STORE for table in database.tables)
    return f"{DEFAULT_STORE}_store" if is_taken else None


def _required_values(
    draft: Draft, section: Block, database: Database, role: str, table: Table, written: Collection[str]
) -> None:
    """What belongs in these columns is the site's to say, so even a good guess stays commented out."""
    required = [
        column
        for name, column in table.columns.items()
        if column.not_null and not column.has_default and name not in written
        if not (column.base_type == "uuid" and name in table.key) and (role, name) != ("event_types", "description")
    ]
    if not required:
        return
    option, names = _ADOPTABLE[role][2], ", ".join(column.name for column in required)
    values = {column.name: _likely_value(database, table, column) for column in required}
    advice = "This SQL is a guess from its rows: correct it" if any(values.values()) else "Write the SQL for each"
    why = f"{table.name} requires {names}. {advice}, and switch it on."
    section.set(option, values, why, active=False)
    draft.attention.append(
        f"Before `stocktake migrate`, confirm store.{option}: {table.name} requires {names}. `check` works without it."
    )


def _likely_value(database: Database, table: Table, column: Column) -> str:
    """SQL like that which filled the existing rows. Empty text, which does not load, where nothing suggests any."""
    if column.category == "D":
        return "now()"
    values = [] if _SECRET.search(column.name) else database.values(table, column.name)
    prefixes = {found[1] if (found := re.fullmatch(r"([A-Za-z_-]+)\d+", value)) else None for value in values}
    if len(prefixes) == 1 and (prefix := prefixes.pop()):
        words = {word.removesuffix("s") for word in table.name.split("_")}
        for sequence, name in database.reader.rows(QUERIES["free_sequences"], table.oid):
            if column.name in name and words.intersection(word.removesuffix("s") for word in name.split("_")):
                return SQL("{} || nextval({})").format(prefix, sequence).as_string()
    if len(values) == 1 and re.fullmatch(r"[\w .-]{1,20}", values[0]):
        return Literal(values[0]).as_string()
    return "gen_random_uuid()" if column.base_type == "uuid" and len(values) > 1 else ""
