"""What a framework tells a run, and what it tells `init`."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol

from psycopg.sql import SQL, Composable

from stocktake.core.config.blocks import Block
from stocktake.core.config.files import FilesSettings
from stocktake.core.config.registry import RelationSettings
from stocktake.core.config.settings import Config
from stocktake.core.errors import unless_unreadable
from stocktake.core.model import Note
from stocktake.db.inventory import Inventory
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.db.snapshot import Row
from stocktake.db.tables import Table

QUERIES = Queries(__file__)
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


@dataclass
class FrameworkProposal:
    """What all frameworks of a site tell `init`."""

    sections: list[Block] = field(default_factory=list)
    found: list[str] = field(default_factory=list)
    attention: list[str] = field(default_factory=list)  # what only a person can settle
    own_tables: set[int] = field(default_factory=set)  # its bookkeeping, logs and revisions: nothing to learn there
    registered: set[int] = field(default_factory=set)  # the tables that have a registry with no further section
    columns: set[tuple[int, str]] = field(default_factory=set)  # those that already have a rule, by table
    explained: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # paths, by watched root
    file_tables: dict[str, Table] = field(default_factory=dict)  # by root that no registry names: one with files there
    link_prefixes: list[str] = field(default_factory=list)  # it checks the links whose prefix ends in one of these
    closed_schemas: set[str] = field(default_factory=set)  # any other table there is a finding
    coverage_ignore: list[str] = field(default_factory=list)

    @property
    def section(self) -> Block:
        """That of the framework whose turn it is."""
        return next(section for section in reversed(self.sections) if section.header[0] != "registry")

    def may_register(self, table: Table) -> bool:
        is_ignored = any(fnmatchcase(table.name, pattern) for pattern in self.coverage_ignore)
        return table.schema not in self.closed_schemas and not (is_ignored and table.oid in self.own_tables)

    def add(self, *header: str) -> Block:
        self.sections.append(Block(header))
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
    with unless_unreadable(), reader.snapshot(table) as snapshot:
        yield from snapshot.read(QUERIES["file_values"].format(table=table.source, group=group, column=column))


@dataclass(frozen=True)
class SkippedMentions:
    """A log or a cache, whose text keeps no file alive."""

    table: str  # with its schema
    label: str  # words for the report
    columns: tuple[str, ...] = ()  # empty for all
    where: str | None = None  # SQL that is true for the rows that are skipped; None for all


class EmbeddedLink(NamedTuple):
    """A place in some content that points to a row."""

    link: str  # as a person would look for it in the content
    targets: tuple[str, ...]  # each a `table.column`; the value has to be in one of them
    value: str
    host: str = ""  # set where the link names a host that may be another site's


class Dependents(NamedTuple):
    """Rows that exist for the sake of the row that they refer to, as renditions and tags do. They are no use of it."""

    table: Table
    column: str
    file_column: str | None = None  # where each has a file that was made from that row's


def embeds_topic(number: int, code: str) -> str:
    """Where scans remember what one of a registry's `Embeds` has learnt."""
    return f"embeds {number}:{code}"


class Embeds(ABC):
    """Finds the references in one table's content, in a notation that only the framework knows."""

    columns: Sequence[str]
    markers: Sequence[str]  # a value that holds none of these texts has no reference, and is not fetched

    @abstractmethod
    def references(self, column: str, text: str) -> Iterator[EmbeddedLink]: ...

    def prepare(self, remembered: Iterable[Note]) -> None:  # noqa: B027
        """Called before any content is read, with what `learnt` gave in earlier scans."""

    def learnt(self) -> Iterable[Note]:
        """What later scans may no longer be able to find out."""
        return ()

    def once_existed(self, values: Collection[str]) -> set[str]:
        """Those of these absent targets that the site is known to have had, so that a link to them is its own."""
        return set()


@dataclass
class TableRules:
    is_listed: bool = False  # the framework lists the table itself, so it is a fault if the table is gone
    relations: list[RelationSettings] = field(default_factory=list)
    files: list[FilesSettings] = field(default_factory=list)
    embeds: Embeds | None = None
    left_out: list[str] = field(default_factory=list)  # sentences that say what is not checked


@dataclass
class Rules:
    tables: defaultdict[str, TableRules] = field(default_factory=lambda: defaultdict(TableRules))  # by bare name
    fits_inventory: bool = True  # false if a table came or went since the inventory was read


@dataclass(frozen=True)
class Locations:
    """A table of files whose rows each say which folder or bucket they lie in."""

    table: Table
    column: str
    noun: str  # the framework's word for one location
    has_file: Composable  # false for the rows whose upload has not finished


class Framework(ABC):
    """One site's framework. Making it reads no rows, and raises ConfigError if its tables are not there."""

    name: ClassVar[str]  # of its section
    title: ClassVar[str]
    signature: ClassVar[tuple[str, ...]]  # the tables that every site has; the first stands for the framework

    def __init__(self, config: Config, inventory: Inventory, reader: Reader) -> None:
        self.config, self.inventory, self.reader = config, inventory, reader
        self.settings = config.frameworks[self.name]
        self.schema = self.settings.schema_name
        self.main_table = self.require(self.signature[0])

    @classmethod
    def find_schema(cls, inventory: Inventory) -> str | None:
        """Where this framework's tables lie, if the database has them. The search path comes first."""
        schemas = (table.schema for table in inventory.tables if table.name == cls.signature[0])
        return next((each for each in schemas if all(inventory.exists(f"{each}.{n}") for n in cls.signature)), None)

    @abstractmethod
    def rules(self) -> Rules:
        """Raises `Unreadable` if they cannot be read in full."""

    @abstractmethod
    def propose(self, proposal: FrameworkProposal, roots: Sequence[GivenRoot], *, has_catalog: bool) -> None:
        """Fill in what `init` should write and know. `proposal.section` is the framework's own section."""

    def may_have_rules(self, table: Table) -> bool:
        """Whether a table's registries are unverifiable while `rules` cannot be read."""
        return False

    def amend(self, table: Table, rule: FilesSettings) -> FilesSettings:
        """A file rule of any table, with what the framework knows about the folder added."""
        return rule

    def skipped_mentions(self) -> list[SkippedMentions]:
        """A table that the site does not have is dropped from the list."""
        return []

    def is_own_table(self, table: Table) -> bool:
        """Whether a table is the framework's own bookkeeping, and holds nothing of the site's design."""
        return False

    def dependents(self, table: Table) -> list[Dependents]:
        return []

    def uses(self, table: Table) -> Mapping[str, Iterable[str]]:
        """The keys of a table's rows that are in use although no rule shows it, by the table that says so."""
        return {}

    def locations(self) -> Locations | None:
        return None

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The tables of its schema by name, without partitions and views."""
        plain = [each for each in self.inventory.tables if each.schema == self.schema and each.kind in "rp"]
        self.inventory.preload(each.qualified for each in plain)
        return {each.name: self.require(each.name) for each in plain if not (each.is_partition or each.in_extension)}

    def qualified(self, name: str) -> str:
        return f"{self.schema}.{name}"

    def find(self, name: str) -> Table | None:
        return self.inventory.find(self.qualified(name))

    def require(self, name: str) -> Table:
        return self.inventory.require(self.qualified(name), f"{self.name}.schema")

    def spelling(self, name: str) -> str:
        """The shortest name that means this table of its schema and no other, even if the table is gone."""
        return name if self.inventory.find(name) == self.find(name) else self.qualified(name)
