"""Each root, with the registries that share it and the rules for what is never stray there."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileStore, open_root
from stocktake.references.rules import FileRule
from stocktake.site import Site

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_IGNORED_FILES = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep"})
_IGNORED_FOLDERS = frozenset({"@eaDir", "lost+found", QUARANTINE_FOLDER})


class Root:
    """One root, seen with the rules of every registry whose own root is the same, lies above it or lies below it."""

    def __init__(self, store: FileStore, everyone: Sequence[FileRule], unclaimed_folders: Sequence[str]) -> None:
        self.store = store
        location = store.location
        self.holders = [holder for holder in everyone if holder.store.location == location]
        others = [holder for holder in everyone if holder.store.location != location]
        self.above = [h for h in others if location.startswith(h.store.location)]
        self.below = [h for h in others if h.store.location.startswith(location)]
        near = {*self.holders, *self.above, *self.below}
        self.apart = [holder for holder in everyone if holder not in near]
        sharing = self.holders + self.above
        self.owner = self.holders[0]
        self.grace: timedelta = max(
            timedelta(hours=1) if h.settings.grace is None else h.settings.grace for h in sharing
        )
        # Stray files under these paths are another registry's to report.
        inner = {*(holder.store.location for holder in self.below), *unclaimed_folders} - {location}
        self.ceded = tuple(folder[len(location) :] for folder in inner if folder.startswith(location))
        self.has_unknown_claims = location in unclaimed_folders
        self.is_shared = len(sharing) > 1 or bool(self.ceded)
        patterns = {holder.settings.derived for holder in sharing + self.below}
        self.derived = [re.compile(pattern) for pattern in patterns if pattern]
        self._markers = {
            (holder.store.location + holder.settings.marker.removeprefix("./")).removeprefix(location)
            for holder in sharing + self.below
            if holder.settings.marker
        }

    @cached_property
    def _ignore_rules(self) -> "list[tuple[str, GitIgnoreSpec]]":
        holders = [holder for holder in self.holders + self.above + self.below if holder.settings.ignore]
        if not holders:
            return []
        from pathspec import GitIgnoreSpec

        return [(holder.store.location, GitIgnoreSpec.from_lines(holder.settings.ignore)) for holder in holders]

    def is_ignored(self, path: str) -> bool:
        """Whether a file, or a folder written with a closing slash, is never stray."""
        folder, _, name = path.rpartition("/")
        if name in _IGNORED_FILES or path in self._markers:
            return True
        if folder and not _IGNORED_FOLDERS.isdisjoint(folder.split("/")):
            return True
        for location, rules in self._ignore_rules:
            address = self.store.location + path
            if address.startswith(location) and rules.match_file(address[len(location) :]):
                return True
        return False

    def ignored_among(self, paths: Collection[str]) -> set[str]:
        """The same for many files. Searches that run at C speed pick the few that are worth asking about."""
        joined = "\0".join(paths)
        present = [name for name in (*_IGNORED_FILES, *_IGNORED_FOLDERS, *self._markers) if name in joined]
        likely = {path for name in present for path in paths if name in path}
        for location, rules in self._ignore_rules:
            if location != self.store.location:
                likely.update(paths)
                break
            likely.update(*(filter(pattern.regex.search, paths) for pattern in rules.patterns if pattern.regex))
        return set(filter(self.is_ignored, likely))

    def stems_of(self, path: str) -> Iterator[str]:
        """The stems of the originals that a file may be derived from."""
        name = path.rpartition("/")[2]
        return (found["stem"] for pattern in self.derived if (found := pattern.search(name)) and found["stem"])

    def require_mounted(self) -> None:
        for holder in self.holders:
            self.store.require_mounted(holder.settings.marker)


def roots(site: Site) -> list[Root]:
    stores: dict[str, FileStore] = {}
    holders, unclaimed = [], []
    for registry in site.registries.values():
        if registry.root is None:
            continue
        if registry.settings.files:
            store = open_root(registry.root, site.config)
            store = stores.setdefault(store.location, store)
            holders.append(FileRule(registry, registry.settings.files[0], store, site.reader))
        elif registry.outline.model == "B" and "://" not in registry.root:
            # Rows stand for these files, and nobody has said which column names them.
            unclaimed.append(open_root(registry.root, site.config).location)
    return [Root(store, holders, unclaimed) for store in stores.values()]
