"""Lists and finds issues: Stocktake's own, and those of an adopted table's other sources."""

import re
import time
from contextlib import suppress
from uuid import UUID

from pydantic_core import from_json

from stocktake.conditions import CONDITIONS, ISSUE_SOURCE
from stocktake.db.queries import Queries
from stocktake.errors import NotFound, Refused
from stocktake.issues import lookup
from stocktake.store.session import Record, Transaction
from stocktake.web.matching import found_in, patterns
from stocktake.web.parameters import IssueFilter, Listing

QUERIES = Queries(__file__)
_CHOICES_SECONDS = 60


def search_issues(transaction: Transaction, wanted: IssueFilter) -> Listing:
    """Stocktake's issues come first, most urgent first. The others follow by descending id."""
    titled = [name for name, kind in CONDITIONS.items() if wanted.q.strip().lower() in kind.title.lower()]
    values = wanted.model_dump() | patterns(wanted.q) | {"titled": titled}
    own, own_total = _own_page(transaction, values | wanted.window)
    rest = {"limit": wanted.per_page - len(own), "offset": max(wanted.offset - own_total, 0)}
    others, other_total = _other_page(transaction, values | rest)
    return Listing([*map(as_own, own), *map(_as_other, others)], own_total + other_total, wanted)


def _own_page(transaction: Transaction, values: Record) -> tuple[list[Record], int]:
    parts = {"own": transaction.compose(lookup.QUERIES["own"]), "wanted": transaction.compose(QUERIES["wanted"])}
    matches = transaction.compose(
        QUERIES["own_matches"], in_summary=found_in("summary"), in_key=found_in("coalesce_key"), **parts
    )
    rows = transaction.rows(QUERIES["own_page"], values, matches=matches)
    return rows, transaction.value(QUERIES["count"], values, matches=matches)


def _other_page(transaction: Transaction, values: Record) -> tuple[list[Record], int]:
    """Reads the whole table once: to count if the newest rows fill the page, and otherwise to find and count."""
    wanted, columns = transaction.compose(QUERIES["wanted"]), transaction.compose(QUERIES["other_columns"])
    searched = {"in_title": found_in("title"), "in_key": found_in("coalesce_key")}
    among_newest, among_all = (
        transaction.compose(
            QUERIES["other_matches"], rows=transaction.compose(QUERIES[name]), wanted=wanted, **searched
        )
        for name in ("newest_rows", "all_rows")
    )
    rows = transaction.rows(QUERIES["other_page"], values, matches=among_newest, columns=columns)
    if len(rows) < values["limit"]:
        rows = transaction.rows(QUERIES["other_page"], values, matches=among_all, columns=columns)
        if rows or not values["offset"]:
            return rows, rows[0]["total"] if rows else 0
    return rows, transaction.value(QUERIES["count"], values, matches=among_all)


def find_any_issue(transaction: Transaction, name: str) -> Record:
    """By id or coalesce_key. Other sources may repeat a key, and then the highest id wins."""
    with suppress(NotFound):
        return as_own(lookup.find_issue(transaction, name))
    columns = transaction.compose(QUERIES["other_columns"])
    for query, value in (("other_by_id", _as_id(transaction, name)), ("other_by_key", name)):
        if value is not None and (row := transaction.row(QUERIES[query], {"value": value}, columns=columns)):
            with suppress(ValueError):  # what is not JSON, or is cut short, stays text
                row["evidence"] = row["evidence"] and from_json(row["evidence"], allow_inf_nan=False)
            return _as_other(row)
    raise NotFound(f"There is no issue '{name}'.")


def find_own_issue(transaction: Transaction, name: str) -> Record:
    if (issue := find_any_issue(transaction, name))["read_only"]:
        raise Refused(f"Issue '{name}' belongs to another source, so it is read-only here, and has no units or plans.")
    return issue


def holding_issues(transaction: Transaction) -> list[Record]:
    """Stocktake's issues that hold and are not archived."""
    return transaction.rows(QUERIES["holding"], own=transaction.compose(lookup.QUERIES["own"]))


def _as_id(transaction: Transaction, name: str) -> object:
    """A value of the id column's own type, so that its index is used; None if `name` cannot be one."""
    column = transaction.layout.issues.table.columns["id"]
    if column.category == "N":
        return int(name) if re.fullmatch(r"-?[0-9]{1,19}", name) else None
    try:
        return UUID(name) if column.base_type == "uuid" else name
    except ValueError:
        return None


def as_own(issue: Record) -> Record:
    title = CONDITIONS[issue["condition"]].title
    return issue | {"id": _plain(issue["id"]), "title": title, "source": ISSUE_SOURCE, "read_only": False}


def _as_other(issue: Record) -> Record:
    return issue | {"id": _plain(issue["id"]), "read_only": True}


def _plain(issue_id: object) -> int | str:
    return issue_id if isinstance(issue_id, int) else str(issue_id)


class FilterChoices:
    """The sources and types that the filter offers. Finding them reads the whole table, so they are kept a minute."""

    def __init__(self) -> None:
        self._choices: Record = {}
        self._expires = 0.0

    def read(self, transaction: Transaction) -> Record:
        if not self._choices or time.monotonic() > self._expires:
            self._choices = transaction.rows(QUERIES["choices"])[0]
            self._expires = time.monotonic() + _CHOICES_SECONDS
        types = {*self._choices["types"], *(condition.issue_type for condition in CONDITIONS.values())}
        return {"sources": self._choices["sources"], "types": sorted(types)}
