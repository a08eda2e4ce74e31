"""The looks at one root, in their order."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain
from typing import NamedTuple

from stocktake.core.errors import ConfigError, Unreadable
from stocktake.core.fingerprints import Fingerprints
from stocktake.core.packing import Buckets, Packed, Text, batches, join
from stocktake.detect.content.readings import Readings
from stocktake.detect.content.verification import Verification
from stocktake.detect.evidence import Sightings
from stocktake.detect.files.abandoned import Judge, Observed, Stray, StrayKind
from stocktake.detect.files.absent import RowVerdicts
from stocktake.detect.files.mounted import require_the_right_root
from stocktake.detect.files.owners import FileAmount, RootCounts
from stocktake.detect.files.pairing import Pairing
from stocktake.detect.files.roots import Root, evidence_subject, is_remembered
from stocktake.detect.files.stray import UnreadableNeighbour, existing, unclaimed
from stocktake.detect.outcome import Outcome, Scope
from stocktake.files.keep import Facts, Reason, reasons_to_stay
from stocktake.files.mentions.run import Mentions, MentionSearch
from stocktake.files.rules import size_of
from stocktake.site.survey import Site


class FileRun(NamedTuple):
    """What the checks of all roots share."""

    site: Site
    selected: Collection[str]
    search: MentionSearch
    verification: Verification


class RootCheck:
    """`codes` are the registries to be judged. Other rules tell which files are theirs, and that it is mounted."""

    def __init__(self, run: FileRun, root: Root, codes: Collection[str], outcome: Outcome) -> None:
        self._run, self.root, self._outcome = run, root, outcome
        self.codes = [code for code in root.codes if code in codes]
        self.scopes = [Scope(code) for code in self.codes]
        self.counts = RootCounts(root.codes)
        self._rules = [rule for rule in root.rules if rule.settings.expects_a_file]
        self._pairing = Pairing(root, self.counts, measures=self._measures_sizes())
        self.has_failed = False
        self.verdicts: list[RowVerdicts] = []
        self._candidates: Packed[Stray] | None = None  # None where strays cannot be told
        self.strays: dict[str, Packed[Stray]] | None = None  # by registry
        self.pending = Packed(Stray)  # the files without a row that are within `grace`
        self.mentions: Mentions | None = None
        self.mentioned_in = defaultdict[str, FileAmount](FileAmount)  # by column: the files that only it keeps
        self.moved_by_checksum: dict[str, str] = {}  # a candidate for the checksum of an absent file
        self._possible_copies: set[str] = set()
        self._young = Fingerprints()  # the files without a row that were written within `grace`

    def _open_sightings(self) -> dict[str, Sightings]:
        memory, subjects = self._run.site.memory, set()
        if memory.remembers:
            for rule in filter(is_remembered, self._rules):
                with suppress(Unreadable, ConfigError):  # that is reported when its rows are read
                    subjects.add(evidence_subject(rule))
        return {subject: Sightings(memory, subject) for subject in subjects}

    def _measures_sizes(self) -> bool:
        """On a disk each size costs a system call, so all are learnt only where most are needed anyway.

        The share of the content that was read is of all roots, so one checksum anywhere needs them all.
        """
        every_rule = (rule for registry in self._run.site.registries.values() for rule in registry.settings.files)
        if self.root.store.reading_is_paid or any(rule.checksum for rule in every_rule):
            return True
        return any(rule.settings.size or rule.settings.nonempty for rule in self._rules)

    @contextmanager
    def _isolate_failure(self) -> Iterator[None]:
        """A root that cannot be believed leaves no verdict at all."""
        try:
            yield
        except Unreadable as error:
            self.has_failed, self.verdicts, self._candidates = True, [], None
            for scope in self.scopes:
                self._outcome.fail(scope, error)

    def _isolate_rule(self, code: str) -> AbstractContextManager[None]:
        if code in self.codes:
            return self._outcome.isolate_failure(Scope(code))
        return suppress(Unreadable, ConfigError)

    def look(self) -> bool:
        """The first look. Returns whether it leaves anything in doubt."""
        pairing = self._pairing
        with self._isolate_failure():
            self.root.require_mounted()
            pairing.list_files()
            pairing.sightings = self._open_sightings()
            for rule in self._rules:
                with self._isolate_rule(rule.code):
                    pairing.read_rows(rule)
            pairing.pair()
        if self.has_failed:
            return False
        return bool(len(pairing.unpaired)) or any(len(rows.suspects) for rows in pairing.rows)

    @property
    def seen_at(self) -> float:
        return self._pairing.seen_at

    def suspects(self, code: str, *, absent: bool) -> Iterator[str]:
        for rows in self._pairing.rows:
            if rows.rule.code == code and not self.has_failed:
                for suspect in rows.suspects:
                    if suspect.seems_absent == absent and not rows.rule.is_external(
                        suspect.wanted, self.root.own_hosts
                    ):
                        yield suspect.unit

    def look_again(self) -> bool:
        """The second look. Returns whether it leaves any file that may be stray."""
        if self.has_failed:
            return False
        with self._isolate_failure():
            every_verdict = []
            for rows in self._pairing.rows:
                with self._isolate_rule(rows.rule.code):
                    every_verdict.append(RowVerdicts(self.root, rows, self._pairing.sightings.get(rows.subject or "")))
            self.verdicts = [each for each in every_verdict if each.rule.code in self.codes]
            require_the_right_root(self.root, self.counts, every_verdict)
            candidates = self._unclaimed()
            files = Packed(Stray) if candidates is None else self._inspect(candidates)
            self.root.require_mounted()
            observed = self._remember(every_verdict)
            if candidates is not None:
                self._candidates = self._without_pending(files, observed)
                self._look_for_uses(self._candidates.column("path"))
        return bool(self._candidates)

    def _unclaimed(self) -> Buckets[Text] | None:
        """The paths that no rule refers to. None where a rule that could refer to them cannot be read."""
        root, site = self.root, self._run.site
        if len(self.verdicts) < sum(rule.code in self.codes for rule in self._rules) or root.is_unexplained:
            return None
        # Without the catalog, a rule that takes its root from there may have this one.
        rootless = any(not each.root_of(rule) for each in site.registries.values() for rule in each.settings.files)
        if site.catalog_failure and rootless:
            return None
        try:
            return unclaimed(root, self._pairing.unpaired, self.counts, for_removal=False)
        except UnreadableNeighbour as error:
            if error.code not in self._run.selected:
                for scope in self.scopes:
                    self._outcome.fail(scope, error)
            elif site.registries[error.code].has_rows:
                self._outcome.fail(Scope(error.code), error.cause)
            return None

    def _inspect(self, candidates: Buckets[Text]) -> Packed[Stray]:
        files = Packed(Stray)
        for batch in batches(existing(self.root, candidates), 5000):
            self._young.update(path for path, facts in batch if facts.is_recent(self.root.grace))
            files.extend(Stray(path, facts.size, facts.modified, facts.changed) for path, facts in batch)
        return files

    def _remember(self, every_verdict: Collection[RowVerdicts]) -> dict[str, Observed]:
        """Save which row has which file, for each subject whose rows could all be read at both looks."""
        pairing, observed = self._pairing, {}
        for subject, sightings in pairing.sightings.items():
            verdicts = [each for each in every_verdict if each.rows.subject == subject]
            if verdicts and len(verdicts) == sum(rows.subject == subject for rows in pairing.rows):
                lacking = Packed(Text, chain.from_iterable(each.lacking.drain() for each in verdicts)).column("text")
                sightings.save(lacking, pairing.may_be_quarantined)
                observed[subject] = Observed(sightings, lacking)
        return observed

    def _without_pending(self, files: Packed[Stray], observed: Mapping[str, Observed]) -> Packed[Stray]:
        site, candidates = self._run.site, Packed(Stray)
        judge = Judge(site, self.root, observed)
        if site.memory.remembers:
            judged = judge.kinds(files, self._pairing.may_be_quarantined)
        else:
            judged = ((stray, StrayKind.UNEXPLAINED) for stray in files.drain())
        for batch in batches(judged, 5000):
            pending = {stray.path for stray, kind in batch if kind is StrayKind.PENDING or stray.path in self._young}
            self.pending.extend(stray for stray, _ in batch if stray.path in pending)
            candidates.extend(stray for stray, _ in batch if stray.path not in pending)
        if len(judge.notes):
            self._outcome.remember(judge.topic, judge.notes)
        return candidates

    def _look_for_uses(self, paths: Collection[str]) -> None:
        """No rule refers to these files. One may still hold an absent row's content, or be named elsewhere."""
        absent = []
        for verdicts in self.verdicts:
            if verdicts.rule.settings.checksum:
                lost = (fault for fault in verdicts.faults if fault.reason == "absent" and fault.checksum)
                absent += [(fault.checksum, size_of(fault.size), fault.checksum) for fault in lost]
        if absent:
            pairs = self._run.verification.moved_pairs(self.root.store, absent, paths)
            self.moved_by_checksum = dict(sorted(pairs, reverse=True))
            self._possible_copies = {path for _, path in pairs}
        self._run.search.add(self.root.store, (path for path in paths if path not in self._possible_copies))

    def conclude(self) -> None:
        """Settle which files are stray, and pass the sound rows on to have their content read."""
        with self._isolate_failure():
            if self._candidates is not None:
                self.mentions = self._run.search.result(self.root.store)
                self._outcome.remember(*self._run.search.notes_about(self.root.store))
                self.strays = self._by_owner(self._without_what_stays(self._candidates, self.mentions))
        self._count_repeated_checksums()
        for code in self.codes:
            own = [each for each in self.verdicts if each.rule.code == code and each.rule.settings.checksum]
            if own:
                rules, claims = [each.rule for each in own], [each.rows.with_checksum for each in own]
                self._outcome.contents.append(Readings(self._run.site, rules, claims))

    def _count_repeated_checksums(self) -> None:
        """A file whose checksum two registries have is counted by both, and must not count twice in a share."""
        verdicts = [each for each in self.verdicts if each.rule.settings.checksum]
        codes = [each.rule.code for each in verdicts]
        if len(set(codes)) < 2:
            return
        for step in join(*(each.rows.with_checksum for each in verdicts), keep=True):
            registries, sizes = defaultdict(set), {}
            for code, claims in zip(codes, step, strict=True):
                for claim in claims:
                    registries[claim.path].add(code)
                    sizes[claim.path] = int(claim.size)
            for path, size in sizes.items():
                if repeats := len(registries[path]) - 1:
                    self.counts.repeated_checksums += FileAmount(repeats, repeats * size)

    def _without_what_stays(self, candidates: Packed[Stray], mentions: Mentions) -> Iterator[Stray]:
        root = self.root
        facts = Facts(
            {Reason.MENTIONED: lambda _: mentions.column_of(), Reason.LAST_COPY: lambda _: self._possible_copies},
            links=root.link_targets,
            stems_of=root.stems_of if root.derived else None,
            other_files=lambda: chain(self.pending.column("path"), self.counts.left_alone.column("text")),
        )
        staying = reasons_to_stay(candidates.column("path"), facts)
        for stray in candidates.drain():
            stay = staying.get(stray.path)
            if stay is None:
                yield stray
            elif stay.reason is Reason.MENTIONED:
                self.mentioned_in[stay.detail] += FileAmount(1, stray.size)

    def _by_owner(self, strays: Iterable[Stray]) -> dict[str, Packed[Stray]]:
        by_owner = {code: Packed(Stray) for code in self.root.codes}
        for batch in batches(strays, 5000):
            owners = [self.counts.owner(stray.path) for stray in batch]
            for code in set(owners):
                by_owner[code].extend(stray for stray, owner in zip(batch, owners, strict=True) if owner == code)
        return by_owner
