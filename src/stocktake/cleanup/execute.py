"""Applies and undoes plans. Killed at any point and run again, it neither repeats an effect nor loses one."""

import logging
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from stocktake.cleanup import plans
from stocktake.cleanup.actions.base import Action
from stocktake.cleanup.actions.table import ACTIONS
from stocktake.cleanup.context import action_of, selection_of, why_unverifiable
from stocktake.cleanup.effects import apply_units, settle_interrupted, undo_units
from stocktake.cleanup.journal import Journal, Stopped
from stocktake.cleanup.records import Plan, PlanStatus
from stocktake.cleanup.site_function import GUARD_ADVICE, call_once
from stocktake.db.queries import Queries
from stocktake.db.write import WriteRefused
from stocktake.errors import ConfigError, Refused, Unreadable
from stocktake.events.subscribers import wake_workflow
from stocktake.issues.lifecycle import lock_issues
from stocktake.scan import require_sound_start, run_unattended_scan
from stocktake.store.session import Store
from stocktake.text import printable

QUERIES = Queries(__file__)
log = logging.getLogger(__name__)


def advance(store: Store, plan_id: int) -> None:
    """Do what the plan is waiting for, then scan its scope: only a scan resolves an issue."""
    require_sound_start(store, will_scan=False)  # in a copy of the site, this supersedes the plan
    with Journal.locked(store, plan_id) as journal:
        with store.transaction() as transaction:
            plan = plans.find_plan(transaction, plan_id)
        if plan.undo_by:
            _undo(store, journal, plan, plan.undo_by)
        elif plan.status == "approved":
            with suppress(Stopped):  # whoever stopped it has queued what follows
                _apply_if_verifiable(store, journal, plan)
    with store.transaction() as transaction:
        finished = plans.find_plan(transaction, plan_id).finished_at is not None
    if finished:
        run_unattended_scan(store, selection_of(plan), "plan")
        with store.transaction() as transaction:
            lock_issues(transaction)
            wake_workflow(transaction, plan.coalesce_key)


def _apply_if_verifiable(store: Store, journal: Journal, plan: Plan) -> None:
    """A plan whose source is unverifiable stays approved. The resolution of that issue wakes it again."""
    if _waits(store, plan):
        return
    try:
        with action_of(store, plan) as action:
            _apply(store, journal, action, plan)
            delay = action.effect_delay()
    except WriteRefused as error:
        _finish(store, plan, "failed", plans.WORKFLOW, f"{str(error).rstrip('.')}. {GUARD_ADVICE}")
    except (Refused, ConfigError) as error:
        _finish(store, plan, "failed", plans.WORKFLOW, str(error))
    except Unreadable:
        run_unattended_scan(store, selection_of(plan), "recheck")
        if not _waits(store, plan):
            raise
    else:
        _finish(store, plan, "applied", plans.WORKFLOW, delay=delay)


def _waits(store: Store, plan: Plan) -> bool:
    with store.transaction() as transaction:
        if why := why_unverifiable(transaction, plan):
            transaction.execute(QUERIES["note"], {"id": plan.id, "outcome": f"Waiting. {why}"})
    return why is not None


def _apply(store: Store, journal: Journal, action: Action, plan: Plan) -> None:
    settle_interrupted(journal, action)
    approved = dict(plan.target)
    if approved.pop("call") != store.config.cleanup.called_by(plan.action) or not action.matches(approved):
        raise Refused("The configuration has changed since the plan was made.")
    if functions := store.config.cleanup.call.get(plan.action):
        call_once(journal, action.context, functions)
    apply_units(journal, action)


def _undo(store: Store, journal: Journal, plan: Plan, by: str) -> None:
    """Any error leaves the request standing, and the job is retried: what was saved must not be given up on."""
    with action_of(store, plan, undoing=True) as action:
        undo_units(journal, action)
    _finish(store, plan, "undone", by)


def _finish(
    store: Store, plan: Plan, status: PlanStatus, actor: str, reason: str | None = None, delay: timedelta = timedelta()
) -> None:
    with store.transaction() as transaction:
        plan = plans.find_plan(transaction, plan.id, lock=True)
        if plan.status in ("rejected", "superseded") and status != "undone":
            return
        states = plans.unit_states(transaction, plan.id)
        if status == "applied" and "failed" in states:
            status, reason = "failed", transaction.value(QUERIES["first_failure"], {"id": plan.id})
            if ACTIONS[plan.condition][plan.action].rolls_back:
                reason = f"{str(reason).rstrip('.')}. {GUARD_ADVICE}"
        elif status == "applied" and "done" not in states and not plan.call_transaction:
            status = "skipped"
        finished = replace(plan, status=status)
        tally = ", ".join(f"{count:,} {finished.word_for(state)}" for state, count in states.items())
        outcome = printable(f"{reason.rstrip('.')}. Units: {tally}." if reason else f"Units: {tally}.")
        claims = "done" in states and status != "undone"
        facts = {"id": plan.id, "status": status, "outcome": outcome, "claims": claims, "delay": delay}
        transaction.execute(QUERIES["finish"], facts)
        plans.log(transaction, plan.id, actor, status, outcome)
    log.info("Plan %s is %s. %s", plan.id, status, outcome)
