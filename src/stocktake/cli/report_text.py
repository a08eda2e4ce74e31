"""A report, written for a person."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stocktake.cli.output import STYLES, say, say_verbatim
from stocktake.core import groups
from stocktake.core.config.settings import Config
from stocktake.core.measured import Checked, is_only_counted
from stocktake.core.model import SAMPLE_SIZE, Finding, RegistryResult, Report
from stocktake.core.packing import Packed
from stocktake.core.text import plural, printable, some_of
from stocktake.core.units import Unit
from stocktake.core.wording import GROUPED, Amount, described, groups_in, what_is_wrong
from stocktake.detect.report import severity_of

_NAMED_IN_THE_SUMMARY = ("drift", "rollup_mismatch", "missing_table", "unregistered")
_SHORT_UNIT = 12


def print_report(report: Report, config: Config, *, all_units: bool, recorded: bool) -> None:
    """`recorded` says whether the findings have become issues, which a plan needs."""
    for finding in report.findings:
        _print_finding(finding, all_units=all_units)
    checked = Checked.in_report(report, len(report.extent.scopes.intersection(config.check)))
    for registry in report.registries:
        if "partly_checked" in registry.warning_flags:
            say(f"{registry.code} was only partly checked. {registry.next_action}", "yellow")
        if pending := registry.details.get("pending_files"):
            say(f"{registry.code}: {plural(pending, 'new file')} without a row, still within the grace period.", "dim")
        if pending := registry.details.get("gap_parts", {}).get("pending_rows"):
            say(f"{registry.code}: recent rows lack {plural(pending, 'file')}, still within the grace period.", "dim")
    if keys := report.not_rechecked:
        advice = " Archive an issue whose check you have removed." if report.complete else ""
        say(f"Still open, and not checked again: {some_of(keys)}.{advice}", "yellow")
    print_checked(checked)
    _print_verdict(report)
    if not recorded and any(map(_offers_a_plan, report.findings)):
        say("A plan is made from an issue. If no scan has filed these yet, run `stocktake scan` first.", "dim")


def print_checked(checked: Checked) -> None:
    for sentence in (*checked.notes, *checked.mentions(), str(checked), *checked.shares()):
        say(sentence)
    if checked.left_out:
        say("Not checked:", "yellow")
        for sentence in checked.left_out:
            say(sentence, indent=2)


def _offers_a_plan(finding: Finding) -> bool:
    return finding.condition in GROUPED or "stocktake plans propose" in finding.next_action


def _standing(registry: RegistryResult) -> str:
    if registry.verification_status == "verified" and is_only_counted(registry.details):
        return "only counted"
    return registry.verification_status


def _print_verdict(report: Report) -> None:
    if report.findings:
        amounts = (Amount(f.condition, f.entity_code, f.count, bool(f.unit_set.names)) for f in report.findings)
        say(what_is_wrong(amounts), "bold")
    statuses = Counter(map(_standing, report.registries))
    parts = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
    verdict = plural(len(report.findings), "finding") if report.findings else "No findings"
    if report.not_rechecked:
        verdict += f", and {plural(len(report.not_rechecked), 'open issue')} not checked again"
    say(f"{verdict}. {plural(len(report.registries), 'registry')}: {parts}." if parts else f"{verdict}.", "bold")
    if not report.complete:
        say("Some sources could not be read, so this result is incomplete.", "yellow")


def _print_finding(finding: Finding, *, all_units: bool) -> None:
    say(f"{finding.kind.title} ({finding.coalesce_key})", f"bold {STYLES.get(severity_of(finding), '')}")
    say(finding.summary, indent=2)
    has_groups = bool(groups_in(finding.condition, finding.evidence))
    if all_units and finding.count > SAMPLE_SIZE:
        for unit in finding.unit_set:
            say(described(unit), "cyan", indent=4)
        if finding.unit_set.is_cut:
            say(f"The list is cut at {len(finding.unit_set.names):,} units.", indent=4)
    elif has_groups and finding.count > SAMPLE_SIZE:
        say("These are their groups; --all-units lists each one.", "dim", indent=2)
    elif finding.condition not in _NAMED_IN_THE_SUMMARY:
        print_units(finding.unit_set.first(SAMPLE_SIZE), finding.count)
    print_groups(finding.coalesce_key, finding.evidence, everything=all_units)
    print_advice(finding.next_action, finding.evidence)
    say()


def print_units(units: Sequence[Unit] | Packed[Unit], count: int) -> None:
    """The first of `count` units. A few bare ids share a line."""
    lines: Iterable[str] = map(described, units)
    if 0 < len(units) <= SAMPLE_SIZE and all(
        len(name) <= _SHORT_UNIT and name.isalnum() and not detail for name, detail in units
    ):
        lines = [", ".join(lines)]
    for line in lines:
        say(line, "cyan", indent=4)
    if units and count > len(units):
        say(f"... and {count - len(units):,} more (--all-units lists them)", "dim", indent=4)


def print_groups(coalesce_key: str, evidence: Mapping[str, Any], *, everything: bool) -> None:
    """Their lines are never wrapped, so that a command can be pasted."""
    condition = coalesce_key.partition(":")[0]
    if found := groups_in(condition, evidence):
        most = groups.MOST_GROUPS if everything else groups.SCREENFUL
        for line in groups.lines(found, coalesce_key, GROUPED[condition], most):
            say_verbatim(printable(line), None if line.startswith(" ") else "bold", indent=2)


def print_advice(next_action: str, evidence: Mapping[str, object]) -> None:
    say(f"Next: {next_action}", indent=2)
    if toml := evidence.get("toml"):
        say_verbatim(str(toml), "cyan", indent=4)
