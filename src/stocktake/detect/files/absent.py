"""The second look at rows whose file seemed absent or different."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from stocktake.core.packing import Packed, Text, batches, join
from stocktake.detect.content.readings import checksum_claim
from stocktake.detect.evidence import Sightings
from stocktake.detect.files.ignored import own_matches
from stocktake.detect.files.pairing import RuleRows, SuspectRow
from stocktake.detect.files.roots import Root
from stocktake.files.rules import FileRule, FullClaim, size_of
from stocktake.files.spellings import host_of
from stocktake.files.wildcards import Patterns, fits, is_pattern
from stocktake.integrations.file_store import FileFacts, Inspector

_BATCH = 20_000
ABSENT = ("no_path", "absent")  # the reasons that make a `phantom`; the others make a `file_mismatch`
_PENDING, _EXTERNAL = "pending", "external"  # no faults


class FileFault(NamedTuple):
    unit: str
    reason: str
    wanted: str
    size: str
    checksum: str
    title: str
    path: str = ""  # the file that was found
    found_size: int = 0


class _Sight(NamedTuple):
    """What the root holds for a suspect."""

    suspect: SuspectRow
    found: list[tuple[str, FileFacts]]
    twin: FileFacts | None
    is_in_the_root: bool


def files_that_fit(rule: FileRule, wanted: Iterable[str], may_skip: Callable[[str], bool]) -> dict[str, list[str]]:
    """The files that fit each pattern. Nothing is listed if there is no pattern."""
    patterns, matches = Patterns(wanted), defaultdict(list)
    for pattern, path in own_matches(patterns, rule.live_paths(patterns, may_skip=may_skip)):
        matches[pattern].append(path)
    return matches


class RowVerdicts:
    """Confirms suspects. The file is looked at first and the row afterwards, so a fault held while the row stood."""

    def __init__(self, root: Root, rows: RuleRows, sightings: Sightings | None = None) -> None:
        self._root, self.rows, self.rule, self._sightings = root, rows, rows.rule, sightings
        self.faults = Packed(FileFault)
        self.pending = Packed(Text)  # the units about which there is no verdict
        self.lacking = Packed(Text)  # the units whose file is not there, pending or not
        self.reasons: Counter[str] = Counter()
        self.absent_in: set[str] = set()  # the inner roots in which a file is absent
        self.external_host = ""  # an example, if rows name files on other hosts
        if len(rows.suspects):
            # Either may hold a whole listing, so neither outlives the look.
            inspect, matches = root.store.inspector(len(rows.suspects)), self._match_patterns()
            for batch in self._batches():
                self._judge(batch, self._look(batch, inspect, matches))

    def take_faults(self, *, absent: bool) -> Iterator[FileFault]:
        """The phantoms or the mismatches, each freed on the way."""
        faults, self.faults = self.faults, Packed(FileFault)
        for batch in batches(faults.drain(), 5000):
            self.faults.extend(fault for fault in batch if (fault.reason in ABSENT) != absent)
            yield from (fault for fault in batch if (fault.reason in ABSENT) == absent)

    def _batches(self) -> Iterator[list[SuspectRow]]:
        """Rows that share a name stay together."""
        batch: list[SuspectRow] = []
        for (suspects,) in join(self.rows.suspects):
            batch += suspects
            if len(batch) >= _BATCH:
                yield batch
                batch = []
        if batch:
            yield batch

    def _match_patterns(self) -> dict[str, list[str]]:
        """A wildcard can only be held against a listing, so the root is listed again if a suspect has one."""
        wanted = (each.wanted for each in self.rows.suspects if is_pattern(each.wanted))
        places = (place for each in wanted for place in self.rule.places(each))
        return files_that_fit(self.rule, filter(is_pattern, places), self._root.is_ignored)

    def _key(self, row: SuspectRow | FullClaim) -> tuple[str, str]:
        """A row without a key may have changed its name meanwhile, so it is known by what it says of its file."""
        return row.unit if self.rule.query.rows.key else "", row.wanted

    def _look(
        self, suspects: Sequence[SuspectRow], inspect: Inspector, matches: Mapping[str, list[str]]
    ) -> dict[tuple[str, str], _Sight]:
        """All files are asked about at once, which a bucket answers side by side."""
        asked, every_path = [], {suspect.twin for suspect in suspects if suspect.twin}
        for suspect in suspects:
            places = self.rule.places(suspect.wanted)
            paths = [place for place in places if not is_pattern(place)]
            for place in places:
                paths += sorted(matches.get(place, ()))
            asked.append((suspect, paths, bool(places)))
            every_path.update(paths)
        present, sights = dict(inspect.existing(every_path)), {}
        for suspect, paths, is_in_the_root in asked:
            found = [(path, present[path]) for path in paths if path in present]
            sights[self._key(suspect)] = _Sight(suspect, found, present.get(suspect.twin), is_in_the_root)
        return sights

    def _judge(self, suspects: Sequence[SuspectRow], sights: Mapping[tuple[str, str], _Sight]) -> None:
        claims, standing = [], set()
        for claim in self.rule.current_claims([each.unit for each in suspects]):
            if self.rule.query.rows.key:
                standing.add(claim.unit)
            if self._key(claim) in sights:
                claims.append(claim)
        faults, pending, lacking = [], [], []
        for claim in self._without_false_excuses(claims):
            sight = sights[self._key(claim)]
            verdict = self._verdict(claim, sight)
            reason = verdict.reason if verdict else ""
            self._count(reason, sight)
            if reason == _PENDING:
                pending.append(claim.unit)
            elif verdict and reason != _EXTERNAL:
                faults.append(verdict)
            if not sight.found and reason != _EXTERNAL:
                lacking.append(claim.unit)
        # A row that now names another file has not been seen sound. One that is gone needs no verdict.
        changed = sights.keys() - set(map(self._key, claims))
        pending += (unit for unit, _ in changed if unit in standing)
        self.rows.gap_parts["rows_changed_during_the_scan"] += len(changed)
        self.faults.extend(faults)
        self.pending.extend_fields(pending)
        self.lacking.extend_fields(lacking)

    def _without_false_excuses(self, claims: Sequence[FullClaim]) -> Iterator[FullClaim]:
        """`changed` excuses a file that is on its way. One that a scan has seen is not, however busy its row is."""
        once_had = {}
        if self._sightings:
            once_had = self._sightings.items_of(claim.unit for claim in claims if claim.is_recent)
        for claim in claims:
            if claim.unit in once_had and self._names_any(claim, once_had[claim.unit]):
                yield claim._replace(is_recent=False)
            else:
                yield claim

    def _names_any(self, claim: FullClaim, paths: Sequence[str]) -> bool:
        for place in self.rule.places(claim.wanted):
            if place in paths or (is_pattern(place) and any(fits(place, path) for path in paths)):
                return True
        return False

    def _verdict(self, claim: FullClaim, sight: _Sight) -> FileFault | None:
        """None if the row is sound."""

        def fault(reason: str, path: str = "", facts: FileFacts | None = None) -> FileFault:
            said = claim.wanted, claim.size, claim.checksum, claim.title
            return FileFault(claim.unit, reason, *said, path, facts.size if facts else 0)

        suspect, found, twin, is_in_the_root = sight
        if claim.wanted and not is_in_the_root:
            return fault(_EXTERNAL if self.rule.is_external(claim.wanted, self._root.own_hosts) else "outside_the_root")
        # On a disk that ignores case, the row's own spelling finds the twin too.
        if twin and all(facts == twin for _, facts in found):
            return fault("case_or_unicode_form", suspect.twin, twin)
        if not found:
            if claim.is_recent or suspect.twin:
                return fault(_PENDING)
            return fault("absent" if claim.wanted else "no_path")
        path, facts = next((each for each in found if not self._flaw(claim, each[1])), found[0])
        if flaw := self._flaw(claim, facts):
            has_grown = path == suspect.path and facts.size != suspect.size
            is_arriving = (claim.is_recent or suspect.seems_absent) and facts.is_recent(self._root.grace)
            return fault(_PENDING if has_grown or is_arriving else flaw, path, facts)
        if claim.checksum:
            about_content = checksum_claim(path, claim.unit, claim.checksum, facts)
            if about_content is None:
                return fault("checksum", path, facts)
            self.rows.with_checksum.add([path], [about_content])
        return None

    def _flaw(self, claim: FullClaim, facts: FileFacts) -> str | None:
        if size_of(claim.size) not in (None, facts.size):
            return "size"
        if self.rule.settings.nonempty and not facts.size:
            return "empty"
        return None

    def _count(self, reason: str, sight: _Sight) -> None:
        parts = self.rows.gap_parts
        if reason not in ("", _PENDING, _EXTERNAL):
            self.reasons[reason] += 1
        if reason == "absent" and self._root.inner_folders:
            places = self.rule.places(sight.suspect.wanted)
            self.absent_in.update(inner for inner in self._root.inner_folders if places[0].startswith(inner))
        if reason in ABSENT:
            parts["phantoms"] += 1
        elif reason == _EXTERNAL:
            parts["rows_with_an_external_url"] += 1
            self.rows.with_a_path -= 1
            host = host_of(sight.suspect.wanted)
            self.external_host = min(host, self.external_host or host)
        elif reason == "outside_the_root":
            parts["rows_outside_the_root"] += 1
        elif not (sight.found or sight.twin):
            parts["pending_rows"] += 1
        elif sight.suspect.seems_absent:
            parts["rows_whose_file_is_not_listed"] += 1
        else:
            self.rows.own_files += 1
