"""The records that a look works with."""

from dataclasses import dataclass
from typing import NamedTuple

KEYLESS = "point:"  # starts the unit of a point without a key
UNINDEXED = "unindexed"


class MirroredRow(NamedTuple):
    key: str  # what its points name it by, which is its unit unless the mirror has `on`
    unit: str
    is_wanted: bool  # whether it should be indexed
    is_recent: bool  # whether it changed within `grace`
    version: str  # empty where it claims nothing, as is `chunks`
    chunks: str
    text_size: int
    title: str


class PointKey(NamedTuple):
    """One key that one mirror reads in a point."""

    key: str
    kinds: str
    point_id: str
    claims_of_point: int  # by all the mirrors that see the point
    has_vector: bool
    version: str
    version_is_number: bool
    # The fingerprint of the chunk's text. Its length is 0 where there is none, or where it was not read.
    text_length: int
    text_anchor: str
    text_hash: int


class Unwanted(NamedTuple):
    """A claim that no row answers. A point without any claim has one of these too, with an empty key."""

    point_id: str
    claims_of_point: int
    scope: str
    key: str
    unit: str  # empty for a key that no row could have
    has_row: bool
    title: str


class Ghost(NamedTuple):
    """A point that no row wants."""

    point_id: str
    scope: str  # the mirror that reports it
    claims: tuple[Unwanted, ...]  # of that mirror; if one of them has a unit, all have
    copies: int  # more than 1 only for equal rows of a table without a key

    @property
    def units(self) -> list[str]:
        return [claim.unit for claim in self.claims if claim.unit]

    @property
    def signature(self) -> int:
        return hash((self.point_id, self.scope, *self.units))


class RowFault(NamedTuple):
    """What is wrong with the points of a row that should be indexed."""

    key: str
    unit: str
    reason: str  # UNINDEXED, or why it is stale: "version", "chunks" or "text"
    expected: str  # what the row held, so that a row that changes between two looks is told from one that does not
    detail: str

    @property
    def signature(self) -> int:
        return hash((self.unit, self.reason, self.expected))


@dataclass
class MirrorCounts:
    """What one mirror has in all."""

    points: int = 0
    wanted_rows: int = 0
    recent_rows: int = 0
    matches: int = 0  # claims whose row exists
    versions: int = 0  # points that have one
    texts: int = 0
