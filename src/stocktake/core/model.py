"""What a check finds. Plain values, with no I/O."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal, NamedTuple

from stocktake.core.conditions import CONDITIONS, Condition, Severity
from stocktake.core.packing import BUCKETS, Packed
from stocktake.core.units import Units

DATABASE_SCOPE = "watched-database"
SAMPLE_SIZE = 20

Model = Literal["A", "B", "rollup"]
VerificationStatus = Literal["failed", "unverified", "stale", "verified"]


@dataclass(frozen=True)
class Finding:
    """One condition that holds in one scope."""

    condition: str
    entity_type: str
    entity_code: str
    summary: str
    next_action: str
    unit_set: Units
    evidence: Mapping[str, Any]
    part_of: str | None = None  # the registry, where the scope is only a part of one, such as a named mirror
    severity: Severity | None = None  # what the configuration makes of it; None for its condition's own

    @property
    def registry_code(self) -> str | None:
        return self.part_of or (self.entity_code if self.entity_type == "registry" else None)

    @property
    def kind(self) -> Condition:
        return CONDITIONS[self.condition]

    @property
    def coalesce_key(self) -> str:
        return f"{self.condition}:{self.entity_code}"

    @property
    def count(self) -> int:
        return self.unit_set.count

    @property
    def units(self) -> list[str]:
        return list(self.unit_set.names)

    def to_json(self, *, all_units: bool = False) -> dict[str, Any]:
        shown = list(self.unit_set) if all_units else self.unit_set.first(SAMPLE_SIZE)
        return {
            "coalesce_key": self.coalesce_key,
            "condition": self.condition,
            "title": self.kind.title,
            "issue_type": self.kind.issue_type,
            "severity": self.severity or self.kind.severity,
            "entity_type": self.entity_type,
            "entity_code": self.entity_code,
            "summary": self.summary,
            "next_action": self.next_action,
            "count": self.count,
            "units": [unit.name for unit in shown],
            "unit_details": {unit.name: unit.detail for unit in shown if unit.detail},
            "units_cut": self.unit_set.is_cut,
            "evidence": dict(self.evidence),
        }


@dataclass(frozen=True)
class Figures:
    """A registry's numbers. None means that the figure could not be measured."""

    rows: int | None = None
    counted: int | None = None
    actual: int | None = None
    orphan: int | None = None
    phantom: int | None = None
    counted_is_stored: bool = False

    @property
    def gap(self) -> int | None:
        return None if self.counted is None or self.actual is None else self.counted - self.actual

    def to_json(self) -> dict[str, int | None]:
        return {name: getattr(self, name) for name in ("counted", "actual", "orphan", "phantom", "gap")}


@dataclass(frozen=True)
class RegistryOutline:
    """What a registry is, as opposed to what was found in it."""

    code: str
    name: str
    model: Model
    table: str | None
    parent_code: str | None
    composition_level: str | None
    species: str | None
    group_by: str | None
    every: timedelta
    stale_after: timedelta
    leaves: tuple[str, ...] = ()  # what a rollup sums


@dataclass(frozen=True)
class RegistryResult:
    outline: RegistryOutline
    figures: Figures
    fully_checked: bool
    verification_status: VerificationStatus
    warning_flags: list[str]
    next_action: str | None
    details: Mapping[str, Any]

    @property
    def code(self) -> str:
        return self.outline.code

    def to_json(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "name": self.outline.name,
            "model": self.outline.model,
            "parent_code": self.outline.parent_code,
            **self.figures.to_json(),
            "verification_status": self.verification_status,
            "warning_flags": self.warning_flags,
            "next_action": self.next_action,
            "details": dict(self.details),
        }


@dataclass(frozen=True)
class Selection:
    """The part of the configuration that one run checks. The default is all of it."""

    codes: frozenset[str] | None = None  # registries and named checks; None for every one
    every: timedelta | None = None  # only the registries that are scanned this often
    site_checks: bool = True  # what belongs to no registry: coverage, hard-coding, the user's checks
    deep: bool = False  # read all content, whatever `verify.budget` says

    @classmethod
    def only(cls, codes: Sequence[str] | None) -> "Selection":
        return cls(frozenset(codes), site_checks=False) if codes else cls()


@dataclass(frozen=True)
class Decisions:
    """What people have settled in the store, and detection must respect."""

    ratified: frozenset[str] = frozenset()
    labels: Mapping[str, str] = field(default_factory=dict)
    unreadable: str | None = None  # why a store that exists could not be read


class Note(NamedTuple):
    """One entry that a check wants remembered under a topic. An empty value forgets the key."""

    key: str
    value: str


class EvidenceHead(NamedTuple):
    """The state of one subject of `detect.evidence`. Version zero means that nothing is remembered."""

    version: int = 0
    seen_at: float = 0
    size: int = 0  # of its pages, in bytes


class EvidencePage(NamedTuple):
    """The changes to one bucket of a subject. It replaces the stored pages whose numbers it covers."""

    bucket: int
    first_number: int
    last_number: int
    added: bytes
    removed: bytes

    @property
    def size(self) -> int:
        return len(self.added) + len(self.removed)


class Memory:
    """What earlier scans left in the store. This one, which `check` uses, knows nothing."""

    remembers = False

    def evidence_head(self, subject: str) -> EvidenceHead:
        return EvidenceHead()

    def evidence_pages(self, subject: str, head: EvidenceHead) -> Iterator[list[EvidencePage]]:
        """The pages of each bucket in turn, oldest first."""
        return ([] for _ in range(BUCKETS))

    def save_evidence(self, subject: str, read: EvidenceHead, new: EvidenceHead, pages: Sequence[EvidencePage]) -> None:
        """Store the pages at once, unless the subject has changed since its head was `read`."""

    def forget_evidence(self, kind: str, *, but: Iterable[str]) -> None:
        """Forget the subjects of one kind that the configuration no longer has."""

    def recall(self, topic: str) -> Iterator[Note]:
        """The notes of a topic, in no order."""
        return iter(())

    def keep(self, topic: str, notes: Iterable[Note]) -> None:
        """Remember these at once. This is for work that stays valid even if the scan never commits."""

    def units_of(self, coalesce_key: str) -> list[str]:
        """The units that an issue holds."""
        return []

    def has_new_units(self, coalesce_key: str, names: Iterable[str]) -> bool:
        """Whether a scan has been recorded before, and the issue does not hold all of these units yet."""
        return False


@dataclass(frozen=True)
class Coverage:
    """The units about which a check has a verdict. Any other unit stays in its issue, if it was there."""

    units: Units = field(default_factory=Units)
    is_only: bool = False  # whether `units` are the ones covered, or the ones left out

    @classmethod
    def all_but(cls, pending: Units) -> "Coverage":
        return cls(pending)

    @classmethod
    def only(cls, units: Units) -> "Coverage":
        return cls(units, is_only=True)

    @property
    def is_everything(self) -> bool:
        return not self.is_only and not self.units

    def left_out(self, names: Iterable[str]) -> set[str]:
        """Those of `names` about which the check has no verdict."""
        asked = set(names)
        return asked.difference(self.units.names) if self.is_only else asked.intersection(self.units.names)


EVERYTHING = Coverage()


@dataclass(frozen=True)
class Extent:
    """How far a run got. Only what it covered may be resolved."""

    scopes: frozenset[str]  # every scope that it tried
    checked: Mapping[str, Coverage]  # by coalesce key; of a key that is not here, nothing was covered
    swept: frozenset[str]  # key prefixes under which every key was checked in full
    site_checks: bool
    defined: tuple[RegistryOutline, ...] | None  # all registries, selected or not; None if the list is unreadable

    def coverage(self, coalesce_key: str) -> Coverage | None:
        if coalesce_key in self.checked:
            return self.checked[coalesce_key]
        if coalesce_key.startswith(tuple(self.swept)):
            return EVERYTHING
        return None

    def covers(self, coalesce_key: str) -> bool:
        """Whether the run has a verdict on every unit that an issue with this key could hold."""
        coverage = self.coverage(coalesce_key)
        return coverage is not None and coverage.is_everything


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    registries: list[RegistryResult]
    extent: Extent = field(repr=False)
    not_rechecked: Sequence[str] = ()  # after a scan: the open issues that it could neither confirm nor resolve
    notes: Mapping[str, Packed[Note]] = field(default_factory=dict, repr=False)  # by topic, for `Memory.recall`
    costs: Mapping[str, float] = field(default_factory=dict, repr=False)  # seconds of work, by registry

    @property
    def complete(self) -> bool:
        """Whether every source could be read."""
        if not self.findings:  # with --only, what spoiled a check may lie outside the selection
            return all(registry.fully_checked for registry in self.registries)
        return all(finding.condition != "unverifiable" for finding in self.findings)

    @property
    def exit_code(self) -> int:
        if not self.complete:
            return 3
        return 1 if self.findings else 0

    def to_json(self, *, all_units: bool = False) -> dict[str, Any]:
        return {
            "findings": [finding.to_json(all_units=all_units) for finding in self.findings],
            "registries": [registry.to_json() for registry in self.registries],
            "not_rechecked": list(self.not_rechecked),
        }
