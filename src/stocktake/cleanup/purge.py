"""Empties old quarantine folders. This is the one thing in Stocktake that destroys data."""

import os.path
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from threading import Event

from stocktake.cleanup import plans
from stocktake.cleanup.actions.quarantine import folder_of, has_consent, items_by_root, original_path
from stocktake.cleanup.actions.restore_faults import claims_about, has_checksums
from stocktake.cleanup.actions.restore_file import parsed
from stocktake.cleanup.actions.stray_files import require_believable
from stocktake.cleanup.context import action_of, cleanup_site
from stocktake.cleanup.doubts import with_what_may_be_in_use
from stocktake.cleanup.journal import Journal
from stocktake.cleanup.last_copies import last_copies
from stocktake.cleanup.safeguards import Removal, mentioned, with_what_they_need
from stocktake.db.identity import DatabaseIdentity, identify
from stocktake.db.queries import Queries
from stocktake.detect.files.roots import Root, roots
from stocktake.detect.files.stray import unclaimed_files
from stocktake.errors import Refused, Unreadable
from stocktake.integrations.file_store import open_root
from stocktake.integrations.file_writer import QuarantineFolder
from stocktake.integrations.quarantined import kept_path, quarantine_names, quarantined_files, read_manifest
from stocktake.packing import batches
from stocktake.site import Site
from stocktake.store.session import Store
from stocktake.text import plural, rough_size

QUERIES = Queries(__file__)
_BATCH = 5000


@dataclass(frozen=True)
class Purgeable:
    """A plan's quarantined files, or a folder that is known by its manifest alone."""

    plan_id: int | None
    place: str  # the plan's issue, or the folder's root
    finished_at: datetime
    files: int
    bytes: int
    folder: str = ""
    was_replaced: bool = False  # whether these are the bad files in whose place a restore put good ones

    @property
    def label(self) -> str:
        if self.plan_id:
            return f"Plan {self.plan_id}"
        number = self.folder.partition("-")[0]  # the rest of the name is a secret
        return f"Files replaced by plan {number}" if self.was_replaced else f"Folder {number}-… (no plan)"


@dataclass
class _Result:
    deleted: int = 0
    freed: int = 0
    still_held: Counter[str] = field(default_factory=Counter)  # bytes, by the reason why the store keeps them
    kept: Counter[str] = field(default_factory=Counter)  # files, by reason

    def delete(self, folder: QuarantineFolder, path: str, reason_to_keep: str | None) -> str | None:
        """Delete one file, or return why it stays."""
        try:
            if reason_to_keep:
                raise Refused(reason_to_keep)
            deletion = folder.delete(path)
        except Refused as reason:
            self.kept[str(reason)] += 1
            return str(reason)
        self.deleted, self.freed = self.deleted + 1, self.freed + deletion.freed
        self.still_held[deletion.reason] += deletion.still_held
        return None

    def __str__(self) -> str:
        held = (f" {rough_size(size)} are not freed: {reason}." for reason, size in (+self.still_held).items())
        reasons = "; ".join(reason for reason, _ in self.kept.most_common(3))
        kept = f" Kept {plural(self.kept.total(), 'file')} ({reasons})." if self.kept else ""
        return f"Deleted {plural(self.deleted, 'file')}, which freed {rough_size(self.freed)}.{''.join(held)}{kept}"


def find_purgeable(store: Store, older_than: timedelta) -> list[Purgeable]:
    """What has been in quarantine for that long."""
    with cleanup_site(store) as site:
        folders = [each for root in roots(site) for each in _old_folders(site, root, datetime.now(UTC) - older_than)]
    with store.transaction() as transaction:
        known = set(transaction.column(QUERIES["folders"]))
        of_plans = transaction.records(Purgeable, QUERIES["purgeable"], {"age": older_than})
        # In a store that was copied with its database, the original's plans are for the original to purge.
        made = (plans.find_plan(transaction, each.plan_id or 0) for each in of_plans)
        foreign = {plan.id for plan in made if plans.foreign_database(transaction, plan)}
    own = [each for each in of_plans if each.plan_id not in foreign]
    return own + [_measured(store, each) for each in folders if each.folder not in known]


def _old_folders(site: Site, root: Root, before: datetime) -> Iterator[Purgeable]:
    """Only this database's own: its rows say nothing about what another one put into a shared root."""
    database = identify(site.reader.rows)
    with suppress(Unreadable):  # a root that is away holds nothing to purge now
        for name in quarantine_names(root.store):
            manifest = read_manifest(root.store, name)
            is_own = manifest and database.is_same_as(DatabaseIdentity(manifest.database, manifest.system_identifier))
            if manifest and is_own and manifest.time <= before:
                yield Purgeable(None, root.name, manifest.time, 0, 0, name, manifest.action == "restore")


def _measured(store: Store, found: Purgeable) -> Purgeable:
    root = open_root(found.place, store.config)
    paths = [kept_path(found.folder, path) for path in quarantined_files(root, found.folder)]
    sizes = [facts.size for facts in map(root.inspector(len(paths)), paths) if facts]
    return replace(found, files=len(sizes), bytes=sum(sizes))


def purge_one(store: Store, what: Purgeable, by: str) -> str:
    """Delete the files that nothing in the database needs, and say what was done."""
    result = _Result()
    if what.plan_id is not None:
        _purge_plan(store, what.plan_id, by, result)
        return f"{what.label}: {result}{' An undo brings them back.' if result.kept else ''}"
    with cleanup_site(store) as site:
        folder = QuarantineFolder(open_root(what.place, site.config), what.folder)
        paths = list(quarantined_files(folder.store, folder.name))
        needed = _to_keep(site, folder, paths, set(), were_replaced=what.was_replaced)
        for path in paths:
            result.delete(folder, path, needed.get(path))
        folder.drop_if_empty()
    return f"{what.label}: {result}"


def _purge_plan(store: Store, plan_id: int, by: str, result: _Result) -> None:
    with Journal.locked(store, plan_id) as journal:
        with store.transaction() as transaction:
            plan = plans.find_plan(transaction, plan_id)
        if plan.undo_by or plan.status == "undone":  # asked for since the list was confirmed
            return
        with action_of(store, plan) as action:
            site = action.site
            for name, items in items_by_root(plan, journal.items("done")).items():
                folder = folder_of(site, plan, name)
                registry = site.registries.get(plan.registry_code or "")
                if registry and registry.settings.files and not _roots_around(site, folder):
                    raise Refused(
                        f"{name} is no longer a root of {registry.code}, so its rows cannot vouch for its files."
                    )
                consented = {original_path(item) for item in items if has_consent(plan, item)}
                needed = _to_keep(site, folder, list(map(original_path, items)), consented)
                with store.transaction() as transaction:
                    plans.log(transaction, plan_id, by, "began to purge")
                for batch in batches(items, _BATCH):
                    for item in batch:
                        reason = result.delete(folder, original_path(item), needed.get(original_path(item)))
                        item.note = reason and f"kept: {reason}"
                    journal.mark(batch, "purged", if_left_alone="done")
                folder.drop_if_empty()
        with store.transaction() as transaction:
            plans.log(transaction, plan_id, by, "purged", str(result))


def _to_keep(
    site: Site, folder: QuarantineFolder, paths: Sequence[str], consented: Set[str], *, were_replaced: bool = False
) -> dict[str, str]:
    """The files that must outlast the purge, each with the reason."""
    if site.catalog_failure:
        raise site.catalog_failure
    kept = (_without_replacement if were_replaced else _needed)(site, folder, paths)
    kept |= last_copies(site, folder, set(paths) - kept.keys())
    root, links, start = _same_root(site, folder), list(_links(site, folder)), kept_path(folder.name, "")
    if were_replaced:  # the file in its place serves whatever needed it, but a replaced link may come back
        return with_what_they_need(None, paths, kept, (each for each in links if each[0] in kept))
    if root is None:
        return with_what_they_need(None, paths, _in_another_root(site, folder, paths) | kept, links)
    removal = Removal(root, paths, lambda: links, start, _in_other_folders(folder))
    if removal.elsewhere and set(paths) - kept.keys():
        kept = _needed(site, folder, list(removal.elsewhere.keys() - set(paths))) | kept
    return with_what_may_be_in_use(site, removal, removal.with_what_they_need(kept), consented)


def _in_another_root(site: Site, folder: QuarantineFolder, paths: Sequence[str]) -> dict[str, str]:
    """A root that was widened or narrowed has rules and pages that go by other paths than the folder's."""
    locations = tuple(root.store.location for root in roots(site))
    moved = (path for path in paths if (folder.store.location + path).startswith(locations))
    return dict.fromkeys(moved, "it now lies in another root than the one it was taken from")


def _in_other_folders(folder: QuarantineFolder) -> dict[str, list[str]]:
    """The places of the files that other plans took from the same root, by their original paths."""
    places = defaultdict(list)
    for name in quarantine_names(folder.store):
        for path in quarantined_files(folder.store, name) if name != folder.name else ():
            places[path].append(kept_path(name, path))
    return places


def _links(site: Site, folder: QuarantineFolder) -> Iterator[tuple[str, str]]:
    """The links that lead into the folder's root, with those in a quarantine, which may come back.

    One in the folder goes by its original path. Any other goes by its address, since a new link may have such a path.
    """
    own = folder.store
    start = own.location + kept_path(folder.name, "")
    links = [*own.link_targets(own), *own.quarantined_links(own)]
    for root in (root for root in roots(site) if own.local_folder() and root.store.path_to(own) != ""):
        with suppress(Unreadable):  # `unclaimed` lets no removal pass a root that is away
            links += (*root.store.link_targets(own), *root.store.quarantined_links(own))
    return ((os.path.join(own.location, link).removeprefix(start), target) for link, target in links)


def _without_replacement(site: Site, folder: QuarantineFolder, paths: Sequence[str]) -> dict[str, str]:
    """A file that a restore replaced stays, unless the one in its place fits every row that refers to it."""
    store, inspect = folder.store, folder.store.inspector(len(paths))
    in_place = {path: facts for path in paths if (facts := inspect(path))}
    needed = {path: "the file that replaced it is gone" for path in paths if path not in in_place}
    for root, down in _roots_around(site, folder):
        for longer, row in claims_about(root, (down + path for path in in_place)):
            path, wanted = longer.removeprefix(down), parsed([row.checksum])
            if row.size not in (None, in_place[path].size) or not has_checksums(store, path, None, wanted, Event()):
                needed[path] = "the file that replaced it does not fit its row"
    return needed


def _roots_around(site: Site, folder: QuarantineFolder) -> list[tuple[Root, str]]:
    """The configured roots that hold the folder's root, under whatever registry, each with the path down to it."""
    return [(root, down) for root in roots(site) if (down := root.store.path_to(folder.store)) is not None]


def _same_root(site: Site, folder: QuarantineFolder) -> Root | None:
    return next((root for root, down in _roots_around(site, folder) if not down), None)


def _needed(site: Site, folder: QuarantineFolder, paths: Sequence[str]) -> dict[str, str]:
    """The quarantined files that the database has come to need, each with the reason."""
    needed = mentioned(site, folder.store, paths)
    for root, down in _roots_around(site, folder):
        require_believable(root)
        unclaimed = set(unclaimed_files(root, [down + path for path in paths]))
        needed |= {path: "a row refers to it now" for path in paths if down + path not in unclaimed}
        needed |= {path: "`ignore` names it now" for path in paths if root.is_ignored(down + path)}
    return needed
