"""Signs that a quarantine plan takes live files, any of which makes it need `--allow-large`.

The signs that a file is in use are looked for again when the plan is applied and purged, and then keep the files
that nobody has consented to.
"""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from datetime import timedelta
from itertools import chain
from typing import NamedTuple

from stocktake.detect.files.roots import Root
from stocktake.detect.files.sieve import stem_of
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
_PAGES_AND_PLAYLISTS = (".html", ".htm", ".xhtml", ".md", ".css", ".gltf", ".m3u8", ".mpd")
_END_OF_AN_ORIGINAL = re.compile(r"\.|[-_]\d+x\d+\b|@\dx\b")
_LEFTOVERS = (".tmp", ".part", ".partial", ".bak", ".old", ".orig", "~")


class Doubt(NamedTuple):
    reason: str  # for whoever approves the plan
    paths: Collection[str] = ()  # the files that may be in use, to whose removal an approval consents
    reason_to_keep: str = ""


def doubts_about(site: Site, root: Root, referred: Sequence[str], modified: Mapping[str, float]) -> list[Doubt]:
    """Why the database may not be the one that these files belong to, or a rule may be missing.

    `referred` are the files that rows refer to, and `modified` has the time of each file that is to go.
    """
    if not referred:
        return [Doubt(f"No row refers to any file in {root.place}. Is this the right database?", modified)]
    unknown, barely_known = _little_known_folders(referred, modified)
    return [
        *map(Doubt, _much_from_unknown_folders(unknown, modified)),
        *_from_named_folders(site, unknown, barely_known, modified),
        *_from_beside_pages(root, unknown | barely_known, modified, {}),
        *_companions(referred, modified),
        *map(Doubt, _newer_than_the_database(root, referred, modified)),
    ]


def newly_in_doubt(
    site: Site, root: Root, going: Set[str], consented: Set[str], kept_at: Mapping[str, str]
) -> dict[str, str]:
    """The files that a row, or a file that stays, may use by now, each with the reason.

    `kept_at` tells where each file lies that stays in the quarantine, since it may come back.
    """
    if going <= consented:
        return {}
    referred = Packed(Text, zip(referred_files(root))).column("text")
    unknown, barely_known = _little_known_folders(referred, going)
    doubts = (
        *_from_named_folders(site, unknown, barely_known, going),
        *_from_beside_pages(root, unknown | barely_known, going, kept_at),
        *_companions(chain(referred, kept_at), going),
    )
    return {path: doubt.reason_to_keep for doubt in doubts for path in doubt.paths if path not in consented}


def _little_known_folders(referred: Iterable[str], paths: Iterable[str]) -> tuple[set[str], set[str]]:
    """The folders above `paths` in which rows refer to nothing, and those in which they refer to little."""
    taken = Counter(folder for path in paths for folder in _folders_above(path))
    known = Counter(folder for path in referred for folder in _folders_above(path) if folder in taken)
    # A rule may know only an album's cover, or a course's first page.
    barely_known = {folder for folder, count in known.items() if count <= max(taken[folder], _FEW_FILES)}
    return taken.keys() - known.keys(), barely_known


def _folders_above(path: str) -> Iterator[str]:
    """Outermost first."""
    end = 0
    while end := path.find("/", end) + 1:
        yield path[:end]


def _below(folders: Set[str], paths: Iterable[str]) -> list[str]:
    return [path for path in paths if not folders.isdisjoint(_folders_above(path))]


def _folder_of(path: str) -> str:
    return path[: path.rfind("/") + 1]


def _from_beside_pages(
    root: Root, folders: Collection[str], taken: Collection[str], kept_at: Mapping[str, str]
) -> Iterator[Doubt]:
    listed = ((path, path) for path, _ in (root.store.listing(root.is_ignored) if folders else ()) if path not in taken)
    pages = (each for each in chain(listed, kept_at.items()) if each[0].lower().endswith(_PAGES_AND_PLAYLISTS))
    if not (staying := sorted((page, place) for page, place in pages if _folder_of(page) in folders)):
        return
    finder = NameFinder(map(base_name, taken))
    if using := {page: names for page, place in staying if (names := _names_in(root, place, finder)) is None or names}:
        pages_named, used = some_of(list(map(file_unit, using))), set[str]().union(*filter(None, using.values()))
        yield Doubt(
            f"It takes files that a page or playlist may use: {pages_named}. If so, give its rule `owns`.",
            # What a page names may use the other files around it, as a style sheet or a second playlist does.
            {*_below(set(map(_folder_of, using)), taken), *(path for path in taken if base_name(path) in used)},
            "a page or playlist that stays may use it",
        )


def _names_in(root: Root, page: str, finder: NameFinder) -> set[str] | None:
    """None if the page is not read, so that it may hold any."""
    with suppress(FileUnreadable), root.store.open(page) as content:
        if content.facts.size <= _LARGEST_PAGE:
            return {hit.name for hit in finder.hits(content.readall().decode(errors="replace"))}
    return None


def _from_named_folders(site: Site, unknown: set[str], barely_known: set[str], taken: Iterable[str]) -> Iterator[Doubt]:
    if named := named_folders(site, unknown, barely_known):
        folders = some_of([f"{file_unit(folder)} ({column})" for folder, column in sorted(named.items())])
        yield Doubt(
            f"It takes files from a folder that the database names: {folders}. "
            "If such a row stands for all that is in its folder, give its rule `owns`.",
            _below(named.keys(), taken),
            "the database names its folder",
        )


def _companions(originals: Iterable[str], taken: Iterable[str]) -> Iterator[Doubt]:
    """An application finds subtitles, or another size or format, by changing the end of the name that it stores."""
    by_start = defaultdict(list)
    for path in (path for path in taken if not path.lower().endswith(_LEFTOVERS)):
        for end in _END_OF_AN_ORIGINAL.finditer(path, len(_folder_of(path)) + 1):
            by_start[path[: end.start()]].append(path)
    if found := {path for each in originals for path in by_start.get(_folder_of(each) + stem_of(each), ())}:
        yield Doubt(
            f"It takes files that are named after a row's file: {some_of(sorted(map(file_unit, found)))}. "
            "If the application uses them with that file, give its rule `owns` or `derived`.",
            found,
            "it is named after a file that stays",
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
