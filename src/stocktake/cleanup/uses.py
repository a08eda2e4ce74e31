"""What the files that stay say of those that are to go: a page links to its images, and a video has its subtitles."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from functools import cached_property

from stocktake.detect.files.roots import Root
from stocktake.detect.files.sieve import stem_of
from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileUnreadable, folders_above
from stocktake.references.mentions.names import Hit, NameFinder
from stocktake.references.mentions.namesakes import base_name

_LARGEST_PAGE = 20 * 10**6  # that is read
_LEAST_COST = 4096  # of reading a page, so that the budget also limits their number
_LONGEST_LINK = 300
_PAGES_AND_PLAYLISTS = (".html", ".htm", ".xhtml", ".md", ".css", ".gltf", ".m3u8", ".mpd")
_END_OF_AN_ORIGINAL = re.compile(r"\.|[-_]\d+x\d+\b|@\dx\b")
_BEFORE_A_LINK = re.compile(r"\A|[\s('=,/]")
_LEFTOVERS = (".tmp", ".part", ".partial", ".bak", ".old", ".orig", "~")


def _folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


class Uses:
    """Finds which of the `taken` files others use. Its indexes are built once, however often it is asked.

    A page in one of the `little_known` folders is always read, and any other as far as `budget` goes.
    """

    def __init__(self, root: Root, taken: Collection[str], little_known: Set[str], budget: int) -> None:
        self._root, self._taken, self._little_known, self._budget = root, taken, little_known, budget
        self._by_start, self._by_name, self._by_folder = defaultdict(list), defaultdict(list), defaultdict(list)
        for path in taken:
            self._by_name[base_name(path)].append(path)
            for folder in folders_above(path):
                self._by_folder[folder].append(path)
            if not path.lower().endswith(_LEFTOVERS):
                for end in _END_OF_AN_ORIGINAL.finditer(path, len(_folder_of(path)) + 1):
                    self._by_start[path[: end.start()]].append(path)

    def files_in_place(self) -> dict[str, str]:
        """Those that stay in the root and could use a taken one, each with the place where it lies."""
        listed = (path for path, _ in self._root.store.listing(self._root.is_ignored))
        staying = (path for path in listed if path not in self._taken and f"{QUARANTINE_FOLDER}/" not in path)
        return {path: path for path in staying if self.could_use_one(path)}

    def could_use_one(self, path: str) -> bool:
        return _is_page(path) or _start_of(path) in self._by_start

    def companions(self, staying: Iterable[str]) -> set[str]:
        """An application finds subtitles, or another size or format, by changing the end of the name that it stores.

        An ignored file is no original: it is often a sidecar that was left behind with its file.
        """
        starts = {_start_of(path) for path in staying if not self._root.is_ignored(path)}
        return {path for start in starts for path in self._by_start.pop(start, ())}

    def of_pages(self, staying: Mapping[str, str]) -> tuple[list[str], set[str]]:
        """The pages that may use a taken file, and those files. No file is sure to be given a second time."""
        pages, used = [], set[str]()
        for page in sorted(filter(_is_page, staying), key=self._nearest_first):
            if _folder_of(page) in self._little_known:
                hits = self._hits(staying[page])
                if hits is None or hits:
                    pages.append(page)
                    # What a page names may use the other files around it, as a style sheet or a second playlist does.
                    used.update(self._by_folder.pop(_folder_of(page), ()))
                    used.update(path for hit in hits or () for path in self._by_name.pop(hit.name, ()))
            elif self._may_read(page):
                targets = (
                    path for hit in self._hits(staying[page], is_charged=True) or () for path in _ends(page, hit)
                )
                if linked := {path for path in targets if path in self._taken}:
                    pages.append(page)
                    used |= linked
        return sorted(pages), used

    def _nearest_first(self, page: str) -> tuple[int, str]:
        return -sum(folder in self._by_folder for folder in folders_above(page)), page

    def _may_read(self, page: str) -> bool:
        is_near = "/" not in page or not self._little_known.isdisjoint(folders_above(page))
        return self._budget > 0 and (is_near or not self._root.store.reading_is_paid)

    @cached_property
    def _finder(self) -> NameFinder:
        return NameFinder(map(base_name, self._taken))

    def _hits(self, place: str, *, is_charged: bool = False) -> set[Hit] | None:
        """None if the page is not read, so that it may hold any name."""
        self._budget -= _LEAST_COST * is_charged
        with suppress(FileUnreadable), self._root.store.open(place) as content:
            if content.facts.size <= _LARGEST_PAGE:
                self._budget -= content.facts.size * is_charged
                return set(self._finder.hits(content.readall().decode(errors="replace")))
        return None


def _is_page(path: str) -> bool:
    return path.lower().endswith(_PAGES_AND_PLAYLISTS)


def _start_of(original: str) -> str:
    return _folder_of(original) + stem_of(original)


def _ends(page: str, hit: Hit) -> Iterator[str]:
    """Where a link may lead: from its page, or from the root after any prefix. Nothing says where it begins."""
    text = hit.path[-_LONGEST_LINK:]
    for before in _BEFORE_A_LINK.finditer(text):
        link = _folder_of(text[before.end() :]) + hit.name
        yield link if before[0] == "/" else posixpath.normpath(_folder_of(page) + link)
