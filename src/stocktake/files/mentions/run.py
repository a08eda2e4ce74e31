"""The search for stray files as a check or a scan makes it: once for all roots, and within `mentions.budget`.

A root's *candidates* are the files that no rule refers to. Reading the whole database for them is costly, so a scan
stores the result, and later scans use it for a day, unless the candidates or the searched columns have changed.

A result is stored as notes, which are the key-value pairs that a scan keeps for the next. Each root has its own set
of them, called a topic: one note for each mention, and one with the `_Summary`. A note with no value deletes its key.
"""

import hashlib
import json
import threading
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import NamedTuple

from stocktake.core.model import Note
from stocktake.core.packing import Packed, Text
from stocktake.core.text import some_of
from stocktake.core.units import file_path, file_unit
from stocktake.files.mentions.columns import TextSource, text_sources
from stocktake.files.mentions.search import (
    CANDIDATES_OF_A_SCAN,
    DatabaseSearch,
    Mention,
    SoughtName,
    describe_unreadable,
    first_columns,
)
from stocktake.integrations.file_store import FileStore
from stocktake.site.survey import Site

SEARCH_AGAIN_AFTER = timedelta(days=1)
_SUMMARY_KEY = ""


@dataclass
class Mentions:
    """What the database says about the candidates of one root."""

    found: Packed[Mention] = field(default_factory=lambda: Packed(Mention))  # a file may be in it more than once
    over_budget: Sequence[str] = ()  # the tables that were not reached
    unreadable: Mapping[str, str] = field(default_factory=dict)  # the reason for each such table
    skipped: Sequence[str] = ()  # what `mentions.skip` and the frameworks leave out

    def column_of(self) -> dict[str, str]:
        """For each file that is mentioned, the first column that does so, as `schema.table.column`."""
        return first_columns(self.found)

    def left_out(self) -> list[str]:
        """Sentences for the report, about what was not searched."""
        start, risk = "The search for mentions of stray files", "A file that is named only there is reported as stray."
        sentences = []
        if self.over_budget:
            sentences.append(
                f"{start} reached `mentions.budget` before it had read {some_of(self.over_budget)}. {risk}"
            )
        if self.unreadable:
            sentences.append(f"{start} is incomplete: {describe_unreadable(self.unreadable)}. {risk}")
        if self.skipped:
            sentences.append(f"{start} passed over {some_of(self.skipped)}.")
        return sentences


class _Summary(NamedTuple):
    """What is stored about a search as a whole."""

    digest: str  # of what it was asked
    searched_at: float
    mentions: int  # how many notes belong to it
    over_budget: Sequence[str]
    unreadable: Mapping[str, str]

    def answers(self, digest: str) -> bool:
        """Whether the search was for the same thing, and is recent enough to stand in for a new one."""
        return digest == self.digest and 0 <= time.time() - self.searched_at < SEARCH_AGAIN_AFTER.total_seconds()


class MentionSearch:
    """Shared by the checks of all roots, which run in several threads.

    Each calls `add`, lets the others catch up, and calls `result`. The first call of `result` searches for them all.
    """

    def __init__(self, site: Site) -> None:
        self._site = site
        self._lock = threading.Lock()
        self._waiting: dict[FileStore, Packed[Text]] = {}  # candidates that have not been searched for yet
        self._results: dict[FileStore, Mentions] = {}
        self._to_store: dict[FileStore, Packed[Note]] = {}

    def add(self, store: FileStore, paths: Iterable[str]) -> bool:
        """Note a root's candidates, and return whether it has any."""
        candidates = Packed(Text, zip(paths))
        with self._lock:
            self._waiting[store] = candidates
        return len(candidates) > 0

    def result(self, store: FileStore) -> Mentions:
        with self._lock:
            if store in self._waiting:
                if len(self._waiting[store]):
                    self._search([each for each, candidates in self._waiting.items() if len(candidates)])
                else:
                    self._finish(store, Mentions())
                    self._to_store[store] = Packed(Note, self._as_notes(store, Mentions(), "", searched_at=0))
            return self._results[store]

    def notes_about(self, store: FileStore) -> tuple[str, Iterable[Note]]:
        """A root's topic, and the notes that the scan should store under it."""
        return _topic(store), self._to_store.pop(store, ())

    def last_known(self, store: FileStore, notes: Mapping[str, Packed[Note]]) -> Mentions | None:
        """The newest result for a root: this run's, another worker's in this scan's `notes`, or a stored one."""
        for searched, mentions in self._results.items():
            if searched.location == store.location:
                return mentions
        return _from_notes(notes.get(_topic(store)) or self._stored_notes(store))

    def _search(self, stores: Sequence[FileStore]) -> None:
        site, sources = self._site, text_sources(self._site)
        skipped = [*site.config.mentions.skip, *dict.fromkeys(log.label for log in site.skipped_mentions)]
        digests = {}  # of the roots for which no stored result will do
        for store in stores:
            digest = _digest(site, sources, self._waiting[store])
            stored = None if site.deep else _from_notes(self._stored_notes(store), answering=digest)
            if stored:
                self._finish(store, replace(stored, skipped=skipped))
            else:
                digests[store] = digest
        budget = None if site.deep else site.config.mentions.budget
        candidates = (SoughtName(store, path) for store in digests for path in self._waiting[store].column("text"))
        result = DatabaseSearch(site, sources, budget, CANDIDATES_OF_A_SCAN).run(candidates)
        for store, digest in digests.items():
            mentions = Mentions(result.mentions[store], sorted(result.over_budget), result.unreadable, skipped)
            if not result.failed:  # the next scan should try such a table again
                self._to_store[store] = Packed(Note, self._as_notes(store, mentions, digest, time.time()))
            self._finish(store, mentions)

    def _finish(self, store: FileStore, mentions: Mentions) -> None:
        self._results[store] = mentions
        del self._waiting[store]

    def _stored_notes(self, store: FileStore) -> Iterator[Note]:
        return self._site.memory.recall(_topic(store))

    def _as_notes(self, store: FileStore, mentions: Mentions, digest: str, searched_at: float) -> Iterator[Note]:
        """A mention's key is its hash, so that a search with the same result rewrites only the summary."""
        keys = set()
        for path, table, column, prefix in mentions.found:
            value = json.dumps([file_unit(path), table, column, prefix])
            key = hashlib.blake2b(value.encode(), digest_size=12).hexdigest()
            keys.add(key)
            yield Note(key, value)
        for key, _ in self._stored_notes(store):
            if key != _SUMMARY_KEY and key not in keys:
                yield Note(key, "")
        summary = _Summary(digest, searched_at, len(keys), mentions.over_budget, mentions.unreadable)
        yield Note(_SUMMARY_KEY, json.dumps(summary._asdict()))


def _from_notes(notes: Iterable[Note], answering: str | None = None) -> Mentions | None:
    """The result that some notes hold, if it is whole. `answering` is the digest of a search that it must replace."""
    found, summary = Packed(Mention), None
    for key, value in notes:
        if key == _SUMMARY_KEY:
            summary = _Summary(**json.loads(value))
        elif value:
            unit, table, column, prefix = json.loads(value)
            found.extend([Mention(file_path(unit), table, column, prefix)])
    if summary is None or summary.mentions != len(found):  # the counts differ if two scans wrote at once
        return None
    if answering is not None and not summary.answers(answering):
        return None
    return Mentions(found, summary.over_budget, summary.unreadable)


def _topic(store: FileStore) -> str:
    return f"mentions in {file_unit(store.location)}"


def _digest(site: Site, sources: Sequence[TextSource], candidates: Packed[Text]) -> str:
    """A hash of what is searched for, where, and within which budget. Their order does not change it."""
    paths = sum(zlib.crc32(path.encode(errors="surrogatepass")) for path in candidates.column("text"))
    columns = sorted({(source.head, column.name) for source in sources for column in source.columns})
    facts = [len(candidates), paths, columns, site.config.mentions.budget]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()
