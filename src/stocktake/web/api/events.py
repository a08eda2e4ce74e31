"""Events, and the dead-letter queue."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from stocktake.store.events import jobs
from stocktake.web.access import ProgramApprover
from stocktake.web.api import schemas
from stocktake.web.database import reading, writing
from stocktake.web.listings import DeliveredEvent, Json, dead_listing, event_listing, paged
from stocktake.web.parameters import Decision, Id, Paging

router = APIRouter(tags=["Events"])


@router.get("/events", response_model=list[schemas.Event])
def events(request: Request, response: Response, paging: Annotated[Paging, Query()]) -> list[Json]:
    """Stocktake's events with their deliveries, newest first."""

    def to_json(row: DeliveredEvent) -> Json:
        return row.event.to_json() | {"deliveries": [job.to_json() for job in row.deliveries]}

    with reading(request) as transaction:
        return paged(request, response, event_listing(transaction, paging), to_json)


@router.get("/jobs/dead", response_model=list[schemas.Job])
def dead_jobs(request: Request, response: Response, paging: Annotated[Paging, Query()]) -> list[Json]:
    """The dead-letter queue, oldest first."""
    with reading(request) as transaction:
        return paged(request, response, dead_listing(transaction, paging), jobs.Job.to_json)


@router.post("/jobs/{job_id}/retry", status_code=204)
def retry(request: Request, job_id: Id, by: ProgramApprover, body: Decision | None = None) -> None:
    """Give a dead job a full set of attempts again."""
    with writing(request) as transaction:
        jobs.retry(transaction, job_id, by, seen=body.seen if body else None)


@router.post("/jobs/{job_id}/discard", status_code=204)
def discard(request: Request, job_id: Id, by: ProgramApprover, body: Decision | None = None) -> None:
    """Drop a dead job for good."""
    with writing(request) as transaction:
        jobs.discard(transaction, job_id, by, seen=body.seen if body else None)
