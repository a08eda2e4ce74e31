"""The registries that hold files, and which of them share a root."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from psycopg.sql import SQL, Composable

from stocktake.config.registry import FilesSettings
from stocktake.db.queries import Queries, configured
from stocktake.db.reader import Reader
from stocktake.errors import ConfigError, Unreadable
from stocktake.sources.buckets import Buckets
from stocktake.sources.file_store import QUARANTINE_FOLDER, FileStore, open_store
from stocktake.sources.registries import Registry
from stocktake.sources.site import Site

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

QUERIES = Queries(__file__)
_MOST_NAMES = 50_000
_IGNORED_FILES = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep"})
_IGNORED_FOLDERS = frozenset({"@eaDir", "lost+found", QUARANTINE_FOLDER})


@dataclass(frozen=True, eq=False)
class Holder:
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
        return self._text(self.settings.column, "column")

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
        prefix = self.settings.strip_prefix
        if prefix and not prefix.endswith("/") and value.startswith(f"{prefix}/"):
            return value[len(prefix) + 1 :]
        return value.removeprefix(prefix)

    def addresses_near(self, names: Collection[str], stems: Collection[str]) -> Iterator[str]:
        """The addresses that rows refer to now, whatever `where` says: at least those with these base names or stems.

        `names` are folded. Letting PostgreSQL pass over the other rows spares sending a million to ask about ten.
        """
        prefix_ends_a_name = self.settings.strip_prefix[-1:] in ("", "/")
        if len(names) > _MOST_NAMES or self.store.has_links() or not prefix_ends_a_name:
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
        for (value,) in values:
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


class Root:
    """One root, seen with the rules of every registry whose own root is the same, lies above it or lies below it."""

    def __init__(self, store: FileStore, everyone: Sequence[Holder], unclaimed_folders: Sequence[str]) -> None:
        self.store = store
        location = store.location
        self.holders = [holder for holder in everyone if holder.store.location == location]
        self.above = [h for h in everyone if h not in self.holders and location.startswith(h.store.location)]
        self.below = [h for h in everyone if h not in self.holders and h.store.location.startswith(location)]
        self.apart = [h for h in everyone if h not in {*self.holders, *self.above, *self.below}]
        sharing = self.holders + self.above
        self.owner = self.holders[0]
        self.grace: timedelta = max(holder.settings.grace for holder in sharing)
        # Stray files under these paths are another registry's to report.
        inner = {*(holder.store.location for holder in self.below), *unclaimed_folders} - {location}
        self.ceded = tuple(folder[len(location) :] for folder in inner if folder.startswith(location))
        self.has_unknown_claims = location in unclaimed_folders
        self.is_shared = len(sharing) > 1 or bool(self.ceded)
        patterns = {holder.settings.derived for holder in sharing + self.below}
        self.derived = [re.compile(pattern) for pattern in patterns if pattern]
        self._markers = {
            (holder.store.location + holder.settings.marker.removeprefix("./")).removeprefix(location)
            for holder in sharing + self.below
            if holder.settings.marker
        }

    @cached_property
    def _ignore_rules(self) -> "list[tuple[str, GitIgnoreSpec]]":
        holders = [holder for holder in self.holders + self.above + self.below if holder.settings.ignore]
        if not holders:
            return []
        from pathspec import GitIgnoreSpec

        return [(holder.store.location, GitIgnoreSpec.from_lines(holder.settings.ignore)) for holder in holders]

    def is_ignored(self, path: str) -> bool:
        """Whether a file, or a folder written with a closing slash, is never stray."""
        folder, _, name = path.rpartition("/")
        if name in _IGNORED_FILES or path in self._markers:
            return True
        if folder and not _IGNORED_FOLDERS.isdisjoint(folder.split("/")):
            return True
        for location, rules in self._ignore_rules:
            address = self.store.location + path
            if address.startswith(location) and rules.match_file(address[len(location) :]):
                return True
        return False

    def ignored_among(self, paths: Collection[str]) -> set[str]:
        """The same for many files. Searches that run at C speed pick the few that are worth asking about."""
        joined = "\0".join(paths)
        present = [name for name in (*_IGNORED_FILES, *_IGNORED_FOLDERS, *self._markers) if name in joined]
        likely = {path for name in present for path in paths if name in path}
        for location, rules in self._ignore_rules:
            if location != self.store.location:
                likely.update(paths)
                break
            likely.update(*(filter(pattern.regex.search, paths) for pattern in rules.patterns if pattern.regex))
        return set(filter(self.is_ignored, likely))

    def stems_of(self, path: str) -> Iterator[str]:
        """The stems of the originals that a file may be derived from."""
        name = path.rpartition("/")[2]
        return (found["stem"] for pattern in self.derived if (found := pattern.search(name)) and found["stem"])

    def require_mounted(self) -> None:
        for holder in self.holders:
            self.store.require_mounted(holder.settings.marker)


def roots(site: Site) -> list[Root]:
    stores: dict[str, FileStore] = {}
    holders, unclaimed = [], []
    for registry in site.registries.values():
        if registry.root is None:
            continue
        if registry.settings.files:
            store = open_store(registry.root, site.config)
            store = stores.setdefault(store.location, store)
            holders.append(Holder(registry, registry.settings.files, store, site.reader))
        elif registry.outline.model == "B" and "://" not in registry.root:
            # Rows stand for these files, and nobody has said which column names them.
            unclaimed.append(open_store(registry.root, site.config).location)
    return [Root(store, holders, unclaimed) for store in stores.values()]
