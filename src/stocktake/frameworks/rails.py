"""Rails Active Storage and Action Text."""

import re
from collections.abc import Sequence

from psycopg.sql import SQL, Composable, Literal

from stocktake.core.config.files import FilesSettings
from stocktake.core.config.registry import RelationSettings
from stocktake.db.queries import Queries
from stocktake.db.tables import Table
from stocktake.frameworks.base import (
    Dependents,
    Framework,
    FrameworkProposal,
    GivenRoot,
    Locations,
    Rules,
    look_for_files,
)

QUERIES = Queries(__file__)
_ATTACHMENTS = "active_storage_attachments"
_VARIANTS = "active_storage_variant_records"
_POLYMORPHIC = (_ATTACHMENTS, "action_text_rich_texts")
_DISK_LAYOUT = "{key[0:2]}/{key[2:4]}/{key}"
_OWN_NAME = re.compile(r"(\w\w/\w\w/)?(\w{24,28}$|variants/)")


class Rails(Framework):
    name = "rails"
    title = "Rails"
    signature = ("active_storage_blobs", _ATTACHMENTS)

    def rules(self) -> Rules:
        """An attachment names its owner by a Ruby class, so no foreign key guards it."""
        rules = Rules()
        for name, table in self.tables.items():
            if self.may_have_rules(table):
                with self.reader.snapshot(table) as snapshot:
                    classes = sorted({each for (each,) in snapshot.read(QUERIES["classes"].format(table=table.source))})
                if tables := {each: found.qualified for each in classes if (found := self._table_of(each))}:
                    relation = RelationSettings(column="record_id", table_from="record_type", tables=tables)
                    rules.tables[name].relations.append(relation)
        return rules

    def _table_of(self, ruby_class: str) -> Table | None:
        """The table that Rails's conventions give a class, if there is one."""
        words = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|::", "_", ruby_class).lower()
        plurals = (f"{words}s", f"{words}es", re.sub("y$", "ies", words), re.sub("person$", "people", words), words)
        return next((self.tables[name] for name in plurals if name in self.tables), None)

    def may_have_rules(self, table: Table) -> bool:
        is_wanted = table.name in _POLYMORPHIC and not self.settings.ignores(table.name)
        return is_wanted and table.columns.keys() >= {"record_type", "record_id"}

    def amend(self, table: Table, rule: FilesSettings) -> FilesSettings:
        """Rails commits a blob and its attachment, and only then uploads the file."""
        if table != self.main_table or rule.changed or "created_at" not in table.columns:
            return rule
        return rule.replace(changed="created_at")

    def is_own_table(self, table: Table) -> bool:
        return table.name.startswith("active_storage_")

    def dependents(self, table: Table) -> list[Dependents]:
        """A blob's variants, and the attachment by which a PDF or a video has its preview."""
        if table != self.main_table:
            return []
        previews, variants = Dependents(self.require(_ATTACHMENTS), "record_id"), self.find(_VARIANTS)
        return [previews, Dependents(variants, "blob_id")] if variants else [previews]

    def locations(self) -> Locations | None:
        has_services = "service_name" in self.main_table.columns  # since Rails 6.1
        return Locations(self.main_table, "service_name", "service", self._is_attached) if has_services else None

    @property
    def _is_attached(self) -> Composable:
        return SQL("id IN (SELECT blob_id FROM {})").format(self.require(_ATTACHMENTS).sql)

    def propose(self, proposal: FrameworkProposal, roots: Sequence[GivenRoot], *, has_catalog: bool) -> None:
        blobs = self.main_table
        proposal.section.why = "Every run checks that each attachment's owner exists, and that each service is watched."
        proposal.own_tables |= {table.oid for table in self.tables.values() if self.is_own_table(table)}
        service = "service_name" if "service_name" in blobs.columns else None
        found = look_for_files(self.reader, blobs, "key", roots, group_by=service, path_of=_blob_path)
        placed = {each: [name for name in sorted(found.rows) if found.root_of(name) == each.root] for each in roots}
        placed = {each: names for each, names in placed.items() if names}
        if roots and not found.rows:
            placed = {roots[0]: [""]}  # a new site has no file to go by
        table = self.spelling(blobs.name)
        for number, (each, services) in enumerate(placed.items()):
            self._propose_files(proposal, f"{table}.{services[0]}" if number else table, each.root, services)
            explained = (path for name in services for path in found.paths_in(each.root, name))
            proposal.explained[each.root].update(explained, filter(_OWN_NAME.match, each.paths))
        if others := sorted(name or "its service" for name in found.rows if not found.root_of(name)):
            proposal.attention.append(
                f"Nothing checks the blobs of these Active Storage services: {', '.join(others)}. "
                "Run `init --force` with one more --files for each: its folder or s3:// address."
            )

    def _propose_files(self, proposal: FrameworkProposal, code: str, root: str, services: Sequence[str]) -> None:
        table, columns = self.spelling(self.main_table.name), self.main_table.columns
        named = [Literal(name) for name in services if name]
        why = "A direct upload has its blob long before its file, and is attached only once the file is there."
        head = proposal.add("registry", code).set("table", None if code == table else table)
        if named:
            head.set("where", SQL("service_name IN ({})").format(SQL(", ").join(named)).as_string())
        rule = proposal.add("registry", code, "files").set("root", root)
        rule.set("where", self._is_attached.as_string(), why)
        if "://" in root:
            rule.set("column", "key").set("ignore", ["/variants/"], "variants that Rails does not track have no row")
        else:
            rule.set("template", _DISK_LAYOUT, "the Disk service's layout")
            rule.set("ignore", ["/va/ri/variants/", ".keep"], "variants that Rails does not track have no row")
        rule.set("size", "byte_size").set("checksum", "checksum" if "checksum" in columns else None)
        proposal.registered.add(self.main_table.oid)
        proposal.found.append(f"Rails Active Storage, with its files in {root}")


def _blob_path(key: str, root: str) -> str:
    return key if "://" in root else re.sub("/+", "/", f"{key[:2]}/{key[2:4]}/{key}")
