"""Signs that a quarantine plan takes live files, any of which makes it need `--allow-large`.

The signs that a file is in use are looked for again when the plan is applied and purged, and then keep the files
that nobody has consented to.
"""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from datetime import timedelta
from itertools import chain
from typing import NamedTuple

from stocktake.cleanup.safeguards import Removal
from stocktake.cleanup.uses import Uses
from stocktake.detect.files.roots import Root
from stocktake.detect.files.stray import referred_files
from stocktake.integrations.file_store import folders_above
from stocktake.packing import Packed
from stocktake.references.mentions.folders import named_folders
from stocktake.references.mentions.search import some_of
from stocktake.references.rules import Text
from stocktake.site import Site
from stocktake.text import plural
from stocktake.units import file_unit

_FEW_FILES = 10
_MOST_NEWER = timedelta(hours=1)


class Doubt(NamedTuple):
    reason: str  # for whoever approves the plan
    paths: Collection[str] = ()  # the files that may be in use, to whose removal an approval consents
    reason_to_keep: str = ""


def doubts_about(site: Site, removal: Removal, referred: Sequence[str], modified: Mapping[str, float]) -> list[Doubt]:
    """Why the database may not be the one that these files belong to, or a rule may be missing.

    `referred` are the files that rows refer to, and `modified` has the time of each file that is to go.
    """
    root = removal.root
    if not referred:
        return [Doubt(f"No row refers to any file in {root.place}. Is this the right database?", modified)]
    unknown, barely_known = _little_known_folders(referred, modified)
    uses = Uses(root, modified, unknown | barely_known, site.config.mentions.budget)
    return [
        *map(Doubt, _much_from_unknown_folders(unknown, modified)),
        *_from_named_folders(site, unknown, barely_known, modified),
        *_used_by(chain(removal.staying(), removal.located(set(removal.paths) - modified.keys())), uses),
        *map(Doubt, _newer_than_the_database(root, referred, modified)),
    ]


def with_what_may_be_in_use(
    site: Site, removal: Removal, kept: Mapping[str, str], consented: Set[str]
) -> dict[str, str]:
    """`kept`, and the files that a row, or a file that stays, may use by now, each with the reason.

    `kept` already has the thumbnails and link targets that its files need.
    """
    kept = dict(kept)
    if set(removal.paths) - kept.keys() <= consented:
        return kept
    going = set(removal.all_paths) - kept.keys()
    unknown, barely_known = _little_known_folders(referred_files(removal.root), going)
    uses = Uses(removal.root, going, unknown | barely_known, site.config.mentions.budget)

    def newly_kept(doubts: Iterable[Doubt]) -> dict[str, str]:
        reasons = {path: doubt.reason_to_keep for doubt in doubts for path in doubt.paths}
        return {path: reason for path, reason in reasons.items() if path not in consented and path not in kept}

    staying = chain(removal.staying(), removal.located(kept))
    found = newly_kept(chain(_from_named_folders(site, unknown, barely_known, going), _used_by(staying, uses)))
    while found:
        kept |= found
        # Thumbnails take a pass over every file, so they wait until the pages have nothing more to say.
        found = newly_kept(_used_by(removal.located(found), uses)) or {
            path: reason for path, reason in removal.with_what_they_need(kept).items() if path not in kept
        }
    return kept


def _little_known_folders(referred: Iterable[str], paths: Iterable[str]) -> tuple[set[str], set[str]]:
    """The folders above `paths` in which rows refer to nothing, and those in which they refer to little."""
    taken = Counter(folder for path in paths for folder in folders_above(path))
    known = Counter(folder for path in referred for folder in folders_above(path) if folder in taken)
    # A rule may know only an album's cover, or a course's first page.
    barely_known = {folder for folder, count in known.items() if count <= max(taken[folder], _FEW_FILES)}
    return taken.keys() - known.keys(), barely_known


def _below(folders: Set[str], paths: Iterable[str]) -> list[str]:
    return [path for path in paths if not folders.isdisjoint(folders_above(path))]


def _used_by(files: Iterable[tuple[str, str]], uses: Uses) -> Iterator[Doubt]:
    """`files` are those that stay, each as its path and the place where it lies."""
    staying = [(path, place) for path, place in files if uses.could_use_one(path)]
    pages, used = uses.of_pages(staying)
    if pages:
        yield Doubt(
            f"It takes files that a page or playlist may use: {some_of(list(map(file_unit, pages)))}. "
            "If so, give its rule `owns`.",
            used,
            "a page or playlist that stays may use it",
        )
    if found := uses.companions(path for path, _ in staying):
        yield Doubt(
            f"It takes files that are named after a file that stays: {some_of(sorted(map(file_unit, found)))}. "
            "If the application uses them with that file, give it a rule with `owns` or `derived`.",
            found,
            "it is named after a file that stays",
        )


def _from_named_folders(site: Site, unknown: set[str], barely_known: set[str], taken: Iterable[str]) -> Iterator[Doubt]:
    if named := named_folders(site, unknown, barely_known):
        folders = some_of([f"{file_unit(folder)} ({column})" for folder, column in sorted(named.items())])
        yield Doubt(
            f"It takes files from a folder that the database names: {folders}. "
            "If such a row stands for all that is in its folder, give its rule `owns`.",
            _below(named.keys(), taken),
            "the database names its folder",
        )


def _much_from_unknown_folders(unknown: set[str], paths: Iterable[str]) -> Iterator[str]:
    counts = Counter(next((folder for folder in folders_above(path) if folder in unknown), "") for path in paths)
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
