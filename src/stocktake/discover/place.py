"""A folder or a bucket that `init` was pointed at, and a bounded listing of it."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

from stocktake.config.settings import Config
from stocktake.errors import ConfigError, Unreadable
from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileStore, fold, open_root

MOST_FILES = 100_000
_HOUSEKEEPING = (".keep", ".gitignore", ".htaccess", "web.config", "CACHEDIR.TAG", "stocktake.toml")
_NOISE = re.compile(rf"(^|/)(\.DS_Store|Thumbs\.db|desktop\.ini|\.gitkeep)$|(^|/)(@eaDir|{QUARANTINE_FOLDER})/")


@dataclass(eq=False)
class Place:
    root: str  # as the configuration will spell it
    store: FileStore
    paths: list[str]
    complete: bool  # whether `paths` is all there is
    claimed: bool = False  # by Directus or Rails
    code: str | None = None  # of the first registry that owns files here
    ignore: list[str] = field(default_factory=list)

    @classmethod
    def open(cls, root: str, config: Config) -> "Place":
        store = open_root(root, config)
        store.require_mounted(None)
        # A folder that is closed to this user is `check`'s to report.
        listed = [path for path, _ in islice(store.listing(may_skip=lambda _: True), MOST_FILES)]
        names = {base_name(path) for path in listed}
        paths = [path for path in listed if base_name(path) not in _HOUSEKEEPING and not _NOISE.search(path)]
        ignore = [name for name in _HOUSEKEEPING if name in names]
        return cls(root, store, paths, len(listed) < MOST_FILES, ignore=ignore)

    def __post_init__(self) -> None:
        self._inspect = cache(self.store.inspector(0))

    @cached_property
    def _folded(self) -> set[str]:
        return set(map(fold, self.paths))

    @cached_property
    def by_base_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.paths:
            found[base_name(path)].append(path)
        return dict(found)

    def lists(self, path: str) -> bool:
        return fold(path) in self._folded

    def holds(self, path: str) -> bool:
        """Asks the store where the listing was cut short."""
        return self.lists(path) or (not self.complete and self.size(path) is not None)

    def size(self, path: str) -> int | None:
        try:
            facts = self._inspect(path)
        except Unreadable:
            return None
        return facts.size if facts else None


def base_name(path: str) -> str:
    return path.rpartition("/")[2]


def as_root(given: str, config_folder: Path) -> str:
    """What was typed at the shell, spelled so that it means the same from the configuration's folder."""
    if re.search("[\ud800-\udfff]", given) or not given.strip():
        raise ConfigError("--files takes the name of a folder, in UTF-8.")
    if "://" in given:
        return given
    given = os.path.expanduser(given)
    if not os.path.isdir(given):
        raise ConfigError(f"--files: {given} is not a folder{'' if os.path.lexists(given) else ': it does not exist'}.")
    relative = os.path.relpath(given, config_folder)
    if (os.path.isabs(given) and relative.startswith("..")) or not _same(config_folder / relative, given):
        return os.path.abspath(given)
    return f"./{relative}" if relative.startswith("~") else relative


def _same(one: Path, other: str) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)
