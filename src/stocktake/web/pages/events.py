"""Events with their deliveries, and the dead-letter queue."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from stocktake.events import jobs
from stocktake.web import activity
from stocktake.web.access import FormApprover
from stocktake.web.database import reading, writing
from stocktake.web.parameters import Id, Paging
from stocktake.web.rendering import page, see

router = APIRouter()
_JOBS_SHOWN = 20


@router.get("/events")
def events(request: Request, paging: Annotated[Paging, Query()]) -> Response:
    with reading(request) as transaction:
        values = {
            "listing": activity.event_listing(transaction, paging),
            "dead": jobs.dead_jobs(transaction, _JOBS_SHOWN),
            "troubled": activity.troubled_jobs(transaction, _JOBS_SHOWN),
            "decisions": jobs.decisions(transaction, _JOBS_SHOWN),
            "counts": activity.job_counts(transaction),
            "workers": activity.live_workers(transaction),
        }
    return page(request, "events", **values)


@router.post("/jobs/retry")
def retry_all(request: Request, by: FormApprover) -> Response:
    with writing(request) as transaction:
        for job in jobs.dead_jobs(transaction):
            jobs.retry(transaction, job["id"], by)
    return see("/events")


@router.post("/jobs/{job_id}/retry")
def retry(request: Request, job_id: Id, by: FormApprover) -> Response:
    with writing(request) as transaction:
        jobs.retry(transaction, job_id, by)
    return see("/events")


@router.post("/jobs/{job_id}/discard")
def discard(request: Request, job_id: Id, by: FormApprover) -> Response:
    with writing(request) as transaction:
        jobs.discard(transaction, job_id, by)
    return see("/events")
