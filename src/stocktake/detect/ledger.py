"""Where checks write down what they found, what they measured and what they could not read."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from stocktake.conditions import CONDITIONS
from stocktake.errors import Unreadable
from stocktake.model import Finding, Proviso
from stocktake.text import plural, printable
from stocktake.units import Units


@dataclass(frozen=True)
class Scope:
    code: str
    entity_type: str = "registry"


# A check is a generator. Each `yield` hands its connection to other checks, and separates a first look from a
# second one: it resumes after the other checks' first looks, and no sooner than a writer would need to finish.
Steps = Iterator[None]


@dataclass(frozen=True)
class Check:
    """If `run` raises `Unreadable`, each of `scopes` is unverifiable. Heavier checks start first."""

    label: str
    scopes: tuple[Scope, ...]
    run: Callable[[], Steps | None]
    weight: int = 0


@dataclass
class Tally:
    """What the checks of one registry have measured. None means not measured."""

    rows: int | None = None
    own_rows: int = 0
    files: int | None = None
    absent_files: int | None = None
    stray_files: int | None = None
    orphan_rows: int | None = None
    partly_checked: bool = False
    details: dict[str, Any] = field(default_factory=dict)


class Ledger:
    def __init__(self) -> None:
        self.findings: dict[str, Finding] = {}
        self.failures: defaultdict[Scope, list[str]] = defaultdict(list)
        self.checked: set[str] = set()
        self.swept: set[str] = set()
        self.provisos: dict[str, Proviso] = {}  # for keys where it depends on what the issue is about
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)

    def record(
        self,
        condition: str,
        scope: Scope,
        units: Units,
        summary: str,
        *,
        complete: bool = True,
        next_action: str | None = None,
        **evidence: Any,
    ) -> None:
        """A check's verdict: a finding if there are units. Only a `complete` one can resolve an issue."""
        key = f"{condition}:{scope.code}"
        if complete:
            self.checked.add(key)
        if units:
            next_action = next_action or CONDITIONS[condition].next_action
            self.findings[key] = Finding(
                condition, scope.entity_type, scope.code, summary, next_action, units, evidence
            )

    def clear(self, scope: Scope, *conditions: str) -> None:
        """These conditions were checked, and do not hold."""
        self.checked.update(f"{condition}:{scope.code}" for condition in conditions)

    def fail(self, scope: Scope, reason: object) -> None:
        self.failures[scope].append(printable(str(reason)))

    @contextmanager
    def sparing(self, *scopes: Scope) -> Iterator[None]:
        """Turn an unreadable source into `unverifiable`, and carry on after the block."""
        try:
            yield
        except Unreadable as error:
            for scope in scopes:
                self.fail(scope, error)


def counted(units: Units, noun: str, one: str, many: str) -> str:
    """The start of a summary, such as `3 rows of posts have`."""
    return f"{plural(units.count, noun)} {one if units.count == 1 else many}"
