"""Plans, and the decisions on them."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from stocktake.cleanup import plans
from stocktake.cleanup.plans import Plan
from stocktake.cleanup.standing import read_standing, unit_to_json
from stocktake.core.errors import Refused
from stocktake.web.access import ProgramApprover
from stocktake.web.api import schemas
from stocktake.web.database import reading, writing
from stocktake.web.listings import Json, paged, plan_listing
from stocktake.web.parameters import Approval, Decision, Id, Listing, Paging, PlanFilter, Rejection

router = APIRouter(tags=["Plans"])


@router.get("/plans", response_model=list[schemas.Plan])
def plan_list(request: Request, response: Response, wanted: Annotated[PlanFilter, Query()]) -> list[Json]:
    """Pending plans, and then the newest."""
    with reading(request) as transaction:
        return paged(request, response, plan_listing(transaction, wanted), Plan.to_json)


@router.get("/plans/{plan_id}", response_model=schemas.PlanWithLog)
def plan(request: Request, plan_id: Id) -> Json:
    """One plan, with its audit log."""
    with reading(request) as transaction:
        return read_standing(transaction, plan_id).to_json()


@router.get("/plans/{plan_id}/units", response_model=list[schemas.PlanUnit])
def plan_units(request: Request, response: Response, plan_id: Id, paging: Annotated[Paging, Query()]) -> list[Json]:
    """Exactly what a plan changes. A superseded plan keeps no units."""
    with reading(request) as transaction:
        found = plans.find_plan(transaction, plan_id)
        units = plans.plan_units(transaction, plan_id, paging.per_page, paging.offset)
    listing = Listing(units, 0 if found.status == "superseded" else found.count, paging)
    return paged(request, response, listing, lambda unit: unit_to_json(found, unit))


@router.get("/plans/{plan_id}/unmendable", response_model=list[schemas.UnmendableUnit])
def unmendable(request: Request, response: Response, plan_id: Id, paging: Annotated[Paging, Query()]) -> list[Json]:
    """The issue's units that a plan cannot mend, each with the reason."""
    with reading(request) as transaction:
        found = plans.find_plan(transaction, plan_id)
        units = plans.unmendable_units(transaction, plan_id, paging.per_page, paging.offset)
    listing = Listing(units, 0 if found.status == "superseded" else found.unmendable, paging)
    return paged(request, response, listing, lambda unit: {"unit": unit.name, "reason": unit.detail})


@router.post("/plans/{plan_id}/approve", response_model=schemas.PlanWithLog)
def approve(request: Request, plan_id: Id, by: ProgramApprover, body: Approval | None = None) -> Json:
    """Approve a pending plan, for a worker to apply. A large one needs `allow_large`."""
    body = body or Approval()
    with writing(request) as transaction:
        try:
            plans.approve(transaction, plan_id, by, allow_large=body.allow_large, seen=body.seen)
        except plans.NeedsConsent as refusal:
            raise Refused(f"{refusal} If you are sure, approve it with allow_large set to true.") from refusal
        return read_standing(transaction, plan_id).to_json()


@router.post("/plans/{plan_id}/reject", response_model=schemas.PlanWithLog)
def reject(request: Request, plan_id: Id, by: ProgramApprover, body: Rejection | None = None) -> Json:
    """Turn down a plan that no worker has begun. May take `reason`."""
    body = body or Rejection()
    with writing(request) as transaction:
        plans.reject(transaction, plan_id, by, body.reason, seen=body.seen)
        return read_standing(transaction, plan_id).to_json()


@router.post("/plans/{plan_id}/undo", response_model=schemas.PlanWithLog)
def undo(request: Request, plan_id: Id, by: ProgramApprover, body: Decision | None = None) -> Json:
    """Have a worker restore what a plan removed or overwrote."""
    with writing(request) as transaction:
        plans.request_undo(transaction, plan_id, by, seen=body.seen if body else None)
        return read_standing(transaction, plan_id).to_json()
