"""The values that requests carry, each with its limits. In a body, a field that is not named here is an error."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Generic, Literal, TypeVar

from fastapi import HTTPException, Path, Request
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, StrictBool

from stocktake.cleanup.plans import PlanStatus
from stocktake.core.conditions import CONDITIONS
from stocktake.store.issues.search import Criteria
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
Seen = Annotated[str | None, Field(max_length=100)]  # the state that the person was shown
Globs = Annotated[list[Note], Field(max_length=1000)]
Words = Annotated[str, Field(max_length=400)]
_Row = TypeVar("_Row")


class Paging(BaseModel):
    page: int = Field(1, ge=1, le=1_000_000)
    per_page: int = Field(50, ge=1, le=1000)

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.per_page


@dataclass(frozen=True)
class Listing(Generic[_Row]):
    """One page of a longer list."""

    rows: list[_Row]
    total: int
    paging: Paging

    @property
    def has_more(self) -> bool:
        return self.paging.offset + self.paging.per_page < self.total


class PlanFilter(Paging):
    status: PlanStatus | Literal["all"] = "all"


class IssueFilter(Paging):
    q: Words = Field("", description="Words or quoted phrases in the issue's own text and one unit, in any order.")
    status: Literal["open", "archived", "resolved", "all"] = "open"
    severity: Literal["critical", "high", "warning", "info", "all"] = "all"
    type: str = Field("", description="An issue_type, or `(none)` for untyped rows.")
    issue_type: str = Field("", description="The same as `type`.")
    condition: Annotated[str, AfterValidator(_known_condition)] = Field("", description="Such as `stray_file`.")
    source: str = Field("", description="`stocktake`, `others`, a source's name, or `(none)`. Default: every source.")
    scope: str = Field("", description="An entity_code, such as a registry's code.")

    @property
    def criteria(self) -> Criteria:
        return Criteria(**self.model_dump(exclude={"page", "per_page"}))


class RegistryFilter(Paging):
    per_page: int = Field(200, ge=1, le=1000)
    q: Words = ""
    status: Literal["failed", "unverified", "stale", "verified", "counted", "all"] = "all"


class UnitPaging(Paging):
    q: Words = ""
    timeline: Literal["latest", "all"] = "latest"


class PlanPaging(Paging):
    deciding: bool = False  # the page shows its form, and holds still


class EventPaging(Paging):
    dead_page: int = Field(1, ge=1, le=1_000_000)


class UnitFilter(BaseModel):
    q: Words = Field("", description="Words in the unit's name or detail, in any order.")
    after: str | None = Field(None, description="The `next` of the page before.")
    per_page: int = Field(50, ge=1, le=10_000)


class Decision(BaseModel):
    model_config = ConfigDict(extra="forbid")

    seen: Seen = Field(
        None, description="Refuse unless the issue or job still has this `state`, or the plan this `status`."
    )


class Approval(Decision):
    allow_large: StrictBool = Field(False, description="Consent to a plan whose `is_large` is true.")


class Rejection(Decision):
    reason: Note | None = None


class Proposal(Decision):
    action: Note
    match: Globs = Field([], description="Take the units that these globs name, in place of the abandoned ones.")
    replaces: int | None = Field(
        None, ge=0, description="The pending plan that you saw, or 0. Refuse if another person has made one since."
    )


class Archiving(Decision):
    reason: Note
    until: AwareDatetime | None = Field(None, lt=datetime.fromisoformat("9999-01-01T00:00Z"))
