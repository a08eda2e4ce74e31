"""Applies and undoes plans. Killed at any point and run again, it neither repeats an effect nor loses one."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

from stocktake.cleanup import plans
from stocktake.cleanup.actions.base import Action, Item
from stocktake.cleanup.actions.table import ACTIONS
from stocktake.cleanup.context import action_of, selection_of, why_unverifiable
from stocktake.cleanup.journal import Journal, Stopped
from stocktake.cleanup.records import Plan, PlanStatus
from stocktake.cleanup.site_function import GUARD_ADVICE, call_once
from stocktake.db.queries import Queries
from stocktake.db.write import WriteRefused
from stocktake.errors import ConfigError, Refused, Unreadable
from stocktake.events.subscribers import wake_workflow
from stocktake.issues.lifecycle import lock_issues
from stocktake.packing import batches
from stocktake.scan import require_sound_start, run_unattended_scan
from stocktake.store.session import Store
from stocktake.text import plural, printable

QUERIES = Queries(__file__)
_HOPELESS_AFTER = 50  # if the site refuses this many units and accepts none, it is the plan that it refuses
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
    _settle_interrupted(journal, action)
    approved = dict(plan.target)
    if approved.pop("call") != store.config.cleanup.called_by(plan.action) or not action.matches(approved):
        raise Refused("The configuration has changed since the plan was made.")
    if functions := store.config.cleanup.call.get(plan.action):
        call_once(journal, action.context, functions)
    _apply_units(journal, action)


def _undo(store: Store, journal: Journal, plan: Plan, by: str) -> None:
    """Any error leaves the request standing, and the job is retried: what was saved must not be given up on."""
    with action_of(store, plan, undoing=True) as action:
        _undo_units(journal, action)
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


def _settle_interrupted(journal: Journal, action: Action) -> None:
    """Find out what became of the units whose intent was stored, and whose effect was not."""
    for items in journal.batches("started", action.batch_size):
        journal.mark(action.took_effect(items), "done")
    if action.rolls_back:  # so the others have nothing to undo
        for items in journal.batches("started", action.batch_size):
            journal.mark(items, "planned")


def _apply_units(journal: Journal, action: Action) -> None:
    action.prepare(journal.items("started", "planned", size=action.batch_size))
    for state in ("started", "planned"):
        for items in journal.batches(state, action.batch_size):
            try:
                _apply_batch(journal, action, items)
            except Refused:
                if not action.rolls_back or action.context.plan.count == 1:
                    raise
                _apply_singly(journal, action, items[-1].position)
    for items in batches(action.conclude(journal.items("done", size=action.batch_size)), action.batch_size):
        journal.mark(items, "done")


def _apply_batch(journal: Journal, action: Action, items: Sequence[Item]) -> None:
    action.apply(items, partial(journal.intend, items))
    journal.mark(items, "done")


def _apply_singly(journal: Journal, action: Action, last_position: int) -> None:
    """One unit that the site refuses, through a constraint or a trigger, must not hold back the rest of its batch."""
    _settle_interrupted(journal, action)
    refused = 0
    for tried, [item] in enumerate(journal.batches("planned", 1), 1):
        if item.position > last_position:
            return
        try:
            _apply_batch(journal, action, [item])
        except Refused as error:
            item.fail(str(error))
            journal.mark([item], "done")
            refused += 1
            if refused == tried == _HOPELESS_AFTER:
                raise


def _undo_units(journal: Journal, action: Action) -> None:
    _settle_interrupted(journal, action)
    failures: list[str | None] = []
    for state in ("done", "started"):
        for items in journal.batches(state, action.batch_size):
            try:
                action.undo(items)
            except Refused:
                if not action.rolls_back or not _undo_singly(action, items):
                    raise
            journal.mark(items, "restored", if_left_alone=state)
            failures += (item.note for item in items if item.failed)
    if failures:
        raise Unreadable(f"{plural(len(failures), 'unit')} could not be restored yet: {failures[0]}")


def _undo_singly(action: Action, items: Sequence[Item]) -> bool:
    """Return whether the site accepted any."""
    refused = 0
    for tried, item in enumerate(items, 1):
        item.note = None
        try:
            action.undo([item])
        except Refused as error:
            item.skip(f"cannot be restored: {error}")
            refused += 1
            if refused == tried == _HOPELESS_AFTER:
                return False
    return refused < len(items)
