"""`scan`: a check whose results become issues and events."""

from stocktake.checking import run_check
from stocktake.config.settings import Config
from stocktake.db.reader import Reader
from stocktake.detect.report import blind_report
from stocktake.detect.run import Detection
from stocktake.detect.schedule import Progress
from stocktake.errors import Unreadable
from stocktake.issues.record import Ticket, draw_ticket, has_scans, record
from stocktake.model import Decisions, Report, Selection
from stocktake.store.migrate import StoreAbsent, migrate, open_store
from stocktake.store.session import Store


def open_or_create_store(config: Config, selection: Selection) -> Store:
    try:
        return open_store(config)
    except StoreAbsent:
        # A mistake in the configuration must not leave a schema behind.
        with Reader(config.urls.watched, config.scan) as reader:
            Detection(config, reader, Decisions(), selection)
        migrate(config)
        return open_store(config)


def run_scan(
    store: Store, selection: Selection, progress: Progress | None = None, *, unattended: bool = False
) -> Report:
    ticket = draw_ticket(store)
    try:
        report = run_check(store.config, selection, progress, unattended=unattended)
    except Unreadable as error:
        # A surface that once showed this database as verified must not go on saying so.
        if has_scans(store):
            _commit(store, ticket, blind_report(error))
        raise
    _commit(store, ticket, report)
    return report


def _commit(store: Store, ticket: Ticket, report: Report) -> None:
    with store.transaction() as transaction:
        record(transaction, ticket, report)
