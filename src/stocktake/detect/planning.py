"""Asks each family of conditions for its checks. Planning raises ConfigError for a wrong option, and reads no rows.

A family is imported only for a site that uses it, because a small site's check is nearly all start-up.
"""

from collections.abc import Collection
from functools import partial

from stocktake.core.errors import ConfigError
from stocktake.detect import counts, coverage
from stocktake.detect.outcome import Check, Outcome
from stocktake.site.registries import Registry
from stocktake.site.survey import Site


def validate_births(site: Site, *, unattended: bool) -> None:
    if site.config.births:
        from stocktake.catalog.checks.births import Births

        if (births := Births.of(site)) and not unattended:
            births.require_row_column(site)


def of_registry(site: Site, registry: Registry) -> list[Check]:
    settings, declared = registry.settings, site.config.registry.get(registry.code)
    checks = counts.checks(site, registry)
    if declared and "births" in declared.given and site.config.births is None:
        raise ConfigError(f"{registry.option}.births has no effect without a [births] section. Remove it.")
    if _may_have_orphans(site, registry):
        from stocktake.detect import orphans

        orphans.validate(site, registry)
    else:
        checks.append(Check(registry.code, (), partial(_no_orphans, registry.code)))
    if settings.mirror:
        from stocktake.detect.mirrors import check as mirrors

        mirrors.validate(site, registry)
    if settings.unused:
        from stocktake.detect import unused

        checks += unused.checks(site, registry)
    if settings.relations:
        from stocktake.detect import relations

        checks += relations.large_object_advice(site, registry)
    if settings.counters:
        from stocktake.detect import counters

        checks += counters.checks(site, registry)
    if site.config.labels or registry.outline.group_by:
        from stocktake.catalog.checks import labels

        checks += labels.checks(site, registry)
    return checks + coverage.left_out(site, registry)


def of_shared_sources(site: Site, selected: Collection[str], checkable: Collection[str]) -> list[Check]:
    """A source that several registries share is read once for them all."""
    checks, registries = [], [site.registries[code] for code in sorted(checkable)]
    if searched := [registry for registry in registries if _may_have_orphans(site, registry)]:
        from stocktake.detect import orphans

        checks += orphans.checks(site, searched)
    if mirrored := [registry for registry in registries if registry.settings.mirror]:
        from stocktake.detect.mirrors import check as mirrors

        checks += mirrors.checks(site, selected, mirrored)
    return checks


def mirror_subjects(site: Site) -> list[str]:
    """The subjects under which scans remember the keys of the configured mirrors."""
    if not any(registry.settings.mirror for registry in site.registries.values()):
        return []
    from stocktake.detect.mirrors.abandoned import evidence_subjects

    return evidence_subjects(site)


def of_site(site: Site) -> list[Check]:
    if not (site.config.store.issues or site.config.check or site.config.hardcode):
        return coverage.checks(site)
    from stocktake.catalog.checks import untyped_issues
    from stocktake.catalog.hardcode import check as hardcode
    from stocktake.detect import user_checks

    return coverage.checks(site) + untyped_issues.checks(site) + user_checks.checks(site) + hardcode.checks(site)


def _may_have_orphans(site: Site, registry: Registry) -> bool:
    return bool(site.config.births or registry.settings.relations)


def _no_orphans(code: str) -> Outcome:
    outcome = Outcome()
    outcome.tallies[code].orphan_rows = 0
    return outcome
