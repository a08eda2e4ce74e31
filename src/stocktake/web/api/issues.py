"""Issues, their units, and the references that events carry."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from stocktake.cleanup.standing import read_standing
from stocktake.core.conditions import CONDITIONS, ISSUE_SOURCE
from stocktake.core.errors import NotFound
from stocktake.core.model import SAMPLE_SIZE
from stocktake.core.wording import described_groups, units_to_json
from stocktake.store.issues import decisions
from stocktake.store.issues.blind_spots import blind_spots
from stocktake.store.issues.decisions import find_pin
from stocktake.store.issues.history import timeline
from stocktake.store.issues.lookup import Issue
from stocktake.store.issues.search import (
    MatchingUnits,
    OtherIssue,
    Search,
    find_any_issue,
    find_own_issue,
    search_issues,
)
from stocktake.store.issues.unit_lists import read_units
from stocktake.web.access import ProgramApprover
from stocktake.web.api import schemas
from stocktake.web.database import reading, store_of, writing
from stocktake.web.listings import Json, paged
from stocktake.web.parameters import Archiving, Decision, IssueFilter, Listing, Name, Proposal, UnitFilter
from stocktake.web.proposals import make_plan

router = APIRouter(tags=["Issues"])


def _to_json(issue: Issue | OtherIssue) -> Json:
    plain_id = {"id": issue.id if isinstance(issue.id, int) else str(issue.id)}
    if isinstance(issue, OtherIssue):
        return vars(issue) | plain_id | {"read_only": True}
    own = {"title": CONDITIONS[issue.condition].title, "source": ISSUE_SOURCE, "read_only": False}
    return issue.to_json() | plain_id | own


@router.get("/issues", response_model=list[schemas.Issue])
def issues(request: Request, response: Response, wanted: Annotated[IssueFilter, Query()]) -> list[Json]:
    """Stocktake's issues, most urgent first, and then those of other sources."""
    with reading(request) as transaction:
        found = search_issues(transaction, wanted.criteria, wanted.per_page, wanted.offset)
        response.headers["X-Blind-Spots"] = str(len(blind_spots(transaction)))
    rows: list[Issue | OtherIssue] = [*found.own, *found.others]
    return paged(request, response, Listing(rows, found.total, wanted), _to_json)


@router.get("/issues/{name:path}/units", response_model=schemas.Units)
def units(request: Request, name: Name, wanted: Annotated[UnitFilter, Query()]) -> Json:
    """A page of an issue's units, with their details."""
    with reading(request) as transaction:
        matching = MatchingUnits(transaction, find_own_issue(transaction, name), Search(wanted.q))
        page = matching.page_after(wanted.after, wanted.per_page)
    return units_to_json(page.units) | {"total": matching.total, "has_more": page.next is not None, "next": page.next}


@router.get("/issues/{name:path}", response_model=schemas.IssueWithEvidence)
def issue(request: Request, name: Name) -> Json:
    """One issue, by its id or its `coalesce_key`."""
    with reading(request) as transaction:
        found = find_any_issue(transaction, name)
        if isinstance(found, OtherIssue):
            return _to_json(found)
        return {
            **_to_json(found),
            **units_to_json(read_units(transaction, found.finding_id, SAMPLE_SIZE)),
            "groups": described_groups(found.coalesce_key, found.evidence),
            "timeline": list(map(vars, timeline(transaction, found.finding_id))),
            "blind_spots": [spot.text for spot in blind_spots(transaction) if spot.concerns(found)],
        }


@router.post("/issues/{name:path}/archive", response_model=schemas.Issue)
def archive(request: Request, name: Name, by: ProgramApprover, body: Archiving) -> Json:
    """Silence an issue until it gets worse. Takes `reason`, and may take `until`."""
    with writing(request) as transaction:
        find_own_issue(transaction, name)
        archived = decisions.archive(transaction, name, reason=body.reason, by=by, until=body.until, seen=body.seen)
    return _to_json(archived)


@router.post("/issues/{name:path}/unarchive", response_model=schemas.Issue)
def unarchive(request: Request, name: Name, by: ProgramApprover, body: Decision | None = None) -> Json:
    """Open an archived issue again."""
    with writing(request) as transaction:
        find_own_issue(transaction, name)
        return _to_json(decisions.unarchive(transaction, name, by=by, seen=body.seen if body else None))


@router.post("/issues/{name:path}/plans", response_model=schemas.PlanWithLog, status_code=201)
def propose(request: Request, name: Name, by: ProgramApprover, body: Proposal) -> Json:
    """Make a plan with this `action`, which may take `match`. Nothing changes until it is approved."""
    plan_id = make_plan(request, name, by, body)
    with reading(request) as transaction:
        return read_standing(transaction, plan_id).to_json()


@router.get("/references/{ref_table}/{ref_id:path}")
def reference(request: Request, ref_table: Name, ref_id: Name) -> schemas.IssueWithEvidence | schemas.Pin:
    """The issue or the pin that an event's payload refers to, as it is now."""
    if ref_table == store_of(request).layout.issues.table.name:
        return schemas.IssueWithEvidence.model_validate(issue(request, ref_id))
    with reading(request) as transaction:
        pin = find_pin(transaction, ref_id) if ref_table == "pins" else None
    if pin is None:
        raise NotFound(f"No event of Stocktake's refers to row '{ref_id}' of '{ref_table}'.")
    return schemas.Pin.model_validate(vars(pin))
