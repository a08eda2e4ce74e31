"""Settles whose the remaining files are: rows' extras, and the main files that only a small number or a word leads to.

Every table has a row 1, so several tables may lay claim to `thumbnails/1.webp`. A wrong choice would make the right
table's next file stray, so a claim by a small number needs something else that speaks for its table.
"""

from collections.abc import Sequence

from stocktake.discover import hints
from stocktake.discover.files import extras, main_file
from stocktake.discover.files.anchors import Anchor
from stocktake.discover.files.learner import Learner, Rule
from stocktake.discover.files.place import Place
from stocktake.discover.files.trials import Trial

_MOST_VAGUE_ANCHORS = 30
_MOST_CLAIMS = 30
_NEARLY_ALL = 0.9
_MANY_FOLDERS = 5


class Claims:
    def __init__(self, learner: Learner, place: Place) -> None:
        self._learner, self._place = learner, place
        self._settled: set[Trial] = set()

    def settle_all(self, anchors: Sequence[Anchor]) -> None:
        likely = self._likely(anchors) if self._place.unexplained else []
        for _ in range(_MOST_CLAIMS):
            self._learner.progress(f"Explaining the rest of {self._place.root}")
            claims = [claim for anchor in likely if (claim := self._best_claim(anchor))]
            if not claims:
                return
            likely = [claim.anchor for claim in claims]
            self._settle(claims)

    def _likely(self, anchors: Sequence[Anchor]) -> list[Anchor]:
        place, unexplained = self._place, sorted(self._place.unexplained)
        near = {anchor: sum(bool(place.unexplained_near(value)) for _, value in anchor.entries) for anchor in anchors}
        folders = " ".join(
            {place.root, *(path.rpartition("/")[0] for path in unexplained[:: len(unexplained) // 500 + 1])}
        )

        def promise(anchor: Anchor) -> tuple[object, ...]:
            is_named = _is_named(anchor, folders)
            has_a_rule = bool(self._learner.main_trials(anchor))
            rows = near[anchor] * anchor.sample.scale
            return has_a_rule, is_named, anchor.is_about_files, not anchor.is_shared, rows, anchor.is_key

        vague = sorted((each for each in near if near[each] > 1 and not each.is_distinctive), key=promise, reverse=True)
        paths = {trial.anchor for rule in self._learner.rules for trial in rule.main if trial.is_whole_path}
        return [each for each in near if each.is_distinctive and (near[each] or each in paths)] + vague[
            :_MOST_VAGUE_ANCHORS
        ]

    def _best_claim(self, anchor: Anchor) -> Trial | None:
        proposed = main_file.proposals(anchor, self._place, self._learner.identities)
        if anchor.is_shared:
            trials = main_file.best(list(filter(_is_a_pair, main_file.trials_of(anchor, self._place, proposed))))[:1]
        else:
            trials = extras.extras(anchor, self._place, proposed, self._learner.main_trials(anchor))
        return next((trial for trial in trials if trial not in self._settled and self._is_credible(trial)), None)

    def _is_credible(self, trial: Trial) -> bool:
        if trial.is_too_loose or extras.is_chance_in_a_foreign_folder(trial):
            return False
        if trial.anchor.is_distinctive:
            return True
        is_named, has_a_rule, is_about_files = self._signs(trial)
        is_vouched_for = is_named or ((has_a_rule or is_about_files) and (trial.is_derived or trial.rate >= 0.66))
        if is_vouched_for or not trial.anchor.is_number or trial.has_recorded_sizes:
            return extras.share_of_its_kind(trial) >= 0.5
        return trial.proofs() > 2 and trial.rate >= 0.75 and extras.share_of_its_kind(trial) >= 0.75

    def _signs(self, trial: Trial) -> tuple[bool, bool, bool]:
        """What speaks for the trial's table, the strongest first."""
        anchor = trial.anchor
        is_named = _is_named(anchor, f"{self._place.root.rpartition('/')[2]} {trial.literals}")
        return is_named, anchor.is_distinctive or bool(self._learner.main_trials(anchor)), anchor.is_about_files

    def _settle(self, claims: Sequence[Trial]) -> None:
        """Takes the files that one claim explains the most of, for the table with the best claim to them."""
        top = max(claims, key=lambda trial: (-trial.order, extras.estimate(trial)))
        files, most = top.new_paths(), extras.estimate(top)
        rivals = [
            trial
            for trial in claims
            if extras.estimate(trial) >= 0.8 * most
            and (trial.literals == top.literals or not files.isdisjoint(trial.paths))
        ]

        # A row's own folder says more than that of the user or the tenant which it lies in.
        narrowest = max(trial.proofs() * trial.scale for trial in rivals)
        rivals = [trial for trial in rivals if trial.proofs() * trial.scale >= 0.7 * narrowest]

        def strength(trial: Trial) -> tuple[object, ...]:
            is_named, *weaker = self._signs(trial)
            fit = round(extras.estimate(trial) / most, 1), round(trial.rate, 1)
            # Thumbnails belong to a table with files. Other files belong to the table that they fit one for one.
            is_one_for_one = not trial.is_derived and min(trial.rate, extras.share_of_its_kind(trial)) >= _NEARLY_ALL
            return is_named, is_one_for_one, *weaker, *fit

        def has_the_rule(trial: Trial) -> bool:
            return any(each.anchor == trial.anchor for each in self._learner.main_trials(trial.anchor))

        def preference(trial: Trial) -> tuple[object, ...]:
            lasts = "|up(" in trial.text, trial.anchor.is_key, has_the_rule(trial)
            return -trial.order, strength(trial), trial.tells_rows_apart, *lasts, -len(trial.text)

        chosen = max(rivals, key=preference)
        is_tied = any(strength(each) == strength(chosen) for each in rivals if each.anchor.table != chosen.anchor.table)
        if is_tied and not chosen.anchor.is_distinctive:
            self._settled.update(rivals)
            return
        if self._learner.require_if_main(chosen):
            return
        if _names_the_rows_folder(chosen) and not self._learner.main_trials(chosen.anchor):
            self._settled.add(chosen)
            self._learner.add_folder(chosen)
            return
        # While the rows' files are named after their ids, nothing tells which of the two their extras go by.
        twins = (each for each in rivals if each != chosen and has_the_rule(each) and each.order == chosen.order)
        for trial in (chosen, *(each for each in twins if chosen.anchor.is_key and strength(each) == strength(chosen))):
            self._settled.add(trial)
            self._rule_for(trial.anchor).owns.append(trial)
            self._place.unexplained -= self._learner.tables.files_of_all_rows(trial)

    def _rule_for(self, anchor: Anchor) -> Rule:
        """A rule can take its values from only one array."""
        rules = self._learner.rules
        own = (rule for rule in rules if rule.place == self._place and rule.anchor.table == anchor.table)
        rule = min(own, key=lambda rule: rule.anchor != anchor, default=None)
        if rule is None or (rule.anchor != anchor and (rule.anchor.has_several_values or anchor.has_several_values)):
            rules.append(rule := Rule(anchor, self._place))
        return rule


def _names_the_rows_folder(trial: Trial) -> bool:
    """A small number names no folder by itself, and a folder of avatars or previews is one that a row may lack."""
    anchor = trial.anchor
    if not trial.text.endswith("/**") or anchor.is_about_people or hints.is_optional(trial.literals):
        return False
    is_plain = trial.text == f"{{{anchor.text}}}/**" or len(trial.files) >= _MANY_FOLDERS
    return trial.tells_rows_apart and (hints.names_a_place(anchor.text) or (anchor.is_distinctive and is_plain))


def _is_a_pair(trial: Trial) -> bool:
    """Whether the anchor tells a row together with other short values, none of which would do so alone."""
    others = [trial.anchor.sample.texts(source) for source in trial.template.sources if source != trial.anchor.source]
    are_short = bool(others) and all(len(text) < 10 for texts in others for text in texts)
    varies = len({entry.value for entry in trial.files}) > 1
    return are_short and varies and trial.has_one_file_a_row and trial.tells_rows_apart


def _is_named(anchor: Anchor, folders: str) -> bool:
    return hints.likeness(anchor.table.name, folders) > 0 or (anchor.is_about_people and hints.is_portrait(folders))
