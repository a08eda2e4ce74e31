"""The ways in which a sample of points might name rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stocktake.db.tables import Column
from stocktake.db.titles import words
from stocktake.detect.mirrors.keys import KeyFormat
from stocktake.discover.indexes.sources import Sample

_UUID = r"[0-9a-fA-F]{8}(?:-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}"
_PREFIXES = (re.compile(rf"(.*?[^\W\d].*?[/:#_=-])(?:{_UUID}|\d+)"), re.compile(r"(.+[/:#])[^/:#]+"))
_LONGEST_KEY = 300
_PREFIXES_OF_A_PATH = 8
_GENERIC_WORDS = frozenset({"id", "ids", "uuid", "key", "pk", "ref", "metadata", "cmetadata", "meta", "data", "source"})


@dataclass(frozen=True)
class KeyGuess:
    paths: tuple[str | None, ...]
    prefix: str = ""

    def keys_of(self, point: Sample) -> list[str]:
        fields = [point.get(path, []) for path in self.paths]
        return [key.text for key in KeyFormat(self.prefix, len(self.paths)).read(fields)]


def single_guesses(points: Sequence[Sample]) -> Iterator[KeyGuess]:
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
