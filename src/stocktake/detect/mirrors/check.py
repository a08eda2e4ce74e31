"""Plans one check for each index."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial

from stocktake.detect.mirrors.comparison import compare
from stocktake.detect.mirrors.mirror import Mirror
from stocktake.detect.outcome import Check
from stocktake.errors import ConfigError
from stocktake.site import Site
from stocktake.sources.registries import Registry


def validate(site: Site, registry: Registry) -> None:
    """The check itself belongs to an index; only what is wrong with the options belongs to the registry."""
    for mirror in Mirror.all_of(site, registry):
        if mirror.settings.name and mirror.code in site.registries:
            raise ConfigError(f"{mirror.option}.name: there is a registry '{mirror.code}' too. Choose another name.")
        mirror.validate_columns()


def checks(site: Site, selected: Collection[str], registries: Iterable[Registry]) -> list[Check]:
    groups: defaultdict[str, list[Mirror]] = defaultdict(list)
    for registry in registries:
        for mirror in Mirror.all_of(site, registry):
            groups[mirror.index.address].append(mirror)
    return [
        Check(
            f"points in {members[0].index.label}",
            tuple(member.scope for member in members),
            partial(compare, site, members, selected),
            100 * sum(member.registry.rows.table.estimated_rows for member in members),
            may_be_shared=True,
        )
        for members in groups.values()
    ]
