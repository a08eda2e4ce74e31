"""The issue table, outbox and event types of a site's own, which the `[store]` section can adopt."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from psycopg.sql import SQL, Identifier, Literal

from stocktake.catalog.discovery.conventions import constant_default
from stocktake.core.conditions import SEVERITIES
from stocktake.core.config.blocks import Block
from stocktake.core.config.settings import VALUES_OPTIONS
from stocktake.core.errors import Unreadable
from stocktake.db.queries import Queries, sql_literal
from stocktake.db.tables import Column, Table
from stocktake.discover.database import Database
from stocktake.discover.draft import Draft

QUERIES = Queries(__file__)
WrittenColumns = Mapping[str, Collection[str]]  # by role, the columns that the store fills itself

_TYPE_COLUMNS = ("event_type", "type")
# A reference is two columns with one stem, such as `subject_table` and `subject_ref`.
_NAMES_A_TABLE = re.compile(r"(.+?)_?(table|table_name|collection|type|kind)")
_NAMES_A_ROW = re.compile(r"(.+?)_?(ref|id|key|pk)")
_TEXT = r"'((?:[^']|'')*)'"
_COMPARED_WITH = re.compile(rf" = (ANY \(+ARRAY\[.*?\]|(?P<array_literal>ANY \(+{_TEXT})|\(*{_TEXT})")
_SECRET = re.compile(r"secret|token|passw|key|signature|credential|auth", re.IGNORECASE)


def adopt_tables(draft: Draft, section: Block, database: Database, written: WrittenColumns) -> list[str]:
    """Returns their qualified names. `database` is the store's."""
    adopted = _adoptable(database)
    for role, table in adopted.items():
        section.set(role, table.qualified)
    if issues := adopted.get("issues"):
        _add_severities(draft, section, database, issues)
    filled = {role: {*written[role]} for role in adopted}
    known: dict[str, dict[str, str]] = {role: {} for role in adopted}
    if outbox := adopted.get("outbox"):
        columns = _outbox_columns(database, outbox)
        section.set("outbox_columns", columns or None)
        filled["outbox"].update(columns.values())
        if types := adopted.get("event_types"):
            from_the_type = _taken_from_the_type(outbox, types)
            filled["outbox"].update(from_the_type)
            filled["event_types"].update(("description", _type_column(types) or ""))
            known["event_types"] = _values_of_issue_opened(database, types, filled["event_types"], from_the_type)
    for role, table in adopted.items():
        _add_values(draft, section, database, role, table, filled[role], known[role])
    if adopted:
        section.why = "The site's own tables take Stocktake's issues and events, once `stocktake migrate` has run."
        draft.found.append(f"tables to adopt: {', '.join(table.name for table in adopted.values())}")
        draft.adopts = True
    return [table.qualified for table in adopted.values()]


def _adoptable(database: Database) -> dict[str, Table]:
    """By role. Many applications have an outbox whose consumers know no issues, so its name alone is not enough."""
    issues, outbox = database.named("system_issues", "id", "issue_type"), database.named("event_outbox")
    if issues and not outbox:
        outboxes = [table for table in database.tables if "outbox" in table.name.lower() and _type_column(table)]
        outbox = outboxes[0] if len(outboxes) == 1 else None
    adopted = {"issues": issues} if issues else {}
    if outbox and (type_column := _type_column(outbox)):
        adopted["outbox"] = outbox
        types = database.named("event_type_registry")
        if types and _type_column(types) in ("event_type", type_column):
            adopted["event_types"] = types
    return adopted


def _type_column(table: Table) -> str | None:
    return next((name for name in _TYPE_COLUMNS if name in table.columns), None)


def _required(table: Table) -> list[Column]:
    """The columns that an INSERT must fill. The store makes a UUID for a key itself."""
    columns = [column for column in table.columns.values() if column.not_null and not column.has_default]
    return [column for column in columns if not (column.base_type == "uuid" and column.name in table.key)]


def _add_severities(draft: Draft, section: Block, database: Database, issues: Table) -> None:
    allowed = _allowed_values(database, issues, "severity")
    if not allowed:
        return
    words = {ours: theirs for ours, theirs in site_severities(allowed).items() if ours != theirs}
    section.set("severities", words or None, f"{issues.name} takes {', '.join(allowed)}.")
    if not any(map(_our_severity, allowed)):
        draft.attention.append("Check store.severities: it takes the site's words to be listed from mild to grave.")


def _allowed_values(database: Database, table: Table, name: str) -> list[str]:
    """What an enum, a CHECK or a foreign key lets a column hold, in the order in which it lists them."""
    if labels := database.reader.rows(QUERIES["enum_labels"], table.oid, name):
        return [label for (label,) in labels]
    for (definition,) in database.reader.rows(QUERIES["checks_of_a_column"], table.oid, name):
        if listed := values_listed_by(definition):
            return listed
    key = database.reference(table, name)
    if key and (target := database.by_oid(key.target_oid)):
        return database.values(target, key.target_columns[0])
    return []


def values_listed_by(check: str) -> list[str]:
    """The texts that a CHECK compares with by `=`. PostgreSQL shows `IN (…)` as `= ANY (ARRAY[…])`."""
    values = []
    for found in _COMPARED_WITH.finditer(check):
        texts = [text.replace("''", "'") for text in re.findall(_TEXT, found[0])]
        if found["array_literal"]:
            texts = [text.strip('"') for text in texts[0].strip("{}").split(",")]
        values += texts
    return values


def _our_severity(word: str) -> str | None:
    """The severity that a word such as `WARN` or `informational` stands for."""
    return next((ours for ours in SEVERITIES if word.lower()[:4] == ours[:4]), None)


def site_severities(allowed: Sequence[str]) -> dict[str, str]:
    """For each of our severities, the site's word that is like it, or else stands as high on the site's scale."""
    scale = max((list(allowed), list(reversed(allowed))), key=_how_well_it_rises)
    if all(map(_our_severity, scale)):
        scale.sort(key=lambda word: SEVERITIES.index(_our_severity(word)))
    alike = {_our_severity(word): place for place, word in enumerate(scale)}
    words: dict[str, str] = {}
    for rank, ours in enumerate(SEVERITIES):
        lowest = max((alike[milder] for milder in SEVERITIES[:rank] if milder in alike), default=0)
        highest = min((alike[graver] for graver in SEVERITIES[rank:] if graver in alike), default=len(scale) - 1)
        # Rounding up errs on the side of being noticed.
        place = math.ceil(rank * (len(scale) - 1) / (len(SEVERITIES) - 1))
        words[ours] = scale[alike.get(ours, min(max(place, lowest), highest))]
    return words


def _how_well_it_rises(scale: list[str]) -> float:
    """Above zero if words like our grave ones come late in the list, and words like our mild ones early."""
    score = 0.0
    for place, word in enumerate(scale):
        if ours := _our_severity(word):
            score += (place - (len(scale) - 1) / 2) * (SEVERITIES.index(ours) - (len(SEVERITIES) - 1) / 2)
    return score


def _outbox_columns(database: Database, outbox: Table) -> dict[str, str]:
    """The columns for an event's type and its reference, where they are not `event_type` and `payload`."""
    type_column = _type_column(outbox)
    columns = {"event_type": type_column} if type_column and type_column != "event_type" else {}
    free = [column for name, column in outbox.columns.items() if name != type_column and (name,) != outbox.key]
    row_columns = {found[1]: column for column in free if (found := _NAMES_A_ROW.fullmatch(column.name.lower()))}
    table_names = {name for table in database.tables for name in (table.name, table.qualified)}
    signs = {}
    for column in free:
        found = _NAMES_A_TABLE.fullmatch(column.name.lower())
        if found and column.category == "S" and found[1] in row_columns:
            # An outbox may also have a pair such as `actor_type` and `actor_id`, so the likeliest is chosen.
            holds_tables = not table_names.isdisjoint(database.values(outbox, column.name))
            pair = (column.name, row_columns[found[1]].name)
            signs[pair] = (holds_tables, found[2].startswith("table"), column in _required(outbox))
    likeliest = max(signs, key=lambda pair: signs[pair], default=None)
    if likeliest and any(signs[likeliest]):
        columns["ref_table"], columns["ref_id"] = likeliest
    return columns


def _taken_from_the_type(outbox: Table, types: Table) -> list[str]:
    """The columns that the store copies from an event's type. A time is the event's own, so it gets `now()` here."""
    own_key = () if _type_column(outbox) in outbox.key else outbox.key
    shared = [column for column in _required(outbox) if column.name in types.columns and column.name not in own_key]
    return [column.name for column in shared if column.category != "D"]


def _values_of_issue_opened(
    database: Database, types: Table, filled: Collection[str], for_events: Collection[str]
) -> dict[str, str]:
    """SQL for a new event type, from the site's own type for an opened issue. Events take the columns `for_events`."""
    unique = {columns[0] for columns in database.unique_columns(types) if len(columns) == 1}
    readable = [column for column in types.columns.values() if column.readable]
    names = [
        column.name
        for column in readable
        if column.name not in {*filled, *unique} and column.category != "D" and not _SECRET.search(column.name)
    ]
    flags = [column.name for column in readable if column.category == "B"]
    is_opened = SQL("{}::text = 'issue_opened'").format(Identifier(_type_column(types) or ""))
    selected = [SQL("{}::text").format(Identifier(name)) for name in (*names, *flags)]
    rows = []
    with suppress(Unreadable):  # the values are then left to a person
        rows = list(database.scan(types, selected, is_opened, most=10, seconds=5)) if names else []
    if not rows:
        return {}
    # Of several domains that have the type, one may have switched it off.
    row = max(rows, key=lambda row: row[len(names) :].count("true"))
    needed = {*for_events, *(column.name for column in _required(types))}
    values = {}
    for name, value in zip(names, row, strict=False):
        if value is not None and _is_worth_copying(database, types, name, value, is_needed=name in needed):
            values[name] = sql_literal(value)
    return values


def _is_worth_copying(database: Database, types: Table, name: str, value: str, *, is_needed: bool) -> bool:
    """A flag such as `active` may have to differ from its default. A sentence describes only the type that has it."""
    if is_needed:
        return True
    if not re.fullmatch(r"[\w.:-]+", value):
        return False
    if not types.columns[name].has_default:
        return True
    return constant_default(database, types, name) not in (None, value)


def _add_values(
    draft: Draft,
    section: Block,
    database: Database,
    role: str,
    table: Table,
    filled: Collection[str],
    known: Mapping[str, str],
) -> None:
    """Write SQL for the required columns that are not `filled`. It is switched off while any has none."""
    unknown = [column for column in _required(table) if column.name not in filled and column.name not in known]
    guessed = {column.name: _likely_value(database, table, column) for column in unknown}
    option, values = VALUES_OPTIONS[role], {**known, **guessed}
    if missing := ", ".join(name for name, sql in guessed.items() if not sql):
        section.set(option, values, f"Write the SQL for {missing}, and switch this on.", active=False)
        draft.attention.append(
            f"Before `stocktake migrate`, complete store.{option}: {table.name} requires {missing}. "
            "`check` works without it."
        )
    elif guessed:
        section.set(option, values, f"Like the rows that {table.name} has.")
    elif values:
        section.set(option, values, "Like the site's issue_opened.")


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
