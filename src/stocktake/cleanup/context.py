"""Sets an action up with a fresh look at the site."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import replace
from typing import Any

from stocktake.checking import decisions_for
from stocktake.cleanup.actions.base import Action, Context
from stocktake.cleanup.actions.table import ACTIONS
from stocktake.cleanup.records import Plan
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.db.replica import is_replica
from stocktake.db.write import SiteWriter
from stocktake.errors import Refused
from stocktake.issues.lookup import StoredFinding, find_finding
from stocktake.model import DATABASE_SCOPE, Selection
from stocktake.site import Site
from stocktake.store.session import Store, Transaction

QUERIES = Queries(__file__)


@contextmanager
def action_to_propose(store: Store, issue: StoredFinding, name: str, options: Mapping[str, str]) -> Iterator[Action]:
    """An action that reads only the watched database."""
    config = store.config
    with Reader(config.urls.watched, config.scan) as reader, closing(SiteWriter(config)) as writer:
        site = Site.survey(config, reader, decisions_for(config, reader))
        yield ACTIONS[issue.condition][name](Context(site, store, writer, issue, options, None))


@contextmanager
def cleanup_site(store: Store) -> Iterator[Site]:
    """The site as the cleanup connection sees it. Raises `Refused` if that is not the database to act on."""
    config = store.config
    config = config.located(config.folder, replace(config.urls, watched=config.urls.cleanup))
    with Reader(config.urls.watched, config.scan) as reader:
        if is_replica(reader):
            raise Refused("The cleanup connection leads to a replica. Set STOCKTAKE_CLEANUP_URL to the primary.")
        yield Site.survey(config, reader, decisions_for(config, reader))


@contextmanager
def action_of(store: Store, plan: Plan) -> Iterator[Action]:
    """The action that applies or undoes a plan."""
    with store.transaction() as transaction:
        issue = find_finding(transaction, plan.finding_id)
    with cleanup_site(store) as site, closing(SiteWriter(site.config)) as writer:
        yield ACTIONS[plan.condition][plan.action](Context(site, store, writer, issue, plan.options, plan))


def open_action(store: Store, _issue: Any, _action: str, plan: Plan) -> AbstractContextManager[Action]:
    return action_of(store, plan)


def why_unverifiable(transaction: Transaction, subject: StoredFinding | Plan) -> str | None:
    """What the open `unverifiable` issue says that keeps plans from being made or applied."""
    scopes = [subject.entity_code, subject.registry_code, DATABASE_SCOPE]
    summary: str | None = transaction.value(QUERIES["unverifiable"], {"scopes": scopes})
    return summary


def selection_of(subject: StoredFinding | Plan) -> Selection:
    """The least that a scan must cover to check an issue again."""
    if subject.registry_code or subject.entity_type == "check":
        return Selection.only([subject.registry_code or subject.entity_code])
    if subject.entity_type == "source" or (subject.entity_type, subject.condition) == ("table", "unverifiable"):
        return Selection()
    return Selection(codes=frozenset())
