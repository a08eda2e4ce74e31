"""Empties old quarantine folders. This is the one thing in Stocktake that destroys data."""

from datetime import timedelta

from stocktake.cleanup import plans
from stocktake.cleanup.actions.base import live
from stocktake.cleanup.actions.quarantine import Quarantine
from stocktake.cleanup.context import open_action
from stocktake.cleanup.journal import Journal
from stocktake.db.queries import Queries
from stocktake.store.session import Record, Store
from stocktake.text import plural

QUERIES = Queries(__file__)


def purgeable(store: Store, older_than: timedelta) -> list[Record]:
    """The plans that finished that long ago and still hold files, each with its `files` and `bytes`."""
    with store.transaction() as transaction:
        return transaction.rows(QUERIES["purgeable"], {"age": older_than})


def purge(store: Store, plan_id: int, by: str) -> tuple[int, int]:
    """Delete a plan's quarantined files. Return how many went, and how many were kept for a row that needs them."""
    deleted = kept = 0
    with Journal.locked(store, plan_id) as journal:
        with store.transaction() as transaction:
            plan = plans.find_plan(transaction, plan_id)
            if plan["undo_by"] or plan["status"] == "undone":  # asked for since the list was confirmed
                return 0, 0
            plans.log(transaction, plan_id, by, "began to purge")
        with open_action(store, plan, plan["action"], plan) as action:
            assert isinstance(action, Quarantine)
            for items in journal.batches("done", action.batch_size):
                action.purge(items)
                journal.mark(items, "purged", if_left_alone="done")
                deleted, kept = deleted + len(live(items)), kept + len(items) - len(live(items))
        with store.transaction() as transaction:
            plans.log(transaction, plan_id, by, "purged", f"Deleted {plural(deleted, 'file')}, and kept {kept:,}.")
    return deleted, kept
