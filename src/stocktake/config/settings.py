"""The whole configuration."""

import os
from datetime import timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from stocktake.conditions import Severity
from stocktake.config.delivery import CleanupSettings, HeartbeatSettings, NotifySettings, WebhookSettings
from stocktake.config.links import Hosts
from stocktake.config.registry import RegistrySettings
from stocktake.config.section import Section
from stocktake.config.urls import Urls
from stocktake.config.values import (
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
)

# A catalog row or a birth record may write this before the name of a table.
TABLE_PREFIX = "Directus:"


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


class OutboxColumns(Section):
    """The columns of an adopted outbox that hold an event's type and its reference."""

    event_type: Name = "event_type"
    ref_table: Name | None = None
    ref_id: Name | None = None


class StoreSettings(Section):
    schema_name: Annotated[Name, _is_its_own] = "stocktake"
    issues: Name | None = None
    outbox: Name | None = None
    event_types: Name | None = None
    severities: dict[Severity, Name] = {}
    outbox_columns: OutboxColumns = OutboxColumns()
    issue_values: dict[Name, Sql] = {}
    outbox_values: dict[Name, Sql] = {}
    event_type_values: dict[Name, Sql] = {}

    def validate(self) -> None:
        needs = {
            "issue_values": "issues",
            "outbox_values": "outbox",
            "event_type_values": "event_types",
            "event_types": "outbox",
        }
        for option, table in needs.items():
            if getattr(self, option) and not getattr(self, table):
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


class Config(Section):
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
        if self.verify.given and not (has_files or any(registry.mirror for registry in registries)):
            raise ValueError("`[verify]` has no effect, because no registry has `files` or a `mirror`")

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
