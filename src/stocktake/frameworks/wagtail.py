"""Wagtail's images, renditions and documents, and the content that embeds them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from stocktake.config.files import FilesSettings
from stocktake.db.foreign_keys import foreign_keys
from stocktake.db.tables import Table
from stocktake.frameworks.base import Dependents, Framework, Rules, SkippedMentions
from stocktake.frameworks.django import CONTENT_TYPES, is_history
from stocktake.frameworks.proposal import FrameworkProposal, GivenRoot, look_for_files
from stocktake.frameworks.wagtail_content import Targets, WagtailContent, indexed_keys, keys_in_revisions, kind_of

_OWN_TABLE = re.compile(r"wagtail(core|admin|search|searchpromotions|forms|embeds|redirects|users|images|docs)_")
_NO_CONTENT = re.compile(r"django_|auth_|taggit_|thumbnail_kvstore$")
_OTHER_FILE_COLUMNS = {
    "wagtailusers_userprofile": "avatar",
    "wagtailcore_uploadedfile": "file",
    "wagtailimages_uploadedimage": "file",  # its earlier name
}
_LOGS = {
    "wagtailcore_pagelogentry": "Wagtail's log of pages",
    "wagtailcore_modellogentry": "Wagtail's log of other objects",
    "wagtailsearch_indexentry": "Wagtail's search index",
}
_MAKE_AGAIN = (
    "Renditions are made again, not restored. Run `manage.py wagtail_update_image_renditions --purge-only`, "
    "and Wagtail makes each one when it is next shown."
)


class Wagtail(Framework):
    name = "wagtail"
    title = "Wagtail"
    signature = ("wagtailcore_site", "wagtailcore_collection", CONTENT_TYPES)

    def rules(self) -> Rules:
        """They follow from the tables' columns. The reference index is read only when content is checked."""
        rules, targets = Rules(), Targets(self)
        root = self.config.wagtail.root if self.config.wagtail else None
        for name, table in self.tables.items():
            if self.settings.ignores(name):
                continue
            if column := _file_column(table):
                if root:
                    rules.tables[name].files.append(_file_rule(table, column, root))
                elif not self._has_own_rule(name):
                    rules.tables[name].left_out.append("Its files are not checked: `wagtail.root` is not set.")
            holds_content = not (_OWN_TABLE.match(name) or _NO_CONTENT.match(name) or is_history(table))
            if holds_content and (content := WagtailContent.of(table, targets)):
                rules.tables[name].embeds = content
        return rules

    def _has_own_rule(self, name: str) -> bool:
        names = (name, self.qualified(name))
        return any(each.files and (each.table or code) in names for code, each in self.config.registry.items())

    def skipped_mentions(self) -> list[SkippedMentions]:
        """Revisions are not among them: an editor can publish any revision again, with the files that it names."""
        return [SkippedMentions(self.qualified(name), label) for name, label in _LOGS.items()]

    def is_own_table(self, table: Table) -> bool:
        return bool(_OWN_TABLE.match(table.name))

    def dependents(self, table: Table) -> list[Dependents]:
        if kind_of(table) != "image":
            return []
        with self.reader.snapshot() as snapshot:
            keys = [key for key in foreign_keys(snapshot) if key.target_oid == table.oid]
        renditions = []
        for key in keys:
            if (source := self.inventory.by_oid(key.table_oid)) and kind_of(source) == "rendition":
                renditions.append(Dependents(source, key.columns[0], file_column="file"))
        return renditions

    def uses(self, table: Table) -> dict[str, Iterable[str]]:
        """Wagtail's own report of usage has only its index. A revision counts too, since it can be published."""
        uses: dict[str, Iterable[str]] = {}
        if index := self.find("wagtailcore_referenceindex"):
            uses[index.qualified] = indexed_keys(self, index, table)
        if revisions := self.find("wagtailcore_revision"):
            uses[revisions.qualified] = keys_in_revisions(self, revisions, table)
        return uses

    def propose(self, proposal: FrameworkProposal, roots: Sequence[GivenRoot], *, has_catalog: bool) -> None:
        proposal.section.why = "Every run checks images, renditions and documents, and the content that embeds them."
        proposal.own_tables |= {table.oid for table in self.tables.values() if self.is_own_table(table)}
        columns = {table: column for table in self.tables.values() if (column := _file_column(table))}
        found = {table: look_for_files(self.reader, table, column, roots) for table, column in columns.items()}
        votes = Counter(root for each in found.values() if (root := each.root_of()))
        if len(roots) == 1 and not any(each.is_elsewhere() for each in found.values()):
            votes[roots[0].root] += 1  # a new site has no file to go by
        if not votes:
            proposal.attention.append(
                "Wagtail's files are not checked. Run `init --force --files` with its MEDIA_ROOT."
            )
            return
        usual = votes.most_common(1)[0][0]
        proposal.section.set("root", usual, "MEDIA_ROOT")
        proposal.found.append(f"Wagtail, with its images and documents in {usual}")
        if elsewhere := [table.name for table, each in found.items() if each.is_elsewhere()]:
            proposal.section.set("ignore", elsewhere, "none of their files is there")
            proposal.attention.append(
                f"Nothing checks the files of {', '.join(elsewhere)}, as none of them is in {usual}. "
                "Run `init --force` with one more --files: their folder or s3:// address."
            )
        for table, each in found.items():
            if not each.is_elsewhere():
                root = each.root_of() or usual
                proposal.explained[root] |= each.paths_in(root)
                proposal.registered.add(table.oid)
                proposal.columns.add((table.oid, columns[table]))
                if root != usual:
                    section = proposal.add("registry", self.spelling(table.name), "files")
                    for option, value in _file_rule(table, columns[table], root).given.items():
                        section.set(option, value)


def _file_column(table: Table) -> str | None:
    column = "file" if kind_of(table) in ("image", "rendition", "document") else _OTHER_FILE_COLUMNS.get(table.name)
    return column if column in table.columns else None


def _file_rule(table: Table, column: str, root: str) -> FilesSettings:
    """Wagtail leaves the size NULL and the hash empty until it has needed them, and those claim nothing."""
    if kind_of(table) in ("image", "document"):
        return FilesSettings(root=root, column=column, size="file_size", checksum="file_hash")
    is_rendition = kind_of(table) == "rendition"
    return FilesSettings(root=root, column=column, nonempty=True, remake=_MAKE_AGAIN if is_rendition else None)
