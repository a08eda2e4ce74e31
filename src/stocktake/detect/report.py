"""Turns the ledger into a report."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from stocktake.conditions import URGENCY
from stocktake.detect.ledger import Ledger, Scope, Tally
from stocktake.model import DATABASE_SCOPE, Extent, Figures, Finding, RegistryResult, Report, VerificationStatus
from stocktake.sources.registries import Registry
from stocktake.sources.site import Site
from stocktake.units import Units

PARTLY_CHECKED_ACTION = "Fix the registry or source that this one depends on, then scan again."


def assemble(
    site: Site,
    selected: Sequence[Registry],
    figures: Mapping[str, Figures],
    tried: Iterable[Scope],
    ledger: Ledger,
    *,
    site_checks: bool,
) -> Report:
    scopes = _record_failures(tried, ledger)
    details = {
        registry.code: _details(registry, ledger.tallies[registry.code], figures[registry.code])
        for registry in selected
    }
    findings, by_registry = [], defaultdict(list)
    for finding in sorted(ledger.findings.values(), key=lambda found: (URGENCY[found.condition], found.entity_code)):
        code = finding.entity_code
        if finding.entity_type == "registry" and code in figures:
            entry = site.registries[code].entry
            about = figures[code].to_json() | {"last_scan_date": entry.last_scan_date if entry else None}
            finding = replace(finding, evidence={**about, **details[code], **finding.evidence})
            by_registry[code].append(finding)
        findings.append(finding)
    results = [
        _result(
            registry,
            figures[registry.code],
            by_registry[registry.code],
            details[registry.code],
            site.decisions.ratified,
            partly_checked=ledger.tallies[registry.code].partly_checked or Scope(registry.code) in ledger.failures,
        )
        for registry in selected
    ]
    defined = None if site.catalog_failure else tuple(registry.outline for registry in site.registries.values())
    return Report(
        findings,
        results,
        Extent(scopes, frozenset(ledger.checked), frozenset(ledger.swept), site_checks, defined, ledger.provisos),
    )


def blind_report(reason: object) -> Report:
    """The report of a run that could believe nothing in the watched database."""
    ledger, scope = Ledger(), Scope(DATABASE_SCOPE, "source")
    ledger.fail(scope, reason)
    scopes = _record_failures([scope], ledger)
    return Report(list(ledger.findings.values()), [], Extent(scopes, frozenset(), frozenset(), False, None))


def _record_failures(tried: Iterable[Scope], ledger: Ledger) -> frozenset[str]:
    # A check and a registry may have the same name. They then share one issue, which is the registry's.
    scopes = {
        scope.code: scope for scope in sorted({*tried, *ledger.failures}, key=lambda s: s.entity_type == "registry")
    }
    reasons: defaultdict[str, list[str]] = defaultdict(list)
    for scope, failures in ledger.failures.items():
        reasons[scope.code] += (failure.rstrip(".") for failure in failures)
    for code, scope in scopes.items():
        why = sorted(set(reasons[code]))
        summary = f"{code} could not be checked: {'; '.join(why)}."
        ledger.record("unverifiable", scope, Units.unnamed(int(bool(why))), summary, reasons=why)
    return frozenset(scopes)


def _details(registry: Registry, tally: Tally, figures: Figures) -> dict[str, Any]:
    """What else was measured. `gap_parts` adds up to the gap."""
    details = dict(tally.details)
    if figures.gap is not None and figures.counted is not None and figures.rows is not None:
        parts = {"stored_count_less_rows": figures.counted - figures.rows, **details.get("gap_parts", {})}
        rest = "rows_changed_during_the_scan" if "gap_parts" in details else "rows_less_files_of_children"
        if registry.settings.files and registry.settings.files.path:
            rest = "rows_less_their_paths"  # the expression may give a row several paths, or none
        parts[rest] = parts.get(rest, 0) + figures.gap - sum(parts.values())
        details |= {"rows": figures.rows, "gap_parts": {name: count for name, count in parts.items() if count}}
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
