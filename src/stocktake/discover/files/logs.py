"""Finds the logs that repeat the names of files, and would so keep every deleted upload from being called stray."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stocktake.discover import hints
from stocktake.discover.files.keys import base_name
from stocktake.discover.files.place import Place
from stocktake.discover.files.samples import Sample

_NAME = re.compile(r"[\w.%+-]{1,255}\.\w{2,5}|[\w-]{16,255}")
_MOST_NAMES = 1000


class Log(NamedTuple):
    sample: Sample
    column: str
    is_certain: bool  # otherwise a person has to say that nobody needs a file which only this column names


def logs_among(samples: Sequence[Sample], places: Sequence[Place]) -> Iterator[Log]:
    for sample in samples:
        name = sample.table.name
        for column in sample.columns if hints.is_log(name) else ():
            if sample.table.columns[column].category not in "SUA":
                continue
            named = [(path, place) for place in places for path in _named_files(sample.columns[column], place)]
            repeated = sum(path not in place.unexplained for path, place in named)
            if named:
                yield Log(sample, column, hints.is_audit_log(name) or (repeated > 1 and 2 * repeated > len(named)))


def _named_files(texts: Sequence[str], place: Place) -> set[str]:
    names = [name for text in texts for name in (base_name(text[-255:]), *_NAME.findall(text))][:_MOST_NAMES]
    return {
        path
        for name in filter(None, names)
        for path in place.near(name)
        if path in place.paths and (base_name(path) == name or (len(name) >= 16 and name in path))
    }
