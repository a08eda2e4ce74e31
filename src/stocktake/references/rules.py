"""A registry that holds files, and what its rows refer to."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from psycopg.sql import SQL, Composable

from stocktake.buckets import Buckets
from stocktake.config.files import FilesSettings
from stocktake.db.queries import Queries, configured
from stocktake.db.reader import Reader
from stocktake.errors import ConfigError, Unreadable
from stocktake.integrations.file_store import FileStore
from stocktake.sources.registries import Registry

QUERIES = Queries(__file__)


@dataclass(frozen=True, eq=False)
class FileRule:
    """A registry with `files`."""

    registry: Registry
    settings: FilesSettings
    store: FileStore
    reader: Reader

    @property
    def code(self) -> str:
        return self.registry.code

    @property
    def place(self) -> str:
        """The root, for a sentence."""
        root = self.registry.root or ""
        return root if "://" in root else f"the folder {root}"

    @property
    def value_sql(self) -> Composable:
        if self.settings.path:  # concat, unlike coalesce, lets the expression return several rows
            return SQL("concat({})").format(configured(self.settings.path))
        return self._text(self.settings.column or "", "column")

    @property
    def size_sql(self) -> Composable:
        return self._text(self.settings.size, "size") if self.settings.size else SQL("''")

    def _text(self, name: str, option: str) -> Composable:
        column = self.registry.rows.table.column(name, f"{self.registry.option}.files.{option}")
        if column.category == "A":
            raise ConfigError(f"{self.registry.option}.files.{option}: '{name}' is an array. Unnest it in `path`.")
        as_text = "{} #>> ARRAY[]::text[]" if column.base_type in ("json", "jsonb") else "{}::text"
        return SQL("coalesce({}, '')").format(SQL(as_text).format(column.sql))

    def stripped(self, value: str) -> str:
        """A prefix written without its closing slash takes the slash along."""
        prefix = "".join(self.settings.strip_prefix)
        if prefix and not prefix.endswith("/") and value.startswith(f"{prefix}/"):
            return value[len(prefix) + 1 :]
        return value.removeprefix(prefix)

    def addresses_near(self, names: Collection[str] | None, stems: Collection[str]) -> Iterator[str]:
        """The addresses that rows refer to now, whatever `where` says: at least those with these base names or stems.

        `names` are folded, or None for all. PostgreSQL passes over the other rows, so that they need not be sent.
        """
        prefix_ends_a_name = "".join(self.settings.strip_prefix)[-1:] in ("", "/")
        if names is None or self.store.has_links() or not prefix_ends_a_name:
            return self._addresses(SQL("true"))
        return self._addresses(QUERIES["may_name"], *(list(filter(str.isascii, each)) for each in (names, stems)))

    def expects_files(self) -> bool:
        rows = self.registry.rows
        query = QUERIES["any_value"].format(values=rows.select(self.value_sql))
        with self.reader.snapshot(rows.table) as snapshot:
            return bool(snapshot.value(query))

    def _addresses(self, condition: Composable, *parameters: object) -> Iterator[str]:
        table, values = self.registry.rows.table, Buckets()
        query = QUERIES["values"].format(value=self.value_sql, table=table.sql, condition=condition)
        with self.reader.snapshot(table) as snapshot:
            values.extend((row[0], row) for row in snapshot.stream(query, *parameters))
        # Following links touches the disk, so it waits until the transaction is over.
        for (value,) in values.drain():
            if value := self.stripped(value):
                yield from self.store.addresses_of(value)

    @cached_property
    def addresses_elsewhere(self) -> Buckets:
        """What rows reach outside their own root, by a link or an odd path. Read once, however many roots ask."""
        found = Buckets()
        # That this registry cannot be read is its own finding, and must not switch off every other root's check.
        with suppress(Unreadable, ConfigError):
            every = self.store.has_links() or self.settings.strip_prefix
            addresses = self._addresses(SQL("true") if every else QUERIES["is_odd"])
            found.extend((each, (each,)) for each in addresses if not each.startswith(self.store.location))
        return found
