"""Reads what the workflow is doing: plans, events with their deliveries, dead jobs and workers."""

from collections import defaultdict

from stocktake.cleanup import plans
from stocktake.db.queries import Queries
from stocktake.events import jobs
from stocktake.store.session import Record, Transaction
from stocktake.web.parameters import Listing, Paging, PlanFilter

QUERIES = Queries(__file__)


def plan_counts(transaction: Transaction) -> dict[str, int]:
    return {row["status"]: row["count"] for row in transaction.rows(QUERIES["plan_counts"])}


def plan_listing(transaction: Transaction, wanted: PlanFilter) -> Listing:
    """Those that wait for a decision come first, then the newest."""
    values = wanted.window | {"status": wanted.status}
    rows = transaction.rows(QUERIES["plans"], values, plans=transaction.compose(plans.QUERIES["plans"]))
    total = sum(count for status, count in plan_counts(transaction).items() if wanted.status in (status, "all"))
    return Listing([plans.public(row) for row in rows], total, wanted)


def read_plan(transaction: Transaction, plan_id: int) -> Record:
    plan, states = plans.find_plan(transaction, plan_id), plans.unit_states(transaction, plan_id)
    return plans.public(plan) | {
        "unit_states": states,
        "can_be_undone_now": plans.undo_objection(plan, states) is None,
        "log": plans.audit_trail(transaction, plan_id),
    }


def event_listing(transaction: Transaction, paging: Paging) -> Listing:
    events, deliveries = transaction.rows(QUERIES["events"], paging.window), defaultdict(list)
    for job in jobs.deliveries(transaction, [event["id"] for event in events]):
        deliveries[job["event_id"]].append(job)
    rows = [event | {"deliveries": deliveries[event["id"]]} for event in events]
    return Listing(rows, transaction.value(QUERIES["event_count"]), paging)


def job_counts(transaction: Transaction) -> Record:
    return transaction.rows(QUERIES["job_counts"])[0]


def dead_listing(transaction: Transaction, paging: Paging) -> Listing:
    rows = jobs.dead_jobs(transaction, paging.offset + paging.per_page)[paging.offset :]
    return Listing(rows, job_counts(transaction)["dead"], paging)


def troubled_jobs(transaction: Transaction, limit: int) -> list[Record]:
    """Jobs that have failed and will be tried again. Digests belong to no one event, so only here do they show."""
    return transaction.rows(QUERIES["troubled"], {"limit": limit}, jobs=transaction.compose(jobs.QUERIES["jobs"]))


def live_workers(transaction: Transaction) -> int:
    return int(transaction.value(QUERIES["live_workers"]))


def find_pin(transaction: Transaction, pin_id: str) -> Record | None:
    return transaction.row(QUERIES["pin"], {"id": pin_id})
