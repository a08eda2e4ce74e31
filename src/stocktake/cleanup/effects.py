"""Takes a plan's units through its action, a batch at a time, and keeps the journal in step."""

from collections.abc import Sequence
from functools import partial

from stocktake.cleanup.actions.base import Action, Item
from stocktake.cleanup.journal import Journal
from stocktake.errors import Refused, Unreadable
from stocktake.packing import batches
from stocktake.text import plural

_HOPELESS_AFTER = 50  # if the site refuses this many units and accepts none, it is the plan that it refuses


def settle_interrupted(journal: Journal, action: Action) -> None:
    """Find out what became of the units whose intent was stored, and whose effect was not."""
    for items in journal.batches("started", action.batch_size):
        journal.mark(action.took_effect(items), "done")
    if action.rolls_back:  # so the others have nothing to undo
        for items in journal.batches("started", action.batch_size):
            journal.mark(items, "planned")


def apply_units(journal: Journal, action: Action) -> None:
    action.prepare(journal.items("started", "planned", size=action.batch_size))
    for state in ("started", "planned"):
        for items in journal.batches(state, action.batch_size):
            try:
                _apply(journal, action, items)
            except Refused:
                if not action.rolls_back or action.context.plan.count == 1:
                    raise
                _apply_singly(journal, action, items[-1].position)
    for items in batches(action.conclude(journal.items("done", size=action.batch_size)), action.batch_size):
        journal.mark(items, "done")


def _apply(journal: Journal, action: Action, items: Sequence[Item]) -> None:
    action.apply(items, partial(journal.intend, items))
    journal.mark(items, "done")


def _apply_singly(journal: Journal, action: Action, last_position: int) -> None:
    """One unit that the site refuses, through a constraint or a trigger, must not hold back the rest of its batch."""
    settle_interrupted(journal, action)
    refused = 0
    for tried, [item] in enumerate(journal.batches("planned", 1), 1):
        if item.position > last_position:
            return
        try:
            _apply(journal, action, [item])
        except Refused as error:
            item.fail(str(error))
            journal.mark([item], "done")
            refused += 1
            if refused == tried == _HOPELESS_AFTER:
                raise


def undo_units(journal: Journal, action: Action) -> None:
    settle_interrupted(journal, action)
    failures, first_failure = 0, None
    for state in ("done", "started"):
        for items in journal.batches(state, action.batch_size):
            try:
                action.undo(items)
            except Refused:
                if not action.rolls_back or not _undo_singly(action, items):
                    raise
            journal.mark(items, "restored", if_left_alone=state)
            notes = [item.note for item in items if item.failed]
            failures, first_failure = failures + len(notes), first_failure or next(iter(notes), None)
    if failures:
        raise Unreadable(f"{plural(failures, 'unit')} could not be restored yet: {first_failure}")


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
