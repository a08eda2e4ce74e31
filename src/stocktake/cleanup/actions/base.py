"""What an action is. The same class proposes, applies and undoes, so the preview and the effect cannot diverge."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from stocktake.db.write import Change, SiteWriter
from stocktake.errors import Refused
from stocktake.site import Site
from stocktake.sources.registries import Registry
from stocktake.store.session import Record, Store

NO_LONGER_HOLDS = "no longer holds"
CHANGED_SINCE = "changed since the plan was applied, so it was left alone"
_ALWAYS_SMALL = 10


@dataclass(slots=True)
class Item:
    """One unit of a plan. `detail` and `saved` are stored as JSON."""

    unit: str
    change: str = ""  # what will happen to it, for the approver
    detail: Mapping[str, Any] = field(default_factory=dict)  # fixed when the plan is made
    saved: dict[str, Any] = field(default_factory=dict)  # what undoing needs; stored before the effect
    position: int = 0
    note: str | None = None  # why it was left alone
    failed: bool = False

    def skip(self, reason: str) -> None:
        self.note = reason

    def fail(self, reason: str) -> None:
        self.note, self.failed = reason, True


def live(items: Sequence[Item]) -> list[Item]:
    """Those that have not been skipped or failed."""
    return [item for item in items if item.note is None]


@dataclass(frozen=True)
class Proposal:
    description: str  # a sentence that says exactly what will change
    items: Sequence[Item]  # may leave out units that the action cannot or need not fix
    undoable: bool = True
    bytes: int = 0
    removes: int = 0  # the units that it removes, moves or uncounts ...
    scope_size: int = 0  # ... out of this many
    preview: Sequence[str] = ()  # more lines for the approver


@dataclass(frozen=True)
class Context:
    """`site` reads the watched database while a plan is proposed, and the cleanup connection afterwards."""

    site: Site
    store: Store
    writer: SiteWriter
    issue: Record  # with condition, entity_code, count and evidence
    plan: Record  # empty while it is being proposed

    @property
    def registry(self) -> Registry:
        code = self.issue["entity_code"]
        if code not in self.site.registries:
            raise self.site.catalog_failure or Refused(f"The registry {code} is no longer configured.")
        return self.site.registries[code]

    def is_large(self, removes: int, scope_size: int) -> bool:
        return removes > _ALWAYS_SMALL and removes > self.site.config.cleanup.max_share * scope_size


class Action(ABC):
    """Raise `Unreadable` for a failure that may pass, and `Refused` for one that will not."""

    batch_size: ClassVar[int] = 500

    def __init__(self, context: Context) -> None:
        self.context = context
        self.site = context.site

    @abstractmethod
    def target(self) -> Mapping[str, str | None]:
        """The options that decide what it changes. A plan is applied only under the same ones. Never a secret."""

    @abstractmethod
    def propose(self, units: Sequence[str]) -> Proposal:
        """Change nothing. `units` is empty for a condition that names none."""

    @abstractmethod
    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        """Check each item again and `skip` what no longer holds; fill in `saved`; call `intend`; only then act.

        `intend` commits the live items' `saved` to the store. Items that are still live on return are done.
        """

    def took_effect(self, items: Sequence[Item]) -> list[Item]:
        """Of the items that a killed worker intended, those that are done. The rest go through `apply` again.

        They then still have their `saved`, so an `apply` that can tell its own finished work need not override this.
        """
        return []

    def undo(self, items: Sequence[Item]) -> None:
        """Restore each item, and `skip` one that would overwrite something newer. It may be called twice."""
        raise Refused("This action cannot be undone.")


class DatabaseAction(Action):
    """An action whose effect on a batch is one transaction in the site's database.

    The transaction's id is stored before it commits, so PostgreSQL itself can later say whether it did, even when
    the store is another database.
    """

    @abstractmethod
    def change(self, change: Change, items: Sequence[Item]) -> None:
        """Check each item again, `skip` it or change it, and fill in `saved`."""

    def revert(self, change: Change, items: Sequence[Item]) -> None:
        raise Refused("This action cannot be undone.")

    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        with self.context.writer.transaction() as change:
            self.change_and_intend(change, live(items), intend)

    def change_and_intend(self, change: Change, items: Sequence[Item], intend: Callable[[], None]) -> None:
        self.change(change, items)
        transaction_id = self.context.writer.lasting_id(change)
        for item in live(items):
            item.saved["transaction"] = transaction_id
        intend()

    def took_effect(self, items: Sequence[Item]) -> list[Item]:
        transactions = {item.saved["transaction"] for item in items if "transaction" in item.saved}
        committed = set(filter(self.context.writer.has_committed, transactions))
        return [item for item in items if item.saved.get("transaction") in committed]

    def undo(self, items: Sequence[Item]) -> None:
        with self.context.writer.transaction() as change:
            self.revert(change, items)
