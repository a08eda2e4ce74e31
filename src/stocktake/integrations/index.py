"""What detection needs from an index, and how one is opened."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar

from stocktake.core.config.mirror import MirrorSettings
from stocktake.core.config.section import Section
from stocktake.core.config.settings import Config
from stocktake.core.errors import ConfigError
from stocktake.core.text import suggestion
from stocktake.db.inventory import Inventory
from stocktake.db.reader import Reader
from stocktake.db.tables import Table
from stocktake.integrations.kinds import INDEXES

Scalar = str | int | float | Decimal
_Settings = TypeVar("_Settings", bound=Section)


class Field(NamedTuple):
    """Something to read of each point. A `vector` or a `filter` gives one value if the point has or passes it."""

    source: str | None  # a path or a column, or None for the point's id; for a filter, the filter as text
    role: Literal["value", "text", "vector", "filter"] = "value"


class Point(NamedTuple):
    id: str
    values: list[list[Scalar]]  # one list for each field that was asked for


@dataclass(frozen=True)
class Surroundings:
    """What an index may use of the site."""

    config: Config
    reader: Reader
    inventory: Inventory


class Index(ABC):
    """Making one reads nothing. Every method raises `Unreadable` where it cannot give the whole truth."""

    kind: ClassVar[str]  # its row in INDEXES
    label: str  # for messages
    address: str  # two indexes with the same address are surely one
    filter: Field | None = None  # the points that this mirror is about; `points` does not apply it by itself
    is_far = False  # whether it pays to list the points first, and then to ask for the text of only some
    why_unreadable_as_part: str | None = None  # set by `as_part_of` where the keys cannot be read in the other index

    @abstractmethod
    def validate(self, field: Field, option: str) -> None:
        """Raise `ConfigError` if `field` can name nothing here."""

    @abstractmethod
    def points(
        self, fields: Sequence[Field], *, ids: Sequence[str] | None = None, any_of: Sequence[Field] = ()
    ) -> Iterator[Point]:
        """Every point, in no order. It may leave out those that pass none of the filters `any_of`.

        Only an index that `is_far` is asked for `ids`.
        """

    def as_part_of(self, other: Self, keys: Sequence[Field]) -> "Index | None":
        """An index at another address may hold points of this one: an alias does, and so does the table of a view.

        Returns None if it holds none. Otherwise it returns this index with a `filter` that picks its points there.
        `keys` are the fields that hold a key here.
        """
        return None

    def collection_of(self, point_id: str) -> str:
        """The short name of the place where a point lies."""
        return self.label

    def own_id(self, point_id: str) -> str:
        """A point's id within that place."""
        return point_id

    def own_database(self) -> Inventory | None:
        """The tables of the PostgreSQL database that holds the index, unless that is the watched one."""
        return None

    def validate_ids_as_keys(self, rows: Table, option: str) -> None:  # noqa: B027 - most ids are the site's choice
        """Raise `ConfigError` if the points' ids cannot be the keys of `rows`."""

    def is_always_there(self, field: Field) -> bool:
        """Whether `validate` proves that the field exists, as it does for a column and cannot for a path."""
        return False

    def watched_table(self) -> Table | None:
        """The table that holds the points, if a query in the watched database can join it with the rows."""
        return None

    def fingerprint(self) -> str | None:
        """What a plan remembers of the index, where its options alone do not say which one it is."""
        return None

    def objection_to_deleting(self, row_tables: Sequence[Table]) -> str | None:
        """Why no point may be deleted here. `row_tables` hold the rows that it mirrors."""
        return None

    def close(self) -> None:  # noqa: B027 - most indexes keep nothing open
        """Give back its connections. It may be used again afterwards."""


def kind_of(options: Mapping[str, Any], option: str) -> str:
    kinds = [kind for kind in INDEXES if kind in options]
    if len(kinds) != 1:
        hint = "" if kinds else next(filter(None, (suggestion(name, INDEXES) for name in options)), "")
        raise ConfigError(f"{option} takes exactly one of {', '.join(f'`{kind}`' for kind in INDEXES)}.{hint}")
    return kinds[0]


def open_index(options: Mapping[str, Any], surroundings: Surroundings, option: str = "mirror") -> Index:
    """`options` are those of a mirror that say where the index is."""
    index: Index = INDEXES[kind_of(options, option)].load_reader()(options, surroundings, option)
    return index


def read_settings(settings: type[_Settings], options: Mapping[str, Any], option: str) -> _Settings:
    """Validate the options of one kind of index. No value is echoed, because a URL may hold a password."""
    known = settings.option_names() + MirrorSettings.option_names()
    for name in options:
        if name not in known:
            kind = kind_of(options, option)
            raise ConfigError(f"unknown option {option}.{name} for a `{kind}` mirror.{suggestion(name, known)}")
    return settings.read(options, option)
