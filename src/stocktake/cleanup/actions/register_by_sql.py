"""`register`, where the site's own SQL says how: for stray files and for broken relations."""

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

from psycopg.sql import SQL

from stocktake.cleanup.actions.base import NO_LONGER_HOLDS, DatabaseAction, Item, Proposal
from stocktake.cleanup.actions.stray_files import as_planned, current_root, objection_to, still_stray
from stocktake.db.write import Change
from stocktake.detect.files.roots import Root
from stocktake.detect.probes import Probe
from stocktake.detect.relations import Relation
from stocktake.errors import Refused, Unreadable
from stocktake.text import plural
from stocktake.units import Units, file_path

# PostgreSQL tracks 64 savepoints of a transaction in memory. More would slow down every other session.
MOST_SAVEPOINTS = 50


def run_for_unit(change: Change, statement: str, item: Item, value: str) -> None:
    """The unit goes in as a parameter, once for each mention, so that each may take another type."""
    numbers = itertools.count(1)
    query = re.sub(r"%\(unit\)s|%%", lambda found: "%" if found[0] == "%%" else f"${next(numbers)}", statement)
    try:
        with change.savepoint():
            change.execute(SQL(query), *[value] * (next(numbers) - 1))
    except Refused as error:
        item.fail(str(error))


class RegisterFiles(DatabaseAction):
    batch_size = MOST_SAVEPOINTS

    @cached_property
    def _root(self) -> Root:
        return current_root(self.context)

    @property
    def _statement(self) -> str:
        files = self.context.registry.settings.files
        if not files or not files.register_sql:
            raise Refused(
                f"Set `register` under [{self.context.registry.option}.files] to say how a file gets its row."
            )
        return files.register_sql

    def target(self) -> Mapping[str, str | None]:
        return {"register": self._statement, "root": self.context.registry.root}

    def propose(self, units: Sequence[str]) -> Proposal:
        # A name that is not UTF-8 cannot be written into a row.
        stray = still_stray(self._root, [unit for unit in units if not re.search("[\udc80-\udcff]", file_path(unit))])
        items = [Item(unit, "register", as_planned(stray[unit])) for unit in units if unit in stray]
        description = f"Run the site's `register` statement for {plural(len(items), 'file')}."
        return Proposal(description, items, undoable=False, preview=self._statement.splitlines())

    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        stray = still_stray(self._root, [item.unit for item in items])
        for item in items:
            if objection := objection_to(item, stray.get(item.unit), self._root):
                item.skip(objection)
        super().apply(items, intend)

    def change(self, change: Change, items: Sequence[Item]) -> None:
        for item in items:
            run_for_unit(change, self._statement, item, file_path(item.unit))


class RegisterRelations(DatabaseAction):
    batch_size = MOST_SAVEPOINTS
    _probes: Sequence[tuple[str, Probe]]

    def _relations(self) -> list[tuple[str, Relation]]:
        relations = [
            (relation.settings.register_sql, relation)
            for relation in Relation.all_of(self.site, self.context.registry)
            if relation.settings.register_sql and relation.settings.report_as == "missing_relation"
        ]
        if not relations:
            raise Refused(f"Set `register` on a relation of {self.context.registry.code} to say how a row is mended.")
        return relations

    def _find_probes(self) -> list[tuple[str, Probe]]:
        found = []
        for statement, relation in self._relations():
            for probe in relation.probes():
                if isinstance(probe, Unreadable):
                    raise probe
                found.append((statement, probe))
        return found

    def target(self) -> Mapping[str, str | None]:
        return {relation.label: statement for statement, relation in self._relations()}

    def propose(self, units: Sequence[str]) -> Proposal:
        suspects = Units.of(units)
        mendable = {
            unit for _, probe in self._find_probes() for unit in probe.confirm(self.site.reader, suspects).names
        }
        items = [Item(unit, "register") for unit in units if unit in mendable]
        description = f"Run the site's `register` statement for {plural(len(items), 'row')}."
        preview = [f"{label}: {statement}" for label, statement in self.target().items()]
        return Proposal(description, items, undoable=False, preview=preview)

    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        self._probes = self._find_probes()
        super().apply(items, intend)

    def change(self, change: Change, items: Sequence[Item]) -> None:
        # One row at a time, because mending one often mends others that point to the same target.
        for item in items:
            mended = False
            for statement, probe in self._probes:
                near, parameters = probe.rows.near([item.unit])
                if item.note is None and (item.unit,) in change.rows(probe.query(near), *parameters):
                    run_for_unit(change, statement, item, item.unit)
                    mended = True
            if not mended:
                item.skip(NO_LONGER_HOLDS)
