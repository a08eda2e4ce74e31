"""A report, written for a person."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from stocktake.cli.output import STYLES, say
from stocktake.model import SAMPLE_SIZE, Finding, Report
from stocktake.text import plural


def print_report(report: Report, *, all_units: bool) -> None:
    for finding in report.findings:
        _print_finding(finding, all_units=all_units)
    for registry in report.registries:
        if "partly_checked" in registry.warning_flags:
            say(f"{registry.code} was only partly checked. {registry.next_action}", "yellow")
        if pending := registry.details.get("pending_files"):
            say(f"{registry.code}: {plural(pending, 'new file')} without a row, still within the grace period.", "dim")
    if keys := report.not_rechecked:
        named = ", ".join(keys[:5]) + (f" and {len(keys) - 5:,} more" if len(keys) > 5 else "")
        say(f"Still open, and not checked again: {named}. Archive an issue whose check you have removed.", "yellow")
    statuses = Counter(registry.verification_status for registry in report.registries)
    parts = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
    verdict = plural(len(report.findings), "finding") if report.findings else "No findings"
    say(f"{verdict}. {plural(len(report.registries), 'registry')}: {parts}." if parts else f"{verdict}.", "bold")
    if not report.complete:
        say("Some sources could not be read, so this result is incomplete.", "yellow")


def _print_finding(finding: Finding, *, all_units: bool) -> None:
    say(f"{finding.kind.title} ({finding.coalesce_key})", f"bold {STYLES.get(finding.kind.severity, '')}")
    say(finding.summary, indent=2)
    names = finding.unit_set.names
    if finding.condition not in _NAMED_IN_THE_SUMMARY:
        print_units(names if all_units else names[:SAMPLE_SIZE], finding.count, finding.evidence)
    if all_units and finding.unit_set.is_cut:
        say(f"The list is cut at {len(names):,} units.", indent=4)
    say(f"Next: {finding.next_action}", indent=2)
    say()


_NAMED_IN_THE_SUMMARY = ("drift", "rollup_mismatch", "missing_table", "unregistered")
_SHORT_UNIT = 12


def print_units(units: Sequence[str], count: int, evidence: Mapping[str, Any]) -> None:
    """`evidence["examples"]` may say, for a few units, what is wrong with each."""
    examples = evidence.get("examples", {})
    for unit in units[:SAMPLE_SIZE]:
        if unit in examples:
            say(f"{unit}: {examples[unit]}", "cyan", indent=4)
    rest = [unit for unit in units if unit not in examples]
    if 0 < len(rest) <= SAMPLE_SIZE and all(len(unit) <= _SHORT_UNIT and unit.isalnum() for unit in rest):
        rest = [", ".join(rest)]
    for line in rest:
        say(line, "cyan", indent=4)
    if units and count > len(units):
        say(f"... and {count - len(units):,} more", "dim", indent=4)
