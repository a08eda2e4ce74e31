"""Reads the status surface. Every figure is the SQL views' own."""

from collections import defaultdict
from collections.abc import Sequence

from stocktake.db.queries import Queries
from stocktake.errors import ConfigError
from stocktake.store.session import Record, Transaction

QUERIES = Queries(__file__)
DIMENSIONS = ("composition_level", "species", "model", "verification_status")


def registries(transaction: Transaction) -> list[Record]:
    """The rows of `registry_status` as a tree, each with its `depth`. Pinned registries come first."""
    return _as_tree(transaction.rows(QUERIES["registries"]))


def _as_tree(rows: Sequence[Record]) -> list[Record]:
    codes = {row["code"] for row in rows}
    children: defaultdict[str | None, list[Record]] = defaultdict(list)
    for row in rows:
        children[row["parent_code"] if row["parent_code"] in codes and not row["pinned"] else None].append(row)
    ordered, waiting = [], [(row, 0) for row in reversed(children[None])]
    while waiting:
        row, depth = waiting.pop()
        ordered.append(row | {"depth": depth})
        waiting += ((child, depth + 1) for child in reversed(children[row["code"]]))
    return ordered


def totals(transaction: Transaction, dimension: str) -> list[Record]:
    """The leaves' totals along one of DIMENSIONS."""
    if dimension not in DIMENSIONS:
        raise ConfigError(f"There is no dimension '{dimension}'. Choose from {', '.join(DIMENSIONS)}.")
    return transaction.rows(QUERIES["pivot"], {"dimension": dimension})


def grand_total(transaction: Transaction) -> Record | None:
    return transaction.row(QUERIES["pivot"], {"dimension": "all"})


def watchdog(transaction: Transaction) -> list[Record]:
    """The rows of `fn_count_integrity_check()`."""
    return transaction.rows(QUERIES["watchdog"])


def archived_outside(transaction: Transaction) -> list[Record]:
    """Archived findings that no registry's row flags. The watchdog passes over them, but they still hold."""
    return transaction.rows(QUERIES["archived"])


def last_scan(transaction: Transaction) -> Record | None:
    return transaction.row(QUERIES["last_scan"])
