"""The looks at one root, in their order."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from stocktake.detect.content.readings import Readings
from stocktake.detect.content.verification import Verification
from stocktake.detect.files.abandoned import Judge, Kind, Observed, Stray
from stocktake.detect.files.absent import RowVerdicts
from stocktake.detect.files.mounted import require_the_right_root
from stocktake.detect.files.owners import Census
from stocktake.detect.files.pairing import Pairing, RuleRows, Sound
from stocktake.detect.files.roots import Root, evidence_subject
from stocktake.detect.files.sieve import stem_of
from stocktake.detect.files.stray import UnreadableNeighbour, existing, unclaimed
from stocktake.detect.heap import release_freed_memory
from stocktake.detect.outcome import Outcome, Scope
from stocktake.errors import ConfigError, Unreadable
from stocktake.integrations.file_store import QUARANTINE_FOLDER, fold
from stocktake.packing import Packed, batches
from stocktake.references.fingerprints import Fingerprints
from stocktake.references.mentions.run import Mentions, MentionSearch
from stocktake.references.rules import FileRule, Text, size_of
from stocktake.site import Site


class Run(NamedTuple):
    """What the checks of all roots share."""

    site: Site
    selected: Collection[str]
    search: MentionSearch
    verification: Verification


def needed_by_others(
    root: Root | None,
    candidates: Sequence[str],
    kept: Collection[str],
    links: Iterable[tuple[str, str]],
    other_files: Iterable[str] = (),
) -> dict[str, str | None]:
    """The candidates that must stay for another file: a link's target with that link, and a thumbnail with None.

    What stays is the `kept` candidates, the `other_files`, each link that is no candidate, and whatever those need.
    """
    links, needed = list(links), dict[str, str | None]()
    going = set(chain.from_iterable(links)).intersection(candidates).difference(kept) if links else set()
    staying: Iterable[str] = chain(kept, other_files)
    while True:
        found: dict[str, str | None] = {to: link for link, to in links if to in going and link not in going}
        if root and root.derived and (stems := Fingerprints(map(stem_of, staying))):
            thumbnails = (path for path in candidates if any(stem in stems for stem in root.stems_of(path)))
            found |= {path: None for path in thumbnails if path not in kept and path not in needed}
        if not found:
            return needed
        needed, going, staying = needed | found, going - found.keys(), found


class RootCheck:
    """`codes` are the registries to be judged. The other rules are read only to learn which files are theirs."""

    def __init__(self, run: Run, root: Root, codes: Collection[str], outcome: Outcome) -> None:
        self._run, self.root, self._outcome = run, root, outcome
        self.codes = [code for code in root.codes if code in codes]
        self.census = Census(root.codes)
        self._pairing = Pairing(root, self.census)
        self._unjudged: list[RuleRows] = []
        self._has_failed = False
        self.verdicts: list[RowVerdicts] = []
        self._candidates: Packed[Stray] | None = None  # None where strays cannot be told
        self.strays: dict[str, Packed[Stray]] | None = None  # by registry
        self._kept: set[str] = set()  # the candidates that are not stray after all
        self.mentions: Mentions | None = None
        self.moved_by_checksum: dict[str, str] = {}  # a candidate for the checksum of an absent file
        self.pending = Packed(Text)  # the files without a row that are younger than `grace`

    @contextmanager
    def _isolate_failure(self) -> Iterator[None]:
        """A root that cannot be believed leaves no verdict at all."""
        try:
            yield
        except Unreadable as error:
            self._has_failed, self.verdicts, self._candidates = True, [], None
            for code in self.codes:
                self._outcome.fail(Scope(code), error)

    def look(self) -> bool:
        """The first look. Returns whether it leaves anything in doubt."""
        pairing = self._pairing
        with self._isolate_failure():
            self.root.require_mounted()
            pairing.list_files()
            rules = [rule for rule in self.root.rules if rule.settings.expects_a_file]
            subjects = self._subjects(rules)
            pairing.start_remembering(self._run.site.memory, list(subjects))
            for rule in rules:
                is_judged = rule.code in self.codes
                with (
                    self._outcome.isolate_failure(Scope(rule.code)) if is_judged else suppress(Unreadable, ConfigError)
                ):
                    pairing.read_rows(rule)
            for rule in subjects.keys() - {rows.rule for rows in pairing.rows}:
                pairing.sightings.pop(subjects[rule], None)
            pairing.pair()
            self._unjudged = [rows for rows in pairing.rows if rows.rule.code not in self.codes]
            pairing.rows = [rows for rows in pairing.rows if rows.rule.code in self.codes]
        return not self._has_failed and bool(len(pairing.unpaired) or any(len(rows.suspects) for rows in pairing.rows))

    def _subjects(self, rules: Iterable[FileRule]) -> dict[FileRule, str]:
        """Of the rules that a scan remembers. One that does not fit its table is reported when its rows are read."""
        subjects = {}
        if self._run.site.memory.remembers:
            for rule in rules:
                with suppress(Unreadable, ConfigError):
                    subjects[rule] = evidence_subject(rule)
        return subjects

    def suspects(self, code: str, *, absent: bool) -> Iterator[str]:
        suspects = (each for rows in self._pairing.rows if rows.rule.code == code for each in rows.suspects)
        return (each.unit for each in suspects if each.seems_absent == absent and not self._has_failed)

    def look_again(self) -> bool:
        """The second look. Returns whether it leaves any file that may be stray."""
        if self._has_failed:
            return False
        with self._isolate_failure():
            for rows in self._pairing.rows:
                with self._outcome.isolate_failure(Scope(rows.rule.code)):
                    self.verdicts.append(RowVerdicts(self.root, rows, self._pairing.sightings.get(rows.subject)))
            require_the_right_root(self.root, self.census, self.verdicts)
            release_freed_memory()
            self.root.require_mounted()
            self._find_candidates(self._remember())
            self.root.require_mounted()
            if self._candidates is not None:
                self._set_aside_what_may_be_live(self._candidates)
        return bool(self._candidates)

    def _remember(self) -> dict[str, Observed]:
        """Save which row has which file, under each rule whose rows could be read at both looks."""
        pairing = self._pairing
        lacking = {subject: Packed(Text) for subject in pairing.sightings}
        for verdicts in self.verdicts:
            if verdicts.rows.subject in lacking:
                lacking[verdicts.rows.subject].extend(verdicts.lacking.drain())
        for rows in self._unjudged:
            if rows.subject in lacking:
                lacking[rows.subject].extend((each.unit,) for each in rows.suspects.drain() if each.seems_absent)
        for rows in set(pairing.rows) - {verdicts.rows for verdicts in self.verdicts}:
            lacking.pop(rows.subject, None)
        observed = {}
        for subject, units in lacking.items():
            observed[subject] = Observed(pairing.sightings[subject], units.column("text"))
            pairing.sightings[subject].save(units.column("text"), self._may_return)
        return observed

    def _may_return(self, path: str) -> bool:
        """Whether an absent file may lie in the quarantine."""
        return path in self._pairing.quarantined or self._quarantine_is_closed

    @cached_property
    def _quarantine_is_closed(self) -> bool:
        return not self.root.store.may_enter(f"{QUARANTINE_FOLDER}/")

    def _find_candidates(self, observed: Mapping[str, Observed]) -> None:
        root, site = self.root, self._run.site
        judged = [rule for rule in root.rules if rule.code in self.codes and rule.settings.expects_a_file]
        # Without the catalog, a rule that takes its root from there may have this one.
        rootless = any(not each.root_of(rule) for each in site.registries.values() for rule in each.settings.files)
        if len(self.verdicts) < len(judged) or root.is_unexplained or (site.catalog_failure and rootless):
            return
        try:
            candidates = unclaimed(root, self._pairing.unpaired, self.census, for_removal=False)
        except UnreadableNeighbour as error:
            if error.code not in self._run.selected:
                for code in self.codes:
                    self._outcome.fail(Scope(code), error)
            elif site.registries[error.code].has_rows:
                self._outcome.fail(Scope(error.code), error.cause)
            return
        strays, young = Packed(Stray), Fingerprints()
        for batch in batches(existing(root, candidates), 5000):
            young.update(path for path, facts in batch if facts.is_recent(root.grace))
            strays.extend(Stray(path, facts.size, facts.modified, facts.changed) for path, facts in batch)
        judge = Judge(site, root, observed)
        if site.memory.remembers:
            judged_strays = judge.kinds(strays, self._may_return)
        else:
            judged_strays = ((stray, Kind.UNEXPLAINED) for stray in strays.drain())
        self._candidates = Packed(Stray)
        for some in batches(judged_strays, 5000):
            pending = {stray.path for stray, kind in some if kind is Kind.PENDING or stray.path in young}
            self.pending.extend(zip(pending))
            self._candidates.extend(stray for stray, _ in some if stray.path not in pending)
        if len(judge.notes):
            self._outcome.remember(judge.topic, judge.notes)

    def _set_aside_what_may_be_live(self, candidates: Packed[Stray]) -> None:
        """No rule refers to these files. One may still hold an absent row's content, or be named elsewhere."""
        store, paths = self.root.store, candidates.column("path")
        faults = (fault for verdicts in self.verdicts for fault in verdicts.faults if fault.reason == "absent")
        absent = [(fault.checksum, size_of(fault.size), fault.checksum) for fault in faults if fault.checksum]
        if absent:
            pairs = self._run.verification.moved_pairs(store, absent, paths)
            self.moved_by_checksum = dict(sorted(pairs, reverse=True))
            self._kept.update(path for _, path in pairs)
        self._run.search.add(store, (path for path in paths if path not in self._kept))

    def conclude(self) -> None:
        """Settle which files are stray, and pass the sound rows on to have their content read."""
        with self._isolate_failure():
            if self._candidates is not None:
                self.mentions = self._run.search.result(self.root.store)
                self._outcome.remember(*self._run.search.notes_about(self.root.store))
                self._kept |= self.mentions.paths()
                paths = self._candidates.column("path")
                self._kept.update(needed_by_others(self.root, paths, self._kept, self.root.link_targets()))
                candidates = self._candidates.drain()
                self.strays = self._by_owner(stray for stray in candidates if stray.path not in self._kept)
        for code in self.codes:
            if own := [each for each in self.verdicts if each.rule.code == code and each.rule.settings.checksum]:
                shelf = Readings(self._run.site, [each.rule for each in own])
                self._outcome.shelves.append(shelf)
                for verdicts in own:
                    shelf.claim(verdicts.rows.with_checksum)
                    verdicts.rows.with_checksum = Packed(Sound)

    def _by_owner(self, strays: Iterable[Stray]) -> dict[str, Packed[Stray]]:
        by_owner = {code: Packed(Stray) for code in self.root.codes}
        for batch in batches(strays, 5000):
            owners = [self.census.owner(stray.path) for stray in batch]
            for code in set(owners):
                by_owner[code].extend(stray for stray, owner in zip(batch, owners, strict=True) if owner == code)
        return by_owner

    @cached_property
    def moved_by_name(self) -> dict[str, str]:
        """The mentioned files, by their folded base name."""
        mentioned = sorted(self.mentions.paths(), reverse=True) if self.mentions else ()
        return {fold(path.rpartition("/")[2]): path for path in mentioned}
