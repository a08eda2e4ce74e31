"""The list of plans, and the page on which one is decided."""

from collections.abc import Iterator
from operator import itemgetter
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from stocktake.cleanup import plans
from stocktake.errors import Refused
from stocktake.web import activity
from stocktake.web.access import FormApprover
from stocktake.web.database import reading, writing
from stocktake.web.parameters import Id, Listing, Note, Paging, PlanFilter
from stocktake.web.rendering import download, page, see

router = APIRouter()
_UNIT_COLUMNS = ("unit", "change", "state", "note")
_BATCH = 10_000


@router.get("/plans")
def plan_list(request: Request, wanted: Annotated[PlanFilter, Query()]) -> Response:
    with reading(request) as transaction:
        listing, counts = activity.plan_listing(transaction, wanted), activity.plan_counts(transaction)
    return page(request, "plans", listing=listing, counts=counts, wanted=wanted)


@router.get("/plans/{plan_id}")
def plan(request: Request, plan_id: Id, paging: Annotated[Paging, Query()]) -> Response:
    with reading(request) as transaction:
        found, workers = activity.read_plan(transaction, plan_id), activity.live_workers(transaction)
        units = plans.plan_units(transaction, plan_id, paging.per_page, paging.offset)
    return page(request, "plan", plan=found, listing=Listing(units, found["count"], paging), workers=workers)


@router.get("/plans/{plan_id}/units.csv")
def units_csv(request: Request, plan_id: Id) -> Response:
    with reading(request) as transaction:
        count, status = itemgetter("count", "status")(plans.find_plan(transaction, plan_id))

    def rows() -> Iterator[list[object]]:
        for after in range(0, count, _BATCH):
            with reading(request) as transaction:
                units = plans.plan_units(transaction, plan_id, _BATCH, after)
                if (now := plans.find_plan(transaction, plan_id)["status"]) != status:
                    raise Refused(f"Plan {plan_id} is now {now}, so this list is incomplete. Ask for it again.")
            yield from ([unit[name] for name in _UNIT_COLUMNS] for unit in units)

    return download(f"plan-{plan_id}", _UNIT_COLUMNS, rows())


@router.post("/plans/{plan_id}/approve")
def approve(request: Request, plan_id: Id, by: FormApprover, allow_large: Annotated[bool, Form()] = False) -> Response:
    with writing(request) as transaction:
        plans.approve(transaction, plan_id, by, allow_large=allow_large)
    return see(f"/plans/{plan_id}")


@router.post("/plans/{plan_id}/reject")
def reject(request: Request, plan_id: Id, by: FormApprover, reason: Annotated[Note, Form()] = "") -> Response:
    with writing(request) as transaction:
        plans.reject(transaction, plan_id, by, reason.strip() or None)
    return see(f"/plans/{plan_id}")


@router.post("/plans/{plan_id}/undo")
def undo(request: Request, plan_id: Id, by: FormApprover) -> Response:
    with writing(request) as transaction:
        plans.request_undo(transaction, plan_id, by)
    return see(f"/plans/{plan_id}")
