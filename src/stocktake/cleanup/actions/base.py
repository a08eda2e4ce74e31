"""What an action is. The same class proposes, applies and undoes, so the preview and the effect cannot diverge."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, ClassVar

from stocktake.cleanup.plans import Plan
from stocktake.core.config.registry import RegistrySettings
from stocktake.core.config.settings import Config
from stocktake.core.errors import Refused
from stocktake.core.units import Unit
from stocktake.db.write import Change, SiteWriter
from stocktake.site.registries import Registry
from stocktake.site.survey import Site
from stocktake.store.issues.lookup import StoredFinding
from stocktake.store.session import Store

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
    result: str | None = None  # what was really done, where that may differ from `change`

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
    large_reasons: Sequence[str] = ()  # sentences that say why it needs consent even if it removes only a small share
    unmendable: Sequence[Unit] = ()  # units that it cannot mend, each with the reason as its detail


@dataclass(frozen=True)
class Context:
    """`site` reads the watched database while a plan is proposed, and the cleanup connection afterwards."""

    site: Site
    store: Store
    writer: SiteWriter
    issue: StoredFinding  # as the last scan left it
    options: Mapping[str, str]  # given by whoever proposed the plan
    stored_plan: Plan | None  # None while the plan is being proposed
    is_asked_for: bool  # by a person, as opposed to the workflow
    match: Sequence[str] = ()  # the globs with which that person named the units, which then need no evidence

    @property
    def plan(self) -> Plan:
        assert self.stored_plan is not None, "the plan is still being proposed"
        return self.stored_plan

    @property
    def registry(self) -> Registry:
        code = self.issue.registry_code or self.issue.entity_code
        if code not in self.site.registries:
            raise self.site.catalog_failure or Refused(f"The registry {code} is no longer configured.")
        return self.site.registries[code]

    def is_large(self, removes: int, scope_size: int) -> bool:
        return removes > _ALWAYS_SMALL and removes > self.site.config.cleanup.max_share * scope_size


def settings_of(config: Config, issue: StoredFinding) -> RegistrySettings | None:
    """What the configuration file itself says about the issue's registry."""
    return config.registry.get(issue.registry_code or "")


class Action(ABC):
    """Raise `Unreadable` for a failure that may pass, and `Refused` for one that will not."""

    title: ClassVar[str] = "Repair"  # what a person asks for, such as "Move to quarantine"
    removes_data: ClassVar[bool] = True  # if so, no plan is ever approved by `cleanup.auto`
    option_names: ClassVar[tuple[str, ...]] = ()  # the options that may be given when a plan is proposed
    takes_match: ClassVar[bool] = False  # if so, it takes only the units that are `abandoned`, or that --match names
    needs_match: ClassVar[bool] = False  # whether no unit is ever abandoned
    rolls_back: ClassVar[bool] = False  # whether a batch that the site refuses leaves no effect
    batch_size: int = 500

    def __init__(self, context: Context) -> None:
        self.context = context
        self.site = context.site

    @classmethod
    def objection(cls, config: Config, issue: StoredFinding) -> str | None:
        """Why no plan can be made for this issue, as far as that shows without reading the site."""
        return None

    @classmethod
    def is_proposed_unasked(cls, config: Config, issue: StoredFinding) -> bool:
        """Whether the workflow makes a plan by itself."""
        return not cls.removes_data

    @abstractmethod
    def target(self) -> Mapping[str, str | None]:
        """The options that decide what it changes. A plan is applied only under the same ones. Never a secret."""

    def matches(self, approved: Mapping[str, str | None]) -> bool:
        """Whether a plan whose `target` was `approved` may be applied now."""
        return approved == self.target()

    def effect_delay(self) -> timedelta:
        """How long the site may take to act on the plan. Until then, a unit that is still wrong is no failure."""
        return timedelta()

    def abandoned(self, units: Sequence[str]) -> Collection[str]:
        """Those of `units` that a scan saw a row give up. Asked before `propose`, if the action `takes_match`."""
        return ()

    @abstractmethod
    def propose(self, units: Sequence[str]) -> Proposal:
        """Change nothing. `units` is empty for a condition that names none."""

    def prepare(self, items: Iterator[Item]) -> None:  # noqa: B027 - most actions need no preparation
        """Work that is done once, before the batches. `items` are all that are not done yet; it changes none."""

    @abstractmethod
    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        """Check each item again and `skip` what no longer holds; fill in `saved`; call `intend`; only then act.

        `intend` commits the live items' `saved` to the store. Items that are still live on return are done.
        """

    def conclude(self, items: Iterator[Item]) -> Iterable[Item]:
        """Work that is done once, after the batches, with all items that are done. It may be called twice.

        Returns the items whose effect it has taken back, each with the reason given to `skip`.
        """
        return ()

    def took_effect(self, items: Sequence[Item]) -> list[Item]:
        """Of the items that a killed worker intended, those that are done. The rest go through `apply` again.

        They then still have their `saved`, so an `apply` that can tell its own finished work need not override this.
        """
        return []

    def undo(self, items: Sequence[Item]) -> None:
        """Restore each item, and `skip` one that would overwrite something newer. It may be called twice.

        `fail` an item whose failure may pass. The others go on, and the undo is then tried again.
        """
        raise Refused("This action cannot be undone.")


class DatabaseAction(Action):
    """An action whose effect on a batch is one transaction in the site's database.

    The transaction's id is stored before it commits, so PostgreSQL itself can later say whether it did, even when
    the store is another database.
    """

    rolls_back = True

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
