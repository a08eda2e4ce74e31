"""Works out which table some points mirror, by which key, and whether they hold its text."""

import re
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from psycopg.sql import Composable

from stocktake.db.rows import Rows
from stocktake.db.tables import INTEGER_TYPES, Column, Table, looks_secret, words
from stocktake.detect.mirrors.keys import KeyFormat, RowKeys
from stocktake.detect.mirrors.texts import Fingerprint, without_spacing
from stocktake.discover import unit_names
from stocktake.discover.database import Database
from stocktake.discover.files.samples import Sample
from stocktake.discover.indexes.sources import IndexSample, Part, SampledPoint
from stocktake.files.template import EACH, source_text
from stocktake.integrations.selectors import column_at

_UUID = r"[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"
_PREFIXES = (re.compile(rf"(.*?[^\W\d].*?[/:#_=-])(?:{_UUID}|\d+)"), re.compile(r"(.+[/:#])[^/:#]+"))
_LONGEST_KEY = 300
_PREFIXES_OF_A_PATH = 8
_GENERIC_WORDS = frozenset({"id", "ids", "uuid", "key", "pk", "ref", "metadata", "cmetadata", "meta", "data", "source"})
_FEWEST_CHARACTERS = 12  # fewer may be found in a row by chance
_BEARS_OUT = 0.8  # the share of a sample that makes a guess believable
_KEYS_TRIED = 40
_MOST_TEXT_TESTS = 60
_SECONDS_FOR_UNLIKELY_TABLES = 20
_SHORTEST_PROOF = 12  # characters of a key that no row has by chance
_OWNERS = re.compile(r"\b(user|account|author|tenant|org|organi[sz]ation|team|group|workspace|project)s?$")


@dataclass(frozen=True)
class KeyGuess:
    paths: tuple[str | None, ...]
    prefix: str = ""

    def keys_of(self, point: SampledPoint) -> list[str]:
        fields = [point.get(path, []) for path in self.paths]
        return [key.text for key in KeyFormat(self.prefix, len(self.paths)).read(fields)]


def single_guesses(points: Sequence[SampledPoint]) -> Iterator[KeyGuess]:
    """Each short field as it is, and without each of its commonest prefixes."""
    texts: defaultdict[str | None, set[str]] = defaultdict(set)
    for point in points:
        for path, found in point.items():
            texts[path].update(map(str, found))
    for path in sorted(texts, key=str):
        values = texts[path]
        if any(len(value) > _LONGEST_KEY or "\n" in value for value in values):
            continue
        yield KeyGuess((path,))
        prefixes = Counter(prefix for value in sorted(values) for prefix in _prefixes(value))
        for prefix, count in prefixes.most_common(_PREFIXES_OF_A_PATH):
            if count > 1 or len(prefixes) <= _PREFIXES_OF_A_PATH:
                yield KeyGuess((path,), prefix)


def _prefixes(value: str) -> set[str]:
    return set() if re.fullmatch(_UUID, value) else {found[1] for each in _PREFIXES if (found := each.fullmatch(value))}


def composite_guess(paths: Sequence[str], key: Sequence[Column]) -> KeyGuess | None:
    """The fields that are named as the key's columns are."""
    by_name = {words(path.rpartition(".")[2]): path for path in sorted(paths, key=len, reverse=True)}
    found = tuple(by_name.get(words(column.name)) for column in key)
    return KeyGuess(found) if all(found) else None


def points_to(name: str, table_name: str) -> bool:
    """Whether a name such as `blog_post_id` or `posts/` speaks of a table such as `app_posts`."""
    own = _stems(table_name)
    return bool(own) and any(stem == own[-1] for stem in _stems(name))


def _stems(name: str) -> list[str]:
    return [re.sub("(ies|es|s|y|e)$", "", word) for word in words(name).split() if word not in _GENERIC_WORDS]


@dataclass(frozen=True)
class TextMatch:
    column: str
    path: str
    sound_share: float  # of the rows tried, those that would not be stale
    found_share: float  # of the chunks tried, those that are in their row

    @property
    def is_borne_out(self) -> bool:
        return self.sound_share >= _BEARS_OUT


def text_path_of(source: IndexSample, points: Sequence[SampledPoint]) -> str | None:
    """The library's own field, or else the longest one: a title that every chunk repeats is not the chunk's text."""
    if source.layout:
        return source.layout.text
    lengths: Counter[str] = Counter()
    for point in points:
        for path, (value, *_) in point.items():
            if path and isinstance(value, str) and " " in value:
                lengths[path] += len(value)
    return max(lengths, key=lengths.__getitem__, default=None)


def compare_text(
    points_of: dict[str, list[SampledPoint]], texts: dict[str, str], column: Column, path: str
) -> TextMatch | None:
    """None unless enough of the chunks are in their rows to show that these are the right rows."""
    sound = chunks = found = characters = 0
    for unit, text in texts.items():
        copies = Counter(Fingerprint.of(point.get(path, [])) for point in points_of[unit])
        times = {chunk: chunk.occurrences(text, count) for chunk, count in copies.items() if chunk.length}
        sound += all(count >= copies[chunk] for chunk, count in times.items())
        chunks, found = chunks + len(times), found + sum(map(bool, times.values()))
        characters += sum(chunk.length for chunk, count in times.items() if count)
    if characters < _FEWEST_CHARACTERS or found < 0.3 * chunks:
        return None
    return TextMatch(column.name, path, sound / len(texts), found / chunks)


_Guesses = dict[KeyGuess, dict[str, list[SampledPoint]]]  # for each guess, the points of each key


@dataclass(frozen=True)
class KeyMatch:
    rows: Rows
    guess: KeyGuess
    chunks: dict[str, list[SampledPoint]]  # the points of each row that was tried and exists, by its unit
    distinct_keys: int
    share: float  # of the keys tried, those whose row exists
    is_named: bool  # by the field, the prefix, the collection or a foreign key
    is_usual: bool  # whether the library keeps the key there
    names_an_owner: bool  # such a field says who may see a point, and not what it indexes
    text: TextMatch | None = None
    on: str | None = None  # where the value that names a row is no key of its table

    @property
    def has_long_keys(self) -> bool:
        return min(map(len, self.chunks)) >= _SHORTEST_PROOF

    @property
    def is_proven(self) -> bool:
        is_evident = self.is_named or (self.has_long_keys and self.distinct_keys > 1)
        return bool(self.text) or (is_evident and not self.names_an_owner)

    @property
    def rank(self) -> tuple[object, ...]:
        is_primary = tuple(column.name for column in self.rows.key) == self.rows.table.key
        text, keys = round(self.text.found_share, 1) if self.text else 0, self.distinct_keys * self.share
        is_evident = (self.has_long_keys or self.is_named or self.is_usual) and not self.names_an_owner
        return text, is_evident, keys, bool(text) and self.is_usual, self.is_named, self.is_usual, is_primary


class Matcher:
    def __init__(self, database: Database, tables: Sequence[Table]) -> None:
        self._database = database
        self._keyed = [rows for table in tables if database.can_read(table) for rows in self._ways_to_name(table)]
        self._other_names: dict[Table, dict[str, set[str]]] = {}
        self._deadline = time.monotonic() + _SECONDS_FOR_UNLIKELY_TABLES

    def _ways_to_name(self, table: Table) -> Iterator[Rows]:
        unique = (key for key in self._database.unique_columns(table) if len(key) == 1)
        for names in dict.fromkeys(map(tuple, (unit_names.safe_key(self._database, table) or (), *unique))):
            key = tuple(table.columns[name] for name in names)
            if key and all(map(_can_be_a_key, key)) and not unit_names.is_secret(table, names):
                yield Rows(table, key)

    def matches(self, source: IndexSample, part: Part) -> list[KeyMatch]:
        """The best match, and then the best for the points that it leaves, since tables may share a collection."""
        found: list[KeyMatch] = []
        points = part.points
        while points and (best := self._best(source, replace(part, points=points))):
            if found and not (best.is_proven and all(best.rows.table != each.rows.table for each in found)):
                break
            # Ghosts name other tables too. Only their text, or a long key in the same field, makes them theirs.
            is_theirs = best.text or (best.has_long_keys and any(best.guess == each.guess for each in found))
            if not is_theirs and any(has_key(each, point) for each in found for point in points):
                break
            found.append(best)
            points = self.without_a_row(best, points)
        return found

    def without_a_row(self, match: KeyMatch, points: Sequence[SampledPoint]) -> list[SampledPoint]:
        keys = RowKeys(None, match.rows.key)
        units = filter(None, (keys.unit_for(key) for point in points for key in match.guess.keys_of(point)))
        spellings = sorted({each for unit in units for each in keys.spellings(unit)})
        existing = {keys.form(unit) for (unit,) in self._select(match.rows, spellings)}
        return [point for point in points if existing.isdisjoint(map(keys.form, match.guess.keys_of(point)))]

    def _best(self, source: IndexSample, part: Part) -> KeyMatch | None:
        paths = sorted({path for point in part.points for path in point if path})
        singles = {guess: _by_key(guess, part.points) for guess in single_guesses(part.points)}
        candidates: list[KeyMatch] = []
        for rows in self._keyed:
            guesses = singles
            if len(rows.key) > 1:
                guess = composite_guess(paths, rows.key)
                guesses = {guess: _by_key(guess, part.points)} if guess else {}
            if time.monotonic() > self._deadline:
                guesses = {guess: keys for guess, keys in guesses.items() if self._is_named(source, part, guess, rows)}
            if rows.table != source.table:
                candidates += self._existing(source, part, rows, guesses)
        best = self._best_of(source, part, candidates)
        if best and best.text:
            return best
        other = self._best_of(source, part, list(self._by_other_values(source, part, singles)))
        is_better = other and (best is None or other.text or (other.is_proven and not best.is_proven))
        return other if is_better else best

    def _by_other_values(self, source: IndexSample, part: Part, guesses: _Guesses) -> Iterator[KeyMatch]:
        """No index serves these values, so a table is searched only where their name or a sample gives a hint."""
        for table in dict.fromkeys(rows.table for rows in self._keyed):
            if table == source.table or time.monotonic() > self._deadline:
                continue
            if table not in self._other_names:
                self._other_names[table] = _other_names(self._database, table)
            for path, values in self._other_names[table].items():
                hinted = {guess: keys for guess, keys in guesses.items() if _hints_at(guess, keys, path, values)}
                if hinted:
                    rows = Rows(table, (column_at(table, path, "on"),))
                    yield from (replace(match, on=path) for match in self._existing(source, part, rows, hinted))

    def _best_of(self, source: IndexSample, part: Part, candidates: list[KeyMatch]) -> KeyMatch | None:
        candidates.sort(key=lambda match: match.rank, reverse=True)
        text_path = text_path_of(source, part.points)
        candidates = [replace(each, text=self._text(each, text_path)) for each in candidates[:_MOST_TEXT_TESTS]]
        return max(candidates, key=lambda match: match.rank, default=None)

    def _existing(self, source: IndexSample, part: Part, rows: Rows, guesses: _Guesses) -> Iterator[KeyMatch]:
        """The guesses most of whose keys are those of rows."""
        keys = RowKeys(None, rows.key)
        tried = {
            guess: {unit: by_key[key] for key in list(by_key)[:_KEYS_TRIED] if (unit := keys.unit_for(key))}
            for guess, by_key in guesses.items()
        }
        spellings = {each for units in tried.values() for unit in units for each in keys.spellings(unit)}
        existing = {keys.form(unit): unit for (unit,) in self._select(rows, sorted(spellings))}
        for guess, units in tried.items():
            chunks = {existing[form]: points for unit, points in units.items() if (form := keys.form(unit)) in existing}
            if chunks and (share := len(chunks) / len(units)) >= 0.5:
                is_usual = source.layout is not None and guess.paths[0] in source.layout.keys
                distinct = len(guesses[guess]) * len(units) // min(len(guesses[guess]), _KEYS_TRIED)
                is_named = self._is_named(source, part, guess, rows)
                is_about_them = is_usual or points_to(source.name, rows.table.name)
                is_an_owner = bool(_OWNERS.search(words(rows.table.name))) and not is_about_them
                yield KeyMatch(rows, guess, chunks, distinct, share, is_named, is_usual, is_an_owner)

    def _is_named(self, source: IndexSample, part: Part, guess: KeyGuess, rows: Rows) -> bool:
        path = guess.paths[0]
        if source.table and path and (reference := self._database.reference(source.table, path)):
            return reference.target_oid == rows.table.oid and reference.target_columns == [rows.key[0].name]
        name = path.rpartition(".")[2] if path else "id"
        if len(guess.paths) > 1 or points_to(guess.prefix, rows.table.name):
            return True
        # A count such as `page` or `chunk` is no key, however its collection is named.
        is_usual = source.layout is not None and path in source.layout.keys
        is_an_id = name.lower().endswith(("id", "ids", "key", "pk", "slug"))
        if is_an_id and not is_usual and points_to(name, rows.table.name):
            return True
        is_general = is_usual or name.lower() in ("id", "doc_id", "source_id", "object_id", "row_id", "record_id")
        return is_general and not guess.prefix and points_to(part.name or source.name, rows.table.name)

    def _text(self, match: KeyMatch, path: str | None) -> TextMatch | None:
        table = match.rows.table
        columns = [c for c in table.columns.values() if c.category == "S" and c.readable and not looks_secret(c.name)]
        if not path or path in match.guess.paths or not columns:
            return None
        found = self._select(match.rows, list(match.chunks), *(column.sql for column in columns))
        results: list[TextMatch] = []
        for place, column in enumerate(columns, 1):
            texts = {row[0]: without_spacing(str(row[place] or "")) for row in found if row[0] in match.chunks}
            if result := compare_text(match.chunks, texts, column, path):
                results.append(result)
        return max(results, key=lambda result: (result.found_share, result.sound_share), default=None)

    def _select(self, rows: Rows, units: list[str], *values: Composable) -> list[tuple[str, ...]]:
        if not units:
            return []
        (near, parameters), wanted = rows.near(units), set(units)
        with self._database.sampling(rows.table), self._database.reader.snapshot(rows.table) as snapshot:
            stream = rows.stream(snapshot, rows.unit, *values, where=near, parameters=parameters)
            return [row for row in stream if row[0] in wanted]
        return []


def has_key(match: KeyMatch, point: SampledPoint) -> bool:
    """Whether a point holds a key that a row of the match could have."""
    keys = RowKeys(None, match.rows.key)
    return any(map(keys.unit_for, match.guess.keys_of(point)))


def _other_names(database: Database, table: Table) -> dict[str, set[str]]:
    """The columns and JSON paths in which each sampled row has a value of its own, with those values."""
    sample, names = Sample.take(database, table), {}
    for source in sample.sources:
        name, path, texts = source[0], source_text(source), list(filter(None, sample.texts(source)))
        holds_text = table.columns[name].category == "S" or table.columns[name].base_type in ("uuid", "json", "jsonb")
        is_own = holds_text and name not in table.key and not database.reference(table, name)
        is_one_each = EACH not in source and sample.size / 2 <= len(texts) == len(set(texts))
        if is_own and is_one_each and not looks_secret(path) and all(len(text.split()) == 1 for text in texts):
            names[path] = set(texts)
    return names


def _hints_at(guess: KeyGuess, keys: Collection[str], path: str, values: set[str]) -> bool:
    """Whether a field of the points has the name of a row's value, or shares one with it that is no mere number."""
    has_same_name = (guess.paths[0] or "").rpartition(".")[2] == path.rpartition(".")[2]
    return has_same_name or any(not value.isdigit() for value in values.intersection(keys))


def _can_be_a_key(column: Column) -> bool:
    return column.readable and column.base_type in (*INTEGER_TYPES, "uuid", "text", "varchar", "citext")


def _by_key(guess: KeyGuess, points: Sequence[SampledPoint]) -> dict[str, list[SampledPoint]]:
    """In an order that has nothing to do with the keys, so that the first ones are a fair sample."""
    by_key = defaultdict(list)
    for point in points:
        for key in guess.keys_of(point):
            by_key[key].append(point)
    return dict(sorted(by_key.items(), key=lambda item: zlib.crc32(item[0].encode())))
