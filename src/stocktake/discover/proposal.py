"""Puts the parts of a draft together."""

import glob
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta

from stocktake.catalog.discovery import births
from stocktake.catalog.discovery import table as catalog
from stocktake.core.config.settings import Config, ScanSettings
from stocktake.core.errors import Refused, Unreachable
from stocktake.core.model import Decisions
from stocktake.core.text import plural
from stocktake.db.reader import Reader
from stocktake.db.tables import Table
from stocktake.discover import adoption, relations, unit_names
from stocktake.discover.database import Database
from stocktake.discover.draft import Draft, some
from stocktake.discover.files.drafting import add_logs, add_rules, add_unexplained
from stocktake.discover.files.place import Place, as_root
from stocktake.discover.files.survey import Progress, Survey
from stocktake.discover.indexes.drafting import add_indexes
from stocktake.discover.known_sites import KnownSites
from stocktake.discover.reach import add_shares
from stocktake.discover.update import Comparison, Update, configured_qdrants, configured_roots
from stocktake.site.survey import Site

_LIMITS = ScanSettings(statement_timeout=timedelta(seconds=15))
_MOST_LISTED = 10  # tables that are only counted; more get one line for them all
_MOST_GUESSES = 10


def propose(
    config: Config,
    folders: Sequence[str],
    written: adoption.WrittenColumns,
    progress: Progress | None = None,
    qdrant: Sequence[str] = (),
) -> Draft:
    """`config` is empty, and only says where the file will lie and which databases are meant."""
    draft = _draft(config, [as_root(folder, config.folder) for folder in folders], written, progress, qdrant)
    with Reader(config.urls.watched, _LIMITS) as reader:
        add_shares(draft, config, reader)
    return draft


def propose_update(
    config: Config,
    folders: Sequence[str],
    written: adoption.WrittenColumns,
    progress: Progress | None = None,
    qdrant: Sequence[str] = (),
) -> Update:
    """What `config` lacks. It is learnt from the configured roots and indexes, and from those that are given."""
    with Reader(config.urls.watched, config.scan) as reader:
        site = Site.survey(config, reader, Decisions())
        if problem := site.catalog_failure or next(
            (each.problem for each in site.registries.values() if each.problem), None
        ):
            raise problem
        blank = Config().located(config.folder, config.urls)
        roots = configured_roots(site) + [as_root(folder, config.folder) for folder in folders]
        draft = _draft(blank, roots, written, progress, [*configured_qdrants(config), *qdrant])
        return Comparison(site, draft).what_is_missing()


def _draft(
    blank: Config,
    roots: Sequence[str],
    written: adoption.WrittenColumns,
    progress: Progress | None,
    qdrant: Sequence[str],
) -> Draft:
    places: dict[str, Place] = {}
    for place in (Place(root, blank) for root in roots):
        places.setdefault(place.store.location, place)
    with Reader(blank.urls.watched, _LIMITS) as reader:
        database = Database(reader)
        if not database.tables:
            raise Refused(f"The database has no tables. Check that {blank.urls.watched.variable} names the right one.")
        return _Proposal(blank, database, progress or (lambda *_: None)).complete([*places.values()], written, qdrant)


class _Proposal:
    def __init__(self, config: Config, database: Database, progress: Progress) -> None:
        self._config, self._database, self._progress, self._draft = config, database, progress, Draft()
        open_schemas = {table.schema for table in database.tables if database.can_read(table)}
        self._tables = [table for table in database.tables if table.schema in open_schemas] or database.tables

    def complete(self, places: list[Place], written: adoption.WrittenColumns, qdrant: Sequence[str]) -> Draft:
        draft, database = self._draft, self._database
        catalog_table, birth_table = database.named("meta_catalog", "code"), births.birth_table(database)
        entries = catalog.add_catalog(draft, database, catalog_table) if catalog_table else {}
        adopted = self._add_store(written)
        bookkeeping = {*adopted, *(table.qualified for table in (catalog_table, birth_table) if table)}
        content = [table for table in self._tables if table.qualified not in bookkeeping]
        draft.places = places = catalog.catalog_places(draft, entries or {}, places, self._config)
        survey = Survey(database, content, places, self._progress)
        known = KnownSites(self._config, database, places, has_catalog=entries != {})
        known.add_to(draft, content)
        if entries is not None:
            self._add_tables([table for table in content if known.may_register(table)])
        self._progress(0, 0, "Looking for indexes")
        indexes = add_indexes(draft, database, self._config, qdrant)
        passed_over = known.own_tables | {table.oid for table in indexes}
        self._add_files(survey, known, passed_over)
        self._add_relations(known, passed_over)
        unit_names.add_keys(draft, database)
        if birth_table:
            births.add_births(draft, database, birth_table)
        self._add_coverage({"catalog": catalog_table, "births": birth_table}, known)
        catalog.note_unmonitored(draft, entries or {})
        relations.suggest_unused(draft)
        self._note_unread()
        return draft

    def _add_store(self, written: adoption.WrittenColumns) -> list[str]:
        urls = self._config.urls
        if urls.store.text != urls.watched.text:
            with suppress(Unreachable), Reader(urls.store, _LIMITS) as reader:  # `check` needs no store
                return adoption.add_store(self._draft, Database(reader), written, watched=self._database)
        return adoption.add_store(self._draft, self._database, written)

    def _add_tables(self, tables: Sequence[Table]) -> None:
        fresh = [table for table in tables if not self._draft.registry_of(table)]
        for table in fresh:
            self._draft.register_table(table, self._database.name(table))
        if fresh:
            others = "other " if len(self._draft.registries) > len(fresh) else ""
            self._draft.found.append(plural(len(fresh), f"{others}table"))

    def _add_files(self, survey: Survey, known: KnownSites, passed_over: set[int]) -> None:
        draft, database = self._draft, self._database
        passed_over = passed_over | {
            oid
            for oid, sample in survey.samples.items()
            if not draft.registry_of(sample.table) or unit_names.has_only_secret_keys(database, sample.table)
        }
        findings = survey.learn(passed_over, known.columns, known.link_prefixes)
        add_rules(draft, findings)
        add_logs(draft, survey, findings)
        add_unexplained(draft, database, survey, findings, known.watched_roots(survey.samples))

    def _add_relations(self, known: KnownSites, passed_over: set[int]) -> None:
        draft = self._draft
        relations.add_unenforced(draft, self._database, known.columns)
        guesser, earlier = relations.Guesser(self._database, known.columns), draft.guesses
        guesses = 0
        for registry in draft.registries.values():
            table = registry.table
            if table and draft.registry_of(table) is registry and table.oid not in passed_over:
                guesses += guesser.add_guesses(registry, table, most=_MOST_GUESSES - guesses)
        if guesses > draft.guesses - earlier:
            draft.found.append(
                f"{guesses:,} likely relations and counters, of which the first {_MOST_GUESSES} are listed"
            )

    def _add_coverage(self, bookkeeping: Mapping[str, Table | None], known: KnownSites) -> None:
        draft = self._draft
        schemas = sorted(known.closed_schemas or {table.schema for table in self._tables})
        # A catalog or a birth table whose section is commented out is still no gap.
        left_out = [table for name, table in bookkeeping.items() if table and not draft.is_active(name)]
        ignore = [
            *known.coverage_ignore,
            *(glob.escape(each.qualified) for each in (*left_out, *self._database.unlogged)),
        ]
        plain = [
            registry
            for registry in draft.registries.values()
            if registry.table and not (registry.implied or registry.has_rules or registry.head.options)
        ]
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
                f"This role may not read all rows of {some(denied)}, so `check` reports them as unverifiable. "
                "Grant it SELECT (and BYPASSRLS, where a policy hides rows), then run `init --update`."
            )
        if closed := sorted({table.schema for table in database.tables} - {table.schema for table in self._tables}):
            notes.append(f"These schemas are left out, as this role may read none of their tables: {some(closed)}.")
        if unlogged := list(map(database.name, database.unlogged)):
            notes.append(f"These tables are left out, as a standby cannot read an unlogged table: {some(unlogged)}.")
        for table, reason in database.unsampled.items():
            notes.append(f"{database.name(table)} could not be sampled ({reason}). Run `init --update` later.")
