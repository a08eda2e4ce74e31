"""Sets an action up with a fresh look at the site."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace

from stocktake.checking import decisions_for
from stocktake.cleanup.actions.base import Action, Context
from stocktake.cleanup.actions.table import ACTIONS
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.db.replica import is_replica
from stocktake.db.write import SiteWriter
from stocktake.errors import Refused
from stocktake.model import DATABASE_SCOPE, Selection
from stocktake.site import Site
from stocktake.store.session import Record, Store, Transaction

QUERIES = Queries(__file__)


@contextmanager
def open_action(store: Store, issue: Record, action: str, plan: Record | None = None) -> Iterator[Action]:
    """Without a plan, the action is for proposing one, and reads only the watched database."""
    config = store.config
    if plan:
        config = config.located(config.folder, replace(config.urls, watched=config.urls.cleanup))
    with Reader(config.urls.watched, config.scan) as reader, closing(SiteWriter(config)) as writer:
        if plan and is_replica(reader):
            raise Refused("The cleanup connection leads to a replica. Set STOCKTAKE_CLEANUP_URL to the primary.")
        site = Site.survey(config, reader, decisions_for(config, reader))
        yield ACTIONS[issue["condition"]][action](Context(site, store, writer, issue, plan or {}))


def target_of(action: Action, name: str) -> Mapping[str, str | None]:
    return {**action.target(), "call": site_function(action, name)}


def site_function(action: Action, name: str) -> str | None:
    return next((function for wanted, function in action.site.config.cleanup.call.items() if wanted == name), None)


def blindness(transaction: Transaction, scope: str) -> str | None:
    """What the open `unverifiable` issue says that keeps plans for `scope` from being made or applied."""
    summary: str | None = transaction.value(QUERIES["blindness"], {"scopes": [scope, DATABASE_SCOPE]})
    return summary


def selection_of(issue: Record) -> Selection:
    """The least that a scan must cover to check this issue again."""
    if issue["entity_type"] in ("registry", "check"):
        return Selection.only([issue["entity_code"]])
    if issue["entity_type"] == "source" or (issue["entity_type"], issue["condition"]) == ("table", "unverifiable"):
        return Selection()
    return Selection(codes=frozenset())
