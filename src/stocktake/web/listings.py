"""One page of each long list, for the pages and the API alike.

In the API a list is a plain JSON array. Its headers say how long the whole is, and where the next page lies.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from fastapi import Request, Response

from stocktake.cleanup import plans
from stocktake.cleanup.plans import Plan
from stocktake.store.events import jobs, outbox
from stocktake.store.events.jobs import Job
from stocktake.store.events.outbox import LoggedEvent
from stocktake.store.session import Transaction
from stocktake.web.parameters import Listing, Paging, PlanFilter
from stocktake.web.rendering import address_with

Json = dict[str, Any]  # on its way out; the route's schema decides which fields leave
_Row = TypeVar("_Row")


class DeliveredEvent(NamedTuple):
    event: LoggedEvent
    deliveries: list[Job]


def plan_listing(transaction: Transaction, wanted: PlanFilter) -> Listing[Plan]:
    """Those that wait for a decision come first, then the newest."""
    status = None if wanted.status == "all" else wanted.status
    rows = plans.list_plans(transaction, status=status, limit=wanted.per_page, offset=wanted.offset, pending_first=True)
    counts = plans.count_by_status(transaction)
    return Listing(rows, counts.get(status, 0) if status else sum(counts.values()), wanted)


def event_listing(transaction: Transaction, paging: Paging) -> Listing[DeliveredEvent]:
    events, deliveries = outbox.recent_events(transaction, paging.per_page, offset=paging.offset), defaultdict(list)
    for job in jobs.deliveries(transaction, [event.id for event in events]):
        deliveries[job.event_id].append(job)
    rows = [DeliveredEvent(event, deliveries[event.id]) for event in events]
    return Listing(rows, outbox.event_count(transaction), paging)


def dead_listing(transaction: Transaction, paging: Paging) -> Listing[Job]:
    rows = jobs.dead_jobs(transaction, paging.per_page, paging.offset)
    return Listing(rows, jobs.job_counts(transaction).dead, paging)


def paged(request: Request, response: Response, listing: Listing[_Row], to_json: Callable[[_Row], Json]) -> list[Json]:
    response.headers["X-Total-Count"] = str(listing.total)
    if listing.has_more:
        response.headers["Link"] = f'<{address_with(request, page=listing.paging.page + 1)}>; rel="next"'
    return list(map(to_json, listing.rows))
