"""Tells the stray files that a row gave up from those that nothing explains. Scans and cleanup both ask here.

A file is *abandoned* if a scan saw it as one row's own file, that row has given it up, and nobody has written it since.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum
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


def abandoned_files(site: Site, root: Root, files: Mapping[str, FileFacts]) -> set[str]:
    """Those of these stray files that are abandoned now, and have been for `grace`. The rows are read afresh."""
    strays = Packed(Stray, (Stray(path, facts.size, facts.modified, facts.changed) for path, facts in files.items()))
    return {stray.path for stray, kind in Judge(site, root).kinds(strays) if kind is StrayKind.ABANDONED}


def no_longer_given_up(site: Site, root: Root, paths: Sequence[str]) -> Iterator[str]:
    """Those of these quarantined files whose row may need them again. One that is not remembered is not among them."""
    for (some,) in join(Judge(site, root).testimonies(paths)):
        yield from {each.path for each in some if not each.is_given_up or each.may_be_renumbered}


def files_seen(site: Site, rule: FileRule, units: Iterable[str]) -> dict[str, list[str]]:
    """The paths that scans saw each of these rows have under a rule. They need not exist any more."""
    return Sightings(site.memory, evidence_subject(rule)).items_of(units)


class Judge:
    """For one root. `observed` is by subject; any other rule's memory comes from the store."""

    def __init__(self, site: Site, root: Root, observed: Mapping[str, Observed] | None = None) -> None:
        self._site, self._root, self._observed = site, root, observed or {}
        self.topic = f"abandoned in {file_unit(root.store.location)}"
        self.notes = Packed(Note)  # for a scan to remember: when each file was first seen abandoned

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

    def testimonies(self, paths: Sequence[str]) -> Buckets[_Testimony]:
        found, by_subject = Buckets(_Testimony), defaultdict(list)
        for rule in self._root.rules + self._root.rules_above:
            if paths and is_remembered(rule):
                by_subject[evidence_subject(rule)].append(rule)
        for subject, rules in by_subject.items():
            found.extend((each.path, each) for each in self._testimonies_of(subject, rules, paths))
        return found

    def _testimonies_of(self, subject: str, rules: Sequence[FileRule], paths: Sequence[str]) -> Iterator[_Testimony]:
        """`rules` differ only in the rows that they are about."""
        observed = self._observed.get(subject)
        sightings = observed.sightings if observed else Sightings(self._site.memory, subject)
        folder = self._root.store.location.removeprefix(rules[0].store.location)
        seen = Packed(Sighting, sightings.of(folder + path for path in paths))
        if not len(seen):
            return
        keeping = self._rows_that_keep_their_file(rules[0], seen.column("row"))
        latest_arrival = sightings.latest_arrival(observed.lacking if observed else self._lacking_now(rules))
        for item, row, last_seen, is_shared in seen.drain():
            is_given_up = not is_shared and row not in keeping
            yield _Testimony(item.removeprefix(folder), row, last_seen, is_given_up, latest_arrival > last_seen)

    def _rows_that_keep_their_file(self, rule: FileRule, units: Sequence[str]) -> Fingerprints:
        """The rows that have given nothing up: they lead to no other file that exists, or lie in an archive."""
        every_row = with_other_rows(rule, where=None, rows=replace(rule.registry.rows, where=None, own=None))
        asked, standing, keeping = Fingerprints(units), Fingerprints(), Fingerprints()
        claims = every_row.current_claims(units)
        places = (place for claim in claims if claim.unit in asked for place in rule.places(claim.wanted))
        matches = files_that_fit(rule, filter(is_pattern, places), self._root.is_ignored)
        inspect = rule.store.inspector(len(units))
        for claim in claims:
            if claim.unit not in asked:
                continue
            standing.update([claim.unit])
            exists = (
                matches.get(place) if is_pattern(place) else inspect(place) for place in rule.places(claim.wanted)
            )
            if claim.wanted and not any(exists):
                keeping.update([claim.unit])
        gone = Packed(Text, ((unit,) for unit in units if unit not in standing))
        keeping.update(archived(self._site, rule.query.rows, gone.column("text"), _naming_columns(rule)))
        return keeping

    def _lacking_now(self, rules: Sequence[FileRule]) -> Iterator[str]:
        location = rules[0].store.location
        [root] = [root for root in roots(self._site) if root.store.location == location]
        pairing = Pairing(root, RootCounts(()))
        pairing.list_files()
        for rule in rules:
            pairing.read_rows(rule)
        pairing.pair()
        for rows in pairing.rows:
            yield from RowVerdicts(root, rows).lacking.column("text")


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
