"""Applies and undoes plans. Killed at any point and run again, it neither repeats an effect nor loses one."""

import logging
from contextlib import suppress
from functools import partial

from stocktake.cleanup import plans
from stocktake.cleanup.actions.base import Action, DatabaseAction
from stocktake.cleanup.context import blindness, open_action, selection_of, site_function, target_of
from stocktake.cleanup.journal import Journal, Stopped
from stocktake.cleanup.site_function import call_once
from stocktake.db.queries import Queries
from stocktake.errors import ConfigError, Refused, Unreadable
from stocktake.events.subscribers import wake_workflow
from stocktake.issues.lifecycle import lock_issues
from stocktake.scan import run_unattended_scan
from stocktake.store.session import Record, Store
from stocktake.text import printable

QUERIES = Queries(__file__)
log = logging.getLogger(__name__)


def advance(store: Store, plan_id: int) -> None:
    """Do what the plan is waiting for, then scan its scope: only a scan resolves an issue."""
    with Journal.locked(store, plan_id) as journal:
        with store.transaction() as transaction:
            plan = plans.find_plan(transaction, plan_id)
        if plan["undo_by"]:
            _undo(store, journal, plan)
        elif plan["status"] == "approved":
            with suppress(Stopped):  # whoever stopped it has queued what follows
                _apply_unless_blind(store, journal, plan)
    with store.transaction() as transaction:
        finished = plans.find_plan(transaction, plan_id)["status"] in ("applied", "failed", "undone")
    if finished:
        run_unattended_scan(store, selection_of(plan), "plan")
        with store.transaction() as transaction:
            lock_issues(transaction)
            wake_workflow(transaction, plan["coalesce_key"])


def _apply_unless_blind(store: Store, journal: Journal, plan: Record) -> None:
    """A plan whose source is unverifiable stays approved. The resolution of that issue wakes it again."""
    if _waits(store, plan):
        return
    try:
        with open_action(store, plan, plan["action"], plan) as action:
            _apply(store, journal, action, plan)
    except (Refused, ConfigError) as error:
        _finish(store, plan, "failed", plans.WORKFLOW, str(error))
    except Unreadable:
        run_unattended_scan(store, selection_of(plan), "recheck")
        if not _waits(store, plan):
            raise
    else:
        _finish(store, plan, "applied", plans.WORKFLOW)


def _waits(store: Store, plan: Record) -> bool:
    with store.transaction() as transaction:
        if why := blindness(transaction, plan["entity_code"]):
            transaction.execute(QUERIES["note"], {"id": plan["id"], "outcome": f"Waiting. {why}"})
    return why is not None


def _apply(store: Store, journal: Journal, action: Action, plan: Record) -> None:
    _settle_interrupted(journal, action)
    if target_of(action, plan["action"]) != plan["target"]:
        raise Refused("The configuration has changed since the plan was made.")
    if function := site_function(action, plan["action"]):
        call_once(journal, action.context, function)
    for state in ("started", "planned"):
        for items in journal.batches(state, action.batch_size):
            action.apply(items, partial(journal.intend, items))
            journal.mark(items, "done")


def _settle_interrupted(journal: Journal, action: Action) -> None:
    for items in journal.batches("started", action.batch_size):
        journal.mark(action.took_effect(items), "done")
    if isinstance(action, DatabaseAction):  # its other units were rolled back, so they have nothing to undo
        for items in journal.batches("started", action.batch_size):
            journal.mark(items, "planned")


def _undo(store: Store, journal: Journal, plan: Record) -> None:
    """Any error leaves the request standing, and the job is retried: what was saved must not be given up on."""
    with open_action(store, plan, plan["action"], plan) as action:
        _settle_interrupted(journal, action)
        for state in ("done", "started"):
            for items in journal.batches(state, action.batch_size):
                action.undo(items)
                journal.mark(items, "restored", if_left_alone=state)
    _finish(store, plan, "undone", plan["undo_by"])


def _finish(store: Store, plan: Record, status: str, actor: str, reason: str | None = None) -> None:
    with store.transaction() as transaction:
        if plans.find_plan(transaction, plan["id"], lock=True)["status"] == "rejected":
            return
        states = plans.unit_states(transaction, plan["id"])
        status = "failed" if status == "applied" and "failed" in states else status
        names = {
            "planned": "not reached",
            "started": "interrupted",
            "done": "not restored" if status == "undone" else "done",
        }
        tally = ", ".join(f"{count:,} {names.get(state, state)}" for state, count in states.items())
        outcome = printable(f"{reason.rstrip('.')}. Units: {tally}." if reason else f"Units: {tally}.")
        facts = {
            "id": plan["id"],
            "status": status,
            "outcome": outcome,
            "claims": "done" in states and status != "undone",
        }
        transaction.execute(QUERIES["finish"], facts)
        plans.log(transaction, plan["id"], actor, status, outcome)
    log.info("Plan %s is %s. %s", plan["id"], status, outcome)
