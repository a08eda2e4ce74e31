"""`label`: adopts the grouping dimension that the data suggests. It writes to the store, not to the site."""

import json
from collections.abc import Callable, Mapping, Sequence

from stocktake.catalog.checks.dimensions import Dimension, Groups
from stocktake.catalog.checks.labels import has_dimension, is_useful
from stocktake.cleanup.actions.base import CHANGED_SINCE, NO_LONGER_HOLDS, Action, Item, Proposal
from stocktake.core.errors import Refused
from stocktake.core.text import plural
from stocktake.db.queries import Queries
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)


class Label(Action):
    """A plan has one unit: the dimension, as `group_by` writes it."""

    title = "Adopt the suggested label"
    removes_data = False

    def target(self) -> Mapping[str, str | None]:
        return {"table": self.context.registry.rows.table.qualified}

    def propose(self, units: Sequence[str]) -> Proposal:
        code, group_by = self.context.registry.code, self.context.issue.evidence.get("suggested_group_by")
        groups = self._groups(group_by) if group_by else None
        if group_by is None or groups is None:
            raise Refused(f"No column splits {code} well. Set `group_by` on the registry yourself.")
        return Proposal(
            f"Group {code} by {group_by} on the status surface. Its table is not changed.",
            [Item(group_by, f"adopt as group_by, for {plural(groups.count, 'group')}")],
            preview=[f"{group['label']}: {plural(group['rows'], 'row')}" for group in groups.to_json()],
        )

    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        [item] = items
        if has_dimension(self.context.registry):
            item.skip(NO_LONGER_HOLDS)
            return
        if self._groups(item.unit) is None:
            item.skip("no longer splits the list")
            return
        facts = {"code": self.context.registry.code, "group_by": item.unit, "by": self.context.plan.decided_by}
        with self.context.store.transaction() as transaction:
            before, after = (transaction.value(QUERIES[name], facts) for name in ("current", "new"))
        item.saved = {"before": before, "after": after}
        intend()
        with self.context.store.transaction() as transaction:
            self._put(transaction, after)

    def took_effect(self, items: Sequence[Item]) -> list[Item]:
        with self.context.store.transaction() as transaction:
            return [item for item in items if self._is_current(transaction, item.saved["after"])]

    def undo(self, items: Sequence[Item]) -> None:
        [item] = items
        with self.context.store.transaction() as transaction:
            if self._is_current(transaction, item.saved["after"]):
                self._put(transaction, item.saved["before"])
            elif not self._is_current(transaction, item.saved["before"]):
                item.skip(CHANGED_SINCE)

    def _groups(self, group_by: str) -> Groups | None:
        """The groups as they are now, if they are still worth adopting."""
        rows = self.context.registry.rows
        dimension = Dimension.parse(group_by, rows.table)
        if dimension is None:
            return None
        with self.site.reader.snapshot(rows.table) as snapshot:
            groups = dimension.groups(snapshot, rows)
        return groups if is_useful(groups) else None

    def _is_current(self, transaction: Transaction, label: Mapping[str, object] | None) -> bool:
        if label is None:
            return transaction.row(QUERIES["current"], {"code": self.context.issue.entity_code}) is None
        return transaction.row(QUERIES["holds"], {"label": json.dumps(label)}) is not None

    def _put(self, transaction: Transaction, label: Mapping[str, object] | None) -> None:
        transaction.execute(QUERIES["remove"], {"code": self.context.issue.entity_code})
        if label:
            transaction.execute(QUERIES["add"], {"label": json.dumps(label)})
