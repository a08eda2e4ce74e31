"""`quarantine`: moves stray files to a folder of the plan's own in the same root, after a last look at them."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

from stocktake.cleanup.actions.base import Action, Context, Item, Proposal, live
from stocktake.cleanup.plans import Plan
from stocktake.cleanup.safeguards import facts_in_place, finders_of_rules, is_within_grace
from stocktake.core.errors import Refused, Unreadable
from stocktake.core.packing import Packed, Text
from stocktake.core.text import plural, some_of
from stocktake.core.units import Unit, file_path, file_unit
from stocktake.db.replica import identify
from stocktake.detect.files.abandoned import Evidence, abandoned_files
from stocktake.detect.files.mounted import require_mounted_now
from stocktake.detect.files.roots import Root, roots, roots_of
from stocktake.detect.files.stray import referred_files
from stocktake.files.keep import Facts, Reason, Stay, reasons_to_stay
from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileFacts, open_root
from stocktake.integrations.file_writer import QuarantineFolder
from stocktake.integrations.quarantined import Manifest, read_manifest
from stocktake.site.survey import Site

_SMALLEST_BATCH, _MOST_BATCHES = 5000, 8  # each batch reads every row that could refer to a file
_IDENTITY = "identity of "
_MARGIN_SECONDS = timedelta(hours=1).total_seconds()


def current_roots(context: Context) -> list[Root]:
    """The registry's roots, with nothing remembered from an earlier look. Raises if one may not be mounted."""
    if context.site.catalog_failure:
        raise context.site.catalog_failure
    code = context.registry.code
    roots = roots_of(context.site, code)
    if not roots:
        raise Refused(f"{code} no longer has `files`.")
    for root in roots:
        require_mounted_now(root)
    return roots


def existing_files(root: Root, paths: Iterable[str]) -> dict[str, FileFacts]:
    asked = list(paths)
    return dict(root.store.inspector(len(asked)).existing(asked))


def still_stray(root: Root, paths: Iterable[str]) -> dict[str, FileFacts]:
    """Those of `paths` that are there, and that no rule keeps."""
    asked = list(paths)
    staying = reasons_to_stay(asked, Facts(finders_of_rules(root)))
    return existing_files(root, (path for path in asked if path not in staying))


def as_planned(facts: FileFacts) -> dict[str, float]:
    return {"size": facts.size, "modified": facts.modified}


def objection_to(item: Item, facts: FileFacts | None, root: Root) -> str | None:
    """Why a file is not the one that was approved."""
    if facts is None:
        return "no longer stray"
    if any(item.detail.get(name) != value for name, value in as_planned(facts).items()):
        return "its size or modification time differs from the plan's"
    return Reason.RECENT.value if is_within_grace(facts, root) else None


class RootAction(Action):
    """An action that moves files in a registry's roots. Its plans remember which folders or buckets those were."""

    def target(self) -> Mapping[str, str | None]:
        return {_IDENTITY + root.name: root.store.identity() for root in current_roots(self.context)}

    def matches(self, approved: Mapping[str, str | None]) -> bool:
        if "root" in approved:  # the first release's plans know only their root's name
            return any(root.name == approved["root"] for root in current_roots(self.context))
        now = self.target()
        for key in approved.keys() & now.keys():
            if approved[key] != now[key]:
                raise Refused(f"{key.removeprefix(_IDENTITY)} is not the folder or bucket that the plan was made for.")
        return approved.keys() <= now.keys()

    def conclude(self, items: Iterator[Item]) -> Iterable[Item]:
        """A worker may have been killed after its last unit was settled, and before it had tidied up."""
        for root in current_roots(self.context):
            self.tidy(QuarantineFolder(root.store, folder_name(self.context.plan)))
        return ()

    def tidy(self, folder: QuarantineFolder) -> None:
        folder.drop_if_empty()

    def manifest(self, root_name: str, action: str = "quarantine") -> Manifest:
        database, plan, now = identify(self.site.reader.rows), self.context.plan, datetime.now(UTC)
        return Manifest(
            root=root_name,
            database=database.name,
            system_identifier=database.system_identifier,
            plan=plan.id,
            time=now,
            registry=plan.entity_code,
            action=action,
        )


class Quarantine(RootAction):
    title = "Move to quarantine"
    takes_match = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        if context.stored_plan:
            self.batch_size = max(_SMALLEST_BATCH, context.stored_plan.count // _MOST_BATCHES)
        self._kept: dict[str, dict[str, Stay]] = {}  # by root: the files that had to stay before the first batch
        self._evidence: dict[str, Evidence] = {}  # by unit, while a plan is proposed

    def abandoned(self, units: Sequence[str]) -> list[str]:
        for root in current_roots(self.context):
            paths = root.paths_of(self.context.registry.code, units)
            abandoned = abandoned_files(self.site, root, existing_files(root, paths.values()))
            self._evidence |= {unit: abandoned[path] for unit, path in paths.items() if path in abandoned}
        return list(self._evidence)

    def propose(self, units: Sequence[str]) -> Proposal:
        items: list[Item] = []
        left_out: list[Unit] = []
        doubts, places, files_with_rows = [], [], 0
        for root in current_roots(self.context):
            own = self._items_in(root, root.paths_of(self.context.registry.code, units))
            left_out += (Unit(item.unit, item.note) for item in own if item.note)
            if going := live(own):
                items += going
                places.append(root.place)
                referred = Packed(Text, zip(referred_files(root))).column("text")
                files_with_rows += len(referred)
                modified = {original_path(item): item.detail["modified"] for item in going}
                if doubt := _doubt_about(root, referred, modified):
                    doubts.append(doubt)
        if left_out and not items:
            raise Refused(f"None of these files can be quarantined now. {left_out[0].name}: {left_out[0].detail}.")
        return Proposal(
            f"Move {plural(len(items), 'file')} to a new folder under {QUARANTINE_FOLDER}/ in {' and '.join(places)}.",
            items,
            bytes=sum(item.detail["size"] for item in items),
            removes=len(items),
            scope_size=files_with_rows + self.context.issue.count,
            large_reasons=doubts,
            unmendable=left_out,
        )

    def _items_in(self, root: Root, paths: Mapping[str, str]) -> list[Item]:
        """An item for each unit whose file is still there. Those that must stay are skipped, with the reason."""
        files = existing_files(root, paths.values())
        staying, items = reasons_to_stay(files, facts_in_place(self.site, root, files)), []
        for unit, path in paths.items():
            if facts := files.get(path):
                detail = {**as_planned(facts), "root": root.name, "path": file_unit(path)}
                if unit in self._evidence:
                    detail["evidence"] = self._evidence[unit]._asdict()
                item = Item(unit, f"move {plural(facts.size, 'byte')}", detail)
                if path in staying:
                    item.skip(str(staying[path]))
                items.append(item)
        return items

    def prepare(self, items: Iterator[Item]) -> None:
        by_root = items_by_root(self.context.plan, items)
        for root in current_roots(self.context):
            own = by_root.get(root.name, [])
            paths = list(map(original_path, own))
            facts = facts_in_place(self.site, root, paths, taken_on_evidence(own))
            self._kept[root.name] = reasons_to_stay(paths, facts)

    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        by_root = items_by_root(self.context.plan, items)
        folders = [
            (root, QuarantineFolder(root.store, folder_name(self.context.plan)), by_root[root.name])
            for root in current_roots(self.context)
            if root.name in by_root
        ]
        for root, folder, own in folders:
            self._look_again(root, folder, own)
        intend()
        for root, folder, own in folders:
            if live(own):
                folder.describe(self.manifest(root.name), map(original_path, live(own)))
                _move(root, folder, live(own))
                self._put_back_what_is_claimed(root.name, folder, live(own))
                folder.drop_if_empty()

    def _look_again(self, root: Root, folder: QuarantineFolder, items: Sequence[Item]) -> None:
        waiting = [item for item in items if not (item.saved and folder.holds(original_path(item)))]
        paths = list(map(original_path, waiting))
        staying, files = self._staying_now(root, paths), existing_files(root, paths)
        for item, path in zip(waiting, paths, strict=True):
            if objection := staying.get(path) or objection_to(item, files.get(path), root):
                item.skip(str(objection))
        for item in items:
            item.saved["intended"] = True

    def _put_back_what_is_claimed(self, name: str, folder: QuarantineFolder, moved: Sequence[Item]) -> None:
        """No lock spans a table and a disk, so a row may have come between the last look and the move."""
        [root] = [root for root in current_roots(self.context) if root.name == name]
        staying = self._staying_now(root, list(map(original_path, moved)))
        for item in moved:
            if reason := staying.get(original_path(item)):
                with suppress(Refused):  # a new file has taken its place, so the row has one
                    folder.give_back(original_path(item))
                    item.skip(str(reason))

    def _staying_now(self, root: Root, paths: Sequence[str]) -> dict[str, Stay]:
        """The rules are asked again. The rest would read the whole database for each batch, and a purge asks it."""
        return self._kept[root.name] | reasons_to_stay(paths, Facts(finders_of_rules(root)))

    def undo(self, items: Sequence[Item]) -> None:
        for name, own in items_by_root(self.context.plan, items).items():
            folder = folder_of(self.site, self.context.plan, name, partial(_holds_the_folder_or_its_files, own))
            for item in own:
                try:
                    if folder.holds(original_path(item)):
                        folder.give_back(original_path(item))
                    elif not folder.writer.holds(original_path(item)):
                        item.skip("is not in the quarantine folder")
                except Refused as error:
                    item.skip(f"stays in quarantine: {error}")
            folder.drop_if_empty()


def _holds_the_folder_or_its_files(items: Sequence[Item], folder: QuarantineFolder) -> bool:
    """An undo may have been killed after it had emptied the folder, and before it had said so."""
    return folder.exists() or all(folder.writer.holds(original_path(item)) for item in items)


def _move(root: Root, folder: QuarantineFolder, items: Sequence[Item]) -> None:
    inspect = root.store.inspector(0)
    for item in items:
        path = original_path(item)
        try:
            facts = inspect(path) if folder.writer.holds(path) else None
            if facts and (objection := objection_to(item, facts, root)):
                raise Refused(objection)
            folder.take(path)
        except Refused as error:
            if not folder.holds(path):
                item.fail(str(error))


def original_path(item: Item) -> str:
    return file_path(item.detail.get("path", item.unit))


def taken_on_evidence(items: Iterable[Item]) -> dict[str, Evidence]:
    """By path, the files that a plan took for being abandoned, and not because a person named them."""
    return {original_path(item): Evidence(**item.detail["evidence"]) for item in items if "evidence" in item.detail}


def root_name(plan: Plan, item: Item) -> str:
    return str(item.detail.get("root") or plan.target["root"])


def items_by_root(plan: Plan, items: Iterable[Item]) -> dict[str, list[Item]]:
    by_root = defaultdict(list)
    for item in items:
        by_root[root_name(plan, item)].append(item)
    return by_root


def folder_name(plan: Plan) -> str:
    """Unguessable, because a web server often serves the whole root."""
    return f"{plan.id}-{plan.token}"


def folder_of(
    site: Site, plan: Plan, root_name: str, is_known: Callable[[QuarantineFolder], bool] = QuarantineFolder.exists
) -> QuarantineFolder:
    """The plan's folder for one of its roots, wherever that has been copied or moved to.

    Its name is unique, so to find it shows that the volume is mounted. Where it has not been made, or has been emptied,
    the root must be the very one that the plan was made for, unless `is_known` recognises it by other signs.
    """
    name, configured = folder_name(plan), sorted(roots(site), key=lambda root: root.name != root_name)
    for root in configured:
        folder = QuarantineFolder(root.store, name)
        with suppress(Unreadable):  # a root that is away, or a damaged manifest
            if folder.exists() and _is_for(folder, root_name):
                root.require_mounted()
                return folder
    folder = QuarantineFolder(open_root(root_name, site.config), name)
    namesake = next((root for root in configured if root.name == root_name), None)
    folder.store.require_mounted(namesake.marker if namesake else None)
    if is_known(folder):
        return folder
    if plan.target.get(_IDENTITY + root_name) not in (None, folder.store.identity()):
        raise Unreadable(
            f"{root_name} is not the folder or bucket in which plan {plan.id} was applied, and no root holds that "
            f"plan's folder under {QUARANTINE_FOLDER}/. The volume may not be mounted, or was copied without it."
        )
    if namesake:
        require_mounted_now(namesake)
    return folder


def _is_for(folder: QuarantineFolder, root_name: str) -> bool:
    """A plan has a folder of the same name in each of its roots, and the manifest tells them apart."""
    manifest = read_manifest(folder.store, folder.name)
    return manifest is not None and manifest.root == file_unit(root_name)


def _doubt_about(root: Root, referred: Sequence[str], modified: Mapping[str, float]) -> str | None:
    """Why the database may not be the one that these files belong to. The plan then needs consent.

    `referred` are the files that rows refer to, and `modified` has the time of each file that is to go.
    """
    if not referred:
        return f"No row refers to any file in {root.place}. Is this the right database?"
    newest_known = _newest_original(root, referred, enough=max(modified.values()) - _MARGIN_SECONDS)
    newer = sorted(file_unit(path) for path, when in modified.items() if when > newest_known + _MARGIN_SECONDS)
    if not newer:
        return None
    return (
        f"It takes {plural(len(newer), 'file')} ({some_of(newer)}) over an hour newer than every file that a row "
        "refers to. That is what an old dump or a staging copy of the database looks like."
    )


def _newest_original(root: Root, referred: Sequence[str], enough: float) -> float:
    """A thumbnail of an old file may have been made today, and a date in the future is a wrong clock."""
    if root.derived or any(rule.settings.owns for rule in root.rules):
        referred = Packed(Text, zip(referred_files(root, only_originals=True))).column("text") or referred
    inspect, newest = root.store.inspector(len(referred)), float("-inf")
    for path in referred:
        if (facts := inspect(path)) and facts.modified < time.time() + _MARGIN_SECONDS:
            newest = max(newest, facts.modified)
            if newest > enough:
                break
    return newest
