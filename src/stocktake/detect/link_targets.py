"""Tells which links lead nowhere: to no file in a root, or to no row of a table."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Protocol
from urllib.parse import unquote

from psycopg.sql import SQL, Identifier

from stocktake.core.config.registry import split_column
from stocktake.core.errors import Unreadable
from stocktake.db.matching import Value, equalities
from stocktake.db.queries import Queries
from stocktake.db.tables import NUMBER_TYPES, Column, Table
from stocktake.detect.files.mounted import BELIEVABLE_LOSS, FEW_ABSENT
from stocktake.detect.files.roots import Root
from stocktake.files.link_parser import spellings, without_query
from stocktake.site.survey import Site

QUERIES = Queries(__file__)


class Target(Protocol):
    def absent(self, values: Collection[str]) -> set[str]:
        """Those of `values` that lead nowhere now."""

    def require_plausible(self, linked: int, absent: int) -> None:
        """Raise `Unreadable` if so many absent targets look like an outage, and not like broken links."""


@dataclass(eq=False)
class Files:
    root: Root

    def absent(self, values: Collection[str]) -> set[str]:
        self.root.require_mounted()
        store = self.root.store
        paths = {value: list(filter(None, map(store.path_of, spellings(value)))) for value in values}
        absent = {value for value in values if paths[value]}
        inspector = store.inspector(len(values))
        for attempt in range(max(map(len, paths.values()), default=0)):  # the likeliest spelling of each link first
            asked = {value: paths[value][attempt] for value in absent if attempt < len(paths[value])}
            existing = dict(inspector.existing(set(asked.values())))
            absent -= {value for value, path in asked.items() if path in existing}
        absent = {value for value in absent if not any(map(self._is_a_folder, paths[value]))}
        self.root.require_mounted()
        return absent

    def _is_a_folder(self, path: str) -> bool:
        """A web server adds the slash that a link to a folder lacks. A bucket does not."""
        store = self.root.store
        with suppress(Unreadable):  # such as a name that is too long
            return store.links is not None and any(store.files_under(f"{path}/"))
        return False

    def require_plausible(self, linked: int, absent: int) -> None:
        if self.root.marker or not absent:
            return
        is_empty = absent == linked and not any(islice(self.root.store.listing(lambda _: True), 1))
        if is_empty or absent > max(FEW_ABSENT, BELIEVABLE_LOSS * linked):
            raise Unreadable(
                f"{absent:,} of the {linked:,} files that links lead to are absent from {self.root.place}, "
                "which may not be mounted; if it is the right one, set a `marker` and restore the files"
            )


@dataclass(eq=False)
class Keys:
    """The rows of any of some tables. With `in_url`, a value is the end of a URL that starts with the key."""

    site: Site
    columns: Sequence[str]  # each a `table.column`
    in_url: bool = field(kw_only=True)

    def absent(self, values: Collection[str]) -> set[str]:
        absent = set(values)
        for table_name, column_name in map(split_column, self.columns):
            table = self.site.inventory.find(table_name)
            if table is None:
                raise Unreadable(f"the table {table_name}, to which links lead, does not exist")
            column = table.columns[column_name]
            keys = {value: keys_in_url(value, column) if self.in_url else {value} for value in absent}
            present = self._present(table, column, set().union(*keys.values()))
            absent = {value for value in absent if keys[value] and keys[value].isdisjoint(present)}
        return absent

    def _present(self, table: Table, column: Column, keys: set[str]) -> set[str]:
        present: set[str] = set()
        with self.site.reader.snapshot(table) as snapshot:
            for equal in equalities(Value(Identifier("stocktake_link", "key")), Value.of(column)):
                query = QUERIES["present"].format(table=table.source, equal=SQL("({})").format(equal))
                present.update(key for (key,) in snapshot.read(query, list(keys - present)))
        return present

    def require_plausible(self, linked: int, absent: int) -> None:
        """A table cannot be unmounted."""


def keys_in_url(rest: str, column: Column) -> set[str]:
    """`12.png`, `12/photo.png` and `12-a-title` all name the row 12. `app.css` names no row of a numbered table."""
    path = unquote(without_query(rest)).replace("\0", "")
    if column.base_type in NUMBER_TYPES:
        return set(re.findall(r"\A-?[0-9]+(?=[-_./]|\Z)", path))
    if column.base_type == "uuid":
        return set(re.findall(r"\A[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}(?![0-9a-zA-Z])", path))
    first = path.partition("/")[0]
    return {without_query(rest), path, first, first.rpartition(".")[0]} - {""}
