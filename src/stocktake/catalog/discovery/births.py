"""A site's own `birth_registry`, and which registries it applies to."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from psycopg.sql import SQL, Composable, Identifier

from stocktake.catalog.checks.births import names_of
from stocktake.catalog.discovery import conventions
from stocktake.core.config.blocks import Block
from stocktake.core.errors import unless_unreadable
from stocktake.db.queries import sql_literal
from stocktake.db.snapshot import Row
from stocktake.db.tables import Table
from stocktake.discover.database import SAMPLE_VALUES, Database
from stocktake.discover.draft import Draft, RegistryDraft
from stocktake.discover.unit_names import is_secret
from stocktake.frameworks.table import needs_births

_CODE_COLUMNS = ("entity_code", "code")
_COLLECTION_COLUMNS = ("collection_name", "collection", "table_name")
_STATUS_COLUMNS = ("status", "state", "lifecycle_status", "lifecycle")
_END_OF_LIFE = re.compile(r"(deleted|died|retired|removed|archived|ended)_(at|on)|date_(deleted|retired)")
_ROW_COLUMNS = ("code", "entity_code", None)  # None is the key
_TRIED_PER_TABLE = 20


class _SampledRecord(NamedTuple):
    collection: str | None
    status: str | None


class _SampledRow(NamedTuple):
    """A sampled row of a registry."""

    registry: str
    table: Table
    id: str | None
    codes: Mapping[str | None, str | None]  # what each of _ROW_COLUMNS holds
    catalog_code: str | None  # what the column holds that the catalog names as its code_column

    def own_code(self, column: str | None) -> str | None:
        """Its birth code, if `births.column` is this one."""
        return self.catalog_code or self.codes[column]

    def synthetic_code(self, template: str | None) -> str | None:
        if template is None or self.id is None:
            return None
        return template.replace("{table}", self.table.name).replace("{id}", self.id)


class _BirthTable:
    def __init__(self, database: Database, table: Table) -> None:
        self.database, self.table = database, table
        self.code = next(name for name in _CODE_COLUMNS if name in table.columns)
        self.collection = next((name for name in _COLLECTION_COLUMNS if name in table.columns), None)
        self.status = next((name for name in _STATUS_COLUMNS if name in table.columns), None)

    def _text(self, column: str | None) -> Composable:
        return SQL("{}::text").format(self.table.columns[column].sql if column else SQL("NULL"))

    def look_up(self, codes: Collection[str]) -> dict[str, _SampledRecord] | None:
        """The records with these codes; None if the table did not answer in time."""
        among = SQL("{} = ANY ({}::text[])").format(self._text(self.code), sorted(codes))
        columns = [self._text(name) for name in (self.code, self.collection, self.status)]
        rows = _search(self.database, self.table, columns, among, most=len(codes))
        if rows is None:
            return None
        return {code: _SampledRecord(collection, status) for code, collection, status in rows}

    def templates_of_codes(self, table_names: Collection[str]) -> list[str]:
        """The commonest forms of the codes that start with a table's name, such as `{table}::{id}`."""
        first_word = SQL("substring({} FROM '^[A-Za-z0-9_]+')").format(self._text(self.code))
        starts_so: Composable = SQL("{} = ANY ({}::text[])").format(first_word, sorted(table_names))
        if self.collection:  # which is far cheaper to test
            starts_so = SQL("starts_with({}, {})").format(self._text(self.code), self._text(self.collection))
        templates = Counter[str]()
        for (code,) in _search(self.database, self.table, [self._text(self.code)], starts_so) or ():
            found = re.match(r"(\w+)([^\w{}]+)\w", code)
            if found and found[1] in table_names:
                templates[f"{{table}}{found[2]}{{id}}"] += 1
        return [template for template, _ in templates.most_common(3)]


def birth_table(database: Database) -> Table | None:
    return next(filter(None, (database.named("birth_registry", code) for code in _CODE_COLUMNS)), None)


def add_births(draft: Draft, database: Database, table: Table) -> None:
    births, has_catalog = _BirthTable(database, table), draft.is_active("catalog")
    registries = _registries_with_rows(draft, table)
    rows, code_columns = [], _code_columns(draft, database)
    for registry in registries:
        if not registry.extra:
            rows += _sample(database, registry, code_columns.get(registry.code))
    of_triggers = conventions.synthetic_codes_of_triggers(database, table)
    templates = [*of_triggers, *births.templates_of_codes({row.table.name for row in rows})]
    codes: set[str] = set()
    for row in rows:
        codes.update(filter(None, (row.catalog_code, *row.codes.values(), *map(row.synthetic_code, templates))))
    answer = births.look_up(codes)
    records = answer or {}
    column = _likeliest_column(rows, records)
    synthetic = _likeliest_template(rows, records, column, templates) or next(iter(of_triggers), None)
    born = []
    for row in rows:
        if record := records.get(row.own_code(column) or "") or records.get(row.synthetic_code(synthetic) or ""):
            born.append((row, record))

    # A table that is closed or slow proves nothing, and `check` will say which. One without our codes is not ours,
    # unless a catalog says that these rows are managed.
    active = has_catalog or answer != {} or not codes or not database.values(table, births.code)
    why = "Every row needs a birth record here." if active else "Guess: no sampled row has a birth record here."
    section = draft.section("births", why=why, active=active)
    section.set("table", database.name(table)).set("code", births.code)
    at_home = sum(record.collection in names_of(row.table) for row, record in born)
    names_tables = 2 * at_home >= len(born)
    section.set("collection", births.collection, "the table that a code was born in", active=names_tables)
    section.set("column", column, "where a registry's rows hold their code")
    section.set("synthetic", synthetic, "a code that a record may have in place of the row's own")
    if births.collection and names_tables:
        _add_alive(section, births, [record for _, record in born])
    if not active:
        return
    written = [births.code, births.collection if names_tables else None]
    conventions.add_values(draft, database, section, table, conventions.sample_of(database, table), written)
    draft.found.append(f"birth records in {database.name(table)}")
    with_births = {row.registry for row, _ in born}
    for registry in registries:
        if not registry.catalogued:
            _exempt(registry, column, synthetic, has_births=registry.code in with_births, has_catalog=has_catalog)


def _registries_with_rows(draft: Draft, births: Table) -> list[RegistryDraft]:
    """Those that will be checked, other than that of the birth table itself."""
    has_catalog, registries = draft.is_active("catalog"), []
    for registry in draft.registries.values():
        is_unregistered = has_catalog and not (registry.catalogued or registry.implied or registry.has_rules)
        if registry.table and registry.table != births and not is_unregistered:
            registries.append(registry)
    return registries


def _code_columns(draft: Draft, database: Database) -> dict[str, str | None]:
    """By registry, where the catalog says that its rows hold their birth codes."""
    catalog = database.named("meta_catalog", "code", "code_column")
    if catalog is None or not draft.is_active("catalog"):
        return {}
    named = [SQL("btrim({}::text)").format(Identifier(name)) for name in ("code", "code_column")]
    return dict(_search(database, catalog, named, SQL("true"), most=len(draft.registries) + SAMPLE_VALUES) or ())


def _sample(database: Database, registry: RegistryDraft, code_column: str | None) -> list[_SampledRow]:
    table = registry.table
    assert table
    key = table.key[0] if len(table.key) == 1 else None
    names = ["id" if "id" in table.columns else key, code_column]
    for column in _ROW_COLUMNS:
        names.append(column or key)
    texts: list[Composable] = []
    for name in names:
        if name and name in table.columns and table.columns[name].readable:
            texts.append(SQL("left({}::text, 200)").format(Identifier(name)))
        else:
            texts.append(SQL("NULL"))
    rows, _ = database.mixed_rows(table, texts, _TRIED_PER_TABLE)
    return [
        _SampledRow(registry.code, table, row_id, dict(zip(_ROW_COLUMNS, codes, strict=True)), catalog_code)
        for row_id, catalog_code, *codes in rows
    ]


def _likeliest_column(rows: Sequence[_SampledRow], records: Mapping[str, _SampledRecord]) -> str | None:
    def score(column: str | None) -> tuple[int, bool]:
        codes = [row.codes[column] for row in rows]
        return sum(code in records for code in codes), any(codes)

    return max(_ROW_COLUMNS, key=score)


def _likeliest_template(
    rows: Sequence[_SampledRow], records: Mapping[str, _SampledRecord], column: str | None, templates: Sequence[str]
) -> str | None:
    """A row whose own code has that form proves nothing."""
    served = Counter[str]()
    for template in dict.fromkeys(templates):
        for row in rows:
            code = row.synthetic_code(template)
            if code in records and code != row.own_code(column):
                served[template] += 1
    return served.most_common(1)[0][0] if served else None


def _add_alive(section: Block, births: _BirthTable, of_living_rows: Sequence[_SampledRecord]) -> None:
    database, table = births.database, births.table
    tests = [f"{database.quoted(name)} IS NULL" for name in table.columns if _END_OF_LIFE.fullmatch(name)]
    if births.status:
        statuses = Counter(record.status for record in of_living_rows if record.status)
        living = {status for status, _ in statuses.most_common(1)}
        if at_birth := conventions.constant_default(database, table, births.status):
            living.add(at_birth)
        listed = ", ".join(map(sql_literal, sorted(living)))
        if living:
            comparison = f"= {listed}" if len(living) == 1 else f"IN ({listed})"
            tests.insert(0, f"{database.quoted(births.status)} {comparison}")
    if tests:
        section.set("alive", " AND ".join(tests), "the records whose row must exist")
    else:  # the table may be a log, in which a deleted row's record rightly stays
        section.set("alive", "true", "if a record must go when its row does", active=False)


def _exempt(
    registry: RegistryDraft, column: str | None, synthetic: str | None, *, has_births: bool, has_catalog: bool
) -> None:
    """Sets `births` on a registry that is not in the catalog, where it differs from what a run would assume."""
    table = registry.table
    assert table
    has_codes = bool(column in table.columns if column else table.key)
    assumed = needs_births(table, column, has_catalog=has_catalog) if registry.implied else True
    if registry.extra:
        applies, why = False, "the table's first registry checks them"
    elif is_secret(table, table.key):
        applies, why = False, "its key may be a secret, which a report would show"
    elif not has_codes and not (synthetic and has_births):
        applies, why = False, f"it has no column '{column}'" if column else "it has no key"
    else:
        applies, why = has_births, f"{'a' if has_births else 'no'} sampled row has a birth record"
    if applies != assumed:
        registry.head.set("births", applies, why)


def _search(
    database: Database, table: Table, expressions: Sequence[Composable], where: Composable, most: int = SAMPLE_VALUES
) -> list[Row] | None:
    """None if the rows are not found within a second."""
    with unless_unreadable():
        return list(database.scan(table, expressions, where, most, seconds=1))
    return None
