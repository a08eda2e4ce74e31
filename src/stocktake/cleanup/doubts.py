"""Signs that the database is not the one that a root's files belong to. A quarantine plan then needs consent."""

import time
from collections.abc import Mapping, Sequence
from datetime import timedelta

from stocktake.detect.files.roots import Root
from stocktake.detect.files.stray import referred_files
from stocktake.packing import Packed, Text
from stocktake.references.mentions.search import some_of
from stocktake.text import plural
from stocktake.units import file_unit

_MARGIN_SECONDS = timedelta(hours=1).total_seconds()


def doubt_about(root: Root, referred: Sequence[str], modified: Mapping[str, float]) -> str | None:
    """`referred` are the files that rows refer to, and `modified` has the time of each file that is to go."""
    if not referred:
        return f"No row refers to any file in {root.place}. Is this the right database?"
    newest_known = _newest_original(root, referred, enough=max(modified.values()) - _MARGIN_SECONDS)
    newer = sorted(file_unit(path) for path, when in modified.items() if when > newest_known + _MARGIN_SECONDS)
    if not newer:
        return None
    return (
        f"It takes {plural(len(newer), 'file')} ({some_of(newer)}) over an hour newer than every file that a row "
        "refers to. That is what an old dump or a staging copy of the database looks like."
    )


def _newest_original(root: Root, referred: Sequence[str], enough: float) -> float:
    """A thumbnail of an old file may have been made today, and a date in the future is a wrong clock."""
    if root.derived or any(rule.settings.owns for rule in root.rules):
        referred = Packed(Text, zip(referred_files(root, only_originals=True))).column("text") or referred
    inspect, newest = root.store.inspector(len(referred)), float("-inf")
    for path in referred:
        if (facts := inspect(path)) and facts.modified < time.time() + _MARGIN_SECONDS:
            newest = max(newest, facts.modified)
            if newest > enough:
                break
    return newest
