"""`check`: detection with the store's decisions, and no write anywhere."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from stocktake.core.conditions import CONDITIONS
from stocktake.core.config.settings import Config
from stocktake.core.model import Decisions, Memory, Report, Selection
from stocktake.db.reader import Reader
from stocktake.detect.run import Detection
from stocktake.detect.schedule import Progress
from stocktake.store.versions import read_decisions

if TYPE_CHECKING:
    from stocktake.detect.sharing import Helpers


def run_check(config: Config, selection: Selection, progress: Progress | None = None) -> Report:
    with Reader(config.urls.watched, config.scan) as reader:
        return check_through(reader, config, selection, progress)


def check_through(
    reader: Reader,
    config: Config,
    selection: Selection,
    progress: Progress | None = None,
    *,
    memory: Memory | None = None,
    unattended: bool = False,
    helpers: "Helpers | None" = None,
) -> Report:
    decisions = decisions_for(config, reader)
    plan = partial(Detection, config, reader, decisions, selection, memory=memory, unattended=unattended)
    report = plan().run(progress, helpers)
    return plan().run(progress) if reader.deserves_another_run else report  # for example, a migration ran meanwhile


def decisions_for(config: Config, watched: Reader) -> Decisions:
    """Without a catalog there is nobody to ratify a definition, so all of them stand."""
    decisions = _stored_decisions(config, watched)
    return decisions if config.catalog else replace(decisions, ratified=frozenset(CONDITIONS))


def _stored_decisions(config: Config, watched: Reader) -> Decisions:
    if config.urls.store.text == config.urls.watched.text:
        with watched.snapshot():  # an unreachable database is an error here, and must not cost two timeouts
            pass
        return read_decisions(watched, config.store.schema_name)
    with Reader(config.urls.store, config.scan) as store:
        return read_decisions(store, config.store.schema_name)
