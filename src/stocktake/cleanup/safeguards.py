"""Gathers what `files.keep` must know before files are moved or deleted. No budget limits what it reads."""

import os.path
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from threading import Event

from stocktake.cleanup.actions.restore_file import parsed
from stocktake.cleanup.actions.restore_search import claims_about
from stocktake.core.errors import ConfigError, Refused, Unreadable
from stocktake.core.model import Memory
from stocktake.core.units import file_unit
from stocktake.detect.files.abandoned import Evidence, abandoned_files, no_longer_given_up
from stocktake.detect.files.absent import files_that_fit
from stocktake.detect.files.roots import Root, roots
from stocktake.detect.files.stray import unclaimed_files
from stocktake.files import digests
from stocktake.files.checksums import Checksum, parse_checksum
from stocktake.files.digests import has_checksums, in_parallel
from stocktake.files.keep import Facts, Finder, Reason
from stocktake.files.mentions.search import search_everything
from stocktake.files.rules import Claim, Expected, FileRule, size_of
from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileFacts, FileStore
from stocktake.integrations.file_writer import QuarantineFolder
from stocktake.integrations.quarantined import MANIFEST, kept_path
from stocktake.site.survey import Site


def facts_in_place(site: Site, root: Root, paths: Collection[str], on_evidence: Collection[str] = ()) -> Facts:
    """About files that are to be moved to the quarantine. Those `on_evidence` were taken for being abandoned."""

    def recent(asked: Iterable[str]) -> Iterator[str]:
        files = root.store.inspector(len(paths)).existing(asked)
        return (path for path, facts in files if is_within_grace(facts, root))

    def not_abandoned(_: Iterable[str]) -> set[str]:
        files = dict(root.store.inspector(len(on_evidence)).existing(on_evidence))
        return files.keys() - abandoned_files(site, root, files).keys()

    def other_files() -> Iterator[str]:
        return (path for path in _listed_without(root, paths) if f"{QUARANTINE_FOLDER}/" not in path)

    finders = finders_of_rules(root)
    finders |= {
        Reason.RECENT: recent,
        Reason.NOT_ABANDONED: not_abandoned,
        Reason.MENTIONED: partial(_mentioned, site, root.store),
        Reason.LAST_COPY: partial(_last_copies, site, root.store, ""),
    }
    return Facts(finders, root.link_targets, root.stems_of if root.derived else None, other_files)


def facts_in_quarantine(
    site: Site, folder: QuarantineFolder, paths: Collection[str], on_evidence: Mapping[str, Evidence] | None = None
) -> Facts:
    """About files that are to be purged. They had outlasted `grace` when they were moved.

    What lies in other plans' folders may still come back, so it keeps its thumbnails and its links' targets.
    """
    store, start = folder.store, kept_path(folder.name, "")
    finders: dict[Reason, Finder] = {
        Reason.MENTIONED: partial(_mentioned, site, store),
        Reason.LAST_COPY: partial(_last_copies, site, store, start),
    }
    links = partial(_links_into, site, folder)
    root = next((root for root, down in roots_around(site, store) if not down), None)
    if root is None:
        # A root that was widened or narrowed has rules that go by other paths than the folder's.
        locations = tuple(root.store.location for root in roots(site))
        finders[Reason.IN_ANOTHER_ROOT] = partial(filter, lambda path: (store.location + path).startswith(locations))
        return Facts(finders, links)

    def other_files() -> Iterator[str]:
        places = _listed_without(root, [start + path for path in paths])
        return (place for place in places if not place.endswith(MANIFEST))

    finders[Reason.NOT_ABANDONED] = lambda _: no_longer_given_up(site, root, on_evidence or {})
    return Facts(finders_of_rules(root) | finders, links, root.stems_of if root.derived else None, other_files)


def facts_of_replaced(site: Site, folder: QuarantineFolder, paths: Collection[str]) -> Facts:
    """About the files that a restore replaced. The file in each one's place serves whatever needs its path."""
    own = set(paths)
    finders: dict[Reason, Finder] = {
        Reason.NOT_REPLACED: partial(_without_replacement, site, folder.store),
        Reason.LAST_COPY: partial(_last_copies, site, folder.store, kept_path(folder.name, "")),
    }
    return Facts(finders, lambda: [(link, target) for link, target in _links_into(site, folder) if link in own])


def finders_of_rules(root: Root) -> dict[Reason, Finder]:
    """What the root's rules say. That is cheap enough to ask again just before each batch is moved."""
    if root.is_unexplained:
        raise Refused(f"A registry that names no files also has {root.place}, so any file there may be its file.")

    def referred_to(asked: Iterable[str]) -> set[str]:
        paths = list(asked)
        return set(paths).difference(unclaimed_files(root, paths))

    return {
        Reason.IGNORED: partial(filter, root.is_ignored),
        Reason.IN_ANOTHER_ROOT: partial(filter, lambda path: path.startswith(root.inner_folders)),
        Reason.REFERRED_TO: referred_to,
    }


def is_within_grace(facts: FileFacts, root: Root) -> bool:
    """A file that was copied with its date is new too, which only its ctime shows."""
    return facts.is_recent(root.grace) or facts._replace(modified=facts.changed).is_recent(root.grace)


def roots_around(site: Site, store: FileStore) -> list[tuple[Root, str]]:
    """The configured roots that hold this one, under whatever registry, each with the path down to it."""
    return [(root, down) for root in roots(site) if (down := root.store.path_to(store)) is not None]


def _listed_without(root: Root, places: Iterable[str]) -> Iterator[str]:
    left_out = set(places)
    return (place for place, _ in root.store.listing(may_skip=root.is_ignored) if place not in left_out)


def _mentioned(site: Site, store: FileStore, asked: Iterable[str]) -> dict[str, str]:
    paths = list(asked)
    return search_everything(site, store, paths) if paths else {}


def _links_into(site: Site, folder: QuarantineFolder) -> Iterator[tuple[str, str]]:
    """The links that lead into the folder's root, with those in a quarantine, which may come back.

    One in the folder goes by its original path. Any other goes by its address, since a new link may have such a path.
    """
    own = folder.store
    if own.links is None:
        return iter(())
    start = own.location + kept_path(folder.name, "")
    links = [*own.links.targets(own), *own.links.quarantined_targets(own)]
    for root in roots(site):
        if root.store.links and root.store.path_to(own) != "":
            with suppress(Unreadable):  # `unclaimed` lets no removal pass a root that is away
                links += (*root.store.links.targets(own), *root.store.links.quarantined_targets(own))
    return ((os.path.join(own.location, link).removeprefix(start), target) for link, target in links)


def _without_replacement(site: Site, store: FileStore, asked: Iterable[str]) -> dict[str, str]:
    """The paths that now hold no file, or one that does not fit every row that refers to it."""
    paths = list(asked)
    in_place = dict(store.inspector(len(paths)).existing(paths))
    flaws = {path: "is gone" for path in paths if path not in in_place}
    for root, down in roots_around(site, store):
        for longer, row in claims_about(root, (down + path for path in in_place)):
            path, wanted = longer.removeprefix(down), parsed([row.checksum])
            if row.size not in (None, in_place[path].size) or not has_checksums(store, path, None, wanted, Event()):
                flaws[path] = "does not fit its row"
    return flaws


def _last_copies(site: Site, store: FileStore, start: str, asked: Iterable[str]) -> dict[str, str]:
    """The files below `start` that may hold what a row's absent or damaged file held, in whatever root.

    A scan learns of damage only when it next reads a file, which may be weeks away. So this does not go by findings.
    """
    paths = set(asked)
    if not paths:
        return {}
    rules = [rule for root in roots(site) for rule in root.rules]
    with_checksum = [rule for rule in rules if rule.settings.checksum]
    # What one plan has read serves the next, and its own application. A purge reads afresh.
    memory = Memory() if start else site.memory
    try:
        copies = _needed_by_a_row(with_checksum, _by_checksum(with_checksum, store, start, paths, memory))
        for rule in rules:
            if rule.store.path_to(store) != "":
                copies |= _in_the_wrong_root(rule, paths)
    except (ConfigError, Unreadable) as error:
        raise Unreadable(f"A file is removed only if it is no row's last copy, and that is unknown: {error}") from error
    return copies


def _in_the_wrong_root(rule: FileRule, paths: Collection[str]) -> dict[str, str]:
    """Those of `paths` that a row expects in its own root, which lacks them. Where it has a checksum, that decides."""
    copies: dict[str, str] = {}
    inspect = rule.store.inspector(0)
    for row in rule.expected():
        found = [path for path in row.paths if path in paths]
        if found and not row.checksum and not rule.settings.remake:
            with suppress(Unreadable):
                if any(map(inspect, row.paths)):
                    continue
            copies |= dict.fromkeys(found, _lost_file_of(rule, row))
    return copies


def _needed_by_a_row(rules: Sequence[FileRule], holders: dict[Checksum | None, list[str]]) -> dict[str, str]:
    """`holders` are the files that have each checksum. It reads the own files of the rows that have one of those."""
    copies = dict.fromkeys(holders.pop(None, ()), "a row's file, for it cannot be read")
    if not holders:
        return copies
    for rule in rules:
        units = {claim.unit for claim, checksum in _checksums_of(rule) if checksum in holders}
        rows = []
        for row in rule.expected(units):
            if (claimed := parse_checksum(row.checksum)) and claimed in holders:
                rows.append((row, claimed))
        for row, checksum in _not_seen_sound(rule, rows):
            copies |= dict.fromkeys(holders.pop(checksum, ()), _lost_file_of(rule, row))
    return copies


def _by_checksum(
    rules: Sequence[FileRule], store: FileStore, start: str, paths: Collection[str], memory: Memory
) -> dict[Checksum | None, list[str]]:
    """Reads the files whose size some row could have. Those that cannot be read are under None."""
    sizes, algorithms = set[int | None](), set[str]()
    for rule in rules:
        for claim, checksum in _checksums_of(rule):
            sizes.add(size_of(claim.size))
            algorithms.add(checksum.algorithm)
    holders: defaultdict[Checksum | None, list[str]] = defaultdict(list)
    places = (start + path for path in paths)
    read = digests.read_fitting(store, places, sizes, algorithms, digests.Allowance(), memory, "files to remove")
    for place, checksums in read:
        for checksum in checksums:
            holders[checksum].append(place.removeprefix(start))
        if not checksums:
            holders[None].append(place.removeprefix(start))
    return holders


def _lost_file_of(rule: FileRule, row: Expected) -> str:
    return f"the absent or damaged file of row {row.unit} of {file_unit(rule.code)}"


def _checksums_of(rule: FileRule) -> Iterator[tuple[Claim, Checksum]]:
    for batch in rule.query.claims():
        for claim in map(Claim._make, batch):
            if checksum := parse_checksum(claim.checksum):
                yield claim, checksum


def _not_seen_sound(rule: FileRule, rows: Sequence[tuple[Expected, Checksum]]) -> Iterator[tuple[Expected, Checksum]]:
    matches: dict[str, list[str]] = {}
    with suppress(Unreadable):
        matches = files_that_fit(rule, (pattern for row, _ in rows for pattern in row.patterns), lambda _: True)

    def is_sound(job: tuple[Expected, Checksum], stop: Event) -> bool:
        row, checksum = job
        for path in (*row.paths, *(path for pattern in row.patterns for path in matches.get(pattern, ()))):
            with suppress(Unreadable):
                if has_checksums(rule.store, path, None, {checksum}, stop):
                    return True
        return False

    return (job for job, sound in in_parallel(is_sound, rows) if not sound)
