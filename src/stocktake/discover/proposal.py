"""Puts the parts of a draft together."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta

from stocktake.config.settings import Config, DirectusSettings, ScanSettings
from stocktake.db.reader import Reader
from stocktake.db.tables import Table
from stocktake.discover import adoption, births, catalog, frameworks, relations
from stocktake.discover.database import Database
from stocktake.discover.draft import Draft
from stocktake.discover.file_columns import candidates
from stocktake.discover.files import add_files
from stocktake.discover.place import Place, as_root
from stocktake.errors import Refused, Unreachable, Unreadable
from stocktake.frameworks.directus import MODEL_TABLES, SYSTEM_PREFIX, Directus
from stocktake.text import plural

_LIMITS = ScanSettings(statement_timeout=timedelta(seconds=15))
_NAMES_SHOWN = 5


def propose(config: Config, folders: Sequence[str], written: adoption.WrittenColumns) -> Draft:
    """`config` is empty, and only says where the file will lie and which databases are meant."""
    roots = [as_root(folder, config.folder) for folder in folders]
    places = list({place.store.location: place for root in roots if (place := Place.open(root, config))}.values())
    with Reader(config.urls.watched, _LIMITS) as reader:
        database = Database(reader)
        if not database.tables:
            raise Refused(f"The database has no tables. Check that {config.urls.watched.variable} names the right one.")
        return _Proposal(config, database).complete(places, written)


class _Proposal:
    def __init__(self, config: Config, database: Database) -> None:
        self._config, self._database, self._draft = config, database, Draft()
        open_schemas = {table.schema for table in database.tables if database.can_read(table)}
        self._tables = [table for table in database.tables if table.schema in open_schemas] or database.tables
        self._directus = self._find_directus()
        self._collections: list[Table] = []
        self._related: set[tuple[int, str]] = set()

    def complete(self, places: list[Place], written: adoption.WrittenColumns) -> Draft:
        draft, database = self._draft, self._database
        catalog_table, birth_table = database.named("meta_catalog", "code"), births.birth_table(database)
        entries = catalog.add_catalog(draft, database, catalog_table) if catalog_table else {}
        adopted = self._add_store(written)
        bookkeeping = {*adopted, *(table.qualified for table in (catalog_table, birth_table) if table)}
        content = [table for table in self._tables if table.qualified not in bookkeeping and not self._is_system(table)]
        if self._directus:
            self._add_collections(self._directus, content, has_catalog=entries != {})
        if entries is not None:
            self._add_tables([table for table in content if not self._is_directus_territory(table)])
        self._add_files(catalog.catalog_places(draft, entries or {}, places, self._config), content)
        self._add_relations()
        if birth_table:
            births.add_births(draft, database, birth_table)
        self._add_coverage({"catalog": catalog_table, "births": birth_table})
        catalog.note_unmonitored(draft, entries or {})
        self._note_unread()
        return draft

    def _find_directus(self) -> Directus | None:
        inventory = self._database.inventory
        for schema in dict.fromkeys(table.schema for table in self._tables):
            if all(inventory.exists(f"{schema}.{SYSTEM_PREFIX}{name}") for name in (*MODEL_TABLES, "files")):
                return Directus(DirectusSettings.model_validate({"schema": schema}), inventory)
        return None

    def _is_directus_territory(self, table: Table) -> bool:
        return self._directus is not None and table.schema == self._directus.schema

    def _is_system(self, table: Table) -> bool:
        return self._is_directus_territory(table) and table.name.startswith(SYSTEM_PREFIX)

    def _add_store(self, written: adoption.WrittenColumns) -> list[str]:
        urls = self._config.urls
        if urls.store.text != urls.watched.text:
            with suppress(Unreachable), Reader(urls.store, _LIMITS) as reader:  # `check` needs no store
                return adoption.add_store(self._draft, Database(reader), written)
        return adoption.add_store(self._draft, self._database, written)

    def _add_collections(self, directus: Directus, content: Sequence[Table], *, has_catalog: bool) -> None:
        draft, inventory = self._draft, self._database.inventory
        why = "Every run reads the collections, and the relations that no constraint enforces, from Directus itself."
        section = draft.section("directus", why=why).set(
            "schema", None if directus.schema == "public" else directus.schema
        )
        if has_catalog:
            section.set("ignore", ["*"], "a collection outside the catalog is unregistered, until it is onboarded")
        try:
            model = directus.data_model(self._database.reader)
        except Unreachable:
            raise
        except Unreadable as error:
            draft.attention.append(f"Directus's own tables could not be read ({error}), and `check` needs them.")
            return
        for name, loose in model.relations.items():
            if table := inventory.find(directus.qualified(name)):
                self._related.update((table.oid, relation.column) for relation in loose)
        self._collections = [table for name in model.collections if (table := inventory.find(directus.qualified(name)))]
        wanted = set(content)
        for table in self._collections:
            if table in wanted and not draft.registry_of(table):
                self._register(table, implied=True)
        collections = plural(len(model.collections), "collection")
        unenforced = plural(sum(map(len, model.relations.values())), "relation")
        draft.found.append(f"Directus, with {collections} and {unenforced} that no constraint enforces")

    def _register(self, table: Table, *, implied: bool = False) -> None:
        name = self._database.name(table)
        registry = self._draft.register(
            table.qualified if name in self._draft.registries else name, table, implied=implied
        )
        registry.head.set("table", None if registry.code == name else name)

    def _add_tables(self, tables: Sequence[Table]) -> None:
        fresh = [table for table in tables if not self._draft.registry_of(table)]
        for table in fresh:
            self._register(table)
        if fresh:
            others = "other " if len(self._draft.registries) > len(fresh) else ""
            self._draft.found.append(plural(len(fresh), f"{others}table"))

    def _add_files(self, places: list[Place], content: Sequence[Table]) -> None:
        draft, database = self._draft, self._database
        known: dict[Place, set[str]] = {place: set() for place in places}
        if self._directus:
            frameworks.add_directus_files(draft, database, self._directus.files, known)
        if blobs := database.named("active_storage_blobs", "key", "byte_size"):
            frameworks.add_rails_files(draft, database, blobs, known)
        tables = [table for table in content if table != blobs and draft.registry_of(table)] if places else []
        columns = (column for table in tables for column in candidates(database, table))
        add_files(draft, database, known, columns)

    def _add_relations(self) -> None:
        relations.add_unenforced(self._draft, self._database, self._collections)
        guesser = relations.Guesser(self._database, self._related)
        for registry in self._draft.registries.values():
            if registry.table and self._draft.registry_of(registry.table) is registry:
                guesser.add_guesses(registry, registry.table)

    def _add_coverage(self, bookkeeping: Mapping[str, Table | None]) -> None:
        schemas = [self._directus.schema] if self._directus else sorted({table.schema for table in self._tables})
        ignore = [f"{SYSTEM_PREFIX}*"] if self._directus else []
        # A catalog or a birth table whose section is commented out is still no gap.
        ignore += [table.qualified for name, table in bookkeeping.items() if table and not self._draft.is_active(name)]
        why = "A table here that no registry covers is reported as unregistered."
        self._draft.section("coverage", why=why).set("schemas", schemas).set("ignore", ignore or None)

    def _note_unread(self) -> None:
        database, notes = self._database, self._draft.attention
        registered = filter(self._draft.registry_of, self._tables)
        if denied := [database.name(table) for table in registered if table.oid in database.denied]:
            notes.append(
                f"This role may not read all rows of {_some(denied)}, so `check` reports them as unverifiable. "
                "Grant it SELECT (and BYPASSRLS, where a policy hides rows), then run `init --force`."
            )
        if closed := sorted({table.schema for table in database.tables} - {table.schema for table in self._tables}):
            notes.append(f"These schemas are left out, as this role may read none of their tables: {_some(closed)}.")
        for table, reason in database.unsampled.items():
            notes.append(f"{database.name(table)} could not be sampled ({reason}). Run `init --force` later.")


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
