"""The list of plans, and the page on which one is decided."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Annotated, TypeVar, get_args

from fastapi import APIRouter, Form, Query, Request, Response

from stocktake.cleanup import plans
from stocktake.cleanup.plans import Plan, PlanStatus
from stocktake.cleanup.standing import read_standing
from stocktake.core.errors import AlreadyDone, Refused
from stocktake.core.model import SAMPLE_SIZE
from stocktake.store.session import Transaction
from stocktake.web.access import FormApprover
from stocktake.web.database import reading, writing
from stocktake.web.listings import plan_listing
from stocktake.web.parameters import Id, Listing, Note, PlanFilter, PlanPaging, Seen
from stocktake.web.rendering import download, page_of_results, see

router = APIRouter()
_BATCH = 10_000
_Row = TypeVar("_Row")


@router.get("/plans")
def plan_list(request: Request, wanted: Annotated[PlanFilter, Query()]) -> Response:
    with reading(request) as transaction:
        listing, counts = plan_listing(transaction, wanted), plans.count_by_status(transaction)
        return page_of_results(
            request, transaction, "plans", listing=listing, counts=counts, wanted=wanted, statuses=get_args(PlanStatus)
        )


@router.get("/plans/{plan_id}")
def plan(request: Request, plan_id: Id, paging: Annotated[PlanPaging, Query()]) -> Response:
    with reading(request) as transaction:
        standing = read_standing(transaction, plan_id)
        units = plans.plan_units(transaction, plan_id, paging.per_page, paging.offset)
        return page_of_results(
            request,
            transaction,
            "plan",
            standing=standing,
            plan=standing.plan,
            deciding=paging.deciding,
            listing=Listing(units, standing.plan.count, paging),
            unmendable=plans.unmendable_units(transaction, plan_id, SAMPLE_SIZE),
        )


@router.get("/plans/{plan_id}/units.csv")
def units_csv(request: Request, plan_id: Id) -> Response:
    with reading(request) as transaction:
        found = plans.find_plan(transaction, plan_id)
    units = _in_batches(request, found, found.count, plans.plan_units)
    rows = ([unit.unit, unit.change, unit.state, unit.note, found.word_for(unit.state)] for unit in units)
    return download(f"plan-{plan_id}", ["unit", "change", "state", "note", "meaning"], rows)


@router.get("/plans/{plan_id}/unmendable.csv")
def unmendable_csv(request: Request, plan_id: Id) -> Response:
    with reading(request) as transaction:
        found = plans.find_plan(transaction, plan_id)
    units = _in_batches(request, found, found.unmendable, plans.unmendable_units)
    return download(f"plan-{plan_id}-unmendable", ["unit", "reason"], units)


def _in_batches(
    request: Request, plan: Plan, count: int, read: Callable[[Transaction, int, int, int], list[_Row]]
) -> Iterator[_Row]:
    for after in range(0, count, _BATCH):
        with reading(request) as transaction:
            rows = read(transaction, plan.id, _BATCH, after)
            if (now := plans.find_plan(transaction, plan.id).status) != plan.status:
                raise Refused(f"Plan {plan.id} is now {now}, so this list is incomplete. Ask for it again.")
        yield from rows


@router.post("/plans/{plan_id}/approve")
def approve(
    request: Request,
    plan_id: Id,
    by: FormApprover,
    allow_large: Annotated[bool, Form()] = False,
    seen: Annotated[Seen, Form()] = None,
) -> Response:
    try:
        with suppress(AlreadyDone), writing(request) as transaction:
            plans.approve(transaction, plan_id, by, allow_large=allow_large, seen=seen)
    except plans.NeedsConsent as refusal:
        raise Refused(f"{refusal} If you are sure, tick the box when you approve it.") from refusal
    return see(f"/plans/{plan_id}")


@router.post("/plans/{plan_id}/reject")
def reject(
    request: Request,
    plan_id: Id,
    by: FormApprover,
    reason: Annotated[Note, Form()] = "",
    seen: Annotated[Seen, Form()] = None,
) -> Response:
    with suppress(AlreadyDone), writing(request) as transaction:
        plans.reject(transaction, plan_id, by, reason.strip() or None, seen=seen)
    return see(f"/plans/{plan_id}")


@router.post("/plans/{plan_id}/undo")
def undo(request: Request, plan_id: Id, by: FormApprover, seen: Annotated[Seen, Form()] = None) -> Response:
    with suppress(AlreadyDone), writing(request) as transaction:
        plans.request_undo(transaction, plan_id, by, seen=seen)
    return see(f"/plans/{plan_id}")
