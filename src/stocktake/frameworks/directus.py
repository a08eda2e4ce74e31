"""What Directus says about its own collections, relations and storage locations. Read afresh by every run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from psycopg.sql import SQL

from stocktake.config.relations import RelationSettings
from stocktake.config.settings import DirectusSettings
from stocktake.db.foreign_keys import ForeignKey, foreign_keys
from stocktake.db.inventory import Inventory
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader, Row
from stocktake.db.rows import Rows
from stocktake.db.tables import Table

QUERIES = Queries(__file__)
SYSTEM_PREFIX = "directus_"
MODEL_TABLES = ("collections", "fields", "relations")


@dataclass(frozen=True)
class DataModel:
    collections: list[str]  # without folders and Directus's own
    relations: dict[str, list[RelationSettings]]  # by collection; only those that no constraint enforces
    fits_inventory: bool  # false if a table came or went between the two readings


class Directus:
    def __init__(self, settings: DirectusSettings, inventory: Inventory) -> None:
        self.settings, self._inventory = settings, inventory
        self.schema = settings.schema_name
        self._tables = {name: self._system_table(name) for name in MODEL_TABLES}
        self.table = self._tables["collections"]

    def _system_table(self, name: str) -> Table:
        return self._inventory.require(self.qualified(SYSTEM_PREFIX + name), "directus.schema")

    @property
    def files(self) -> Table:
        return self._system_table("files")

    def ignores(self, collection: str) -> bool:
        return any(fnmatchcase(collection, glob) for glob in self.settings.ignore)

    def qualified(self, collection: str) -> str:
        return f"{self.schema}.{collection}"

    def table_name(self, collection: str) -> str:
        """The shortest name that means the collection's table, and no other."""
        bare, exact = self._inventory.find(collection), self._inventory.find(self.qualified(collection))
        return collection if bare == exact else self.qualified(collection)

    def data_model(self, reader: Reader) -> DataModel:
        names = {name: table.sql for name, table in self._tables.items()}
        with reader.snapshot(*self._tables.values(), frozen=True) as snapshot:
            listed = snapshot.rows(QUERIES["collections"].format(**names))
            declared = snapshot.rows(QUERIES["relations"].format(**names))
            keys = foreign_keys(snapshot)
            present = {oid for (oid,) in snapshot.stream(QUERIES["tables"], self.schema)}
        known = [table for table in self._inventory.tables if table.schema == self.schema]
        self._inventory.preload(table.qualified for table in known)
        collections = [
            name
            for name, has_fields in listed
            if not name.startswith(SYSTEM_PREFIX) and (has_fields or self._inventory.exists(self.qualified(name)))
        ]
        relations = self._unenforced([*declared, *self._implied(keys, collections)], keys)
        return DataModel(collections, relations, present == {table.oid for table in known})

    def _implied(self, keys: Sequence[ForeignKey], collections: Sequence[str]) -> list[Row]:
        """Directus takes a foreign key for a relation even where it has no row about it."""
        names = {table.oid: table.name for table in self._inventory.tables if table.schema == self.schema}
        return [
            (names[key.table_oid], key.columns[0], None, None)
            for key in keys
            if len(key.columns) == 1 and not key.enforced and names.get(key.table_oid) in collections
        ]

    def _unenforced(self, declared: Sequence[Row], keys: Sequence[ForeignKey]) -> dict[str, list[RelationSettings]]:
        by_column = {
            (key.table_oid, key.columns[0]): key
            for key in sorted(keys, key=lambda key: key.enforced)
            if len(key.columns) == 1
        }
        names = {table.oid: table.qualified for table in self._inventory.tables}
        found: defaultdict[str, dict[str, RelationSettings]] = defaultdict(dict)
        for collection, field, target, table_from in declared:
            table = self._inventory.find(self.qualified(collection))
            if table is None or field not in table.columns or table.columns[field].category == "A":
                continue  # a leftover: no value is there to dangle
            if key := by_column.get((table.oid, field)):
                if not key.enforced and key.target_oid in names:
                    to = f"{names[key.target_oid]}.{key.target_columns[0]}"
                    found[collection][field] = RelationSettings(column=field, to=to)
            elif target:
                found[collection][field] = RelationSettings(column=field, to=self._key_of(target))
            elif table_from in table.columns:
                found[collection][field] = RelationSettings(column=field, table_from=table_from)
        return {collection: list(relations.values()) for collection, relations in found.items()}

    def _key_of(self, collection: str) -> str:
        table = self._inventory.find(self.qualified(collection))
        key = (table.key or list(table.columns)) if table else ()
        return f"{self.table_name(collection)}.{key[0] if key else 'id'}"

    def unwatched_locations(self, reader: Reader, watched: Sequence[Rows]) -> dict[str, int]:
        """The number of files in each storage location of which none of `watched` takes a single row."""
        files = self.files
        query = QUERIES["unwatched_locations"].format(
            files=files.sql,
            finished=SQL("tus_id IS NULL" if "tus_id" in files.columns else "true"),
            watched=SQL(" OR ").join([SQL("false"), *(rows.filter for rows in watched)]),
        )
        with reader.snapshot(files) as snapshot:
            return dict(snapshot.rows(query))
