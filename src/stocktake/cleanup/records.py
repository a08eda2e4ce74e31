"""A plan, its units and its audit log, as they are read from the store."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

PlanStatus = Literal["pending", "approved", "applied", "skipped", "rejected", "superseded", "failed", "undone"]
UnitState = Literal["planned", "started", "done", "skipped", "failed", "restored", "purged"]
JobTrouble = Literal["dead", "retrying"]

_TROUBLES = {"dead": "the worker has given up", "retrying": "failed, and will be tried again"}
# The token is what makes a quarantine folder's name unguessable.
HIDDEN = ("token", "call_transaction", "finding_id", "target")


@dataclass(frozen=True)
class Plan:
    id: int
    coalesce_key: str
    count: int
    condition: str
    entity_type: str
    entity_code: str
    registry_code: str | None
    finding_id: int
    action: str
    status: PlanStatus
    description: str
    preview: list[str]
    target: Mapping[str, Any]  # the configuration that was approved
    options: Mapping[str, str]  # given by whoever proposed it
    match: list[str]  # the globs with which that person named its units
    left_out: int  # how many of the units it does not include ...
    unmendable: int  # ... and for how many of those it gives a reason
    bytes: int
    removes: int
    scope_size: int
    is_large: bool
    large_reasons: list[str]
    allow_large: bool
    undoable: bool  # False too once its quarantine has been purged
    token: str
    asked_for: bool  # proposed by a person, not by the workflow
    proposed_by: str
    proposed_at: datetime
    decided_by: str | None
    decided_at: datetime | None
    call_transaction: str | None
    finished_at: datetime | None
    effect_due_at: datetime | None  # by when the site should have acted on it
    unconfirmed: bool
    undo_by: str | None  # not None while an undo waits for a worker
    outcome: str | None
    is_partly_undone: bool
    job_trouble: JobTrouble | None  # of the job that has yet to apply or undo it

    @property
    def caveat(self) -> str | None:
        """What a list must say beside the status, which alone would mislead."""
        caveats = []
        if self.is_partly_undone:
            caveats.append("in part")
        if self.undo_by:
            caveats.append("undo asked for")
        if self.job_trouble:
            caveats.append(_TROUBLES[self.job_trouble])
        return "; ".join(caveats) or None

    def word_for(self, state: UnitState) -> str:
        """What a unit's state means in this plan. In an undone plan, for one, `done` is bad news."""
        if state == "planned" and self.status not in ("pending", "approved"):
            return "not applied"
        if state == "started" and self.status != "approved":
            return "interrupted"
        undone = "taken back" if self.action == "restore" else "restored"
        if state == "done" and self.status == "undone":
            return f"not {undone}"
        return undone if state == "restored" else state

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in HIDDEN}


@dataclass(frozen=True)
class PlanUnit:
    position: int  # from 1
    unit: str
    change: str  # what was really done, once it has been; until then, what is planned
    planned_change: str
    state: UnitState
    note: str | None
    row: Mapping[str, str | None] | None  # the values that a removed row had, as text

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


@dataclass(frozen=True)
class AuditEntry:
    at: datetime
    actor: str
    act: str
    note: str | None

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))
