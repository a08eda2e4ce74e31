"""Takes over what the frameworks propose for a site that they recognise."""

import fnmatch
from collections.abc import Mapping, Sequence

from stocktake.core.config.settings import Config
from stocktake.db.tables import Table
from stocktake.discover.database import Database
from stocktake.discover.draft import Block, Draft, RegistryDraft
from stocktake.discover.files.place import Place
from stocktake.discover.files.samples import Sample
from stocktake.frameworks.base import ProposedSection
from stocktake.frameworks.table import propose_all


class KnownSites:
    def __init__(self, config: Config, database: Database, places: Sequence[Place], *, has_catalog: bool) -> None:
        """The files that a framework accounts for become explained."""
        self._database, self._places = database, places
        self._proposals = proposals = propose_all(
            config, database.inventory, database.reader, places, has_catalog=has_catalog
        )
        self.own_tables = {oid for each in proposals for oid in each.own_tables}
        self.columns = {column for each in proposals for column in each.columns}
        self.link_prefixes = tuple(prefix for each in proposals for prefix in each.link_prefixes)
        self.closed_schemas = {each.closed_schema for each in proposals if each.closed_schema}
        self.coverage_ignore = [pattern for each in proposals for pattern in each.coverage_ignore]
        for place in places:
            place.unexplained.difference_update(*(each.explained.get(place.root, ()) for each in proposals))

    def add_to(self, draft: Draft, content: Sequence[Table]) -> None:
        for proposal in self._proposals:
            for section in proposal.sections:
                block = self._block(draft, section)
                block.why = section.why or block.why
                for option in section.options:
                    block.set(*option)
            for table in content:
                if table.oid in proposal.registered and not draft.registry_of(table):
                    draft.register_table(table, self._database.name(table)).implied = True
            draft.found += proposal.found
            draft.attention += proposal.attention

    def _block(self, draft: Draft, section: ProposedSection) -> Block:
        if section.header[0] != "registry":
            return draft.section(*section.header)
        options = {option.name: str(option.value) for option in section.options}
        registry = self._registry(draft, section.header[1], options.get("table"))
        return registry.part(section.header[2], root=options.get("root")) if section.header[2:] else registry.head

    def _registry(self, draft: Draft, code: str, table_name: str | None) -> RegistryDraft:
        if code not in draft.registries:
            table = self._database.inventory.find(table_name or code)
            draft.register(code, table, extra=table is not None and draft.registry_of(table) is not None)
        return draft.registries[code]

    def may_register(self, table: Table) -> bool:
        is_ignored = any(fnmatch.fnmatchcase(table.name, pattern) for pattern in self.coverage_ignore)
        return table.schema not in self.closed_schemas and not (is_ignored and table.oid in self.own_tables)

    def watched_roots(self, samples: Mapping[int, Sample]) -> dict[str, Table | None]:
        """The roots that a framework checks, each with a table whose files it checks there, if the samples show one."""
        found: dict[str, Table | None] = {}
        for place in self._places:
            explained = [each.explained[place.root] for each in self._proposals if place.root in each.explained]
            columns = ((samples[oid], name) for oid, name in sorted(self.columns) if oid in samples)
            tables = (
                each.table
                for each, name in columns
                if any(paths & {*each.columns.get(name, ())} for paths in explained)
            )
            if explained:
                found[place.root] = next(tables, None)
        return found
