"""Finds the collections that birth records name for given codes."""

import sys
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from psycopg.sql import SQL, Composable, Identifier

from stocktake.db.matching import TARGET, Value, as_target, indexed_equalities, looks_like_uuid
from stocktake.db.queries import Queries, text_array
from stocktake.db.reader import Reader
from stocktake.db.snapshot import Row, Snapshot
from stocktake.db.tables import INTEGER_TYPES, Column, Table

QUERIES = Queries(__file__)
MOST_CODES = 200_000  # that are looked up at a time
# In the time of one look-up in an index, a pass reads this many records, and a walk steps over this many codes.
_ROWS_FOR_A_LOOKUP, _CODES_FOR_A_LOOKUP = 15, 200
_TYPES_THAT_SORT_ALIKE = ({"text", "varchar"}, INTEGER_TYPES, {"uuid"})


class Birthplaces:
    """All registries of a run share one.

    A birth table may have to be read in full to find a code. So each registry says in its first look which codes it
    `expects` to ask about, and the first to ask has all of them looked up together.
    """

    def __init__(self, reader: Reader, births: Table, code: Column, collection: Column) -> None:
        self._reader, self._births, self._code, self._collection = reader, births, code, collection
        self._lock = threading.Lock()
        self._expected: defaultdict[str, set[str]] = defaultdict(set)  # by the type of the codes
        self._known: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)

    def expect(self, code: Value, codes: Collection[str]) -> None:
        with self._lock:
            if len(self._expected[code.declared_type]) + len(codes) <= MOST_CODES:
                self._expected[code.declared_type].update(codes)

    def of(self, code: Value, codes: Iterable[str]) -> dict[str, list[str]]:
        """For each of `codes` that has birth records, their collections. `code` gives their type."""
        with self._lock:
            known, wanted = self._known[code.declared_type], set(codes)
            expected = self._expected.pop(code.declared_type, set())
            found = self._read(code, (wanted | expected).difference(known))
            known.update((each, found.get(each, [])) for each in expected if each not in known)
            return {each: places for each in wanted if (places := known.get(each) or found.get(each))}

    def _read(self, code: Value, codes: set[str]) -> dict[str, list[str]]:
        found = defaultdict[str, list[str]](list)
        codes.discard("")
        if not codes:
            return found
        given, stored = replace(code, collation=None).read_from(SQL("stocktake_given")), Value.of(self._code, TARGET)
        ways = indexed_equalities(given, stored, uuid_spellings=any(map(looks_like_uuid, codes)))
        sort_alike = len(ways) == 1 and any({given.type, stored.type} <= family for family in _TYPES_THAT_SORT_ALIKE)
        with self._reader.snapshot(self._births) as snapshot:
            records = self._by_collection(snapshot, given, codes) if sort_alike else None
            for each, place in self._by_code(snapshot, ways, codes) if records is None else records:
                found[each].append(sys.intern(place))
        return found

    def _by_code(self, snapshot: Snapshot, ways: Iterable[Composable], codes: set[str]) -> Iterator[Row]:
        collection = Identifier(TARGET, self._collection.name)
        for part in snapshot.parts(self._births):
            for equal in ways:
                query = QUERIES["by_code"].format(births=as_target(part), collection=collection, equal=equal)
                yield from snapshot.stream(query, text_array(codes))

    def _by_collection(self, snapshot: Snapshot, given: Value, codes: set[str]) -> list[Row] | None:
        """Through an index on (collection, code). None where there is none, or a pass over the table costs less."""
        births, names = self._births, (self._collection.name, self._code.name)
        most_lookups = births.estimated_rows // _ROWS_FOR_A_LOOKUP
        if births.has_children or len(codes) > most_lookups:
            return None
        if not snapshot.value(QUERIES["is_indexed_by_collection_alone"], births.oid, *names):
            return None
        sortable = replace(given, collation=self._code.collation).read_from(SQL("stocktake_given"))
        collection, code = (Identifier(TARGET, name) for name in names)
        query = QUERIES["by_collection"].format(
            births=as_target(births.sql), collection=collection, code=code, given=sortable.sql
        )
        # Each collection costs three look-ups, and a quick walk over the codes.
        most_collections = most_lookups // (3 + len(codes) // _CODES_FOR_A_LOOKUP)
        records = snapshot.rows(query, text_array(codes), most_collections, most_lookups)
        return None if records == [(None, None)] else records
