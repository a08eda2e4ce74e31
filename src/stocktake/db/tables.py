"""A table and its columns as PostgreSQL describes them, and the column that tells a person which row is meant."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from psycopg.sql import SQL, Identifier

from stocktake.core.errors import ConfigError
from stocktake.core.text import suggestion

INTEGER_TYPES = frozenset({"int2", "int4", "int8"})
NUMBER_TYPES = INTEGER_TYPES | {"numeric", "float4", "float8"}
# The share of the server's lock table that reading one table may take. A query locks each partition and each index.
LOCK_SHARE = 0.05
_LONGEST_VALUE = 200
_TITLES = (
    *("title", "headline", "subject", "display name", "name", "label", "caption"),
    *("filename download", "original filename", "original name", "upload name", "slug"),
)
_SECRET_NAME = re.compile(
    r"passw|passphrase|secret|token|credential|(api|access|licen[cs]e) ?key"
    r"|\b(pass|pwd?|pin|otp|totp|mfa|tfa|hash|salt|digest|signature|session|cookie|auth|private)s?\b"
)


@dataclass(frozen=True)
class Column:
    schema: str
    table: str
    name: str
    declared_type: str  # as format_type spells it, quoted where needed
    base_type: str  # pg_type.typname, looking through domains
    category: str  # pg_type.typcategory: S for strings, N for numbers, A for arrays, ...
    not_null: bool
    has_default: bool
    max_length: int | None
    collation: str | None  # quoted; None for the default one
    readable: bool = True  # whether the role has SELECT on it, or on its table
    is_read_in_parts: bool = False

    @property
    def sql(self) -> Identifier:
        """The fully qualified name, which no alias can shadow. The parts of a table go by its bare name, though."""
        if self.is_read_in_parts:
            return Identifier(self.table, self.name)
        return Identifier(self.schema, self.table, self.name)

    @property
    def type_sql(self) -> SQL:
        return SQL(self.declared_type)


@dataclass(frozen=True)
class TableName:
    oid: int
    schema: str
    name: str
    kind: str  # pg_class.relkind
    is_partition: bool
    in_extension: bool
    estimated_rows: int

    @property
    def qualified(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def sql(self) -> Identifier:
        return Identifier(self.schema, self.name)


@dataclass(frozen=True)
class Table(TableName):
    columns: Mapping[str, Column] = field(compare=False, repr=False)
    key: tuple[str, ...]  # the primary key, or else the narrowest unique index on NOT NULL columns
    has_children: bool = False  # partitions, or tables that inherit from it
    is_read_in_parts: bool = False  # one query over all of its children would take too many locks
    is_too_wide_a_view: bool = False  # a view cannot be read in parts, and this one could fill the lock table
    lockable: bool = False  # LOCK takes no materialized view or foreign table, and needs more than column grants
    lock_share: float = 0  # the part of the server's lock table that one query on all of it takes

    @property
    def source(self) -> "Source":
        """The table as a FROM item, for a query that `Snapshot.read` runs. It takes no alias."""
        return Source(self)

    @property
    def allows_tablesample(self) -> bool:
        """Whether `source` may be followed by TABLESAMPLE, which neither a view nor a group of partitions takes."""
        return self.kind in "rpm" and not self.is_read_in_parts

    def column(self, name: str, option: str) -> Column:
        """The column that the configuration's `option` names."""
        if name not in self.columns:
            raise ConfigError(f"{option}: {self.qualified} has no column '{name}'.{suggestion(name, self.columns)}")
        return self.columns[name]


class Source(Identifier):
    """A table's name, which `Snapshot.read` may replace with one group of its partitions after another."""

    def __init__(self, table: Table) -> None:
        super().__init__(table.schema, table.name)
        self.table = table


def fit_in_one_query(*tables: Table) -> bool:
    """Whether a single query sees all rows of these tables, as a join or a GROUP BY needs.

    If not, `Snapshot.read` runs the query several times, and the caller must put the results together.
    """
    return not any(table.is_read_in_parts for table in tables)


def words(name: str) -> str:
    """`displayName2` and `display_name` both read `display name`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+", " ", name).lower().strip()


def singulars(word: str) -> set[str]:
    """A word, and what it may be the plural of."""
    return {word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)} - {""}


@cache
def looks_secret(name: str) -> bool:
    """Whether a column or a table of this name may hold passwords, tokens or the like."""
    return bool(_SECRET_NAME.search(words(name)))


def holds_secrets(column: Column) -> bool:
    """A number is no secret, even in a column such as `auth_user_id`."""
    return column.category != "N" and looks_secret(column.name)


def quoted(value: str, column: Column | None = None) -> str:
    """A row's value as a detail shows it: cut short, and withheld if its column may hold secrets."""
    if column and holds_secrets(column):
        return "a value"
    if len(value) > _LONGEST_VALUE:
        return f'"{value[:_LONGEST_VALUE]}..."'
    return value if value.isdigit() else f'"{value}"'


def title_column(table: Table) -> Column | None:
    if looks_secret(table.name):
        return None
    texts = [column for column in table.columns.values() if column.category == "S" and column.readable]
    by_words = {words(column.name): column for column in reversed(texts)}
    return next((by_words[title] for title in _TITLES if title in by_words), None)


def with_title(detail: str, title: str | None) -> str:
    """A unit's detail, followed by the title of its row if there is one."""
    return f'{detail} (in "{title}")' if title else detail
