"""What the files that stay say of those that are to go: a page links to its images, and a video has its subtitles."""

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Set
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property

from stocktake.detect.files.roots import Root
from stocktake.detect.files.sieve import stem_of
from stocktake.integrations.file_store import FileUnreadable, folders_above
from stocktake.references.mentions.names import Hit, NameFinder
from stocktake.references.mentions.namesakes import base_name

_LARGEST_PAGE = 20 * 10**6  # that is read
_LEAST_COST = 4096  # of reading a page, so that the budget also limits their number
_LONGEST_LINK = 300
_PAGES_AND_PLAYLISTS = (".html", ".htm", ".xhtml", ".md", ".css", ".gltf", ".m3u8", ".mpd")
_DATA = (".svg", ".xml", ".kml", ".json", ".webmanifest", ".vtt")  # these can link to files, but mostly do not
# Any word would make `photo-copy.jpg` and `report_final.pdf` companions, so only those for a size or a still count.
_VARIANTS = "thumb|thumbnail|tiny|small|medium|large|preview|poster|cover"
_END_OF_AN_ORIGINAL = re.compile(rf"\.|[-_](?:\d+x\d+|{_VARIANTS})\b|@\dx\b", re.IGNORECASE)
_FOLDER_OF_AN_ORIGINAL = "_files/"  # holds the tiles of a Deep Zoom image, or the parts of a saved page
_BEFORE_A_LINK = re.compile(r"\A|[\s('=,/\[]")
_SEGMENT_TEMPLATE = re.compile(r"""\b(?:media|initialization)=["']([^"'?]{1,300})""")
_PLACEHOLDER = re.compile(r"\$\w+(?:%\w+)?\$")
_LEFTOVERS = (".tmp", ".part", ".partial", ".bak", ".old", ".orig", "~")


def _folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


class Uses:
    """Finds which of the `taken` files others use. Its indexes are built once, however often it is asked.

    A page in one of the `little_known` folders is always read, and any other as far as `budget` goes.
    """

    def __init__(self, root: Root, taken: Collection[str], little_known: Set[str], budget: int) -> None:
        self._root, self._taken, self._little_known = root, taken, little_known
        # By whether the file is data, of which a root may hold so much that no budget would be left for its pages.
        self._budgets = {False: budget, True: budget}
        self._sorted_names: dict[str, list[tuple[str, str]]] = {}
        self._by_start, self._by_name, self._by_folder = defaultdict(list), defaultdict(list), defaultdict(list)
        for path in taken:
            self._by_name[base_name(path)].append(path)
            for folder in folders_above(path):
                self._by_folder[folder].append(path)
                if folder.endswith(_FOLDER_OF_AN_ORIGINAL):
                    self._by_start[folder.removesuffix(_FOLDER_OF_AN_ORIGINAL)].append(path)
            if not path.lower().endswith(_LEFTOVERS):
                for end in _END_OF_AN_ORIGINAL.finditer(path, len(_folder_of(path)) + 1):
                    self._by_start[path[: end.start()]].append(path)

    def could_use_one(self, path: str) -> bool:
        return _is_page(path) or _start_of(path) in self._by_start

    def companions(self, staying: Iterable[str]) -> set[str]:
        """An application finds subtitles, or another size or format, by changing the end of the name that it stores.

        An ignored file is no original: it is often a sidecar that was left behind with its file.
        """
        found = set[str]()
        for original in (path for path in staying if not self._root.is_ignored(path)):
            named = self._by_start.pop(_start_of(original), [])
            found.update(path for path in named if path != original)
            if original in named:  # a new file at the path of a quarantined one has no use for that one
                self._by_start[_start_of(original)] = [original]
        return found

    def of_pages(self, staying: Iterable[tuple[str, str]]) -> tuple[list[str], set[str]]:
        """The pages that may use a taken file, and those files. No file is sure to be given a second time.

        `staying` has each file's path, and the place where it lies.
        """
        pages, used = set[str](), set[str]()
        for page, place in sorted((each for each in staying if _is_page(each[0])), key=self._nearest_first):
            if _folder_of(page) in self._little_known:
                text = self._read(place)
                hits, segments = self._hits(page, text or ""), self._segments(page, text or "")
                if hits or segments or (text is None and not _is_data(page)):
                    pages.add(page)
                    # What a page names may use the other files around it, as a style sheet or a second playlist does.
                    if not _is_data(page):
                        used.update(self._by_folder.pop(_folder_of(page), ()))
                    used |= segments
                    used.update(path for hit in hits for path in self._by_name.pop(hit.name, ()))
            elif self._may_read(page) and (text := self._read(place, is_charged=True)):
                targets = (path for hit in self._hits(page, text) for path in _ends(page, hit))
                if linked := {path for path in targets if path in self._taken} | self._segments(page, text):
                    pages.add(page)
                    used |= linked
        return sorted(pages), used

    def _nearest_first(self, file: tuple[str, str]) -> tuple[int, str]:
        page, _ = file
        return -sum(folder in self._by_folder for folder in folders_above(page)), page

    def _may_read(self, page: str) -> bool:
        is_near = "/" not in page or not self._little_known.isdisjoint(folders_above(page))
        return self._budgets[_is_data(page)] > 0 and (is_near or not self._root.store.reading_is_paid)

    @cached_property
    def _finder(self) -> NameFinder:
        return NameFinder(map(base_name, self._taken))

    def _hits(self, page: str, text: str) -> set[Hit]:
        """An ignored sidecar often names the file that it was left behind with, and is no use of it."""
        may_be_a_sidecar = _is_data(page) and self._root.is_ignored(page)
        hits = self._finder.hits(text)
        return {hit for hit in hits if not (may_be_a_sidecar and stem_of(page) in (hit.name, stem_of(hit.name)))}

    def _segments(self, page: str, text: str) -> set[str]:
        """A DASH manifest names its files by a template, which a base URL may put in any folder below its own."""
        patterns = {base_name(_PLACEHOLDER.sub("*", each)) for each in _SEGMENT_TEMPLATE.findall(text) if "$" in each}
        return {path for pattern in patterns for path in self._matching(_folder_of(page), pattern)}

    def _matching(self, folder: str, pattern: str) -> Iterator[str]:
        if folder not in self._sorted_names:
            below = self._by_folder.get(folder, ()) if folder else self._taken
            self._sorted_names[folder] = sorted((base_name(path), path) for path in below)
        names, start = self._sorted_names[folder], re.split(r"[*\[]", pattern)[0]
        near = names[bisect_left(names, (start,)) : bisect_left(names, (start + "\U0010ffff",))]
        return (path for name, path in near if fnmatchcase(name, pattern))

    def _read(self, place: str, *, is_charged: bool = False) -> str | None:
        """None if the page is not read, so that it may hold any name."""
        self._budgets[_is_data(place)] -= _LEAST_COST * is_charged
        with suppress(FileUnreadable), self._root.store.open(place) as content:
            if content.facts.size <= _LARGEST_PAGE:
                self._budgets[_is_data(place)] -= content.facts.size * is_charged
                return content.readall().decode(errors="replace")
        return None


def _is_page(path: str) -> bool:
    return path.lower().endswith(_PAGES_AND_PLAYLISTS + _DATA)


def _is_data(path: str) -> bool:
    return path.lower().endswith(_DATA)


def _start_of(original: str) -> str:
    return _folder_of(original) + stem_of(original)


def _ends(page: str, hit: Hit) -> Iterator[str]:
    """Where a link may lead: from its page, or from the root after any prefix. Nothing says where it begins."""
    text = hit.path[-_LONGEST_LINK:]
    for before in _BEFORE_A_LINK.finditer(text):
        link = _folder_of(text[before.end() :]) + hit.name
        if before[0] == "/" or "/" in link:
            yield link
        if before[0] != "/":
            yield posixpath.normpath(_folder_of(page) + link)
