"""Events, and the dead-letter queue."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from stocktake.events import jobs
from stocktake.store.session import Record
from stocktake.web import activity
from stocktake.web.access import ProgramApprover
from stocktake.web.api import schemas
from stocktake.web.api.listings import paged
from stocktake.web.database import reading, writing
from stocktake.web.parameters import Id, Paging

router = APIRouter(tags=["Events"])


@router.get("/events", response_model=list[schemas.Event])
def events(request: Request, response: Response, paging: Annotated[Paging, Query()]) -> list[Record]:
    """Stocktake's events with their deliveries, newest first."""
    with reading(request) as transaction:
        return paged(request, response, activity.event_listing(transaction, paging))


@router.get("/jobs/dead", response_model=list[schemas.Job])
def dead_jobs(request: Request, response: Response, paging: Annotated[Paging, Query()]) -> list[Record]:
    """The dead-letter queue, oldest first."""
    with reading(request) as transaction:
        return paged(request, response, activity.dead_listing(transaction, paging))


@router.post("/jobs/{job_id}/retry", status_code=204)
def retry(request: Request, job_id: Id, by: ProgramApprover) -> None:
    """Give a dead job a full set of attempts again."""
    with writing(request) as transaction:
        jobs.retry(transaction, job_id, by)


@router.post("/jobs/{job_id}/discard", status_code=204)
def discard(request: Request, job_id: Id, by: ProgramApprover) -> None:
    """Drop a dead job for good."""
    with writing(request) as transaction:
        jobs.discard(transaction, job_id, by)
