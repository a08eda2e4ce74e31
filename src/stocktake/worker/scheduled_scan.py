"""A scheduled scan: which registries are due, and the help that other workers give."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

from stocktake.core.errors import ConfigError, Unreadable
from stocktake.core.model import Decisions, Selection
from stocktake.core.text import plural
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.detect.run import Detection
from stocktake.detect.sharing import Work
from stocktake.runs.scan import require_served, run_unattended_scan
from stocktake.site.survey import Site
from stocktake.store.events import jobs
from stocktake.store.memory import StoredMemory
from stocktake.store.session import Store
from stocktake.worker.pieces import StoredHelpers, StoredOffer

QUERIES = Queries(__file__)
log = logging.getLogger(__name__)


def scan(store: Store, every_seconds: float) -> None:
    """Scan the registries that have this `every`."""
    selection = _due(store, timedelta(seconds=every_seconds))
    with store.transaction() as transaction:
        workers = jobs.live_workers(transaction)
    arguments = {"every_seconds": every_seconds, "codes": None if selection.codes is None else sorted(selection.codes)}
    helpers_for = partial(StoredHelpers, store, workers, arguments) if workers > 1 else None
    report = run_unattended_scan(store, selection, helpers_for=helpers_for)
    log.info("Scanned %s: %s.", plural(len(report.registries), "registry"), plural(len(report.findings), "finding"))
    with store.transaction() as transaction:
        for unfiled in transaction.rows(QUERIES["unfiled"]):
            log.warning("%s could not be filed: %s", unfiled["coalesce_key"], unfiled["unfiled"])
        transaction.execute(QUERIES["forgive_scans"], {"every_seconds": every_seconds})


def share(
    store: Store, scan_id: int, work: Work, helper: int, every_seconds: float, codes: Sequence[str] | None
) -> None:
    """Help with another worker's scan."""
    config, offer = store.config, StoredOffer(store, scan_id, work, helper)
    if not offer.free():
        return
    selection = Selection(
        None if codes is None else frozenset(codes), timedelta(seconds=every_seconds), site_checks=False
    )
    try:
        with Reader(config.urls.watched, config.scan) as reader:
            memory = StoredMemory(store, require_served(store, reader))
            detection = Detection(config, reader, Decisions(), selection, memory=memory, unattended=True)
            detection.help(work, offer)
    except (Unreadable, ConfigError) as error:  # the scan does the rest, and records this if it meets it too
        log.warning("Could not help with scan %s: %s", scan_id, error)


def _due(store: Store, every: timedelta) -> Selection:
    """Leave out the registries whose cost has slowed their scans, until their next one is due."""
    config, site_checks = store.config, every == store.config.scan.every
    with store.transaction() as transaction:
        resting = set(transaction.column(QUERIES["resting"], {"every": every}))
    if resting:
        # The scan meets the same error, and records it.
        with suppress(Unreadable, ConfigError), Reader(config.urls.watched, config.scan) as reader:
            registries = Site.survey(config, reader, Decisions()).registries
            codes = {code for code, each in registries.items() if each.outline.every == every}
            return Selection(frozenset(codes - resting), site_checks=site_checks)
    return Selection(every=every, site_checks=site_checks)
