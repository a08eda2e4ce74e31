"""`quarantine`: moves stray files to a folder of the plan's own in the same root."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from stocktake.cleanup.actions.base import Action, Item, Proposal, live
from stocktake.cleanup.actions.stray_files import (
    as_planned,
    current_root,
    objection_to,
    require_quarantine,
    still_stray,
)
from stocktake.detect.files.stray import unclaimed_files
from stocktake.errors import Refused
from stocktake.integrations.file_store import QUARANTINE_FOLDER, open_root
from stocktake.integrations.file_writer import Vault, open_vault
from stocktake.text import plural
from stocktake.units import file_path


class Quarantine(Action):
    batch_size = 5000  # each batch reads every row that could refer to a file

    def target(self) -> Mapping[str, str | None]:
        return {"root": self.context.registry.root}

    def propose(self, units: Sequence[str]) -> Proposal:
        root = current_root(self.context)
        stray = still_stray(root, units)
        items = [
            Item(unit, f"move {plural(facts.size, 'byte')}", as_planned(facts))
            for unit in units
            if (facts := stray.get(unit))
        ]
        return Proposal(
            f"Move {plural(len(items), 'file')} to a new folder under {QUARANTINE_FOLDER}/ in {root.owner.place}.",
            items,
            bytes=sum(item.detail["size"] for item in items),
            removes=len(items),
            scope_size=self.context.issue["evidence"].get("actual") or len(items),
        )

    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        root = current_root(self.context)
        vault = open_vault(root.store)
        moved_before = {item.unit for item in items if item.saved and vault.holds(self._kept(item))}
        stray = still_stray(root, [item.unit for item in items if item.unit not in moved_before])
        for item in items:
            if item.unit not in moved_before and (objection := objection_to(item, stray.get(item.unit), root)):
                item.skip(objection)
            item.saved["intended"] = True
        intend()
        inspect = root.store.inspector(0)
        for item in live(items):
            try:
                facts = inspect(file_path(item.unit)) if vault.holds(file_path(item.unit)) else None
                if facts and (objection := objection_to(item, facts, root)):
                    raise Refused(objection)
                vault.move(file_path(item.unit), self._kept(item))
            except Refused as error:
                if not vault.holds(self._kept(item)):
                    item.fail(str(error))
        self._put_back_what_is_claimed(vault, live(items))

    def _put_back_what_is_claimed(self, vault: Vault, moved: Sequence[Item]) -> None:
        """No lock spans a table and a disk, so a row may have come between the last look and the move."""
        unclaimed = set(
            unclaimed_files(current_root(self.context), [file_path(item.unit) for item in moved], Counter())
        )
        for item in moved:
            if file_path(item.unit) not in unclaimed:
                with suppress(Refused):  # a new file has taken its place, so the row has one
                    vault.move(self._kept(item), file_path(item.unit))
                    item.skip("a row came to refer to it")

    def undo(self, items: Sequence[Item]) -> None:
        vault = self._vault()
        for item in items:
            try:
                if vault.holds(self._kept(item)):
                    vault.move(self._kept(item), file_path(item.unit))
                elif not vault.holds(file_path(item.unit)):
                    item.skip("is not in the quarantine folder")
            except Refused as error:
                item.skip(f"stays in quarantine: {error}")

    def purge(self, items: Sequence[Item]) -> None:
        """Delete quarantined files for good, but for those that a row has come to refer to."""
        if self.target() != {"root": self.context.plan["target"]["root"]}:
            raise Refused("The registry's root is no longer the plan's, so its rows cannot vouch for these files.")
        root = current_root(self.context)
        unclaimed = set(unclaimed_files(root, [file_path(item.unit) for item in items], Counter()))
        vault = self._vault()
        for item in items:
            if file_path(item.unit) in unclaimed:
                vault.delete(self._kept(item))
            else:
                item.skip("kept: a row refers to it now; undo the plan to restore it")

    def _vault(self) -> Vault:
        """The plan's own root, so that undoing works even after the registry has been changed or removed."""
        store = open_root(self.context.plan["target"]["root"], self.site.config)
        registry = self.site.registries.get(self.context.issue["entity_code"])
        files = registry.settings.files if registry and registry.root == self.context.plan["target"]["root"] else None
        require_quarantine(store, files.marker if files else None)
        return open_vault(store)

    def _kept(self, item: Item) -> str:
        return f"{quarantine_folder(self.context.plan)}/{file_path(item.unit)}"


def quarantine_folder(plan: Mapping[str, object]) -> str:
    """Unguessable, because a web server often serves the whole root."""
    return f"{QUARANTINE_FOLDER}/{plan['id']}-{plan['token']}"
