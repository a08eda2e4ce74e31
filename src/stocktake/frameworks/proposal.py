"""What a framework tells `init`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, Self

from psycopg.sql import SQL, Composable

from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.db.snapshot import Row
from stocktake.db.tables import Table
from stocktake.errors import Unreachable, Unreadable

QUERIES = Queries(__file__)
Value = bool | str | Sequence[str] | Mapping[str, str]
_LOOKUPS = 20  # for each group of rows, in a root whose listing may be only a sample
_MOST_GROUPS = 20
_TOO_MANY_TO_ALL_BE_LOST = 5


class GivenRoot(Protocol):
    """A folder or a bucket that `init` was given."""

    @property
    def root(self) -> str:
        """As the configuration will spell it."""

    @property
    def paths(self) -> Collection[str]:
        """Its files, or a sample of them."""

    def holds(self, path: str) -> bool: ...


class ProposedOption(NamedTuple):
    name: str
    value: Value
    why: str = ""


@dataclass
class Section:
    header: tuple[str, ...]
    why: str = ""
    options: list[ProposedOption] = field(default_factory=list)

    def set(self, name: str, value: Value | None, why: str = "") -> Self:
        if value is not None:
            self.options.append(ProposedOption(name, value, why))
        return self


@dataclass
class FrameworkProposal:
    sections: list[Section]  # the framework's own comes first
    found: list[str] = field(default_factory=list)
    attention: list[str] = field(default_factory=list)  # what only a person can settle
    own_tables: set[int] = field(default_factory=set)  # its bookkeeping, logs and revisions: nothing to learn there
    registered: set[int] = field(default_factory=set)  # the tables that have a registry with no further section
    columns: set[tuple[int, str]] = field(default_factory=set)  # those that already have a rule, by table
    explained: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # paths, by watched root
    link_prefixes: list[str] = field(default_factory=list)  # it checks the links whose prefix ends in one of these
    closed_schema: str | None = None  # any other table in this schema is a finding, so it must not be registered
    coverage_ignore: list[str] = field(default_factory=list)

    @property
    def section(self) -> Section:
        return self.sections[0]

    def add(self, *header: str) -> Section:
        self.sections.append(Section(header))
        return self.sections[-1]


@dataclass
class Whereabouts:
    """Where the files of a table's rows were found. The rows may be split into groups, such as storage locations."""

    rows: Counter[str] = field(default_factory=Counter)
    paths: dict[str, dict[str, set[str]]] = field(default_factory=dict)  # by group, then by root

    def root_of(self, group: str = "") -> str | None:
        """The root that holds the most of a group's files."""
        found = {root: len(paths) for root, paths in self.paths.get(group, {}).items() if paths}
        return max(found, key=found.__getitem__, default=None)

    def is_elsewhere(self, group: str = "") -> bool:
        return self.root_of(group) is None and self.rows[group] >= _TOO_MANY_TO_ALL_BE_LOST

    def paths_in(self, root: str, group: str = "") -> set[str]:
        return self.paths.get(group, {}).get(root, set())


def look_for_files(
    reader: Reader,
    table: Table,
    column: str,
    roots: Sequence[GivenRoot],
    *,
    group_by: str | None = None,
    path_of: Callable[[str, str], str] = lambda value, root: value,
) -> Whereabouts:
    found, listings = Whereabouts(), {each.root: set(each.paths) for each in roots}
    first_values = defaultdict(list)
    groups = table.columns[group_by].sql if group_by else SQL("''")
    for group, value in _values_if_readable(reader, table, groups, table.columns[column].sql):
        if group not in found.paths:
            if len(found.paths) == _MOST_GROUPS:
                continue
            found.paths[group] = {root: set() for root in listings}
        found.rows[group] += 1
        if found.rows[group] <= _LOOKUPS:
            first_values[group].append(value)
        for root, listing in listings.items():
            if (path := path_of(value, root)) in listing:
                found.paths[group][root].add(path)
    for group, values in first_values.items():
        if found.root_of(group) is None:
            for each in roots:
                paths = (path_of(value, each.root) for value in values)
                found.paths[group][each.root].update(filter(each.holds, paths))
    return found


def _values_if_readable(reader: Reader, table: Table, group: Composable, column: Composable) -> Iterator[Row]:
    """A table that cannot be read counts as empty here. It is `check` that reports it."""
    try:
        with reader.snapshot(table) as snapshot:
            yield from snapshot.read(QUERIES["file_values"].format(table=table.source, group=group, column=column))
    except Unreachable:
        raise
    except Unreadable:
        return
