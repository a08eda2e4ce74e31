"""The whole configuration."""

import os
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from stocktake.config.delivery import CleanupSettings, HeartbeatSettings, NotifySettings, WebhookSettings
from stocktake.config.links import Hosts
from stocktake.config.registry import RegistrySettings
from stocktake.config.urls import Urls
from stocktake.config.values import Duration, Interval, Name, Names, Section, Size, Sql, Timeout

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
    connections: int = Field(2, ge=1, le=32)
    duty: float = Field(0.02, gt=0, le=1)

    @model_validator(mode="after")
    def _duty_has_an_effect(self) -> Self:
        if {"duty", "every"} <= self.model_fields_set:
            raise ValueError("`duty` paces only scans that have no `every`, so it would have no effect")
        return self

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


class FrameworkSettings(Section):
    schema_name: Name = Field("public", alias="schema")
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


class CoverageSettings(Section):
    schemas: Names = ("public",)
    ignore: Names = ()
    count_others: bool = False

    def includes(self, schema: str) -> bool:
        # A name is tried as it stands too, since it may hold a bracket.
        return any(schema == glob or fnmatchcase(schema, glob) for glob in self.schemas)

    def ignores(self, schema: str, table: str) -> bool:
        return any(fnmatchcase(name, glob) for name in (table, f"{schema}.{table}") for glob in self.ignore)

    @model_validator(mode="after")
    def _options_have_schemas(self) -> Self:
        if not self.schemas and (self.ignore or self.count_others):
            raise ValueError(f"`{'ignore' if self.ignore else 'count_others'}` has no effect while `schemas` is empty")
        return self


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
    django: DjangoSettings | None = None
    wagtail: WagtailSettings | None = None
    rails: FrameworkSettings | None = None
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

    @model_validator(mode="after")
    def _sections_have_an_effect(self) -> Self:
        registries = self.registry.values()
        has_files = self.frameworks or any(registry.files or registry.links for registry in registries)
        if self.mentions.model_fields_set and not has_files:
            raise ValueError("`[mentions]` has no effect, because no registry has `files` or `links`")
        if self.verify.model_fields_set and not (has_files or any(registry.mirror for registry in registries)):
            raise ValueError("`[verify]` has no effect, because no registry has `files` or a `mirror`")
        return self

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
    def frameworks(self) -> dict[str, FrameworkSettings]:
        """The sections of frameworks that the file has, by name."""
        return {name: section for name, section in self if isinstance(section, FrameworkSettings)}

    @property
    def has_site_checks(self) -> bool:
        """Whether anything is checked that belongs to no registry."""
        hardcode = self.hardcode and (self.hardcode.paths or self.hardcode.schemas)
        coverage = self.coverage and self.coverage.schemas
        return bool(coverage or hardcode or self.check or self.store.issues or self.frameworks)

    @property
    def checks_something(self) -> bool:
        return bool(self.registry or self.catalog or self.has_site_checks)
