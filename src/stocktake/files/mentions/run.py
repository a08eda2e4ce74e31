"""The search as a check or a scan makes it: once for all roots, within a budget, and at most once a day."""

import hashlib
import json
import threading
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from stocktake.core.model import Note
from stocktake.core.packing import Packed, Text
from stocktake.core.units import file_path, file_unit
from stocktake.files.mentions.columns import TextSource, text_sources
from stocktake.files.mentions.search import (
    CANDIDATES_OF_A_SCAN,
    DatabaseSearch,
    Mention,
    SoughtName,
    describe_unreadable,
    first_columns,
    some_of,
)
from stocktake.integrations.file_store import FileStore
from stocktake.site.survey import Site

SEARCH_AGAIN_AFTER = timedelta(days=1)
_SUMMARY = ""  # the key of the note about the search as a whole


@dataclass
class Mentions:
    """What the database says about the candidates of one root."""

    found: Packed[Mention] = field(default_factory=lambda: Packed(Mention))  # a file may be in it more than once
    over_budget: Sequence[str] = ()
    unreadable: Mapping[str, str] = field(default_factory=dict)
    skipped: Sequence[str] = ()

    def column_of(self) -> dict[str, str]:
        """For each file that is mentioned, the first column that does so, as `schema.table.column`."""
        return first_columns(self.found)

    def left_out(self) -> list[str]:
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


class MentionSearch:
    """Each root's check adds its candidates and pauses. The first to ask for its result then searches for them all."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._lock = threading.Lock()
        self._waiting: dict[FileStore, Packed[Text]] = {}
        self._results: dict[FileStore, Mentions] = {}
        self._notes: dict[FileStore, Packed[Note]] = {}

    def add(self, store: FileStore, paths: Iterable[str]) -> bool:
        """Return whether there are any."""
        candidates = Packed(Text, zip(paths))
        with self._lock:
            self._waiting[store] = candidates
        return len(candidates) > 0

    def result(self, store: FileStore) -> Mentions:
        with self._lock:
            if store in self._waiting and not len(self._waiting[store]):
                del self._waiting[store]
                self._results[store] = Mentions()
                self._notes[store] = Packed(Note, self._as_notes(store, "", Mentions(), searched_at=0))
            elif store in self._waiting:
                self._search({store: waiting for store, waiting in self._waiting.items() if len(waiting)})
            return self._results[store]

    def notes_about(self, store: FileStore) -> tuple[str, Iterable[Note]]:
        """The topic of a root, and what the scan should remember of its result."""
        return _topic(store), self._notes.pop(store, ())

    def last_known(self, store: FileStore, notes: Mapping[str, Packed[Note]]) -> Mentions | None:
        """This run's result for a root. Failing that, the one that a helper put into `notes`, or the remembered one."""
        own = (mentions for each, mentions in self._results.items() if each.location == store.location)
        return next(own, None) or self._recall(notes.get(_topic(store)) or self._remembered(store), None)

    def _search(self, waiting: Mapping[FileStore, Packed[Text]]) -> None:
        site = self._site
        sources = text_sources(site)
        digests = {store: _digest(site, sources, candidates) for store, candidates in waiting.items()}
        known = {}
        if not site.deep:
            known = {store: self._recall(self._remembered(store), digests[store]) for store in waiting}
        fresh = [store for store in waiting if known.get(store) is None]
        search = DatabaseSearch(site, sources, None if site.deep else site.config.mentions.budget, CANDIDATES_OF_A_SCAN)
        result = search.run(SoughtName(store, path) for store in fresh for path in waiting[store].column("text"))
        for store in waiting:
            mentions = known.get(store) or Mentions(
                result.mentions[store], sorted(result.over_budget), result.unreadable
            )
            mentions.skipped = [*site.config.mentions.skip, *dict.fromkeys(log.label for log in site.skipped_mentions)]
            if store in fresh and not result.failed:
                self._notes[store] = Packed(Note, self._as_notes(store, digests[store], mentions, time.time()))
            self._results[store] = mentions
            del self._waiting[store]

    def _remembered(self, store: FileStore) -> Iterator[Note]:
        return self._site.memory.recall(_topic(store))

    def _recall(self, notes: Iterable[Note], digest: str | None) -> Mentions | None:
        """The last result. With a `digest`, only if it is recent, and for the same candidates in the same columns."""
        found, summary = Packed(Mention), None
        for key, value in notes:
            if key == _SUMMARY:
                summary = json.loads(value)
            elif value:
                unit, *place = json.loads(value)
                found.extend([(file_path(unit), *place)])
        if summary is None or summary["mentions"] != len(found):  # two scans wrote at once
            return None
        is_recent = 0 <= time.time() - summary["searched_at"] < SEARCH_AGAIN_AFTER.total_seconds()
        is_valid = digest is None or (digest == summary["digest"] and is_recent)
        return Mentions(found, summary["over_budget"], summary["unreadable"]) if is_valid else None

    def _as_notes(self, store: FileStore, digest: str, mentions: Mentions, searched_at: float) -> Iterator[Note]:
        """Keyed by their content, so that a search with the same result rewrites only the summary."""
        keys = set()
        for path, *place in mentions.found:
            value = json.dumps([file_unit(path), *place])
            key = hashlib.blake2b(value.encode(), digest_size=12).hexdigest()
            keys.add(key)
            yield Note(key, value)
        yield from (Note(key, "") for key, _ in self._remembered(store) if key and key not in keys)
        summary = {"digest": digest, "searched_at": searched_at, "mentions": len(keys)}
        yield Note(
            _SUMMARY, json.dumps(summary | {"over_budget": mentions.over_budget, "unreadable": mentions.unreadable})
        )


def _topic(store: FileStore) -> str:
    return f"mentions in {file_unit(store.location)}"


def _digest(site: Site, sources: Sequence[TextSource], candidates: Packed[Text]) -> str:
    """Of what is searched for, where, and within which budget. It does not depend on the order of any of them."""
    paths = sum(zlib.crc32(path.encode(errors="surrogatepass")) for path in candidates.column("text"))
    columns = sorted({(source.head, column.name) for source in sources for column in source.columns})
    facts = [len(candidates), paths, columns, site.config.mentions.budget]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()
