"""Works out which column of a registry a counter's `of` refers to. A wrong guess would let a recount ruin it."""

from typing import NamedTuple

from stocktake.config.relations import split_column
from stocktake.db.queries import Queries
from stocktake.db.tables import Column, Table
from stocktake.errors import ConfigError
from stocktake.site import Site
from stocktake.sources.registries import Registry

QUERIES = Queries(__file__)


class _Link(NamedTuple):
    """One column of a foreign key, or a configured relation."""

    column: str
    target_oid: int
    target_table: str
    target_column: str
    is_whole_key: bool


def counter_target(site: Site, registry: Registry, counted: Table, reference: Column) -> Column:
    """The column that the foreign keys lead to: directly, or through a third table. Without any, it is the key."""
    rows = registry.rows
    leads = {link for link in _links(site, counted) if link.column == reference.name}
    if direct := [link for link in leads if link.target_oid == rows.table.oid]:
        names = {each.target_column for each in direct if each.is_whole_key or (each.target_column,) == rows.table.key}
        why = "its foreign keys do not lead to one column"
    elif leads:
        thirds = {link.target_oid for link in leads}
        own = {link for link in _links(site, rows.table) if link.target_oid in thirds}
        meeting = {(link.target_oid, link.target_column) for link in leads if link.is_whole_key}
        names = {each.column for each in own if each.is_whole_key and (each.target_oid, each.target_column) in meeting}
        names = names if len({link.column for link in own}) == 1 else set()
        third = " and ".join(sorted({link.target_table for link in leads}))
        why = f"it refers to {third}, and {rows.table.name} does not have exactly one foreign key to the same column"
    else:
        names = {rows.key[0].name} if len(rows.key) == 1 else set()
        why = "it has no foreign key, and the registry's key has several columns"
        outward = {link.column for link in _links(site, rows.table) if link.target_oid != rows.table.oid}
        if counted.oid != rows.table.oid and reference.name in outward - names:
            names, why = set(), f"it has no foreign key, and {rows.table.name} has a {reference.name} beside its key"
    if len(names) != 1:
        raise ConfigError(
            f"{registry.option}.counters: cannot tell which column {counted.name}.{reference.name} is matched with, "
            f"because {why}. Name that column of {rows.table.name} in `on`."
        )
    return rows.table.column(names.pop(), f"{registry.option}.counters")


def _links(site: Site, table: Table) -> set[_Link]:
    links = set(map(_Link._make, site.reader.rows(QUERIES["foreign_keys"], table.oid)))
    for registry in site.registries.values():
        if registry.settings.relations and registry.has_rows and registry.rows.table.oid == table.oid:
            for relation in registry.settings.relations:
                name, column = split_column(relation.to) if relation.to else ("", "")
                if relation.report_as == "missing_relation" and (target := site.inventory.find(name)):
                    links.add(_Link(relation.column, target.oid, target.name, column, is_whole_key=True))
    return links
