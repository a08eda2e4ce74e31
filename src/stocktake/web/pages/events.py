"""Events with their deliveries, and the dead-letter queue."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from stocktake.events import jobs
from stocktake.web.database import reading
from stocktake.web.listings import dead_listing, event_listing
from stocktake.web.parameters import EventPaging, Paging
from stocktake.web.rendering import page_of_results

router = APIRouter()
_JOBS_SHOWN = 20


@router.get("/events")
def events(request: Request, paging: Annotated[EventPaging, Query()]) -> Response:
    with reading(request) as transaction:
        return page_of_results(
            request,
            transaction,
            "events",
            listing=event_listing(transaction, paging),
            dead=dead_listing(transaction, Paging(page=paging.dead_page, per_page=_JOBS_SHOWN)),
            retrying=jobs.retrying_jobs(transaction, _JOBS_SHOWN),
            decisions=jobs.decisions(transaction, _JOBS_SHOWN),
            counts=jobs.job_counts(transaction),
            workers=jobs.live_workers(transaction),
        )
