"""`quarantine`: moves stray files to a folder of the plan's own in the same root."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from stocktake.cleanup.actions.base import Action, Context, Item, Proposal, live
from stocktake.cleanup.actions.stray_files import (
    as_planned,
    current_roots,
    objection_to,
    require_quarantine,
    still_stray,
)
from stocktake.cleanup.doubts import doubts_about, with_what_may_be_in_use
from stocktake.cleanup.records import Plan
from stocktake.cleanup.safeguards import Removal, reasons_to_keep
from stocktake.db.identity import identify
from stocktake.detect.files.roots import Root, roots
from stocktake.detect.files.stray import referred_files, unclaimed_files
from stocktake.errors import Refused, Unreadable
from stocktake.integrations.file_store import QUARANTINE_FOLDER, open_root
from stocktake.integrations.file_writer import QuarantineFolder
from stocktake.integrations.quarantined import Manifest
from stocktake.packing import Packed
from stocktake.site import Site
from stocktake.text import plural
from stocktake.units import Unit, file_path, file_unit

_SMALLEST_BATCH, _MOST_BATCHES = 5000, 8  # each batch reads every row that could refer to a file
_IDENTITY = "identity of "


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
        self.batch_size = max(_SMALLEST_BATCH, context.stored_plan.count // _MOST_BATCHES if context.stored_plan else 0)
        self._kept: dict[str, dict[str, str]] = {}  # by root: the files that must stay, and why

    def abandoned(self, units: Sequence[str]) -> Sequence[str]:
        return units

    def propose(self, units: Sequence[str]) -> Proposal:
        items: list[Item] = []
        left_out: list[Unit] = []
        doubts, places, files_with_rows = [], [], 0
        for root in current_roots(self.context):
            removal, own = self._plan_root(root, root.paths_of(self.context.registry.code, units))
            left_out += (Unit(item.unit, item.note) for item in own if item.note)
            if live(own):
                items += live(own)
                places.append(root.place)
                referred = Packed(Unit, ((path, "") for path in referred_files(root))).column("name")
                files_with_rows += len(referred)
                modified = {original_path(item): item.detail["modified"] for item in live(own)}
                found = doubts_about(self.site, removal, referred, modified)
                doubts += [doubt.reason for doubt in found]
                in_doubt = {path for doubt in found for path in doubt.paths}
                for item in live(own):
                    item.detail = {**item.detail, "in_doubt": original_path(item) in in_doubt}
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

    def _plan_root(self, root: Root, paths: Mapping[str, str]) -> tuple[Removal, list[Item]]:
        """An item for each unit that is still stray. Those that must stay are skipped, with the reason."""
        stray = still_stray(root, list(paths.values()))
        removal = Removal.in_place(root, list(stray))
        kept, items = reasons_to_keep(self.site, removal), []
        for unit, path in paths.items():
            if facts := stray.get(path):
                detail = {**as_planned(facts), "root": root.name, "path": file_unit(path)}
                items.append(item := Item(unit, f"move {plural(facts.size, 'byte')}", detail))
                item.note = kept.get(path) or objection_to(item, facts, root)
        return removal, items

    def prepare(self, items: Iterator[Item]) -> None:
        plan, by_root, consented = self.context.plan, defaultdict(list), defaultdict(set)
        for item in items:
            by_root[root_name(plan, item)].append(original_path(item))
            if has_consent(plan, item):
                consented[root_name(plan, item)].add(original_path(item))
        for root in current_roots(self.context):
            removal = Removal.in_place(root, by_root[root.name])
            kept = reasons_to_keep(self.site, removal)
            self._kept[root.name] = with_what_may_be_in_use(self.site, removal, kept, consented[root.name])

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
        stray = still_stray(root, list(map(original_path, waiting)))
        for item in waiting:
            if objection := objection_to(item, stray.get(original_path(item)), root) or self._kept[root.name].get(
                original_path(item)
            ):
                item.skip(objection)
        for item in items:
            item.saved["intended"] = True

    def _put_back_what_is_claimed(self, name: str, folder: QuarantineFolder, moved: Sequence[Item]) -> None:
        """No lock spans a table and a disk, so a row may have come between the last look and the move."""
        [root] = [root for root in current_roots(self.context) if root.name == name]
        unclaimed = set(unclaimed_files(root, list(map(original_path, moved))))
        for item in moved:
            path = original_path(item)
            if reason := self._kept[name].get(path) if path in unclaimed else "a row came to refer to it":
                with suppress(Refused):  # a new file has taken its place, so the row has one
                    folder.give_back(path)
                    item.skip(reason)

    def undo(self, items: Sequence[Item]) -> None:
        for name, own in items_by_root(self.context.plan, items).items():
            folder = folder_of(self.site, self.context.plan, name)
            for item in own:
                try:
                    if folder.holds(original_path(item)):
                        folder.give_back(original_path(item))
                    elif not folder.writer.holds(original_path(item)):
                        item.skip("is not in the quarantine folder")
                except Refused as error:
                    item.skip(f"stays in quarantine: {error}")
            folder.drop_if_empty()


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


def has_consent(plan: Plan, item: Item) -> bool:
    """Whether the approver was told that the file may be in use. Older plans do not say so for each file."""
    return bool(item.detail.get("in_doubt", plan.allow_large))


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


def folder_of(site: Site, plan: Plan, root_name: str) -> QuarantineFolder:
    """The plan's folder in one of its own roots. It is found even after the registry has been changed or removed."""
    store = open_root(root_name, site.config)
    require_quarantine(store, next((root.marker for root in roots(site) if root.name == root_name), None))
    if plan.target.get(_IDENTITY + root_name, store.identity()) != store.identity():
        raise Unreadable(
            f"{root_name} is not the folder or bucket in which plan {plan.id} was applied. Is the right volume "
            f"mounted? If the root has moved for good, move the files in {QUARANTINE_FOLDER}/{folder_name(plan)} "
            "back, or delete them, by hand."
        )
    return QuarantineFolder(store, folder_name(plan))
