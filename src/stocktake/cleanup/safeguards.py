"""What stands between a stray file and its removal, on the assumption that the configuration is incomplete."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from itertools import chain

from stocktake.detect.files.roots import Root
from stocktake.detect.files.stray import absent_files, referred_files
from stocktake.integrations.file_store import FileStore
from stocktake.model import Memory
from stocktake.packing import Packed
from stocktake.references import moved
from stocktake.references.mentions.folders import named_folders
from stocktake.references.mentions.search import search_everything, some_of
from stocktake.references.rules import Expected, Text
from stocktake.site import Site
from stocktake.text import plural
from stocktake.units import file_unit

_MOST_FILES_OF_AN_UNKNOWN_FOLDER = 10
_MOST_NEWER = timedelta(hours=1)


def reasons_to_keep(
    site: Site, store: FileStore, root: Root | None, paths: Sequence[str], kept_at: Callable[[str], str] = str
) -> dict[str, str]:
    """Why some of these files must stay although no rule refers to them. `kept_at` tells where a file lies now.

    This reads every table, whatever the budgets say, and raises if it cannot.
    """
    if not paths:
        return {}
    reasons = {path: f"{column} mentions it" for path, column in search_everything(site, store, paths).items()}
    if root and any(rule.settings.checksum for rule in root.rules):
        absent = ((row.unit, row.size, row.checksum) for row in chain(absent_files(root), _damaged(site, root)))
        originals = {kept_at(path): path for path in paths if path not in reasons}
        unreadable: list[str] = []
        for unit, place in moved.matches(store, absent, originals, moved.Allowance(), Memory(), unreadable):
            reasons[originals[place]] = f"it has the checksum of row {unit}, whose own file is absent or damaged"
        for place in unreadable:
            reasons[originals[place]] = "it cannot be read, and may hold what a row's absent or damaged file held"
    going = set(paths) - reasons.keys()
    every_link = root.link_targets() if root else store.link_targets(store)
    links = ((link, target) for link, target in every_link if target in going and link not in going)
    return reasons | {target: f"the link {file_unit(link)} leads to it" for link, target in links}


def _damaged(site: Site, root: Root) -> Iterator[Expected]:
    """The rows whose file the last scan found to be corrupt, or of the wrong size."""
    for rule in (rule for rule in root.rules if rule.settings.checksum):
        keys = (f"{condition}:{rule.code}" for condition in ("corrupt_file", "file_mismatch"))
        if units := [unit for key in keys for unit in site.memory.units_of(key)]:
            yield from rule.expected(units)


def reasons_to_doubt(site: Site, root: Root, referred: Sequence[str], modified: Mapping[str, float]) -> list[str]:
    """Signs that the database is not the one that these files belong to, or that a rule is missing.

    `referred` are the files that rows refer to, and `modified` has the time of each file that is to go.
    """
    if not referred:
        return [f"No row refers to any file in {root.place}. Is this the right database?"]
    unknown = _unknown_folders(referred, modified)
    return [
        *_much_from_unknown_folders(unknown, modified),
        *_from_named_folders(site, unknown),
        *_newer_than_the_database(root, referred, modified),
    ]


def _folders_above(path: str) -> Iterator[str]:
    """Outermost first."""
    return (path[: end + 1] for end, character in enumerate(path) if character == "/")


def _unknown_folders(referred: Sequence[str], paths: Iterable[str]) -> set[str]:
    """The folders above `paths` in which no row refers to anything."""
    unknown = {folder for path in paths for folder in _folders_above(path)}
    for path in referred:
        while path and unknown:
            path = path.rpartition("/")[0]
            unknown.discard(f"{path}/")
    return unknown


def _from_named_folders(site: Site, unknown: set[str]) -> Iterator[str]:
    if named := named_folders(site, unknown):
        folders = some_of([f"{file_unit(folder)} ({column})" for folder, column in sorted(named.items())])
        yield (
            f"It takes files from a folder that the database names: {folders}. "
            "If such a row stands for all that is in its folder, give its rule `owns`."
        )


def _much_from_unknown_folders(unknown: set[str], paths: Iterable[str]) -> Iterator[str]:
    counts = Counter(next((folder for folder in _folders_above(path) if folder in unknown), "") for path in paths)
    many = {
        folder: count for folder, count in counts.most_common() if folder and count > _MOST_FILES_OF_AN_UNKNOWN_FOLDER
    }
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
