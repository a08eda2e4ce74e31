"""Wagtail's images, renditions and documents, and the ids by which rich text, StreamFields and revisions embed them."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from stocktake.core.config.files import FilesSettings
from stocktake.core.model import Note
from stocktake.db.inventory import foreign_keys
from stocktake.db.queries import Queries
from stocktake.db.tables import Table
from stocktake.frameworks.base import (
    Dependents,
    EmbeddedLink,
    Embeds,
    Framework,
    FrameworkProposal,
    GivenRoot,
    Rules,
    SkippedMentions,
    look_for_files,
)
from stocktake.frameworks.django import CONTENT_TYPES, is_history, model_tables

QUERIES = Queries(__file__)
_KIND_OF_BLOCK = {"image": "image", "img": "image", "document": "document", "doc": "document"}
_TAG = re.compile(r"<(?:a|embed)\s[^<>]*>")
_KIND = re.compile(r"""\s(?:linktype|embedtype)=["'](page|image|document)["']""")
_ID = re.compile(r"""\sid=["']([^"']+)["']""")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

# A site may swap each of these models for its own, so their tables are known by their columns.
_COLUMNS = {
    "image": {"file", "file_size", "file_hash", "collection_id", "focal_point_x"},
    "document": {"file", "file_size", "file_hash", "collection_id"},
    "rendition": {"file", "filter_spec", "focal_point_key"},
    "page": {"url_path", "draft_title", "has_unpublished_changes"},
}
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


def kind_of(table: Table) -> str | None:
    is_copy = "history_id" in table.columns  # django-simple-history gives a model a second table with its columns
    kinds = (kind for kind, columns in _COLUMNS.items() if table.columns.keys() >= columns)
    return next(kinds, None) if len(table.key) == 1 and not is_copy else None


def _key(table: Table) -> str:
    return f"{table.qualified}.{table.key[0]}"


class Targets:
    """Which model each block path points to. Only the site's code says so, but the reference index shows it.

    The index forgets a reference when its target is deleted. Its other rows for the same path still tell the model.
    """

    def __init__(self, wagtail: Framework) -> None:
        self._wagtail = wagtail

    @cached_property
    def by_path(self) -> dict[tuple[str | None, str], set[str]]:
        """By table and path. None is any table, as an inherited field or an inline model is filed under its page."""
        index = self._wagtail.find("wagtailcore_referenceindex")
        found: defaultdict[tuple[str | None, str], set[str]] = defaultdict(set)
        if index is None:  # before Wagtail 4.1
            return {}
        models = model_tables(self._wagtail)
        with self._wagtail.reader.snapshot(index) as snapshot:
            paths = snapshot.rows(QUERIES["paths"].format(index=index.sql))
        for source, path, target in paths:
            steps = path.split(".item.")
            keys: list[tuple[str | None, str]] = [(None, ".item.".join(steps[start:])) for start in range(len(steps))]
            if source in models:
                keys.append((models[source].name, path))
            for key in keys:
                found[key].add(_key(models[target]) if target in models else "")
        return dict(found)

    def of_block(self, table: Table, path: str) -> tuple[str, ...] | None:
        """None where the index does not know the path, and empty where a target's table cannot be found."""
        targets = self.by_path.get((table.name, path)) or self.by_path.get((None, path))
        if targets is None:
            return None
        return () if "" in targets else tuple(sorted(targets))

    def exists(self, key: str) -> bool:
        return self._wagtail.inventory.exists(key.rpartition(".")[0])

    @cached_property
    def by_kind(self) -> dict[str, tuple[str, ...]]:
        """A site with an image model of its own keeps Wagtail's table too. The index tells which is used."""
        in_rich_text = {key for (_, path), keys in self.by_path.items() if path.endswith(".") for key in keys}
        found = {}
        for kind in ("image", "document", "page"):
            keys = [_key(table) for table in self._wagtail.tables.values() if kind_of(table) == kind]
            found[kind] = tuple([key for key in keys if key in in_rich_text] or keys)
        return found


@dataclass
class WagtailContent(Embeds):
    table: Table
    targets: Targets
    columns: Sequence[str]
    markers: Sequence[str] = ("linktype", "embedtype", '"value"')
    _kinds: dict[str, tuple[str, ...]] = field(default_factory=dict)
    _remembered: dict[str, str] = field(default_factory=dict)
    _indexed: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, targets: Targets) -> "WagtailContent | None":
        columns = [name for name, column in table.columns.items() if column.base_type in ("text", "jsonb")]
        return cls(table, targets, columns) if columns else None

    def prepare(self, remembered: Iterable[Note]) -> None:
        self._remembered, self._indexed = dict(remembered), {}
        self._kinds = self.targets.by_kind

    def learnt(self) -> Iterable[Note]:
        """When the last target of a path is deleted, the index has no row left to tell its model."""
        return (Note(path, keys) for path, keys in self._indexed.items() if self._remembered.get(path) != keys)

    def references(self, column: str, text: str) -> Iterator[EmbeddedLink]:
        return self.references_in_field(column, text, may_be_rich_text=self.table.columns[column].base_type == "text")

    def references_in_field(self, column: str, text: str, *, may_be_rich_text: bool) -> Iterator[EmbeddedLink]:
        blocks = _stream(text)
        if blocks is None:
            if may_be_rich_text:
                yield from self._in_rich_text(text)
            return
        for path, value in _values(column, blocks):
            # The index has the same path for a link in a rich text block, so text is an id only if it is a UUID.
            if isinstance(value, str) and not _UUID.fullmatch(value):
                yield from self._in_rich_text(value)
            elif targets := self._chosen_from(path, is_number=isinstance(value, int)):
                yield EmbeddedLink(f"the block {path} = {value}", targets, str(value))

    def _in_rich_text(self, text: str) -> Iterator[EmbeddedLink]:
        for tag in _TAG.findall(text):
            kind, number = _KIND.search(tag), _ID.search(tag)
            if kind and number and self._kinds[kind[1]]:
                yield EmbeddedLink(f"{kind[1]} {number[1]} in rich text", self._kinds[kind[1]], number[1])

    def _chosen_from(self, path: str, *, is_number: bool) -> tuple[str, ...]:
        targets = self.targets.of_block(self.table, path)
        if targets is not None:
            if path not in self._indexed:
                self._indexed[path] = json.dumps(targets)
            return targets
        if path in self._remembered:
            return tuple(filter(self.targets.exists, json.loads(self._remembered[path])))
        # Wagtail's own ImageBlock keeps its id under `image`, and sites name their choosers the same way.
        kind = _KIND_OF_BLOCK.get(path.rpartition(".")[2])
        return self._kinds[kind] if is_number and kind else ()


def indexed_keys(wagtail: Framework, index: Table, table: Table) -> Iterator[str]:
    """The keys of a table's rows that the reference index knows to be in use."""
    content_types = [number for number, model in model_tables(wagtail).items() if model == table]
    with wagtail.reader.snapshot(index) as snapshot:
        for (key,) in snapshot.read(QUERIES["indexed_keys"].format(index=index.source), content_types):
            yield key


def keys_in_revisions(wagtail: Framework, revisions: Table, table: Table) -> Iterator[str]:
    """The keys of a table's rows that any revision names: in a foreign key, in rich text or in a block."""
    with wagtail.reader.snapshot() as snapshot:
        keys = [key for key in foreign_keys(snapshot) if key.target_oid == table.oid]
    key_fields = {key.columns[0].removesuffix("_id") for key in keys}
    content = WagtailContent(revisions, Targets(wagtail), ())
    content.prepare(())
    with wagtail.reader.snapshot(revisions) as snapshot:
        for (text,) in snapshot.read(QUERIES["revisions"].format(revisions=revisions.source), chunk_rows=100):
            for name, value in _fields(json.loads(text)):
                if name in key_fields:
                    yield str(value)
                elif isinstance(value, str):
                    references = content.references_in_field(name, value, may_be_rich_text=True)
                    yield from (each.value for each in references if _key(table) in each.targets)


def _fields(revision: object) -> Iterator[tuple[str, object]]:
    """Each field of a revision, and of the rows that it holds inline, with its value."""
    if isinstance(revision, dict):
        for name, value in revision.items():
            if not isinstance(value, list):
                yield name, value
            elif all(map(_is_block, value)):
                yield name, json.dumps(value)
            else:
                for member in value:  # an inline row, or a key of a many-to-many field
                    yield from _fields(member) if isinstance(member, dict) else [(name, member)]


def _is_block(value: object) -> bool:
    return isinstance(value, dict) and "value" in value and isinstance(value.get("type"), str)


def _stream(text: str) -> list[object] | None:
    """The blocks of a StreamField; None for any other content."""
    try:
        blocks = json.loads(text) if text.startswith("[") else None
    except (ValueError, RecursionError):
        return None
    return blocks if isinstance(blocks, list) and all(map(_is_block, blocks)) else None


def _values(column: str, blocks: list[object]) -> Iterator[tuple[str, str | int]]:
    """Each text and whole number, with its path as the reference index spells it: `body.gallery.item.image`."""
    waiting: list[tuple[str, object]] = [(column, blocks)]
    while waiting:
        path, value = waiting.pop()
        if isinstance(value, list):
            waiting += (
                (f"{path}.{each['type']}", each["value"]) if _is_block(each) else (f"{path}.item", each)
                for each in value
            )
        elif isinstance(value, dict):
            waiting += ((f"{path}.{name}", each) for name, each in value.items())
        elif isinstance(value, str | int) and not isinstance(value, bool):
            yield path, value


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
                proposal.file_tables.setdefault(root, table)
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
