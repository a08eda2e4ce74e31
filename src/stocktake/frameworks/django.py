"""Django's generic relations, and the thumbnails of sorl-thumbnail and easy-thumbnails."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from stocktake.core.config.files import FilesSettings
from stocktake.core.config.registry import RelationSettings
from stocktake.core.errors import ConfigError
from stocktake.db.inventory import foreign_keys
from stocktake.db.queries import Queries
from stocktake.db.tables import Table
from stocktake.frameworks.base import (
    Dependents,
    Framework,
    FrameworkProposal,
    GivenRoot,
    Rules,
    SkippedMentions,
    look_for_files,
)

QUERIES = Queries(__file__)
CONTENT_TYPES = "django_content_type"
_EASY_THUMBNAILS, _SORL_RECORDS = "easy_thumbnails_thumbnail", "thumbnail_kvstore"
_OWN_TABLE = re.compile(r"django_(admin_log|content_type|migrations|session)$|easy_thumbnails_|thumbnail_kvstore$")
_SORL_NAME = "[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{32}[.@]"
_SORL_FILES = "**/cache/??/??/*"

# Tables that outlive what they are about, by design. A model's table is named after its application and its class.
_HISTORY = re.compile(
    r"^(auditlog|easyaudit|reversion|actstream|notifications|pghistory|wagtail_localize)_"
    r"|^wagtail(core|admin|search|forms)_|_historical"
    r"|((?<!b)(?<!cata)(?<!dia)log(entry|item|record)?|history|revision|objectchange|audit(entry|event|trail)?)s?$"
)


def is_history(table: Table) -> bool:
    is_page = table.key == ("page_ptr_id",)  # such as a Wagtail page that shows a changelog
    return bool(_HISTORY.search(table.name)) and not is_page


def model_tables(framework: Framework) -> dict[str, Table]:
    """The table of each content type, by its id. A model that has a `db_table` of its own cannot be found."""
    content_types = framework.require(CONTENT_TYPES)
    with framework.reader.snapshot(content_types) as snapshot:
        names = snapshot.rows(QUERIES["content_types"].format(table=content_types.sql))
    return {number: table for number, name in names if (table := framework.tables.get(name)) and len(table.key) == 1}


class Django(Framework):
    name = "django"
    title = "Django"
    signature = (CONTENT_TYPES,)

    def rules(self) -> Rules:
        rules = Rules()
        if self._generic_keys and (models := model_tables(self)):
            tables = {number: table.qualified for number, table in models.items()}
            for name, pairs in self._generic_keys.items():
                rules.tables[name].relations += (
                    RelationSettings(column=column, table_from=kind, tables=tables) for kind, column in pairs
                )
        if root := self._thumbnails_root:
            if _EASY_THUMBNAILS not in self.tables:
                raise ConfigError(
                    f"django.thumbnails is for easy-thumbnails, and there is no table {_EASY_THUMBNAILS}."
                )
            # easy-thumbnails makes a missing thumbnail again when it is next asked for, so none is ever missing.
            rules.tables[_EASY_THUMBNAILS].files.append(FilesSettings(root=root, owns=("{name}",)))
        return rules

    @property
    def _thumbnails_root(self) -> str | None:
        return self.config.django.thumbnails if self.config.django else None

    @cached_property
    def _generic_keys(self) -> dict[str, list[tuple[str, str]]]:
        """For each table, the columns of its generic foreign keys: the content type and the object's id."""
        with self.reader.snapshot() as snapshot:
            keys = [key for key in foreign_keys(snapshot) if key.target_oid == self.main_table.oid]
        kinds = {(key.table_oid, key.columns[0]) for key in keys}
        found = defaultdict(list)
        for name, table in self.tables.items():
            if is_history(table) or self.settings.ignores(name):
                continue
            for kind in table.columns:
                is_content_type = (table.oid, kind) in kinds or kind.endswith("content_type_id")
                if is_content_type and (column := _object_column(table, kind)):
                    found[name].append((kind, column))
        return found

    def may_have_rules(self, table: Table) -> bool:
        return any(name.endswith(("content_type_id", "_ct_id", "_type_id")) for name in table.columns) or (
            table.name == _EASY_THUMBNAILS
        )

    def amend(self, table: Table, rule: FilesSettings) -> FilesSettings:
        """sorl-thumbnail may keep its records in Redis, so its files are known by their names."""
        if _SORL_RECORDS not in self.tables:
            return rule
        return rule.replace(ignore=(_SORL_FILES, *rule.ignore))

    def skipped_mentions(self) -> list[SkippedMentions]:
        sorl_sources = f"value !~ '{_SORL_NAME}'"
        skipped = [
            SkippedMentions(self.qualified("django_admin_log"), "Django's admin log"),
            SkippedMentions(self.qualified("easy_thumbnails_source"), "easy-thumbnails' records of source images"),
            SkippedMentions(
                self.qualified(_SORL_RECORDS), "sorl-thumbnail's records of source images", where=sorl_sources
            ),
        ]
        if self._thumbnails_root:  # a thumbnail's name starts with its source's, and a rule keeps the thumbnail itself
            skipped.append(SkippedMentions(self.qualified(_EASY_THUMBNAILS), "easy-thumbnails' names of thumbnails"))
        return skipped

    def is_own_table(self, table: Table) -> bool:
        return bool(_OWN_TABLE.match(table.name))

    def dependents(self, table: Table) -> list[Dependents]:
        tags = self.find("taggit_taggeditem")
        return [Dependents(tags, "object_id")] if tags else []

    def propose(self, proposal: FrameworkProposal, roots: Sequence[GivenRoot], *, has_catalog: bool) -> None:
        proposal.section.why = "Every run checks the generic relations, through Django's content types."
        proposal.own_tables |= {table.oid for table in self.tables.values() if self.is_own_table(table)}
        proposal.found.append("Django, whose generic relations are read on every run")
        if thumbnails := self.tables.get(_EASY_THUMBNAILS):
            found = look_for_files(self.reader, thumbnails, "name", roots)
            if root := found.root_of():
                proposal.section.set("thumbnails", root, "where easy-thumbnails writes")
                proposal.explained[root] |= found.paths_in(root)
                proposal.registered.add(thumbnails.oid)
        if _SORL_RECORDS in self.tables:
            for each in roots:
                if cached := {path for path in each.paths if re.search(f"(^|/)cache/{_SORL_NAME}", path)}:
                    proposal.explained[each.root] |= cached


def _object_column(table: Table, kind: str) -> str | None:
    """The column that holds the id, for the usual pairs of names: `target_content_type_id` and `target_object_id`."""
    if named := re.fullmatch(r"(.*?)(content_type|contenttype|object_type|type|ct)_id", kind):
        prefix = named[1]
        names = [f"{prefix}object_id", f"{prefix}object_pk"]
        if prefix:
            names.append(f"{prefix}id")
        return next((name for name in names if name in table.columns and table.columns[name].category != "A"), None)
    return None
