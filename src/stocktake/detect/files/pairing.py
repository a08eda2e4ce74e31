"""The first look: lists a root, reads the rows, and pairs them off one bucket at a time."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple

from stocktake.detect.evidence import Sightings
from stocktake.detect.files.choices import Choice, Chooser, Listing
from stocktake.detect.files.owners import Census
from stocktake.detect.files.roots import Root, evidence_subject, with_other_rows
from stocktake.errors import Unreadable
from stocktake.integrations.file_store import fold
from stocktake.integrations.quarantined import in_quarantine
from stocktake.model import Memory
from stocktake.packing import BUCKETS, Buckets, Packed, batches
from stocktake.references.checksums import parse_checksum
from stocktake.references.fingerprints import Fingerprints
from stocktake.references.rules import Claim, FileRule, Text, size_of
from stocktake.references.spellings import are_plain, fold_all, has_choices


class Suspect(NamedTuple):
    unit: str
    wanted: str
    seems_absent: bool
    twin: str = ""  # a listed file whose path differs only in case or Unicode form
    path: str = ""  # the listed file that seemed wrong
    size: int = -1  # of that file


class Sound(NamedTuple):
    unit: str
    path: str
    checksum: str


@dataclass(eq=False)
class RuleRows:
    """One rule's rows, and what became of them."""

    rule: FileRule
    plain: Buckets[Claim] = field(default_factory=lambda: Buckets(Claim))  # whose `wanted` is their path
    chosen: Buckets[Choice] = field(default_factory=lambda: Buckets(Choice))
    suspects: Buckets[Suspect] = field(default_factory=lambda: Buckets(Suspect))
    with_checksum: Packed[Sound] = field(default_factory=lambda: Packed(Sound))
    only_to_remember: bool = False  # these are the rows that the rule's `where` excuses
    with_a_path: int = 0
    own_files: int = 0  # the listed files that a sound row has to itself
    gap_parts: Counter[str] = field(default_factory=Counter)  # the other rows, by the names that reports give them

    @cached_property
    def subject(self) -> str:
        return evidence_subject(self.rule)

    def add(self, choices: Sequence[tuple[str, ...]]) -> None:
        self.chosen.extend(_by_folded_path(list(filter(itemgetter(0), choices))))
        unplaced = (Choice._make(choice) for choice in choices if not choice[0])
        self.suspect([Suspect(each.unit, each.wanted, bool(self.rule.places(each.wanted))) for each in unplaced])

    def suspect(self, suspects: Sequence[Suspect]) -> None:
        if self.only_to_remember:
            return
        # Rows that cannot be told apart must meet in one bucket, so that the second look judges each of them once.
        self.suspects.extend((each.unit if self.rule.query.rows.key else each.wanted, each) for each in suspects)


class Pairing:
    def __init__(self, root: Root, census: Census) -> None:
        self._root, self._census = root, census
        self._listing = Listing()
        self.rows: list[RuleRows] = []
        self.unpaired = Buckets(Text)
        self.quarantined = Fingerprints()  # the original paths of the files in the quarantine
        self.sightings: dict[str, Sightings] = {}  # by subject
        self._excused: list[RuleRows] = []

    def start_remembering(self, memory: Memory, rules: Sequence[FileRule]) -> None:
        """Comes before these rules' rows are read. They must all be read, or else their subject be dropped."""
        for subject in set(map(evidence_subject, rules)):
            self.sightings[subject] = Sightings(memory, subject)

    def list_files(self) -> None:
        """Comes before the rows are read: an upload that finishes in between then has its row, not only its file."""
        for batch in batches(self._root.store.listing(self._root.is_ignored), 5000):
            self._listing.files.extend(_by_folded_path(batch))

    def read_rows(self, rule: FileRule) -> None:
        rows = self._read(RuleRows(rule))
        if rule.settings.where and evidence_subject(rule) in self.sightings:
            where = f"({rule.settings.where}\n) IS NOT TRUE"
            excused = with_other_rows(rule, where=where, rows=rule.registry.rows)
            try:
                self._excused.append(self._read(RuleRows(excused, only_to_remember=True)))
            except Unreadable:  # `where` may be what keeps the rule's SQL from rows on which it fails
                del self.sightings[evidence_subject(rule)]
        self.rows.append(rows)

    def _read(self, rows: RuleRows) -> RuleRows:
        rule = rows.rule
        chooser, untidy = Chooser(rule, self._listing), Buckets(Claim)
        for batch in rule.query.claims():
            named = list(filter(itemgetter(0), batch))
            rows.with_a_path += len(named)
            if not rule.settings.required:
                rows.gap_parts["rows_without_a_path"] += len(batch) - len(named)
            elif len(named) < len(batch):
                rows.suspect([Suspect(unit, "", seems_absent=True) for wanted, unit, *_ in batch if not wanted])
            if not are_plain(wanted := list(map(itemgetter(0), named))):
                # These may need the file system, which waits until the transaction is over.
                untidy.extend((claim[0], claim) for claim in named if not are_plain(claim[:1]))
                named = [claim for claim in named if are_plain(claim[:1])]
            if has_choices(wanted):
                rows.add(chooser.choose(named))
            else:
                rows.plain.extend(_by_folded_path(named))
        for claims in batches(untidy.drain(), 5000):
            rows.add(chooser.choose(claims))
        for choices in chooser.choose_the_rest():
            rows.add(choices)
        return rows

    def pair(self) -> None:
        listed, self._listing = self._listing.files, Listing()
        census, inner = self._census, self._root.inner_folders
        for bucket in range(BUCKETS):
            files = dict(zip(*listed.columns(bucket, "path", "size"), strict=True))
            listed.discard(bucket)
            ignored = self._root.ignored.among(files)
            unpaired = files.keys() - ignored
            in_inner_roots = {path for path in unpaired if path.startswith(inner)} if inner else set()
            census.listed += len(files)
            census.ignored += len(ignored)
            census.in_inner_roots += len(in_inner_roots)
            by_registry: dict[str, set[str]] = {}
            self.quarantined.update(path.split("/", 2)[-1] for path in ignored if in_quarantine(path))
            claims = {rows: _claims_in(rows, bucket) for rows in self.rows + self._excused}
            self._observe(claims, files)
            for rows in self.rows:
                referred = self._pair_bucket(rows, claims[rows], files, ignored)
                by_registry[rows.rule.code] = referred | by_registry.get(rows.rule.code, set())
            for code, referred in by_registry.items():
                census.files[code] += sum(map(files.__contains__, referred)) - len(referred & ignored)
                census.note_folders(code, referred)
                unpaired -= referred
            self.unpaired.extend(_by_folded_path(list(zip(unpaired - in_inner_roots))))

    def _observe(self, claims: Mapping[RuleRows, list[list[str]]], files: Mapping[str, str]) -> None:
        """Pass on which row has which of one bucket's files."""
        if not self.sightings:
            return
        paths_by_subject, units_by_subject = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        for rows, (paths, _, units, *_) in claims.items():
            query = rows.rule.query
            if not query.rows.has_unique_names and not (query.repeats_rows and query.rows.key):
                units = _told_apart(paths, units)
            is_there = list(map(files.__contains__, paths))
            paths_by_subject[rows.subject] += compress(paths, is_there)
            units_by_subject[rows.subject] += compress(units, is_there)
        for subject, sightings in self.sightings.items():
            sightings.observe(paths_by_subject[subject], units_by_subject[subject], files)

    def _pair_bucket(
        self, rows: RuleRows, columns: list[list[str]], files: Mapping[str, str], ignored: set[str]
    ) -> set[str]:
        """Sort one bucket's rows into sound ones and suspects, and return the paths that they refer to."""
        paths, wanted, units, *_ = columns
        referred = set(paths)
        absent = referred.difference(files)
        twins = _twins(absent, files)
        lacking = list(compress(range(len(paths)), map(absent.__contains__, paths))) if absent else []
        found = ((place, twins.get(fold(paths[place]), "")) for place in lacking)
        rows.suspect([Suspect(units[place], wanted[place], not twin, twin) for place, twin in found])
        settings, sound_rows, sound = rows.rule.settings, len(paths) - len(lacking), referred - absent
        if settings.size or settings.nonempty or settings.checksum:
            present = (row for row in zip(*columns, strict=True) if row[0] not in absent)
            as_claimed = self._compare(rows, present, files)
            sound_rows, sound = len(as_claimed), set(as_claimed)
        rows.gap_parts["rows_that_share_a_file"] += sound_rows - len(sound)
        rows.gap_parts["rows_whose_file_is_not_listed"] += len(sound & ignored)
        rows.own_files += len(sound) - len(sound & ignored)
        referred.update(twins.values())
        return referred

    def _compare(self, rows: RuleRows, choices: Iterable[tuple[str, ...]], files: Mapping[str, str]) -> list[str]:
        """Hold listed files against what their rows claim of them, and return the path of each sound row."""
        inspect, nonempty = self._root.store.inspector(0), rows.rule.settings.nonempty
        sound, with_checksum, suspects = [], [], []
        for path, wanted, unit, size, checksum in choices:
            if size or nonempty:
                found = int(files[path]) if files[path] else facts.size if (facts := inspect(path)) else -1
                if found < (1 if nonempty else 0) or (size and size != str(found) and size_of(size) != found):
                    suspects.append(Suspect(unit, wanted, found < 0, path=path, size=found))
                    continue
            if checksum:
                if parse_checksum(checksum) is None:
                    suspects.append(Suspect(unit, wanted, seems_absent=False, path=path))
                    continue
                with_checksum.append((unit, path, checksum))
            sound.append(path)
        rows.suspect(suspects)
        rows.with_checksum.extend(with_checksum)
        return sound


def _claims_in(rows: RuleRows, bucket: int) -> list[list[str]]:
    plain = rows.plain.columns(bucket, "wanted", *Claim._fields)
    chosen = rows.chosen.columns(bucket, "path", *Claim._fields)
    rows.plain.discard(bucket)
    rows.chosen.discard(bucket)
    return [first + second for first, second in zip(plain, chosen, strict=True)]


def _told_apart(paths: Sequence[str], units: Sequence[str]) -> list[str]:
    """Two rows with the same name and the same file are still two rows, so the second gets another name."""
    seen, names = set(), []
    for path, unit in zip(paths, units, strict=True):
        names.append(f"{unit} #2" if (path, unit) in seen else unit)
        seen.add((path, unit))
    return names


def _twins(absent: Collection[str], files: Collection[str]) -> dict[str, str]:
    """For the folded form of each absent path, the first file that has it too."""
    wanted = set(fold_all(absent))
    folded = fold_all(files) if wanted else []
    if wanted.isdisjoint(folded):
        return {}
    return dict(sorted((pair for pair in zip(folded, files, strict=True) if pair[0] in wanted), reverse=True))


def _by_folded_path(records: Sequence[tuple[Any, ...]]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Key records by their first field, so that a file meets the rows that spell it in another case too."""
    return zip(fold_all(list(map(itemgetter(0), records))), records, strict=True)
