"""Plans as people deal with them: their records, and reading, approving, rejecting and asking for an undo.

A decision may carry `seen`, the status that the person was shown. It is refused if the plan has moved on since.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from stocktake.core.errors import AlreadyDone, NotFound, Outdated, Refused, moment
from stocktake.core.units import Unit
from stocktake.db.queries import Queries
from stocktake.db.replica import DatabaseIdentity
from stocktake.store.binding import bound_database
from stocktake.store.events import jobs
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)
PlanStatus = Literal["pending", "approved", "applied", "skipped", "rejected", "superseded", "failed", "undone"]
UnitState = Literal["planned", "started", "done", "skipped", "failed", "restored", "purged"]
JobTrouble = Literal["dead", "retrying"]

_TROUBLES = {"dead": "the worker has given up", "retrying": "failed, and will be tried again"}
# The token is what makes a quarantine folder's name unguessable.
HIDDEN = ("token", "call_transaction", "finding_id", "target")
WORKFLOW = "stocktake"  # the actor in the audit log where no person acted
BEGAN_TO_PURGE = "began to purge"  # logged before the first file is deleted, and followed by "purged"
_DECISIONS = {
    "approved": "approved",
    "rejected": "rejected",
    "withdrew": "withdrew",
    "asked for undo": "asked to undo",
}  # by audit log act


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


class NeedsConsent(Refused):
    """A large plan was approved without consent to its size. Each front end adds how to give that."""

    def __init__(self, message: str, reasons: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.reasons = reasons


def list_plans(
    transaction: Transaction,
    *,
    status: str | None = None,
    finding_id: int | None = None,
    limit: int | None = None,
    offset: int = 0,
    pending_first: bool = False,
) -> list[Plan]:
    """Newest first."""
    wanted = {"status": status, "finding_id": finding_id, "limit": limit, "offset": offset}
    return transaction.records(Plan, QUERIES["plans"], wanted | {"id": None, "pending_first": pending_first})


def count_by_status(transaction: Transaction) -> dict[str, int]:
    return {row["status"]: row["count"] for row in transaction.rows(QUERIES["count_by_status"])}


def find_plan(transaction: Transaction, plan_id: int, *, lock: bool = False) -> Plan:
    if lock:
        transaction.execute(QUERIES["lock"], {"id": plan_id})
    wanted = {"id": plan_id, "status": None, "finding_id": None, "limit": 1, "offset": 0, "pending_first": False}
    plan = transaction.record(Plan, QUERIES["plans"], wanted)
    if plan is None:
        raise NotFound(f"There is no plan {plan_id}. `stocktake plans list` shows the ids.")
    return plan


def plan_units(transaction: Transaction, plan_id: int, limit: int | None, after: int = 0) -> list[PlanUnit]:
    return transaction.records(PlanUnit, QUERIES["units"], {"id": plan_id, "limit": limit, "after": after})


def unmendable_units(transaction: Transaction, plan_id: int, limit: int | None, after: int = 0) -> list[Unit]:
    """The units that the plan leaves out, each with the reason as its detail."""
    return transaction.records(Unit, QUERIES["unmendable"], {"id": plan_id, "limit": limit, "after": after})


def unit_states(transaction: Transaction, plan_id: int) -> dict[UnitState, int]:
    return {row["state"]: row["count"] for row in transaction.rows(QUERIES["states"], {"id": plan_id})}


def audit_trail(transaction: Transaction, plan_id: int) -> list[AuditEntry]:
    return transaction.records(AuditEntry, QUERIES["trail"], {"id": plan_id})


def log(transaction: Transaction, plan_id: int, actor: str, act: str, note: str | None = None) -> None:
    transaction.execute(QUERIES["log"], {"id": plan_id, "actor": actor, "act": act, "note": note})


def approve(
    transaction: Transaction, plan_id: int, by: str, *, allow_large: bool = False, seen: str | None = None
) -> Plan:
    plan = find_plan(transaction, plan_id, lock=True)
    objection = None if plan.status == "pending" else f"is {_standing(plan)}; only a pending plan can be approved"
    _require_decidable(transaction, plan, by, "approved", seen, objection)
    if plan.is_large and not allow_large:
        why = f"Plan {plan_id} is large. {' '.join(plan.large_reasons)} Make sure that the data really should go."
        raise NeedsConsent(why, plan.large_reasons)
    decision = {"id": plan_id, "status": "approved", "by": by, "allow_large": allow_large, "outcome": None}
    transaction.execute(QUERIES["decide"], decision)
    log(transaction, plan_id, by, "approved", "with --allow-large" if allow_large else None)
    jobs.wake_plan(transaction, plan_id)
    return find_plan(transaction, plan_id)


def reject(
    transaction: Transaction, plan_id: int, by: str, reason: str | None = None, *, seen: str | None = None
) -> Plan:
    """Turn down a pending plan, or withdraw an approved one that no worker has begun."""
    plan, objection = find_plan(transaction, plan_id, lock=True), None
    if plan.status not in ("pending", "approved") or has_begun(transaction, plan):
        standing = "being applied" if plan.status == "approved" else _standing(plan)
        objection = f"is {standing}, so it can no longer be rejected"
    _require_decidable(transaction, plan, by, "rejected", seen, objection)
    decision = {"id": plan_id, "status": "rejected", "by": by, "allow_large": False, "outcome": reason}
    transaction.execute(QUERIES["decide"], decision)
    log(transaction, plan_id, by, "withdrew" if plan.status == "approved" else "rejected", reason)
    return find_plan(transaction, plan_id)


def has_begun(transaction: Transaction, plan: Plan) -> bool:
    return bool(plan.call_transaction or unit_states(transaction, plan.id).keys() - {"planned"})


def undo_objection(plan: Plan, states: Collection[UnitState]) -> str | None:
    """Why the plan cannot be undone now; None if it can."""
    has_changes = "done" in states or "started" in states
    if "purged" in states and not has_changes:
        return "has had its quarantine emptied, so there is nothing left to restore"
    if not plan.undoable:
        return "ran the site's own SQL, which Stocktake cannot undo"
    if plan.undo_by:
        return f"is already being undone for {plan.undo_by}"
    return None if has_changes else f"is {plan.status} and has no change to undo"


def foreign_database(transaction: Transaction, plan: Plan) -> str | None:
    """An objection, if the plan was made for another database than the one that the store now serves."""
    made_for = transaction.record(DatabaseIdentity, QUERIES["database"], {"id": plan.id})
    served = bound_database(transaction)
    if made_for is None or served is None or made_for.is_same_as(served):
        return None
    objection = f"was made for the database {made_for}, and the store now serves {served}"
    if made_for.name == served.name:
        objection += ". If it is the same site, run `stocktake migrate --rebind --by NAME`"
    return objection


def request_undo(transaction: Transaction, plan_id: int, by: str, *, seen: str | None = None) -> Plan:
    """Also stops a plan that is halfway: the worker checks before each batch."""
    plan = find_plan(transaction, plan_id, lock=True)
    objection = undo_objection(plan, unit_states(transaction, plan_id)) or foreign_database(transaction, plan)
    _require_decidable(transaction, plan, by, "asked for undo", seen, objection)
    job = jobs.job_of_plan(transaction, plan_id)
    if job and job.status == "dead":  # it was to apply the plan, which nobody wants any more
        jobs.discard(transaction, job.id, by)
    transaction.execute(QUERIES["request_undo"], {"id": plan_id, "by": by})
    log(transaction, plan_id, by, "asked for undo")
    jobs.wake_plan(transaction, plan_id)
    return find_plan(transaction, plan_id)


def supersede(transaction: Transaction, plan_id: int, reason: str) -> None:
    """Retire a plan that has changed nothing. Its units go, or a busy site would pile up a list with every scan."""
    transaction.execute(QUERIES["supersede"], {"id": plan_id, "reason": reason})
    log(transaction, plan_id, WORKFLOW, "superseded", reason)


def _require_decidable(
    transaction: Transaction, plan: Plan, by: str, act: str, seen: str | None, objection: str | None
) -> None:
    """Raise if there is an objection or the plan has moved on, and say who decided what."""
    if objection is None and seen in (None, plan.status):
        return
    last = next((entry for entry in reversed(audit_trail(transaction, plan.id)) if entry.act in _DECISIONS), None)
    news = f"{last.actor} {_DECISIONS[last.act]} plan {plan.id} at {moment(last.at)}. " if last else ""
    standing = f"Plan {plan.id} {objection or f'is now {_standing(plan)}'}."
    is_repeated = last and last.actor == by and (last.act == act or (last.act, act) == ("withdrew", "rejected"))
    if is_repeated and plan.status != "superseded":
        raise AlreadyDone(f"{news}{standing}")
    if seen not in (None, plan.status):
        raise Outdated(f"{news}{standing} Nothing was done.")
    raise Refused(f"{news}{standing}")


def _standing(plan: Plan) -> str:
    return f"superseded ({plan.outcome})" if plan.status == "superseded" else plan.status
