"""Empties old quarantine folders. This is the one thing in Stocktake that destroys files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from stocktake.cleanup import plans
from stocktake.cleanup.actions.quarantine import folder_of, items_by_root, original_path, taken_on_evidence
from stocktake.cleanup.context import action_of, cleanup_site
from stocktake.cleanup.execute import Journal
from stocktake.cleanup.safeguards import facts_in_quarantine, facts_of_replaced, roots_around
from stocktake.core.errors import Refused, Unreadable
from stocktake.core.packing import batches
from stocktake.core.text import plural, rough_size
from stocktake.db.queries import Queries
from stocktake.db.replica import DatabaseIdentity, identify
from stocktake.detect.files.roots import Root, roots
from stocktake.files.keep import Facts, reasons_to_stay
from stocktake.integrations.file_store import open_root
from stocktake.integrations.file_writer import QuarantineFolder
from stocktake.integrations.quarantined import kept_path, quarantine_names, quarantined_files, read_manifest
from stocktake.site.survey import Site
from stocktake.store.session import Store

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
        sentences = [f"Deleted {plural(self.deleted, 'file')}, which freed {rough_size(self.freed)}."]
        for reason, size in self.still_held.items():
            if size:
                sentences.append(f"{rough_size(size)} are not freed: {reason}.")
        if self.kept:
            reasons = "; ".join(reason for reason, _ in self.kept.most_common(3))
            sentences.append(f"Kept {plural(self.kept.total(), 'file')} ({reasons}).")
        return " ".join(sentences)


def find_purgeable(store: Store, older_than: timedelta, *, replaced: bool = False) -> list[Purgeable]:
    """What has been in quarantine for that long. A file that a restore `replaced` may be an edit, so it is left out."""
    with cleanup_site(store) as site:
        folders = [each for root in roots(site) for each in _old_folders(site, root, datetime.now(UTC) - older_than)]
    with store.transaction() as transaction:
        known = set(transaction.column(QUERIES["folders"]))
        of_plans = transaction.records(Purgeable, QUERIES["purgeable"], {"age": older_than})
        own = []
        for each in of_plans:
            # In a store that was copied with its database, the original's plans are for the original to purge.
            if each.plan_id and not plans.foreign_database(transaction, plans.find_plan(transaction, each.plan_id)):
                own.append(each)
    others = [each for each in folders if each.folder not in known and (replaced or not each.was_replaced)]
    return own + [_measured(store, each) for each in others]


def _old_folders(site: Site, root: Root, before: datetime) -> Iterator[Purgeable]:
    """Only this database's own: its rows say nothing about what another one put into a shared root."""
    database = identify(site.reader.rows)
    with suppress(Unreadable):  # a root that is away holds nothing to purge now
        for name in quarantine_names(root.store):
            manifest = read_manifest(root.store, name)
            if manifest is None or manifest.time > before:
                continue
            if database.is_same_as(DatabaseIdentity(manifest.database, manifest.system_identifier)):
                yield Purgeable(None, root.name, manifest.time, 0, 0, name, manifest.action == "restore")


def _measured(store: Store, found: Purgeable) -> Purgeable:
    root = open_root(found.place, store.config)
    paths = [kept_path(found.folder, path) for path in quarantined_files(root, found.folder)]
    sizes = [facts.size for _, facts in root.inspector(len(paths)).existing(paths)]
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
        gather = facts_of_replaced if what.was_replaced else facts_in_quarantine
        needed = _to_keep(site, paths, gather(site, folder, paths))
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
                if registry and registry.settings.files and not roots_around(site, folder.store):
                    raise Refused(
                        f"{name} is no longer a root of {registry.code}, so its rows cannot vouch for its files."
                    )
                paths = list(map(original_path, items))
                needed = _to_keep(site, paths, facts_in_quarantine(site, folder, paths, taken_on_evidence(items)))
                with store.transaction() as transaction:
                    plans.log(transaction, plan_id, by, plans.BEGAN_TO_PURGE)
                for batch in batches(items, _BATCH):
                    for item in batch:
                        reason = result.delete(folder, original_path(item), needed.get(original_path(item)))
                        item.note = reason and f"kept: {reason}"
                    journal.mark(batch, "purged", if_left_alone="done")
                folder.drop_if_empty()
        with store.transaction() as transaction:
            plans.log(transaction, plan_id, by, "purged", str(result))


def _to_keep(site: Site, paths: Sequence[str], facts: Facts) -> dict[str, str]:
    """The files that must outlast the purge, each with the reason."""
    if site.catalog_failure:
        raise site.catalog_failure
    return {path: str(stay) for path, stay in reasons_to_stay(paths, facts).items()}
