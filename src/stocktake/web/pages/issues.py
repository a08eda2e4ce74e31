"""The list of issues, and the page of one."""

from contextlib import suppress
from datetime import date, datetime, time
from time import monotonic
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from stocktake.cleanup import plans
from stocktake.cleanup.propose import NothingAbandoned
from stocktake.core.errors import AlreadyDone, Refused
from stocktake.store.issues import decisions, search
from stocktake.store.issues.blind_spots import blind_spots, last_scan
from stocktake.store.issues.history import timeline
from stocktake.store.issues.search import MatchingUnits, Search
from stocktake.store.issues.surface import has_catalog
from stocktake.store.issues.unit_lists import stream_units
from stocktake.store.session import Transaction
from stocktake.web.access import FormApprover
from stocktake.web.addresses import segment, unpacked
from stocktake.web.database import reading, store_of, writing
from stocktake.web.parameters import IssueFilter, Listing, Name, Note, Proposal, Seen, UnitPaging, Words
from stocktake.web.proposals import make_plan, offers
from stocktake.web.rendering import download, page, page_of_results, see

router = APIRouter()
_PLANS_SHOWN = 10
_CHOICES_SECONDS = 60


class FilterChoices:
    """The sources and types that the filter offers. Finding them reads the whole table, so they are kept a minute."""

    def __init__(self) -> None:
        self._choices: search.Choices | None = None
        self._expires = 0.0

    def read(self, transaction: Transaction) -> search.Choices:
        if self._choices is None or monotonic() > self._expires:
            self._choices, self._expires = search.choices(transaction), monotonic() + _CHOICES_SECONDS
        return self._choices


@router.get("/issues")
def issues(request: Request, wanted: Annotated[IssueFilter, Query()]) -> Response:
    with reading(request) as transaction:
        found = search.search_issues(transaction, wanted.criteria, wanted.per_page, wanted.offset)
        return page_of_results(
            request,
            transaction,
            "issues",
            found=found,
            listing=Listing([*found.own, *found.others], found.total, wanted),
            wanted=wanted,
            filtered=wanted != IssueFilter(),
            choices=request.app.state.filter_choices.read(transaction),
            conditions_found=search.conditions_found(transaction),
            last_scan=last_scan(transaction),
            most_units_searched=search.MOST_UNITS_SEARCHED,
        )


@router.get("/issues/{name:path}/units.csv")
def units_csv(request: Request, name: Name, q: Words = "") -> Response:
    with reading(request) as transaction:
        issue, wanted = search.find_own_issue(transaction, name), Search(q)
    units = (unit for unit in stream_units(lambda: reading(request), issue) if wanted.matches(*unit))
    return download(issue.coalesce_key, ["unit", "detail"], units)


@router.get("/issues/{name:path}")
def issue(request: Request, name: Name, wanted: Annotated[UnitPaging, Query()]) -> Response:
    with reading(request) as transaction:
        found = search.find_any_issue(transaction, name)
        if isinstance(found, search.OtherIssue):
            return page(request, "other_issue", issue=found)
        matching, spots = MatchingUnits(transaction, found, Search(wanted.q)), blind_spots(transaction)
        its_plans = plans.list_plans(transaction, finding_id=found.finding_id, limit=_PLANS_SHOWN, pending_first=True)
        return page(
            request,
            "issue",
            issue=found,
            listing=Listing(matching.window(wanted.per_page, wanted.offset), matching.total, wanted),
            wanted=wanted,
            timeline=timeline(transaction, found.finding_id),
            plans=its_plans,
            offers=offers(store_of(request).config, found, its_plans),
            has_catalog=has_catalog(transaction),
            blind_spots=sorted(spots, key=lambda spot: not spot.concerns(found)),
        )


@router.post("/issues/{name:path}/archive")
def archive(
    request: Request,
    name: Name,
    by: FormApprover,
    reason: Annotated[Note, Form()] = "",
    until: Annotated[date | None, Form(gt=date(1970, 1, 2), lt=date(9999, 1, 1))] = None,
    seen: Annotated[Seen, Form()] = None,
) -> Response:
    moment = datetime.combine(until, time()).astimezone() if until else None
    with suppress(AlreadyDone), writing(request) as transaction:
        search.find_own_issue(transaction, name)
        decisions.archive(transaction, name, reason=" ".join(reason.split()), by=by, until=moment, seen=seen)
    return see(f"/issues/{segment(name)}")


@router.post("/issues/{name:path}/unarchive")
def unarchive(request: Request, name: Name, by: FormApprover, seen: Annotated[Seen, Form()] = None) -> Response:
    with suppress(AlreadyDone), writing(request) as transaction:
        search.find_own_issue(transaction, name)
        decisions.unarchive(transaction, name, by=by, seen=seen)
    return see(f"/issues/{segment(name)}")


@router.post("/issues/{name:path}/plans")
def propose(
    request: Request,
    name: Name,
    by: FormApprover,
    action: Annotated[Note, Form()],
    match: Annotated[list[str] | None, Form()] = None,
    ticked: Annotated[bool, Form()] = False,
    replaces: Annotated[int, Form(ge=0)] = 0,
    seen: Annotated[Seen, Form()] = None,
) -> Response:
    if ticked and not match:
        raise Refused("Nothing was ticked. Tick what the plan should take.")
    globs = [unpacked(value) for value in match or ()]
    wanted = Proposal.model_construct(action=action, match=globs, replaces=replaces, seen=seen)
    try:
        return see(f"/plans/{make_plan(request, name, by, wanted)}")
    except NothingAbandoned as refusal:
        raise Refused("No scan saw a row give any of these up. Tick what you know can go.") from refusal
