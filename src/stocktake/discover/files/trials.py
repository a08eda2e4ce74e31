"""Tries templates on the sampled rows, most of which they were not learnt from, and picks the best.

`whole_path_trial`, `folder_trial` and `trials_of` make the trials of an anchor in one root. `best_of` chooses.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from urllib.parse import quote

from stocktake.core.paths import base_name
from stocktake.discover import hints
from stocktake.discover.files import alignment
from stocktake.discover.files.alignment import Parts, propose
from stocktake.discover.files.place import Place
from stocktake.discover.files.samples import PROSE, Anchor, RowEntry
from stocktake.discover.files.shapes import any_values, folder_shape
from stocktake.files.link_parser import spellings
from stocktake.files.spellings import OR, host_of, spelled
from stocktake.files.template import Template
from stocktake.files.wildcards import Patterns, fixed_folder, is_pattern, pieces_of, show

_LEARNT_FROM = 24  # rows; the others only test what was learnt
_MOST_ALTERNATIVES = 4
_MOST_PREFIXES = 6
_LONG_NAME = 10  # characters
_LOOKUPS = 10  # in a store whose listing was cut short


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
        """The template's own text, with a space for each field."""
        return "".join(show(part) if isinstance(part, str) else " " for part in self.template.parts)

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
        """The files that it finds. Where a row has several, a copy could cover for a lost one, so none counts."""
        rows = Counter(self.rendered[entry] for entry in self.files)
        score = 0.0
        for rendered, paths in {self.rendered[entry]: paths for entry, paths in self.files.items()}.items():
            # A pattern that several rows share does not tell them apart.
            score += (1 + len(paths)) / 2 if len(paths) <= rows[rendered] else 0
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
        """Whether, for half of the rows, the file of another row would do in place of their own."""
        rows = Counter(self.rendered.values())
        covered = sum(rows[self.rendered[entry]] > 1 and len(paths) > 1 for entry, paths in self.files.items())
        return 2 * covered >= len(self.files)

    @property
    def is_the_parents(self) -> bool:
        """Whether it is made of foreign keys alone, and does not give each of these rows a file of its own."""
        database, table = self.anchor.sample.database, self.anchor.table
        are_references = all(database.reference(table, source[0]) for source in self.template.sources)
        return are_references and not (self.tells_rows_apart and (self.rate >= 0.95 or self.anchor.is_key))

    @property
    def is_a_folder(self) -> bool:
        """Whether it takes all that lies in one folder."""
        return self.wildcards == 1 and self.text.endswith(("/**", "}**"))

    @cached_property
    def has_recorded_sizes(self) -> bool:
        """Whether a column holds the sizes of its first few files."""
        facts = ((entry.row, self.place.facts(paths[0])) for entry, paths in islice(self.files.items(), 3))
        columns, sizes = self.anchor.sample.columns.values(), [(row, each.size) for row, each in facts if each]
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
        """A few namesakes in a scanner's folder must not make all the other files there stray."""
        place, shapes = self.place, set(map(folder_shape, self.new_paths()))
        if not shapes.isdisjoint(map(folder_shape, place.paths - place.unexplained)):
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
        return 2 * sum(map(hints.is_derived, some)) > len(some)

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


def proposals(anchor: Anchor, place: Place, data_names: Collection[str]) -> list[Parts]:
    """The templates that the unexplained files suggest, each as the parts of a path."""
    near = [(entry, paths) for entry in anchor.entries if (paths := place.unexplained_near(entry.value))]
    found = propose(anchor, dict(near[:_LEARNT_FROM]), data_names)
    if len(near) > _LEARNT_FROM:  # The last rows are the unusual ones, which were sought beyond the first sample.
        found += propose(anchor, dict(near[-_LEARNT_FROM // 2 :]), data_names)
    return list(dict.fromkeys(found))


def trials_of(anchor: Anchor, place: Place, proposed: Sequence[Parts]) -> list[Trial]:
    """Tries the proposals, and variants that may do better. Leaves out those that would miss a loss."""
    trials = {text: Trial(anchor, place, text) for text in map(alignment.written, proposed)}
    has_a_perfect_one = any(each.score == len(anchor.entries) and each.text[0] != "*" for each in trials.values())
    for parts in proposed:
        trial = trials[alignment.written(parts)]
        # In a row's folder, the perfect one may be a description of the file that this one would find.
        if not has_a_perfect_one or not (trial.is_in_name or trial.has_one_file_a_row):
            for text in _variants(trial, parts):
                trials.setdefault(text, Trial(anchor, place, text, order=1))
    found = (trial for trial in trials.values() if trial.files and not trial.is_whole_path)
    return [trial for trial in found if not (trial.is_too_loose or trial.lets_siblings_cover or trial.is_the_parents)]


def _variants(trial: Trial, parts: Parts) -> Iterator[str]:
    yield from alignment.alternatives(parts, is_distinctive=trial.anchor.is_distinctive)
    # An open extension would let the sidecar `a.pdf.json` cover for a lost `a.pdf`.
    has_an_open_extension = len(parts) > 1 and parts[-2].kind == "anchor" and parts[-1].text in ("*", ".*")
    if trial.anchor.holds_file_names and has_an_open_extension:
        yield f"{alignment.written(parts[:-1])}.{{{trial.anchor.text}|ext}}"
    # Many applications store a file under its name less the spaces and accents, so that only plain names are found.
    with_plain_names = {entry for entry in trial.rendered if re.fullmatch(r"[\w.-]+", entry.value, re.ASCII)}
    if with_plain_names == trial.files.keys() and (text := alignment.without_the_name(parts)):
        yield text


def whole_path_trial(anchor: Anchor, place: Place) -> Trial | None:
    """The trial of the values as paths, less the prefixes that they have."""
    found = []
    for number, (_, value) in enumerate(anchor.entries):
        exists = place.holds if number < _LOOKUPS and anchor.holds_file_names else place.listed
        found.append(_prefixes_that_fit(value, exists))
    prefixes = _common_prefixes(anchor, found)
    # Some applications keep the file `a b.pdf` as `a%20b.pdf`.
    if anchor.holds_file_names and not prefixes:
        found_encoded = sum(bool(place.listed(quote(value))) for _, value in anchor.entries)
        if found_encoded > sum(map(bool, found)):
            return Trial(anchor, place, f"{{{anchor.text}|quote}}")
    return None if prefixes is None else Trial(anchor, place, f"{{{anchor.text}}}", prefixes)


def folder_trial(anchor: Anchor, place: Place) -> Trial | None:
    """The trial of the values as folders."""
    values, is_named_so = [value for _, value in anchor.entries], hints.names_a_place(anchor.text)

    def is_a_folder(name: str) -> bool:
        # The page `/posts/12` has nothing to do with a folder `12`.
        return (is_named_so or len(name) >= _LONG_NAME) and place.has_folder(name)

    if anchor.is_number or anchor.is_list or not (is_named_so or any("/" in value for value in values)):
        return None
    prefixes = _common_prefixes(anchor, [_prefixes_that_fit(value, is_a_folder) for value in values])
    end = "**" if all(value.endswith("/") for value in values) else "/**"
    return None if prefixes is None else Trial(anchor, place, f"{{{anchor.text}}}{end}", prefixes)


def _prefixes_that_fit(value: str, exists: Callable[[str], object]) -> list[str]:
    if "/" not in value and "%" not in value:
        return [""] if exists(value) else []
    return [prefix for prefix, rest in splits(value) if any(map(exists, spellings(rest)))]


def _common_prefixes(anchor: Anchor, found: Sequence[list[str]]) -> tuple[str, ...] | None:
    """`found` holds the prefixes that fit each value. None if the values have too little in common."""
    votes = Counter(prefix for prefixes in found for prefix in prefixes)
    chosen: list[str] = []
    for prefix in sorted(votes, key=lambda prefix: (-votes[prefix], len(prefix)))[: 3 * _MOST_PREFIXES]:
        gained = sum(prefix in prefixes and set(chosen).isdisjoint(prefixes) for prefixes in found)
        # A site that has moved holds its old address in old rows, but one relative prefix is no alias of another.
        is_address = not prefix or prefix.startswith("/") or "://" in prefix
        theirs = sum(value.startswith(prefix) for _, value in anchor.entries) if prefix else 0
        is_the_sites_host = bool(host_of(prefix)) and anchor.holds_file_names
        if not chosen or (gained and is_address and (is_the_sites_host or 2 * votes[prefix] > theirs)):
            chosen.append(prefix)
    is_one_for_each_row = len(chosen) > 2 and all(votes[prefix] == 1 for prefix in chosen) and "" not in chosen
    if not chosen or is_one_for_each_row or len(chosen) > _MOST_PREFIXES:
        return None
    return tuple(sorted(filter(None, chosen), key=lambda prefix: (-len(prefix), prefix)))


def is_proved(trial: Trial) -> bool:
    """A template needs two proofs. A whole path with a folder is unlikely to fit by chance, so there one is enough."""
    anchor = trial.anchor
    if trial.fits_one_for_one:
        return True
    if not trial.is_whole_path:
        return trial.proofs() >= 2 and trial.is_mostly_new() and trial.score > 0
    if anchor.is_label or hints.is_about_the_past(anchor.table.name):
        if not trial.is_mostly_new() or trial.rate < 0.75:
            return False
    elif not trial.new_paths():
        return False
    has_folders = any("/" in value for _, value in trial.files)
    is_telling = anchor.is_distinctive and len(trial.paths) > 1
    return has_folders or is_telling or anchor.sounds_like_files or (len(trial.paths) > 2 and trial.rate >= 0.75)


def best_of(trials: Sequence[Trial]) -> list[Trial]:
    """The best of an anchor's trials, and then those that find the files of the rows that it leaves without one."""
    if not (proved := list(filter(is_proved, trials))):
        return []
    first = _of_the_original(proved)
    chosen, covered = [first], set(first.files)
    for trial in sorted(trials, key=_rank):
        is_apart = covered.isdisjoint(trial.files) and all(trial.paths.isdisjoint(each.paths) for each in chosen)
        is_current = trial.is_mostly_new() and not trial.is_derived and not hints.is_discarded(trial.literals)
        # The last part of another site's URL may well be the name of a file here.
        may_be_a_namesake = "|name" in trial.text and "|name" not in first.text
        if is_apart and is_current and not may_be_a_namesake and len(chosen) < _MOST_ALTERNATIVES:
            chosen.append(trial)
            covered.update(trial.files)
    return chosen


def _of_the_original(proved: Sequence[Trial]) -> Trial:
    """The trial that leads to the rows' own files, and not to their thumbnails or neighbours."""
    # With an open end, a template would let `a.thumb` cover for a lost `a`.
    open_ended = {f"{each.text}*" for each in proved if each.rate >= 0.5}
    candidates = [each for each in proved if each.text not in open_ended or len(each.paths) <= len(each.files)]
    top = min(candidates, key=_rank)
    # A lost original must not make its thumbnail, which every row still has, the file that rows need.
    rivals = [each for each in candidates if each.rate >= 0.5 and _are_two_files_of_a_row(each, top)]
    return max((top, *rivals), key=_signs_of_the_original) if rivals else top


def likeness(trial: Trial) -> int:
    """How many words of the table's and the column's name are in the root's name or the template."""
    return hints.likeness(trial.anchor.label, f"{base_name(trial.place.root)} {trial.literals}")


def _rank(trial: Trial) -> tuple[object, ...]:
    """Lowest is best: the value as it stands, then the most files, the most fitting names, the fewest wildcards."""
    is_plain = trial.is_whole_path and trial.rate >= 0.5
    names = -likeness(trial), not hints.is_original(trial.literals)
    is_unusual = trial.anchor.is_shared and trial.is_in_name  # a parent's id more often names the folder
    return not is_plain, trial.is_derived, -trial.score, trial.order, *names, trial.wildcards, is_unusual


def _are_two_files_of_a_row(trial: Trial, top: Trial) -> bool:
    is_as_definite = trial.has_one_file_a_row and trial.is_derived == top.is_derived and not top.is_whole_path
    have_the_same_rows = 2 * len(trial.files.keys() & top.files.keys()) > len(trial.files)
    return is_as_definite and have_the_same_rows and trial.paths.isdisjoint(top.paths)


def _signs_of_the_original(trial: Trial) -> tuple[object, ...]:
    """It is the file whose size the row holds, or whose path fits the table, or that adds least to the row's value."""
    added = re.sub(r"(?<=\.)(\w+|\*)$| ", "", base_name(trial.literals))  # such as `_small`, less the extension
    says_so = hints.is_original(trial.literals), not hints.is_optional(trial.literals)
    return trial.has_recorded_sizes, likeness(trial), says_so, -len(added), trial.score
