"""`check`: detection with the store's decisions, and no write anywhere."""

from dataclasses import replace

from stocktake.conditions import CONDITIONS
from stocktake.config.settings import Config
from stocktake.db.reader import Reader
from stocktake.detect.run import Detection
from stocktake.detect.schedule import Progress
from stocktake.model import Decisions, Memory, Report, Selection
from stocktake.store.decisions import read_decisions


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
) -> Report:
    decisions = decisions_for(config, reader)
    report = Detection(config, reader, decisions, selection, memory=memory, unattended=unattended).run(progress)
    if reader.deserves_another_run:  # for example, a migration ran meanwhile
        report = Detection(config, reader, decisions, selection, memory=memory, unattended=unattended).run(progress)
    return report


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
