"""Directus: its collections, relations and storage locations, and the `/assets/UUID` links in its content."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from psycopg.sql import SQL, Composable, Identifier

from stocktake.core.config.files import FilesSettings
from stocktake.core.config.registry import RelationSettings
from stocktake.core.errors import Unreadable
from stocktake.db.inventory import ForeignKey, foreign_keys
from stocktake.db.queries import Queries
from stocktake.db.tables import Table
from stocktake.frameworks.base import (
    EmbeddedLink,
    Embeds,
    Framework,
    FrameworkProposal,
    GivenRoot,
    Locations,
    Rules,
    SkippedMentions,
    look_for_files,
)

QUERIES = Queries(__file__)
_ASSET = re.compile(r"assets/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?![\w-])(?:\.\w+)?", re.IGNORECASE)
_URL_SO_FAR = re.compile(r"[^\s\"'<>()\[\]=,;`\\]*")  # matched against reversed text
_HOST = re.compile(r"//([^/]*@)?([^/]*)")
_LONGEST_START = 300
_CONTENT_TYPES = ("text", "varchar", "json", "jsonb")
SYSTEM_PREFIX = "directus_"
_THUMBNAIL = r"^(?P<stem>.+)__[0-9a-f]{40}\.[^.]+$"
_OWN_NAME = re.compile(r"(temp_)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|extensions/|directus-health-file$")
_NO_UPLOADS = ("directus-health-file", "/extensions/")
_NOT_ARRIVING = SQL(
    "(filename_disk IS NOT NULL OR {created} NOT BETWEEN now() - interval '15 minutes' AND now() + interval '1 minute')"
)
_REPLACEMENTS = ("temp_{id}*", "temp_{filename_disk}")  # Directus has used both names


@dataclass
class AssetLinks(Embeds):
    directus: Framework
    columns: Sequence[str]
    markers: Sequence[str] = ("assets",)

    @classmethod
    def of(cls, directus: Framework, table: Table) -> "AssetLinks | None":
        columns = [name for name, column in table.columns.items() if column.base_type in _CONTENT_TYPES]
        return cls(directus, columns) if columns else None

    def references(self, column: str, text: str) -> Iterator[EmbeddedLink]:
        settings, text = self.directus.config.directus, text.replace("\\/", "/")
        target = (f"{self.directus.spelling('directus_files')}.id",)
        for found in _ASSET.finditer(text):
            before = text[max(found.start() - _LONGEST_START, 0) : found.start()]
            start = _URL_SO_FAR.findall(before[::-1])[0][::-1]
            if start.endswith("/"):
                host = named[2].lower() if (named := _HOST.search(start)) else ""
                is_ours = settings is not None and host in settings.hosts
                shown = _HOST.sub(r"//\2", start) + found[0]  # without a user and a password
                yield EmbeddedLink(shown, target, found[1].lower(), "" if is_ours else host)

    def once_existed(self, values: Collection[str]) -> set[str]:
        activity = self.directus.find("directus_activity")
        if activity is None or not all(activity.columns[name].readable for name in ("collection", "item")):
            return set()
        with self.directus.reader.snapshot(activity) as snapshot:
            query = QUERIES["logged"].format(activity=activity.source)
            return {item for (item,) in snapshot.read(query, list(values))}


def own_hosts(directus: Framework, tables: Sequence[Table]) -> list[str]:
    """The hosts most of whose links, in a sample of the content, lead to a file of this site."""
    by_host: dict[str, set[str]] = {}
    for table in tables:
        if links := AssetLinks.of(directus, table):
            for text in _sample(directus, table, links.columns):
                for reference in links.references("", text):
                    by_host.setdefault(reference.host, set()).add(reference.value)
    files, hosts = directus.require("directus_files"), []
    with suppress(Unreadable), directus.reader.snapshot(files) as snapshot:
        for host, values in sorted(by_host.items()):
            if host and 2 * snapshot.value(QUERIES["present"].format(files=files.sql), list(values)) > len(values):
                hosts.append(host)
    return hosts


def _sample(directus: Framework, table: Table, columns: Sequence[str]) -> list[str]:
    """Nothing where the table cannot be read, since every run works the hosts out again."""
    texts = []
    with suppress(Unreadable), directus.reader.snapshot(table) as snapshot:
        source = snapshot.sample_source(table)
        for name in columns:
            query = QUERIES["some_content"].format(table=source, column=table.columns[name].sql)
            texts += [text for (text,) in snapshot.stream(query)]
    return texts


class _DeclaredRelation(NamedTuple):
    collection: str
    field: str
    target: str | None = None
    table_from: str | None = None
    item_field: str | None = None  # in a junction, where `field` holds the parent that lists the items


class _ToCollection(RelationSettings):
    """Directus names the target, so an absent table is a dropped one, and the rows that point to it dangle."""

    absent_table_dangles = True


# Directus keeps these in its code, not in `directus_relations`. Each is checked where no foreign key enforces it.
_SYSTEM_RELATIONS = (
    _DeclaredRelation("directus_users", "avatar", "directus_files"),
    _DeclaredRelation("directus_users", "role", "directus_roles"),
    _DeclaredRelation("directus_files", "folder", "directus_folders"),
    _DeclaredRelation("directus_folders", "parent", "directus_folders"),
    _DeclaredRelation("directus_settings", "project_logo", "directus_files"),
    _DeclaredRelation("directus_settings", "public_foreground", "directus_files"),
    _DeclaredRelation("directus_settings", "public_background", "directus_files"),
    _DeclaredRelation("directus_settings", "public_favicon", "directus_files"),
    _DeclaredRelation("directus_settings", "storage_default_folder", "directus_folders"),
)


class Directus(Framework):
    name = "directus"
    title = "Directus"
    signature = ("directus_collections", "directus_fields", "directus_relations", "directus_files")

    @property
    def files(self) -> Table:
        return self.require("directus_files")

    def rules(self) -> Rules:
        model = {name: self.require(SYSTEM_PREFIX + name) for name in ("collections", "fields", "relations")}
        names = {name: table.sql for name, table in model.items()}
        with self.reader.snapshot(*model.values(), frozen=True) as snapshot:
            listed = snapshot.rows(QUERIES["collections"].format(**names))
            declared = [_DeclaredRelation(*row) for row in snapshot.stream(QUERIES["relations"].format(**names))]
            fields = snapshot.rows(QUERIES["stored_fields"].format(**names))
            keys = foreign_keys(snapshot)
            present = {oid for (oid,) in snapshot.stream(QUERIES["tables"], self.schema)}
        known = {table.oid for table in self.inventory.tables if table.schema == self.schema}
        rules = Rules(fits_inventory=known == present)
        for name, has_fields in listed:
            table = self.tables.get(name) or self.find(name)
            if not name.startswith(SYSTEM_PREFIX) and (has_fields or table):
                rules.tables[name].is_listed = True
                rules.tables[name].embeds = AssetLinks.of(self, table) if table else None
        for name, field in fields:
            if name in rules.tables and (table := self.find(name)) and field not in table.columns:
                rules.tables[name].left_out.append(f"Directus has a field '{field}' here, whose column is gone.")
        implied = self._implied(keys, rules)
        self._add_relations(rules, [*declared, *implied, *self._system_relations(rules)], keys)
        return rules

    def _implied(self, keys: Sequence[ForeignKey], rules: Rules) -> list[_DeclaredRelation]:
        """Directus takes a foreign key for a relation even where it has no row about it."""
        names = {table.oid: name for name, table in self.tables.items() if name in rules.tables}
        loose = (key for key in keys if len(key.columns) == 1 and not key.enforced and key.table_oid in names)
        return [_DeclaredRelation(names[key.table_oid], key.columns[0]) for key in loose]

    def _system_relations(self, rules: Rules) -> list[_DeclaredRelation]:
        """A role may well be kept out of the users' table, and that must not make the whole site unverifiable."""
        usable = []
        for relation in _SYSTEM_RELATIONS:
            table, target = self.find(relation.collection), self.find(relation.target or "")
            if table and target and relation.field in table.columns:
                needed = [table.columns[relation.field], *(t.columns[name] for t in (table, target) for name in t.key)]
                if all(column.readable for column in needed):
                    usable.append(relation)
                elif relation.field == "avatar":  # today's Directus has a foreign key for each of the others
                    rules.tables["directus_files"].left_out.append("This role may not read the users' avatars.")
        return usable

    def _add_relations(self, rules: Rules, relations: Sequence[_DeclaredRelation], keys: Sequence[ForeignKey]) -> None:
        single = (key for key in sorted(keys, key=lambda key: key.enforced) if len(key.columns) == 1)
        constraints = {(key.table_oid, key.columns[0]): key for key in single}
        described = {}
        for relation in relations:
            table = self.find(relation.collection)
            # Without its column, a relation is a leftover: no value is there to dangle.
            if table and relation.field in table.columns and table.columns[relation.field].category != "A":
                key = constraints.get((table.oid, relation.field))
                if settings := self._settings(relation, table, key):
                    described[relation.collection, relation.field] = settings, bool(key and key.enforced)
        for (collection, _), (settings, is_enforced) in described.items():
            if not is_enforced:
                rules.tables[collection].relations.append(settings)
        for parent in relations:
            # Deleting an item sets it to NULL in the junction, and the parent goes on listing an empty entry.
            item = described.get((parent.collection, parent.item_field or ""))
            if item and (parent.collection, parent.field) in described:
                where = SQL("{} IS NOT NULL").format(Identifier(parent.field)).as_string()
                rules.tables[parent.collection].relations.append(item[0].replace(required=True, where=where))

    def _settings(self, relation: _DeclaredRelation, table: Table, key: ForeignKey | None) -> RelationSettings | None:
        if key:
            target = next((each for each in self.inventory.tables if each.oid == key.target_oid), None)
            to = target and f"{self.inventory.spelling(target)}.{key.target_columns[0]}"
            return RelationSettings(column=relation.field, to=to) if to else None
        if relation.target:
            found = self.find(relation.target)
            columns = (found.key or list(found.columns)) if found else ()
            to = f"{self.spelling(relation.target)}.{columns[0] if columns else 'id'}"
            return _ToCollection(column=relation.field, to=to)
        if relation.table_from in table.columns:
            return RelationSettings(column=relation.field, table_from=relation.table_from)
        return None

    def may_have_rules(self, table: Table) -> bool:
        return not table.name.startswith(SYSTEM_PREFIX)

    def amend(self, table: Table, rule: FilesSettings) -> FilesSettings:
        """A replacement is written as `temp_NAME`. Then the row is touched, and the file is moved into place."""
        if table != self.files or rule.column != "filename_disk":
            return rule
        changed = rule.changed or ("modified_on" if "modified_on" in table.columns else None)
        ignore = (*(each for each in _NO_UPLOADS if each not in rule.ignore), *rule.ignore)
        return rule.replace(ignore=ignore, owns=(*rule.owns, *_REPLACEMENTS), changed=changed)

    def skipped_mentions(self) -> list[SkippedMentions]:
        about_files = "collection = 'directus_files'"
        return [
            SkippedMentions(self.qualified(name), f"the rows of {name} about files", where=about_files)
            for name in ("directus_activity", "directus_revisions")
        ]

    def is_own_table(self, table: Table) -> bool:
        return table.name.startswith(SYSTEM_PREFIX)

    def locations(self) -> Locations:
        has_file = SQL("tus_id IS NULL" if "tus_id" in self.files.columns else "true")
        return Locations(self.files, "storage", "storage location", has_file)

    def propose(self, proposal: FrameworkProposal, roots: Sequence[GivenRoot], *, has_catalog: bool) -> None:
        proposal.section.why = (
            "Every run reads the collections, their relations and their embedded files from Directus."
        )
        if has_catalog:
            why = "a collection outside the catalog is unregistered, until it is onboarded"
            proposal.section.set("ignore", ["*"], why)
        proposal.own_tables |= {table.oid for table in self.tables.values() if self.is_own_table(table)}
        content = [table for table in self.tables.values() if table.oid not in proposal.own_tables]
        proposal.section.set("hosts", own_hosts(self, content) or None, "its links to /assets/ lead to files here")
        proposal.closed_schemas.add(self.schema)
        proposal.coverage_ignore.append(f"{SYSTEM_PREFIX}*")
        proposal.link_prefixes.append("/assets/")
        proposal.found.append("Directus, whose collections and relations are read on every run")
        self._propose_files(proposal, roots)

    def _propose_files(self, proposal: FrameworkProposal, roots: Sequence[GivenRoot]) -> None:
        found = look_for_files(self.reader, self.files, "filename_disk", roots, group_by="storage")
        placed = {location: each for location in found.rows for each in roots if each.root == found.root_of(location)}
        for each in roots:
            # A new site has no file to go by. Directus's default location is "local".
            location = "s3" if "://" in each.root else "local"
            if each not in placed.values() and not (each.paths and found.is_elsewhere(location)):
                placed.setdefault(location, each)
        table = self.spelling(self.files.name)
        for number, location in enumerate(sorted(placed, key=lambda name: (name != "local", name))):
            root, code = placed[location].root, f"{table}.{location}" if number else table
            why = "Finished uploads. Directus writes the row first, and names the file when the last byte has arrived."
            head = proposal.add("registry", code).set("table", table if number else None)
            head.set("where", self._finished_uploads(location), why)
            rule = proposal.add("registry", code, "files").set("root", root).set("column", "filename_disk")
            rule.set("size", "filesize").set("required", True).set("derived", _THUMBNAIL, "thumbnails")
            named = (path for path in placed[location].paths if _OWN_NAME.match(path) or re.match(_THUMBNAIL, path))
            proposal.explained[root].update(found.paths_in(root, location), named)
            proposal.registered.add(self.files.oid)
            proposal.found.append(f"the uploads of the storage location '{location}', in {root}")
        for location in sorted(found.rows.keys() - placed.keys()):
            proposal.attention.append(
                f"Directus keeps files in the storage location '{location}', which `check` reports as unmonitored. "
                "To check them, run `init --force` with one more --files: that location's folder or s3:// address."
            )

    def _finished_uploads(self, location: str) -> str:
        columns = self.files.columns
        conditions: list[Composable] = [SQL("storage = {}").format(location)]
        if "tus_id" in columns:
            conditions.append(SQL("tus_id IS NULL"))
        if created := next((name for name in ("created_on", "uploaded_on") if name in columns), None):
            conditions.append(_NOT_ARRIVING.format(created=SQL(created)))
        return SQL(" AND ").join(conditions).as_string().strip()
