"""The list of issues, and the page of one."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from stocktake.cleanup import plans
from stocktake.events.outbox import recent_events
from stocktake.issues import lifecycle, surface
from stocktake.issues.unit_lists import all_units
from stocktake.web.access import FormApprover
from stocktake.web.addresses import segment
from stocktake.web.database import reading, store_of, writing
from stocktake.web.issue_search import find_any_issue, find_own_issue, search_issues
from stocktake.web.matching import matcher
from stocktake.web.parameters import IssueFilter, Name, Note, Search, UnitFilter
from stocktake.web.proposals import make_plan, offered_actions
from stocktake.web.rendering import download, page, see
from stocktake.web.unit_search import unit_page

router = APIRouter()
_TIMELINE_LENGTH = 30
_PLANS_SHOWN = 10


@router.get("/issues")
def issues(request: Request, wanted: Annotated[IssueFilter, Query()]) -> Response:
    with reading(request) as transaction:
        listing, choices = search_issues(transaction, wanted), request.app.state.filter_choices.read(transaction)
        last_scan = surface.last_scan(transaction)
    filtered = wanted != IssueFilter()
    return page(
        request, "issues", listing=listing, wanted=wanted, choices=choices, filtered=filtered, last_scan=last_scan
    )


@router.get("/issues/{name:path}/units.csv")
def units_csv(request: Request, name: Name, q: Search = "") -> Response:
    with reading(request) as transaction:
        issue = find_own_issue(transaction, name)
    units = filter(matcher(q), all_units(lambda: reading(request), issue))
    return download(issue["coalesce_key"], ["unit"], ([unit] for unit in units))


@router.get("/issues/{name:path}")
def issue(request: Request, name: Name, wanted: Annotated[UnitFilter, Query()]) -> Response:
    with reading(request) as transaction:
        found = find_any_issue(transaction, name)
        if found["read_only"]:
            return page(request, "other_issue", issue=found)
        finding = found["finding_id"]
        units = unit_page(transaction, finding, wanted)
        timeline = recent_events(transaction, _TIMELINE_LENGTH, finding)
        its_plans = [
            plans.public(plan) for plan in plans.list_plans(transaction, finding_id=finding, limit=_PLANS_SHOWN)
        ]
    actions = offered_actions(store_of(request).config, found, its_plans)
    return page(
        request, "issue", issue=found, units=units, wanted=wanted, timeline=timeline, plans=its_plans, actions=actions
    )


@router.post("/issues/{name:path}/archive")
def archive(
    request: Request,
    name: Name,
    by: FormApprover,
    reason: Annotated[Note, Form()] = "",
    days: Annotated[int, Form(ge=0, le=3650)] = 0,
) -> Response:
    until = datetime.now(UTC) + timedelta(days) if days else None
    with writing(request) as transaction:
        find_own_issue(transaction, name)
        archived = lifecycle.archive(transaction, name, reason=" ".join(reason.split()), by=by, until=until)
    return see(f"/issues/{segment(archived['id'])}")


@router.post("/issues/{name:path}/plans")
def propose(request: Request, name: Name, by: FormApprover, action: Annotated[Note, Form()]) -> Response:
    return see(f"/plans/{make_plan(request, name, action, by)}")
