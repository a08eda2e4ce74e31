"""Paths within a root. A path has `/` between its parts; a *folder* is a path with a closing slash."""

import unicodedata
from collections.abc import Collection, Iterator


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def stem_of(path: str) -> str:
    """A file's base name, less its extension."""
    name = base_name(path)
    return name.rpartition(".")[0] or name


def folder_of(path: str) -> str:
    """The folder that holds a file. It is empty for the root."""
    return path[: path.rfind("/") + 1]


def folders_above(path: str) -> Iterator[str]:
    """Outermost first, and without the root."""
    end = 0
    while end := path.find("/", end) + 1:
        yield path[:end]


def fold(path: str) -> str:
    """The form that paths share if they differ only in case or Unicode form."""
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).casefold())


def fold_all(paths: Collection[str]) -> list[str]:
    """`fold` for many paths at once."""
    joined = "\0".join(paths)
    if paths and joined.isascii():
        return joined.lower().split("\0")
    return list(map(fold, paths))
