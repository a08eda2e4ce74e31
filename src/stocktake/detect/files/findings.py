"""Adds up what the looks at a registry's roots found, and words the detail of each unit."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from stocktake.core.groups import Group, Member, date_of, groups_of
from stocktake.core.model import Coverage
from stocktake.core.packing import batches
from stocktake.core.text import plural, size
from stocktake.core.units import Units, file_unit
from stocktake.db.tables import with_title
from stocktake.detect.files.abandoned import Stray
from stocktake.detect.files.absent import ABSENT, FileFault, RowVerdicts
from stocktake.detect.files.figures import amount_of
from stocktake.detect.files.owners import FileAmount
from stocktake.detect.files.root_check import RootCheck
from stocktake.detect.outcome import Outcome, Scope, counted
from stocktake.files.copies import CopyHints
from stocktake.files.rules import size_of
from stocktake.files.spellings import OR
from stocktake.files.wildcards import is_pattern, show
from stocktake.site.survey import Site

_SECRETS_OF_A_URL = re.compile(r"(?<=//)[^/@]*@|\?.*", re.DOTALL)  # a password, or the signature in its query
_EXAMPLES = 5
_DAMAGE = ("size", "empty")
_MISMATCH_ADVICE = {
    "size": "Restore each file whose size is wrong, or correct its row if the file was replaced on purpose.",
    "empty": "Restore each empty file, or have it uploaded again.",
    "case_or_unicode_form": "Where a name differs only in case or Unicode form, rename the file or correct the row.",
    "outside_the_root": "Where a path lies outside the root, correct the row or set `strip_prefix`; if its file is "
    "kept elsewhere on purpose, leave the row out with the rule's `where`.",
    "checksum": "Correct each value that is no checksum, or make it NULL.",
}


def describe_stray(stray: Stray) -> str:
    detail = f"{size(stray.size)}, modified {date_of(stray.modified):%Y-%m-%d %H:%M} UTC"
    if stray.abandoned_by:
        return f"{detail}, abandoned by {stray.abandoned_by}"
    return detail


class FaultDetails:
    """For the faults under one rule that make one finding."""

    def __init__(self, site: Site, check: RootCheck, verdicts: RowVerdicts) -> None:
        self._site, self._check, self._rule, self._count = site, check, verdicts.rule, len(verdicts.faults)

    @cached_property
    def hints(self) -> CopyHints:
        return CopyHints(self._site, self._rule, self._count)

    def look_ahead(self, faults: Sequence[FileFault]) -> None:
        """Ask the backup about many files at once, before `of` is asked about each."""
        if self._rule.settings.backup:
            paths = []
            for fault in faults:
                paths += _paths_to_restore(fault, self._rule.places(fault.wanted))
            self.hints.look_ahead(paths)

    def of(self, fault: FileFault) -> str:
        places = self._rule.places(fault.wanted)
        detail = self._what(fault, places)
        if whereabouts := self._whereabouts(fault, places):
            detail += f", and {whereabouts}"
        return with_title(detail, fault.title)

    def _name(self, place: str) -> str:
        return show(self._check.root.unit(self._rule.code, place))

    def _what(self, fault: FileFault, places: list[str]) -> str:
        match fault.reason:
            case "no_path":
                return "has no path"
            case "absent":
                without_query = [place for place in places if "?" not in place] or places
                return f"{' or '.join(map(self._name, without_query))} is missing"
            case "outside_the_root":
                value = fault.wanted.partition(OR)[0]
                return f"{show(file_unit(_SECRETS_OF_A_URL.sub('', value)))} lies outside the root"
            case "case_or_unicode_form":
                return f"{self._name(places[0])} differs in case or Unicode form from the file {self._name(fault.path)}"
            case "size":
                return f"{self._name(fault.path)} has {fault.found_size} bytes, and the row says {fault.size[:40]}"
            case "empty":
                return f"{self._name(fault.path)} is empty"
        length = plural(len(fault.checksum), "character")
        return f"the checksum of {self._name(fault.path)} is no MD5, SHA-1, SHA-256 or SHA-512 ({length})"

    def _whereabouts(self, fault: FileFault, places: list[str]) -> str:
        moved_to = self._check.moved_by_checksum.get(fault.checksum)
        if moved_to and fault.reason in ("absent", "outside_the_root"):
            self.hints.with_a_copy += 1
            return f"{self._name(moved_to)} has its checksum"
        if self._rule.settings.remake or fault.reason not in ("absent", "size", "empty"):
            return ""
        return self.hints.of(_paths_to_restore(fault, places), size_of(fault.size), fault.checksum)


def _paths_to_restore(fault: FileFault, places: Sequence[str]) -> list[str]:
    if fault.path:
        return [fault.path]
    return [place for place in places if not is_pattern(place)]


class _Faults:
    """A registry's phantoms, or its mismatches. Making this takes them out of the checks."""

    def __init__(self, site: Site, code: str, checks: Sequence[RootCheck], *, absent: bool) -> None:
        self.details: dict[RowVerdicts, FaultDetails] = {}  # for the rules under which there are any
        self.reasons: Counter[str] = Counter()
        self.lost = FileAmount()  # the missing or the damaged files
        places = []
        for check in checks:
            for verdicts in check.verdicts:
                own = {reason: times for reason, times in verdicts.reasons.items() if (reason in ABSENT) == absent}
                if own and verdicts.rule.code == code:
                    self.details[verdicts] = FaultDetails(site, check, verdicts)
                    self.reasons.update(own)
                    places.append(check.root.place)
        self.places = " and ".join(dict.fromkeys(places))
        described = (_numbered(each, self._described(each, absent=absent)) for each in self.details)
        self.units = Units.detailed(chain.from_iterable(described))

    def _described(self, verdicts: RowVerdicts, *, absent: bool) -> Iterator[tuple[str, str]]:
        details = self.details[verdicts]
        for faults in batches(verdicts.take_faults(absent=absent), 1000):
            details.look_ahead(faults)
            for fault in faults:
                self._count(fault)
                yield fault.unit, details.of(fault)

    def _count(self, fault: FileFault) -> None:
        if fault.reason in _DAMAGE:
            self.lost += FileAmount(1, fault.found_size)
        elif fault.reason in ABSENT:
            claimed = size_of(fault.size)
            self.lost += FileAmount(1, None if claimed is None or claimed < 0 else claimed)

    def to_restore(self, *reasons: str) -> list[FaultDetails]:
        """Of the rules under which one of the reasons holds, and whose files the application does not make again."""
        return [self.details[each] for each in self._with(reasons) if not each.rule.settings.remake]

    def remake_advice(self, *reasons: str) -> list[str]:
        return [each.rule.settings.remake for each in self._with(reasons) if each.rule.settings.remake]

    def _with(self, reasons: Sequence[str]) -> list[RowVerdicts]:
        return [each for each in self.details if any(each.reasons[reason] for reason in reasons)]


class RegistryFindings:
    """`checks` are those of all the registry's roots."""

    def __init__(self, site: Site, code: str, checks: Sequence[RootCheck], outcome: Outcome) -> None:
        self._site, self._code, self._checks, self._outcome = site, code, checks, outcome
        self._scope, self._tally = Scope(code), outcome.tallies[code]
        self._rules = [rule for check in checks for rule in check.root.rules if rule.code == code]
        self._verdicts = [each for check in checks for each in check.verdicts if each.rule.code == code]
        self._has_all_rows = len(self._verdicts) == sum(rule.settings.expects_a_file for rule in self._rules)

    def record(self) -> None:
        pending = Units.detailed(
            chain.from_iterable(_numbered(each, ((name, "") for (name,) in each.pending)) for each in self._verdicts)
        )
        covered = Coverage.all_but(pending) if self._has_all_rows else None
        # Without a rule of its own, a registry's `phantom` is about its stored count, and is not ours to judge.
        if self._site.registries[self._code].outline.model == "B":
            self._record_phantoms(covered)
            self._record_mismatches(covered)
        if pending:
            self._tally.details["pending_rows"] = pending.count
        self._record_strays()
        self._say_which_rows_are_left_out()

    def _record_phantoms(self, covered: Coverage | None) -> None:
        faults = _Faults(self._site, self._code, self._checks, absent=True)
        units, to_restore = faults.units, faults.to_restore("absent")
        if self._has_all_rows:
            self._tally.absent_files = units.count
            self._tally.details["missing"] = faults.lost.to_json()
        advice = []
        if to_restore:
            advice.append("Restore the files, or correct the rows if the files were removed on purpose.")
            advice += (details.hints.advice() for details in to_restore)
        advice += faults.remake_advice("absent")
        if faults.reasons["no_path"]:
            advice.append("Give each row without a path its file, or delete the row.")
        rows = counted(units, "row", f"of {self._code} is missing a file", f"of {self._code} are missing a file")
        self._outcome.record(
            "phantom",
            self._scope,
            units,
            f"{rows} in {faults.places}.",
            covered=covered,
            next_action=_sentences(advice),
            repair="restore" if to_restore else None,
            model="B",
            examples=dict(units.first(_EXAMPLES)),
        )

    def _record_mismatches(self, covered: Coverage | None) -> None:
        code, faults = self._code, _Faults(self._site, self._code, self._checks, absent=False)
        units, to_restore = faults.units, faults.to_restore(*_DAMAGE)
        if self._has_all_rows:
            self._tally.details["damaged"] = faults.lost.to_json()
        advice = [advice for reason, advice in _MISMATCH_ADVICE.items() if faults.reasons[reason]]
        advice += (details.hints.advice() for details in to_restore)
        advice += faults.remake_advice(*_DAMAGE)
        rows = counted(units, "row", f"of {code} does not match its file", f"of {code} do not match their files")
        self._outcome.record(
            "file_mismatch",
            self._scope,
            units,
            f"{rows} in {faults.places}.",
            covered=covered,
            next_action=_sentences(advice),
            repair="restore" if to_restore else None,
            reasons=dict(faults.reasons),
            examples=dict(units.first(_EXAMPLES)),
        )

    def _record_strays(self) -> None:
        code, checks = self._code, self._checks
        found = {check: check.strays[code] for check in checks if check.strays and len(check.strays[code])}
        amount = sum(map(amount_of, found.values()), FileAmount())
        abandoned = sum(bool(row) for strays in found.values() for row in strays.column("abandoned_by"))
        groups = self._groups(list(found))
        units = Units.detailed(
            (check.root.unit(code, stray.path), describe_stray(stray))
            for check, strays in found.items()
            for stray in strays.drain()
        )
        pending = Units.of(check.root.unit(code, path) for check in checks for path in check.pending.column("path"))
        is_complete = all(check.strays is not None for check in checks)
        places = " and ".join(check.root.place for check in found)
        self._outcome.record(
            "stray_file",
            self._scope,
            units,
            f"No row refers to {plural(units.count, 'stray file')} in {places}.",
            covered=Coverage.all_but(pending) if is_complete else None,
            next_action=self._stray_advice(abandoned, units.count - abandoned),
            repair="quarantine" if abandoned else None,
            groups=groups,
        )
        if self._verdicts or is_complete:
            ignored = sum(check.counts.own_ignored.count for check in checks)
            young = sum(check.counts.owner(path) == code for check in checks for path in check.pending.column("path"))
            self._tally.details |= {"pending_files": young, "ignored_files": ignored}
        if is_complete:
            self._tally.details["stray"] = amount.to_json()
        if is_complete and self._has_all_rows:
            self._count_files(units.count)

    def _groups(self, checks: Sequence[RootCheck]) -> list[Group]:
        code, tells_kinds = self._code, self._site.memory.remembers

        def members() -> Iterator[Member]:
            for check in checks:
                prefix = check.root.prefix(code)
                for stray in (check.strays or {})[code]:
                    is_abandoned = bool(stray.abandoned_by) if tells_kinds else None
                    yield Member(prefix + stray.path, stray.size, stray.modified, is_abandoned)

        def referred() -> Iterator[str]:
            for check in checks:
                yield from map(check.root.prefix(code).__add__, check.counts.referred.column("text"))

        prefixes = [check.root.prefix(code) for check in self._checks]
        return groups_of(members(), referred(), list(filter(None, prefixes)))

    def _stray_advice(self, abandoned: int, others: int) -> str:
        advice = []
        if others:
            keep = "add it to the rule's `owns` or `ignore`"
            if any(rule.settings.register_sql for rule in self._rules):
                keep += ", or give each file a row with the action `register`"
            advice.append(f"If the application still uses a group of these files, {keep}.")
            advice.append("If not, name the group with `--match` to move it to the quarantine, which can be undone.")
        if abandoned:
            advice.append(f"Rows have given up {plural(abandoned, 'file')}, which a plan takes without `--match`.")
        return _sentences(advice)

    def _count_files(self, strays: int) -> None:
        """Each file counts for the one registry that it belongs to, so that totals add up."""
        tally = self._tally
        tally.stray_files = strays
        tally.files = strays + sum(check.counts.files[self._code] for check in self._checks)
        tally.details["derived_files"] = sum(check.counts.derived for check in self._checks)
        if not self._rules:
            return
        # The parts are signed, and add up to the rows less the files.
        parts = Counter({"stray_files": -strays})
        for each in self._verdicts:
            parts.update(each.rows.gap_parts)
        [first, *others] = self._rules
        if not others:
            own_files = sum(each.rows.own_files for each in self._verdicts)
            parts["files_of_excluded_rows"] = own_files + strays - tally.files
        if others or not first.settings.expects_a_file or first.settings.where or first.query.repeats_rows:
            tally.details["rest_of_the_gap"] = "rows_less_their_paths"
        tally.details["gap_parts"] = {name: count for name, count in parts.items() if count}

    def _say_which_rows_are_left_out(self) -> None:
        left_out = self._tally.left_out
        for rule in self._rules:
            if rule.settings.where:
                left_out.append(f"Only the rows where `{rule.settings.where}` are checked for their files.")
        external = sum(each.rows.gap_parts["rows_with_an_external_url"] for each in self._verdicts)
        if external:
            host = min(each.external_host for each in self._verdicts if each.external_host)
            left_out.append(f"Not checked: the external URLs of {plural(external, 'row')}, on hosts such as {host}.")


def _sentences(advice: Iterable[str]) -> str:
    return " ".join(filter(None, dict.fromkeys(advice)))


def _numbered(verdicts: RowVerdicts, units: Iterable[tuple[str, str]]) -> Iterable[tuple[str, str]]:
    """Rows that share a name are numbered. Where a row has a list of files, a repeated name is the same row."""
    query = verdicts.rule.query
    return units if query.repeats_rows else query.rows.numbered(units)
