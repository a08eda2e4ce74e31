"""`reindex`: runs the site's own statement for each row whose points are absent or stale, for its indexer to act on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from functools import cached_property

from stocktake.cleanup.actions.base import NO_LONGER_HOLDS, DatabaseAction, Item, Proposal, settings_of
from stocktake.cleanup.actions.mirror_plans import mirror_of
from stocktake.cleanup.actions.register_by_sql import MOST_SAVEPOINTS, run_for_unit
from stocktake.core.config.settings import Config
from stocktake.core.errors import Refused
from stocktake.core.text import plural, roughly
from stocktake.db.rows import Rows
from stocktake.db.write import Change
from stocktake.detect.mirrors.inspection import Inspection
from stocktake.detect.mirrors.mirror import Mirror
from stocktake.store.issues.lookup import StoredFinding

_NOT_SET = "Set `reindex` on the mirror of {code} to say how the site's indexer is asked."


class Reindex(DatabaseAction):
    title = "Ask the indexer"
    removes_data = False
    batch_size = MOST_SAVEPOINTS
    _still_wrong: set[str]

    @classmethod
    def objection(cls, config: Config, issue: StoredFinding) -> str | None:
        registry = settings_of(config, issue)
        mirrors = registry.mirror if registry else ()
        codes = [mirror.scope_code(issue.registry_code or "") for mirror in mirrors if mirror.reindex]
        return None if issue.entity_code in codes else _NOT_SET.format(code=issue.entity_code)

    @cached_property
    def _mirror(self) -> Mirror:
        return mirror_of(self.context)

    @property
    def _statement(self) -> str:
        if not self._mirror.settings.reindex:
            raise Refused(_NOT_SET.format(code=self._mirror.code))
        return self._mirror.settings.reindex

    def target(self) -> Mapping[str, str | None]:
        return {"reindex": self._statement, "rows": self._mirror.registry.rows.table.qualified}

    def effect_delay(self) -> timedelta:
        return self._mirror.settings.grace

    def propose(self, units: Sequence[str]) -> Proposal:
        statement, wrong = self._statement, self._wrong_among(units)
        items = [Item(unit, "reindex") for unit in units if unit in wrong]
        description = (
            f"Run the site's `reindex` statement for {plural(len(items), 'row')}. "
            f"The indexer then has {roughly(self.effect_delay())} to act."
        )
        return Proposal(description, items, undoable=False, preview=statement.splitlines())

    def prepare(self, items: Iterator[Item]) -> None:
        # A look reads the whole index, so there is one for the plan and not one for each batch.
        self._still_wrong = self._wrong_among(item.unit for item in items)

    def _wrong_among(self, units: Iterable[str]) -> set[str]:
        mirror, asked = self._mirror, set(units)
        keys = set(mirror.keys_of(asked).values())
        with closing(mirror.index):
            look = Inspection(replace(self.site, deep=True), [mirror], [mirror]).look({mirror: keys})
        if mirror in look.unreadable:
            raise look.unreadable[mirror]
        return asked.intersection(fault.unit for fault in look.faults[mirror])

    def change(self, change: Change, items: Sequence[Item]) -> None:
        rows = self._mirror.registry.rows
        where, parameters = self._mirror.wanted_among([item.unit for item in items])
        wanted = {unit for (unit,) in Rows(rows.table).stream(change, rows.unit, where=where, parameters=parameters)}
        for item in items:
            if item.unit in wanted and item.unit in self._still_wrong:
                run_for_unit(change, self._statement, item, item.unit)
            else:
                item.skip(NO_LONGER_HOLDS)
