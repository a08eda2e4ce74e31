"""A site's own `birth_registry`, and which registries it applies to."""

from psycopg.sql import SQL

from stocktake.config.settings import TABLE_PREFIX
from stocktake.db.tables import Table
from stocktake.discover.database import Database
from stocktake.discover.draft import Draft, RegistryDraft
from stocktake.discover.unit_names import is_secret
from stocktake.frameworks.merge import needs_births

_CODE_COLUMNS = ("entity_code", "code")
_COLLECTION_COLUMNS = ("collection_name", "collection", "table_name")
_ROW_COLUMNS = ("code", "entity_code", None)  # None is the key
_TRIED_PER_TABLE = 20

Births = dict[str, str | None]  # the collection that each code was born in


def birth_table(database: Database) -> Table | None:
    return next(filter(None, (database.named("birth_registry", code) for code in _CODE_COLUMNS)), None)


def add_births(draft: Draft, database: Database, table: Table) -> None:
    code = next(name for name in _CODE_COLUMNS if name in table.columns)
    collection = next((name for name in _COLLECTION_COLUMNS if name in table.columns), None)
    registries = [each for each in draft.registries.values() if each.table and each.table != table]
    subjects = [each for each in registries if not each.extra]
    tried = {column: {each.code: _codes(database, each, column) for each in subjects} for column in _ROW_COLUMNS}
    values = {value for by_registry in tried.values() for codes in by_registry.values() for value in codes}
    answer = _look_up(database, table, code, collection, sorted(values))
    births = answer or {}
    born = {column: {name: births.keys() & codes for name, codes in tried[column].items()} for column in _ROW_COLUMNS}
    column = max(_ROW_COLUMNS, key=lambda name: (sum(map(len, born[name].values())), any(tried[name].values())))
    # A table that is closed or slow proves nothing, and `check` will say which. One without our codes is not ours.
    active = answer != {} or not values or not database.values(table, code)
    why = "Every row needs a birth record here." if active else "Guess: no sampled row has a birth record here."
    section = draft.section("births", why=why, active=active).set("table", database.name(table)).set("code", code)
    homes = [(births[value], draft.registries[name].table) for name in born[column] for value in born[column][name]]
    at_home = sum(home in (of.name, of.qualified, TABLE_PREFIX + of.name) for home, of in homes if of)
    section.set("collection", collection, "the table that a code was born in", active=2 * at_home >= len(homes))
    section.set("column", column, "where a registry's rows hold their code")
    if active:
        draft.found.append(f"birth records in {database.name(table)}")
        for registry in registries:
            _exempt(
                registry,
                column,
                has_births=bool(born[column].get(registry.code)),
                has_catalog=draft.is_active("catalog"),
            )


def _codes(database: Database, registry: RegistryDraft, column: str | None) -> list[str]:
    table = registry.table
    name = column or (table.key[0] if table and len(table.key) == 1 else "")
    return database.values(table, name)[:_TRIED_PER_TABLE] if table and name in table.columns else []


def _look_up(database: Database, table: Table, code: str, collection: str | None, values: list[str]) -> Births | None:
    """Which of `values` have a birth record; None if the table did not answer in time."""
    column = SQL("{}::text").format(table.columns[code].sql)
    home = SQL("{}::text").format(table.columns[collection].sql) if collection else SQL("NULL")
    among = SQL("{} = ANY ({}::text[])").format(column, values)
    rows = database.search(table, [column, home], among, most=len(values))
    return None if rows is None else dict(rows)


def _exempt(registry: RegistryDraft, column: str | None, *, has_births: bool, has_catalog: bool) -> None:
    """Sets `births` where it differs from what a run would assume."""
    table = registry.table
    assert table
    has_codes = bool(column in table.columns if column else table.key)
    is_a_frameworks = registry.implied and not registry.catalogued
    assumed = needs_births(table, column, has_catalog=has_catalog) if is_a_frameworks else True
    if registry.extra:
        applies, why = False, "the table's first registry checks them"
    elif not registry.catalogued and is_secret(table, table.key):
        applies, why = False, "its key may be a secret, which a report would show"
    elif not has_codes:
        applies, why = False, f"it has no column '{column}'" if column else "it has no key"
    else:
        applies, why = (
            registry.catalogued or has_births,
            f"{'a' if has_births else 'no'} sampled row has a birth record",
        )
    if applies != assumed:
        registry.head.set("births", applies, why)
