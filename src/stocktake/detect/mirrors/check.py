"""Plans one check for each index. Nothing heavy is imported for a site without mirrors."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial

from stocktake.detect.outcome import Check
from stocktake.errors import ConfigError
from stocktake.site import Site
from stocktake.sources.registries import Registry


def validate(site: Site, registry: Registry) -> list[Check]:
    """The check itself belongs to an index; only what is wrong with the options belongs to the registry."""
    if registry.settings.mirror:
        from stocktake.detect.mirrors.mirror import Mirror

        for mirror in Mirror.all_of(site, registry):
            if mirror.settings.name and mirror.code in site.registries:
                raise ConfigError(
                    f"{mirror.option}.name: there is a registry '{mirror.code}' too. Choose another name."
                )
            mirror.validate_columns()
    return []


def shared_checks(site: Site, selected: Collection[str], checkable: Collection[str]) -> list[Check]:
    if not any(site.registries[code].settings.mirror for code in checkable):
        return []
    from stocktake.detect.mirrors.comparison import compare
    from stocktake.detect.mirrors.mirror import Mirror

    groups: defaultdict[str, list[Mirror]] = defaultdict(list)
    for code in sorted(checkable):
        for mirror in Mirror.all_of(site, site.registries[code]):
            groups[mirror.index.address].append(mirror)
    return [
        Check(
            f"points in {members[0].index.label}",
            tuple(member.scope for member in members),
            partial(compare, site, members, selected),
            100 * sum(member.registry.rows.table.estimated_rows for member in members),
        )
        for members in groups.values()
    ]
