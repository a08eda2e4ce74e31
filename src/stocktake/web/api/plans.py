"""Plans, and the decisions on them."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from stocktake.cleanup import plans
from stocktake.errors import Refused
from stocktake.store.session import Record
from stocktake.web import activity
from stocktake.web.access import ProgramApprover
from stocktake.web.api import schemas
from stocktake.web.api.listings import paged
from stocktake.web.database import reading, writing
from stocktake.web.parameters import Id, Listing, Paging, PlanFilter

router = APIRouter(tags=["Plans"])


@router.get("/plans", response_model=list[schemas.Plan])
def plan_list(request: Request, response: Response, wanted: Annotated[PlanFilter, Query()]) -> list[Record]:
    """Pending plans, and then the newest."""
    with reading(request) as transaction:
        return paged(request, response, activity.plan_listing(transaction, wanted))


@router.get("/plans/{plan_id}", response_model=schemas.PlanWithLog)
def plan(request: Request, plan_id: Id) -> Record:
    """One plan, with its audit log."""
    with reading(request) as transaction:
        return activity.read_plan(transaction, plan_id)


@router.get("/plans/{plan_id}/units", response_model=list[schemas.PlanUnit])
def plan_units(request: Request, response: Response, plan_id: Id, paging: Annotated[Paging, Query()]) -> list[Record]:
    """Exactly what a plan changes. A superseded plan keeps no units."""
    with reading(request) as transaction:
        found = plans.find_plan(transaction, plan_id)
        units = plans.plan_units(transaction, plan_id, paging.per_page, paging.offset)
    return paged(request, response, Listing(units, 0 if found["status"] == "superseded" else found["count"], paging))


@router.post("/plans/{plan_id}/approve", response_model=schemas.PlanWithLog)
def approve(request: Request, plan_id: Id, by: ProgramApprover, body: schemas.Approval | None = None) -> Record:
    """Approve a pending plan, for a worker to apply. A large one needs `allow_large`."""
    with writing(request) as transaction:
        try:
            plans.approve(transaction, plan_id, by, allow_large=bool(body and body.allow_large))
        except Refused as refusal:
            raise type(refusal)(str(refusal).replace("--allow-large", "allow_large set to true")) from refusal
        return activity.read_plan(transaction, plan_id)


@router.post("/plans/{plan_id}/reject", response_model=schemas.PlanWithLog)
def reject(request: Request, plan_id: Id, by: ProgramApprover, body: schemas.Rejection | None = None) -> Record:
    """Turn down a plan that no worker has begun. May take `reason`."""
    with writing(request) as transaction:
        plans.reject(transaction, plan_id, by, body.reason if body else None)
        return activity.read_plan(transaction, plan_id)


@router.post("/plans/{plan_id}/undo", response_model=schemas.PlanWithLog)
def undo(request: Request, plan_id: Id, by: ProgramApprover) -> Record:
    """Have a worker restore what a plan removed or overwrote."""
    with writing(request) as transaction:
        plans.request_undo(transaction, plan_id, by)
        return activity.read_plan(transaction, plan_id)
