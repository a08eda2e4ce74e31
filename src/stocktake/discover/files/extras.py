"""Finds the templates of a row's further files, such as thumbnails, among the files that are left over."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from stocktake.discover import hints
from stocktake.discover.files import variants
from stocktake.discover.files.alignment import Parts
from stocktake.discover.files.anchors import Anchor
from stocktake.discover.files.place import Place
from stocktake.discover.files.shapes import any_values, folder_shape, name_shape
from stocktake.discover.files.trials import Trial, without_value

_MOST_SUBFOLDERS = 2
_MOST_LEVELS = 3
_CONVENTIONAL = re.compile(r"\d+x\d+|\.\w{3,4}\.(webp|avif|xmp)$")


def extras(anchor: Anchor, place: Place, proposed: Sequence[Parts], main: Sequence[Trial]) -> list[Trial]:
    """Best first: those that go by a file's name, and then those that take a row's whole folder.

    `main` holds the trials of the files that the table's rows must have.
    """
    by_name: dict[Trial, None] = {}
    by_folder = dict.fromkeys(filter(None, (_folder_around(each) for each in main if each.anchor == anchor)))
    for parts in proposed:
        exact = Trial(anchor, place, variants.narrowest(parts))
        if hints.is_discarded(exact.literals) or not exact.new_paths() or exact.is_the_parents:
            continue
        if not variants.is_in_name(parts):
            by_folder |= dict.fromkeys(Trial(anchor, place, text, order=1) for text in variants.extras_by_folder(parts))
        # Where rows account for most files of this very kind, the others are stray.
        elif exact.is_mostly_new():
            text = variants.extras_by_name(parts, has_extension=anchor.holds_file_names)
            by_name |= dict.fromkeys(_beside(text, each) for each in main if each.anchor == anchor and each.prefixes)
            for each in _at_any_depth(text) if anchor.is_distinctive else [text]:
                by_name[Trial(anchor, place, each)] = None
    named = [trial for trial in by_name if _is_proved(trial, has_a_rule=bool(main))]
    folders = [trial for trial in by_folder if trial.place == place and _is_the_rows_folder(trial, main)]
    return sorted(named, key=_rank) + sorted(folders, key=_rank)


def _folder_around(main: Trial) -> Trial | None:
    """The row's own folder, reached from the path of a file in it. That stays right when the row is renamed."""
    found = main
    for levels in range(1, _MOST_LEVELS + 1) if main.is_whole_path else ():
        wider = replace(main, text=f"{{{main.anchor.text}|up({levels})}}/**", order=1)
        if not wider.tells_rows_apart:
            break
        if sum(not found.paths.issuperset(paths) for paths in wider.files.values()) > 1:
            found = wider
    return None if found is main else found


def _beside(text: str, main: Trial) -> Trial:
    """The same name in the folder of the row's own file, which a rule with `strip_prefix` can say more exactly."""
    name = text[text.rfind("/") + 1 :]
    is_possible = name.startswith(f"{{{main.anchor.text}|name")
    return replace(main, text=name.replace("|name", "", 1)) if is_possible else Trial(main.anchor, main.place, text)


def _at_any_depth(text: str) -> Iterator[str]:
    yield text
    yield re.sub(r"(?<![^/])(\*/)+", "**/", text)
    if re.match(r"[^{*/]+/[^*]*\{.*/", text):  # only a path this definite may be sought below any folder
        yield f"**/{text}"


def _rank(trial: Trial) -> tuple[int, ...]:
    new = len(trial.new_paths())
    return -new, len(trial.paths) - new, "**/" in trial.text, not trial.text.endswith("**")


def _is_proved(trial: Trial, *, has_a_rule: bool) -> bool:
    if trial.proofs() > 1:
        return True
    # Calling a site's only thumbnail stray would be worse than keeping a file that merely looks like one.
    extra = [
        without_value(path, entry.value)
        for entry, paths in trial.files.items()
        for path in trial.place.unexplained.intersection(paths)
    ]
    is_conventional = bool(extra) and all(hints.is_derived(path) or _CONVENTIONAL.search(path) for path in extra)
    return is_conventional and has_a_rule and trial.anchor.is_distinctive


def _is_the_rows_folder(trial: Trial, main: Sequence[Trial]) -> bool:
    new = trial.new_paths()
    if trial.proofs() < 2 or _may_be_a_date(trial):
        return False
    others = (trial.paths & trial.place.paths) - new
    takes_any_name_there = any(each.text.startswith(trial.text.removesuffix("*")) for each in main)
    if not others or (takes_any_name_there and trial.text.endswith("**")):
        return True
    if len({path.rpartition("/")[0] for path in others}) > _MOST_SUBFOLDERS * len(trial.files):  # a tenant's, say
        return False
    # A folder that holds rows' own files may just as well hold stray ones. Extras look alike from row to row.
    known = set(map(name_shape, others))
    shapes = Counter(shape for paths in trial.files.values() for shape in set(map(name_shape, new.intersection(paths))))
    return any(2 * rows > len(trial.files) for shape, rows in shapes.items() if shape not in known)


def _may_be_a_date(trial: Trial) -> bool:
    """The months of `2024/01/` would pass for the folders of any table's first twelve rows."""
    is_below_data = "*" in trial.text.rpartition("{")[0] and not re.search(r"groups|:0[5-9]|:0\d\d", trial.text)
    return trial.anchor.is_number and is_below_data and all(0 < int(value) <= 31 for _, value in trial.files)


def share_of_its_kind(trial: Trial) -> float:
    """Of the unexplained files that the template could give for some row, the share that it gives for a real one."""
    fits = any_values(trial.template).fullmatch
    return estimate(trial) / max(trial.place.count_unexplained(lambda path: bool(fits(path))), 1)


def is_chance_in_a_foreign_folder(trial: Trial) -> bool:
    """A few namesakes in a folder of backups must not make all the other files there stray."""
    place, shapes = trial.place, set(map(folder_shape, trial.new_paths()))
    if any(folder_shape(path) in shapes for path in place.paths - place.unexplained):
        return False
    return estimate(trial) < 0.2 * place.count_unexplained(lambda path: folder_shape(path) in shapes)


def estimate(trial: Trial) -> float:
    """About how many unexplained files it would explain, were the whole table tried."""
    explained = trial.place.paths.intersection(trial.paths) - trial.place.unexplained
    return len(trial.paths - explained) * trial.scale
