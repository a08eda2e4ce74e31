"""Lists and finds issues: Stocktake's own, and those of an adopted table's other sources."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from psycopg.sql import SQL, Identifier
from pydantic_core import from_json

from stocktake.conditions import CONDITIONS
from stocktake.db.queries import Queries
from stocktake.errors import NotFound, Refused
from stocktake.issues.lookup import Issue, find_issue, own_issues
from stocktake.issues.matching import Search
from stocktake.issues.unit_search import in_a_unit
from stocktake.store.session import Transaction
from stocktake.wording import ISSUE_TYPES

QUERIES = Queries(__file__)
MOST_UNITS_SEARCHED = 100_000  # a longer list is searched only on its own, since each search would have to read it
# What pages say of an issue besides its own text, and so what people search for.
_WORDINGS: dict[str, object] = {
    "conditions": list(CONDITIONS),
    "titles": [
        "\n".join([kind.title, *kind.amount, kind.issue_type, f"({ISSUE_TYPES[kind.issue_type]})"])
        for kind in CONDITIONS.values()
    ],
}

# An unknown or absent status counts as open, so that the default view hides nothing.
_WANTED = SQL("""
    (%(status)s = 'all' OR %(status)s = CASE lower(status::text COLLATE "C")
        WHEN 'resolved' THEN 'resolved' WHEN 'closed' THEN 'resolved' WHEN 'archived' THEN 'archived' ELSE 'open' END)
    AND (%(severity)s = 'all' OR lower(severity::text COLLATE "C") = %(severity)s)
    AND (%(type)s = '' OR coalesce(issue_type::text, '(none)') = %(type)s)
    AND (%(issue_type)s = '' OR coalesce(issue_type::text, '(none)') = %(issue_type)s)
""")
_OWN_MATCHES = SQL("""
    ({own}) issue
    LEFT JOIN (SELECT code, name FROM {schema}.registries) registry ON registry.code = issue.registry_code
    LEFT JOIN unnest(%(conditions)s::text[], %(titles)s::text[]) AS kind (condition, title) USING (condition)
    WHERE %(source)s IN ('', 'stocktake', {source}) AND %(condition)s IN ('', condition) AND {wanted}
      AND %(scope)s IN ('', entity_code, registry_code) AND ({found} OR finding_id = ANY (%(by_a_unit)s::bigint[]))
""")
_ALL_ROWS = SQL("{issues}")
_NEWEST_ROWS = SQL("(SELECT * FROM {issues} ORDER BY id DESC LIMIT 3000)")
_OTHER_MATCHES = SQL("""
    {rows} i
    WHERE (%(source)s IN ('', 'others') OR coalesce(source::text, '(none)') = %(source)s)
      AND (%(scope)s = '' OR entity_code::text = %(scope)s) AND {wanted}
      AND ({found} OR issue_type::text = ANY (%(named_types)s::text[]))
      AND (source::text = {source} AND coalesce_key::text IN (SELECT issue_key FROM {schema}.findings)) IS NOT TRUE
""")
# The driver cannot read a time such as 'infinity'.
_OTHER_COLUMNS = SQL("""
    id, left(title::text, 2000) AS title, source::text, coalesce_key::text, issue_type::text,
    lower(severity::text) AS severity, lower(status::text) AS status, entity_type::text, entity_code::text,
    occurrence_count::bigint, reopen_count::bigint,
    CASE WHEN first_seen_at::timestamptz BETWEEN '0002-01-01' AND '9999-01-01' THEN first_seen_at::timestamptz END
        AS first_seen_at,
    CASE WHEN last_seen_at::timestamptz BETWEEN '0002-01-01' AND '9999-01-01' THEN last_seen_at::timestamptz END
        AS last_seen_at
""")


@dataclass(frozen=True)
class Criteria:
    """An empty one lets everything through."""

    q: str = ""
    status: str = "all"
    severity: str = "all"
    type: str = ""
    issue_type: str = ""
    condition: str = ""
    source: str = ""
    scope: str = ""


@dataclass(frozen=True)
class OtherIssue:
    """A row that another program filed. It may hold anything, or nothing."""

    id: int | str | UUID
    title: str | None
    source: str | None
    coalesce_key: str | None
    issue_type: str | None
    severity: str | None
    status: str | None
    entity_type: str | None
    entity_code: str | None
    occurrence_count: int | None
    reopen_count: int | None
    first_seen_at: datetime | None
    last_seen_at: datetime | None
    evidence: Any = None


@dataclass(frozen=True)
class Found:
    """One page of a search."""

    own: list[Issue]
    others: list[OtherIssue]
    total: int
    by_a_unit: frozenset[int]  # the findings in which a unit matches


@dataclass(frozen=True)
class Choices:
    """The values that are there to filter by."""

    sources: list[str]
    types: list[str]


def search_issues(transaction: Transaction, wanted: Criteria, limit: int | None, offset: int = 0) -> Found:
    """Stocktake's issues come first, most urgent first. The others follow by descending id."""
    search = Search(wanted.q)
    values = asdict(wanted) | search.parameters
    by_a_unit = _findings_with_a_unit(transaction, search) if search else []
    own, own_total = _own_page(transaction, search, values | {"by_a_unit": by_a_unit}, limit, offset)
    if wanted.source == "stocktake" or wanted.condition or limit is None:
        return Found(own, [], own_total, frozenset(by_a_unit))
    others, other_total = _other_page(transaction, search, values, limit - len(own), max(offset - own_total, 0))
    return Found(own, others, own_total + other_total, frozenset(by_a_unit))


def _findings_with_a_unit(transaction: Transaction, search: Search) -> list[int]:
    """Those in which one unit has the words that the issue's own text lacks: `photo-7`, of `docs photo-7`."""
    searched: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
    values = _WORDINGS | {"most": MOST_UNITS_SEARCHED}
    for row in transaction.rows(QUERIES["short_lists"], values):
        searched[search.lacking_in(row["text"])].append(row["id"])
    found = []
    for words, findings in searched.items():
        rest = search.only(words) or search  # an issue that has every word may still have units to show for them
        values = rest.parameters | {"findings": findings}
        found += transaction.column(QUERIES["with_a_unit"], values, matches=in_a_unit(rest))
    return found


def _own_page(
    transaction: Transaction, search: Search, values: dict[str, Any], limit: int | None, offset: int
) -> tuple[list[Issue], int]:
    matches = transaction.compose(
        _OWN_MATCHES,
        own=own_issues(transaction),
        wanted=transaction.compose(_WANTED),
        found=search.condition(*map(Identifier, ("summary", "coalesce_key", "title", "name"))),
    )
    values = values | _WORDINGS | {"limit": limit, "offset": offset}
    # Just after a large first scan there are no statistics, and the planner expects a single open issue. Reading all
    # findings again for each one then looks cheapest, and takes minutes.
    transaction.execute(QUERIES["avoid_loops"])
    rows = transaction.records(Issue, QUERIES["own_page"], values, matches=matches)
    total = transaction.value(QUERIES["count"], values, matches=matches)
    transaction.execute(QUERIES["allow_loops"])
    return rows, total


def _other_page(
    transaction: Transaction, search: Search, values: dict[str, Any], limit: int, offset: int
) -> tuple[list[OtherIssue], int]:
    """Reads the whole table once: to count if the newest rows fill the page, and otherwise to find and count."""
    parts = {
        "wanted": transaction.compose(_WANTED),
        "found": search.condition(SQL("title::text"), SQL("coalesce_key::text"), SQL("issue_type::text")),
    }
    named_types = [name for name, label in ISSUE_TYPES.items() if search.matches(name, f"({label})")]
    among_newest = transaction.compose(_OTHER_MATCHES, rows=transaction.compose(_NEWEST_ROWS), **parts)
    among_all = transaction.compose(_OTHER_MATCHES, rows=transaction.compose(_ALL_ROWS), **parts)
    values = values | {"limit": limit, "offset": offset, "named_types": named_types}
    columns = transaction.compose(_OTHER_COLUMNS)
    rows, total = transaction.rows(QUERIES["other_page"], values, matches=among_newest, columns=columns), None
    if len(rows) < limit:
        rows = transaction.rows(QUERIES["other_page"], values, matches=among_all, columns=columns)
        if rows or not offset:
            total = rows[0]["total"] if rows else 0
    if total is None:
        total = transaction.value(QUERIES["count"], values, matches=among_all)
    return [OtherIssue(**{name: value for name, value in row.items() if name != "total"}) for row in rows], total


def find_any_issue(transaction: Transaction, name: str) -> Issue | OtherIssue:
    """By id or coalesce_key. Other sources may repeat a key, and then the highest id wins."""
    with suppress(NotFound):
        return find_issue(transaction, name)
    columns = transaction.compose(_OTHER_COLUMNS)
    for query, value in (("other_by_id", _as_id(transaction, name)), ("other_by_key", name)):
        if value is not None and (
            row := transaction.record(OtherIssue, QUERIES[query], {"value": value}, columns=columns)
        ):
            with suppress(ValueError):  # what is not JSON, or is cut short, stays text
                return replace(row, evidence=row.evidence and from_json(row.evidence, allow_inf_nan=False))
            return row
    raise NotFound(f"There is no issue '{name}'.")


def find_own_issue(transaction: Transaction, name: str) -> Issue:
    if not isinstance(issue := find_any_issue(transaction, name), Issue):
        raise Refused(f"Issue '{name}' belongs to another source, so it is read-only here, and has no units or plans.")
    return issue


def _as_id(transaction: Transaction, name: str) -> object:
    """A value of the id column's own type, so that its index is used; None if `name` cannot be one."""
    column = transaction.layout.issues.table.columns["id"]
    if column.category == "N":
        return int(name) if re.fullmatch(r"-?[0-9]{1,19}", name) else None
    try:
        return UUID(name) if column.base_type == "uuid" else name
    except ValueError:
        return None


def choices(transaction: Transaction) -> Choices:
    """Reads the whole issue table."""
    [present] = transaction.records(Choices, QUERIES["choices"])
    return replace(present, types=sorted({*present.types, *(kind.issue_type for kind in CONDITIONS.values())}))


def conditions_found(transaction: Transaction) -> list[str]:
    """Those that have ever held on this site."""
    return transaction.column(QUERIES["conditions_found"])
