"""Where a plan stands, in the words that the command line and the pages share."""

from dataclasses import dataclass
from typing import Any

from stocktake.cleanup import plans
from stocktake.cleanup.actions.table import ACTIONS
from stocktake.cleanup.plans import AuditEntry, Plan, PlanUnit, UnitState
from stocktake.core.text import plural
from stocktake.core.wording import command
from stocktake.store.events import jobs
from stocktake.store.events.jobs import Job
from stocktake.store.session import Transaction


def action_title(plan: Plan) -> str:
    action = ACTIONS.get(plan.condition, {}).get(plan.action)
    return action.title if action else plan.action


def unit_to_json(plan: Plan, unit: PlanUnit) -> dict[str, Any]:
    return unit.to_json() | {"meaning": plan.word_for(unit.state)}


@dataclass(frozen=True)
class Standing:
    plan: Plan
    states: dict[UnitState, int]
    log: list[AuditEntry]
    job: Job | None  # the one that has yet to apply or undo it
    workers: int
    undo_objection: str | None

    @property
    def is_waiting(self) -> bool:
        return self.plan.status == "approved" or self.plan.undo_by is not None

    @property
    def can_be_undone(self) -> bool:
        return self.undo_objection is None

    @property
    def can_be_withdrawn(self) -> bool:
        return self.plan.status == "approved" and not self.plan.call_transaction and set(self.states) <= {"planned"}

    @property
    def activity(self) -> str | None:
        """What is happening to a plan that waits for a worker."""
        job, task = self.job, "undo" if self.plan.undo_by else "apply"
        if not self.is_waiting:
            return None
        error = ((job and job.last_error) or "No error was recorded").rstrip(".")
        if job and self.plan.job_trouble == "dead":
            return (
                f"The worker has given up trying to {task} this plan, after {plural(job.attempts, 'attempt')}: "
                f"{error}. Mend the cause first. To try again, run {command('events', 'retry', job.id)}."
            )
        no_worker = "" if self.workers else " No worker is running. Start one with `stocktake worker`."
        if job and self.plan.job_trouble:
            return f"The last attempt to {task} this plan failed, and it will be tried again: {error}.{no_worker}"
        if job is None:
            return f"This plan waits until a scan can read its source again.{no_worker}"
        if job.status == "running" and self.workers:
            return f"A worker is {task}ing this plan."
        return f"{'The undo' if self.plan.undo_by else 'This plan'} waits for a worker.{no_worker}"

    @property
    def _has_unfinished_purge(self) -> bool:
        acts = [entry.act for entry in self.log if entry.act in (plans.BEGAN_TO_PURGE, "purged")]
        return acts[-1:] == [plans.BEGAN_TO_PURGE]

    @property
    def reversibility(self) -> str:
        if self.plan.status in ("pending", "approved"):
            return "It can be undone." if self.plan.undoable else "It cannot be undone."
        if self._has_unfinished_purge and self.states.get("done"):
            rest = " An undo brings back only the others." if self.can_be_undone else ""
            return f"A purge began and has not finished, so some of its files may be deleted for good.{rest}"
        if purged := self.states.get("purged"):
            rest = " The rest can be restored." if self.can_be_undone else " It cannot be undone."
            return f"{plural(purged, 'file')} of it {'was' if purged == 1 else 'were'} deleted for good.{rest}"
        if self.plan.undo_by:
            return "Its undo has been asked for."
        if self.plan.status == "undone":
            return "It was undone in part. The rest can be tried again." if self.can_be_undone else "It was undone."
        if not self.states.keys() & {"done", "started"} and not self.plan.call_transaction:
            return "It changed nothing."
        return "It can be undone." if self.can_be_undone else f"It cannot be undone: it {self.undo_objection}."

    def to_json(self) -> dict[str, Any]:
        return self.plan.to_json() | {
            "unit_states": self.states,
            "can_be_undone_now": self.can_be_undone,
            "activity": self.activity,
            "job": self.job and self.job.to_json(),
            "log": [entry.to_json() for entry in self.log],
        }


def read_standing(transaction: Transaction, plan_id: int) -> Standing:
    plan, states = plans.find_plan(transaction, plan_id), plans.unit_states(transaction, plan_id)
    return Standing(
        plan,
        states,
        plans.audit_trail(transaction, plan_id),
        jobs.job_of_plan(transaction, plan_id),
        jobs.live_workers(transaction),
        plans.undo_objection(plan, states) or plans.foreign_database(transaction, plan),
    )
