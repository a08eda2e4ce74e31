"""`restore`: brings back absent files, and replaces bad ones, with copies that fit their rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial

from stocktake.cleanup import plans
from stocktake.cleanup.actions.base import CHANGED_SINCE, NO_LONGER_HOLDS, Context, Item, Proposal, live, settings_of
from stocktake.cleanup.actions.quarantine import RootAction, current_roots, folder_of
from stocktake.cleanup.actions.restore_file import INCOMING, FileRestorer, Restoration, folder_for_undone, has_digest
from stocktake.cleanup.actions.restore_plan import plan_restore
from stocktake.cleanup.actions.restore_search import claims_about, rows_of
from stocktake.core.config.settings import Config
from stocktake.core.errors import Refused, Unreadable
from stocktake.core.units import file_unit
from stocktake.detect.files.roots import Root, roots
from stocktake.files.rules import Expected
from stocktake.integrations.file_store import open_root
from stocktake.integrations.file_writer import QuarantineFolder
from stocktake.integrations.quarantined import kept_path
from stocktake.store.issues.lookup import StoredFinding

_SMALLEST_BATCH, _MOST_BATCHES = 500, 8  # each batch reads every row that could refer to a file that it replaces


class Restore(RootAction):
    """An item is a row, and is restored with all of its planned files or with none."""

    title = "Restore the files"
    option_names = ("from",)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.batch_size = max(_SMALLEST_BATCH, context.stored_plan.count // _MOST_BATCHES if context.stored_plan else 0)
        self._folders: dict[str, QuarantineFolder] = {}
        self._source = cache(partial(open_root, config=self.site.config))
        self._manifest = cache(self.manifest)

    @classmethod
    def objection(cls, config: Config, issue: StoredFinding) -> str | None:
        if issue.condition == "file_mismatch":
            reasons = issue.evidence.get("reasons", {})
            if "size" in reasons or "empty" in reasons:
                return None
        elif issue.units_kept:  # a phantom that lists no rows is about a stored count
            return None
        return f"{issue.coalesce_key} has no file that a copy could mend. {issue.next_action}"

    @classmethod
    def is_proposed_unasked(cls, config: Config, issue: StoredFinding) -> bool:
        settings = settings_of(config, issue)
        return settings is not None and any(rule.backup for rule in settings.files)

    def propose(self, units: Sequence[str]) -> Proposal:
        return plan_restore(self.context, current_roots(self.context), units)

    def took_effect(self, items: Sequence[Item]) -> list[Item]:
        def is_done(item: Item) -> bool:
            return all(restorer.is_in_place(digest) for restorer, digest in self._begun(item))

        done = [item for item in items if item.saved.get("digests") and is_done(item)]
        for item in done:
            self._note_dates(item)
        return done

    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        try:
            for item in items:  # what a killed worker left half done is begun again
                self._take_back(item, self._begun(item))
                item.saved = {}
            self._look_again(live(items))
            intend()
            for item in live(items):
                self._fetch(item)
            self._look_again(live(items))  # copying may have taken long
            intend()
            self._describe_folders(live(items))
            placed = set[tuple[str, str, str]]()
            for item in live(items):
                self._put_in_place(item, placed)
        except Exception:
            with suppress(Unreadable, Refused):  # on a full disk, the copies are what fills it
                self._tidy_all()
            raise
        self._tidy_all()

    def undo(self, items: Sequence[Item]) -> None:
        self._find_folders(items)
        shared = self._shared_files(items)
        # Rows may share a file, so all are looked at before any file is taken away.
        placed = [[each for each, digest in self._begun(item) if each.is_in_place(digest)] for item in items]
        for item, own in zip(items, placed, strict=True):
            if self._was_written_again(item, own):
                item.skip(CHANGED_SINCE)
            elif any((each.file.root, each.file.path) in shared for each in own):
                item.skip("a row that is not in the plan needs this file too, so it was left alone")
        for item, own in zip(items, placed, strict=True):
            if item.note is None:
                self._take_back(item, self._begun(item))
            if item.note is None:
                item.result = self._what_the_undo_did(item, own)
        self._tidy_all()

    def _find_folders(self, items: Sequence[Item]) -> None:
        """A plan that replaced nothing leaves no folder, so on a new disk its root is known by the restored files."""
        restored = defaultdict(list)
        for item in items:
            files = map(Restoration.from_json, item.detail["files"])
            for file, digest in zip(files, item.saved.get("digests", ()), strict=False):
                restored[file.root].append((file.path, digest))

        def is_known(root: str, folder: QuarantineFolder) -> bool:
            return folder.exists() or any(has_digest(folder.store, path, None, each) for path, each in restored[root])

        for root in restored.keys() - self._folders.keys():
            self._folders[root] = folder_of(self.site, self.context.plan, root, partial(is_known, root))

    def _was_written_again(self, item: Item, placed: Sequence[FileRestorer]) -> bool:
        """Whether the site has since uploaded the same bytes, which are then its own file."""
        dates = zip(self._restorers(item), item.saved.get("dates", ()), strict=False)
        placed_at = {restorer.file: date for restorer, date in dates}
        for restorer in placed:
            # Copying a root to another disk may give every file a new date.
            is_same_disk = restorer.folder.store.identity() in self.context.plan.target.values()
            if is_same_disk and restorer.file in placed_at and restorer.modified() != placed_at[restorer.file]:
                return True
        return False

    def _what_the_undo_did(self, item: Item, placed: Sequence[FileRestorer]) -> str:
        if not placed and "dates" not in item.saved:
            return "no copy had been put in place"
        phrases = []
        for restorer in self._restorers(item):
            state = "is the bad file again" if restorer.file.replaces else "is missing again"
            phrases.append(f"{file_unit(restorer.file.path)} {state}")
        return "; ".join(phrases)

    def _shared_files(self, items: Sequence[Item]) -> set[tuple[str, str]]:
        """The root and path of each file that a row outside the plan expects, such as one that was added since."""
        paths, rules = defaultdict(list), [rule for root in roots(self.site) for rule in root.rules]
        for file in (restorer.file for item in items for restorer, _ in self._begun(item)):
            paths[file.root].append(file.path)
        shared = set[tuple[str, str]]()
        for name, own in paths.items():
            store = self._folder(name).store
            near = (each for each in rules if {each.store.path_to(store), store.path_to(each.store)} != {None})
            for path, rule, row in rows_of(store, own, near):
                if rule.code != self.context.plan.entity_code or row.unit not in self._planned_rows:
                    shared.add((name, path))
        return shared

    @cached_property
    def _planned_rows(self) -> set[str]:
        """The units `7` and `7 #2` are both the row `7`."""
        with self.context.store.transaction() as transaction:
            units = [each.unit for each in plans.plan_units(transaction, self.context.plan.id, None)]
        return {*units, *(unit.rpartition(" #")[0] for unit in units)}

    def _look_again(self, items: Sequence[Item]) -> None:
        """Skip an item unless its row still wants exactly these files, and they are still absent or bad."""
        if not items:
            return
        roots_now = current_roots(self.context)
        contested = _contested(roots_now, [restorer.file for item in items for restorer in self._restorers(item)])
        rows = _rows_now(roots_now, self.context.registry.code, [item.unit for item in items])
        for item in items:
            for restorer in self._restorers(item):
                file = restorer.file
                if not any(map(file.suits, rows.get((file.root, item.unit), ()))):
                    item.skip("its row has changed since the plan was made")
                elif (file.root, file.path) in contested:
                    item.skip("another row now expects other content in this file")
                elif not restorer.is_as_planned():
                    item.skip("the site has written this file since the plan was made")

    def _fetch(self, item: Item) -> None:
        try:
            item.saved["digests"] = [restorer.fetch() for restorer in self._restorers(item)]
        except Refused as error:
            item.fail(str(error))
        if any(restorer.file.replaces and restorer.is_in_place(digest) for restorer, digest in self._begun(item)):
            item.skip(NO_LONGER_HOLDS)  # mended by a tool that keeps a file's date

    def _describe_folders(self, items: Sequence[Item]) -> None:
        replaced = defaultdict(list)
        for item in items:
            for restorer in self._restorers(item):
                if restorer.file.replaces:
                    replaced[restorer.file.root].append(restorer.file.path)
        for root, paths in replaced.items():
            self._folder(root).describe(self._manifest(root, "restore"), paths)

    def _put_in_place(self, item: Item, placed: set[tuple[str, str, str]]) -> None:
        """`placed` holds the files that earlier rows of the batch have brought back, since rows may share a file."""
        own = {(restorer.file.root, restorer.file.path, digest): restorer for restorer, digest in self._begun(item)}
        tried = []
        try:
            for key, restorer in own.items():
                if key not in placed:
                    tried.append((restorer, key[2]))
                    restorer.put_in_place()
        except Unreadable:
            self._take_back(item, tried)
            raise
        except Refused as error:
            refused, _ = tried.pop()  # whatever has its name now is the site's, even with the copy's bytes
            with suppress(Refused):
                refused.give_back_what_it_replaced()
            self._take_back(item, tried)
            item.fail(str(error))
        else:
            placed.update(own)
            self._note_dates(item)

    def _note_dates(self, item: Item) -> None:
        """By these, an undo tells the restored files from later uploads of the same bytes."""
        item.saved["dates"] = [restorer.modified() for restorer in self._restorers(item)]

    def _take_back(self, item: Item, files: Iterable[tuple[FileRestorer, str]]) -> None:
        for restorer, digest in files:
            try:
                restorer.take_back(digest, self._manifest(restorer.file.root))
            except Refused as error:
                item.skip(str(error))

    def tidy(self, folder: QuarantineFolder) -> None:
        """Delete the copies that have not been put in place."""
        for path in list(folder.store.files_under(kept_path(folder.name, INCOMING))):
            folder.writer.delete(path)
        super().tidy(folder)
        folder_for_undone(folder).drop_if_empty()

    def _tidy_all(self) -> None:
        for folder in self._folders.values():
            self.tidy(folder)

    def _begun(self, item: Item) -> list[tuple[FileRestorer, str]]:
        """The item's files with their digests. Until those are saved, nothing outside the quarantine has changed."""
        return list(zip(self._restorers(item), item.saved.get("digests", ()), strict=False))

    def _restorers(self, item: Item) -> list[FileRestorer]:
        files = map(Restoration.from_json, item.detail["files"])
        return [
            FileRestorer(file, f"{item.position}-{number}", self._source(file.source_root), self._folder(file.root))
            for number, file in enumerate(files)
        ]

    def _folder(self, root: str) -> QuarantineFolder:
        if root not in self._folders:
            self._folders[root] = folder_of(self.site, self.context.plan, root)
        return self._folders[root]


def _contested(roots_now: Sequence[Root], files: Sequence[Restoration]) -> set[tuple[str, str]]:
    """The root and path of each bad file in which some row expects other content than the copy has."""
    contested = set()
    for root in roots_now:
        replaced = {file.path: file for file in files if file.replaces and file.root == root.name}
        for path, row in claims_about(root, replaced):
            if not replaced[path].has_content_for(row):
                contested.add((root.name, path))
    return contested


def _rows_now(roots_now: Sequence[Root], code: str, units: Sequence[str]) -> dict[tuple[str, str], list[Expected]]:
    """What these rows expect, by root and unit."""
    rows = defaultdict(list)
    for root in roots_now:
        for rule in root.rules:
            if rule.code == code:
                for row in rule.expected(units):
                    rows[root.name, row.unit].append(row)
    return rows
