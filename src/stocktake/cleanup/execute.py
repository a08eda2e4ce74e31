"""Applies and undoes plans. Killed at any point and run again, it neither repeats an effect nor loses one."""

import json
import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

from stocktake.catalog.actions.recount import set_count
from stocktake.catalog.table import Catalog, CatalogEntry
from stocktake.cleanup import plans
from stocktake.cleanup.actions.base import Action, Context, Item
from stocktake.cleanup.actions.table import ACTIONS
from stocktake.cleanup.context import action_of, selection_of, why_unverifiable
from stocktake.cleanup.plans import Plan, PlanStatus
from stocktake.core.errors import ConfigError, Refused, Unreadable
from stocktake.core.packing import batches
from stocktake.core.text import plural, printable
from stocktake.db.queries import Queries
from stocktake.db.write import Change, WriteRefused
from stocktake.runs.scan import require_sound_start, run_unattended_scan
from stocktake.store.events.outbox import wake_workflow
from stocktake.store.issues.lifecycle import lock_issues
from stocktake.store.session import Store, Transaction

QUERIES = Queries(__file__)
_LONGEST_ARRAY = 4 * 2**20  # characters; a number takes several times as much room in jsonb
GUARD_ADVICE = "If a trigger guards the table and a setting opens it, name that setting in `cleanup.settings`."
_HOPELESS_AFTER = 50  # if the site refuses this many units and accepts none, it is the plan that it refuses
log = logging.getLogger(__name__)


class Stopped(Exception):
    """A person rejected the plan, or asked for its undo, before this batch."""


class Journal:
    def __init__(self, store: Store, plan_id: int, lock: Transaction) -> None:
        self._store, self._plan_id, self._lock = store, plan_id, lock

    @classmethod
    @contextmanager
    def locked(cls, store: Store, plan_id: int) -> Iterator["Journal"]:
        """One worker at a time for all the plans of an issue, since two of them may cover the same units."""
        with store.transaction() as lock:
            lock.stay_open()  # the wait for the lock may be long too
            lock.lock(f"plans of {lock.value(QUERIES['finding'], {'id': plan_id})}")
            lock.stay_open()
            yield cls(store, plan_id, lock)

    def batches(self, state: str, size: int) -> Iterator[list[Item]]:
        after = 0
        while True:
            self._lock.stay_open()
            with self._store.transaction() as transaction:
                wanted = {"id": self._plan_id, "state": state, "after": after, "size": size}
                items = transaction.records(Item, QUERIES["batch"], wanted)
            if not items:
                return
            after = items[-1].position
            yield items

    def items(self, *states: str, size: int = 5000) -> Iterator[Item]:
        """Every item in one of these states. Only `size` of them are read at a time."""
        return (item for state in states for batch in self.batches(state, size) for item in batch)

    @contextmanager
    def while_approved(self) -> Iterator[Transaction]:
        """A transaction that records an intent. It and a person's change of mind exclude each other."""
        self._lock.stay_open()
        with self._store.transaction() as transaction:
            if not transaction.row(QUERIES["lock_if_approved"], {"id": self._plan_id}):
                raise Stopped
            yield transaction

    def intend(self, items: Sequence[Item]) -> None:
        with self.while_approved() as transaction:
            self._write(transaction, items, "started", "skipped")

    def mark(self, items: Sequence[Item], state: str, *, if_left_alone: str = "skipped") -> None:
        with self._store.transaction() as transaction:
            self._write(transaction, items, state, if_left_alone)
            if state == "purged":
                transaction.execute(QUERIES["note_purge"], {"id": self._plan_id})

    def _write(self, transaction: Transaction, items: Sequence[Item], state: str, if_left_alone: str) -> None:
        def outcome(item: Item) -> str:
            if item.note is None:
                return state
            return "failed" if item.failed and if_left_alone == "skipped" else if_left_alone

        units = [
            {
                "position": item.position,
                "state": outcome(item),
                "saved": item.saved,
                "note": item.note and printable(item.note),
                "result": item.result and printable(item.result),
            }
            for item in items
        ]
        for array in _json_arrays(units):
            transaction.execute(QUERIES["write"], {"id": self._plan_id, "units": array})


def _json_arrays(values: Iterable[object]) -> Iterator[str]:
    """Split a long array, because PostgreSQL takes no jsonb value of more than 256 MiB."""
    texts: list[str] = []
    length = 0
    for text in map(json.dumps, values):
        if texts and length + len(text) > _LONGEST_ARRAY:
            yield f"[{','.join(texts)}]"
            texts, length = [], 0
        texts.append(text)
        length += len(text)
    if texts:
        yield f"[{','.join(texts)}]"


def call_once(journal: Journal, context: Context, functions: Sequence[str]) -> None:
    """They run in a transaction of their own, so their work stays whatever becomes of the plan's own writes."""
    plan, writer, catalog = context.plan, context.writer, context.site.catalog
    if plan.call_transaction and writer.has_committed(plan.call_transaction):
        return
    with context.store.transaction() as transaction:
        rows = transaction.rows(QUERIES["governed_counts"], {"id": plan.id})
    governed = {(row["scope"], row["unit"]) for row in rows}
    with writer.transaction(with_settings=False) as change:
        before = catalog.entries(change) if catalog else {}
        _call(change, functions)
        # Only now, because a function may shut the guard that a setting opens.
        change.set_locally(context.site.config.cleanup.settings)
        note = ", ".join(f"{function}()" for function in functions)
        if catalog and (kept := _put_back(context, change, catalog, before, governed)):
            note += f". The site let Stocktake neither set nor put back {', '.join(kept)}. {GUARD_ADVICE}"
        transaction_id = writer.lasting_id(change)
        with journal.while_approved() as transaction:
            transaction.execute(QUERIES["calling"], {"id": plan.id, "transaction": transaction_id})
            plans.log(transaction, plan.id, plans.WORKFLOW, "called", printable(note))


def _call(change: Change, functions: Sequence[str]) -> None:
    for function in functions:
        try:
            with change.savepoint():
                change.call(function)
        except WriteRefused as error:
            raise Refused(f"cleanup.call: {function}() failed, so nothing was changed: {error}") from error
    change.check_constraints_now()


def _put_back(
    context: Context,
    change: Change,
    catalog: Catalog,
    before: Mapping[str, CatalogEntry],
    governed: Collection[tuple[str, str]],
) -> list[str]:
    """Such a function often refreshes every count, and must not be a way around approval.

    A large fall, and a count whose recount a person turned down, are put back before the commit. So are the plan's
    own counts, which the action then sets itself, with what an undo needs. Returns the counts for which the site
    refuses that. They stay as the function set them.
    """
    kept = []
    for code, entry in catalog.entries(change).items():
        if code not in before:
            continue
        for column, was in before[code].stored.items():
            now = entry.stored.get(column, 0)
            uncounts_many = column == "record_count" and context.is_large(was - now, was)
            if now != was and (uncounts_many or (code, column) in governed):
                try:
                    with change.savepoint():
                        set_count(change, catalog, code, column, was)
                except Refused:
                    kept.append(f"{column} of {code} ({was:,} -> {now:,})")
    return kept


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
