"""What stands between a stray file and its removal, on the assumption that the configuration is incomplete."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from stocktake.detect.files.root_check import needed_by_others
from stocktake.detect.files.roots import Root
from stocktake.detect.files.stray import absent_files
from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileStore
from stocktake.integrations.quarantined import MANIFEST
from stocktake.model import Memory
from stocktake.packing import Packed
from stocktake.references import moved
from stocktake.references.mentions.search import search_everything
from stocktake.references.rules import Expected, Text
from stocktake.site import Site
from stocktake.units import file_unit

MAY_BE_A_COPY = "it cannot be read, and may hold what a row's absent or damaged file held"


@dataclass
class Removal:
    """Files of one root that are to go. It lists the root at most once, however often it is asked."""

    root: Root
    paths: Sequence[str]
    links: Callable[[], Iterable[tuple[str, str]]]  # asked late: one may be made while the database is searched
    start: str = ""  # the folder in which the files lie now
    # The places of the files in other plans' folders, by original path. One that comes back needs what it uses.
    elsewhere: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def in_place(cls, root: Root, paths: Sequence[str]) -> "Removal":
        return cls(root, paths, root.link_targets)

    @cached_property
    def _own(self) -> set[str]:
        return set(self.paths)

    @cached_property
    def all_paths(self) -> list[str]:
        return [*self.paths, *(path for path in self.elsewhere if path not in self._own)]

    @cached_property
    def _other_places(self) -> Iterable[str]:
        own = {self.start + path for path in self.paths}
        listed = (place for place, _ in self.root.store.listing(may_skip=self.root.is_ignored) if place not in own)
        return Packed(Text, zip(listed)).column("text")

    def staying(self) -> Iterator[tuple[str, str]]:
        """The path and the place of each other file outside the quarantine."""
        return ((place, place) for place in self._other_places if f"{QUARANTINE_FOLDER}/" not in place)

    def located(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Each path with each place where a file that had it lies."""
        for path in paths:
            if path in self._own:
                yield path, self.start + path
            yield from ((path, place) for place in self.elsewhere.get(path, ()))

    def with_what_they_need(self, kept: Mapping[str, str]) -> dict[str, str]:
        """An original that another plan has quarantined keeps its thumbnails too, because it may still come back."""
        places = self._other_places if self.root.derived else ()
        originals = (place for place in places if not place.endswith(MANIFEST) and not any(self.root.stems_of(place)))
        return with_what_they_need(self.root, self.all_paths, kept, self.links(), originals)


def reasons_to_keep(site: Site, removal: Removal) -> dict[str, str]:
    """Why some of these files must stay in their places although no rule refers to them."""
    root, paths = removal.root, removal.paths
    if not paths:
        return {}
    reasons = mentioned(site, root.store, paths)
    if any(rule.settings.checksum for rule in root.rules):
        absent = ((row.unit, row.size, row.checksum) for row in chain(absent_files(root), _damaged(site, root)))
        others, unreadable = [path for path in paths if path not in reasons], list[str]()
        for unit, path in moved.matches(root.store, absent, others, moved.Allowance(), Memory(), unreadable):
            reasons[path] = f"it has the checksum of row {unit}, whose own file is absent or damaged"
        reasons |= dict.fromkeys(unreadable, MAY_BE_A_COPY)
    return removal.with_what_they_need(reasons)


def mentioned(site: Site, store: FileStore, paths: Sequence[str]) -> dict[str, str]:
    """This reads every table, whatever the budgets say, and raises if it cannot."""
    return {path: f"{column} mentions it" for path, column in search_everything(site, store, paths).items()}


def with_what_they_need(
    root: Root | None,
    paths: Sequence[str],
    kept: Mapping[str, str],
    links: Iterable[tuple[str, str]],
    originals: Iterable[str] = (),
) -> dict[str, str]:
    """`kept`, and those of `paths` that are a thumbnail of a file that stays, or the target of a link that does."""
    needed = needed_by_others(root, paths, kept, links, originals)
    return {path: _needed_by(link) for path, link in needed.items()} | dict(kept)


def _needed_by(link: str | None) -> str:
    if link is None:
        return "it is derived from a file that is kept"
    if f"{QUARANTINE_FOLDER}/" in link:  # the name of its folder is a secret
        return "a link that is still in the quarantine leads to it"
    return f"the link {file_unit(link)} leads to it"


def _damaged(site: Site, root: Root) -> Iterator[Expected]:
    """The rows whose file the last scan found to be corrupt, or of the wrong size."""
    for rule in (rule for rule in root.rules if rule.settings.checksum):
        keys = (f"{condition}:{rule.code}" for condition in ("corrupt_file", "file_mismatch"))
        if units := [unit for key in keys for unit in site.memory.units_of(key)]:
            yield from rule.expected(units)
