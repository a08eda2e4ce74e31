"""The whole configuration."""

import os
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Annotated, NamedTuple, Self
from urllib.parse import urlsplit

from stocktake.core.conditions import CONDITIONS, SEVERITIES, Severity
from stocktake.core.config.delivery import CleanupSettings, HeartbeatSettings, NotifySettings, WebhookSettings
from stocktake.core.config.registry import Hosts, RegistrySettings
from stocktake.core.config.section import Before, Section
from stocktake.core.config.urls import Urls
from stocktake.core.config.values import (
    Duration,
    Flag,
    Interval,
    Name,
    Names,
    Number,
    Size,
    Sql,
    Timeout,
    WholeNumber,
    above_zero,
    between,
    listed,
)
from stocktake.core.model import Finding
from stocktake.core.text import suggestion

# A catalog row or a birth record may write this before the name of a table.
TABLE_PREFIX = "Directus:"
# For each table that `[store]` may adopt, the option that gives SQL for its further columns.
VALUES_OPTIONS = {"issues": "issue_values", "outbox": "outbox_values", "event_types": "event_type_values"}


class ScanSettings(Section):
    every: Interval = timedelta(minutes=10)
    escalate_after: Duration = timedelta(hours=24)
    stale_after: Interval | None = None
    grace: Duration = timedelta(hours=1)
    settle: Duration = timedelta(seconds=5)
    lock_timeout: Timeout = timedelta(seconds=2)
    statement_timeout: Timeout = timedelta(minutes=5)
    replica_wait: Duration = timedelta(seconds=5)
    connections: Annotated[WholeNumber, between(1, 32)] = 2
    duty: Annotated[Number, above_zero, between(0, 1)] = 0.02

    def validate(self) -> None:
        if "duty" in self.given and "every" in self.given:
            raise ValueError("`duty` paces only scans that have no `every`, so it would have no effect")

    def staleness(self, every: timedelta) -> timedelta:
        return self.stale_after or 3 * every


def _is_its_own(name: str) -> str:
    if name in ("public", "information_schema") or name.startswith("pg_"):
        raise ValueError(f"the store needs a schema of its own, not '{name}'")
    if len(name.encode()) > 63:
        raise ValueError("PostgreSQL takes names of at most 63 bytes")
    return name


def _are_our_severities(words: dict[str, str]) -> dict[str, str]:
    for severity in words:
        if severity not in SEVERITIES:
            raise ValueError(f"'{severity}' is none of Stocktake's severities, which are {', '.join(SEVERITIES)}")
    return words


class OutboxColumns(Section):
    """The columns of an adopted outbox that hold an event's type and its reference."""

    event_type: Name = "event_type"
    ref_table: Name | None = None
    ref_id: Name | None = None

    def validate(self) -> None:
        if (self.ref_table is None) != (self.ref_id is None):
            raise ValueError("`ref_table` and `ref_id` go together")
        if self.ref_table and len({self.event_type, self.ref_table, self.ref_id}) < 3:
            raise ValueError("`event_type`, `ref_table` and `ref_id` each need a column of their own")


class StoreSettings(Section):
    schema_name: Annotated[Name, _is_its_own] = "stocktake"
    issues: Name | None = None
    outbox: Name | None = None
    event_types: Name | None = None
    severities: Annotated[dict[Name, Name], _are_our_severities] = {}
    outbox_columns: OutboxColumns = OutboxColumns()
    issue_values: dict[Name, Sql] = {}
    outbox_values: dict[Name, Sql] = {}
    event_type_values: dict[Name, Sql] = {}

    def validate(self) -> None:
        needs = {
            "issue_values": "issues",
            "severities": "issues",
            "outbox_values": "outbox",
            "outbox_columns": "outbox",
            "event_type_values": "event_types",
            "event_types": "outbox",
        }
        for option, table in needs.items():
            if self.given.get(option) and not getattr(self, table):
                raise ValueError(f"`{option}` needs `{table}`, the adopted table that it belongs to")


class CatalogSettings(Section):
    table: Name
    where: Sql | None = None
    values: dict[Name, Sql] = {}


class FrameworkSettings(Section):
    schema_name: Name = "public"
    ignore: Names = ()

    def ignores(self, table: str) -> bool:
        return any(fnmatchcase(table, glob) for glob in self.ignore)


class DirectusSettings(FrameworkSettings):
    hosts: Hosts = ()


class DjangoSettings(FrameworkSettings):
    thumbnails: Name | None = None


class WagtailSettings(FrameworkSettings):
    root: Name | None = None


class BirthsSettings(Section):
    table: Name
    code: Name
    collection: Name | None = None
    column: Name | None = None
    synthetic: Name | None = None
    alive: Sql | None = None
    values: dict[Name, Sql] = {}

    def validate(self) -> None:
        if self.alive and not self.collection:
            raise ValueError("`alive` needs `collection`, the column that says which table a record's row is in")


class CoverageSettings(Section):
    schemas: Names = ("public",)
    ignore: Names = ()
    count_others: Flag = False
    needs_catalog_row: Flag = False

    def includes(self, schema: str) -> bool:
        # A name is tried as it stands too, since it may hold a bracket.
        return any(schema == glob or fnmatchcase(schema, glob) for glob in self.schemas)

    def ignores(self, schema: str, table: str) -> bool:
        return any(fnmatchcase(name, glob) for name in (table, f"{schema}.{table}") for glob in self.ignore)

    def validate(self) -> None:
        if not self.schemas and (self.ignore or self.count_others):
            raise ValueError(f"`{'ignore' if self.ignore else 'count_others'}` has no effect while `schemas` is empty")


class MentionsSettings(Section):
    skip: Names = ()
    budget: Size = 200 * 10**6


class VerifySettings(Section):
    budget: Size = 256 * 10**6
    every: Interval = timedelta(days=30)


class LabelsSettings(Section):
    threshold: Annotated[WholeNumber, between(0)] = 50


class HardcodeSettings(Section):
    paths: Names = ()
    schemas: Names = ()


class CheckSettings(Section):
    sql: Sql | None = None
    function: Name | None = None

    def validate(self) -> None:
        if (self.sql is None) == (self.function is None):
            raise ValueError("a check takes either `sql` or `function`")


def _is_an_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or not url.isprintable() or " " in url:
        raise ValueError("must be an http:// or https:// URL")
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise ValueError("is sent in messages and has paths added to it, so it takes no password, query or fragment")
    return url.rstrip("/")


class SiteSettings(Section):
    name: Name | None = None  # without one, messages give the database's name
    url: Annotated[Name, _is_an_address] | None = None


class Severities(NamedTuple):
    """How severe an issue is when it opens, and after `scan.escalate_after` if it rises then."""

    at_first: Severity
    escalates_to: Severity | None


def _is_one_or_a_rising_pair(severities: tuple[Severity, ...]) -> tuple[Severity, ...]:
    if len(severities) not in (1, 2):
        raise ValueError('must be one severity, or a pair such as ["warning", "high"]')
    if SEVERITIES.index(severities[0]) > SEVERITIES.index(severities[-1]):
        raise ValueError("the second severity is what an issue rises to, so it cannot be milder than the first")
    return severities


def _is_a_condition(name: str) -> str:
    if name not in CONDITIONS:
        raise ValueError(f"'{name}' is no condition.{suggestion(name, CONDITIONS)}")
    return name


_ConditionName = Annotated[str, _is_a_condition]
_ChosenSeverities = Annotated[tuple[Severity, ...], Before(listed), _is_one_or_a_rising_pair]


class Config(Section):
    site: SiteSettings = SiteSettings()
    severity: dict[_ConditionName, _ChosenSeverities] = {}
    scan: ScanSettings = ScanSettings()
    store: StoreSettings = StoreSettings()
    catalog: CatalogSettings | None = None
    directus: DirectusSettings | None = None
    django: DjangoSettings | None = None
    wagtail: WagtailSettings | None = None
    rails: FrameworkSettings | None = None
    births: BirthsSettings | None = None
    coverage: CoverageSettings | None = None
    mentions: MentionsSettings = MentionsSettings()
    verify: VerifySettings = VerifySettings()
    labels: LabelsSettings | None = None
    hardcode: HardcodeSettings | None = None
    check: dict[Name, CheckSettings] = {}
    cleanup: CleanupSettings = CleanupSettings()
    notify: dict[Name, NotifySettings] = {}
    webhook: dict[Name, WebhookSettings] = {}
    heartbeat: HeartbeatSettings | None = None
    registry: dict[Name, RegistrySettings] = {}

    def validate(self) -> None:
        registries = self.registry.values()
        has_files = self.frameworks or any(registry.files or registry.links for registry in registries)
        if self.mentions.given and not has_files:
            raise ValueError("`[mentions]` has no effect, because no registry has `files` or `links`")
        if self.coverage and self.coverage.needs_catalog_row and not self.catalog:
            raise ValueError("`coverage.needs_catalog_row` has no effect without a [catalog]")
        if self.verify.given and not (has_files or any(registry.mirror for registry in registries)):
            raise ValueError("`[verify]` has no effect, because no registry has `files` or a `mirror`")

    def severities_of(self, finding: Finding) -> Severities:
        """The one place that decides how severe a finding is."""
        # A phantom that names no units is a stored count above the rows. One that does is a list of missing files.
        is_loss = finding.condition == "corrupt_file" or (finding.condition == "phantom" and finding.unit_set.names)
        if chosen := self.severity.get(finding.condition):
            first, last = chosen[0], chosen[-1]
            return Severities(first, None if last == first else last)
        if is_loss:
            return Severities("critical", None)
        return Severities(finding.kind.severity, finding.kind.escalates_to)

    def located(self, folder: Path, urls: Urls) -> Self:
        """A copy that knows the two things a file cannot say about itself."""
        return self.replace(folder=folder, urls=urls)

    @cached_property
    def folder(self) -> Path:
        return Path.cwd()

    @cached_property
    def urls(self) -> Urls:
        return Urls.from_environment()

    def path(self, written: str) -> Path:
        """A path from the configuration, made absolute."""
        return self.folder / os.path.expanduser(written)

    @property
    def frameworks(self) -> dict[str, FrameworkSettings]:
        """The sections of frameworks that the file has, by name."""
        return {name: section for name, section in self._values().items() if isinstance(section, FrameworkSettings)}

    @property
    def has_site_checks(self) -> bool:
        """Whether anything is checked that belongs to no registry."""
        hardcode = self.hardcode and (self.hardcode.paths or self.hardcode.schemas)
        coverage = self.coverage and self.coverage.schemas
        return bool(coverage or hardcode or self.check or self.store.issues or self.frameworks)

    @property
    def checks_something(self) -> bool:
        return bool(self.registry or self.catalog or self.has_site_checks)
