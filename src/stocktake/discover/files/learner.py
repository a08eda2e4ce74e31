"""Chooses the rules for the files that rows must have. Each explains some, and the next is learnt from the rest."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from stocktake.core.paths import base_name, folder_of, folders_above
from stocktake.discover import hints
from stocktake.discover.files import alignment
from stocktake.discover.files.exemptions import Exemption, exemptions, split_by_root
from stocktake.discover.files.place import Place, Progress
from stocktake.discover.files.samples import Anchor, RowEntry
from stocktake.discover.files.trials import (
    Trial,
    best_of,
    folder_trial,
    likeness,
    proposals,
    trials_of,
    whole_path_trial,
)
from stocktake.discover.files.whole_tables import WholeTables
from stocktake.files.template import EACH

_MUST_HAVE_A_FOLDER_FROM = 0.95
_MANY_FILES = 3


@dataclass
class LearntRule:
    anchor: Anchor
    place: Place
    main: list[Trial] = field(default_factory=list)  # each row needs the file of one of these
    exemptions: list[Exemption] = field(default_factory=list)
    owns: list[Trial] = field(default_factory=list)

    @property
    def found(self) -> set[RowEntry]:
        return {entry for trial in self.main for entry in trial.files}

    @property
    def tried(self) -> set[RowEntry]:
        """The entries that need a file."""
        exempt = {row for exemption in self.exemptions for row in exemption.rows}
        return {entry for trial in self.main for entry in trial.rendered if entry.row not in exempt} | self.found

    def uses(self, anchor: Anchor) -> bool:
        if anchor.sample != self.anchor.sample or not self.main:
            return False
        is_the_same_list = anchor.column == self.anchor.column and (anchor.is_list or self.anchor.is_list)
        return is_the_same_list or any(anchor.source in trial.template.sources for trial in self.main)


class Learner:
    def __init__(
        self, places: Sequence[Place], tables: WholeTables, data_names: Collection[str], progress: Progress
    ) -> None:
        """`data_names` are words that rows hold, such as a tenant's name."""
        self.places, self.tables, self.data_names, self.progress = places, tables, data_names, progress
        self.rules: list[LearntRule] = []
        self.spread: list[Anchor] = []  # their files lie in several roots, and no column tells which
        self._folders: list[Trial] = []  # of the columns that name folders, until they get their rule
        self._extras: set[str] = set()  # further files of rows that have their own
        self._trials: dict[tuple[Anchor, Place], list[Trial]] = {}

    def main_trials(self, anchor: Anchor) -> list[Trial]:
        """Those of the rules that the anchor's table has so far."""
        return [trial for rule in self.rules if rule.anchor.table == anchor.table for trial in rule.main]

    def own_trials(self, anchor: Anchor) -> list[Trial]:
        return [trial for trial in self.main_trials(anchor) if trial.anchor == anchor]

    def learn_main_files(self, anchors: Sequence[Anchor]) -> None:
        """From whole paths, and from the anchors that no path would hold by chance."""
        self._trials = {}
        waiting = [(anchor, place) for anchor in anchors for place in self.places if self._trials_of(anchor, place)]
        folders = (folder_trial(anchor, place) for anchor in anchors for place in self.places)
        self._folders = _innermost([trial for trial in folders if trial and trial.files])
        ranks = self._ranked(waiting)
        while ranks:
            first = anchor, place = min(ranks, key=ranks.__getitem__)
            # Each rule changes what the others would explain. Asking again only the next in line keeps this linear.
            chosen = self._best(anchor, place)
            if not chosen or _precedence(chosen) != ranks[first]:
                del ranks[first]
                ranks |= self._ranked([first])
                continue
            # That each row's folder holds a `config.json` today does not mean that the next one will.
            if not chosen[0].is_in_name and self.learn_folders(is_last=False):
                continue
            self.progress(0, 0, f"Trying {anchor.label}")
            if self.tables.add_unusual_rows(anchor):
                self._trials = {key: trials for key, trials in self._trials.items() if key[0].sample != anchor.sample}
                as_a_list = Anchor(anchor.sample, (anchor.column, EACH)), place
                if anchor.sample.separator(anchor.column) and as_a_list not in waiting:
                    waiting.append(as_a_list)
                ranks |= self._ranked([each for each in waiting if each[0].sample == anchor.sample])
            else:
                waiting.remove(first)
                del ranks[first]
                self._require(chosen)
        self.learn_folders(is_last=False)
        for anchor, place in waiting:
            self._require_shared_files(anchor, place)

    def _ranked(self, candidates: Sequence[tuple[Anchor, Place]]) -> dict[tuple[Anchor, Place], tuple[object, ...]]:
        return {each: _precedence(chosen) for each in candidates if (chosen := self._best(*each))}

    def learn_folders(self, *, is_last: bool) -> bool:
        """Gives rows the folders that they name, where other rules leave a file there. Returns whether it gave any.

        A folder that several rows share, or whose row describes one file, may hold a file that a row must have.
        Those wait for the last call.
        """
        before = len(self.rules)
        for trial in list(self._folders):
            own = self._own_part_of(trial)
            if is_last or (own.tells_rows_apart and not own.anchor.describes_one_file):
                self._folders.remove(trial)
                if own.new_paths() and (own.tells_rows_apart or own.is_mostly_new()):
                    self.add_folder(own)
        return len(self.rules) > before

    def _own_part_of(self, folder: Trial) -> Trial:
        """Where rows share a folder, such as a day's, and each has its main file in a folder below: that one."""
        for main in self.main_trials(folder.anchor):
            below = replace(folder, text=f"{folder_of(main.text)}**")
            if below.text.startswith(folder.text.removesuffix("**")) and below.tells_rows_apart:
                return below
        return folder

    def add_folder(self, trial: Trial) -> None:
        """A row must have its folder if nearly all such rows do. Otherwise it only owns it."""
        files = {entry for each in self.own_trials(trial.anchor) for entry in each.files}
        rule = LearntRule(trial.anchor, trial.place, [trial], exemptions([trial], elsewhere=files - trial.files.keys()))
        if len(rule.found) < _MUST_HAVE_A_FOLDER_FROM * len(rule.tried):
            rule = LearntRule(trial.anchor, trial.place, owns=[trial])
        self.rules.append(rule)
        trial.place.unexplained -= self.tables.files_of_all_rows(trial)

    def require_if_main(self, extra: Trial) -> bool:
        """Makes a rule of what was proposed as an extra, if it turns out to be the one file that each row needs."""
        anchor, place = extra.anchor, extra.place
        self.tables.add_unusual_rows(anchor)
        trials = trials_of(anchor, place, proposals(anchor, place, self.data_names))
        folders = set(map(folder_of, extra.paths))
        self._trials[anchor, place] = [trial for trial in trials if not folders.isdisjoint(map(folder_of, trial.paths))]
        chosen = self._best(anchor, place)
        return bool(chosen) and chosen[0].has_one_file_a_row and self._require(chosen)

    def _trials_of(self, anchor: Anchor, place: Place) -> list[Trial]:
        if (anchor, place) not in self._trials:
            whole = None if anchor.is_number else whole_path_trial(anchor, place)
            trials = [whole] if whole else []
            if anchor.is_distinctive and not (whole and whole.rate == 1):
                proposed = proposals(anchor, place, self.data_names)
                trials += trials_of(anchor, place, list(filter(alignment.has_a_definite_name, proposed)))
            self._trials[anchor, place] = trials
        return self._trials[anchor, place]

    def _best(self, anchor: Anchor, place: Place) -> list[Trial]:
        """A column leads to one file for each row. What else is named after it is an extra."""
        trials = self._trials_of(anchor, place)
        for rule in (rule for rule in self.rules if rule.uses(anchor)):
            rows = {row for row, _ in rule.found}
            trials = [each for each in trials if rule.place != place and rows.isdisjoint(row for row, _ in each.files)]
        return best_of(trials)

    def _require(self, chosen: list[Trial]) -> bool:
        anchor = chosen[0].anchor
        by_root = {place: self._best(anchor, place) for place in self.places} | {chosen[0].place: chosen}
        rules = [
            LearntRule(anchor, place, by_root[place], exemptions(by_root[place], (), settled=[others]))
            for place, others in split_by_root(anchor, by_root).items()
        ] or self._rule_for_one_root(chosen)
        rules = list(filter(self._must_exist, rules))
        self.rules += rules
        for trial in (trial for rule in rules for trial in rule.main):
            trial.place.unexplained -= self.tables.files_of_all_rows(trial)
        return any(rule.place == chosen[0].place for rule in rules)

    def _rule_for_one_root(self, chosen: list[Trial]) -> list[LearntRule]:
        """None at all if some rows have their file in another root, and nothing tells which."""
        rule = LearntRule(chosen[0].anchor, chosen[0].place, chosen)
        elsewhere = self._found_elsewhere(rule)
        rule.exemptions = exemptions(chosen, elsewhere)
        if not elsewhere.isdisjoint(rule.tried - rule.found) and rule.anchor not in self.spread:
            self.spread.append(rule.anchor)
        return [] if rule.anchor in self.spread else [rule]

    def _found_elsewhere(self, rule: LearntRule) -> set[RowEntry]:
        """The entries whose files lie in another root. One that holds copies of this root's files does not count."""
        others = (place for place in self.places if place != rule.place)
        trials = [trial for place in others for trial in best_of(self._trials_of(rule.anchor, place))]
        trials += self.own_trials(rule.anchor)
        apart = (trial for trial in trials if 2 * len(rule.found.intersection(trial.files)) < len(trial.files))
        return {entry for trial in apart for entry in trial.files}

    def _must_exist(self, rule: LearntRule) -> bool:
        """Whether a row without its file is a fault. If in doubt it is not, and the files are the row's extras."""
        anchor, main = rule.anchor, rule.main[0]
        share = len(rule.found) / len(rule.tried)
        is_an_extra = main.is_derived or main.paths <= self._extras
        if not main.is_whole_path and (is_an_extra or main.is_chance_in_a_foreign_folder()):
            return False
        if anchor.sounds_like_files or anchor.holds_file_names or main.is_whole_path:
            is_plainly_a_path = main.is_whole_path and anchor.sounds_like_files and anchor.holds_file_names
            is_current = not hints.keeps_old_versions(anchor.table.name)
            return share > 0.5 or (share == 0.5 and anchor.holds_file_names) or (is_plainly_a_path and is_current)
        # The anchor only identifies its row, so nothing in the row says that it has a file.
        earlier = [trial for trial in self.main_trials(anchor) if not hints.is_optional(trial.anchor.text)]
        served = {row for trial in earlier if trial.anchor != anchor for row, _ in trial.files}
        if 2 * sum(row in served for row, _ in rule.found) > len(rule.found):
            self._extras |= main.paths  # so that a table which copies these rows does not need them either
            return False
        if anchor.is_about_people or (hints.is_optional(main.literals) and not hints.is_optional(anchor.table.name)):
            return False
        if not (main.is_in_name or anchor.is_about_files) and (not main.tells_rows_apart or _is_one_of_many(main)):
            return False
        return share >= (0.5 if anchor.is_about_files else 0.75 if len(rule.tried) < 10 else 0.9)

    def _require_shared_files(self, anchor: Anchor, place: Place) -> None:
        """A column may name only files that another table has too, and its rows still need them."""
        whole = next((trial for trial in self._trials_of(anchor, place) if trial.is_whole_path), None)
        is_current = not hints.is_about_the_past(anchor.table.name)
        is_its_own = anchor.sounds_like_files and not anchor.is_deep
        is_wanted = is_its_own and is_current and not self.main_trials(anchor)
        if whole and whole.rate >= 0.5 and is_wanted and not anchor.sample.copies_its_parent(anchor.source):
            self._require([whole])


def _innermost(trials: Sequence[Trial]) -> list[Trial]:
    """Those of the folder trials whose folders do not hold other rows' folders, the one with the most folders first."""
    folders = {trial: {(trial.place, folder) for folder in trial.folders.values()} for trial in trials}
    inside: Counter[tuple[Place, str]] = Counter()  # about how many folders of rows each folder holds
    rows = {trial: {(trial.anchor.sample, row): each for (row, _), each in trial.folders.items()} for trial in trials}
    of_the_row = {(row, folder) for named in rows.values() for row, folder in named.items()}
    for trial in trials:
        for row, folder in rows[trial].items():
            others = (above for above in folders_above(folder[:-1]) if (row, above) not in of_the_row)
            inside.update({(trial.place, above): round(trial.scale) for above in others})

    def holds_others(trial: Trial) -> bool:
        return 2 * sum(inside[each] for each in folders[trial]) > len(folders[trial])

    def precedence(trial: Trial) -> tuple[object, ...]:
        is_past = hints.is_about_the_past(trial.anchor.table.name)
        return is_past, -len(folders[trial]) * trial.scale, not trial.tells_rows_apart

    return sorted((trial for trial in trials if not holds_others(trial)), key=precedence)


def _is_one_of_many(trial: Trial) -> bool:
    """Whether its file has a fixed name in a row's folder, among others that are as good, as in a job's output."""
    end = trial.text.find("/", trial.text.rindex(f"{{{trial.anchor.text}"))
    if end < 0 or not trial.anchor.is_distinctive or hints.is_original(trial.literals):
        return False
    folders = replace(trial, text=f"{trial.text[:end]}/**").files.values()
    crowded = sum(sum(not hints.is_optional(path) for path in paths) >= _MANY_FILES for paths in folders)
    return 2 * crowded > len(folders)


def _precedence(chosen: Sequence[Trial]) -> tuple[object, ...]:
    """Of two anchors that lead to the same files, the first to be taken gets the rule."""
    main, anchor = chosen[0], chosen[0].anchor
    is_log, is_history = hints.is_log(anchor.table.name), hints.keeps_old_versions(anchor.table.name)
    doubts = is_log, main.is_derived, not main.is_in_name, anchor.is_label, not main.is_whole_path, is_history
    files = round(sum(trial.score * trial.scale for trial in chosen))
    entry, (path, *_) = next(iter(main.files.items()))
    holds_the_name = any(texts[entry.row] == base_name(path) for texts in anchor.sample.columns.values())
    is_needlessly_open = holds_the_name and "*" in base_name(main.text).removesuffix(".*")
    complexity = is_needlessly_open, main.wildcards, -likeness(main), len(main.template.fields), len(anchor.source)
    # The number of files is an estimate, by which a side table with some of the same values can come out ahead.
    fit = not main.has_recorded_sizes, -files, anchor.sample.copies_its_parent(anchor.source)
    return *doubts, *fit, not main.tells_rows_apart, *complexity, not anchor.sounds_like_files
