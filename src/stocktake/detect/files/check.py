"""`phantom`, `file_mismatch` and `stray_file`, with one check for each root."""

from collections import Counter
from collections.abc import Collection, Sequence

from stocktake.detect.files.absent import RowVerdicts
from stocktake.detect.files.pairing import Claims, Pairing
from stocktake.detect.files.roots import Root, roots
from stocktake.detect.files.stray import UnreadableNeighbour, stray_files
from stocktake.detect.heap import release_freed_memory
from stocktake.detect.outcome import Check, Looks, Outcome, Scope, counted
from stocktake.errors import ConfigError, Unreadable
from stocktake.references.rules import FileRule
from stocktake.site import Site
from stocktake.sources.registries import Registry
from stocktake.text import plural
from stocktake.units import Units, file_unit


def validate(site: Site, registry: Registry) -> list[Check]:
    """The check itself belongs to a root; only what is wrong with the options belongs to the registry."""
    for files in registry.settings.files:
        if registry.root is None:
            raise ConfigError(f"{registry.option}.files.root is required where the catalog names no File: folder.")
        for option in ("column", "size"):
            if name := getattr(files, option):
                registry.rows.table.column(name, f"{registry.option}.files.{option}")
    return []


def checks(site: Site, selected: Collection[str], checkable: Collection[str]) -> list[Check]:
    found = []
    for root in roots(site):
        if holders := [holder for holder in root.holders if holder.code in checkable]:
            scopes = tuple(Scope(holder.code) for holder in holders)
            weight = 100 * sum(holder.registry.rows.table.estimated_rows for holder in holders)
            check = _RootCheck(site, root, holders, selected)
            found.append(Check(f"files in {root.store.location}", scopes, check.run, weight))
    return found


class _RootCheck:
    def __init__(self, site: Site, root: Root, holders: Sequence[FileRule], selected: Collection[str]) -> None:
        self._site, self._root, self._holders, self._selected, self._outcome = site, root, holders, selected, Outcome()
        self._pairing = Pairing(root)

    def run(self) -> Looks:
        self._root.require_mounted()
        self._pairing.list_files()
        for holder in self._holders:
            with self._outcome.isolate_failure(Scope(holder.code)):
                self._pairing.read_rows(holder)
        self._pairing.pair()
        if len(self._pairing.unclaimed) or any(len(claims.suspects) for claims in self._pairing.claims):
            yield None
        verdicts = []
        for claims in self._pairing.claims:
            with self._outcome.isolate_failure(Scope(claims.holder.code)):
                verdicts.append((claims, self._confirm(claims)))
        release_freed_memory()
        strays = self._strays(all_read=len(verdicts) == len(self._holders))
        self._root.require_mounted()
        for claims, verdict in verdicts:
            self._record_rows(claims.holder, verdict)
            self._record_root(claims, strays)
        return self._outcome

    def _confirm(self, claims: Claims) -> RowVerdicts:
        verdict, files = RowVerdicts(claims), self._pairing.tally
        empty = (
            files["listed"] == files["ignored"] + files["ceded"] and not claims.tally["rows_whose_file_is_not_listed"]
        )
        if empty and verdict.reasons["absent"] and not any(holder.settings.marker for holder in self._root.holders):
            raise Unreadable(
                f"{self._root.store.location} holds no file, while rows expect {verdict.reasons['absent']:,}. "
                "Is the volume mounted? If the files really are gone, set `marker`"
            )
        for inner in self._root.below:
            folder = inner.store.location.removeprefix(self._root.store.location)
            if any(absent.startswith(folder) for absent in verdict.absent_folders):
                inner.store.require_mounted(inner.settings.marker)
        return verdict

    def _strays(self, *, all_read: bool) -> Units | None:
        """The root's stray files; None where they cannot be told."""
        root, candidates = self._root, self._pairing.unclaimed
        if not all_read or root.has_unknown_claims or self._rootless_holder():
            return None
        try:
            paths = (path for (path,) in candidates.drain())
            found = stray_files(root, paths, len(candidates), self._pairing.tally)
            return Units.of(file_unit(path) for path, _ in found)
        except UnreadableNeighbour as error:
            if error.code not in self._selected:
                for holder in self._holders:
                    self._outcome.fail(Scope(holder.code), error)
            elif self._site.registries[error.code].has_rows:
                self._outcome.fail(Scope(error.code), error.cause)
            return None

    def _rootless_holder(self) -> bool:
        """Whether a registry holds files in a root that only the unreadable catalog names."""
        rootless = (each.settings.files and not each.root for each in self._site.registries.values())
        return bool(self._site.catalog_failure) and any(rootless)

    def _record_rows(self, holder: FileRule, verdict: RowVerdicts) -> None:
        scope, where = Scope(holder.code), holder.place
        self._outcome.tallies[holder.code].absent_files = verdict.phantoms.count
        missing = counted(verdict.phantoms, "row", f"of {holder.code} has no file", f"of {holder.code} have no file")
        self._outcome.record(
            "phantom",
            scope,
            verdict.phantoms,
            f"{missing} in {where}.",
            next_action="Restore the files from a backup, or correct the rows if the files were removed on purpose.",
            model="B",
            examples=verdict.examples["phantom"],
        )
        differ = counted(
            verdict.mismatches,
            "row",
            f"of {holder.code} does not match its file",
            f"of {holder.code} do not match their files",
        )
        reasons = {why: times for why, times in verdict.reasons.items() if why not in ("absent", "no_path")}
        self._outcome.record(
            "file_mismatch",
            scope,
            verdict.mismatches,
            f"{differ} in {where}.",
            reasons=reasons,
            examples=verdict.examples["file_mismatch"],
        )

    def _record_root(self, claims: Claims, strays: Units | None) -> None:
        holder, files = claims.holder, self._pairing.tally
        tally = self._outcome.tallies[holder.code]
        tally.details |= {"pending_files": files["pending"], "ignored_files": files["ignored"]}
        if strays is None:
            return
        if holder.settings.path:  # the expression may give a row several paths, or none
            tally.details["rest_of_the_gap"] = "rows_less_their_paths"
        own_strays = strays if holder is self._root.owner else Units()
        tally.stray_files = own_strays.count
        if self._root.is_shared:  # each file counts for the registry that it belongs to, so that totals add up
            tally.files = claims.files + own_strays.count
        else:
            tally.files = files["listed"] - sum(files[kind] for kind in ("ignored", "derived", "pending", "deleted"))
        tally.details |= {
            "derived_files": files["derived"],
            "gap_parts": _gap_parts(claims.tally, tally.files, own_strays),
        }
        summary = f"No row refers to {plural(own_strays.count, 'file')} in {holder.place}."
        self._outcome.record("stray_file", Scope(holder.code), own_strays, summary)


def _gap_parts(rows: Counter[str], files: int, strays: Units) -> dict[str, int]:
    """Signed parts that add up to the rows less the files."""
    parts = {name: count for name, count in rows.items() if name not in ("rows", "own_files")}
    parts["stray_files"] = -strays.count
    parts["files_of_excluded_rows"] = rows["own_files"] + strays.count - files
    return {name: count for name, count in parts.items() if count}
