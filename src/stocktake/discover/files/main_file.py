"""Finds the template that leads from an anchor to the one file that its row stands for.

An *anchor* is a value that tells a row's files from all others, such as a file name, a hash or an id. A *trial* is a
template tried on the sampled rows. `whole_path_trial`, `folder_trial` and `trials_of` make the trials of an anchor in
one root, and `best` chooses among them.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from urllib.parse import quote

from stocktake.core.paths import base_name
from stocktake.discover import hints
from stocktake.discover.files import alignment
from stocktake.discover.files.alignment import Parts, propose
from stocktake.discover.files.place import Place
from stocktake.discover.files.samples import Anchor, RowEntry
from stocktake.discover.files.trials import Trial, splits
from stocktake.files.link_parser import spellings
from stocktake.files.spellings import host_of

_LEARNT_FROM = 24  # rows; the others only test what was learnt
_MOST_ALTERNATIVES = 4
_MOST_PREFIXES = 6
_LONG_NAME = 10  # characters
_LOOKUPS = 10  # in a store whose listing was cut short


def proposals(anchor: Anchor, place: Place, data_names: Collection[str]) -> list[Parts]:
    """The templates that the unexplained files suggest, each as the parts of a path."""
    if anchor.is_list:
        return []
    near = [(entry, paths) for entry in anchor.entries if (paths := place.unexplained_near(entry.value))]
    found = propose(anchor, dict(near[:_LEARNT_FROM]), data_names)
    if len(near) > _LEARNT_FROM:  # The last rows are the unusual ones, which were sought beyond the first sample.
        found += propose(anchor, dict(near[-_LEARNT_FROM // 2 :]), data_names)
    return list(dict.fromkeys(found))


def trials_of(anchor: Anchor, place: Place, proposed: Sequence[Parts]) -> list[Trial]:
    """Tries the proposals, and variants of them unless one is perfect. Leaves out those that would miss a loss."""
    trials = {text: Trial(anchor, place, text) for text in map(alignment.written, proposed)}
    if not any(trial.score == len(anchor.entries) and not trial.text.startswith("*") for trial in trials.values()):
        for parts in proposed:
            if (trial := trials[alignment.written(parts)]).files:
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


def best(trials: Sequence[Trial]) -> list[Trial]:
    """The best of an anchor's trials, and then those that find the files of the rows that it leaves without one."""
    proved = list(filter(is_proved, trials))
    if not proved:
        return []
    first = _of_the_original(proved)
    chosen, covered = [first], set(first.files)
    for trial in sorted(trials, key=_rank):
        is_needed = len(trial.files) > 1 or any(_is_of_another_kind(entry, first, trial) for entry in trial.files)
        is_apart = covered.isdisjoint(trial.files) and all(trial.paths.isdisjoint(each.paths) for each in chosen)
        is_current = trial.is_mostly_new() and not trial.is_derived and not hints.is_discarded(trial.literals)
        # The last part of another site's URL may well be the name of a file here.
        may_be_a_namesake = "|name" in trial.text and "|name" not in first.text
        if is_needed and is_apart and is_current and not may_be_a_namesake and len(chosen) < _MOST_ALTERNATIVES:
            chosen.append(trial)
            covered.update(trial.files)
    return chosen


def _of_the_original(proved: Sequence[Trial]) -> Trial:
    """The trial that leads to the rows' own files, and not to their thumbnails or neighbours."""
    anchor = proved[0].anchor
    # With an open end, a template would let `a.thumb` cover for a lost `a`.
    open_ended = {f"{each.text}*" for each in proved if each.rate >= 0.5}
    candidates = [each for each in proved if each.text not in open_ended or len(each.paths) <= len(each.files)]
    # Where most files are named after their row, a stray one in the row's folder must not pass for its file.
    named = [each for each in candidates if each.is_in_name and each.rate >= 0.5 and not each.is_derived]
    top = min(named if named and anchor.is_number and not anchor.is_shared else candidates, key=_rank)
    # A lost original must not make its thumbnail, which every row still has, the file that rows need.
    rivals = [each for each in candidates if each.rate >= 0.5 and _are_two_files_of_a_row(each, top)]
    return max((top, *rivals), key=_signs_of_the_original) if rivals else top


def _is_of_another_kind(entry: RowEntry, first: Trial, other: Trial) -> bool:
    """One row is enough where the first template gives it no path, or a file's path ends in the row's whole path."""
    is_a_tail = "/" in entry.value.strip("/") and other.text.endswith(f"{{{other.anchor.text}}}")
    return entry not in first.rendered or is_a_tail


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
    """It is the file whose size the row holds, or that has its very name, or whose folder says so."""
    # The characters that the file's name adds to the row's value, as `_small` does, less the extension.
    affixes = len(re.sub(r"(?<=\.)(\w+|\*)$| ", "", trial.literals.rpartition("/")[2]))
    is_unchanged = base_name(trial.text) == f"{{{trial.anchor.text}}}"
    says_so = hints.is_original(re.sub(r"\.\w+$", "", trial.literals))
    names = is_unchanged, likeness(trial), says_so, not hints.is_optional(trial.literals), -affixes
    return trial.has_recorded_sizes, *names, trial.score, -trial.order, sum(size for _, size in trial.some_sizes)
