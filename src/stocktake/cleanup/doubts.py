"""Signs that a quarantine plan takes live files, any of which makes it need `--allow-large`."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta

from stocktake.detect.files.roots import Root
from stocktake.detect.files.stray import referred_files
from stocktake.integrations.file_store import FileUnreadable
from stocktake.packing import Packed
from stocktake.references.mentions.folders import named_folders
from stocktake.references.mentions.names import NameFinder
from stocktake.references.mentions.namesakes import base_name
from stocktake.references.mentions.search import some_of
from stocktake.references.rules import Text
from stocktake.site import Site
from stocktake.text import plural
from stocktake.units import file_unit

_FEW_FILES = 10
_MOST_NEWER = timedelta(hours=1)
_LARGEST_PAGE = 20 * 10**6  # that is read
_PAGES_AND_PLAYLISTS = (".html", ".htm", ".xhtml", ".m3u8", ".mpd")


def reasons_to_doubt(site: Site, root: Root, referred: Sequence[str], modified: Mapping[str, float]) -> list[str]:
    """Why the database may not be the one that these files belong to, or a rule may be missing.

    `referred` are the files that rows refer to, and `modified` has the time of each file that is to go.
    """
    if not referred:
        return [f"No row refers to any file in {root.place}. Is this the right database?"]
    taken = Counter(folder for path in modified for folder in _folders_above(path))
    known = Counter(folder for path in referred for folder in _folders_above(path) if folder in taken)
    unknown = taken.keys() - known.keys()
    # A rule may know only an album's cover, or a course's first page.
    barely_known = {folder for folder, count in known.items() if count <= max(taken[folder], _FEW_FILES)}
    return [
        *_much_from_unknown_folders(unknown, modified),
        *_from_named_folders(site, unknown, barely_known),
        *_from_beside_pages(root, unknown | barely_known, modified),
        *_newer_than_the_database(root, referred, modified),
    ]


def _folders_above(path: str) -> Iterator[str]:
    """Outermost first."""
    end = 0
    while end := path.find("/", end) + 1:
        yield path[:end]


def _from_beside_pages(root: Root, folders: Collection[str], taken: Collection[str]) -> Iterator[str]:
    listed = (path for path, _ in (root.store.listing(root.is_ignored) if folders else ()))
    pages = (path for path in listed if path.lower().endswith(_PAGES_AND_PLAYLISTS) and path not in taken)
    if not (staying := sorted(path for path in pages if path[: path.rfind("/") + 1] in folders)):
        return
    finder = NameFinder(map(base_name, taken))
    if using := [file_unit(page) for page in staying if _may_use(root, page, finder)]:
        yield f"It takes files that a page or playlist may use: {some_of(using)}. If so, give its rule `owns`."


def _may_use(root: Root, page: str, finder: NameFinder) -> bool:
    try:
        with root.store.open(page) as content:
            return content.facts.size > _LARGEST_PAGE or any(finder.hits(content.readall().decode(errors="replace")))
    except FileUnreadable:
        return True


def _from_named_folders(site: Site, unknown: set[str], barely_known: set[str]) -> Iterator[str]:
    if named := named_folders(site, unknown, barely_known):
        folders = some_of([f"{file_unit(folder)} ({column})" for folder, column in sorted(named.items())])
        yield (
            f"It takes files from a folder that the database names: {folders}. "
            "If such a row stands for all that is in its folder, give its rule `owns`."
        )


def _much_from_unknown_folders(unknown: set[str], paths: Iterable[str]) -> Iterator[str]:
    counts = Counter(next((folder for folder in _folders_above(path) if folder in unknown), "") for path in paths)
    many = {folder: count for folder, count in counts.most_common() if folder and count > _FEW_FILES}
    if many:
        yield (
            f"It takes {plural(sum(many.values()), 'file')} from {some_of(list(map(file_unit, many)))}, in which "
            "no row refers to anything. A rule for them may be missing."
        )


def _newer_than_the_database(root: Root, referred: Sequence[str], modified: Mapping[str, float]) -> Iterator[str]:
    inspect, margin, newest = root.store.inspector(len(referred)), _MOST_NEWER.total_seconds(), float("-inf")
    latest_taken = max(modified.values())
    # A thumbnail of an old file may have been made today, and a date in the future is a wrong clock.
    has_thumbnails = root.derived or any(rule.settings.owns for rule in root.rules)
    originals = Packed(Text, zip(referred_files(root, only_originals=True) if has_thumbnails else ())).column("text")
    for path in originals or referred:
        if (facts := inspect(path)) and facts.modified < time.time() + margin:
            newest = max(newest, facts.modified)
            if newest + margin >= latest_taken:
                return
    newer = sorted(file_unit(path) for path, when in modified.items() if when > newest + margin)
    yield (
        f"It takes {plural(len(newer), 'file')} ({some_of(newer)}) over an hour newer than every file that a row "
        "refers to. That is what an old dump or a staging copy of the database looks like."
    )
