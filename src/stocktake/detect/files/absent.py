"""The second look at rows whose file seemed absent or different."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import filterfalse
from typing import NamedTuple

from stocktake.detect.evidence import Sightings
from stocktake.detect.files.ignored import is_litter
from stocktake.detect.files.pairing import RuleRows, Suspect
from stocktake.detect.files.roots import Root
from stocktake.integrations.file_store import FileFacts, Inspector
from stocktake.packing import BUCKETS, Packed, batches
from stocktake.references.checksums import parse_checksum
from stocktake.references.rules import FileRule, FullClaim, Text, size_of
from stocktake.references.wildcards import Patterns, fits, is_pattern

_BATCH = 20_000
ABSENT = ("no_path", "absent")  # the reasons that make a `phantom`; the others make a `file_mismatch`


class Fault(NamedTuple):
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

    suspect: Suspect
    found: list[tuple[str, FileFacts]]
    twin: FileFacts | None
    is_in_the_root: bool


def files_that_fit(rule: FileRule, wanted: Iterable[str], may_skip: Callable[[str], bool]) -> dict[str, list[str]]:
    """The files that fit each pattern. Nothing is listed if there is no pattern."""
    patterns, matches = Patterns(wanted), defaultdict(list)
    for pattern, path in patterns.matching(filterfalse(is_litter, rule.live_paths(patterns, may_skip=may_skip))):
        matches[pattern].append(path)
    return matches


class RowVerdicts:
    """Confirms suspects. The file is looked at first and the row afterwards, so a fault held while the row stood."""

    def __init__(self, root: Root, rows: RuleRows, sightings: Sightings | None = None) -> None:
        self._root, self.rows, self.rule, self._sightings = root, rows, rows.rule, sightings
        self.lacking = Packed(Text)  # the units whose file is not there, pending or not
        self.faults = Packed(Fault)
        self.pending = Packed(Text)  # the units about which there is no verdict
        self.reasons: Counter[str] = Counter()
        self.absent_in: set[str] = set()  # the inner roots in which a file is absent
        if len(rows.suspects):
            # Either may hold a whole listing, so neither outlives the look.
            look = partial(self._look, root.store.inspector(len(rows.suspects)), self._match_patterns())
            for batch in self._batches():
                self._judge(batch, look)

    def take_faults(self, *, absent: bool) -> Iterator[Fault]:
        """The phantoms or the mismatches, each freed on the way."""
        faults, self.faults = self.faults, Packed(Fault)
        for batch in batches(faults.drain(), 5000):
            self.faults.extend(fault for fault in batch if (fault.reason in ABSENT) != absent)
            yield from (fault for fault in batch if (fault.reason in ABSENT) == absent)

    def _batches(self) -> Iterator[list[Suspect]]:
        """Whole buckets, so that rows which share a name stay together."""
        batch: list[Suspect] = []
        for bucket in range(BUCKETS):
            batch += self.rows.suspects.records(bucket)
            self.rows.suspects.discard(bucket)
            if batch and (len(batch) >= _BATCH or bucket == BUCKETS - 1):
                yield batch
                batch = []

    def _match_patterns(self) -> dict[str, list[str]]:
        """A wildcard can only be held against a listing, so the root is listed again if a suspect has one."""
        wanted = (each.wanted for each in self.rows.suspects if is_pattern(each.wanted))
        places = (place for each in wanted for place in self.rule.places(each))
        return files_that_fit(self.rule, filter(is_pattern, places), self._root.is_ignored)

    def _look(self, inspect: Inspector, matches: Mapping[str, list[str]], suspect: Suspect) -> _Sight:
        places = self.rule.places(suspect.wanted)
        paths = [path for place in places for path in sorted(matches.get(place, ()))]
        paths[:0] = (place for place in places if not is_pattern(place))
        found = [(path, facts) for path in paths if (facts := inspect(path))]
        return _Sight(suspect, found, inspect(suspect.twin) if suspect.twin else None, bool(places))

    def _judge(self, suspects: Sequence[Suspect], look: Callable[[Suspect], _Sight]) -> None:
        # A row without a key may have changed its name meanwhile, so it is known by what it says of its file.
        has_key = bool(self.rule.query.rows.key)
        sights = {(each.unit if has_key else "", each.wanted): look(each) for each in suspects}
        seen, standing = set(), set()
        faults, pending = [], []
        claims = self.rule.current_claims([each.unit for each in suspects])
        recent = (
            each.unit for each in claims if each.is_recent and (each.unit if has_key else "", each.wanted) in sights
        )
        once_had = self._sightings.items_of(recent) if self._sightings else {}
        for claim in claims:
            key = (claim.unit if has_key else "", claim.wanted)
            standing.add(key[0])
            if key in sights:
                seen.add(key)
                if claim.unit in once_had and self._names_any(claim, once_had[claim.unit]):
                    claim = claim._replace(is_recent=False)  # its file is not on its way: it has been there
                if not sights[key].found:
                    self.lacking.extend([(claim.unit,)])
                verdict = self._verdict(claim, sights[key])
                self._count(verdict, sights[key])
                if verdict and verdict.reason == "pending":
                    pending.append(claim.unit)
                elif verdict:
                    faults.append(verdict)
        # A row that now names another file has not been seen sound. One that is gone needs no verdict.
        pending += (unit for unit, _ in sights.keys() - seen if unit and unit in standing)
        self.rows.gap_parts["rows_changed_during_the_scan"] += len(sights.keys() - seen)
        self.faults.extend(faults)
        self.pending.extend(zip(pending))

    def _names_any(self, claim: FullClaim, paths: Sequence[str]) -> bool:
        for place in self.rule.places(claim.wanted):
            if place in paths or (is_pattern(place) and any(fits(place, path) for path in paths)):
                return True
        return False

    def _verdict(self, claim: FullClaim, sight: _Sight) -> Fault | None:
        """None if the row is sound."""

        def fault(reason: str, path: str = "", facts: FileFacts | None = None) -> Fault:
            said = claim.wanted, claim.size, claim.checksum, claim.title
            return Fault(claim.unit, reason, *said, path, facts.size if facts else 0)

        suspect, found, twin, is_in_the_root = sight
        if claim.wanted and not is_in_the_root:
            return fault("outside_the_root")
        # On a disk that ignores case, the row's own spelling finds the twin too.
        if twin and all(facts == twin for _, facts in found):
            return fault("case_or_unicode_form", suspect.twin, twin)
        if not found:
            return fault("pending" if claim.is_recent or suspect.twin else "absent" if claim.wanted else "no_path")
        flaws = [(self._flaw(claim, facts), path, facts) for path, facts in found]
        flaw, path, facts = min(flaws, key=lambda each: each[0] is not None)
        if flaw:
            has_grown = path == suspect.path and facts.size != suspect.size
            is_arriving = (claim.is_recent or suspect.seems_absent) and facts.is_recent(self._root.grace)
            return fault("pending" if has_grown or is_arriving else flaw, path, facts)
        if claim.checksum and parse_checksum(claim.checksum) is None:
            return fault("checksum", path, facts)
        self.rows.with_checksum.extend([(claim.unit, path, claim.checksum)] if claim.checksum else ())
        return None

    def _flaw(self, claim: FullClaim, facts: FileFacts) -> str | None:
        if size_of(claim.size) not in (None, facts.size):
            return "size"
        return "empty" if self.rule.settings.nonempty and not facts.size else None

    def _count(self, verdict: Fault | None, sight: _Sight) -> None:
        reason, parts = verdict.reason if verdict else "", self.rows.gap_parts
        if reason and reason != "pending":
            self.reasons[reason] += 1
        if reason == "absent" and self._root.inner_folders:
            places = self.rule.places(sight.suspect.wanted)
            self.absent_in.update(inner for inner in self._root.inner_folders if places[0].startswith(inner))
        if reason in ABSENT:
            parts["phantoms"] += 1
        elif reason == "outside_the_root":
            parts["rows_outside_the_root"] += 1
        elif not (sight.found or sight.twin):
            parts["pending_rows"] += 1
        elif sight.suspect.seems_absent:
            parts["rows_whose_file_is_not_listed"] += 1
        else:
            self.rows.own_files += 1
