"""The values that requests carry, each with its limits."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import HTTPException, Path, Request
from pydantic import AfterValidator, BaseModel, Field

from stocktake.conditions import CONDITIONS
from stocktake.store.session import Record
from stocktake.web.addresses import name_in


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


def _known_condition(name: str) -> str:
    if name and name not in CONDITIONS:
        raise ValueError(f"must be one of {', '.join(CONDITIONS)}")
    return name


async def refuse_unknown_parameters(request: Request) -> None:
    """A misspelt filter would otherwise give an unfiltered list that looks like an answer."""
    fields = request.scope["route"].dependant.query_params
    known = [name for field in fields for name in getattr(field.field_info.annotation, "model_fields", [field.alias])]
    for name in request.query_params:
        if name not in known:
            raise HTTPException(422, f"{name}: No such parameter. This address takes {', '.join(known) or 'none'}.")


Name = Annotated[str, AfterValidator(name_in)]
Id = Annotated[int, Path(ge=1, lt=2**63)]
Note = Annotated[str, Field(max_length=1000), AfterValidator(_without_nul)]
Search = Annotated[str, Field(max_length=400)]
PlanStatus = Literal["pending", "approved", "applied", "rejected", "superseded", "failed", "undone"]


class Paging(BaseModel):
    page: int = Field(1, ge=1, le=1_000_000)
    per_page: int = Field(50, ge=1, le=1000)

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.per_page

    @property
    def window(self) -> dict[str, int]:
        return {"limit": self.per_page, "offset": self.offset}


@dataclass(frozen=True)
class Listing:
    """One page of a longer list."""

    rows: list[Record]
    total: int
    paging: Paging

    @property
    def has_more(self) -> bool:
        return self.paging.offset + self.paging.per_page < self.total


class PlanFilter(Paging):
    status: PlanStatus | Literal["all"] = "all"


class IssueFilter(Paging):
    q: Search = Field("", description="Text in the title, the summary or the key, in any case.")
    status: Literal["open", "archived", "resolved", "all"] = "open"
    severity: Literal["critical", "high", "warning", "info", "all"] = "all"
    type: str = Field("", description="An issue_type, or `(none)` for untyped rows.")
    issue_type: str = Field("", description="The same as `type`.")
    condition: Annotated[str, AfterValidator(_known_condition)] = Field("", description="Such as `stray_file`.")
    source: str = Field("", description="`stocktake`, `others`, a source's name, or `(none)`. Default: every source.")
    scope: str = Field("", description="An entity_code, such as a registry's code.")


class RegistryFilter(Paging):
    per_page: int = Field(200, ge=1, le=1000)
    q: Search = ""
    status: Literal["failed", "unverified", "stale", "verified", "all"] = "all"


class UnitFilter(BaseModel):
    q: Search = Field("", description="Text in the unit's name. A search has one page; the CSV holds every match.")
    after: str | None = Field(None, description="The `next` of the page before.")
    per_page: int = Field(50, ge=1, le=10_000)
