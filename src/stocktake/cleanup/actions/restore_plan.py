"""Makes the plan of a restore: which copy goes where, how it was proved, and why the other files cannot come back."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from stocktake.cleanup.actions.base import Context, Item, Proposal
from stocktake.cleanup.actions.restore_file import Restoration, edition
from stocktake.cleanup.actions.restore_search import Choice, CopySearch, Fault, find_faults, obstacle_at
from stocktake.core.errors import Refused, Unreadable
from stocktake.core.text import plural, rough_size
from stocktake.core.units import Unit, file_unit
from stocktake.detect.files.roots import Root
from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileStore, open_root, typed_root

_NO_SUCH_FAULT = {
    "phantom": "its row has no path, or its file is there now",
    "file_mismatch": "its file does not have a wrong size, so a copy would not mend it",
    "corrupt_file": "its file is not corrupt now",
}


class _Planned(NamedTuple):
    file: Restoration
    place: str
    proof: str
    may_be_an_edit: bool  # the bad file is newer than its copy

    def __str__(self) -> str:
        path, facts = file_unit(self.file.path), f"({rough_size(self.file.size)}, {self.proof})"
        if not self.file.replaces:
            return f"restore {path} from {self.place} {facts}"
        warning = "; it is newer than that copy, so it may be an edit" if self.may_be_an_edit else ""
        return f"replace {path} with its copy in {self.place} {facts}{warning}"


def plan_restore(context: Context, roots: Sequence[Root], units: Sequence[str]) -> Proposal:
    code, condition = context.registry.code, context.issue.condition
    given = _given_source(context, roots)
    planned, obstacles = defaultdict[str, list[_Planned]](list), defaultdict[str, list[str]](list)
    sought, notes, given_holds_a_file = list[Fault](), list[str](), False
    for root in roots:
        faults = find_faults(root, code, condition, units)
        mendable = [fault for fault in faults if not fault.obstacle]
        search = CopySearch(context.site, root, mendable, given)
        search.run(under_any_name=context.is_asked_for)
        for fault in faults:
            obstacle = fault.obstacle or search.why_none.get(fault)
            obstacle = obstacle or obstacle_at(root.store, search.chosen[fault].path)
            if obstacle:
                obstacles[fault.row.unit].append(f"{file_unit(fault.name)} {obstacle}")
            else:
                planned[fault.row.unit].append(_planned(root, fault, search.chosen[fault]))
        sought += mendable
        notes += [note for note in search.not_searched if note not in notes]
        given_holds_a_file |= search.given_holds_a_file
    if given and sought and not given_holds_a_file:
        raise Refused(" ".join([_holds_none(open_root(given, context.site.config), sought[0]), *notes]))

    items, unmendable = [], []
    for unit in dict.fromkeys(unit if unit in planned or unit in obstacles else _row_of(unit) for unit in units):
        if unit in planned:
            items.append(_item(unit, planned[unit], obstacles.get(unit, [])))
        else:
            unmendable.append(Unit(unit, "; ".join(obstacles.get(unit, [_NO_SUCH_FAULT[condition]]))))
    if unmendable and not items:
        raise Refused(_nothing_to_restore(unmendable, notes or _advice(sought, given)))
    files = {(each.file.root, each.file.path): each for files in planned.values() for each in files}
    return _proposal(context, roots, list(files.values()), items, unmendable, notes)


def _row_of(unit: str) -> str:
    """Rows that share a name are numbered in an issue, and are one item here."""
    name, mark, number = unit.rpartition(" #")
    return name if mark and number.isdigit() else unit


def _given_source(context: Context, roots: Sequence[Root]) -> str | None:
    typed = context.options.get("from")
    if typed is None:
        return None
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
    return name


def _holds_none(source: FileStore, example: Fault) -> str:
    if example.wanted.checksums:
        return f"--from: {source.location} holds none of the files, under any name."
    return (
        f"--from: {source.location} holds none of the files. Without a checksum, it must be laid out like the root, "
        f"so that {example.name} would be {source.location}{example.name}."
    )


def _planned(root: Root, fault: Fault, choice: Choice) -> _Planned:
    copy, checksums = choice.copy, sorted(map(str, fault.wanted.checksums))
    file = Restoration(
        root=root.name,
        path=choice.path,
        source_root=choice.source_root,
        source_path=copy.path,
        version=copy.version,
        size=copy.size,
        modified=None if checksums or copy.version else copy.modified,
        checksums=tuple(checksums),
        replaces=edition(fault.bad_file),
    )
    if checksums:
        proof = "proved by checksum"
    elif fault.wanted.sizes:
        proof = "proved by size only"
    else:
        proof = "not proved, since the row has neither size nor checksum"
    return _Planned(file, choice.place, proof, fault.bad_file is not None and fault.bad_file.modified > copy.modified)


def _item(unit: str, files: Sequence[_Planned], obstacles: Sequence[str]) -> Item:
    return Item(unit, "; ".join([*map(str, files), *obstacles]), {"files": [each.file.to_json() for each in files]})


def _advice(sought: Sequence[Fault], given: str | None) -> list[str]:
    if given or not sought:
        return []
    if any(fault.rule.settings.backup for fault in sought):
        return ["The configured backup was searched. --from searches another place."]
    return ["Name a backup with --from, or with `backup` in the configuration."]


def _nothing_to_restore(unmendable: Sequence[Unit], notes: Sequence[str]) -> str:
    sentences = ["No file can be restored."]
    sentences += [f"Row {name}: {reason.rstrip('.')}." for name, reason in unmendable[:3]]
    if len(unmendable) > 3:
        sentences.append(f"Nor can {plural(len(unmendable) - 3, 'more row')} be mended.")
    return " ".join([*sentences, *notes])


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
    if edits := sum(each.may_be_an_edit for each in files):
        newer = (
            "1 bad file is newer than its copy" if edits == 1 else f"{edits:,} bad files are newer than their copies"
        )
        description += f" {newer}, so this may take back an edit."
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
