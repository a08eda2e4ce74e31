"""The status surface."""

from typing import Literal

from fastapi import APIRouter, Request

from stocktake.issues import surface
from stocktake.store.session import Record
from stocktake.web import standing
from stocktake.web.api import schemas
from stocktake.web.database import reading
from stocktake.web.parameters import Name

router = APIRouter(tags=["Status"])


@router.get("/status", response_model=schemas.Status)
def status(request: Request) -> Record:
    """The verdict, the last scan and the grand total."""
    with reading(request) as transaction:
        failing = [check for check in surface.watchdog(transaction) if not check["ok"]]
        last_scan, total = surface.last_scan(transaction), surface.grand_total(transaction)
        archived = surface.archived_outside(transaction)
    return {"ok": not failing, "failing": failing, "archived": archived, "last_scan": last_scan, "total": total}


@router.get("/totals", response_model=list[schemas.Total])
def totals(
    request: Request, by: Literal["composition_level", "species", "model", "verification_status"] = "composition_level"
) -> list[Record]:
    """The totals along one dimension. Rollups are left out, so nothing counts twice."""
    with reading(request) as transaction:
        return surface.totals(transaction, by)


@router.get("/registries", response_model=list[schemas.Registry])
def registries(request: Request) -> list[Record]:
    """Every registry, in the order of the overview."""
    with reading(request) as transaction:
        return surface.registries(transaction)


@router.get("/registries/{code:path}", response_model=schemas.RegistryWithHistory)
def registry(request: Request, code: Name) -> Record:
    """One registry, with its figures for each of the last 90 days."""
    with reading(request) as transaction:
        return standing.find_registry(transaction, code) | {"history": standing.history(transaction, code)}
