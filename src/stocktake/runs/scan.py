"""`scan`: a check whose results become issues and events."""

from collections.abc import Callable
from contextlib import suppress

from stocktake.core.config.settings import Config
from stocktake.core.errors import ConfigError, Unreadable
from stocktake.core.model import Decisions, Report, Selection
from stocktake.db.reader import Reader
from stocktake.db.replica import DatabaseIdentity, identify
from stocktake.detect.report import blind_report
from stocktake.detect.run import Detection
from stocktake.detect.schedule import Progress
from stocktake.detect.sharing import Helpers
from stocktake.notify.http import Heartbeat
from stocktake.runs.check import check_through
from stocktake.store.binding import require_bound
from stocktake.store.events import digests
from stocktake.store.issues.record import Cause, Ticket, draw_ticket, has_scans, record, recording
from stocktake.store.memory import StoredMemory
from stocktake.store.migrate import StoreAbsent, migrate, open_store
from stocktake.store.retention import prune
from stocktake.store.session import Store


def open_or_create_store(config: Config, selection: Selection) -> Store:
    try:
        return open_store(config)
    except StoreAbsent:
        # A mistake in the configuration must not leave a schema behind.
        Heartbeat.of(config)
        with Reader(config.urls.watched, config.scan) as reader:
            Detection(config, reader, Decisions(), selection)
        migrate(config)
        return open_store(config)


def require_served(store: Store, watched: Reader) -> DatabaseIdentity:
    """The identity of the watched database. Raises `WrongDatabase` if the store serves another."""
    identity = identify(watched.rows)
    with store.transaction() as transaction:
        require_bound(transaction, identity)
    return identity


def require_sound_start(store: Store, *, will_scan: bool) -> None:
    """Raise for what no later job could get past. A database that is away for now is no such thing."""
    config = store.config
    with suppress(Unreadable), Reader(config.urls.watched, config.scan) as reader:
        require_served(store, reader)
        if will_scan:
            Detection(config, reader, Decisions(), Selection(), unattended=True)


def run_scan(store: Store, selection: Selection, progress: Progress | None = None) -> Report:
    """A scan whose errors go to whoever asked for it."""
    heartbeat, ticket = Heartbeat.of(store.config), draw_ticket(store)
    try:
        report, database = _check(store, selection, progress, unattended=False)
    except Unreadable as error:
        # A surface that once showed this database as verified must not go on saying so.
        if has_scans(store):
            _commit(store, ticket, blind_report(error))
        raise
    report = _commit(store, ticket, report, database, heartbeat)
    prune(store)  # a site may have no worker
    return report


def run_unattended_scan(
    store: Store, selection: Selection, cause: Cause | None = None, helpers_for: Callable[[int], Helpers] | None = None
) -> Report:
    """A worker's scan. Nobody would read an error, so whatever stops it becomes an `unverifiable` issue.

    `helpers_for` gives the workers that may help with the scan of some number.
    """
    heartbeat, ticket = None if cause else Heartbeat.of(store.config), draw_ticket(store, cause)
    helpers = helpers_for(ticket.scan_id) if helpers_for else None
    try:
        report, database = _check(store, selection, None, unattended=True, helpers=helpers)
    except (Unreadable, ConfigError) as error:
        report, database = blind_report(error), None
    return _commit(store, ticket, report, database, heartbeat)


def _check(
    store: Store, selection: Selection, progress: Progress | None, *, unattended: bool, helpers: Helpers | None = None
) -> tuple[Report, DatabaseIdentity]:
    config = store.config
    with Reader(config.urls.watched, config.scan) as reader:
        database = require_served(store, reader)
        memory = StoredMemory(store, database)
        report = check_through(
            reader, config, selection, progress, memory=memory, unattended=unattended, helpers=helpers
        )
    return report, database


def _commit(
    store: Store,
    ticket: Ticket,
    report: Report,
    database: DatabaseIdentity | None = None,
    heartbeat: Heartbeat | None = None,
) -> Report:
    with recording(store, ticket, report) as transaction:
        report = record(transaction, ticket, report)
        if database:  # the store may have been rebound while the scan was reading
            require_bound(transaction, database)
        digests.announce(transaction, ticket.scan_id)
    if heartbeat and report.complete and report.extent.site_checks:
        heartbeat.try_to_send()
    return report
