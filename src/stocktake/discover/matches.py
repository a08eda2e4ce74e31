"""Tries a column's values against the files of a place."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from psycopg.sql import SQL, Identifier

from stocktake.db.queries import Queries
from stocktake.discover.file_columns import Candidate
from stocktake.discover.layout import Layout, Sample, best_layout
from stocktake.discover.place import Place, base_name

QUERIES = Queries(__file__)

# owner: each value must have its file. keeper: its files are not stray, and a value without one is no fault.
Role = Literal["owner", "keeper", "guess"]
_SIZES_COMPARED = 25


@dataclass
class Match:
    candidate: Candidate
    layout: Layout
    hits: dict[str, Sample] = field(repr=False)
    tried: int
    elsewhere: list[str] = field(repr=False)  # files with the name of a value that the layout finds no file for
    role: Role = "guess"
    is_shared: bool = False  # the column also names files in another place
    files: set[str] = field(default_factory=set, repr=False)  # the hits, and those beyond the sample
    is_whole: bool = True  # no search of the column was cut short

    @property
    def rate(self) -> float:
        return len(self.hits) / self.tried

    @property
    def is_chance(self) -> bool:
        """Whether the files lie in folders that follow a rule other than the layout, which fits only some."""
        return bool(self.layout.folder or self.layout.prefixes) and 4 * len(self.elsewhere) > len(self.hits)

    def path_sql(self) -> str | None:
        """None where `column` and `strip_prefix` say it all."""
        candidate = self.candidate
        if candidate.form == "scalar" and not self.layout.needs_sql:
            return None
        value = candidate.value_sql(Identifier(candidate.column.name))
        key = SQL("{}::text").format(Identifier(candidate.table.key[0] if candidate.table.key else "ctid"))
        if self.layout.url_encoded and candidate.form not in ("scalar", "stem"):
            return QUERIES["for_each"].format(path=self.layout.sql(SQL("it"), key), values=value).as_string()
        return (self.layout.sql(value, key) if self.layout.needs_sql else value).as_string()

    def size_column(self, place: Place) -> str | None:
        compared = list(self.hits.items())[:_SIZES_COMPARED]
        for index, name in enumerate(self.candidate.size_columns):
            pairs = [(str(place.size(path)), sample.sizes[index]) for path, sample in compared if sample.sizes[index]]
            equal = sum(actual == stored for actual, stored in pairs)
            # A default of 0 in rows that predate the column is no truncated file.
            if 2 * equal > len(pairs) and not any(stored == "0" != actual for actual, stored in pairs):
                return name
        return None


def _match(candidate: Candidate, place: Place) -> Match | None:
    layout = best_layout(candidate.samples, place, candidate.label)
    if layout is None:
        return None
    if candidate.form == "text":  # links to other things are no sign of files elsewhere
        layout = replace(layout, only_prefixed=False)
    hits = layout.hits(candidate.samples, place)
    local = [sample for sample in candidate.samples if not layout.passes_over(sample)]
    tried = len({layout.path(sample, place) or sample.value for sample in local})
    if not hits:
        return None
    missed = {base_name(sample.value) for sample in local if not layout.hits([sample], place)}
    elsewhere = [path for name in missed for path in place.by_base_name.get(name, ()) if path not in hits]
    return Match(candidate, layout, hits, max(tried, len(hits)), elsewhere, files=set(hits))


def matches_among(candidate: Candidate, places: Sequence[Place]) -> dict[Place, Match]:
    """A place counts only if it has files for values that no better place has, so that a row is judged once."""
    readings = ({place: each for place in places if (each := _match(way, place))} for way in candidate.readings())
    found = max(readings, key=lambda matches: sum(len(each.hits) for each in matches.values()))
    chosen: dict[Place, Match] = {}
    placed: set[str] = set()
    for place in sorted(found, key=lambda place: (-len(found[place].hits), found[place].layout.needs_sql)):
        values = {sample.value for sample in found[place].hits.values()}
        if not placed >= values:
            chosen[place] = found[place]
            placed |= values
    prefixes = [each.layout.prefixes for each in chosen.values()]
    for each in chosen.values() if len(chosen) > 1 else ():
        each.is_shared = True
        each.layout = replace(each.layout, only_prefixed=all(prefixes) and len(set(prefixes)) == len(prefixes))
    return chosen
