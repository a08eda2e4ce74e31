"""`cleanup.call`: runs a site's own functions once for a plan."""

from collections.abc import Collection, Mapping, Sequence

from stocktake.cleanup import plans
from stocktake.cleanup.actions.base import Context
from stocktake.cleanup.actions.recount import set_count
from stocktake.cleanup.journal import Journal
from stocktake.db.queries import Queries
from stocktake.db.write import Change, WriteRefused
from stocktake.errors import Refused
from stocktake.sources.catalog import Catalog, CatalogEntry
from stocktake.text import printable

QUERIES = Queries(__file__)
GUARD_ADVICE = "If a trigger guards the table and a setting opens it, name that setting in `cleanup.settings`."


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
