"""What the API takes and gives. A field that is not named here never leaves the server."""

from datetime import datetime
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, StrictBool

from stocktake.model import Model, VerificationStatus
from stocktake.web.parameters import Note, PlanStatus


class Failure(BaseModel):
    detail: str


class Check(BaseModel):
    code: str
    reason: str


class Health(BaseModel):
    ok: bool
    failing: list[Check]


class Figures(BaseModel):
    """Null is a figure that could not be measured."""

    counted: int | None
    actual: int | None
    orphan: int | None
    phantom: int | None
    gap: int | None


class Registry(Figures):
    code: str
    name: str
    model: Model
    parent_code: str | None
    composition_level: str | None
    species: str | None
    verification_status: VerificationStatus
    warning_flags: list[str]
    next_action: str | None
    pinned: bool
    is_stale: bool
    scanned_at: datetime | None
    details: dict[str, Any]


class Day(Figures):
    until: datetime = Field(description="The figures are the last of the 24 hours before this.")


class RegistryWithHistory(Registry):
    history: list[Day]


class Total(Figures):
    value: str | None
    registries: int
    unmeasured: int
    phantom_status: Literal["RATIFIED", "PIVOT_MISSING"]


class Scan(BaseModel):
    started_at: datetime
    finished_at: datetime
    complete: bool


class Status(Health):
    archived: list[Check] = Field(description="Archived issues outside the registries. They hold, and fail no check.")
    last_scan: Scan | None
    total: Total | None


class Issue(BaseModel):
    id: int | str
    coalesce_key: str | None
    source: str | None
    read_only: bool = Field(
        description="True for another source's row, which has none of the fields from `condition` on."
    )
    title: str | None
    issue_type: str | None
    severity: str | None
    status: str | None
    entity_type: str | None
    entity_code: str | None
    occurrence_count: int | None
    reopen_count: int | None
    first_seen_at: datetime | None
    last_seen_at: datetime | None
    condition: str | None = None
    summary: str | None = None
    next_action: str | None = None
    count: int | None = None
    units_kept: int | None = None
    rechecked: bool | None = None
    archived_until: datetime | None = None


class IssueWithEvidence(Issue):
    evidence: Any
    units: list[str] = Field([], description="The first 20.")


class Units(BaseModel):
    units: list[str]
    has_more: bool
    next: str | None


class Pin(BaseModel):
    id: int
    code: str
    pinned_at: datetime
    removed_at: datetime | None


class Plan(BaseModel):
    id: int
    coalesce_key: str
    action: str
    status: PlanStatus
    description: str
    preview: list[str]
    count: int
    left_out: int
    bytes: int
    removes: int
    scope_size: int
    is_large: bool
    undoable: bool
    proposed_by: str
    proposed_at: datetime
    decided_by: str | None
    decided_at: datetime | None
    finished_at: datetime | None
    undo_by: str | None
    outcome: str | None


class LogEntry(BaseModel):
    at: datetime
    actor: str
    act: str
    note: str | None


class PlanWithLog(Plan):
    unit_states: dict[str, int]
    can_be_undone_now: bool
    log: list[LogEntry]


class PlanUnit(BaseModel):
    position: int
    unit: str
    change: str
    state: str
    note: str | None


class Job(BaseModel):
    id: int
    task: str
    subscriber: str
    subject: str
    status: Literal["waiting", "running", "done", "dead"]
    attempts: int
    last_error: str | None
    failed_at: datetime | None
    retry_at: datetime | None


class Event(BaseModel):
    id: int
    event_type: str
    ref_table: str
    ref_id: str
    coalesce_key: str | None
    count: int | None
    severity: str | None
    actor: str | None
    note: str | None
    created_at: datetime
    deliveries: list[Job]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Approval(Body):
    allow_large: StrictBool = Field(False, description="Consent to a plan whose `is_large` is true.")


class Rejection(Body):
    reason: Note | None = None


class Proposal(Body):
    action: Note


class Archiving(Body):
    reason: Note
    until: AwareDatetime | None = Field(None, lt=datetime.fromisoformat("9999-01-01T00:00Z"))
