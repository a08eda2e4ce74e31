"""The first look: lists a root, reads the rows, and pairs them off one bucket at a time."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

from psycopg.sql import SQL

from stocktake.buckets import BUCKETS, Buckets
from stocktake.detect.files.paths import are_plain, fold_all, stem
from stocktake.detect.files.roots import Root
from stocktake.integrations.file_store import fold, is_plain
from stocktake.packing import batches
from stocktake.references.rules import FileRule

_EXCLUDED = "-"  # marks a row that `where` leaves out: it is no unit, and still keeps its file from being stray
_INCLUDED = "+"


@dataclass
class Claims:
    """One registry's rows, and what became of them."""

    holder: FileRule
    rows: Buckets = field(default_factory=lambda: Buckets(3))  # path, marked unit, size
    suspects: Buckets = field(default_factory=lambda: Buckets(4))  # unit, path, twin's path, size on disk
    tally: Counter[str] = field(default_factory=Counter)
    files: int = 0  # the listed files that its rows refer to, whatever `where` says


class Pairing:
    def __init__(self, root: Root) -> None:
        self._root = root
        self._files = Buckets(2)  # path, size
        self._stems = Buckets()
        self.claims: list[Claims] = []
        self.unclaimed = Buckets()
        self.tally: Counter[str] = Counter()

    def list_files(self) -> None:
        """Comes before the rows are read: an upload that finishes in between then has its row, not only its file."""
        for batch in batches(self._root.store.listing(self._root.is_ignored), 5000):
            self._files.extend(_by_folded_path(batch))

    def read_rows(self, holder: FileRule) -> None:
        claims, rows = Claims(holder), holder.registry.rows
        marked = SQL("CASE WHEN {} THEN {} || {} ELSE {} END").format(rows.filter, _INCLUDED, rows.unit, _EXCLUDED)
        query = SQL("SELECT {}, {}, {} FROM {}").format(holder.value_sql, marked, holder.size_sql, rows.table.sql)
        with holder.reader.snapshot(rows.table) as snapshot:
            values = Buckets(3)
            # Only an odd path needs the file system, and that waits until the transaction is over.
            for batch in batches(snapshot.stream(query), 5000):
                self._file_plain(claims, batch, values)
        for batch in batches(values, 5000):
            self._file_odd(claims, batch)
        self.claims.append(claims)

    def _file_plain(self, claims: Claims, batch: list[tuple[str, ...]], odd: Buckets) -> None:
        if claims.holder.settings.strip_prefix:
            batch = [(claims.holder.stripped(value), unit, size) for value, unit, size in batch]
        if not are_plain(list(map(itemgetter(0), batch))):
            odd.extend((row[0], row) for row in batch if not is_plain(row[0]))
            batch = [row for row in batch if is_plain(row[0])]
        self._file(claims, batch)

    def _file_odd(self, claims: Claims, batch: list[tuple[str, ...]]) -> None:
        placed: list[tuple[str, ...]] = []
        suspects = []
        for value, unit, size in batch:
            if path := self._root.store.path_of(value) if value else None:
                placed.append((path, unit, size))
            elif unit != _EXCLUDED:
                claims.tally["rows"] += 1
                if value or claims.holder.settings.required:
                    suspects.append((unit, (unit[1:], "", "", "")))
                else:
                    claims.tally["rows_without_a_path"] += 1
        claims.suspects.extend(suspects)
        self._file(claims, placed)

    def _file(self, claims: Claims, rows: list[tuple[str, ...]]) -> None:
        claims.rows.extend(_by_folded_path(rows))
        if self._root.derived:
            self._stems.extend((name, (name,)) for row in rows if (name := stem(row[0])))

    def pair(self) -> None:
        maybe_derived = Buckets(2)
        for bucket in range(BUCKETS):
            files = dict(zip(*self._files.columns(bucket), strict=True))
            ignored = self._root.ignored_among(files)
            unclaimed = files.keys() - ignored
            ceded = sum(path.startswith(self._root.ceded) for path in unclaimed) if self._root.ceded else 0
            self.tally.update(listed=len(files), ignored=len(ignored), ceded=ceded)
            for claims in self.claims:
                unclaimed -= self._pair_bucket(claims, bucket, files, ignored)
            if self._root.derived:
                stems = {path: name for path in unclaimed if (name := next(self._root.stems_of(path), None))}
                maybe_derived.extend((name, (name, path)) for path, name in stems.items())
                unclaimed -= stems.keys()
            self.unclaimed.extend((path, (path,)) for path in unclaimed)
            for joined in (self._files, *(claims.rows for claims in self.claims)):
                joined.discard(bucket)
        self.unclaimed.extend((path, (path,)) for path in self._without_original(maybe_derived))

    def _pair_bucket(self, claims: Claims, bucket: int, files: Mapping[str, str], ignored: set[str]) -> set[str]:
        """Sort one bucket's rows into sound ones and suspects, and return the files that they refer to."""
        paths, units, sizes = claims.rows.columns(bucket)
        referred = set(paths)
        absent = referred - files.keys()
        twins = _twins(absent, files)
        referred.update(twins.values())
        inspect = self._root.store.inspector(0)
        sound, suspects = [], []
        for path, unit, size in zip(paths, units, sizes, strict=True):
            if unit == _EXCLUDED:
                continue
            if path in absent:
                suspects.append((unit, (unit[1:], path, twins.get(fold(path), ""), "")))
            elif size and size != (found := files[path] or (str(facts.size) if (facts := inspect(path)) else "gone")):
                suspects.append((unit, (unit[1:], path, "", found)))
            else:
                sound.append(path)
        claims.suspects.extend(suspects)
        claims.files += len(referred.intersection(files) - ignored)
        distinct = set(sound)
        claims.tally.update(
            rows=len(sound) + len(suspects),
            rows_that_share_a_file=len(sound) - len(distinct),
            rows_whose_file_is_not_listed=len(distinct & ignored),
            own_files=len(distinct - ignored),
        )
        return referred

    def _without_original(self, maybe_derived: Buckets) -> Iterator[str]:
        for bucket in range(BUCKETS):
            originals = set(self._stems.columns(bucket)[0])
            self._stems.discard(bucket)
            for name, path in zip(*maybe_derived.columns(bucket), strict=True):
                if name in originals:
                    self.tally["derived"] += 1
                else:
                    yield path


def _twins(absent: Collection[str], files: Collection[str]) -> dict[str, str]:
    """For the folded form of each absent path, the first file that has it too."""
    wanted = set(fold_all(absent))
    folded = fold_all(files) if wanted else []
    if wanted.isdisjoint(folded):
        return {}
    return dict(sorted((pair for pair in zip(folded, files, strict=True) if pair[0] in wanted), reverse=True))


def _by_folded_path(records: Sequence[tuple[str, ...]]) -> Iterator[tuple[str, tuple[str, ...]]]:
    return zip(fold_all(list(map(itemgetter(0), records))), records, strict=True)
