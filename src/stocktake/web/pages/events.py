"""Events with their deliveries, the dead-letter queue, and the page of one job.

A decision leads to the job's own page. Back in the list, the second half of a double click would hit the next job.
"""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from stocktake.core.errors import AlreadyDone, NotFound, Outdated
from stocktake.core.text import plural
from stocktake.store.events import jobs
from stocktake.store.issues.lookup import keys_in_a_digest
from stocktake.web.access import FormApprover
from stocktake.web.database import reading, writing
from stocktake.web.listings import dead_listing, event_listing
from stocktake.web.parameters import EventPaging, Id, Paging, Seen
from stocktake.web.rendering import page, page_of_results, see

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


@router.get("/jobs/{job_id}")
def job(request: Request, job_id: Id, discard: bool = False) -> Response:
    """With `discard`, it asks whether to drop the job."""
    with reading(request) as transaction:
        found, decisions = jobs.find_job(transaction, job_id), jobs.decisions(transaction, _JOBS_SHOWN, job_id)
        keys = [found.coalesce_key] if found and found.coalesce_key else keys_in_a_digest(transaction, job_id)
    if found is None and not decisions:
        raise NotFound(f"There is no job {job_id}. A finished one is kept for a week.")
    return page(request, "job", job_id=job_id, job=found, decisions=decisions, issue_keys=keys, confirming=discard)


@router.post("/jobs/retry")
def retry_all(request: Request, by: FormApprover, seen: Annotated[int | None, Form()] = None) -> Response:
    with writing(request) as transaction:
        dead = jobs.dead_jobs(transaction)
        if dead and seen not in (None, len(dead)):
            raise Outdated(
                f"The dead-letter queue now holds {plural(len(dead), 'job')}, not {seen:,}. Nothing was done."
            )
        for each in dead:
            with suppress(AlreadyDone):
                jobs.retry(transaction, each.id, by)
    return see("/events")


@router.post("/jobs/{job_id}/retry")
def retry(request: Request, job_id: Id, by: FormApprover, seen: Annotated[Seen, Form()] = None) -> Response:
    with suppress(AlreadyDone), writing(request) as transaction:
        jobs.retry(transaction, job_id, by, seen=seen)
    return see(f"/jobs/{job_id}")


@router.post("/jobs/{job_id}/discard")
def discard(request: Request, job_id: Id, by: FormApprover, seen: Annotated[Seen, Form()] = None) -> Response:
    with suppress(AlreadyDone), writing(request) as transaction:
        jobs.discard(transaction, job_id, by, seen=seen)
    return see(f"/jobs/{job_id}")
