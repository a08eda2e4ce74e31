"""Tells which of the files with one name a place in the database means."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby
from typing import NamedTuple

from stocktake.errors import Unreadable
from stocktake.integrations.file_store import FileFacts, FileStore, Inspector, fold
from stocktake.references.mentions.names import Hit
from stocktake.references.mentions.spelling import composed, layers

_TAIL_STARTS = re.compile(r"(?:\A|(?<=[^\w.-]))(?=[^/]{1,255}/)")
_ODD_TAIL_STARTS = re.compile(r"(?:\A|(?<=/))(?=/|[^:]*//)")
_MOST_TAILS = 12  # that are looked up for one path. A longer one is passed over, which can only keep more files.
_REMEMBERED_LOOKS = 20_000


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def may_mean_another_file(hit: Hit) -> bool:
    """Whether the file store must be asked about a hit: it has folders, or may be the end of a longer name."""
    return "/" in hit.path or "\\" in hit.path or _may_be_a_longer_name(hit)


def _may_be_a_longer_name(hit: Hit) -> bool:
    return hit.is_whole_value and not hit.is_stem and len(hit.path) > len(hit.name)


class Candidates:
    """Files of one root that no rule refers to."""

    def __init__(self, store: FileStore, paths: Iterable[str], other_roots: Iterable[FileStore] = ()) -> None:
        self._store, self._other_roots = store, [Candidates(other, ()) for other in other_roots]
        self.by_name: defaultdict[str, list[str]] = defaultdict(list)
        self._by_folded_path: defaultdict[str, list[str]] = defaultdict(list)
        for path in paths:
            self.by_name[base_name(path)].append(path)
            self._by_folded_path[fold(path)].append(path)
        self._by_identity: dict[str, dict[str, list[str]]] = {}
        self._by_last_folder: dict[str, dict[str, list[str]]] = {}
        self._facts: dict[str, FileFacts | None] = {}
        self._inspector: Inspector | None = None
        self._looks = self._expected_looks = 0

    def meant_by(self, hit: Hit) -> list[str]:
        """The candidates that a hit mentions. The longest tail of its path that names a file decides."""
        for _, tails in groupby(_tails(hit), key=lambda tail: tail.path.count("/")):
            # Each spelling has its say, since `a+b.jpg` and `a b.jpg` may both exist.
            if named := [meant for tail in tails if (meant := self._named_by(hit, tail)) is not None]:
                return list(chain.from_iterable(named))
        for tail in (tail for tail in _tails(hit) if tail.is_short and "/" in tail.path):
            for other in self._other_roots:
                with suppress(Unreadable):  # a root that is away tells nothing, so the file is kept
                    if facts := other._inspect(tail.path):
                        return self._same_file(hit.name, facts) + self.ending_in(hit.name, tail.path)
        return self.by_name.get(hit.name, [])

    def _named_by(self, hit: Hit, tail: "_Tail") -> list[str] | None:
        """None if the tail names no file, and empty if it names only another."""
        alike = self._by_folded_path.get(fold(tail.path), [])
        exact = [path for path in alike if tail.path == (path if hit.was_composed else composed(path))]
        facts = self._inspect(tail.path) if alike or tail.is_short else None
        return exact + self._same_file(hit.name, facts) if exact or facts else alike or None

    def named_in_full(self, value: str) -> list[str]:
        """The candidates whose whole path a value holds, alone or after a prefix such as a URL's."""
        starts = [
            0,
            *(found.end() for found in re.finditer("/", value) if not re.search(r"[\s(]", value[: found.end()])),
        ]
        return [value[start:] for start in starts if value[start:] in self._by_folded_path.get(fold(value[start:]), ())]

    def ending_in(self, name: str, tail: str) -> list[str]:
        """The candidates that a tail fits too, if it starts in one of their folders or in the root's own name."""
        if name not in self._by_last_folder:
            folders = self._by_last_folder[name] = defaultdict(list)
            for path in self.by_name.get(name, ()):
                folders[_last_folder(fold(self._store.location + path))].append(path)
        ending = fold(f"/{tail}")
        alike = self._by_last_folder[name].get(_last_folder(ending), ())
        return [path for path in alike if fold(self._store.location + path).endswith(ending)]

    def _same_file(self, name: str, facts: FileFacts | None) -> list[str]:
        """The candidates with this name that are the given file, through a link or a second mount."""
        if facts is None:
            return []
        if name not in self._by_identity:
            identities = self._by_identity[name] = defaultdict(list)
            for path in self.by_name.get(name, ()):
                if own := self._inspect(path):
                    identities[own.identity].append(path)
        return self._by_identity[name].get(facts.identity, [])

    def _inspect(self, path: str) -> FileFacts | None:
        if path not in self._facts:
            if len(self._facts) > _REMEMBERED_LOOKS:
                self._facts.clear()
            self._looks += 1
            if self._inspector is None or self._looks > self._expected_looks:
                # Past some number of looks, a bucket is cheaper to list again than to ask about each path.
                self._expected_looks = 10 * self._looks
                self._inspector = self._store.inspector(self._looks)
            self._facts[path] = self._inspector(path)
        return self._facts[path]


def _last_folder(path: str) -> str:
    return base_name(path.rpartition("/")[0])


class _Tail(NamedTuple):
    path: str
    is_short: bool


def _tails(hit: Hit) -> Iterator[_Tail]:
    """The ends of the hit's path that have a folder, longest first, in each of its spellings."""
    found: dict[str, bool] = {}
    for layer in map(composed, layers(hit.path)):
        for text in {layer, layer.replace("+", " "), layer.replace("\\", "/")}:
            # In a bucket, a key may begin with a slash or hold two in a row.
            found = dict.fromkeys((text[at.start() :] for at in _ODD_TAIL_STARTS.finditer(text)), False) | found
            text = re.sub("//+", "/", text).replace("/./", "/")
            tails = [text[start.start() :] for start in _TAIL_STARTS.finditer(text)]
            for number, tail in enumerate(reversed(tails)):
                if not re.search(r"\0|(?:\A|/)\.\./", tail):  # these name nothing below the root
                    found[tail] = found.get(tail, False) or number < _MOST_TAILS
    if _may_be_a_longer_name(hit) and not found:
        found[hit.path] = True
    return (_Tail(path, found[path]) for path in sorted(found, key=lambda path: (-path.count("/"), -len(path), path)))
