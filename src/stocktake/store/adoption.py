"""The additive changes that let Stocktake share a site's issue table, outbox and event types."""

import json
import zlib
from collections.abc import Iterator

from psycopg.sql import SQL, Composable, Identifier, Literal

from stocktake.core.conditions import CONDITIONS, EVENT_TYPES, ISSUE_SOURCE, OUTBOX_MARKER, OWN_EVENT_TYPES, SEVERITIES
from stocktake.core.config.settings import VALUES_OPTIONS
from stocktake.core.errors import ConfigError
from stocktake.db.inventory import Inventory
from stocktake.db.queries import Queries
from stocktake.store.session import Transaction
from stocktake.store.shared_rows import NO_FIGURES
from stocktake.store.shared_tables import OWN_TABLES, SHORTEST_KEY_COLUMN, SharedTable, escaped
from stocktake.store.versions import Step

QUERIES = Queries(__file__)

# Titles, codes and keys are shortened to fit. These values would lose their meaning.
_NEEDED_LENGTHS = {
    "issue_type": max(len(condition.issue_type) for condition in CONDITIONS.values()),
    "sub_class": max(map(len, CONDITIONS)),
    "issue_class": len("render_fault"),
    "source": len(ISSUE_SOURCE),
    "coalesce_key": SHORTEST_KEY_COLUMN,
    "violation_hash": 16,
    **dict.fromkeys(("status", "entity_type"), len("resolved")),
}
_SIGNAL_NOT_DATA = "stocktake_signal_not_data"


def steps(transaction: Transaction, inventory: Inventory) -> list[Step]:
    """Looks, and changes nothing. Raises where a table cannot take Stocktake's rows."""
    settings = transaction.config.store
    adopted = {role: SharedTable.of(role, settings, inventory) for role in OWN_TABLES if getattr(settings, role)}
    types = None
    if inventory.exists(SharedTable.name_of("event_types", settings)):
        types = SharedTable.of("event_types", settings, inventory)
    if problems := [problem for shared in adopted.values() for problem in _problems(shared, types)]:
        raise ConfigError(" ".join(problems))
    registered = _registered(transaction, types)
    found = [step for shared in adopted.values() for step in _add_columns(shared)]
    found += _register(transaction, types, [name for name in EVENT_TYPES if name not in registered])
    if outbox := adopted.get("outbox"):
        sites_types = registered if settings.event_types else _emitted_by_the_site(transaction, outbox)
        found += _allow_only_references(
            transaction, outbox, [each for each in OWN_EVENT_TYPES if each not in sites_types]
        )
        found += _allow_only_registered_types(transaction, outbox, types)
    if issues := adopted.get("issues"):
        found += _index_issues(transaction, issues)
    return found


def rewrite_old_issues(transaction: Transaction, inventory: Inventory) -> list[Step]:
    """Bring the issues that an earlier release filed into today's form, also those that no scan will see again."""
    settings = transaction.config.store
    table = inventory.find(SharedTable.name_of("issues", settings))
    if table is None or "violation_hash" not in table.columns:
        return []
    statement = QUERIES["rewrite_old_issues"].format(
        table=table.sql,
        schema=Identifier(settings.schema_name),
        source=ISSUE_SOURCE,
        length=table.columns["violation_hash"].max_length or 64,
        figures=json.dumps(NO_FIGURES),
        mark=json.dumps({"store": settings.schema_name} if settings.issues else {}),
    )
    return [Step("Give each issue a violation_hash of its own", f"{statement.as_string()};", bool(settings.issues))]


def _problems(shared: SharedTable, types: SharedTable | None) -> Iterator[str]:
    table, option = shared.table, f"store.{VALUES_OPTIONS[shared.role]}"
    if table.kind != "r" and (shared.role == "issues" or table.kind != "p"):
        yield f"store.{shared.role}: {table.qualified} is not an ordinary table."
    if shared.role == "issues" and "id" not in table.columns:
        yield f"store.issues: {table.qualified} has no id column."
    taken_from_the_type = []
    if shared.role == "outbox":
        for part, name in shared.settings.outbox_columns.given.items():
            table.column(name, f"store.outbox_columns.{part}")
        taken_from_the_type = shared.taken_from(types)
    for name in shared.site_values:
        table.column(name, option)
        if name in shared.written:
            yield f"{option}: Stocktake writes '{name}' itself."
    for name in shared.unfilled:
        if name not in taken_from_the_type:
            advice = f"Give it as SQL in {option}, such as {{ {name} = \"'some text'\" }}"
            if shared.role == "outbox":
                advice += ", or name it in store.outbox_columns if it holds an event's type or reference"
            yield f"{table.qualified} requires a value for its column '{name}'. {advice}."
    yield from _short_columns(shared)


def _short_columns(shared: SharedTable) -> Iterator[str]:
    lengths = {shared.type_column: max(map(len, EVENT_TYPES))}
    if shared.role == "issues":
        words = [shared.settings.severities.get(severity, severity) for severity in SEVERITIES]
        lengths = _NEEDED_LENGTHS | {"severity": max(map(len, words))}
    for name, needed in lengths.items():
        column = shared.table.columns.get(name)
        if column and column.max_length is not None and column.max_length < needed:
            yield f"{shared.table.qualified}.{name} holds {column.max_length} characters, and needs {needed}. Widen it."


def _step(description: str, query: str, *, concurrent: bool = False, **fragments: object) -> Step:
    return Step(description, f"{QUERIES[query].format(**fragments).as_string()};", True, concurrent)


def _add_columns(shared: SharedTable) -> Iterator[Step]:
    table = shared.table
    missing = {name: kind for name, kind in shared.written.items() if name not in table.columns}
    if missing:
        clauses = (SQL("ADD COLUMN {} {}").format(Identifier(name), SQL(kind)) for name, kind in missing.items())
        description = f"Add {', '.join(missing)} to {table.qualified}"
        yield _step(description, "alter", table=table.sql, clauses=SQL(", ").join(clauses))


def _registered(transaction: Transaction, types: SharedTable | None) -> set[str]:
    if types is None or types.type_column not in types.table.columns:
        return set()
    parts = {"table": escaped(types.table.sql), "type": escaped(Identifier(types.type_column))}
    return set(transaction.column(QUERIES["types_in"], {"types": list(EVENT_TYPES)}, **parts))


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
        values: dict[str, Composable] = {types.type_column: Literal(name)}
        if "description" in types.table.columns and "description" not in types.site_values:
            values["description"] = Literal(types.clipped("description", EVENT_TYPES[name]))
        statements.append(types.insert(values).as_string().replace("%%", "%"))
    adopted = transaction.config.store.event_types is not None
    description = f"Register the event types {', '.join(missing)}"
    yield Step(
        description, ";\n".join(statements) + ";", adopted, option="store.event_type_values" if adopted else None
    )


def _allow_only_references(transaction: Transaction, outbox: SharedTable, ours_alone: list[str]) -> Iterator[Step]:
    table, names = outbox.table, outbox.settings.outbox_columns
    constraints = transaction.rows(QUERIES["constraints"], {"table": table.oid})
    if existing := next((each for each in constraints if each["name"] == _SIGNAL_NOT_DATA), None):
        if outbox.written.keys() >= set(existing["columns"]):
            return
        drop = SQL("DROP CONSTRAINT {}").format(Identifier(_SIGNAL_NOT_DATA))
        yield _step(
            f"Drop {_SIGNAL_NOT_DATA}, which is for other outbox_columns", "alter", table=table.sql, clauses=drop
        )
    demands: list[Composable] = []
    if names.ref_table and names.ref_id:
        demands.append(_is_a_reference(Identifier(names.ref_table), Identifier(names.ref_id)))
    if outbox.takes_a_payload:
        ref_table, ref_id = SQL("(payload::jsonb ->> 'ref_table')"), SQL("(payload::jsonb ->> 'ref_id')")
        only = SQL("payload::jsonb = jsonb_build_object('ref_table', {}, 'ref_id', {})").format(ref_table, ref_id)
        demands += [only, _is_a_reference(ref_table, ref_id)]
    yield _step(
        f"Let Stocktake's rows in {table.qualified} hold only a reference",
        "signal_not_data",
        table=table.sql,
        marker=Identifier(OUTBOX_MARKER),
        type=Identifier(outbox.type_column),
        types=ours_alone,
        demands=SQL("\n        AND ").join(demands),
    )


def _is_a_reference(ref_table: Composable, ref_id: Composable) -> Composable:
    return SQL("length({}::text) BETWEEN 1 AND 63 AND length({}::text) BETWEEN 1 AND 64").format(ref_table, ref_id)


def _allow_only_registered_types(
    transaction: Transaction, outbox: SharedTable, types: SharedTable | None
) -> Iterator[Step]:
    table = outbox.table
    for constraint in transaction.rows(QUERIES["constraints"], {"table": table.oid}):
        is_the_sites = (
            types and constraint["target"] == types.table.oid and constraint["columns"] == [outbox.type_column]
        )
        if is_the_sites or constraint["name"] == "stocktake_register_before_emit":
            return
    description = f"Let Stocktake's rows in {table.qualified} have only registered types"
    marker = Identifier(OUTBOX_MARKER)
    if table.kind != "r" or (types and not _can_be_referred_to(transaction, types)):
        yield _step(description, "known_types_only", table=table.sql, marker=marker, types=list(EVENT_TYPES))
        return
    target, column = Identifier(outbox.settings.schema_name, OWN_TABLES["event_types"]), Identifier("event_type")
    if types:
        target, column = types.table.sql, Identifier(types.type_column)
    yield _step(description, "register_before_emit", table=table.sql, marker=marker, types=target, type=column)


def _can_be_referred_to(transaction: Transaction, types: SharedTable) -> bool:
    column = types.table.columns.get(types.type_column)
    constraints = transaction.rows(QUERIES["constraints"], {"table": types.table.oid})
    unique = any(each["is_unique"] and each["columns"] == [types.type_column] for each in constraints)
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
