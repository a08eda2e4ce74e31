"""Counts what became of a root's files, and tells which registry a stray file belongs to."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product

from stocktake.packing import Packed
from stocktake.references.fingerprints import Fingerprints
from stocktake.references.rules import Text


class Census:
    """`codes` are the registries that have this root, in order."""

    def __init__(self, codes: Sequence[str]) -> None:
        self.listed = 0
        self.ignored = 0
        self.in_inner_roots = 0
        self.derived = 0  # by `derived` or `owns`
        self.files: Counter[str] = Counter()  # by registry: the files that its rows name or link to
        self._codes = codes
        owners = product((False, True), codes if len(codes) > 1 else ())
        self._folders = {(is_extra, code): Packed(Text) for is_extra, code in owners}

    def note_folders(self, code: str, paths: Iterable[str], *, is_extra: bool = False) -> None:
        """Remember where a registry's files lie. Extra ones, such as thumbnails, count after any main file."""
        if (is_extra, code) in self._folders:
            self._folders[is_extra, code].extend(zip({path.rpartition("/")[0] for path in paths}))

    def owner(self, path: str) -> str:
        """The registry with files in the closest folder above a stray. Files in it count before files further down."""
        for folder in _folders_above(path) if self._folders else ():
            for code, folders in self._holding:
                if folder in folders:
                    return code
        return self._codes[0]

    @cached_property
    def _holding(self) -> list[tuple[str, Fingerprints]]:
        columns = [(code, folders.column("text")) for (_, code), folders in self._folders.items()]
        directly = [(code, Fingerprints(folders)) for code, folders in columns]
        further_down = [
            (code, Fingerprints(above for folder in folders for above in _folders_above(folder)))
            for code, folders in columns
        ]
        return directly + further_down


def _folders_above(path: str) -> Iterator[str]:
    """The closest first, and the root last."""
    while path:
        path = path.rpartition("/")[0]
        yield path
