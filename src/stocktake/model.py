"""What a check finds. Plain values, with no I/O."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal

from stocktake.conditions import CONDITIONS, Condition
from stocktake.units import Units

DATABASE_SCOPE = "watched-database"
SAMPLE_SIZE = 20

Model = Literal["A", "B", "rollup"]
Proviso = Callable[[Mapping[str, Any]], bool]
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
        return {
            "coalesce_key": self.coalesce_key,
            "condition": self.condition,
            "title": self.kind.title,
            "issue_type": self.kind.issue_type,
            "severity": self.kind.severity,
            "entity_type": self.entity_type,
            "entity_code": self.entity_code,
            "summary": self.summary,
            "next_action": self.next_action,
            "count": self.count,
            "units": self.units if all_units else self.unit_set.names[:SAMPLE_SIZE],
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

    @classmethod
    def only(cls, codes: Sequence[str] | None) -> "Selection":
        return cls(frozenset(codes), site_checks=False) if codes else cls()


@dataclass(frozen=True)
class Decisions:
    """What people have settled in the store, and detection must respect."""

    ratified: frozenset[str] = frozenset()
    labels: Mapping[str, str] = field(default_factory=dict)
    unreadable: str | None = None  # why a store that exists could not be read


@dataclass(frozen=True)
class Extent:
    """How far a run got. Only what it checked in full may be resolved."""

    scopes: frozenset[str]  # every scope that it tried
    checked: frozenset[str]  # coalesce keys
    swept: frozenset[str]  # key prefixes under which every key was checked
    site_checks: bool
    defined: tuple[RegistryOutline, ...] | None  # all registries, selected or not; None if the list is unreadable

    provisos: Mapping[str, Proviso] = field(default_factory=dict)

    def covers(self, coalesce_key: str, evidence: Mapping[str, Any] | None = None) -> bool:
        """Whether the run checked all that an earlier finding with this key and evidence was about."""
        if evidence and coalesce_key in self.provisos:
            return self.provisos[coalesce_key](evidence)
        return coalesce_key in self.checked or coalesce_key.startswith(tuple(self.swept))


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    registries: list[RegistryResult]
    extent: Extent = field(repr=False)
    not_rechecked: Sequence[str] = ()  # after a scan: the open issues that it could neither confirm nor resolve

    @property
    def complete(self) -> bool:
        """Whether every source could be read."""
        if not self.findings:  # with --only, what spoiled a check may lie outside the selection
            return all(registry.fully_checked for registry in self.registries)
        return all(finding.condition != "unverifiable" for finding in self.findings)

    @property
    def exit_code(self) -> int:
        return int(bool(self.findings)) if self.complete else 3

    def to_json(self, *, all_units: bool = False) -> dict[str, Any]:
        return {
            "findings": [finding.to_json(all_units=all_units) for finding in self.findings],
            "registries": [registry.to_json() for registry in self.registries],
            "not_rechecked": list(self.not_rechecked),
        }
