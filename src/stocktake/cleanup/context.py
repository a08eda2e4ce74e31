"""Sets an action up with a fresh look at the site."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from stocktake.cleanup import plans
from stocktake.cleanup.actions.base import Action, Context
from stocktake.cleanup.actions.table import ACTIONS
from stocktake.cleanup.plans import Plan
from stocktake.core.config.settings import Config
from stocktake.core.errors import Refused
from stocktake.core.model import DATABASE_SCOPE, Selection
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.db.replica import identify, require_primary_of, subscriptions
from stocktake.db.write import SiteWriter
from stocktake.runs.check import decisions_for
from stocktake.runs.scan import require_served
from stocktake.site.survey import Site
from stocktake.store.issues.lookup import StoredFinding, find_finding
from stocktake.store.memory import StoredMemory
from stocktake.store.session import Store, Transaction

QUERIES = Queries(__file__)


@contextmanager
def action_to_propose(
    store: Store,
    issue: StoredFinding,
    name: str,
    options: Mapping[str, str],
    match: Sequence[str],
    *,
    is_asked_for: bool,
) -> Iterator[Action]:
    """An action that reads only the watched database."""
    config, action = store.config, ACTIONS[issue.condition][name]
    with Reader(config.urls.watched, config.scan) as reader, closing(SiteWriter(config)) as writer:
        require_served(store, reader)
        if action.removes_data:
            _refuse_a_subscriber(reader)
        yield action(Context(_survey(store, config, reader), store, writer, issue, options, None, is_asked_for, match))


@contextmanager
def cleanup_site(store: Store, *, removing: bool = True) -> Iterator[Site]:
    """The site as the cleanup connection sees it. Raises `Refused` if that is not the database to act on."""
    urls = store.config.urls
    config = store.config.located(store.config.folder, replace(urls, watched=urls.cleanup))
    with Reader(urls.cleanup, config.scan) as reader:
        if urls.cleanup.text == urls.watched.text:
            _require_the_primary(store, reader, reader)
        else:
            with Reader(urls.watched, config.scan) as watched:
                _require_the_primary(store, watched, reader)
        if removing:
            _refuse_a_subscriber(reader)
        yield _survey(store, config, reader)


@contextmanager
def action_of(store: Store, plan: Plan, *, undoing: bool = False) -> Iterator[Action]:
    """The action that applies or undoes a plan, in the database that the plan was made for."""
    action = ACTIONS[plan.condition][plan.action]
    removing = action.removes_data and not undoing
    with cleanup_site(store, removing=removing) as site, closing(SiteWriter(site.config)) as writer:
        with store.transaction() as transaction:
            issue = find_finding(transaction, plan.finding_id)
            if objection := plans.foreign_database(transaction, plan):
                raise Refused(f"Plan {plan.id} {objection}.")
        yield action(Context(site, store, writer, issue, plan.options, plan, plan.asked_for, plan.match))


def _survey(store: Store, config: Config, reader: Reader) -> Site:
    return replace(Site.survey(config, reader, decisions_for(config, reader)), memory=StoredMemory(store))


def _require_the_primary(store: Store, watched: Reader, cleanup: Reader) -> None:
    expected, reached = require_served(store, watched), identify(cleanup.rows)
    [(is_standby, started)] = cleanup.rows(QUERIES["server"])
    [(watched_is_standby, watched_started)] = watched.rows(QUERIES["server"])
    advice = "Set STOCKTAKE_CLEANUP_URL to the primary of the watched database."
    if is_standby:
        raise Refused(f"The cleanup connection leads to a replica. {advice}")
    if not reached.is_same_as(expected):
        raise Refused(f"The cleanup connection leads to the database {reached}, not to {expected}. {advice}")
    # A server that was started from a physical backup has the identity of the original.
    if watched_is_standby:
        require_primary_of(watched, store.config.urls.cleanup, store.config.scan.replica_wait)
    elif started != watched_started:
        raise Refused(f"The cleanup connection leads to a copy of the watched database on another server. {advice}")


def _refuse_a_subscriber(reader: Reader) -> None:
    if names := subscriptions(reader):
        raise Refused(
            f"The database is a logical subscriber ({', '.join(names)}), so it may lack rows that need this data. "
            "Nothing is removed on its word. Watch the publisher instead."
        )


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
