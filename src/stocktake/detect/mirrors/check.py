"""`ghost`, `unindexed` and `stale_index`, with one check for each collection or mirror table."""

from collections import defaultdict
from collections.abc import Collection

from stocktake.detect.outcome import Check, Scope
from stocktake.site import Site
from stocktake.sources.registries import Registry


def validate(site: Site, registry: Registry) -> list[Check]:
    """The check itself belongs to a mirror; only what is wrong with the options belongs to the registry."""
    if registry.settings.mirror:
        from stocktake.detect.mirrors.indexed import Indexed

        Indexed.of(site, registry).validate()
    return []


def shared_checks(site: Site, selected: Collection[str], checkable: Collection[str]) -> list[Check]:
    if not any(site.registries[code].settings.mirror for code in checkable):
        return []
    from stocktake.detect.mirrors.comparison import Comparison
    from stocktake.detect.mirrors.indexed import Indexed

    groups: defaultdict[tuple[str, str], list[Indexed]] = defaultdict(list)
    for code in sorted(checkable):
        if site.registries[code].settings.mirror:
            indexed = Indexed.of(site, site.registries[code])
            groups[indexed.mirror.place, indexed.mirror.name].append(indexed)
    return [
        Check(
            f"points in {members[0].mirror.label}",
            tuple(Scope(member.code) for member in members),
            Comparison(site, members, selected).run,
            100 * sum(member.registry.rows.table.estimated_rows for member in members),
        )
        for members in groups.values()
    ]
