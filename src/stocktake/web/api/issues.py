"""Issues, their units, and the references that events carry."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from stocktake.errors import NotFound
from stocktake.issues import lifecycle
from stocktake.issues.unit_lists import first_units
from stocktake.model import SAMPLE_SIZE
from stocktake.store.session import Record
from stocktake.web import activity
from stocktake.web.access import ProgramApprover
from stocktake.web.api import schemas
from stocktake.web.api.listings import paged
from stocktake.web.database import reading, store_of, writing
from stocktake.web.issue_search import as_own, find_any_issue, find_own_issue, search_issues
from stocktake.web.parameters import IssueFilter, Name, UnitFilter
from stocktake.web.proposals import make_plan
from stocktake.web.unit_search import UnitPage, unit_page

router = APIRouter(tags=["Issues"])


@router.get("/issues", response_model=list[schemas.Issue])
def issues(request: Request, response: Response, wanted: Annotated[IssueFilter, Query()]) -> list[Record]:
    """Stocktake's issues, most urgent first, and then those of other sources."""
    with reading(request) as transaction:
        return paged(request, response, search_issues(transaction, wanted))


@router.get("/issues/{name:path}/units", response_model=schemas.Units)
def units(request: Request, name: Name, wanted: Annotated[UnitFilter, Query()]) -> UnitPage:
    """A page of an issue's units."""
    with reading(request) as transaction:
        return unit_page(transaction, find_own_issue(transaction, name)["finding_id"], wanted)


@router.get("/issues/{name:path}", response_model=schemas.IssueWithEvidence)
def issue(request: Request, name: Name) -> Record:
    """One issue, by its id or its `coalesce_key`."""
    with reading(request) as transaction:
        found = find_any_issue(transaction, name)
        return found | {
            "units": [] if found["read_only"] else first_units(transaction, found["finding_id"], SAMPLE_SIZE)
        }


@router.post("/issues/{name:path}/archive", response_model=schemas.Issue)
def archive(request: Request, name: Name, by: ProgramApprover, body: schemas.Archiving) -> Record:
    """Silence an issue until it gets worse. Takes `reason`, and may take `until`."""
    with writing(request) as transaction:
        find_own_issue(transaction, name)
        return as_own(lifecycle.archive(transaction, name, reason=body.reason, by=by, until=body.until))


@router.post("/issues/{name:path}/plans", response_model=schemas.PlanWithLog, status_code=201)
def propose(request: Request, name: Name, by: ProgramApprover, body: schemas.Proposal) -> Record:
    """Make a plan with this `action`. Nothing changes until it is approved."""
    plan_id = make_plan(request, name, body.action, by)
    with reading(request) as transaction:
        return activity.read_plan(transaction, plan_id)


@router.get("/references/{ref_table}/{ref_id:path}")
def reference(request: Request, ref_table: Name, ref_id: Name) -> schemas.IssueWithEvidence | schemas.Pin:
    """The issue or the pin that an event's payload refers to, as it is now."""
    if ref_table == store_of(request).layout.issues.table.name:
        return schemas.IssueWithEvidence.model_validate(issue(request, ref_id))
    with reading(request) as transaction:
        pin = activity.find_pin(transaction, ref_id) if ref_table == "pins" else None
    if pin is None:
        raise NotFound(f"No event of Stocktake's refers to row '{ref_id}' of '{ref_table}'.")
    return schemas.Pin.model_validate(pin)
