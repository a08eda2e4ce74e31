"""A folder or a bucket that `init` was pointed at: its listing, and a sample of its files."""

import unicodedata
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from itertools import chain, filterfalse, groupby, islice
from random import Random

from stocktake.core.config.settings import Config
from stocktake.core.errors import unless_unreadable
from stocktake.core.paths import folder_of, folders_above
from stocktake.detect.files.ignored import is_system_file
from stocktake.discover.files.shapes import ALGORITHMS, LONG_HEX, digest_keys, folder_shape, path_keys, value_keys
from stocktake.integrations.file_store import FileFacts, open_root

Progress = Callable[[int, int, str], None]  # steps done, steps in all, and what is being done
MOST_FILES = 1_500_000
SAMPLE_FILES = 5000
_MOST_PER_KEY = 40
_FEW_FILES = 20
_AFTER_ANY_NAME = "\U0010ffff"


class Place:
    def __init__(self, root: str, config: Config) -> None:
        self.root = root  # as the configuration will spell it
        self.store = open_root(root, config)
        self.store.require_mounted(None)
        self.listing: list[str] = []  # sorted
        self.is_listed_in_full = True
        self.paths: set[str] = set()  # the sample
        self.even_sample: list[str] = []  # the part of it in which every file had the same chance
        self.unexplained: set[str] = set()  # the part of it that no rule accounts for yet
        self.sidecars: str | None = None  # a pattern for `derived`
        self._sorted_paths: list[str] = []
        self._folder_keys: set[str] = set()
        self._algorithms: Sequence[str] = ()  # by which some paths are made from the rows' values
        self._step = 1.0  # how many files each one in the even sample stands for
        self._by_key: defaultdict[str, list[str]] = defaultdict(list)
        self._inspect = cache(self.store.inspector(0))

    def list_files(self, progress: Progress) -> None:
        # A folder that is closed to this user is `check`'s to report.
        paths = (path for path, _ in self.store.listing(may_skip=lambda _: True))
        while len(self.listing) < MOST_FILES and (batch := list(islice(paths, min(20_000, MOST_FILES)))):
            self.listing += batch
            progress(0, 0, f"Listing files: {len(self.listing):,}")
        self.is_listed_in_full = next(paths, None) is None
        self.listing.sort()

    def take_sample(self, values: Collection[str], progress: Progress) -> None:
        """Chooses files from all over the listing, some from each kind of folder, and those of these values."""
        # Every n-th file would be only the originals, or only the thumbnails, where each row has n files.
        self.even_sample = Random(0).sample(self.listing, min(len(self.listing), SAMPLE_FILES))
        self._step = len(self.listing) / max(len(self.even_sample), 1)
        chosen = {*self.even_sample, *self._from_each_kind_of_folder()}
        algorithms = ALGORITHMS if any(map(LONG_HEX.search, chosen)) else ()
        hashed = {name: {key for value in values for key in digest_keys(value, [name])} for name in algorithms}
        of_values: dict[str, list[str]] = {}
        if len(chosen) < len(self.listing):
            wanted = {key for value in values for key in value_keys(value)}.union(*hashed.values())
            of_values = self._files_with_keys(wanted, progress)
        for paths in sorted(of_values.values(), key=len):
            if len(chosen) < 8 * SAMPLE_FILES:
                chosen.update(paths)
        self.paths = {path for path in chosen if not is_system_file(path)}
        self.unexplained = set(self.paths)
        self.even_sample = [path for path in self.even_sample if path in self.paths]
        self._sorted_paths = sorted(self.paths)
        self._folder_keys = {_folder_key(folder) for path in self.paths for folder in folders_above(path)}
        for path in self._sorted_paths:
            for key in path_keys(path):
                self._by_key[key].append(path)
        for key, paths in of_values.items():
            self._by_key[key] = list(dict.fromkeys((*self._by_key[key], *paths)))
        self._algorithms = [name for name, keys in hashed.items() if not keys.isdisjoint(self._by_key)]

    def _files_with_keys(self, wanted: set[str], progress: Progress) -> dict[str, list[str]]:
        found = defaultdict[str, list[str]](list)
        for number, path in enumerate(self.listing):
            for key in path_keys(path) & wanted:
                if len(found[key]) < _MOST_PER_KEY:
                    found[key].append(path)
            if not number % 20_000:
                progress(number, len(self.listing), f"Sampling {self.root}")
        return found

    def _from_each_kind_of_folder(self) -> Iterator[str]:
        """A sample of all files would miss a small folder, such as one of backups."""
        seen = Counter[str]()
        for folder, paths in groupby(self.listing, folder_of):
            shape = folder_shape(folder)
            if seen[shape] < _FEW_FILES and len(seen) < SAMPLE_FILES:
                few = list(islice(paths, _FEW_FILES))
                seen[shape] += len(few)
                yield from few

    def starting_with(self, start: str) -> list[str] | None:
        """None if they are too many to look through."""
        at, end = _range(self.listing, start)
        return self.listing[at:end] if end - at <= _MOST_PER_KEY else None

    def has_folder(self, name: str) -> bool:
        return self.starting_with(f"{name.removesuffix('/')}/") != []

    def files_in(self, folder: str) -> list[str]:
        """The first few at any depth, and all the sampled ones."""
        at, end = _range(self.listing, folder)
        first = filterfalse(is_system_file, self.listing[at : min(end, at + _MOST_PER_KEY)])
        at, end = _range(self._sorted_paths, folder)
        return sorted({*first, *self._sorted_paths[at:end]})

    def near(self, value: str) -> list[str]:
        """The files whose paths may be made from a value, the likeliest first."""
        keys = *value_keys(value), *digest_keys(value, self._algorithms)
        found = [paths[: 5 * _MOST_PER_KEY] for key in keys if (paths := self._by_key.get(key))]
        return list(dict.fromkeys(chain(*sorted(found, key=len)))) if found else []

    def unexplained_near(self, value: str) -> list[str]:
        return [path for path in self.near(value) if path in self.unexplained][:_MOST_PER_KEY]

    def may_be_sampled(self, value: str) -> bool:
        """Whether a file in the sample may be made from a value. A key that many paths have is no sign of that."""
        name, *parts = value_keys(value)
        if name in self._by_key or _folder_key(value) in self._folder_keys:
            return True
        keys = *parts, *digest_keys(value, self._algorithms)
        return any(0 < len(self._by_key.get(key, ())) <= 5 * _MOST_PER_KEY for key in keys)

    def count_unexplained(self, is_meant: Callable[[str], object]) -> float:
        """About how many such files there are in all."""
        meant = set(filter(is_meant, self.unexplained))
        return len(meant.intersection(self.even_sample)) * self._step or len(meant)

    def listed(self, path: str) -> str | None:
        """The listing's spelling of a path, which may be in another Unicode form."""
        forms = (path,) if path.isascii() else (path, *(unicodedata.normalize(form, path) for form in ("NFC", "NFD")))
        for form in forms:
            at = bisect_left(self.listing, form)
            if at < len(self.listing) and self.listing[at] == form:
                return form
        return None

    def holds(self, path: str) -> bool:
        """Asks the store where the listing was cut short."""
        return self.listed(path) is not None or (not self.is_listed_in_full and self.facts(path) is not None)

    def facts(self, path: str) -> FileFacts | None:
        with unless_unreadable():
            return self._inspect(path) if "\0" not in path else None
        return None


def _range(paths: Sequence[str], start: str) -> tuple[int, int]:
    """Where those of the sorted paths lie that have this start."""
    return bisect_left(paths, start), bisect_left(paths, start + _AFTER_ANY_NAME)


def _folder_key(folder: str) -> str:
    """Its last two names, which are the same behind any prefix. The last alone is often the same for all rows."""
    return "/".join(folder.rstrip("/").rsplit("/", 2)[-2:])
