"""The status."""

from typing import Literal

from fastapi import APIRouter, Request

from stocktake.store.issues import history, surface
from stocktake.store.issues.verdict import read_status
from stocktake.web.api import schemas
from stocktake.web.database import reading
from stocktake.web.listings import Json
from stocktake.web.parameters import Name

router = APIRouter(tags=["Status"])


@router.get("/status", response_model=schemas.Status)
def status(request: Request) -> Json:
    """The verdict, what is wrong, what was checked, the last scan and the grand total."""
    with reading(request) as transaction:
        now = read_status(transaction)
    return now.to_json() | {"failing": [vars(check) for check in now.checks if not check.ok]}


@router.get("/totals", response_model=list[schemas.Total])
def totals(
    request: Request, by: Literal["composition_level", "species", "model", "verification_status"] = "composition_level"
) -> list[Json]:
    """The totals along one dimension. Rollups are left out, so nothing counts twice."""
    with reading(request) as transaction:
        return list(map(vars, surface.totals(transaction)[by]))


@router.get("/registries", response_model=list[schemas.Registry])
def registries(request: Request) -> list[Json]:
    """Every registry, each after its parent. Pinned ones come first, and then the worst."""
    with reading(request) as transaction:
        return [row.to_json() for row in surface.as_tree(surface.registries(transaction, surface.flags(transaction)))]


@router.get("/registries/{code:path}", response_model=schemas.RegistryWithHistory)
def registry(request: Request, code: Name) -> Json:
    """One registry, with its figures for each of the last 90 days."""
    with reading(request) as transaction:
        found = surface.find_registry(surface.registries(transaction, surface.flags(transaction)), code)
        return found.to_json() | {"history": list(map(vars, history.history(transaction, code)))}
