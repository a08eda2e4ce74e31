"""Rows of an adopted issue table that have no type."""

from psycopg.sql import SQL

from stocktake.db.inventory import Inventory
from stocktake.db.reader import Reader
from stocktake.db.rows import Rows
from stocktake.detect.outcome import Check, Looks, Outcome, Scope, counted
from stocktake.detect.probes import Faults, Probe, units_of
from stocktake.site.registries import OwnRows
from stocktake.site.survey import Site


def checks(site: Site) -> list[Check]:
    config = site.config
    name = config.store.issues
    if name is None:
        return []
    known = site.inventory.find(name)
    scope = Scope(known.qualified if known else name, "table")

    def find_untyped() -> Looks:
        with Reader(config.urls.store, config.scan) as store:
            inventory = Inventory(store.rows, config.store.schema_name)
            table = inventory.require(name, "store.issues")
            column = table.columns.get("issue_type")
            untyped = SQL("coalesce({}::text, '') = ''").format(column.sql) if column else SQL("true")
            rows = Rows.whole(table, own=OwnRows(config.store, inventory).condition(table))
            probe = Probe(rows, untyped, describe=lambda _: "issue_type is empty")
            suspects, seen = probe.first_look(store)
        if len(suspects):
            yield seen
            with Reader(config.urls.store, config.scan) as store:
                suspects = probe.look_again(store, suspects)
        units = units_of(rows, [Faults(suspects, probe.describe)])
        summary = f"{counted(units, 'issue', 'has', 'have')} no issue_type in {scope.code}."
        return Outcome().record("untyped_issues", scope, units, summary)

    return [Check("untyped issues", (scope,), find_untyped)]
