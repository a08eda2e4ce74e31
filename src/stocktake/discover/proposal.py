"""Puts the parts of a draft together."""

import glob
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import timedelta
from typing import NamedTuple

from psycopg.sql import SQL

from stocktake.catalog.discovery import adoption, births
from stocktake.catalog.discovery import table as catalog
from stocktake.core.config.blocks import Block
from stocktake.core.config.settings import Config, ScanSettings
from stocktake.core.errors import Refused, Unreachable
from stocktake.core.model import Decisions
from stocktake.core.text import plural, some_of
from stocktake.db.reader import Reader
from stocktake.db.tables import Table
from stocktake.discover import relations, unit_names
from stocktake.discover.database import DEFAULT_STORE, Database
from stocktake.discover.draft import Draft
from stocktake.discover.files.drafting import add_findings
from stocktake.discover.files.place import Place, Progress
from stocktake.discover.files.survey import Survey
from stocktake.discover.indexes.drafting import add_indexes
from stocktake.discover.reach import add_shares
from stocktake.discover.update import Comparison, Update, configured_roots
from stocktake.frameworks.base import FrameworkProposal
from stocktake.frameworks.table import propose_all
from stocktake.site.survey import Site

_LIMITS = ScanSettings(statement_timeout=timedelta(seconds=15))
_MOST_LISTED = 10  # tables that are only counted; more get one line for them all


class Request(NamedTuple):
    """What `init` was asked to look at, as the configuration will spell it."""

    roots: Sequence[str]
    qdrant: Sequence[str]
    written: adoption.WrittenColumns
    progress: Progress | None = None


def propose(config: Config, request: Request) -> Draft:
    """`config` is empty, and only says where the file will lie and which databases are meant."""
    draft = _draft(config, request)
    with Reader(config.urls.watched, _LIMITS) as reader:
        add_shares(draft, config, reader)
    return draft


def propose_update(config: Config, request: Request) -> Update:
    """What `config` lacks. It is learnt from the configured roots and indexes, and from those that are given."""
    with Reader(config.urls.watched, config.scan) as reader:
        site = Site.survey(config, reader, Decisions())
        for problem in (site.catalog_failure, *(each.problem for each in site.registries.values())):
            if problem:
                raise problem
        mirrors = (mirror for registry in config.registry.values() for mirror in registry.mirror)
        qdrant = filter(None, (mirror.index_options.get("qdrant") for mirror in mirrors))
        request = request._replace(roots=[*configured_roots(site), *request.roots], qdrant=[*qdrant, *request.qdrant])
        draft = _draft(Config().located(config.folder, config.urls), request)
        return Comparison(site, draft).what_is_missing()


def _draft(blank: Config, request: Request) -> Draft:
    places: dict[str, Place] = {}
    for place in (Place(root, blank) for root in request.roots):
        places.setdefault(place.store.location, place)
    with Reader(blank.urls.watched, _LIMITS) as reader:
        database = Database(reader)
        if not database.tables:
            raise Refused(f"The database has no tables. Check that {blank.urls.watched.variable} names the right one.")
        return _Proposal(blank, database, request).complete([*places.values()])


class _Proposal:
    def __init__(self, config: Config, database: Database, request: Request) -> None:
        self._config, self._database, self._request, self._draft = config, database, request, Draft(database.name)
        self._progress = request.progress or (lambda *_: None)
        open_schemas = {table.schema for table in database.tables if database.can_read(table)}
        self._tables = [table for table in database.tables if table.schema in open_schemas] or database.tables

    def complete(self, places: list[Place]) -> Draft:
        draft, database = self._draft, self._database
        catalog_table, birth_table = database.named("meta_catalog", "code"), births.birth_table(database)
        entries = catalog.add_catalog(draft, database, catalog_table) if catalog_table else {}
        adopted = self._add_store()
        bookkeeping = {*adopted, *(table.qualified for table in (catalog_table, birth_table) if table)}
        content = [table for table in self._tables if table.qualified not in bookkeeping]
        draft.places = places = catalog.catalog_places(draft, entries or {}, places, self._config)
        survey = Survey(database, content, places, self._progress)
        known = propose_all(self._config, database.inventory, database.reader, places, has_catalog=entries != {})
        self._add_frameworks(known, content)
        if entries is not None:
            self._add_tables([table for table in content if known.may_register(table)])
        self._progress(0, 0, "Looking for indexes")
        indexes = add_indexes(draft, database, self._config, self._request.qdrant)
        passed_over = known.own_tables | {table.oid for table in indexes}
        sampled = (sample.table for sample in survey.samples.values())
        nameless = [t for t in sampled if not draft.registry_of(t) or unit_names.has_only_secret_keys(database, t)]
        survey.learn(passed_over | {table.oid for table in nameless}, known.columns, tuple(known.link_prefixes))
        add_findings(draft, survey, known)
        relations.add_unenforced(draft, database, known.columns)
        relations.add_guesses(draft, database, known.columns, passed_over)
        unit_names.add_keys(draft, database)
        if birth_table:
            births.add_births(draft, database, birth_table)
        self._add_coverage({"catalog": catalog_table, "births": birth_table}, known)
        catalog.note_unmonitored(draft, entries or {})
        relations.suggest_unused(draft)
        self._note_unread()
        return draft

    def _add_store(self) -> list[str]:
        """Returns the tables that it adopts."""
        urls, database = self._config.urls, self._database
        [(watched,)] = database.reader.rows(SQL("SELECT current_database()"))
        with ExitStack() as closing:
            if urls.store.text != urls.watched.text:
                with suppress(Unreachable):  # `check` needs no store
                    database = Database(closing.enter_context(Reader(urls.store, _LIMITS)))
            schema = database.schema_for_a_store(watched)
            section = Block(("store",), why="Where issues and events are kept.")
            section.set("schema", None if schema == DEFAULT_STORE else schema)
            adopted = adoption.adopt_tables(self._draft, section, database, self._request.written)
        if section.options:
            self._draft.sections.append(section)
        return adopted

    def _add_frameworks(self, known: FrameworkProposal, content: Sequence[Table]) -> None:
        draft = self._draft
        for section in known.sections:
            if section.header[0] != "registry":
                draft.sections.append(section)
                continue
            (_, code, *kind), options = section.header, section.values()
            if code not in draft.registries:
                table = self._database.inventory.find(options.get("table") or code)
                draft.register(code, table, extra=table is not None and draft.registry_of(table) is not None)
            registry = draft.registries[code]
            block = registry.part(kind[0], root=options.get("root")) if kind else registry.head
            block.why, block.options = section.why or block.why, block.without(*options).options + section.options
        for table in content:
            if table.oid in known.registered and not draft.registry_of(table):
                draft.register_table(table).implied = True
        for place in draft.places:
            place.unexplained.difference_update(known.explained.get(place.root, ()))
        draft.found += known.found
        draft.attention += known.attention

    def _add_tables(self, tables: Sequence[Table]) -> None:
        fresh = [table for table in tables if not self._draft.registry_of(table)]
        for table in fresh:
            self._draft.register_table(table)
        if fresh:
            others = "other " if len(self._draft.registries) > len(fresh) else ""
            self._draft.found.append(plural(len(fresh), f"{others}table"))

    def _add_coverage(self, bookkeeping: Mapping[str, Table | None], known: FrameworkProposal) -> None:
        draft = self._draft
        schemas = sorted(known.closed_schemas or {table.schema for table in self._tables})
        # A catalog or a birth table whose section is commented out is still no gap.
        left_out = [table for name, table in bookkeeping.items() if table and not draft.is_active(name)]
        ignore = known.coverage_ignore + [glob.escape(each.qualified) for each in left_out + self._database.unlogged]
        with_a_section = (each for each in draft.registries.values() if each.table and not each.implied)
        plain = [registry for registry in with_a_section if not (registry.has_rules or registry.head.options)]
        lists_its_tables = known.closed_schemas or draft.is_active("births") or draft.is_active("catalog")
        counts_others = len(plain) > _MOST_LISTED and not lists_its_tables
        if counts_others:
            for registry in plain:
                registry.implied = True
        why = "" if counts_others else "A table here that no registry covers is reported as unregistered."
        section = draft.section("coverage", why=why).set("schemas", list(map(glob.escape, schemas)))
        section.set("ignore", ignore or None)
        section.set("count_others", counts_others or None, "every table that has no section is counted")

    def _note_unread(self) -> None:
        database, notes = self._database, self._draft.attention
        registered = filter(self._draft.registry_of, self._tables)
        if denied := [database.name(table) for table in registered if table.oid in database.denied]:
            notes.append(
                f"This role may not read all rows of {some_of(denied)}, so `check` reports them as unverifiable. "
                "Grant it SELECT (and BYPASSRLS, where a policy hides rows), then run `init --update`."
            )
        if closed := sorted({table.schema for table in database.tables} - {table.schema for table in self._tables}):
            notes.append(f"These schemas are left out, as this role may read none of their tables: {some_of(closed)}.")
        if unlogged := list(map(database.name, database.unlogged)):
            notes.append(f"These tables are left out, as a standby cannot read an unlogged table: {some_of(unlogged)}.")
        for table, reason in database.unsampled.items():
            notes.append(f"{database.name(table)} could not be sampled ({reason}). Run `init --update` later.")
