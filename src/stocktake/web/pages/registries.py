"""The overview, and the page of one registry."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from stocktake.issues import curation, surface
from stocktake.store.session import Record
from stocktake.web import activity, standing, wording
from stocktake.web.access import FormApprover
from stocktake.web.addresses import segment
from stocktake.web.database import reading, writing
from stocktake.web.issue_search import search_issues
from stocktake.web.matching import matcher
from stocktake.web.parameters import IssueFilter, Listing, Name, RegistryFilter
from stocktake.web.rendering import page, see

router = APIRouter()


@router.get("/")
def overview(request: Request, wanted: Annotated[RegistryFilter, Query()]) -> Response:
    with reading(request) as transaction:
        registries, checks = surface.registries(transaction), surface.watchdog(transaction)
        last_scan, listing = surface.last_scan(transaction), _listing(registries, wanted)
        archived = surface.archived_outside(transaction)
        values = {
            "trends": standing.trends(transaction, [row["code"] for row in listing.rows]),
            "counts": standing.status_counts(transaction),
            "total": surface.grand_total(transaction),
            "pivots": {dimension: surface.totals(transaction, dimension) for dimension in wording.DIMENSIONS},
            "pending": activity.plan_counts(transaction).get("pending", 0),
        }
    codes = {row["code"] for row in registries}
    return page(
        request,
        "overview",
        verdict=standing.verdict(checks, registries, archived, last_scan),
        last_scan=last_scan,
        overdue=any(row["is_stale"] for row in registries) or any(check["code"] == "(scans)" for check in checks),
        listing=listing,
        wanted=wanted,
        outside=[check for check in checks if not check["ok"] and check["code"] not in codes and last_scan],
        archived=archived,
        trend_days=standing.TREND_DAYS,
        **values,
    )


def _listing(registries: list[Record], wanted: RegistryFilter) -> Listing:
    if wanted.q or wanted.status != "all":
        matches = matcher(wanted.q)
        registries = [
            row | {"depth": 0}  # its parent may be filtered out
            for row in registries
            if wanted.status in ("all", row["verification_status"]) and matches(f"{row['code']} {row['name']}")
        ]
    return Listing(registries[wanted.offset :][: wanted.per_page], len(registries), wanted)


@router.get("/registries/{code:path}")
def registry(request: Request, code: Name) -> Response:
    with reading(request) as transaction:
        values = {
            "registry": standing.find_registry(transaction, code),
            "children": standing.children(transaction, code),
            "history": standing.history(transaction, code),
            "issues": search_issues(transaction, IssueFilter(status="all", source="stocktake", scope=code)).rows,
        }
    return page(request, "registry", **values)


@router.post("/registries/{code:path}/pin")
def pin(request: Request, code: Name, by: FormApprover, pinned: Annotated[bool, Form()]) -> Response:
    with writing(request) as transaction:
        (curation.pin if pinned else curation.unpin)(transaction, code, by)
    return see(f"/registries/{segment(code)}")


@router.post("/definitions/{condition}/ratify")
def ratify(request: Request, condition: str, by: FormApprover) -> Response:
    with writing(request) as transaction:
        curation.ratify(transaction, condition, by)
    return see("/")
