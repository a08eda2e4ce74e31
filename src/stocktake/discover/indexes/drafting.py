"""Writes the mirrors into the draft, each with a `where` if the rows without a point have something in common."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from psycopg.sql import SQL, Composable, Identifier

from stocktake.core.config.blocks import Block, one_or_list
from stocktake.core.config.settings import Config
from stocktake.core.errors import Unreadable
from stocktake.core.text import plural
from stocktake.db.queries import sql_literal
from stocktake.db.rows import Rows
from stocktake.db.tables import Column, Table, looks_secret, words
from stocktake.detect.mirrors.keys import RowKeys
from stocktake.discover.database import Database
from stocktake.discover.draft import Draft, RegistryDraft
from stocktake.discover.indexes.matching import KeyMatch, Matcher
from stocktake.discover.indexes.parts import FoundMirror, mirrors_in_all, written_sql
from stocktake.discover.indexes.sources import IndexSample, collections_table, qdrant_sources, table_sources
from stocktake.frameworks.index_libraries import record_tables
from stocktake.integrations.index import Field, Surroundings, open_index
from stocktake.integrations.selectors import unqualified

SAMPLE_ROWS = 5000
_STATE = re.compile(
    r"\b(status|state|stage|visibility|visible|(un)?published|public|private|draft|live|active|enabled|disabled|"
    r"deleted|removed|discarded|trashed|archived|hidden|approved|indexed|searchable|body|content|text)\b"
)
_WITHDRAWN = re.compile("draft|archiv|delet|trash|remov|hidden|withdr|unpubl|reject|expired", re.IGNORECASE)
_MOST_STATES = 8
_ROWS_THAT_PROVE_ANY_COLUMN = 8  # with fewer, a column that is no status may set them apart by chance
_NAMES_AN_INDEX = re.compile(r"\b(chunk|embedding|vector|vec|index|passage|segment|node|fragment)(e?s)?\b")
_MOST_POINTS_READ = 500_000


class SampledRow(NamedTuple):
    is_indexed: bool
    states: tuple[str | None, ...]


class _Test(NamedTuple):
    """One way of sorting rows: by a column's value, or by whether it has one."""

    column: Column
    by_presence: bool

    @property
    def sql(self) -> Composable:
        name = Identifier(self.column.name)
        if not self.by_presence:
            return SQL("left({}::text, 60)").format(name)
        return SQL("({} <> '')::text" if self.column.category == "S" else "({} IS NOT NULL)::text").format(name)


class IndexedRows:
    """`expressions` give the states of a `SampledRow`."""

    def __init__(self, database: Database, table: Table, text: str | None = None) -> None:
        self._database, self._text = database, text
        self._tests = list(itertools.islice(_tests(table, text), 200))
        self.expressions = [test.sql for test in self._tests]

    def where(self, rows: Sequence[SampledRow]) -> tuple[str | None, float]:
        """The condition, if any, and the share of the rows that pass it which are indexed."""
        conditions: list[str] = []
        while len(conditions) < 3 and (best := max(self._splits(rows), key=lambda split: split[0], default=None)):
            _, place, kept = best
            conditions.append(self._worded(self._tests[place], kept, {row.states[place] for row in rows}))
            rows = [row for row in rows if row.states[place] in kept]
        return " AND ".join(conditions) or None, sum(row.is_indexed for row in rows) / max(len(rows), 1)

    def _splits(self, rows: Sequence[SampledRow]) -> Iterator[tuple[tuple[int, bool], int, set[str | None]]]:
        """How good each test is that sets unindexed rows apart, its place, and the states that it keeps."""
        for place, test in enumerate(self._tests):
            by_state: defaultdict[str | None, list[bool]] = defaultdict(list)
            for row in rows:
                by_state[row.states[place]].append(row.is_indexed)
            is_a_state = test.column.name == self._text or bool(_STATE.search(words(test.column.name)))
            if not 1 < len(by_state) <= _MOST_STATES or max(map(len, by_state.values())) < 2:
                continue
            # A few withdrawn rows that are still indexed are ghosts, and say nothing against the rule.
            shares = {state: sum(flags) / len(flags) for state, flags in by_state.items()}
            # But the points of a state that is left out will be deleted, so any other state is kept more readily.
            is_a_flag = is_a_state and (test.by_presence or test.column.base_type == "bool")
            least = {state: 0.5 if is_a_flag or _WITHDRAWN.search(state or "") else 0.1 for state in shares}
            kept = {state for state, share in shares.items() if share > max(shares.values()) * least[state]}
            gain = sum(len(flags) - 2 * sum(flags) for state, flags in by_state.items() if state not in kept)
            if kept and len(kept) < len(by_state) and gain >= (1 if is_a_state else _ROWS_THAT_PROVE_ANY_COLUMN):
                # Where a status decides, a row or two that are archived and indexed are likely ghosts.
                few = {state for state in kept if _WITHDRAWN.search(state or "") and len(by_state[state]) < 3}
                yield (gain, is_a_state), place, (kept - few) or kept

    def _worded(self, test: _Test, kept: set[str | None], states: set[str | None]) -> str:
        if test.by_presence:
            return self._database.emptiness_sql(test.column, is_empty="true" not in kept)
        name = self._database.quoted(test.column.name)
        if test.column.base_type == "bool" and kept in ({"true"}, {"false"}):
            return name if "true" in kept else f"NOT {name}" if None in states else f"{name} IS NOT TRUE"
        values = sorted(sql_literal(value) for value in kept if value is not None)
        tests = [f"{name} = {values[0]}" if len(values) == 1 else f"{name} IN ({', '.join(values)})"] if values else []
        tests += [f"{name} IS NULL"] if None in kept else []
        return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"


def _tests(table: Table, text: str | None) -> Iterator[_Test]:
    for column in table.columns.values():
        if not column.readable or column.name in table.key or looks_secret(column.name):
            continue
        name = words(column.name)
        is_content = column.name == text or name.endswith(("body", "content", "text"))
        is_a_kind = bool(_STATE.search(name)) or name.endswith(("type", "kind", "lang", "language", "locale"))
        if column.category in "BE" or (column.category in "SN" and is_a_kind and not is_content):
            yield _Test(column, by_presence=False)
        elif (column.name == text or _STATE.search(name)) and column.category in "SD":
            yield _Test(column, by_presence=True)


def add_indexes(draft: Draft, database: Database, config: Config, qdrant: Sequence[str]) -> list[Table]:
    """Returns the tables that hold points, or a library's notes about them. `qdrant` are URLs or folders."""
    surroundings = Surroundings(config, database.reader, database.inventory)
    sources = list(table_sources(database))
    for place in dict.fromkeys(qdrant):
        collections = list(qdrant_sources(place, surroundings))
        draft.attention += [] if collections else ["A Qdrant that was given with --qdrant has no collection."]
        sources += collections
    if not sources:
        return []
    listings = (collections_table(database, each.table, each.layout) for each in sources if each.table)
    own = [*filter(None, listings), *filter(None, map(database.inventory.find, record_tables(database.inventory)))]
    own += [each.table for each in sources if each.table and (each.layout or _NAMES_AN_INDEX.search(words(each.name)))]
    matcher = Matcher(database, [table for table in database.tables if table not in own and draft.registry_of(table)])
    writer = _Writer(draft, database, surroundings)
    for source, found in mirrors_in_all(database, matcher, sources):
        # A table of things that each have a vector also has foreign keys, which do not make it their targets' index.
        holds_text = any(each.match and each.match.text and each.match.text.is_borne_out for each in found)
        if source.table and source.table not in own and not holds_text:
            writer.add_own_vectors(source, source.table)
            continue
        own += [source.table] if source.table and source.table not in own else []
        if not found:
            draft.attention.append(f"The index {source.name} is empty. Once it has points, run `init --update`.")
        for each in found:
            writer.add(each)
    writer.name_mirrors()
    return own


class _Writer:
    def __init__(self, draft: Draft, database: Database, surroundings: Surroundings) -> None:
        self._draft, self._database, self._surroundings = draft, database, surroundings
        self._blocks: list[tuple[RegistryDraft, Block, str]] = []
        self._keys: dict[str, Rows] = {}  # the key by which each registry's mirrors name its rows

    def add(self, found: FoundMirror) -> None:
        source, part, match = found.source, found.part, found.match
        label = f"{source.name} ({part.name})" if part.name else source.name
        registry = self._draft.registry_of(match.rows.table) if match else None
        if match is None or registry is None:
            self._draft.attention.append(
                f"The index {label} is not checked, because no field of its points is the key of a table. "
                "If it does mirror one, add a `mirror` to that registry."
            )
            return
        where, share = self._selection(found, match)
        doubt = self._doubt(registry, source, match, share)
        library = f", written by {source.layout.library}" if source.layout else ""
        why = f"{match.share:.0%} of the keys tried are those of rows{library}."
        block = self._block(registry, source, part.name or source.name, f"{why} {doubt or ''}", active=not doubt)
        paths = [path for path in match.guess.paths if path]
        block.set("filter", part.filter).set("key", one_or_list(paths))
        block.set("strip_prefix", match.guess.prefix or None).set("on", match.on).set("vector", source.vector)
        block.set("where", where, "few or none of the other rows have points")
        if text := match.text:
            why = "" if text.is_borne_out else f"only {text.sound_share:.0%} of the rows tried agree"
            block.set("text", {"column": text.column, "mirror": text.path}, why, active=text.is_borne_out)
        if doubt:
            self._draft.attention.append(f"The index {label} may mirror {registry.code}, and is commented out. {doubt}")
            return
        if not match.on:
            self._use_key(registry, match.rows)
        self._draft.found.append(f"the index {label}, which mirrors {registry.code}")
        if found.strangers:
            self._draft.attention.append(
                f"No row of {registry.code} is named by {plural(found.strangers, 'sampled point')} of {label}. "
                "Such points count as ghosts. If they belong to something else, set the mirror's `filter`."
            )

    def add_own_vectors(self, source: IndexSample, table: Table) -> None:
        """Each row holds its own vector, so all that can go wrong is that it has none."""
        registry, selection = self._draft.registry_of(table), IndexedRows(self._database, table)
        if registry is None or len(table.key) != 1 or source.vector is None:
            return
        has_vector = SQL("{} IS NOT NULL").format(Identifier(source.vector))
        rows, _ = self._database.mixed_rows(table, [has_vector, *selection.expressions], SAMPLE_ROWS)
        where, share = selection.where([SampledRow(row[0], row[1:]) for row in rows])
        why = f"{share:.0%} of the sampled rows have a vector."
        block = self._block(registry, source, source.vector, why, active=share >= 0.5)
        block.set("vector", source.vector).set("where", where, "the other rows have none")
        if block.active:
            self._use_key(registry, Rows.whole(table))
            self._draft.found.append(f"a vector for each row of {registry.code}")

    def _block(self, registry: RegistryDraft, source: IndexSample, name: str, why: str, *, active: bool) -> Block:
        block = registry.part("mirror", why.strip(), active=active)
        for option, value in source.options.items():
            block.set(option, value)
        self._blocks.append((registry, block, name))
        return block

    def _doubt(self, registry: RegistryDraft, source: IndexSample, match: KeyMatch, share: float) -> str | None:
        if not match.is_proven:
            return "Their keys exist there, but nothing shows that the points index these rows."
        if share < (0.95 if source.shares_its_table else 0.5):
            return f"Only {share:.0%} of the rows have a point. Set `where` to those that should."
        if not match.on and self._keys.get(registry.code, match.rows) != match.rows:
            return f"It names rows by {match.rows.key[0].name}, which is not the registry's key."
        return None

    def _use_key(self, registry: RegistryDraft, rows: Rows) -> None:
        self._keys[registry.code] = rows
        names = [column.name for column in rows.key]
        if tuple(names) != rows.table.key:
            registry.head.set("key", one_or_list(names), "the index names rows by this")

    def _selection(self, found: FoundMirror, match: KeyMatch) -> tuple[str | None, float]:
        """The `where` that the indexed rows pass, and the share of the rows passing it that have a point."""
        options = found.source.options | ({"filter": found.part.filter} if found.part.filter else {})
        index, keys = open_index(options, self._surroundings), RowKeys(match.guess.prefix, match.rows.key)
        only, width = [index.filter] if index.filter else [], len(match.guess.paths)
        indexed, points = set[int](), 0
        with suppress(Unreadable):  # a read that is cut short still gives a sample
            stream = index.points([*map(Field, match.guess.paths), *only], any_of=only)
            for _, values in itertools.islice(stream, _MOST_POINTS_READ):
                points += 1
                indexed.update(hash(key.form) for key in keys.read(values[:width]) if all(values[width:]))
        table = match.rows.table
        selection = IndexedRows(self._database, table, match.text.column if match.text else None)
        parts = [SQL("{}::text").format(unqualified(column)) for column in match.rows.key]
        rows, _ = self._database.mixed_rows(table, [*parts, *selection.expressions], SAMPLE_ROWS)
        unprefixed = RowKeys(None, match.rows.key)
        sampled = []
        for row in rows:
            if all(row[:width]):
                own_keys = unprefixed.read([[each] for each in row[:width]])
                sampled.append(SampledRow(any(hash(key.form) in indexed for key in own_keys), row[width:]))
        where, share = selection.where(sampled)
        if match.on and len(sampled) < len(rows):  # a row gets such a value when it is indexed
            has_value = f"{written_sql(self._database, table, match.on)} IS NOT NULL"
            where = f"{where} AND {has_value}" if where else has_value
        return where, 1 if points == _MOST_POINTS_READ else share

    def name_mirrors(self) -> None:
        """A registry's only mirror needs no name."""
        active = Counter(registry.code for registry, block, _ in self._blocks if block.active)
        total, taken = Counter(registry.code for registry, _, _ in self._blocks), set()
        for registry, block, wanted in self._blocks:
            name = re.sub(r"[^\w-]+", "_", wanted)
            while (registry.code, name) in taken:
                name += "_"
            taken.add((registry.code, name))
            if total[registry.code] > 1:
                block.set("name", name, active=active[registry.code] > 1)
                block.options.insert(0, block.options.pop())
