"""`register`, where the site's own SQL says how: for stray files and for broken relations."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from psycopg.sql import SQL

from stocktake.cleanup.actions.base import NO_LONGER_HOLDS, DatabaseAction, Item, Proposal, settings_of
from stocktake.cleanup.actions.quarantine import as_planned, current_roots, objection_to, still_stray
from stocktake.core.config.settings import Config
from stocktake.core.errors import Refused, Unreadable
from stocktake.core.text import plural
from stocktake.db.write import Change
from stocktake.detect.files.roots import Root
from stocktake.detect.probes import Probe
from stocktake.detect.relations import Relation
from stocktake.store.issues.lookup import StoredFinding

# PostgreSQL tracks 64 savepoints of a transaction in memory. More would slow down every other session.
MOST_SAVEPOINTS = 50


def execute_for_unit(change: Change, statement: str, value: str) -> int:
    """The unit goes in as a parameter, once for each mention, so that each may take another type."""
    numbers = itertools.count(1)
    query = re.sub(r"%\(unit\)s|%%", lambda found: "%" if found[0] == "%%" else f"${next(numbers)}", statement)
    return change.execute(SQL(query), *[value] * (next(numbers) - 1))


def run_for_unit(change: Change, statement: str, item: Item, value: str) -> None:
    try:
        with change.savepoint():
            execute_for_unit(change, statement, value)
    except Refused as error:
        item.fail(str(error))


class RegisterFiles(DatabaseAction):
    title = "Give each file a row"
    removes_data = False
    batch_size = MOST_SAVEPOINTS

    @classmethod
    def objection(cls, config: Config, issue: StoredFinding) -> str | None:
        settings = settings_of(config, issue)
        if settings and any(rule.register_sql for rule in settings.files):
            return None
        return f"Set `register` under [registry.{issue.entity_code}.files] to say how a file gets its row."

    @cached_property
    def _roots(self) -> list[Root]:
        return current_roots(self.context)

    @cached_property
    def _statements(self) -> dict[str, str]:
        """By root, as written. Where several rules have one root, the first that has a statement serves."""
        registry = self.context.registry
        statements = {
            registry.root_of(rule) or "": rule.register_sql
            for rule in reversed(registry.settings.files)
            if rule.register_sql
        }
        if not statements:
            raise Refused(self.objection(self.site.config, self.context.issue))
        return statements

    def target(self) -> Mapping[str, str | None]:
        if len(self._statements) > 1:
            return self._statements
        [(root, statement)] = self._statements.items()
        return {"register": statement, "root": root}

    def _files(self, units: Sequence[str]) -> Iterator[tuple[Root, str, dict[str, str]]]:
        """Each root that has a statement, with the statement and the paths of the units that lie there."""
        code = self.context.registry.code
        for root in self._roots:
            written = (rule.root for rule in root.rules if rule.code == code and rule.settings.register_sql)
            if statement := self._statements.get(next(written, "")):
                yield root, statement, root.paths_of(code, units)

    def propose(self, units: Sequence[str]) -> Proposal:
        items: dict[str, Item] = {}
        for root, _, paths in self._files(units):
            # A name that is not UTF-8 cannot be written into a row.
            stray = still_stray(root, (path for path in paths.values() if not re.search("[\udc80-\udcff]", path)))
            items |= {
                unit: Item(unit, "register", as_planned(stray[path])) for unit, path in paths.items() if path in stray
            }
        description = f"Run the site's `register` statement for {plural(len(items), 'file')}."
        preview = [line for statement in self._statements.values() for line in statement.splitlines()]
        return Proposal(description, [items[unit] for unit in units if unit in items], undoable=False, preview=preview)

    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        by_unit = {item.unit: item for item in items}
        for root, _, paths in self._files(list(by_unit)):
            stray = still_stray(root, paths.values())
            for unit, path in paths.items():
                item = by_unit.pop(unit)
                if objection := objection_to(item, stray.get(path), root):
                    item.skip(objection)
        for item in by_unit.values():
            item.skip("lies in none of the registry's roots")
        super().apply(items, intend)

    def change(self, change: Change, items: Sequence[Item]) -> None:
        by_unit = {item.unit: item for item in items}
        for _, statement, paths in self._files(list(by_unit)):
            for unit, path in paths.items():
                run_for_unit(change, statement, by_unit[unit], path)


class RegisterRelations(DatabaseAction):
    title = "Create the missing targets"
    removes_data = False
    batch_size = MOST_SAVEPOINTS
    _probes: Sequence[tuple[str, Probe]]

    @classmethod
    def objection(cls, config: Config, issue: StoredFinding) -> str | None:
        settings = settings_of(config, issue)
        if settings and any(relation.register_sql for relation in settings.relations):
            return None
        return f"Set `register` on a relation of {issue.entity_code} to say how a row is mended."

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
        mendable: set[str] = set()
        for _, probe in self._find_probes():
            with self.site.reader.snapshot(*probe.tables) as snapshot:
                mendable.update(suspect.name for suspect in probe.find_among(snapshot, units))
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
                if item.note is None and list(probe.find_among(change, [item.unit])):
                    run_for_unit(change, statement, item, item.unit)
                    mended = True
            if not mended:
                item.skip(NO_LONGER_HOLDS)
