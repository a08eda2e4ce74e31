"""The whole configuration."""

import os
from datetime import timedelta
from pathlib import Path
from typing import Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from stocktake.config.delivery import CleanupSettings, HeartbeatSettings, NotifySettings, WebhookSettings
from stocktake.config.registry import RegistrySettings
from stocktake.config.urls import Urls
from stocktake.config.values import Duration, Interval, Name, Names, Section, Size, Sql, Timeout


class ScanSettings(Section):
    every: Interval = timedelta(minutes=10)
    escalate_after: Duration = timedelta(hours=24)
    stale_after: Interval | None = None
    grace: Duration = timedelta(hours=1)
    settle: Duration = timedelta(seconds=5)
    lock_timeout: Timeout = timedelta(seconds=2)
    statement_timeout: Timeout = timedelta(minutes=5)
    replica_wait: Duration = timedelta(seconds=5)
    connections: int = Field(2, ge=1, le=32)

    def staleness(self, every: timedelta) -> timedelta:
        return self.stale_after or 3 * every


class StoreSettings(Section):
    schema_name: Name = Field("stocktake", alias="schema")
    issues: Name | None = None
    outbox: Name | None = None
    event_types: Name | None = None
    issue_values: dict[Name, Sql] = Field(default_factory=dict)
    outbox_values: dict[Name, Sql] = Field(default_factory=dict)
    event_type_values: dict[Name, Sql] = Field(default_factory=dict)

    @field_validator("schema_name")
    @classmethod
    def _is_its_own(cls, name: str) -> str:
        if name in ("public", "information_schema") or name.startswith("pg_"):
            raise ValueError(f"the store needs a schema of its own, not '{name}'")
        if len(name.encode()) > 63:
            raise ValueError("PostgreSQL takes names of at most 63 bytes")
        return name

    @model_validator(mode="after")
    def _values_have_their_tables(self) -> Self:
        needs = {
            "issue_values": "issues",
            "outbox_values": "outbox",
            "event_type_values": "event_types",
            "event_types": "outbox",
        }
        for option, table in needs.items():
            if getattr(self, option) and not getattr(self, table):
                raise ValueError(f"`{option}` needs `{table}`, the adopted table that it belongs to")
        return self


class CatalogSettings(Section):
    table: Name
    where: Sql | None = None


class DirectusSettings(Section):
    schema_name: Name = Field("public", alias="schema")
    ignore: Names = ()


class BirthsSettings(Section):
    table: Name
    code: Name
    collection: Name | None = None
    column: Name | None = None


class CoverageSettings(Section):
    schemas: Names = ("public",)
    ignore: Names = ()


class MentionsSettings(Section):
    skip: Names = ()
    budget: Size = 200 * 10**6


class VerifySettings(Section):
    budget: Size = 256 * 10**6
    every: Interval = timedelta(days=30)


class LabelsSettings(Section):
    threshold: int = Field(50, ge=0)


class HardcodeSettings(Section):
    paths: Names = ()
    schemas: Names = ()


class CheckSettings(Section):
    sql: Sql | None = None
    function: Name | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.sql is None) == (self.function is None):
            raise ValueError("a check takes either `sql` or `function`")
        return self


class Config(Section):
    scan: ScanSettings = Field(default_factory=lambda: ScanSettings.model_construct())
    store: StoreSettings = Field(default_factory=lambda: StoreSettings.model_construct())
    catalog: CatalogSettings | None = None
    directus: DirectusSettings | None = None
    births: BirthsSettings | None = None
    coverage: CoverageSettings | None = None
    mentions: MentionsSettings = Field(default_factory=lambda: MentionsSettings.model_construct())
    verify: VerifySettings = Field(default_factory=lambda: VerifySettings.model_construct())
    labels: LabelsSettings | None = None
    hardcode: HardcodeSettings | None = None
    check: dict[Name, CheckSettings] = Field(default_factory=dict)
    cleanup: CleanupSettings = Field(default_factory=lambda: CleanupSettings.model_construct())
    notify: dict[Name, NotifySettings] = Field(default_factory=dict)
    webhook: dict[Name, WebhookSettings] = Field(default_factory=dict)
    heartbeat: HeartbeatSettings | None = None
    registry: dict[Name, RegistrySettings] = Field(default_factory=dict)

    _folder: Path = PrivateAttr(default_factory=Path.cwd)
    _urls: Urls = PrivateAttr(default_factory=Urls.from_environment)

    def located(self, folder: Path, urls: Urls) -> Self:
        """A copy that knows the two things a file cannot say about itself."""
        copy = self.model_copy()
        copy._folder, copy._urls = folder, urls
        return copy

    @property
    def folder(self) -> Path:
        return self._folder

    @property
    def urls(self) -> Urls:
        return self._urls

    def path(self, written: str) -> Path:
        """A path from the configuration, made absolute."""
        return self._folder / os.path.expanduser(written)

    @property
    def has_site_checks(self) -> bool:
        """Whether anything is checked that belongs to no registry."""
        hardcode = self.hardcode and (self.hardcode.paths or self.hardcode.schemas)
        coverage = self.coverage and self.coverage.schemas
        return bool(coverage or hardcode or self.check or self.store.issues or self.directus)

    @property
    def checks_something(self) -> bool:
        return bool(self.registry or self.catalog or self.has_site_checks)
