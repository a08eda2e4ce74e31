"""Turns the outcome of a run into a report."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from stocktake.core.conditions import CONDITIONS, SEVERITIES, URGENCY, Severity
from stocktake.core.model import DATABASE_SCOPE, Extent, Figures, Finding, RegistryResult, Report, VerificationStatus
from stocktake.core.text import plural
from stocktake.core.units import Units
from stocktake.core.wording import ABOUT_THE_REGISTRY
from stocktake.detect.outcome import Outcome, Scope, Tally
from stocktake.site.registries import Registry, descendants
from stocktake.site.survey import Site

PARTLY_CHECKED_ACTION = "Fix the registry or source that this one depends on, then scan again."


def assemble(
    site: Site,
    selected: Sequence[Registry],
    figures: Mapping[str, Figures],
    tried: Iterable[Scope],
    outcome: Outcome,
    *,
    site_checks: bool,
) -> Report:
    scopes = _record_failures(tried, outcome)
    details = {
        registry.code: _details(registry, outcome.tallies[registry.code], figures[registry.code])
        for registry in selected
    }
    unchecked = (*outcome.failures, *outcome.denied_files)
    failed = {scope.part_of or scope.code for scope in unchecked if scope.entity_type == "registry"}
    findings, by_registry = [], defaultdict(list)
    for finding in sorted(outcome.findings.values(), key=lambda found: (URGENCY[found.condition], found.entity_code)):
        code = finding.registry_code
        if code is not None and code in figures:
            entry = site.registries[code].entry
            about = figures[code].to_json() | {"last_scan_date": entry.last_scan_date if entry else None}
            measured = {name: value for name, value in details[code].items() if name not in ABOUT_THE_REGISTRY}
            finding = replace(finding, evidence={**about, **measured, **finding.evidence})
            by_registry[code].append(finding)
        findings.append(replace(finding, severity=site.config.severities_of(finding).at_first))
    results = [
        _result(
            registry,
            figures[registry.code],
            by_registry[registry.code],
            details[registry.code],
            site.decisions.ratified,
            partly_checked=outcome.tallies[registry.code].partly_checked or registry.code in failed,
        )
        for registry in selected
    ]
    by_code = {result.code: result for result in results}
    results = [_no_greener_than(result, descendants(site.registries, result.code), by_code) for result in results]
    defined = None if site.catalog_failure else tuple(registry.outline for registry in site.registries.values())
    return Report(
        findings,
        results,
        Extent(scopes, outcome.covered, frozenset(outcome.swept), site_checks, defined),
        notes=outcome.notes,
        costs={} if site.deep else {registry.code: outcome.tallies[registry.code].seconds for registry in selected},
    )


def severity_of(finding: Finding) -> Severity:
    return finding.severity or finding.kind.severity


def is_passed_over(condition: str, severity: Severity, fail_on: Severity) -> bool:
    """Whether a finding is too mild to fail. One that says that something could not be checked never is."""
    if not CONDITIONS[condition].is_mismatch or condition == "missing_table":
        return False
    return SEVERITIES.index(severity) < SEVERITIES.index(fail_on)


def exit_code(report: Report, fail_on: Severity) -> int:
    if not all(is_passed_over(finding.condition, severity_of(finding), fail_on) for finding in report.findings):
        return report.exit_code
    return replace(report, findings=[]).exit_code


def _no_greener_than(
    result: RegistryResult, below: Iterable[Registry], results: Mapping[str, RegistryResult]
) -> RegistryResult:
    """A rollup fares no better than any of its children, but its flags stay its own."""
    statuses = [result.verification_status, *(results[child.code].verification_status for child in below)]
    worst = min(statuses, key=get_args(VerificationStatus).index)
    if worst == result.verification_status:
        return result
    return replace(result, verification_status=worst, next_action=result.next_action or "See the registries below it.")


def blind_report(reason: object) -> Report:
    """The report of a run that could believe nothing in the watched database."""
    outcome, scope = Outcome(), Scope(DATABASE_SCOPE, "source")
    outcome.fail(scope, reason)
    scopes = _record_failures([scope], outcome)
    return Report(list(outcome.findings.values()), [], Extent(scopes, {}, frozenset(), False, None))


def _record_failures(tried: Iterable[Scope], outcome: Outcome) -> frozenset[str]:
    # A check and a registry may have the same name. They then share one issue, which is the registry's.
    scopes = {
        scope.code: scope for scope in sorted({*tried, *outcome.failures}, key=lambda s: s.entity_type == "registry")
    }
    reasons: defaultdict[str, list[str]] = defaultdict(list)
    for scope, failures in outcome.failures.items():
        reasons[scope.code] += (failure.rstrip(".") for failure in failures)
    for code, scope in scopes.items():
        why, denied = sorted(set(reasons[code])), outcome.denied_files.get(scope)
        if denied and not why:
            _record_denied_files(outcome, scope, denied)
        else:
            summary = f"{code} could not be checked: {'; '.join(why)}."
            outcome.record("unverifiable", scope, Units.unnamed(int(bool(why))), summary, reasons=why)
    return frozenset(scopes)


def _record_denied_files(outcome: Outcome, scope: Scope, files: Units) -> None:
    """An `unverifiable` finding that names units concerns only those, so it holds back no plan."""
    [first] = files.first(1)
    reason = f"{first.name} {first.detail}"
    outcome.record(
        "unverifiable",
        scope,
        files,
        f"The content of {plural(files.count, 'file')} of {scope.code} could not be checked: {reason}.",
        next_action="Let Stocktake read these files, or bring them out of the archive. Then run `stocktake scan`.",
        reasons=[reason],
    )


def _details(registry: Registry, tally: Tally, figures: Figures) -> dict[str, Any]:
    """What else was measured. `gap_parts` adds up to the gap."""
    said = {"checked": dict(tally.checked), "left_out": sorted(set(tally.left_out)), "notes": sorted(set(tally.notes))}
    details: dict[str, Any] = tally.details | {name: value for name, value in said.items() if value}
    if registry.settings.files and not any(rule.expects_a_file for rule in registry.settings.files):
        details["notices_loss"] = False
    if figures.rows is not None:
        details["rows"] = figures.rows
    named_rest = details.pop("rest_of_the_gap", None)
    if figures.gap is not None and figures.counted is not None and figures.rows is not None:
        parts = {"stored_count_less_rows": figures.counted - figures.rows, **details.get("gap_parts", {})}
        rest = "rows_changed_during_the_scan" if "gap_parts" in details else "rows_less_files_of_children"
        rest = named_rest or rest
        parts[rest] = parts.get(rest, 0) + figures.gap - sum(parts.values())
        details["gap_parts"] = {name: count for name, count in parts.items() if count}
    return details


def _result(
    registry: Registry,
    figures: Figures,
    findings: Sequence[Finding],
    details: Mapping[str, Any],
    ratified: Collection[str],
    *,
    partly_checked: bool,
) -> RegistryResult:
    fully_checked = not partly_checked and None not in figures.to_json().values()
    flags = [finding.kind.flag(ratified) for finding in findings]
    explained = any(not finding.kind.is_mismatch or finding.condition == "missing_table" for finding in findings)
    if not fully_checked and not explained:
        flags.append("partly_checked")
    status: VerificationStatus = "unverified" if flags else "verified"
    if any(finding.kind.is_mismatch for finding in findings):
        status = "failed"
    next_action = findings[0].next_action if findings else PARTLY_CHECKED_ACTION if flags else None
    return RegistryResult(registry.outline, figures, fully_checked, status, flags, next_action, details)
