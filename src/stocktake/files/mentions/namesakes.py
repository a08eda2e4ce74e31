"""Tells which of the files with one name a value means.

Two rules decide. A path that names a file means that file. And a name that many rows' files share, such as
`image.png`, says nothing by itself: the value must also hold a folder that sets a file apart from those.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, groupby
from typing import NamedTuple

from stocktake.core.errors import ConfigError, Unreachable, Unreadable
from stocktake.core.paths import base_name, fold, folder_of
from stocktake.files.mentions.names import Hit, composed, layers, words
from stocktake.files.rule_query import Sought
from stocktake.files.rules import FileRule, Rule
from stocktake.files.wildcards import Patterns, is_pattern
from stocktake.integrations.file_store import FileFacts, FileStore, Inspector

SHARED_BY = 3  # a name is shared from this many files that rules refer to
_EXAMPLES = 20  # of those files, of which enough must exist
_MOST_TAILS = 12  # that are looked up for one path. A longer one is passed over, which can only keep more files.
_REMEMBERED_LOOKS = 20_000
_TAIL_STARTS = re.compile(r"(?:\A|(?<=[^\w.-]))(?=[^/]{1,255}/)")
_ODD_TAIL_STARTS = re.compile(r"(?:\A|(?<=/))(?=/|[^:]*//)")

_File = tuple[FileStore, str]


class NotedHit(NamedTuple):
    """What is kept of a hit until the transaction is over, and the file store may be asked about it."""

    name: str
    path: str
    is_stem: bool
    is_whole_value: bool
    was_composed: bool
    folders: str  # those of the candidates' folders that the value holds as words, joined by slashes
    column: str
    row: str  # empty if unknown


def folders_of(path: str) -> frozenset[str]:
    """Each folder on a path, as its words with spaces between them."""
    return _parts_as_words(folder_of(path))


@lru_cache(4096)
def _parts_as_words(folder: str) -> frozenset[str]:
    return frozenset(" ".join(words(part)) for part in folder.split("/")) - {""}


@lru_cache(1)
def _words_of(value: str) -> tuple[set[str], str]:
    """One value may hold many names."""
    found = words(value)
    return set(found), f" {' '.join(found)} "


class FileLooks:
    """Asks the file stores about single paths, and remembers the latest answers."""

    def __init__(self) -> None:
        self._facts: dict[_File, FileFacts | None] = {}
        self._inspectors: dict[FileStore, Inspector] = {}
        self._looks = self._expected_looks = 0

    def at(self, store: FileStore, path: str) -> FileFacts | None:
        if (store, path) not in self._facts:
            if len(self._facts) > _REMEMBERED_LOOKS:
                self._facts.clear()
            self._looks += 1
            if self._looks > self._expected_looks:
                # Past some number of looks, a bucket is cheaper to list again than to ask about each path.
                self._expected_looks = 10 * self._looks
                self._inspectors.clear()
            if store not in self._inspectors:
                self._inspectors[store] = store.inspector(self._looks)
            self._facts[store, path] = self._inspectors[store](path)
        return self._facts[store, path]


class ReferredFiles:
    """The files that rules refer to, and that have the base name of a candidate. They are read when first needed."""

    def __init__(self, rules: Sequence[Rule], by_name: Mapping[FileStore, Mapping[str, list[str]]]) -> None:
        self._rules, self._candidates = rules, by_name
        self._is_read = False
        self.looks = FileLooks()
        self._examples: defaultdict[str, set[_File]] = defaultdict(set)  # by folded name
        self._in_folder: defaultdict[tuple[str, str], set[_File]] = defaultdict(set)  # by folded name and folder

    def has_namesakes(self, name: str) -> bool:
        self._read()
        return fold(name) in self._examples

    def telling_folders(self, store: FileStore, path: str) -> set[str]:
        """Where a candidate's name is shared, its folders that none of those other files has. Otherwise none."""
        self._read()
        name = fold(base_name(path))
        if not self._exist(self._examples.get(name, ()), SHARED_BY, besides=(store, path)):
            return set()
        telling = set()
        for folder in folders_of(path):
            if not self._exist(self._in_folder.get((name, folder), ()), 1, besides=(store, path)):
                telling.add(folder)
        return telling

    def _exist(self, files: Collection[_File], count: int, besides: _File) -> bool:
        if len(files) < count:
            return False
        for file in files:
            with suppress(Unreadable):
                if file != besides and self.looks.at(*file):
                    count -= 1
            if not count:
                return True
        return False

    def _read(self) -> None:
        if self._is_read:
            return
        self._is_read = True
        names = {fold(name) for by_name in self._candidates.values() for name in by_name}
        folders = {folder for by_name in self._candidates.values() for folder in _all_folders(by_name)}
        try:
            for rule in self._rules:
                own = self._candidates.get(rule.store, {})
                for path in _referred_paths(rule, names):
                    if own.get(base_name(path)) != [path]:  # a row's only file of that name is no namesake of itself
                        self._note(rule.store, path, folders)
        except Unreachable:
            raise
        except (Unreadable, ConfigError):  # the name alone is then enough, which keeps more files
            self._examples.clear()

    def _note(self, store: FileStore, path: str, wanted_folders: set[str]) -> None:
        name = fold(base_name(path))
        for files in (
            self._examples[name],
            *(self._in_folder[name, each] for each in folders_of(path) & wanted_folders),
        ):
            if len(files) < _EXAMPLES:
                files.add((store, path))


def _all_folders(by_name: Mapping[str, list[str]]) -> Iterator[str]:
    parents = {folder_of(path) for paths in by_name.values() for path in paths}
    return chain.from_iterable(map(folders_of, parents))


def _referred_paths(rule: Rule, names: Collection[str]) -> Iterator[str]:
    """The paths with one of these folded base names to which a rule refers, whether or not they exist."""
    if not isinstance(rule, FileRule):
        for _, addresses in rule.addresses():
            for address in addresses:
                if address.startswith(rule.store.location) and fold(base_name(address)) in names:
                    yield address.removeprefix(rule.store.location)
        return
    sought, patterns = Sought(names, ()), Patterns()
    for batch in chain(rule.query.own_paths(sought), rule.query.owned_paths()):
        paths = list(chain.from_iterable(rule.places_of_all(batch)))
        if is_pattern("".join(paths)):
            patterns.update(filter(is_pattern, paths))
            paths = [path for path in paths if not is_pattern(path)]
        yield from (path for path in paths if fold(base_name(path)) in names)
    if patterns:
        listed = (path for path in rule.live_paths(patterns) if fold(base_name(path)) in names)
        yield from (path for _, path in patterns.matching(listed))


class Namesakes:
    """The candidates in one root that have one base name. No question about them takes longer for their number."""

    def __init__(self, store: FileStore, paths: Sequence[str], referred: ReferredFiles) -> None:
        self._store, self._paths, self._referred = store, paths, referred
        self._by_first_word: defaultdict[str, set[str]] = defaultdict(set)  # their folders
        self._by_folded_path: defaultdict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._by_folded_path[fold(path)].append(path)
            for folder in folders_of(path):
                self._by_first_word[folder.partition(" ")[0]].add(folder)
        # Those that nothing has mentioned yet, by each folder that tells them apart, or by "" if the name is enough.
        self._unmentioned: dict[str, set[str]] | None = None
        self._by_identity: dict[str, list[str]] | None = None
        self._by_ending: dict[str, list[str]] | None = None

    def folders_in(self, hit: Hit) -> str:
        """For `NotedHit.folders`."""
        if not self._by_first_word:
            return ""
        single, in_order = _words_of(hit.value)
        starts = single & self._by_first_word.keys()
        return "/".join(folder for word in starts for folder in self._by_first_word[word] if f" {folder} " in in_order)

    def by_name(self, noted: NotedHit) -> list[set[str]]:
        """The unmentioned candidates that a value may mean, in some sets that are not empty."""
        if self._unmentioned is None:
            self._unmentioned = defaultdict(set)
            for path in self._paths:
                for folder in self._referred.telling_folders(self._store, path) or [""]:
                    self._unmentioned[folder].add(path)
        return [paths for folder in {"", *noted.folders.split("/")} if (paths := self._unmentioned.get(folder))]

    def note_mentioned(self, path: str) -> None:
        if self._unmentioned is not None:
            for folder in ("", *folders_of(path)):
                self._unmentioned.get(folder, set()).discard(path)

    def by_path(self, noted: NotedHit, other_roots: Sequence[FileStore]) -> list[str] | None:
        """The candidates that the longest tail of a path means, of those tails that name a file. None if none does."""
        tails = list(_tails(noted))
        for _, alike in groupby(tails, key=lambda tail: tail.path.count("/")):
            # Each spelling has its say, since `a+b.jpg` and `a b.jpg` may both exist.
            if named := [meant for tail in alike if (meant := self._named_by(noted, tail)) is not None]:
                return list(chain.from_iterable(named))
        for tail in tails:
            for other in other_roots:
                with suppress(Unreadable):  # a root that is away tells nothing, so the file is kept
                    if tail.is_short and "/" in tail.path and (facts := self._referred.looks.at(other, tail.path)):
                        return self._same_file(facts) + self.ending_in(tail.path)
        return None

    def _named_by(self, noted: NotedHit, tail: "_Tail") -> list[str] | None:
        """None if the tail names no file, and empty if it names only another."""
        alike = self._by_folded_path.get(fold(tail.path), [])
        exact = [path for path in alike if tail.path == (path if noted.was_composed else composed(path))]
        facts = self._referred.looks.at(self._store, tail.path) if alike or tail.is_short else None
        if facts:
            return exact + self._same_file(facts)
        return exact or alike or None

    def named_in_full(self, value: str) -> list[str]:
        """The candidates whose whole path a value holds, alone or after a prefix such as a URL's."""
        prefix = re.split(r"[\s(]", value, maxsplit=1)[0]
        ends = [value, *(value[slash.end() :] for slash in re.finditer("/", prefix))]
        return [end for end in ends if end in self._by_folded_path.get(fold(end), ())]

    def ending_in(self, tail: str) -> list[str]:
        """The candidates that a tail fits too, if it starts in one of their folders or in the root's own name."""
        if self._by_ending is None:
            self._by_ending = defaultdict(list)
            for path in self._paths:
                parts = fold(self._store.location + path).split("/")
                for start in range(len(parts) - 1):
                    self._by_ending["/".join(parts[start:])].append(path)
        return self._by_ending.get(fold(tail), [])

    def _same_file(self, facts: FileFacts) -> list[str]:
        """The candidates that are the given file, through a link or a second mount."""
        if self._by_identity is None:
            self._by_identity = defaultdict(list)
            for path in self._paths:
                if own := self._referred.looks.at(self._store, path):
                    self._by_identity[own.identity].append(path)
        return self._by_identity.get(facts.identity, []) if facts.identity else []


class _Tail(NamedTuple):
    path: str
    is_short: bool


def _tails(noted: NotedHit) -> Iterable[_Tail]:
    """The ends of a path that have a folder, longest first, in each of its spellings."""
    found: dict[str, bool] = {}
    for layer in map(composed, layers(noted.path)):
        for text in {layer, layer.replace("+", " "), layer.replace("\\", "/")}:
            # In a bucket, a key may begin with a slash or hold two in a row.
            for start in _ODD_TAIL_STARTS.finditer(text):
                found.setdefault(text[start.start() :], False)
            text = re.sub("//+", "/", text).replace("/./", "/")
            tails = [text[start.start() :] for start in _TAIL_STARTS.finditer(text)]
            for number, tail in enumerate(reversed(tails)):
                if not re.search(r"\0|(?:\A|/)\.\./", tail):  # these name nothing below the root
                    found[tail] = found.get(tail, False) or number < _MOST_TAILS
    # The value `final report.pdf` may be another file's whole name, and is then no mention of `report.pdf`.
    if not found and noted.is_whole_value and not noted.is_stem and len(noted.path) > len(noted.name):
        found[noted.path] = True
    return (_Tail(path, found[path]) for path in sorted(found, key=lambda path: (-path.count("/"), -len(path), path)))
