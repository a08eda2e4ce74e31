"""Makes the plan of a restore: which copy goes where, how it was proved, and why the other files cannot come back."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from stocktake.cleanup.actions.base import Context, Item, Proposal
from stocktake.cleanup.actions.restore_faults import Fault, find_faults
from stocktake.cleanup.actions.restore_file import Restoration, edition
from stocktake.cleanup.actions.restore_search import Choice, Search
from stocktake.detect.files.roots import Root
from stocktake.errors import Refused, Unreadable
from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileStore, open_root, typed_root
from stocktake.text import plural, rough_size
from stocktake.units import Unit, file_unit

_NOT_PROVED = "not proved, since the row has neither size nor checksum"
_NO_SUCH_FAULT = {
    "phantom": "its row has no path, or its file is there now",
    "file_mismatch": "its file does not have a wrong size, so a copy would not mend it",
    "corrupt_file": "its file is not corrupt now",
}


class _Planned(NamedTuple):
    file: Restoration
    place: str
    proof: str

    def __str__(self) -> str:
        path = file_unit(self.file.path)
        verb = f"replace {path} with its copy in" if self.file.replaces else f"restore {path} from"
        return f"{verb} {self.place} ({rough_size(self.file.size)}, {self.proof})"


def plan_restore(context: Context, roots: Sequence[Root], units: Sequence[str]) -> Proposal:
    code, condition = context.registry.code, context.issue.condition
    given = _given_source(context, roots)
    planned, obstacles = defaultdict[str, list[_Planned]](list), defaultdict[str, list[str]](list)
    searches, notes, example = list[Search](), list[str](), None
    for root in roots:
        faults = find_faults(root, code, condition, units)
        configured = filter(None, (rule.settings.backup for rule in root.rules if rule.code == code))
        backups = {name: open_root(name, context.site.config) for name in configured} | given
        searches.append(search := Search(root, faults, backups, next(iter(given), None)))
        search.run(among_strays=context.is_asked_for)
        for fault in faults:
            if choice := search.chosen.get(fault):
                planned[fault.row.unit].append(_planned(root, fault, choice))
            else:
                obstacles[fault.row.unit].append(f"{file_unit(fault.name)} {fault.obstacle}")
        example = example or search.example
        notes += search.not_searched
    if given and example and not any(search.given_holds_a_file for search in searches):
        [source] = given.values()
        raise Refused(
            f"--from: {source.location} holds none of the files. It must be laid out like the root, so that "
            f"{example} would be {source.location}{example}. {' '.join(notes)}".strip()
        )
    rows = dict.fromkeys(unit if unit in planned or unit in obstacles else _row_of(unit) for unit in units)
    items = [_item(unit, planned[unit], obstacles[unit]) for unit in rows if planned.get(unit)]
    left = (unit for unit in rows if not planned.get(unit))
    unmendable = [Unit(unit, "; ".join(obstacles.get(unit) or [_NO_SUCH_FAULT[condition]])) for unit in left]
    if not items and unmendable:
        raise Refused(_nothing_to_restore(unmendable, list(dict.fromkeys(notes)), bool(given)))
    files = {(each.file.root, each.file.path): each for files in planned.values() for each in files}
    return _proposal(context, roots, list(files.values()), items, unmendable, list(dict.fromkeys(notes)))


def _row_of(unit: str) -> str:
    """Rows that share a name are numbered in an issue, and are one item here."""
    name, mark, number = unit.rpartition(" #")
    return name if mark and number.isdigit() else unit


def _given_source(context: Context, roots: Sequence[Root]) -> dict[str, FileStore]:
    typed = context.options.get("from")
    if typed is None:
        return {}
    if not typed.strip():
        raise Refused("--from takes a folder, or s3://bucket/prefix.")
    name = typed_root(typed)
    source = open_root(name, context.site.config)
    try:
        source.require_mounted(None)
        next(source.listing(may_skip=lambda _: True), None)
    except Unreadable as error:
        raise Refused(f"--from names a place that does not exist or is closed: {error}.") from None
    if root := next((root for root in roots if root.store.path_to(source) is not None), None):
        raise Refused(
            f"--from: {source.location} lies inside the root {root.name}. Name a copy that is kept elsewhere. "
            "The root itself and its quarantine are searched without --from."
        )
    return {name: source}


def _planned(root: Root, fault: Fault, choice: Choice) -> _Planned:
    copy, checksums = choice.copy, sorted(map(str, fault.checksums))
    file = Restoration(
        root=root.name,
        path=choice.path,
        source_root=choice.source_root,
        source_path=copy.path,
        version=copy.version,
        size=copy.size,
        modified=None if checksums or copy.version else copy.modified,
        checksums=checksums,
        replaces=edition(fault.bad_file),
    )
    proof = "proved by checksum" if checksums else "proved by size only" if fault.has_size else _NOT_PROVED
    return _Planned(file, choice.place, proof)


def _item(unit: str, files: Sequence[_Planned], obstacles: Sequence[str]) -> Item:
    return Item(unit, "; ".join([*map(str, files), *obstacles]), {"files": [each.file.to_json() for each in files]})


def _nothing_to_restore(unmendable: Sequence[Unit], notes: Sequence[str], has_source: bool) -> str:
    reasons = " ".join(f"Row {name}: {reason.rstrip('.')}." for name, reason in unmendable[:3])
    more = f"Nor can {plural(len(unmendable) - 3, 'more row')} be mended." if len(unmendable) > 3 else ""
    advice = "" if has_source else "Name a backup with --from, or with `backup` in the configuration."
    return " ".join(filter(None, ["No file can be restored.", reasons, more, *notes, advice]))


def _proposal(
    context: Context,
    roots: Sequence[Root],
    files: Sequence[_Planned],
    items: Sequence[Item],
    unmendable: Sequence[Unit],
    notes: Sequence[str],
) -> Proposal:
    replaced = sum(each.file.replaces is not None for each in files)
    used = {each.file.root for each in files}
    places = " and ".join(root.place for root in roots if root.name in used)
    description = f"Restore {plural(len(files), 'file')} in {places}, and leave the copies where they are."
    if replaced:
        description += f" First move {plural(replaced, 'bad file')} to a new folder under {QUARANTINE_FOLDER}/."
    rules = (rule for root in roots for rule in root.rules if rule.code == context.registry.code)
    proofs = Counter(each.proof for each in files)
    return Proposal(
        description,
        items,
        bytes=sum(each.file.size for each in files),
        removes=replaced,
        scope_size=sum(1 for rule in rules for _ in rule.expected()) if replaced else 0,
        preview=[*(f"{plural(count, 'copy')}: {proof}." for proof, count in proofs.most_common()), *notes],
        unmendable=unmendable,
    )
