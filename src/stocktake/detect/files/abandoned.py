"""Tells the stray files that a row gave up from those that nothing explains. Scans and cleanup both ask here.

A file is *abandoned* if a scan saw it as one row's own file, that row has given it up, and nobody has written it since.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from stocktake.core.fingerprints import Fingerprints
from stocktake.core.model import Note
from stocktake.core.packing import Buckets, Packed, Text, join
from stocktake.core.units import file_path, file_unit
from stocktake.detect.evidence import Sighting, Sightings, archived
from stocktake.detect.files.absent import RowVerdicts, files_that_fit
from stocktake.detect.files.owners import RootCounts
from stocktake.detect.files.pairing import Pairing
from stocktake.detect.files.roots import Root, evidence_subject, is_remembered, roots, with_other_rows
from stocktake.files.rule_query import columns_named
from stocktake.files.rules import FileRule
from stocktake.files.wildcards import is_pattern
from stocktake.integrations.file_store import FileFacts
from stocktake.site.survey import Site


class Stray(NamedTuple):
    """A file that no rule refers to."""

    path: str
    size: int
    modified: float
    changed: float = 0  # ctime, where the store has one
    abandoned_by: str = ""  # such as `row 7`; empty for an unexplained file


class StrayKind(Enum):
    ABANDONED = "abandoned"
    PENDING = "pending"  # given up, but not for as long as `grace`
    UNEXPLAINED = "unexplained"


class Observed(NamedTuple):
    """What a running scan has just seen under one rule."""

    sightings: Sightings
    lacking: Sequence[str]  # the rows that lack their file


class _Testimony(NamedTuple):
    """What one rule remembers of a file."""

    path: str
    row: str
    last_seen: float
    is_given_up: bool
    may_be_renumbered: bool  # a row that has appeared since lacks its file


class Evidence(NamedTuple):
    """Why a plan took a file. The plan keeps this, because the scans' memory may be forgotten before the purge."""

    row: str
    rows_lacking: int  # how many rows lacked their file then, under all rules of the root


def abandoned_files(site: Site, root: Root, files: Mapping[str, FileFacts]) -> dict[str, Evidence]:
    """Those of these stray files that are abandoned now, and have been for `grace`. The rows are read afresh."""
    strays = Packed(Stray, (Stray(path, facts.size, facts.modified, facts.changed) for path, facts in files.items()))
    judge, abandoned = Judge(site, root), {}
    for stray, kind in judge.kinds(strays):
        if kind is StrayKind.ABANDONED:
            abandoned[stray.path] = Evidence(stray.abandoned_by.removeprefix("row "), judge.rows_lacking)
    return abandoned


def no_longer_given_up(site: Site, root: Root, files: Mapping[str, Evidence]) -> Iterator[str]:
    """Those of these quarantined files whose row may need them again."""
    judge, forgotten = Judge(site, root), dict(files)
    for (some,) in join(judge.testimonies(list(files))):
        for path, testimonies in _by_path(some).items():
            del forgotten[path]
            if any(not each.is_given_up or each.may_be_renumbered for each in testimonies):
                yield path
    if not forgotten:
        return
    # The table, the rule or the root has changed since, which is just when rows are renumbered or archived.
    rows, in_an_archive = [evidence.row for evidence in forgotten.values()], set[str]()
    for rule, *_ in judge.rules_by_subject.values():
        in_an_archive.update(archived(site, rule.query.rows, rows, _naming_columns(rule), are_its_keys=False))
    for path, evidence in forgotten.items():
        if evidence.row in in_an_archive or judge.rows_lacking > evidence.rows_lacking:
            yield path


def files_seen(site: Site, rule: FileRule, units: Iterable[str]) -> dict[str, list[str]]:
    """The paths that scans saw each of these rows have under a rule. They need not exist any more."""
    return Sightings(site.memory, evidence_subject(rule)).items_of(units)


class Judge:
    """For one root. `observed` is by subject; any other rule's memory comes from the store."""

    def __init__(self, site: Site, root: Root, observed: Mapping[str, Observed] | None = None) -> None:
        self._site, self._root, self._observed = site, root, observed or {}
        self.topic = f"abandoned in {file_unit(root.store.location)}"
        self.notes = Packed(Note)  # for a scan to remember: when each file was first seen abandoned
        self._lacking_in: dict[str, Mapping[str, Packed[Text]]] = {}  # by a root's location, and then by subject

    def kinds(
        self, strays: Packed[Stray], may_return: Callable[[str], bool] = lambda _: False
    ) -> Iterator[tuple[Stray, StrayKind]]:
        """Each file with its kind. Any other file's note is forgotten, unless it `may_return` from the quarantine."""
        testimonies = self.testimonies(strays.column("path"))
        files, notes, now = Buckets(Stray), Buckets(Note), time.time()
        files.extend((stray.path, stray) for stray in strays.drain())
        notes.extend((file_path(note.key), note) for note in self._site.memory.recall(self.topic))
        for some_files, some_testimonies, some_notes in join(files, testimonies, notes):
            by_path, noted = _by_path(some_testimonies), {file_path(key): value for key, value in some_notes}
            for stray in some_files:
                yield self._kind(stray, by_path.get(stray.path, ()), noted, now)
            self.notes.extend(Note(file_unit(path), "") for path in noted if not may_return(path))

    def _kind(
        self, stray: Stray, testimonies: Sequence[_Testimony], noted: dict[str, str], now: float
    ) -> tuple[Stray, StrayKind]:
        """A note that still holds is taken out of `noted`."""
        if not testimonies or not all(each.is_given_up for each in testimonies):
            return stray, StrayKind.UNEXPLAINED
        last_seen = max(each.last_seen for each in testimonies)
        is_in_doubt = any(each.may_be_renumbered for each in testimonies)
        # Only ctime shows that a file with an old date was put here. From then on the size and date must do, since a
        # move to the quarantine and back changes ctime too.
        state = f"{last_seen!r} {stray.size} {stray.modified!r}"
        noted_state, _, noted_since = noted.get(stray.path, "").rpartition(" ")
        if noted_state == state:
            since = float(noted_since)
        elif _written_at(stray, now) <= last_seen and not is_in_doubt:
            since = now
            self.notes.extend([Note(file_unit(stray.path), f"{state} {now!r}")])
        else:
            return stray, StrayKind.UNEXPLAINED
        noted.pop(stray.path, None)
        if self._root.grace and now - since < self._root.grace.total_seconds():
            return stray, StrayKind.PENDING
        if is_in_doubt:
            return stray, StrayKind.UNEXPLAINED
        return stray._replace(abandoned_by=f"row {testimonies[0].row}"), StrayKind.ABANDONED

    @cached_property
    def rules_by_subject(self) -> dict[str, list[FileRule]]:
        """The rules of one subject differ only in the rows that they are about."""
        by_subject = defaultdict(list)
        for rule in filter(is_remembered, self._root.rules + self._root.rules_above):
            by_subject[evidence_subject(rule)].append(rule)
        return by_subject

    @cached_property
    def rows_lacking(self) -> int:
        return sum(len(self._lacking(subject)) for subject in self.rules_by_subject)

    def testimonies(self, paths: Sequence[str]) -> Buckets[_Testimony]:
        found = Buckets(_Testimony)
        if paths:
            for subject in self.rules_by_subject:
                found.extend((each.path, each) for each in self._testimonies_of(subject, paths))
        return found

    def _testimonies_of(self, subject: str, paths: Sequence[str]) -> Iterator[_Testimony]:
        rule, observed = self.rules_by_subject[subject][0], self._observed.get(subject)
        sightings = observed.sightings if observed else Sightings(self._site.memory, subject)
        folder = self._root.store.location.removeprefix(rule.store.location)
        seen = Packed(Sighting, sightings.of(folder + path for path in paths))
        if not len(seen):
            return
        sole_owners = Packed(Text, ((each.row,) for each in seen if not each.is_shared))
        keeping = self._rows_that_keep_their_file(rule, sole_owners.column("text"))
        latest_arrival = sightings.latest_arrival(self._lacking(subject))
        for item, row, last_seen, is_shared in seen.drain():
            is_given_up = not is_shared and row not in keeping
            yield _Testimony(item.removeprefix(folder), row, last_seen, is_given_up, latest_arrival > last_seen)

    def _rows_that_keep_their_file(self, rule: FileRule, units: Sequence[str]) -> Fingerprints:
        """The rows that have given nothing up: they lead to no other file that exists, or lie in an archive."""
        asked, standing, keeping = Fingerprints(units), Fingerprints(), Fingerprints()
        if not asked:
            return keeping
        claims = with_other_rows(rule, where=None).current_claims(units)
        places = (place for claim in claims if claim.unit in asked for place in rule.places(claim.wanted))
        matches = files_that_fit(rule, filter(is_pattern, places), self._root.is_ignored)
        inspect = rule.store.inspector(len(units))

        def exists(place: str) -> bool:
            return place in matches if is_pattern(place) else inspect(place) is not None

        for claim in claims:
            if claim.unit in asked:
                standing.update([claim.unit])
                if claim.wanted and not any(map(exists, rule.places(claim.wanted))):
                    keeping.update([claim.unit])
        gone = Packed(Text, ((unit,) for unit in units if unit not in standing))
        keeping.update(archived(self._site, rule.query.rows, gone.column("text"), _naming_columns(rule)))
        return keeping

    def _lacking(self, subject: str) -> Sequence[str]:
        """The rows that lack their file. Unless a scan has just seen them, that takes a look at the whole root."""
        if subject in self._observed:
            return self._observed[subject].lacking
        location = self.rules_by_subject[subject][0].store.location
        if location not in self._lacking_in:
            [root] = [root for root in roots(self._site) if root.store.location == location]
            self._lacking_in[location] = _lacking_by_subject(root)
        return self._lacking_in[location][subject].column("text")


def _lacking_by_subject(root: Root) -> Mapping[str, Packed[Text]]:
    pairing = Pairing(root, RootCounts(()))
    pairing.list_files()
    for rule in filter(is_remembered, root.rules):
        pairing.read_rows(rule)
    pairing.pair()
    lacking: defaultdict[str, Packed[Text]] = defaultdict(lambda: Packed(Text))
    for rows in pairing.rows:
        lacking[evidence_subject(rows.rule)].extend(RowVerdicts(root, rows).lacking.drain())
    return lacking


def _written_at(stray: Stray, now: float) -> float:
    """A date in the future came with the file, as from a camera whose clock is wrong."""
    if stray.modified > now and stray.changed:
        return stray.changed
    return max(stray.modified, stray.changed)


def _by_path(testimonies: Iterable[_Testimony]) -> dict[str, list[_Testimony]]:
    by_path = defaultdict(list)
    for testimony in testimonies:
        by_path[testimony.path].append(testimony)
    return by_path


def _naming_columns(rule: FileRule) -> list[str]:
    """The columns that name the rows of a table without a key."""
    if not rule.query.rows.named_by:
        return []
    columns, names = rule.query.rows.table.columns, []
    for settings in rule.registry.settings.files:
        names += columns_named(settings, columns, with_owns=False)
    return list(dict.fromkeys(names))
