"""Reads Stocktake's own issues."""

from stocktake.db.queries import Queries
from stocktake.errors import NotFound
from stocktake.store.session import Record, Transaction

QUERIES = Queries(__file__)


def list_issues(transaction: Transaction, status: str | None) -> list[Record]:
    """The issues with `status`, or all of them, most urgent first."""
    return transaction.rows(QUERIES["list"], {"status": status}, own=transaction.compose(QUERIES["own"]))


def find_issue(transaction: Transaction, name: str) -> Record:
    """The issue whose id or coalesce_key is `name`."""
    issue = transaction.row(QUERIES["find"], {"name": name}, own=transaction.compose(QUERIES["own"]))
    if issue is None:
        raise NotFound(f"Stocktake has no issue '{name}'. `stocktake issues list` shows the ids and keys.")
    return issue
