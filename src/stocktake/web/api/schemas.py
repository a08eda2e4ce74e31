"""What the API gives about issues, plans and events. A field that is not named here never leaves the server."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from stocktake.cleanup.records import JobTrouble, PlanStatus


class Failure(BaseModel):
    detail: str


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
    registry_code: str | None = None
    state: str | None = Field(None, description="What a decision about it may send back as `seen`.")


class TimelineEntry(BaseModel):
    """One event, or a run of `times` changes."""

    event_type: str
    times: int
    since: datetime
    at: datetime
    count: int | None
    highest_count: int | None
    severity: str | None
    actor: str | None
    note: str | None


class IssueWithEvidence(Issue):
    evidence: Any
    units: list[str] = Field([], description="The first 20.")
    unit_details: dict[str, str] = {}
    timeline: list[TimelineEntry] = []
    blind_spots: list[str] = Field([], description="Why it is not known whether this is still so.")


class Units(BaseModel):
    units: list[str]
    unit_details: dict[str, str]
    total: int = Field(description="How many units match.")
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
    large_reasons: list[str]
    unmendable: int
    undoable: bool
    proposed_by: str
    proposed_at: datetime
    decided_by: str | None
    decided_at: datetime | None
    finished_at: datetime | None
    undo_by: str | None
    outcome: str | None
    job_trouble: JobTrouble | None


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
    created_at: datetime
    plan_id: int | None
    state: str = Field(description="What a decision about it may send back as `seen`.")


class LogEntry(BaseModel):
    at: datetime
    actor: str
    act: str
    note: str | None


class PlanWithLog(Plan):
    unit_states: dict[str, int]
    can_be_undone_now: bool
    activity: str | None = Field(description="What is happening to a plan that waits for a worker.")
    job: Job | None
    log: list[LogEntry]


class PlanUnit(BaseModel):
    position: int
    unit: str
    change: str
    planned_change: str
    state: str
    meaning: str = Field(description="What the state means in this plan, such as `not restored`.")
    note: str | None


class UnmendableUnit(BaseModel):
    unit: str
    reason: str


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
