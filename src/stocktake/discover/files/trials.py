"""Tries a template on rows, most of which it was not learnt from."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from stocktake.core.paths import base_name
from stocktake.discover import hints
from stocktake.discover.files.place import Place
from stocktake.discover.files.samples import PROSE, Anchor, RowEntry
from stocktake.discover.files.shapes import any_values, folder_shape, literal_text
from stocktake.files.spellings import OR, spelled
from stocktake.files.template import Template
from stocktake.files.wildcards import WILDCARDS, Patterns, fixed_folder, is_pattern

_DIMENSIONS = re.compile(r"(?<![^\W_])\d{2,4}x\d{2,4}(?![^\W_])[^/]*/")
_WILDCARD = re.compile("|".join(WILDCARDS.values()))


@dataclass(frozen=True)
class Trial:
    anchor: Anchor
    place: Place
    text: str  # the template
    prefixes: tuple[str, ...] = ()  # as for `strip_prefix`
    order: int = field(default=0, compare=False)  # among equally good trials, the lowest is the safest

    @cached_property
    def template(self) -> Template:
        return Template.parse(self.text)

    @property
    def is_whole_path(self) -> bool:
        return self.text.replace("|quote}", "}") == f"{{{self.anchor.text}}}" and not self.anchor.is_number

    @property
    def is_in_name(self) -> bool:
        """Whether the anchor is in the file's name, and not only in a folder's."""
        return f"{{{self.anchor.text}" in base_name(self.text)

    @property
    def wildcards(self) -> int:
        return sum(isinstance(part, str) and is_pattern(part) for part in self.template.parts)

    @cached_property
    def literals(self) -> str:
        return literal_text(self.template)

    @cached_property
    def rendered(self) -> dict[RowEntry, str]:
        """The path of each entry for which the template gives one."""
        anchor, entries = self.anchor, self.anchor.entries
        columns = {anchor.source: [value for _, value in entries]}
        for source in set(self.template.sources) - {anchor.source}:
            texts = anchor.sample.texts(source)
            columns[source] = [texts[row] for row, _ in entries]
        return {entry: path for entry, path in zip(entries, self.template.render_all(columns), strict=True) if path}

    @cached_property
    def files(self) -> dict[RowEntry, list[str]]:
        """The files of each entry that has any."""
        if self.is_a_folder:
            return {entry: paths for entry, folder in self.folders.items() if (paths := self.place.files_in(folder))}
        return self._matching_files() if self.wildcards else self._literal_files()

    @cached_property
    def folders(self) -> dict[RowEntry, str]:
        """The folder in which the first wildcard stands, for each entry whose folder exists."""
        found = {}
        for entry, readings in zip(self.rendered, spelled([*self.rendered.values()], self.prefixes), strict=True):
            if folder := next(filter(self.place.has_folder, map(fixed_folder, readings.split(OR))), None):
                found[entry] = folder
        return found

    @cached_property
    def paths(self) -> set[str]:
        return {path for paths in self.files.values() for path in paths}

    @property
    def rate(self) -> float:
        return len(self.files) / max(len(self.rendered), 1)

    @cached_property
    def score(self) -> float:
        """The files that it finds. Where a row has several, a copy could cover for a lost file, so that counts less."""
        rows = Counter(self.rendered[entry] for entry in self.files)
        score = 0.0
        for rendered, paths in {self.rendered[entry]: paths for entry, paths in self.files.items()}.items():
            if len(paths) <= rows[rendered]:
                score += (1 + len(paths)) / 2  # a pattern that several rows share does not tell them apart
            else:
                score += 0.75 if len({path.rpartition("/")[0] for path in paths}) == 1 else -0.25
        return score

    @cached_property
    def scale(self) -> float:
        """How many different paths of the whole table each of the sample's stands for, by Chao's estimate."""
        paths_by_rows = Counter(Counter(self.rendered.values()).values())
        if not paths_by_rows[2]:
            return self.anchor.sample.scale if paths_by_rows[1] else 1
        unseen = paths_by_rows[1] ** 2 / (2 * paths_by_rows[2])
        return min(self.anchor.sample.scale, 1 + unseen / paths_by_rows.total())

    @property
    def is_too_loose(self) -> bool:
        """With a wildcard right beside it, a short value such as 7 would be found in almost any name."""
        field = re.escape(f"{{{self.anchor.text}")
        return not self.anchor.is_distinctive and bool(re.search(rf"\*{field}|{field}[^}}]*}}\*", self.text))

    @property
    def has_one_file_a_row(self) -> bool:
        return self.score > 0.8 * len({self.rendered[entry] for entry in self.files})

    @property
    def tells_rows_apart(self) -> bool:
        return len(set(self.rendered.values())) == len(self.rendered)

    @property
    def lets_siblings_cover(self) -> bool:
        """Whether, for most rows, the file of another row would do in place of their own."""
        rows = Counter(self.rendered.values())
        covered = sum(rows[self.rendered[entry]] > 1 and len(paths) > 1 for entry, paths in self.files.items())
        return 2 * covered > len(self.files)

    @property
    def is_the_parents(self) -> bool:
        """Whether it is made of foreign keys alone, and gives several rows the files of the one that they refer to."""
        database, table = self.anchor.sample.database, self.anchor.table
        are_references = all(database.reference(table, source[0]) for source in self.template.sources)
        return are_references and not self.tells_rows_apart

    @property
    def is_a_folder(self) -> bool:
        """Whether it takes all that lies in one folder."""
        return self.wildcards == 1 and self.text.endswith(("/**", "}**"))

    @cached_property
    def some_sizes(self) -> list[tuple[int, int]]:
        """A few rows, each with the size of its file."""
        facts = ((entry.row, self.place.facts(paths[0])) for entry, paths in islice(self.files.items(), 3))
        return [(row, each.size) for row, each in facts if each]

    @property
    def has_recorded_sizes(self) -> bool:
        """Whether a column holds the sizes of its files."""
        columns, sizes = self.anchor.sample.columns.values(), self.some_sizes
        return len(sizes) > 1 and any(all(values[row] == str(size) for row, size in sizes) for values in columns)

    def new_paths(self) -> set[str]:
        """Its files that nothing explains yet."""
        return self.paths & self.place.unexplained

    @property
    def fits_one_for_one(self) -> bool:
        """Whether each row has a file that bears only its id, and no other such file exists. Then one row is proof."""
        is_only_the_id = base_name(self.text).removesuffix(".*") == f"{{{self.anchor.text}}}"
        if not (is_only_the_id and self.anchor.is_key and self.anchor.sample.is_whole):
            return False
        return self.proofs() == len(self.anchor.entries) and self.share_of_its_kind() == 1

    def proofs(self) -> int:
        """How many different values have a file that nothing explains yet."""
        new = self.new_paths()
        return len({self.rendered[entry] for entry, paths in self.files.items() if not new.isdisjoint(paths)})

    def estimate_new(self) -> float:
        """About how many unexplained files it would explain, were the whole table tried."""
        explained = self.place.paths.intersection(self.paths) - self.place.unexplained
        return len(self.paths - explained) * self.scale

    def share_of_its_kind(self) -> float:
        """Of the unexplained files that the template could give for some row, the share that real rows have."""
        return self.estimate_new() / max(self.place.count_unexplained(any_values(self.template).fullmatch), 1)

    def is_chance_in_a_foreign_folder(self) -> bool:
        """A few namesakes in a folder of backups must not make all the other files there stray."""
        place, shapes = self.place, set(map(folder_shape, self.new_paths()))
        if any(folder_shape(path) in shapes for path in place.paths - place.unexplained):
            return False
        return self.estimate_new() < 0.2 * place.count_unexplained(lambda path: folder_shape(path) in shapes)

    def is_mostly_new(self) -> bool:
        return 2 * len(self.new_paths()) > len(self.paths & self.place.paths)

    @cached_property
    def is_derived(self) -> bool:
        """Whether its files seem to be made from others, which the anchor is really about."""
        if not self.is_whole_path and all(self._is_a_sidecar(paths[0]) for paths in islice(self.files.values(), 3)):
            return True
        if hints.is_derived(f"{self.anchor.table.name} {self.anchor.text}"):
            return False
        if self.is_whole_path or hints.is_derived(base_name(self.place.root)):
            return hints.is_derived(base_name(self.place.root))
        some = [without_value(paths[0], entry.value) for entry, paths in islice(self.files.items(), 9)]
        return 2 * sum(hints.is_derived(path) or bool(_DIMENSIONS.search(path)) for path in some) > len(some)

    def _is_a_sidecar(self, path: str) -> bool:
        """Whether its name is another file's whole name and an ending, as `a.jpg.meta.json` is."""
        return any(self.place.listed(path[: dot.start()]) for dot in re.finditer(r"\.(?=[^/]*$)", path))

    def stripped(self, value: str) -> str:
        return value.removeprefix(next((prefix for prefix in self.prefixes if value.startswith(prefix)), ""))

    def _literal_files(self) -> dict[RowEntry, list[str]]:
        found = {}
        for entry, readings in zip(self.rendered, spelled([*self.rendered.values()], self.prefixes), strict=True):
            paths = filter(None, map(self.place.store.path_of, readings.split(OR)))
            if path := next(filter(self.place.holds, paths), None):
                found[entry] = [self.place.listed(path) or path]
        return found

    def _matching_files(self) -> dict[RowEntry, list[str]]:
        near: set[str] = set()
        patterns = {entry: self.stripped(pattern) for entry, pattern in self.rendered.items()}
        for entry, pattern in patterns.items():
            start, *pieces = pieces_of(pattern)
            paths = self.place.starting_with(start)
            longest = max(pieces, key=len)
            near.update(each for each in (self.place.near(entry.value) if paths is None else paths) if longest in each)
        by_pattern = defaultdict(list)
        for pattern, path in sorted(Patterns(set(patterns.values())).matching(near)):
            if not _is_set_aside(path, pattern):
                by_pattern[pattern].append(path)
        return {entry: by_pattern[pattern] for entry, pattern in patterns.items() if pattern in by_pattern}


def without_value(path: str, value: str) -> str:
    """What a path says besides the name that the row gave it."""
    return path.replace(base_name(value).partition(".")[0] or value, " ")


def pieces_of(pattern: str) -> list[str]:
    """The text before, between and after the wildcards."""
    return _WILDCARD.split(pattern)


def _is_set_aside(path: str, rendered: str) -> bool:
    """Whether a wildcard would reach into a folder of deleted files, where a row's file is as good as lost."""
    return any(hints.is_discarded(name) and name not in rendered for name in path.split("/")[:-1] if name.isalpha())


def splits(value: str) -> Iterator[tuple[str, str]]:
    """Each way to take a value as a prefix and a path."""
    yield "", value
    for slash in list(re.finditer("/(?!/)", value))[:12]:
        prefix = value[: slash.end()]
        # A URL with credentials must not be copied into the configuration, and prose is no prefix.
        if not re.search('//[^/]*@|"', prefix) and not PROSE.search(prefix):
            yield prefix, value[slash.end() :]
