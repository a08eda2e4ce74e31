"""Finds the logs that repeat the names of files, and would so keep every deleted upload from being called stray."""

import glob
import re
from collections.abc import Sequence

from stocktake.discover import hints
from stocktake.discover.draft import Draft, some
from stocktake.discover.files.place import Place
from stocktake.discover.files.survey import Findings, Survey
from stocktake.paths import base_name

_NAME = re.compile(r"[\w.%+-]{1,255}\.\w{2,5}|[\w-]{16,255}")
_MOST_NAMES = 1000
_FEW_OLD_NAMES = 2


def add_logs(draft: Draft, survey: Survey, findings: Findings) -> None:
    """Where a log may also be content, a person has to say that nobody needs a file which only it names."""
    ruled = {*findings.passed_over, *(rule.anchor.table.oid for rule in findings.rules)}
    logs = (each for oid, each in survey.samples.items() if oid not in ruled and hints.is_log(each.table.name))
    certain: list[str] = []
    doubtful: list[str] = []
    for log in logs:
        for column in (name for name in log.columns if log.table.columns[name].category in "SUA"):
            named = [(path, place) for place in survey.places for path in _named_files(log.columns[column], place)]
            repeated = sum(path not in place.unexplained for path, place in named)
            if named:
                is_certain = _only_repeats(log.table.name, repeated, alone=len(named) - repeated)
                (certain if is_certain else doubtful).append(f"{log.database.name(log.table)}.{column}")
    if certain:
        why = "These logs repeat the names of files, and would keep a file from being stray after its row is gone."
        draft.section("mentions", why=why).set("skip", list(map(glob.escape, certain)))
        draft.found.append(f"logs that keep no file alive: {some(certain)}")
    if doubtful:
        draft.attention.append(
            f"A file that {some(doubtful)} names is never stray. If that is only a log, add it to `mentions.skip`."
        )


def _only_repeats(table: str, repeated: int, *, alone: int) -> bool:
    """`repeated` counts the files that a rule explains too, and `alone` those that only the column names."""
    if hints.is_audit_log(table):
        return alone <= max(_FEW_OLD_NAMES, 2 * repeated)
    return repeated > 1 and 4 * alone <= repeated


def _named_files(texts: Sequence[str], place: Place) -> set[str]:
    names = [name for text in texts for name in (base_name(text[-255:]), *_NAME.findall(text))][:_MOST_NAMES]
    return {
        path
        for name in filter(None, names)
        for path in place.near(name)
        if path in place.paths and (base_name(path) == name or (len(name) >= 16 and name in path))
    }
