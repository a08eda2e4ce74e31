"""Decides which of the files that nothing explains are stray, and which are beyond what `init` has understood."""

import fnmatch
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import filterfalse

from stocktake.core.paths import base_name, folder_of, folders_above, stem_of
from stocktake.discover import hints
from stocktake.discover.files.learner import LearntRule
from stocktake.discover.files.place import Place
from stocktake.discover.files.shapes import any_values, extension, folder_shape, is_word
from stocktake.files.wildcards import is_pattern

# Files that an application, a web server or an administrator keeps among the uploads.
_HOUSEKEEPING = re.compile(
    r"\.[\w.-]{1,24}|.*\.(lock|pid)|(index\.(html?|php)|web\.config|robots\.txt|readme(\.txt|\.md)?|cachedir\.tag|"
    r"stocktake\.toml|lock)",
    re.IGNORECASE,
)


def sort_leftovers(place: Place, rules: Sequence[LearntRule]) -> tuple[list[str], list[str]]:
    """Patterns for `ignore`: those of housekeeping files, and those that need a person's attention."""
    reach = _Reach(place, [rule for rule in rules if rule.place == place])
    housekeeping: set[str] = set()
    unknown: defaultdict[str, set[str]] = defaultdict(set)
    for path in sorted(place.unexplained):
        if _HOUSEKEEPING.fullmatch(name := base_name(path)):
            housekeeping.add(f"*{extension(name)}" if re.fullmatch(r".*\d.*\.(lock|pid)", name) else _escaped(name))
        elif found := reach.first_unknown_name(path):
            unknown[found[0]].add(found[1])
    patterns = [each for shape, names in unknown.items() for each in _patterns(shape, names, reach.names[shape])]
    return sorted(housekeeping), sorted(patterns)


def take_sidecars(place: Place, candidates: Collection[str]) -> str | None:
    """A `derived` pattern for files such as `a.jpg.xmp` or `a-300x200.jpg` beside `a.jpg`, whichever column names that.

    `candidates` are the sampled files that no row must have. Those that fit become explained.
    """
    explained = place.paths - place.unexplained
    originals = {path.removesuffix(extension(path)): path for path in explained.difference(candidates)}
    own_types = {extension(path).lower() for path in originals.values()}
    endings = defaultdict(list)
    for path in candidates:
        cuts = [cut.start() for cut in re.finditer(r"(?<=[^/])[-_@.](?=[^/]*$)", path)]
        for head, end in ((path[:cut], path[cut:]) for cut in reversed(cuts)):
            follows_the_whole_name = head in explained
            if follows_the_whole_name or (head in originals and end.lower() not in own_types):
                endings[_ending_pattern(end, follows_the_whole_name)].append(base_name(head))
                break
    common = {each: names for each, names in endings.items() if each and len(names) > 1}
    if not common:
        return None
    # `derived` goes by base names, so it must leave out one that many rows' files have, such as `original.jpg`.
    shared = set()
    for names in common.values():
        stems = Counter(map(stem_of, names))
        shared |= {re.escape(stem) for stem, count in stems.items() if count > max(1, len(names) / 10)}
    start = f"^(?!(?:{'|'.join(sorted(shared))})[-_@.])" if shared else "^"
    pattern = f"{start}(?P<stem>.+?)(?:{'|'.join(sorted(common))})$"
    sidecars = {path: found for path in place.unexplained if (found := re.match(pattern, base_name(path)))}
    for path, found in sidecars.items():
        beside = place.starting_with(path.removesuffix(found[0]) + found["stem"])
        if beside is None or any(each not in sidecars for each in beside):
            place.unexplained.remove(path)
    return pattern


def _ending_pattern(end: str, follows_the_whole_name: bool) -> str:
    """Empty for the endings of copies, such as `-1.jpg` and `.bak`."""
    middle = end.removesuffix(extension(f"a{end}"))
    if hints.is_discarded(end) or not re.search("[A-Za-z]", middle or end):
        return ""
    general = re.sub("[0-9a-f]{16,}|([0-9]+)", lambda found: "[0-9]+" if found[1] else "[0-9a-f]+", re.escape(middle))
    pattern = rf"{general}\.\w+" if middle and middle != end else re.escape(end)
    return rf"(?:\.[^.]+)?{pattern}" if follows_the_whole_name else pattern


class _Reach:
    """The kinds of folder in which the rules put files. They are compared by shape, so next month's is one too."""

    def __init__(self, place: Place, rules: Sequence[LearntRule]) -> None:
        explained = place.paths - place.unexplained
        self._extensions = {extension(path).lower() for path in explained}
        self._with_files = set(map(folder_shape, explained))
        self._shapes = {folder for shape in self._with_files for folder in folders_above(shape)}
        self.names: defaultdict[str, set[str]] = defaultdict(set)  # what is explained in each shape of folder
        self._data_folders: defaultdict[str, set[int | str]] = defaultdict(set)  # the `_forms` of those that are data
        for path in explained:
            for shape, name in zip(("", *folders_above(folder_shape(path))), re.findall("[^/]+/?", path), strict=False):
                self.names[shape].add(name)
                if name.endswith("/") and not is_word(name[:-1]):
                    self._data_folders[shape].update(_forms(name[:-1]))
        trials = [trial for rule in rules for trial in (*rule.main, *rule.owns)]
        self._templates = [any_values(each.template) for each in trials if "**/" not in each.text and "/" in each.text]
        # A column may well hold paths in a few of the application's top folders, so it takes more of those to show it.
        self._freely_named: set[str] = set()  # the folders in which people, and not the application, name the folders
        for rule in rules:
            own = {each for trial in rule.main for path in trial.paths for each in folders_above(folder_shape(path))}
            children = Counter(folder_of(folder[:-1]) for folder in own)
            self._freely_named.update(parent for parent, count in children.items() if count >= (2 if parent else 4))
        # A folder that a row's value names is within reach, even if the only file in it is not that row's.
        named = (trial.stripped(path) for rule in rules for trial in rule.main for path in trial.rendered.values())
        for path in filterfalse(is_pattern, named):
            self._shapes.update(folders_above(folder_shape(path)))

    def first_unknown_name(self, path: str) -> tuple[str, str] | None:
        """Where a path leaves what the rules could reach: the shape of that folder, and the name in it."""
        shape, is_usual_type = folder_shape(path), extension(path).lower() in self._extensions
        for folder, name in zip(folders_above(shape), path.split("/"), strict=False):
            parent = folder_of(folder[:-1])
            is_alike = not self._data_folders[parent].isdisjoint(_forms(name))
            if folder in self._shapes and (is_alike or is_word(name)):
                continue
            could_be_data = is_alike or parent in self._freely_named or any(t.fullmatch(path) for t in self._templates)
            is_reached = could_be_data and is_usual_type and not hints.is_the_applications_own(name)
            return None if is_reached else (parent, f"{name}/")
        return None if shape in self._with_files else (shape, base_name(path))


def _forms(name: str) -> tuple[int, str]:
    """Names that are data of one kind have the same length, as shards do, or are built alike, as ids and dates are."""
    return len(name), re.sub(r"\d+", "9", name)


def _patterns(shape: str, names: set[str], explained: set[str]) -> Iterator[str]:
    """Names that are data, such as the years of an archive, get one pattern, which next year's fits too."""
    parent = "/" + "".join("*/" if name == "#" else f"{_escaped(name)}/" for name in shape.split("/")[:-1])
    kinds = defaultdict(list)
    for name in names:
        stem = name.removesuffix("/").removesuffix(extension(name))
        if is_word(stem):
            kinds[_escaped(name)].append(name)
        elif name.endswith("/"):
            kinds["[0-9]*/" if stem.isdigit() else "?" * len(stem) + "/"].append(name)
        else:
            kinds[f"*{extension(name)}"].append(name)
    for pattern, alike in kinds.items():
        if len(alike) > 1 and not fnmatch.filter(explained, pattern):
            yield parent + pattern
        else:
            yield from (parent + _escaped(name) for name in alike)


def _escaped(name: str) -> str:
    """As gitignore spells a name. What a configuration cannot hold becomes a wildcard."""
    escaped = re.sub(r"[\\*?\[\]]|^[!#]| $", r"\\\g<0>", name)
    return re.sub("[\x00-\x1f\ud800-\udfff]+", "*", escaped)
