"""Takes out of a root's candidates the files that some rules refer to, in one pass over each rule's rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from stocktake.detect.files.owners import Census
from stocktake.detect.files.roots import Root
from stocktake.integrations.file_store import fold
from stocktake.packing import BUCKETS, Buckets, Packed, batches
from stocktake.references.fingerprints import Fingerprints
from stocktake.references.rule_query import Sought
from stocktake.references.rules import Bond, Rule, Text
from stocktake.references.spellings import fold_all
from stocktake.references.wildcards import Patterns, is_pattern

_MOST_NAMES = 50_000  # with more candidates, all rows are sent
Addresses = Iterable[tuple[Bond, list[str]]]
_How = Bond | Literal["derived"]
_COUNTED_FIRST: tuple[_How, ...] = ("own", "linked", "owned", "derived")


class _Reference(NamedTuple):
    path: str
    source: int  # which rule refers to it, and how


class _MaybeDerived(NamedTuple):
    path: str
    stem: str


def as_candidates(paths: Iterable[str]) -> Buckets[Text]:
    candidates = Buckets(Text)
    for batch in batches(paths, 5000):
        candidates.extend(zip(fold_all(batch), zip(batch), strict=True))
    return candidates


class Sieve:
    def __init__(self, root: Root, candidates: Buckets[Text], census: Census) -> None:
        self._root, self._candidates, self._census = root, candidates, census
        self._folded = Fingerprints(folded for paths in self._by_bucket() for folded in fold_all(paths))
        every_path = (path for paths in self._by_bucket() for path in paths) if root.derived else ()
        self._derived = Packed(_MaybeDerived, ((path, stem) for path in every_path for stem in root.stems_of(path)))
        self._stems = Fingerprints(self._derived.column("stem"))
        self._references = Buckets(_Reference)
        self._sources: dict[tuple[str, _How], int] = {}

    def _by_bucket(self) -> Iterator[list[str]]:
        return (self._candidates.columns(bucket, "text")[0] for bucket in range(BUCKETS))

    def without(self, rules: Sequence[Rule], addresses: Callable[[Rule, Sought | None], Addresses]) -> Buckets[Text]:
        sought = None
        if len(self._candidates) <= _MOST_NAMES:
            names = {fold(path.rpartition("/")[2]) for paths in self._by_bucket() for path in paths}
            sought = Sought(names, set(self._derived.column("stem")))
        for rule in rules:
            self._read(rule.code, addresses(rule, sought))
        return as_candidates(
            path for bucket, paths in enumerate(self._by_bucket()) for path in self._not_referred_to(bucket, paths)
        )

    def _read(self, code: str, addresses: Addresses) -> None:
        location, originals = self._root.store.location, Fingerprints()
        start = len(location)
        patterns: defaultdict[Bond, Patterns] = defaultdict(Patterns)
        for bond, batch in addresses:
            if is_pattern("".join(batch)):
                patterns[bond].update(filter(is_pattern, batch))
                batch = [address for address in batch if not is_pattern(address)]
            paths = [address[start:] for address in batch if address.startswith(location)]
            self._note(code, bond, self._folded.select(paths, fold_all(paths)))
            if self._stems and bond != "owned":
                stems = list(map(stem_of, batch))
                originals.update(self._stems.select(stems, stems))
        for bond, each in patterns.items():
            matches = each.matching(location + path for paths in self._by_bucket() for path in paths)
            self._note(code, bond, (address[start:] for _, address in matches))
        if originals:
            self._note(code, "derived", originals.select(self._derived.column("path"), self._derived.column("stem")))

    def _note(self, code: str, how: _How, paths: Iterable[str]) -> None:
        source = self._sources.setdefault((code, how), len(self._sources))
        for batch in batches(paths, 5000):
            self._references.extend(zip(fold_all(batch), ((path, source) for path in batch), strict=True))

    def _not_referred_to(self, bucket: int, paths: Sequence[str]) -> set[str]:
        candidates, remaining = set(paths), set(paths)
        referred: defaultdict[int, set[str]] = defaultdict(set)
        for path, source in zip(*self._references.columns(bucket, "path", "source"), strict=True):
            referred[source].add(path)
        self._references.discard(bucket)
        for code, how in sorted(self._sources, key=lambda source: _COUNTED_FIRST.index(source[1])):
            named = referred[self._sources[code, how]]
            taken = (named & candidates) | self._twins(named - candidates, remaining)
            self._census.note_folders(code, taken, is_extra=how not in ("own", "linked"))
            if how in ("own", "linked"):
                self._census.files[code] += len(taken & remaining)
            else:
                self._census.derived += len(taken & remaining)
            remaining -= taken
        return remaining

    def _twins(self, named: set[str], candidates: set[str]) -> set[str]:
        """A file in another case or Unicode form is the row's if the exact name is absent, or is the same file."""
        if not named:
            return set()
        inspect, spellings = self._root.store.inspector(0), defaultdict(list)
        for path in named:
            spellings[fold(path)].append(path)
        pairs = ((path, twin) for twin in candidates for path in spellings.get(fold(twin), ()))
        return {twin for path, twin in pairs if inspect(path) in (None, inspect(twin))}


def stem_of(path: str) -> str:
    """A file's base name, less its extension."""
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name
