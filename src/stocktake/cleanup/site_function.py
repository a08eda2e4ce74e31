"""`cleanup.call`: runs a site's own function once for a plan."""

from collections.abc import Collection, Mapping

from stocktake.cleanup.actions.base import Context
from stocktake.cleanup.actions.recount import set_count
from stocktake.cleanup.journal import Journal
from stocktake.db.queries import Queries
from stocktake.db.write import Change
from stocktake.sources.catalog import Catalog, CatalogEntry

QUERIES = Queries(__file__)


def call_once(journal: Journal, context: Context, function: str) -> None:
    plan, writer, catalog = context.plan, context.writer, context.site.catalog
    if plan.call_transaction and writer.has_committed(plan.call_transaction):
        return
    with context.store.transaction() as transaction:
        governed = {
            (row["scope"], row["unit"]) for row in transaction.rows(QUERIES["governed_counts"], {"id": plan.id})
        }
    with writer.transaction() as change:
        before = catalog.entries(change) if catalog else {}
        change.call(function)
        if catalog:
            _put_back(context, change, catalog, before, governed)
        transaction_id = writer.lasting_id(change)
        with journal.while_approved() as transaction:
            transaction.execute(QUERIES["calling"], {"id": plan.id, "transaction": transaction_id})


def _put_back(
    context: Context,
    change: Change,
    catalog: Catalog,
    before: Mapping[str, CatalogEntry],
    governed: Collection[tuple[str, str]],
) -> None:
    """Such a function often refreshes every count, and must not be a way around approval.

    A large fall, and a count whose recount a person turned down, are put back before the commit. So are the plan's
    own counts, which the action then sets itself, with what an undo needs.
    """
    for code, entry in catalog.entries(change).items():
        for column, was in before[code].stored.items() if code in before else ():
            now = entry.stored.get(column, 0)
            uncounts_many = column == "record_count" and context.is_large(was - now, was)
            if now != was and (uncounts_many or (code, column) in governed):
                set_count(change, catalog, code, column, was)
