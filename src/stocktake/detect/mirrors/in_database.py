"""Lets PostgreSQL compare a mirror table with its rows, so that what agrees is never fetched.

SQL joins keys only where they are spelled alike. So it merely names suspects for a look to judge, and says whether any
key is spelled otherwise. Text is the exception: its verdict is final, because no text may leave the database.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from psycopg.sql import SQL, Composable, Composed, Identifier, Literal

from stocktake.db.queries import Queries, configured
from stocktake.db.tables import Table, fit_in_one_query
from stocktake.detect.mirrors.keys import joined
from stocktake.detect.mirrors.mirror import Mirror
from stocktake.detect.mirrors.records import MirrorCounts, RowFault
from stocktake.detect.mirrors.texts import SPACING, text_fault
from stocktake.integrations.index import Field
from stocktake.integrations.selectors import LIST_MARK, selector

QUERIES = Queries(__file__)
MOST_SUSPECTS = 50_000  # with more, a look reads everything
_ESCAPED = SQL(r"replace(replace({}, E'\\', E'\\\\'), ',', E'\\,')")
# A regular expression is slow for each match, so the two commonest characters are taken out before it.
_WITHOUT_SPACING = SQL(r"regexp_replace(replace(replace({}, ' ', ''), E'\n', ''), {}, '', 'g')")


@dataclass
class Screening:
    counts: MirrorCounts = field(default_factory=MirrorCounts)
    suspects: list[str] = field(default_factory=list)  # keys as points spell them, with their prefix
    is_cut: bool = False  # whether there are more suspects
    has_keyless_points: bool = False
    joins_plainly: bool = True  # false if a point names a row in another spelling, or in a list


class Join:
    """The SQL of one mirror whose table is in the watched database."""

    def __init__(self, mirror: Mirror, table: Table, key_parts: Sequence[Composable], *, has_json_key: bool) -> None:
        self._mirror, self._table, self._has_json_key = mirror, table, has_json_key
        self._prefix = mirror.settings.strip_prefix or ""
        self._key = key_parts[0]
        if len(key_parts) > 1:
            self._prefix = joined([self._prefix])
            self._key = SQL(" || ',' || ").join(map(_ESCAPED.format, key_parts))
        self._filter = SQL("({} IS TRUE)").format(configured(mirror.index.filter and mirror.index.filter.source))
        self._text = self._as_text(mirror.text_field)

    @classmethod
    def of(cls, mirror: Mirror) -> "Join | None":
        table = mirror.index.watched_table()
        if table is None or not fit_in_one_query(table, mirror.registry.rows.table):
            return None
        keys = [selector(table, each) for each in mirror.key_fields]
        parts = [SQL("nullif({}, '') COLLATE \"C\"").format(key.text) for key in keys if key.text]
        if len(parts) < len(keys):
            return None
        return cls(mirror, table, parts, has_json_key=any(key.is_json for key in keys))

    @property
    def can_compare_text(self) -> bool:
        return self._text is not None

    def _as_text(self, field: Field | None) -> Composable | None:
        return selector(self._table, field).text if field else None

    def _query(self, name: str, **more: Any) -> Composed:
        mirror, rows = self._mirror, self._mirror.named_rows
        vector = mirror.vector_field
        return QUERIES[name].format(
            rows=rows.table.sql,
            row_key=SQL("({}::text || {})").format(self._prefix, rows.unit) if self._prefix else rows.unit,
            is_wanted=mirror.is_wanted,
            is_recent=mirror.is_recent,
            points=self._table.sql,
            filter=self._filter,
            point_key=self._key,
            vector=selector(self._table, vector).sql if vector else SQL("1"),
            point_text=self._point_text(),
            **more,
        )

    def _point_text(self) -> Composable:
        field = self._mirror.text_field
        if not (field and self._text):
            return SQL("NULL::text")
        if selector(self._table, field).is_json:
            return SQL("nullif({}, {})").format(self._text, LIST_MARK)
        return self._text

    def screen(self) -> Screening:
        mirror, found, unmatched = self._mirror, Screening(), set[str]()
        version = self._as_text(mirror.version_field) or SQL("NULL::text")
        # Text is counted only to learn whether its path exists, which a column need not show.
        is_a_path = mirror.text_field and not mirror.index.is_always_there(mirror.text_field)
        more = {"point_version": version, "counted_text": self._point_text() if is_a_path else SQL("NULL::text")}
        query = self._query("screening", version=mirror.version, chunks=mirror.chunks, **more)
        totals = [0] * 6
        with mirror.reader.snapshot(mirror.registry.rows.table, self._table) as snapshot:
            snapshot.rows(QUERIES["prefer_hashing"])
            for agrees, key, lacks_row, *counts in snapshot.stream(query):
                totals = [total + count for total, count in zip(totals, counts, strict=True)]
                if key is None:
                    found.has_keyless_points |= not agrees
                    continue
                found.joins_plainly &= not (self._has_json_key and LIST_MARK in key)
                if lacks_row and len(unmatched) < MOST_SUSPECTS and key.startswith(self._prefix):
                    unmatched.add(mirror.keys.form(key.removeprefix(self._prefix)))
                if len(found.suspects) < MOST_SUSPECTS:
                    found.suspects.append(key)
                else:
                    found.is_cut = True
        found.counts = MirrorCounts(*totals)
        if unmatched and list(mirror.rows(unmatched)):
            found.joins_plainly = False
        return found

    def units(self, keys: Collection[str]) -> set[str]:
        return {key.removeprefix(self._prefix) for key in keys if key.startswith(self._prefix)}

    def sees(self, keys: Sequence[str]) -> Composable:
        return SQL("({} AND {})").format(self._filter, _is_among(self._key, keys))

    @staticmethod
    def keyless_for_all(joins: Sequence["Join"]) -> Composable:
        is_seen = SQL(" OR ").join(each._filter for each in joins)
        keys = [SQL("CASE WHEN {} THEN {} END").format(each._filter, each._key) for each in joins]
        return SQL("(({}) AND coalesce({}) IS NULL)").format(is_seen, SQL(", ").join(keys))

    def text_faults(self, keys: Collection[str] | None, *, titled: bool) -> Iterator[tuple[bool, RowFault]]:
        """The rows with a chunk that is not in their text, or not so often, each with whether it is recent."""
        mirror, rows = self._mirror, self._mirror.registry.rows
        own_key, title = mirror.named_rows.unit, rows.title if titled else Literal("")
        near = SQL("true") if keys is None else _is_among(own_key, keys)
        own = self._query("own_texts", near=near, own_key=own_key, unit=rows.unit, text=mirror.text, title=title)
        chunks = self._query("chunks")
        if keys is None:
            doubted = QUERIES["doubted_keys"].format(own=own, chunks=chunks)
        else:
            doubted = SQL("SELECT key FROM ({}) AS own").format(own)
        squeezed = {
            "body_without_spacing": _WITHOUT_SPACING.format(Identifier("body"), SPACING),
            "chunk_without_spacing": _WITHOUT_SPACING.format(Identifier("chunk"), SPACING),
        }
        with mirror.reader.snapshot(rows.table, self._table) as snapshot:
            snapshot.rows(QUERIES["prefer_hashing"])
            query = QUERIES["text_faults"].format(own=own, chunks=chunks, doubted=doubted, **squeezed)
            for is_recent, *fault in snapshot.stream(query):
                yield is_recent, text_fault(*fault)


def _is_among(key: Composable, keys: Collection[str]) -> Composable:
    """They are compared as text, because some may be keys that the column could not hold."""
    return SQL("{} IN (SELECT unnest({}::text[]))").format(key, list(keys))
