"""`scan`: a check whose results become issues and events."""

from contextlib import suppress

from stocktake.checking import run_check
from stocktake.config.settings import Config
from stocktake.db.reader import Reader
from stocktake.detect.report import blind_report
from stocktake.detect.run import Detection
from stocktake.detect.schedule import Progress
from stocktake.errors import ConfigError, Unreadable
from stocktake.issues.memory import StoredMemory
from stocktake.issues.record import Cause, Ticket, draw_ticket, has_scans, record
from stocktake.model import Decisions, Report, Selection
from stocktake.notify.heartbeat import Heartbeat
from stocktake.store.migrate import StoreAbsent, migrate, open_store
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


def require_sound_configuration(config: Config) -> None:
    """Raise for what no later scan could get past. A database that is away for now is no such thing."""
    with suppress(Unreadable), Reader(config.urls.watched, config.scan) as reader:
        Detection(config, reader, Decisions(), Selection(), unattended=True)


def run_scan(store: Store, selection: Selection, progress: Progress | None = None) -> Report:
    """A scan whose errors go to whoever asked for it."""
    heartbeat, ticket = Heartbeat.of(store.config), draw_ticket(store)
    try:
        report = run_check(store.config, selection, progress, memory=StoredMemory(store))
    except Unreadable as error:
        # A surface that once showed this database as verified must not go on saying so.
        if has_scans(store):
            _commit(store, ticket, blind_report(error))
        raise
    return _finish(store, ticket, report, heartbeat)


def run_unattended_scan(store: Store, selection: Selection, cause: Cause | None = None) -> Report:
    """A worker's scan. Nobody would read an error, so whatever stops it becomes an `unverifiable` issue."""
    heartbeat, ticket = None if cause else Heartbeat.of(store.config), draw_ticket(store, cause)
    try:
        report = run_check(store.config, selection, memory=StoredMemory(store), unattended=True)
    except (Unreadable, ConfigError) as error:
        report = blind_report(error)
    return _finish(store, ticket, report, heartbeat)


def _finish(store: Store, ticket: Ticket, report: Report, heartbeat: Heartbeat | None) -> Report:
    report = _commit(store, ticket, report)
    if heartbeat and report.complete and report.extent.site_checks:
        heartbeat.try_to_send()
    return report


def _commit(store: Store, ticket: Ticket, report: Report) -> Report:
    with store.transaction() as transaction:
        return record(transaction, ticket, report)
