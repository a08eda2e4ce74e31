"""`init --update`: drafts a configuration afresh, and picks from it what the present one lacks.

A drafted file rule is held against the present ones by what it does, not by how it is spelled: it is missing if it
reaches files that they do not. Nothing is picked that could hide a finding, such as an `ignore` for a known root.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from psycopg.sql import Identifier

from stocktake.core.config.blocks import Block
from stocktake.core.config.mirror import MirrorSettings
from stocktake.core.config.registry import RegistrySettings
from stocktake.core.paths import base_name
from stocktake.core.text import some_of
from stocktake.db.queries import sql_literal
from stocktake.db.tables import Table
from stocktake.detect.files.roots import declared_roots, roots
from stocktake.discover.draft import Draft, RegistryDraft
from stocktake.discover.reach import kept_files, required_files, rules_of
from stocktake.files.rules import FileRule
from stocktake.files.template import parse_source
from stocktake.integrations.file_store import open_root
from stocktake.site.registries import Registry, build_registries, uncovered_tables
from stocktake.site.survey import Site


@dataclass
class Update:
    additions: list[Block] = field(default_factory=list)
    placeholders: list[str] = field(default_factory=list)  # registries that only stood for a root without a rule
    attention: list[str] = field(default_factory=list)


def configured_roots(site: Site) -> list[str]:
    """As they are written. Raises unless all of them are mounted."""
    for root in roots(site):
        root.require_mounted()
    written = [each.root_of(rule) for each in site.registries.values() for rule in each.settings.files]
    written += [link.root for each in site.registries.values() for link in each.settings.links]
    return list(dict.fromkeys(filter(None, written)))


class Comparison:
    """Of a site's configuration with a fresh draft."""

    def __init__(self, site: Site, draft: Draft) -> None:
        self._site, self._draft, self._update = site, draft, Update()
        self._sampled = {place.store.location + path for place in draft.places for path in place.paths}
        self._rules = rules_of(site)
        self._kept: set[str] = set()  # by the present rules, and by those that have been picked
        self._named: set[str] = set()  # the same, less the files that rows only own
        for rule in self._rules:
            self._kept |= kept_files(rule, self._sampled)
            self._named |= kept_files(rule, self._sampled, with_owned=False)
        for root in roots(site):
            self._kept.update(address for address in self._sampled if any(root.stems_of(address)))
        self._kept_before = set(self._kept)
        self._codes = set(site.registries)

    def what_is_missing(self) -> Update:
        site = self._site
        # Beside a catalog, a table stays `unregistered` until the catalog has it.
        uncovered = [] if site.catalog else uncovered_tables(site.config, site.inventory, site.registries.values())
        for drafted in self._draft.registries.values():
            blocks = [each for part in drafted.parts if part.active for each in self._missing(drafted, part)]
            is_uncovered = drafted.table and any(drafted.table.oid == table.oid for table in uncovered)
            if blocks or (is_uncovered and not drafted.extra):
                code = self._registry_for(drafted, blocks)
                self._update.additions += [replace(each, header=("registry", code, each.header[-1])) for each in blocks]
        self._add_sidecars()
        explained = {self._location(root) for each in self._update.additions for root in _explained_roots(each)}
        for registry in site.registries.values():
            if registry.settings.only_declares_roots and explained >= {*map(self._location, declared_roots(registry))}:
                self._update.placeholders.append(registry.code)
        self._update.attention += [note for note in self._draft.attention if "`init --update`" in note]
        return self._update

    def _missing(self, drafted: RegistryDraft, block: Block) -> Iterator[Block]:
        kind, values = block.header[-1], block.values()
        present = [each.settings for each in self._registries_of(drafted.table)]
        if kind == "files":
            if "root" not in values:
                block.set("root", drafted.folder)
            yield from self._missing_files(drafted, block)
        elif kind == "links":
            links = {(link.column, link.prefix) for each in present for link in each.links}
            read = {column for rule in self._file_rules_of(drafted.table) for column in rule.columns}
            if (values["column"], values["prefix"]) not in links and values["column"] not in read:
                yield block
        elif kind == "relations":
            if not any(values.get("column") == relation.column for each in present for relation in each.relations):
                yield block
        elif kind == "mirror":
            mirror = MirrorSettings.read(values)
            same = [other for each in present for other in each.mirror if _is_the_same_index(mirror, other)]
            name = _index_name(mirror)
            if not same:
                yield block.set("name", mirror.name or re.sub(r"[^\w-]+", "_", name))
            elif "*" in name and not same[1:] and "*" not in _index_name(same[0]):
                self._update.attention.append(
                    f"Several collections now hold rows of {drafted.code}. To check them all, set the `collection` "
                    f"of its mirror to {name}."
                )

    def _missing_files(self, drafted: RegistryDraft, block: Block) -> Iterator[Block]:
        location, table = self._location(block.strings("root")[0]), drafted.table
        if not any(rule.store.location == location for rule in self._rules):
            declared = (root for each in self._site.registries.values() for root in declared_roots(each))
            if _explained_roots(block) or location not in map(self._location, declared):
                yield block
            return
        if table is None or not _explained_roots(block):
            return
        owns = block.strings("owns")
        missing = self._missing_main_file(table, block.without("owns", "ignore", "derived"), owns)
        bare = block.without(*block.values().keys() - {"root", "strip_prefix"})
        needed = []
        for template in owns:
            files = kept_files(self._rule(table, bare.without().set("owns", [template])), self._sampled)
            # A folder full of another table's files, such as a tenant's, would only hide the strays among them.
            is_anothers = not (missing or self._file_rules_of(table)) and 2 * len(files & self._named) > len(files)
            if files - self._kept and not is_anothers:
                needed.append(template)
            self._kept |= files
        if missing or needed:
            yield (missing or bare).set("owns", needed or None)

    def _missing_main_file(self, table: Table, block: Block, owns: list[str]) -> Block | None:
        """Where the present rule for those rows is only too narrow, the wider templates are added to `owns`."""
        if not _explained_roots(block):
            return None
        rule = self._rule(table, block)
        files = self._required(rule)
        present = (each for each in self._file_rules_of(table) if each.store.location == rule.store.location)
        alike = [each for each in present if set(rule.columns) & set(each.columns)]
        new = files - (self._kept if alike else self._named)
        is_wider = any(files >= self._required(each) > set() for each in alike)
        if new and alike and (is_wider or 2 * len(new) <= len(files)):
            if where := _rows_with_a_new_prefix(rule, alike):
                block.set("where", where, "the other rows have their rule already")
            else:
                owns += rule.settings.template
                self._update.attention.append(
                    f"Some rows of {table.name} have files in {rule.root} that their rule does not lead to, such as "
                    f"{min(new).removeprefix(rule.store.location)}. To have them checked, give that rule the template "
                    f"{some_of(rule.settings.template or [f'{{{rule.settings.column}}}'])}."
                )
                return None
        if not new:
            return None
        self._named |= files
        self._kept |= files
        return block

    def _required(self, rule: FileRule) -> set[str]:
        return set[str]().union(*required_files(rule, self._sampled).values())

    def _add_sidecars(self) -> None:
        """`derived` holds for a whole root, so it may stand beside any rule there."""
        for place in self._draft.places:
            location = place.store.location
            rule = next((rule for rule in self._rules if rule.store.location == location), None)
            names = (base_name(path) for path in place.paths if location + path not in self._kept_before)
            if rule and place.sidecars and any(re.search(place.sidecars, name) for name in names):
                block = Block(("registry", rule.code, "files"), repeated=True).set("root", rule.root)
                self._update.additions.append(block.set("derived", place.sidecars))

    def _registry_for(self, drafted: RegistryDraft, blocks: Sequence[Block]) -> str:
        """The code of the table's present registry. Where that would have to change, it adds another."""
        key, adds_a_mirror = tuple(drafted.head.strings("key")), any(each.header[-1] == "mirror" for each in blocks)
        for registry in sorted(self._registries_of(drafted.table), key=lambda each: each.code != drafted.code):
            has_the_key = key in ((), tuple(column.name for column in registry.rows.key))
            needs_a_name = adds_a_mirror and not all(mirror.name for mirror in registry.settings.mirror)
            if has_the_key and not needs_a_name and (registry.code == drafted.code or not drafted.extra):
                return registry.code
        code = drafted.code
        while code in self._codes:
            code += "_"
        self._codes.add(code)
        head = replace(drafted.head, header=("registry", code))
        if drafted.table and code != drafted.code:
            head.set("table", drafted.table.qualified)
        if head.options or not blocks:
            self._update.additions.append(head)
        return code

    def _registries_of(self, table: Table | None) -> list[Registry]:
        registries = (each for each in self._site.registries.values() if each.has_rows)
        return [each for each in registries if table and each.rows.table.oid == table.oid]

    def _file_rules_of(self, table: Table | None) -> list[FileRule]:
        codes = {registry.code for registry in self._registries_of(table)}
        return [rule for rule in self._rules if isinstance(rule, FileRule) and rule.code in codes]

    def _rule(self, table: Table, block: Block) -> FileRule:
        site, settings = self._site, RegistrySettings.read({"table": table.qualified, "files": block.values()})
        registries = build_registries(site.config, {table.name: settings}, {}, site.inventory, {})
        return next(rule for rule in rules_of(replace(site, registries=registries)) if isinstance(rule, FileRule))

    def _location(self, root: str) -> str:
        return open_root(root, self._site.config).location


def _explained_roots(block: Block) -> list[str]:
    names_files = block.values().keys() & {"column", "template", "path", "owns"}
    return block.strings("root") if names_files else []


def _rows_with_a_new_prefix(rule: FileRule, present: Sequence[FileRule]) -> str | None:
    """SQL for the rows whose paths have a prefix that no present rule knows, as after a move to another host."""
    settings = rule.settings
    prefixes = set(settings.strip_prefix).difference(*(each.settings.strip_prefix for each in present))
    if not prefixes or not settings.column or settings.path:
        return None
    column, *keys = parse_source(settings.column) if settings.column not in rule.columns else (settings.column,)
    value = Identifier(column).as_string()
    if keys:
        value = f"jsonb_extract_path_text({value}::jsonb, {', '.join(map(sql_literal, keys))})"
    condition = " OR ".join(f"starts_with({value}, {sql_literal(prefix)})" for prefix in sorted(prefixes))
    return f"({condition}) AND {settings.where}" if settings.where else condition


def _index_name(mirror: MirrorSettings) -> str:
    return str(mirror.index_options.get("collection") or mirror.index_options.get("table") or "")


def _is_the_same_index(drafted: MirrorSettings, present: MirrorSettings) -> bool:
    first, second = (_index_name(each).rpartition(".")[2] for each in (drafted, present))
    filters = [each.index_options.get("filter") for each in (drafted, present)]
    are_apart = all(filters) and filters[0] != filters[1]
    return (fnmatchcase(first, second) or fnmatchcase(second, first)) and not are_apart
