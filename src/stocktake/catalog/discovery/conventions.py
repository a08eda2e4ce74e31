"""What `init` learns of a site's habits: the functions that refresh its catalog, its guards, and what its rows hold."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from psycopg.sql import SQL, Identifier

from stocktake.catalog.table import STORED_COUNTS
from stocktake.core.config.blocks import Block
from stocktake.db.queries import Queries, sql_literal
from stocktake.db.tables import Column, Table, looks_secret
from stocktake.discover.database import Database
from stocktake.discover.draft import Draft

QUERIES = Queries(__file__)
_SAMPLE_ROWS = 500
_USUAL_SHARE = 0.95

_REFRESHES = re.compile(r"refresh|recount|recalc|recompute", re.IGNORECASE)
_REMOVES = re.compile(r"\b(DELETE\s+FROM|TRUNCATE|DROP)\s", re.IGNORECASE)
_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)
_READS_A_SETTING = re.compile(r"current_setting\s*\(\s*'(\w+\.[\w.]+)'(?P<rest>.{0,120}?)(?:\bTHEN\b|;|$)", re.I | re.S)
_COMPARED_WITH = re.compile(r"(?:=|<>|DISTINCT\s+FROM|\bIN\s*\()\s*'([^']+)'", re.IGNORECASE)
_TABLE_NAME_AND_ID = re.compile(r"(?:TG_TABLE_NAME|TG_RELNAME)(?:::text)?\s*\|\|\s*'([^'{}]+)'\s*\|\|", re.IGNORECASE)


def add_cleanup(draft: Draft, database: Database, catalog: Table) -> None:
    """The `[cleanup]` section. Its functions run only in a plan that a person has approved."""
    calls = _functions(database, catalog)
    guarded = [table.oid for table in (catalog, database.named("birth_registry")) if table]
    settings = _guard_settings([text for (text,) in database.reader.rows(QUERIES["triggers_on"], guarded)])
    if not calls and not settings:
        return
    section = draft.section("cleanup", why="What an approved plan does besides its own writes.")
    if calls:
        written = {action: names[0] if len(names) == 1 else names for action, names in calls.items()}
        section.set("call", written, "The site's own functions, which run at the start of each such plan.")
    if settings:
        why = "A trigger guards the site's tables, and this seems to open it. Whether plans may is for you to decide."
        section.set("settings", settings, why, active=False)
        draft.attention.append(
            f"A trigger asks for {', '.join(settings)}. To let an approved plan write past it, switch on "
            "cleanup.settings. `check` and `scan` work without it."
        )


def _functions(database: Database, catalog: Table) -> dict[str, list[str]]:
    """By action. A function that removes anything is never named, whatever it is called."""
    table = re.escape(catalog.name)
    updates_a_count = re.compile(rf"\bUPDATE\s+(\S+\.)?\"?{table}\b[^;]*\b({'|'.join(STORED_COUNTS)})\b", re.IGNORECASE)
    calls: dict[str, list[str]] = {}
    for name, definition in database.reader.rows(QUERIES["callable_routines"], database.stores):
        text = _COMMENT.sub(" ", definition)
        if _REMOVES.search(text):
            continue
        says_it_refreshes = _REFRESHES.search(name) and re.search(table, text)
        counts_and_stores = updates_a_count.search(text) and re.search(r"\bcount\s*\(", text, re.IGNORECASE)
        if "onboard" in name.lower():
            if re.search(r"birth|catalog|registry|collection", text, re.IGNORECASE):  # and not a customer's onboarding
                calls.setdefault("onboard", []).append(name)
        elif says_it_refreshes or counts_and_stores:
            calls.setdefault("recount", []).append(name)
    return dict(sorted(calls.items(), reverse=True))


def _guard_settings(triggers: Sequence[str]) -> dict[str, str]:
    """The settings that a trigger tests before it raises an error, each with the value that it looks for."""
    settings: dict[str, str] = {}
    for trigger in triggers:
        text = _COMMENT.sub(" ", trigger)
        if not re.search(r"\bRAISE\b|\bRETURN\s+(OLD|NULL)\b", text, re.IGNORECASE):
            continue
        for found in _READS_A_SETTING.finditer(text):
            compared = _COMPARED_WITH.search(found["rest"])
            settings.setdefault(found[1], compared[1] if compared else "true")
    return settings


def synthetic_codes_of_triggers(database: Database, births: Table) -> list[str]:
    """The templates by which trigger functions that write to the birth table seem to make up codes."""
    templates = []
    for (text,) in database.reader.rows(QUERIES["trigger_functions_naming"], births.name):
        templates += [f"{{table}}{separator}{{id}}" for separator in _TABLE_NAME_AND_ID.findall(text)]
    return templates


def constant_default(database: Database, table: Table, column: str) -> str | None:
    """A column's default, if that is a piece of text, a flag or a number."""
    for (expression,) in database.reader.rows(QUERIES["column_default"], table.oid, column):
        if found := re.fullmatch(r"'([^']+)'::[^(]+|(true|false|\d+)", expression):
            return found[1] or found[2]
    return None


def sample_of(database: Database, table: Table) -> list[dict[str, str | None]]:
    """Some rows, as text, without the columns that may hold secrets."""
    names = [name for name, column in table.columns.items() if column.readable and not looks_secret(name)]
    texts = [SQL("left({}::text, 200)").format(Identifier(name)) for name in names]
    rows, _ = database.mixed_rows(table, texts, _SAMPLE_ROWS) if names else ([], 0)
    return [dict(zip(names, row, strict=True)) for row in rows]


def add_values(
    draft: Draft,
    database: Database,
    section: Block,
    table: Table,
    sample: Sequence[dict[str, str | None]],
    written: Collection[str | None],
    passed_over: Collection[str] = (),
) -> None:
    """A section's `values`: for each column that Stocktake does not fill, what nearly all sampled rows hold there."""
    values, lacking = {}, []
    written = [name for name in written if name in table.columns]
    for name, column in table.columns.items():
        if name in written or name in passed_over or column.has_default:
            continue
        # A nullable reference is rightly empty in a new row, and a guess could break its constraint.
        may_stay_empty = not column.not_null and database.reference(table, name)
        if not may_stay_empty and (expression := _usual_value(database, column, sample, written)):
            values[name] = expression
        elif column.not_null:
            lacking.append(name)
    section.set("values", values or None, "for the rows that a plan adds, as the site's own have them")
    if lacking:
        draft.attention.append(
            f"{table.name} requires {', '.join(lacking)}. Before a plan adds a row there, give the SQL for each in "
            f"{section.header[0]}.values. `check` and `scan` work without it."
        )


def _usual_value(
    database: Database, column: Column, sample: Sequence[dict[str, str | None]], written: Collection[str | None]
) -> str | None:
    if column.category == "D" and column.not_null:
        return "now()"
    if column.base_type == "uuid" and column.not_null and column.name == "id":
        return "gen_random_uuid()"
    # A flag or a number says something about one row, such as that it is certified, so it is copied only if it must be.
    if not sample or not (column.category in "SE" or column.not_null):
        return None
    enough = max(_USUAL_SHARE * len(sample), 1 if column.not_null else 2)
    for other in filter(None, written):
        equal = [row for row in sample if row.get(column.name) and row.get(column.name) == row.get(other)]
        if column.category == "S" and len(equal) >= enough and len({row[other] for row in equal}) > 1:
            return database.quoted(other)
    if "registry_collection" in written and _names_each_row(column, sample):
        return "registry_collection"
    [(value, times)] = Counter(row.get(column.name) for row in sample).most_common(1)
    if value and times >= enough and re.fullmatch(r"[\w .:-]{1,40}", value):
        return sql_literal(value)
    return None


def _names_each_row(column: Column, sample: Sequence[dict[str, str | None]]) -> bool:
    """Whether each catalog row has a word of its own there, as in entity_type. The table's name is such a word."""
    if column.category != "S" or column.name.endswith("column"):
        return False
    words = {row.get(column.name) or "" for row in sample}
    return len(words) == len(sample) >= 3 and all(re.fullmatch(r"[a-z][a-z0-9_]*", word) for word in words)
