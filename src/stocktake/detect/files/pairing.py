"""The first look: lists a root, reads the rows, and pairs them off in bounded memory."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple

from stocktake.core.errors import Unreadable
from stocktake.core.fingerprints import Fingerprints
from stocktake.core.packing import Buckets, Packed, Text, batches, join
from stocktake.core.paths import fold, fold_all
from stocktake.detect.content.readings import ChecksumClaim, checksum_claim
from stocktake.detect.evidence import Sightings
from stocktake.detect.files.choices import Chooser, ListedFile, PlacedClaim, RootListing
from stocktake.detect.files.owners import FileAmount, RootCounts
from stocktake.detect.files.roots import Root, evidence_subject, with_other_rows
from stocktake.files.rules import Claim, FileRule, size_of
from stocktake.files.spellings import are_plain, has_choices
from stocktake.integrations.file_store import FileFacts
from stocktake.integrations.quarantined import in_quarantine

_SOMEONE_ELSE = "\x1f"  # remembered as a further row of a file that may not be its row's own


class SuspectRow(NamedTuple):
    unit: str
    wanted: str
    seems_absent: bool
    twin: str = ""  # a listed file whose path differs only in case or Unicode form
    path: str = ""  # the listed file that seemed wrong
    size: int = -1  # of that file


class _Claims(NamedTuple):
    """Some rows of one rule, as a list for each field."""

    paths: list[str]
    wanted: list[str]
    units: list[str]
    sizes: list[str]
    checksums: list[str]


@dataclass(eq=False)
class RuleRows:
    """One rule's rows, and what became of them."""

    rule: FileRule
    subject: str | None  # under which they are remembered
    is_excused: bool = False  # these are the rows that `where` leaves out, which are only remembered
    plain: Buckets[Claim] = field(default_factory=lambda: Buckets(Claim))  # whose `wanted` is their path
    placed: Buckets[PlacedClaim] = field(default_factory=lambda: Buckets(PlacedClaim))
    suspects: Buckets[SuspectRow] = field(default_factory=lambda: Buckets(SuspectRow))
    with_checksum: Buckets[ChecksumClaim] = field(default_factory=lambda: Buckets(ChecksumClaim))
    guesses: Fingerprints = field(default_factory=Fingerprints)  # files that a wildcard fits, but not alone
    with_a_path: int = 0
    own_files: int = 0  # the listed files that a sound row has to itself
    gap_parts: Counter[str] = field(default_factory=Counter)  # the other rows, by the names that reports give them

    def add_placed(self, claims: Sequence[tuple[str, ...]]) -> None:
        add_by_path(self.placed, list(filter(itemgetter(0), claims)))
        nowhere = [PlacedClaim._make(claim) for claim in claims if not claim[0]]
        self.suspect([SuspectRow(each.unit, each.wanted, bool(self.rule.places(each.wanted))) for each in nowhere])

    def suspect(self, suspects: Sequence[SuspectRow]) -> None:
        if not self.is_excused:
            # Rows that cannot be told apart must meet in one step, so that the second look judges each of them once.
            name = "unit" if self.rule.query.rows.key else "wanted"
            self.suspects.add([getattr(each, name) for each in suspects], suspects)


class Pairing:
    """With `measures`, it learns the size of every file."""

    def __init__(self, root: Root, counts: RootCounts, *, measures: bool = False) -> None:
        self._root, self._counts, self._measures = root, counts, measures
        self._listing = RootListing()
        self._inspect = root.store.inspector(0)
        self._excused: list[RuleRows] = []
        self._quarantined = Fingerprints()  # by their original paths
        self._quarantine_is_closed = False
        self.sightings: dict[str, Sightings] = {}  # by subject; a scan sets them between the listing and the rows
        self.rows: list[RuleRows] = []
        self.unpaired = Buckets(Text)
        self.seen_at = 0.0  # when it last looked at a row or a file, by `time.monotonic`

    def may_be_quarantined(self, path: str) -> bool:
        return self._quarantine_is_closed or path in self._quarantined

    def list_files(self) -> None:
        """Comes before the rows are read: an upload that finishes in between then has its row, not only its file."""

        def may_skip(folder: str) -> bool:
            self._quarantine_is_closed |= in_quarantine(folder)
            return self._root.is_ignored(folder)

        for batch in batches(self._root.store.listing(may_skip), 5000):
            add_by_path(self._listing.files, batch)

    def read_rows(self, rule: FileRule) -> None:
        """If this raises, the rule's subject is not remembered."""
        subject = evidence_subject(rule) if self.sightings else None
        sightings = self.sightings.pop(subject, None) if subject else None
        self.rows.append(self._read(RuleRows(rule, subject)))
        if subject and sightings:
            with suppress(Unreadable):  # `where` may be what keeps the rule's SQL from rows on which it fails
                conditions = [f"({where}\n)" for where in (rule.registry.rows.where, rule.settings.where) if where]
                if conditions:
                    excused = with_other_rows(rule, where=f"({' AND '.join(conditions)}) IS NOT TRUE")
                    self._excused.append(self._read(RuleRows(excused, subject, is_excused=True)))
                self.sightings[subject] = sightings

    def _read(self, rows: RuleRows) -> RuleRows:
        rule = rows.rule
        chooser, untidy = Chooser(rule, self._listing), Packed(Claim)
        for batch in rule.query.claims():
            named = list(filter(itemgetter(0), batch))
            rows.with_a_path += len(named)
            if not rule.settings.required:
                rows.gap_parts["rows_without_a_path"] += len(batch) - len(named)
            elif len(named) < len(batch):
                rows.suspect([SuspectRow(unit, "", seems_absent=True) for wanted, unit, *_ in batch if not wanted])
            all_wanted = list(map(itemgetter(0), named))
            if not are_plain(all_wanted):
                # These may need the file system, which waits until the transaction is over.
                untidy.extend(claim for claim in named if not are_plain(claim[:1]))
                named = [claim for claim in named if are_plain(claim[:1])]
            if has_choices(all_wanted):
                rows.add_placed(chooser.choose(named))
            else:
                add_by_path(rows.plain, named)
        for claims in batches(untidy.drain(), 5000):
            rows.add_placed(chooser.choose(claims))
        for placed in chooser.choose_the_rest():
            rows.add_placed(placed)
        rows.guesses = chooser.guesses
        return rows

    def pair(self) -> None:
        listing, self._listing, self.seen_at = self._listing, RootListing(), time.monotonic()
        readers = self.rows + self._excused
        if with_checksum := sum(rows.with_a_path for rows in self.rows if rows.rule.settings.checksum):
            self._inspect = self._root.store.inspector(with_checksum)
        if self._measures:
            self._counts.bytes = 0
        sets: list[Buckets[Any]] = [listing.files]
        for rows in readers:
            sets += rows.plain, rows.placed
        for step in join(*sets):
            listed, parts = step[0], step[1:]
            claims = {}
            for rows, plain, placed in zip(readers, parts[::2], parts[1::2], strict=True):
                columns = plain.columns("wanted", *Claim._fields), placed.columns(*PlacedClaim._fields)
                claims[rows] = _Claims(*(first + second for first, second in zip(*columns, strict=True)))
            files = dict(zip(*listed.columns(*ListedFile._fields), strict=True))
            self._observe(claims, files)
            self._pair_step(claims, files)
        self._inspect = self._root.store.inspector(0)  # the other one may hold a whole listing

    def _observe(self, claims: Mapping[RuleRows, _Claims], files: Mapping[str, str]) -> None:
        """Pass on which row has which of these files."""
        for subject, sightings in self.sightings.items():
            paths, units = list[str](), list[str]()
            for rows, own in claims.items():
                if rows.subject == subject:
                    is_there = list(map(files.__contains__, own.paths))
                    paths += compress(own.paths, is_there)
                    units += compress(_told_apart(rows.rule, own), is_there)
                    if rows.guesses:
                        # `*/{name}` may fit the row's file and a namesake that only code uses, so neither is evidence.
                        guesses = list(rows.guesses.select(own.paths, own.paths))
                        paths += guesses
                        units += [_SOMEONE_ELSE] * len(guesses)
            sightings.observe(paths, units, files)

    def _pair_step(self, claims: Mapping[RuleRows, _Claims], files: dict[str, str]) -> None:
        """`files` holds each path with its size, which is empty while it is unknown."""
        counts, inner = self._counts, self._root.inner_folders
        ignored = self._root.ignored.among(files)
        facts = self._look_at([(rows.rule, claims[rows]) for rows in self.rows], files)
        unpaired = files.keys() - ignored
        elsewhere = {path for path in files if path.startswith(inner)} if inner else set()
        counts.listed += len(files)
        counts.ignored += len(ignored)
        counts.in_inner_roots += len(elsewhere - ignored)
        unpaired -= elsewhere
        self._count(files, ignored - elsewhere, unpaired)
        by_registry: defaultdict[str, set[str]] = defaultdict(set)
        for rows in self.rows:
            by_registry[rows.rule.code] |= self._pair_rule(rows, claims[rows], files, ignored, facts)
        for code, referred in by_registry.items():
            counts.files[code] += sum(map(files.__contains__, referred)) - len(referred & ignored)
            counts.note_referred(code, referred)
            before = len(unpaired)
            unpaired -= referred
            counts.watched[code] += before - len(unpaired)
        add_by_path(self.unpaired, list(zip(unpaired)))

    def _look_at(self, claims: Iterable[tuple[FileRule, _Claims]], files: dict[str, str]) -> dict[str, FileFacts]:
        """The facts of the files of which a row claims more than the listing tells. Their sizes go into `files`."""
        paths: set[str] = set()
        for rule, own in claims:
            if rule.settings.checksum:
                paths.update(compress(own.paths, own.checksums))
            if rule.settings.size or rule.settings.nonempty:
                paths.update(path for path in own.paths if files.get(path) == "")
        facts = dict(self._inspect.existing(filter(files.__contains__, paths)))
        for path, found in facts.items():
            files[path] = str(found.size)
        if paths:
            self.seen_at = time.monotonic()
        return facts

    def _count(self, files: Mapping[str, str], ignored: set[str], others: set[str]) -> None:
        """Add this root's own files to the counts."""
        counts = self._counts
        in_the_quarantine = set(filter(in_quarantine, ignored))
        originals = {path: path.split("/", 2)[-1] for path in in_the_quarantine}
        self._quarantined.update(originals.values())
        quarantined = [path for path, original in originals.items() if not in_quarantine(original)]
        counts.quarantined += FileAmount(len(quarantined), self._bytes_of(quarantined, files))
        ignored = ignored - in_the_quarantine
        if self._root.derived:
            counts.left_alone.extend_fields(ignored)
        counts.own_count += len(others) + len(ignored)
        ignored_bytes = self._bytes_of(ignored, files) if self._measures else None
        counts.own_ignored += FileAmount(len(ignored), ignored_bytes)
        if counts.bytes is not None:
            counts.bytes += self._bytes_of(others, files) + (ignored_bytes or 0)

    def _bytes_of(self, paths: Collection[str], files: Mapping[str, str]) -> int:
        sizes = list(map(files.__getitem__, paths))
        total = sum(map(int, filter(None, sizes)))
        if "" in sizes:
            for path in paths:
                with suppress(Unreadable):  # a figure is no reason to fail, and a file that matters is looked at again
                    if not files[path] and (facts := self._inspect(path)):
                        total += facts.size
        return total

    def _pair_rule(
        self,
        rows: RuleRows,
        claims: _Claims,
        files: Mapping[str, str],
        ignored: set[str],
        facts: Mapping[str, FileFacts],
    ) -> set[str]:
        """Sort some rows into sound ones and suspects, and return the paths that they refer to."""
        referred = set(claims.paths)
        absent = referred.difference(files)
        twins = _twins(absent, files)
        suspects = []
        if absent:
            for place in compress(range(len(claims.paths)), map(absent.__contains__, claims.paths)):
                twin = twins.get(fold(claims.paths[place]), "")
                suspects.append(SuspectRow(claims.units[place], claims.wanted[place], not twin, twin))
        rows.suspect(suspects)
        settings, sound_rows, sound = rows.rule.settings, len(claims.paths) - len(suspects), referred - absent
        if settings.size or settings.nonempty or settings.checksum:
            as_claimed = _compare(rows, claims, files, facts)
            sound_rows, sound = len(as_claimed), set(as_claimed)
        rows.gap_parts["rows_that_share_a_file"] += sound_rows - len(sound)
        rows.gap_parts["rows_whose_file_is_not_listed"] += len(sound & ignored)
        rows.own_files += len(sound) - len(sound & ignored)
        referred.update(twins.values())
        return referred


def _compare(rows: RuleRows, claims: _Claims, files: Mapping[str, str], facts: Mapping[str, FileFacts]) -> list[str]:
    """Hold listed files against what their rows claim of them, and return the path of each sound row."""
    nonempty = rows.rule.settings.nonempty
    sound, with_checksum, suspects = [], [], []
    for path, wanted, unit, size, checksum in zip(*claims, strict=True):
        found = files.get(path)
        if found is None:
            continue
        if (checksum and path not in facts) or ((size or nonempty) and not found):  # it went after the listing
            suspects.append(SuspectRow(unit, wanted, seems_absent=True, path=path))
        elif (nonempty and found == "0") or (size and size != found and size_of(size) != int(found)):
            suspects.append(SuspectRow(unit, wanted, seems_absent=False, path=path, size=int(found)))
        elif not checksum:
            sound.append(path)
        elif claim := checksum_claim(path, unit, checksum, facts[path]):
            sound.append(path)
            with_checksum.append(claim)
        else:
            suspects.append(SuspectRow(unit, wanted, seems_absent=False, path=path))
    rows.suspect(suspects)
    rows.with_checksum.add(list(map(itemgetter(0), with_checksum)), with_checksum)
    return sound


def _told_apart(rule: FileRule, claims: _Claims) -> list[str]:
    """The rows' names. Two rows with the same name and the same file are still two, so the second gets another."""
    query = rule.query
    if query.rows.has_unique_names or (query.repeats_rows and query.rows.key):
        return claims.units
    seen, names = set(), []
    for path, unit in zip(claims.paths, claims.units, strict=True):
        names.append(f"{unit} #2" if (path, unit) in seen else unit)
        seen.add((path, unit))
    return names


def _twins(absent: Collection[str], files: Collection[str]) -> dict[str, str]:
    """For the folded form of each absent path, the first file that has it too."""
    if not absent:
        return {}
    wanted, folded = set(fold_all(absent)), fold_all(files)
    twins: dict[str, str] = {}
    if not wanted.isdisjoint(folded):
        for form, path in zip(folded, files, strict=True):
            if form in wanted:
                twins[form] = min(path, twins.get(form, path))
    return twins


def add_by_path(buckets: Buckets[Any], records: Sequence[tuple[Any, ...]]) -> None:
    """Key records by their first field, folded, so that a file meets the rows that spell it in another case too."""
    buckets.add(fold_all(list(map(itemgetter(0), records))), records)
