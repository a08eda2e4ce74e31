"""Counts what became of a root's files, and tells which registry a stray file belongs to."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from stocktake.core.fingerprints import Fingerprints
from stocktake.core.packing import Packed, Text
from stocktake.core.paths import folder_of, folders_above


@dataclass(frozen=True)
class FileAmount:
    """A number of files, and their size if that was measured."""

    count: int = 0
    bytes: int | None = 0

    def __add__(self, other: "FileAmount") -> "FileAmount":
        if self.bytes is None or other.bytes is None:
            return FileAmount(self.count + other.count, None)
        return FileAmount(self.count + other.count, self.bytes + other.bytes)

    def __sub__(self, other: "FileAmount") -> "FileAmount":
        """A file may change between two looks, so the result is kept from falling below zero."""
        count = max(self.count - other.count, 0)
        if self.bytes is None or other.bytes is None:
            return FileAmount(count, None)
        return FileAmount(count, max(self.bytes - other.bytes, 0))

    def to_json(self) -> dict[str, int | None]:
        return {"count": self.count, "bytes": self.bytes if self.count else 0}


class RootCounts:
    """`codes` are the registries that have this root, in order."""

    def __init__(self, codes: Sequence[str]) -> None:
        self._codes = codes
        # Of everything that the listing gave:
        self.listed = 0
        self.ignored = 0
        self.in_inner_roots = 0
        self.files: Counter[str] = Counter()  # by registry: the files that its rows name or link to
        # Of the root's own files, which are not in the quarantine or in an inner root:
        self.own_count = 0
        self.bytes: int | None = None
        self.own_ignored = FileAmount()
        self.watched: Counter[str] = Counter()  # whose loss a rule would notice. Each counts for one registry.
        self.unwatched: Counter[str] = Counter()  # the others that a rule refers to, likewise
        self.derived = 0  # by `derived` or `owns`
        self.quarantined = FileAmount()
        self.repeated_checksums = FileAmount()  # a file counts here for each further registry that has its checksum
        self.left_alone = Packed(Text)  # ignored and owned files, where they may have derived ones
        self.referred = Packed(Text)  # every path that a rule refers to
        self._folders: dict[tuple[bool, str], Packed[Text]] = {}  # where each registry's main and extra files lie
        if len(codes) > 1:
            self._folders = {owner: Packed(Text) for owner in product((False, True), codes)}

    def note_referred(self, code: str, paths: Collection[str], *, is_extra: bool = False) -> None:
        """Remember where a registry's files lie. Extra ones, such as thumbnails, count after any main file."""
        if self._codes:
            self.referred.extend_fields(paths)
        if (is_extra, code) in self._folders:
            self._folders[is_extra, code].extend_fields(set(map(folder_of, paths)))

    def owner(self, path: str) -> str:
        """The registry with files in the closest folder above a stray. Files in it count before files further down."""
        if self._folders:
            for folder in reversed(["", *folders_above(path)]):
                for code, folders in self._holding:
                    if folder in folders:
                        return code
        return self._codes[0]

    @cached_property
    def _holding(self) -> list[tuple[str, Fingerprints]]:
        directly, further_down = [], []
        for (_, code), packed in self._folders.items():
            folders = packed.column("text")
            directly.append((code, Fingerprints(folders)))
            above = Fingerprints(each for folder in folders for each in ("", *folders_above(folder)))
            further_down.append((code, above))
        return directly + further_down
