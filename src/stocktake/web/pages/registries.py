"""The overview, and the page of one registry."""

from collections import Counter
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Form, Query, Request, Response

from stocktake.store.issues import decisions, history, surface
from stocktake.store.issues.search import Criteria, Search, search_issues
from stocktake.store.issues.surface import RegistryStatus
from stocktake.store.issues.verdict import ONLY_COUNTED, in_sections, read_status
from stocktake.web.access import FormApprover
from stocktake.web.database import reading, writing
from stocktake.web.parameters import Listing, Name, RegistryFilter
from stocktake.web.rendering import page, page_of_results, see

router = APIRouter()
_TREND_DAYS = 14


class _Line(NamedTuple):
    section: str
    row: RegistryStatus


@router.get("/")
def overview(request: Request, wanted: Annotated[RegistryFilter, Query()]) -> Response:
    with reading(request) as transaction:
        status = read_status(transaction)
        listing = _listing(status.registries, wanted)
        worst = history.worst_by_day(transaction, [line.row.code for line in listing.rows], _TREND_DAYS)
        pending = surface.pending_plans(transaction)
    return page(
        request,
        "overview",
        status=status,
        listing=listing,
        lines=[line for line in listing.rows if line.section != ONLY_COUNTED],
        folded=[line for line in listing.rows if line.section == ONLY_COUNTED],
        wanted=wanted,
        counts=Counter(name for row in status.registries for name in ("all", row.standing)),
        trends=worst,
        trend_days=_TREND_DAYS,
        pending=pending,
        totals=status.plain_totals if len(status.registries) > 1 else {},
    )


def _listing(registries: list[RegistryStatus], wanted: RegistryFilter) -> Listing[_Line]:
    search = Search(wanted.q)
    rows = [row for row in registries if wanted.status in ("all", row.standing) and search.matches(row.code, row.name)]
    lines = [_Line(section.title, row) for section in in_sections(rows) for row in section.rows]
    return Listing(lines[wanted.offset :][: wanted.per_page], len(lines), wanted)


@router.get("/registries/{code:path}")
def registry(request: Request, code: Name) -> Response:
    with reading(request) as transaction:
        rows = surface.registries(transaction, surface.flags(transaction))
        found = surface.find_registry(rows, code)
        return page_of_results(
            request,
            transaction,
            "registry",
            registry=found,
            checked=found.checked,
            has_catalog=surface.has_catalog(transaction),
            pending=surface.pending_plans(transaction),
            children=[row for row in rows if row.parent_code == code],
            history=_since_the_first_scan(history.history(transaction, code)),
            issues=search_issues(transaction, Criteria(source="stocktake", scope=code), None).own,
        )


def _since_the_first_scan(days: list[history.Day]) -> list[history.Day]:
    """So that a young history is not squeezed into a corner of its chart."""
    first = next((index for index, day in enumerate(days) if (day.worst, day.counted) != (None, None)), len(days))
    return days[min(first, len(days) - _TREND_DAYS) :]


@router.post("/registries/{code:path}/pin")
def pin(request: Request, code: Name, by: FormApprover, pinned: Annotated[bool, Form()]) -> Response:
    with writing(request) as transaction:
        (decisions.pin if pinned else decisions.unpin)(transaction, code, by)
    # Back on the registry's page, the second half of a double click would take the pin away again.
    return see("/#registries")


@router.post("/definitions/{condition}/ratify")
def ratify(request: Request, condition: str, by: FormApprover) -> Response:
    with writing(request) as transaction:
        decisions.ratify(transaction, condition, by)
    return see("/")
