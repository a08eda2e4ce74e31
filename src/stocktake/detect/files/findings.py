"""Adds up what the looks at a registry's roots found. A row counts once, however many rules it has."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from stocktake.detect.files.absent import ABSENT, RowVerdicts
from stocktake.detect.files.details import FaultDetails, describe_stray
from stocktake.detect.files.remarks import add_remarks
from stocktake.detect.files.root_check import RootCheck
from stocktake.detect.outcome import Outcome, Scope, counted
from stocktake.model import Coverage
from stocktake.site import Site
from stocktake.text import plural
from stocktake.units import Units

_EXAMPLES = 5
_MISMATCH_ADVICE = {
    "size": "Restore each file whose size is wrong, or correct its row if the file was replaced on purpose.",
    "empty": "Restore each empty file, or have it uploaded again.",
    "case_or_unicode_form": "Where a name differs only in case or Unicode form, rename the file or correct the row.",
    "outside_the_root": "Where a path lies outside the root, correct the row or set `strip_prefix`; if its file is "
    "kept elsewhere on purpose, leave the row out with the rule's `where`.",
    "checksum": "Correct each value that is no checksum, or make it NULL.",
}


class RegistryFindings:
    """`checks` are those of all the registry's roots."""

    def __init__(self, site: Site, code: str, checks: Sequence[RootCheck], outcome: Outcome) -> None:
        self._site, self._code, self._checks, self._outcome = site, code, checks, outcome
        self._scope, self._tally = Scope(code), outcome.tallies[code]
        self._rules = [rule for check in checks for rule in check.root.rules if rule.code == code]
        self._details = {
            verdicts: FaultDetails(site.config, check, verdicts)
            for check in checks
            for verdicts in check.verdicts
            if verdicts.rule.code == code
        }
        self._has_all_rows = len(self._details) == sum(rule.settings.expects_a_file for rule in self._rules)

    def record(self) -> None:
        pending = Units.detailed(
            unit for each in self._details for unit in _numbered(each, ((name, "") for (name,) in each.pending))
        )
        covered = Coverage.all_but(pending) if self._has_all_rows else None
        # Without a rule of its own, a registry's `phantom` is about its stored count, and is not ours to judge.
        if self._site.registries[self._code].outline.model == "B":
            self._record_phantoms(covered)
            self._record_mismatches(covered)
        if pending:
            self._tally.details["pending_rows"] = pending.count
        self._record_strays()
        add_remarks(self._tally, self._code, self._checks)

    def _faults(self, *, absent: bool) -> tuple[Units, list[RowVerdicts], Counter[str]]:
        """The units, the rules under which there are any, and how often each reason holds."""

        def units(verdicts: RowVerdicts) -> Iterable[tuple[str, str]]:
            faults = verdicts.take_faults(absent=absent)
            return _numbered(verdicts, ((fault.unit, self._details[verdicts].of(fault)) for fault in faults))

        reasons = {
            each: Counter({why: times for why, times in each.reasons.items() if (why in ABSENT) == absent})
            for each in self._details
        }
        faulty = [each for each in self._details if reasons[each]]
        return Units.detailed(chain.from_iterable(map(units, faulty))), faulty, sum(reasons.values(), Counter())

    def _record_phantoms(self, covered: Coverage | None) -> None:
        units, faulty, reasons = self._faults(absent=True)
        if self._has_all_rows:
            self._tally.absent_files = units.count
        lost = [each for each in faulty if each.reasons["absent"]]
        to_restore = [each for each in lost if not each.rule.settings.remake]
        advice = [each.rule.settings.remake or self._restoring_advice(to_restore) for each in lost]
        advice += ["Give each row without a path its file, or delete the row."] if reasons["no_path"] else []
        start = counted(units, "row", f"of {self._code} has no file", f"of {self._code} have no file")
        self._outcome.record(
            "phantom",
            self._scope,
            units,
            f"{start} in {self._places(faulty)}.",
            covered=covered,
            next_action=" ".join(dict.fromkeys(advice)),
            repair="restore" if to_restore else None,
            model="B",
            examples=dict(units.first(_EXAMPLES)),
        )

    def _restoring_advice(self, faulty: Sequence[RowVerdicts]) -> str:
        otherwise = "or correct the rows if the files were removed on purpose."
        if copies := sum(self._details[each].with_a_copy for each in faulty):
            return f"A copy is known of {plural(copies, 'file')}. Restore the files, {otherwise}"
        return f"Restore the files from a backup, {otherwise} Name the backup with `backup`, or with `--from DIR`."

    def _record_mismatches(self, covered: Coverage | None) -> None:
        units, faulty, reasons = self._faults(absent=False)
        damaged = [each for each in faulty if each.reasons["size"] or each.reasons["empty"]]
        advice = [advice for reason, advice in _MISMATCH_ADVICE.items() if reasons[reason]]
        advice += filter(None, (each.rule.settings.remake for each in damaged))
        code = self._code
        start = counted(units, "row", f"of {code} does not match its file", f"of {code} do not match their files")
        self._outcome.record(
            "file_mismatch",
            self._scope,
            units,
            f"{start} in {self._places(faulty)}.",
            covered=covered,
            next_action=" ".join(dict.fromkeys(advice)),
            repair="restore" if any(not each.rule.settings.remake for each in damaged) else None,
            reasons=dict(reasons),
            examples=dict(units.first(_EXAMPLES)),
        )

    def _places(self, faulty: Sequence[RowVerdicts]) -> str:
        return " and ".join(check.root.place for check in self._checks if set(check.verdicts).intersection(faulty))

    def _record_strays(self) -> None:
        code, checks, places = self._code, self._checks, {}

        def own_strays() -> Iterator[tuple[str, str]]:
            for check in checks:
                for stray in check.strays[code].drain() if check.strays else ():
                    places[check] = check.root.place
                    yield check.root.unit(code, stray.path), describe_stray(stray)

        strays = Units.detailed(own_strays())
        pending = Units.of(check.root.unit(code, path) for check in checks for (path,) in check.pending)
        is_complete = all(check.strays is not None for check in checks)
        can_register = any(rule.settings.register_sql for rule in self._rules)
        self._outcome.record(
            "stray_file",
            self._scope,
            strays,
            f"No row refers to {plural(strays.count, 'file')} in {' and '.join(places.values())}.",
            covered=Coverage.all_but(pending) if is_complete else None,
            next_action="If the application still uses these files, add them to the rule's `owns` or `ignore`"
            + (", or give each a row with the action `register`." if can_register else ".")
            + " Otherwise move them to the quarantine, which can be undone.",
            repair="quarantine",
        )
        if self._details or is_complete:
            ignored = sum(check.census.ignored for check in checks)
            young = sum(check.census.owner(path) == code for check in checks for (path,) in check.pending)
            self._tally.details |= {"pending_files": young, "ignored_files": ignored}
        if is_complete and self._has_all_rows:
            self._count_files(strays.count)

    def _count_files(self, strays: int) -> None:
        """Each file counts for the one registry that it belongs to, so that totals add up."""
        tally = self._tally
        tally.stray_files = strays
        tally.files = strays + sum(check.census.files[self._code] for check in self._checks)
        tally.details["derived_files"] = sum(check.census.derived for check in self._checks)
        tally.checked["file"] += tally.files
        if not self._rules:
            return
        # The parts are signed, and add up to the rows less the files.
        parts = {"stray_files": -strays}
        for each in self._details:
            parts |= {name: parts.get(name, 0) + count for name, count in each.rows.gap_parts.items()}
        [first, *others] = self._rules
        if not others:
            parts["files_of_excluded_rows"] = sum(each.rows.own_files for each in self._details) + strays - tally.files
        if others or not first.settings.expects_a_file or first.settings.where or first.query.repeats_rows:
            tally.details["rest_of_the_gap"] = "rows_less_their_paths"
        tally.details["gap_parts"] = {name: count for name, count in parts.items() if count}


def _numbered(verdicts: RowVerdicts, units: Iterable[tuple[str, str]]) -> Iterable[tuple[str, str]]:
    """Rows that share a name are numbered. Where a row has a list of files, a repeated name is the same row."""
    query = verdicts.rule.query
    return units if query.repeats_rows else query.rows.numbered(units)
