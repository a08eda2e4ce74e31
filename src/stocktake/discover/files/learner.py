"""Chooses the file rules, one at a time. Each explains some files, and the next is learnt from those that are left."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from stocktake.discover import hints
from stocktake.discover.files import extras, main_file, variants
from stocktake.discover.files.anchors import Anchor
from stocktake.discover.files.exemptions import Exemption, exemptions
from stocktake.discover.files.place import Place
from stocktake.discover.files.samples import Entry
from stocktake.discover.files.trials import Trial
from stocktake.discover.files.whole_tables import WholeTables

_MOST_VAGUE_ANCHORS = 30
_MOST_EXTRAS = 30


@dataclass
class Rule:
    anchor: Anchor
    place: Place
    main: list[Trial] = field(default_factory=list)  # each row needs the file of one of these
    exemptions: list[Exemption] = field(default_factory=list)
    owns: list[Trial] = field(default_factory=list)

    @property
    def found(self) -> set[Entry]:
        return {entry for trial in self.main for entry in trial.files}

    @property
    def tried(self) -> set[Entry]:
        """The entries that need a file."""
        exempt = set().union(*(each.rows for each in self.exemptions))
        return {entry for trial in self.main for entry in trial.rendered if entry.row not in exempt} | self.found


class Learner:
    def __init__(
        self, places: Sequence[Place], tables: WholeTables, identities: Collection[str], progress: Callable[[str], None]
    ) -> None:
        self._places, self._tables, self._identities, self._progress = places, tables, identities, progress
        self.rules: list[Rule] = []
        self.spread: list[Anchor] = []  # their files lie in several roots, and no column tells which
        self._trials: dict[tuple[Anchor, Place], list[Trial]] = {}

    def learn_main_files(self, anchors: Sequence[Anchor]) -> None:
        """From the anchors that no path would hold by chance."""
        self._trials = {}
        waiting = [(anchor, place) for anchor in anchors for place in self._places if self._trials_of(anchor, place)]
        while options := [chosen for each in waiting if (chosen := self._best(*each))]:
            chosen = min(options, key=_precedence)
            anchor, place = chosen[0].anchor, chosen[0].place
            self._progress(f"Trying {anchor.label}")
            if self._tables.add_unusual_rows(anchor):
                self._trials = {key: trials for key, trials in self._trials.items() if key[0].sample != anchor.sample}
                lists = (
                    Anchor(anchor.sample, source) for source in anchor.sample.sources if source[0] == anchor.column
                )
                waiting += [(each, place) for each in lists if each.is_list and (each, place) not in waiting]
            else:
                waiting.remove((anchor, place))
                self._require(chosen)
        for anchor, place in waiting:
            self._require_shared_files(anchor, place)

    def _trials_of(self, anchor: Anchor, place: Place) -> list[Trial]:
        if (anchor, place) not in self._trials:
            whole = None if anchor.is_number else main_file.whole_path_trial(anchor, place)
            trials = [whole] if whole else []
            if anchor.is_distinctive and not (whole and whole.rate == 1):
                proposed = main_file.proposals(anchor, place, self._identities)
                trials += main_file.trials_of(anchor, place, list(filter(variants.has_a_definite_name, proposed)))
            self._trials[anchor, place] = trials
        return self._trials[anchor, place]

    def _best(self, anchor: Anchor, place: Place) -> list[Trial]:
        """A column leads to one file for each row. What else is named after it is an extra."""
        trials = self._trials_of(anchor, place)
        for rule in self.rules:
            if rule.main and rule.anchor.sample == anchor.sample and self._is_taken(rule, anchor):
                rows = {row for row, _ in rule.found}
                trials = [
                    each for each in trials if rule.place != place and rows.isdisjoint(row for row, _ in each.files)
                ]
        return main_file.best(trials)

    @staticmethod
    def _is_taken(rule: Rule, anchor: Anchor) -> bool:
        is_the_same_list = anchor.column == rule.anchor.column and (anchor.is_list or rule.anchor.is_list)
        return is_the_same_list or any(anchor.source in trial.template.sources for trial in rule.main)

    def _require(self, chosen: list[Trial]) -> bool:
        anchor, place = chosen[0].anchor, chosen[0].place
        rule = Rule(anchor, place, chosen)
        others = (main_file.best(self._trials_of(anchor, other)) for other in self._places if other != place)
        elsewhere = {entry for trials in others for trial in trials for entry in trial.files}
        elsewhere.update(*(each.found for each in self.rules if each.anchor == anchor))
        rule.exemptions = exemptions(chosen, elsewhere)
        if not elsewhere.isdisjoint(rule.tried - rule.found):
            self.spread += [anchor] * (anchor not in self.spread)
        if anchor in self.spread or not self._must_exist(rule):
            return False
        self.rules.append(rule)
        for trial in chosen:
            place.unexplained -= self._tables.files_of_all_rows(trial)
        return True

    def _must_exist(self, rule: Rule) -> bool:
        """Whether a row without its file is a fault. If in doubt it is not, and the files are the row's extras."""
        anchor, main = rule.anchor, rule.main[0]
        share = len(rule.found) / len(rule.tried)
        if main_file.is_derived(main) or (not main.is_whole_path and extras.is_chance_in_a_foreign_folder(main)):
            return False
        if anchor.sounds_like_files or anchor.holds_file_names or (main.is_whole_path and not anchor.is_number):
            return share >= 0.5 or (anchor.sounds_like_files and not hints.keeps_old_versions(anchor.table.name))
        # The anchor only identifies its row, so nothing in the row says that it has a file.
        has_its_file = any(
            each.main and each.anchor.table == anchor.table and not hints.is_optional(each.anchor.text)
            for each in self.rules
            if each.anchor != anchor
        )
        is_optional = hints.is_optional(main.literals) and not hints.is_optional(anchor.table.name)
        if has_its_file or is_optional or hints.is_about_people(anchor.table.name.rpartition("_")[2]):
            return False
        return share >= (0.5 if anchor.is_about_files else 0.75 if len(rule.tried) < 10 else 0.9)

    def _require_shared_files(self, anchor: Anchor, place: Place) -> None:
        """A column may name only files that another table has too, and its rows still need them."""
        whole = next((trial for trial in self._trials_of(anchor, place) if trial.is_whole_path), None)
        is_new_here = all(rule.anchor.table != anchor.table for rule in self.rules)
        is_current = not (hints.keeps_old_versions(anchor.table.name) or hints.is_log(anchor.table.name))
        if whole and whole.rate >= 0.5 and anchor.sounds_like_files and is_new_here and is_current:
            self._require([whole])

    def learn_the_rest(self, anchors: Sequence[Anchor]) -> None:
        """Extras, and the main files that only a small number or a word leads to."""
        for place in self._places:
            refused: set[tuple[Anchor, str]] = set()
            likely = self._likely(anchors, place)
            for _ in range(_MOST_EXTRAS):
                self._progress(f"Explaining the rest of {place.root}")
                options = [trial for anchor in likely if (trial := self._best_extra(anchor, place, refused))]
                if not options:
                    break
                likely = [trial.anchor for trial in options]
                self._settle(options, refused)

    def _likely(self, anchors: Sequence[Anchor], place: Place) -> list[Anchor]:
        def rows_near(anchor: Anchor) -> float:
            near = sum(not place.unexplained.isdisjoint(place.near(value)) for _, value in anchor.entries)
            return near * anchor.sample.scale

        near = {anchor: rows_near(anchor) for anchor in anchors if place.unexplained}
        folders = " ".join(
            {path.rpartition("/")[0] for path in sorted(place.unexplained)[:: len(place.unexplained) // 500 + 1]}
        )

        def promise(anchor: Anchor) -> tuple[object, ...]:
            is_named = hints.likeness(anchor.table.name, f"{place.root} {folders}") > 0
            return self._has_a_rule(anchor), is_named, anchor.is_about_files, near[anchor], anchor.is_key

        vague = sorted((each for each in near if near[each] > 1 and not each.is_distinctive), key=promise, reverse=True)
        return [each for each in near if near[each] and each.is_distinctive] + vague[:_MOST_VAGUE_ANCHORS]

    def _has_a_rule(self, anchor: Anchor) -> bool:
        return any(rule.main and rule.anchor.table == anchor.table for rule in self.rules)

    def _best_extra(self, anchor: Anchor, place: Place, refused: set[tuple[Anchor, str]]) -> Trial | None:
        proposed = main_file.proposals(anchor, place, self._identities)
        trials = extras.extras(anchor, place, proposed, has_a_rule=self._has_a_rule(anchor))
        return next(
            (trial for trial in trials if (anchor, trial.text) not in refused and self._is_credible(trial)), None
        )

    def _is_credible(self, trial: Trial) -> bool:
        anchor = trial.anchor
        if extras.is_chance_in_a_foreign_folder(trial):
            return False
        if anchor.is_distinctive:
            return True
        # Every table has a row 1 and a row 2, so small numbers need something else that speaks for this table.
        if not anchor.is_number or any(self._signs(trial)):
            return extras.share_of_its_kind(trial) >= 0.5
        return trial.proofs() > 2 and trial.rate >= 0.75 and extras.share_of_its_kind(trial) >= 0.75

    def _signs(self, trial: Trial) -> tuple[bool, ...]:
        anchor = trial.anchor
        are_portraits = hints.is_about_people(anchor.table.name) and hints.is_portrait(trial.literals)
        is_named = are_portraits or hints.likeness(anchor.table.name, f"{trial.place.root} {trial.literals}") > 0
        return is_named, anchor.is_distinctive or self._has_a_rule(anchor), anchor.is_about_files

    def _settle(self, options: Sequence[Trial], refused: set[tuple[Anchor, str]]) -> None:
        """Takes the option that explains the most, from the table with the best claim to those files."""
        top = max(options, key=lambda trial: (not trial.text.endswith("**"), extras.estimate(trial)))
        rivals = [
            trial
            for trial in options
            if extras.estimate(trial) >= 0.8 * extras.estimate(top)
            and (trial.literals == top.literals or not trial.paths.isdisjoint(top.new_paths()))
        ]

        def claim(trial: Trial) -> tuple[object, ...]:
            return *self._signs(trial), round(extras.estimate(trial) / extras.estimate(top), 1), round(trial.rate, 1)

        chosen = max(rivals, key=lambda trial: (claim(trial), trial.anchor.is_key, -len(trial.text)))
        anchor, place = chosen.anchor, chosen.place
        tied = [trial for trial in rivals if claim(trial) == claim(chosen) and trial.anchor.table != anchor.table]
        refused.update(
            (trial.anchor, trial.text) for trial in (rivals if tied and not anchor.is_distinctive else [chosen])
        )
        if (tied and not anchor.is_distinctive) or self._require_if_main(chosen):
            return
        own = (rule for rule in self.rules if rule.place == place and rule.anchor.table == anchor.table)
        rule = min(own, key=lambda rule: rule.anchor != anchor, default=None)
        if rule is None or (rule.anchor != anchor and (rule.anchor.has_several_values or anchor.has_several_values)):
            self.rules.append(rule := Rule(anchor, place))
        rule.owns.append(chosen)
        place.unexplained -= self._tables.files_of_all_rows(chosen)

    def _require_if_main(self, extra: Trial) -> bool:
        anchor, place = extra.anchor, extra.place
        self._tables.add_unusual_rows(anchor)
        proposed = main_file.proposals(anchor, place, self._identities)
        self._trials[anchor, place] = [
            trial for trial in main_file.trials_of(anchor, place, proposed) if not trial.paths.isdisjoint(extra.paths)
        ]
        chosen = self._best(anchor, place)
        has_one_file_a_row = bool(chosen) and chosen[0].score > 0.8 * len(
            set(map(chosen[0].rendered.get, chosen[0].files))
        )
        return has_one_file_a_row and self._require(chosen)


def _precedence(chosen: Sequence[Trial]) -> tuple[object, ...]:
    """Of two anchors that lead to the same files, the first to be taken gets the rule."""
    main, anchor = chosen[0], chosen[0].anchor
    doubts = hints.is_log(anchor.table.name), anchor.is_label, main_file.is_derived(main)
    files = round(sum(trial.estimate for trial in chosen))
    simplicity = main.wildcards, len(main.template.fields), len(anchor.source)
    is_history = hints.keeps_old_versions(anchor.table.name)
    return (
        *doubts,
        not main.is_whole_path,
        is_history,
        -files,
        -main_file.likeness(main),
        *simplicity,
        not anchor.sounds_like_files,
    )
