"""What the API gives. Each schema has the fields of the record that it is derived from, and those that it names.

So a new field of a record is served unless it is named in `without`. A test holds each schema against the fields that
have been agreed on, and fails until someone has decided.
"""

from collections.abc import Callable, Collection
from dataclasses import fields
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel, Field, create_model

from stocktake.cleanup import plans
from stocktake.core import measured
from stocktake.store.events import jobs, outbox
from stocktake.store.issues import blind_spots, decisions, lookup, search, surface, verdict
from stocktake.store.issues.history import Day as DayRecord
from stocktake.store.issues.history import Entry

_Schema = TypeVar("_Schema", bound=BaseModel)
_STATE = "What a decision about it may send back as `seen`."


def derived_from(
    record: type, *, without: Collection[str] = (), optional: bool = False
) -> Callable[[type[_Schema]], type[_Schema]]:
    """Give a schema the fields of a dataclass, except those that it has already. Optional ones default to null."""

    def derive(schema: type[_Schema]) -> type[_Schema]:
        types = get_type_hints(record)
        added: dict[str, Any] = {}
        for field in fields(record):
            if field.name not in without and field.name not in schema.model_fields:
                added[field.name] = (types[field.name] | None, None) if optional else (types[field.name], ...)
        return create_model(schema.__name__, __base__=schema, __doc__=schema.__doc__, **added)

    return derive


class Failure(BaseModel):
    detail: str


@derived_from(surface.WatchdogRow, without=["ok"])
class Check(BaseModel):
    """A row of the watchdog that fails."""


class Health(BaseModel):
    ok: bool
    failing: list[Check]


@derived_from(surface.Flag, without=["names_units"])
class Flag(BaseModel):
    """A finding that still holds."""

    title: str
    unfiled: str | None = Field(description="Why it has no issue, if the issue table refused its row.")


@derived_from(surface.RegistryStatus, without=["table_name", "group_by", "is_leaf", "depth"])
class Registry(BaseModel):
    """Null is a figure that could not be measured."""

    flags: list[Flag]
    every: float = Field(description="The seconds between its scans.")
    cost: float | None = Field(description="The seconds that its last scan took.")


@derived_from(DayRecord)
class Day(BaseModel):
    """The last figures of the day that ends at `until`. `worst` is the most units that were wrong at any scan of it."""


class RegistryWithHistory(Registry):
    history: list[Day]


@derived_from(surface.Total, without=["dimension"])
class Total(BaseModel):
    """Null is a total of which a part could not be measured."""


@derived_from(blind_spots.LastScan, without=["id", "age", "oldest_result_age"])
class Scan(BaseModel):
    """`complete` says whether it could read every source that it tried."""


@derived_from(measured.ContentRead)
class Content(BaseModel):
    """How much has been read. `bytes` and `files` have a checksum; `all_bytes` and `all_files` are in the roots."""

    share: float | None = Field(description="`bytes_read` of `all_bytes`. Null while a root cannot be measured.")


class Status(Health):
    archived: list[Check] = Field(description="Archived issues outside the registries. They hold, and fail no check.")
    last_scan: Scan | None
    total: Total | None
    verdict: verdict.Verdict
    flags: list[Flag]
    blind_spots: list[str] = Field(description="What is not known just now, and why.")
    checked: dict[str, int] = Field(description="How many of what were checked, such as `file`.")
    left_out: list[str]
    content: Content | None
    roots: list[dict[str, Any]] = Field(description="Where the files of each root are.")


@derived_from(lookup.Issue, without=[*lookup.INTERNAL, "evidence"], optional=True)
@derived_from(search.OtherIssue, without=["evidence"])
class Issue(BaseModel):
    id: int | str
    read_only: bool = Field(description="True for another source's row, in which `condition` and the like are null.")
    state: str | None = Field(None, description=_STATE)


@derived_from(Entry)
class TimelineEntry(BaseModel):
    """One event, or a run of `times` changes."""


class IssueWithEvidence(Issue):
    evidence: Any
    units: list[str] = Field([], description="The first 20.")
    unit_details: dict[str, str] = {}
    groups: list[dict[str, Any]] = Field(
        [], description="Strays or ghosts of one shape, with the `command` that takes them and the `ignore` line."
    )
    timeline: list[TimelineEntry] = []
    blind_spots: list[str] = Field([], description="Why it is not known whether this is still so.")


class Units(BaseModel):
    units: list[str]
    unit_details: dict[str, str]
    total: int = Field(description="How many units match.")
    has_more: bool
    next: str | None


@derived_from(decisions.Pin)
class Pin(BaseModel):
    """A registry that is, or was, kept at the top."""


# `options` may hold a path on the server.
@derived_from(plans.Plan, without=[*plans.HIDDEN, "options"])
class Plan(BaseModel):
    """A repair, from its proposal on."""


@derived_from(jobs.Job)
class Job(BaseModel):
    state: str = Field(description=_STATE)


class PlanWithLog(Plan):
    unit_states: dict[str, int]
    can_be_undone_now: bool
    activity: str | None = Field(description="What is happening to a plan that waits for a worker.")
    job: Job | None
    log: list[plans.AuditEntry]


# A removed row may hold anything, such as a password's hash, and a token gives no right to read the site's tables.
@derived_from(plans.PlanUnit, without=["row"])
class PlanUnit(BaseModel):
    meaning: str = Field(description="What the state means in this plan, such as `not restored`.")


class UnmendableUnit(BaseModel):
    unit: str
    reason: str


@derived_from(outbox.LoggedEvent, without=["outbox_id"])
class Event(BaseModel):
    deliveries: list[Job]
