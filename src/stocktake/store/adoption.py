"""The additive changes that let Stocktake share a site's issue table, outbox and event types."""

import zlib
from collections.abc import Iterator, Mapping
from typing import Any

from psycopg.sql import SQL, Composable, Identifier, Literal

from stocktake.conditions import CONDITIONS, ISSUE_SOURCE
from stocktake.db.inventory import Inventory
from stocktake.db.queries import Queries
from stocktake.errors import ConfigError
from stocktake.event_types import EVENT_TYPES, OUTBOX_MARKER, OWN_EVENT_TYPES
from stocktake.store.session import Transaction
from stocktake.store.shared_tables import OWN_TABLES, SHORTEST_KEY_COLUMN, VALUES_OPTIONS, SharedTable, escaped
from stocktake.store.steps import Step

QUERIES = Queries(__file__)

_ISSUE_TEXTS = (
    *("title", "issue_type", "severity", "status", "entity_type", "entity_code", "source"),
    *("issue_class", "sub_class", "coalesce_key", "violation_hash"),
)
WRITTEN_COLUMNS: Mapping[str, Mapping[str, str]] = {
    "issues": {
        **dict.fromkeys(_ISSUE_TEXTS, "text"),
        "evidence_snapshot": "jsonb",
        **dict.fromkeys(("occurrence_count", "reopen_count"), "integer"),
        **dict.fromkeys(("first_seen_at", "last_seen_at"), "timestamptz"),
    },
    "outbox": {"event_type": "text", "payload": "jsonb", OUTBOX_MARKER: "text"},
    "event_types": {"event_type": "text"},
}
# Titles, codes and keys are shortened to fit. These values would lose their meaning.
_NEEDED_LENGTHS = {
    "issue_type": max(len(condition.issue_type) for condition in CONDITIONS.values()),
    "sub_class": max(map(len, CONDITIONS)),
    "issue_class": len("render_fault"),
    "source": len(ISSUE_SOURCE),
    "coalesce_key": SHORTEST_KEY_COLUMN,
    "event_type": max(map(len, EVENT_TYPES)),
    **dict.fromkeys(("severity", "status", "entity_type"), len("critical")),
}


def steps(transaction: Transaction, inventory: Inventory) -> list[Step]:
    """Looks, and changes nothing. Raises where a table cannot take Stocktake's rows."""
    settings = transaction.config.store
    adopted = {role: SharedTable.of(role, settings, inventory) for role in OWN_TABLES if getattr(settings, role)}
    if problems := [problem for shared in adopted.values() for problem in _problems(shared)]:
        raise ConfigError(" ".join(problems))
    own_types = f"{settings.schema_name}.{OWN_TABLES['event_types']}"
    types = (
        SharedTable.of("event_types", settings, inventory)
        if inventory.exists(settings.event_types or own_types)
        else None
    )
    registered = _registered(transaction, types)
    found = [step for shared in adopted.values() for step in _add_columns(shared)]
    found += _register(transaction, types, [name for name in EVENT_TYPES if name not in registered])
    if outbox := adopted.get("outbox"):
        sites_types = registered if settings.event_types else _emitted_by_the_site(transaction, outbox)
        found += _guard_outbox(
            transaction, outbox, types, [name for name in OWN_EVENT_TYPES if name not in sites_types]
        )
    if issues := adopted.get("issues"):
        found += _index_issues(transaction, issues)
    return found


def _problems(shared: SharedTable) -> Iterator[str]:
    table, written, option = shared.table, WRITTEN_COLUMNS[shared.role], f"store.{VALUES_OPTIONS[shared.role]}"
    if table.kind != "r" and (shared.role == "issues" or table.kind != "p"):
        yield f"store.{shared.role}: {table.qualified} is not an ordinary table."
    if shared.role == "issues" and "id" not in table.columns:
        yield f"store.issues: {table.qualified} has no id column."
    for name in shared.site_values:
        table.column(name, option)
        if name in written:
            yield f"{option}: Stocktake writes '{name}' itself."
    supplied = {*written, *shared.site_values, *(["description"] if shared.role == "event_types" else [])}
    for column in table.columns.values():
        if column.not_null and not column.has_default and column.name not in supplied:
            yield (
                f"{table.qualified} requires a value for its column '{column.name}'. "
                f"Give it as SQL in {option}, such as {{ {column.name} = \"'some text'\" }}."
            )
        needed = _NEEDED_LENGTHS.get(column.name, 0) if column.name in written else 0
        if column.max_length is not None and column.max_length < needed:
            yield f"{table.qualified}.{column.name} holds {column.max_length} characters, and needs {needed}. Widen it."


def _step(description: str, query: str, *, concurrent: bool = False, **fragments: object) -> Step:
    return Step(description, f"{QUERIES[query].format(**fragments).as_string()};", True, concurrent)


def _add_columns(shared: SharedTable) -> Iterator[Step]:
    table = shared.table
    missing = {name: kind for name, kind in WRITTEN_COLUMNS[shared.role].items() if name not in table.columns}
    if missing:
        clauses = (SQL("ADD COLUMN {} {}").format(Identifier(name), SQL(kind)) for name, kind in missing.items())
        description = f"Add {', '.join(missing)} to {table.qualified}"
        yield _step(description, "alter", table=table.sql, clauses=SQL(", ").join(clauses))


def _registered(transaction: Transaction, types: SharedTable | None) -> set[str]:
    if types is None or "event_type" not in types.table.columns:
        return set()
    rows = transaction.rows(QUERIES["types_in"], {"types": list(EVENT_TYPES)}, table=escaped(types.table.sql))
    return {row["event_type"] for row in rows}


def _emitted_by_the_site(transaction: Transaction, outbox: SharedTable) -> set[str]:
    """A site without a type registry shows its types only in its outbox, which is read once, on adoption."""
    return set() if OUTBOX_MARKER in outbox.table.columns else _registered(transaction, outbox)


def _register(transaction: Transaction, types: SharedTable | None, missing: list[str]) -> Iterator[Step]:
    if not missing:
        return
    statements = []
    for name in missing:
        if types is None:
            schema = Identifier(transaction.config.store.schema_name)
            statements.append(QUERIES["register"].format(schema=schema, name=name, text=EVENT_TYPES[name]).as_string())
            continue
        values: dict[str, Composable] = {"event_type": Literal(name)}
        if "description" in types.table.columns:
            values["description"] = Literal(types.clipped("description", EVENT_TYPES[name]))
        statements.append(types.insert(values).as_string().replace("%%", "%"))
    adopted = transaction.config.store.event_types is not None
    yield Step(f"Register the event types {', '.join(missing)}", ";\n".join(statements) + ";", adopted)


def _guard_outbox(
    transaction: Transaction, outbox: SharedTable, types: SharedTable | None, ours_alone: list[str]
) -> Iterator[Step]:
    table = outbox.table
    constraints = transaction.rows(QUERIES["constraints"], {"table": table.oid})
    names = {constraint["name"] for constraint in constraints}
    parts: dict[str, Any] = {"table": table.sql, "marker": Identifier(OUTBOX_MARKER)}
    if "stocktake_signal_not_data" not in names:
        description = f"Let Stocktake's rows in {table.qualified} hold only a reference"
        yield _step(description, "signal_not_data", **parts, types=ours_alone)
    guarded = types and any(c["target"] == types.table.oid and c["columns"] == ["event_type"] for c in constraints)
    if not guarded and "stocktake_register_before_emit" not in names:
        description = f"Let Stocktake's rows in {table.qualified} have only registered types"
        if table.kind == "r" and (types is None or _can_be_referred_to(transaction, types)):
            own = Identifier(transaction.config.store.schema_name, OWN_TABLES["event_types"])
            yield _step(description, "register_before_emit", **parts, types=types.table.sql if types else own)
        else:
            yield _step(description, "known_types_only", **parts, types=list(EVENT_TYPES))


def _can_be_referred_to(transaction: Transaction, types: SharedTable) -> bool:
    column = types.table.columns.get("event_type")
    constraints = transaction.rows(QUERIES["constraints"], {"table": types.table.oid})
    unique = any(constraint["is_unique"] and constraint["columns"] == ["event_type"] for constraint in constraints)
    return unique and column is not None and column.base_type in ("text", "varchar")


def _index_issues(transaction: Transaction, issues: SharedTable) -> Iterator[Step]:
    table = issues.table
    name = f"stocktake_one_issue_per_key_{zlib.crc32(table.name.encode()):08x}"
    valid = transaction.value(QUERIES["index_is_valid"], {"table": table.oid, "name": name})
    if valid:
        return
    if {"source", "coalesce_key"} <= table.columns.keys():
        repeated = transaction.value(QUERIES["repeated_key"], {"source": ISSUE_SOURCE}, table=escaped(table.sql))
        if repeated is not None:
            raise ConfigError(
                f"{table.qualified} has several rows with the source '{ISSUE_SOURCE}' and the key '{repeated}'. "
                "Stocktake keeps one for each key; give the others another source."
            )
    if valid is not None:
        index = Identifier(table.schema, name)
        yield _step(f"Drop {name}, whose build was interrupted", "drop_index", concurrent=True, index=index)
    description = f"Allow one Stocktake issue for each key in {table.qualified}"
    yield _step(description, "index", concurrent=True, index=Identifier(name), table=table.sql, source=ISSUE_SOURCE)
