"""Finds the templates of a row's further files, such as thumbnails, among the files that are left over."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from stocktake.core.paths import base_name, folder_of
from stocktake.discover import hints
from stocktake.discover.files import alignment
from stocktake.discover.files.alignment import Parts
from stocktake.discover.files.learner import Learner, LearntRule
from stocktake.discover.files.place import Place
from stocktake.discover.files.samples import Anchor, RowEntry
from stocktake.discover.files.shapes import name_shape
from stocktake.discover.files.trials import Trial, best_of, proposals, trials_of, without_value

_MOST_VAGUE_ANCHORS = 30
_MOST_CLAIMS = 30
_NEARLY_ALL = 0.9
_MANY_FOLDERS = 5
_MOST_SUBFOLDERS = 2
_MOST_LEVELS = 3
_CONVENTIONAL = re.compile(r"\d+x\d+|\.\w{3,4}\.(webp|avif|xmp)$")


class Extras:
    def __init__(self, learner: Learner, place: Place) -> None:
        self._learner, self._place = learner, place
        self._settled: set[Trial] = set()

    def settle_all(self, anchors: Sequence[Anchor]) -> None:
        likely = self._likely(anchors) if self._place.unexplained else []
        for _ in range(_MOST_CLAIMS):
            self._learner.progress(0, 0, f"Explaining the rest of {self._place.root}")
            claims = [claim for anchor in likely if (claim := self._best_claim(anchor))]
            if not claims:
                return
            likely = [claim.anchor for claim in claims]
            self._settle(claims)
            self._learner.learn_folders(is_last=False)  # a new rule may show which part of a shared folder is a row's

    def _likely(self, anchors: Sequence[Anchor]) -> list[Anchor]:
        place, unexplained = self._place, sorted(self._place.unexplained)
        near = {anchor: sum(bool(place.unexplained_near(value)) for _, value in anchor.entries) for anchor in anchors}
        folders = " ".join({place.root, *map(folder_of, unexplained[:: len(unexplained) // 500 + 1])})

        def promise(anchor: Anchor) -> tuple[object, ...]:
            is_named, has_a_rule = _is_named(anchor, folders), bool(self._learner.main_trials(anchor))
            rows = near[anchor] * anchor.sample.scale
            return has_a_rule, is_named, anchor.is_about_files, not anchor.is_shared, rows, anchor.is_key

        paths = {trial.anchor for rule in self._learner.rules for trial in rule.main if trial.is_whole_path}
        distinctive = [each for each in anchors if each.is_distinctive and (near[each] or each in paths)]
        vague = [each for each in anchors if not each.is_distinctive and near[each] >= min(2, len(each.entries))]
        return distinctive + sorted(vague, key=promise, reverse=True)[:_MOST_VAGUE_ANCHORS]

    def _best_claim(self, anchor: Anchor) -> Trial | None:
        proposed = proposals(anchor, self._place, self._learner.data_names)
        if anchor.is_shared:
            trials = best_of(list(filter(_is_a_pair, trials_of(anchor, self._place, proposed))))[:1]
        else:
            trials = _extras(anchor, self._place, proposed, self._learner.main_trials(anchor))
        return next((trial for trial in trials if trial not in self._settled and self._is_credible(trial)), None)

    def _is_credible(self, trial: Trial) -> bool:
        if trial.is_too_loose or trial.is_chance_in_a_foreign_folder():
            return False
        if trial.anchor.is_distinctive:
            return True
        is_named, has_a_rule, is_about_files = self._signs(trial)
        is_vouched_for = is_named or ((has_a_rule or is_about_files) and (trial.is_derived or trial.rate >= 0.66))
        if is_vouched_for or not trial.anchor.is_number or trial.has_recorded_sizes:
            return trial.share_of_its_kind() >= 0.5
        if trial.proofs() > 1 and trial.fits_one_for_one:
            return True
        return trial.proofs() > 2 and trial.rate >= 0.75 and trial.share_of_its_kind() >= 0.75

    def _signs(self, trial: Trial) -> tuple[bool, bool, bool]:
        """What speaks for the trial's table, the strongest first."""
        anchor = trial.anchor
        is_named = _is_named(anchor, f"{self._place.root.rpartition('/')[2]} {trial.literals}")
        return is_named, anchor.is_distinctive or bool(self._learner.main_trials(anchor)), anchor.is_about_files

    def _settle(self, claims: Sequence[Trial]) -> None:
        """Takes the files that one claim explains the most of, for the table with the best claim to them."""
        top = max(claims, key=lambda trial: (-trial.order, trial.estimate_new()))
        files, most = top.new_paths(), top.estimate_new()
        alike = [trial for trial in claims if trial.literals == top.literals or not files.isdisjoint(trial.paths)]
        rivals = [trial for trial in alike if trial.estimate_new() >= 0.8 * most]
        # A row's own folder says more than that of the user or the tenant which it lies in.
        narrowest = max(trial.proofs() * trial.scale for trial in rivals)
        rivals = [trial for trial in rivals if trial.proofs() * trial.scale >= 0.7 * narrowest]

        def strength(trial: Trial) -> tuple[object, ...]:
            is_named, *weaker = self._signs(trial)
            fit = round(trial.estimate_new() / most, 1), round(trial.rate, 1)
            # Thumbnails belong to a table with files. Other files belong to the table that they fit one for one.
            is_one_for_one = not trial.is_derived and min(trial.rate, trial.share_of_its_kind()) >= _NEARLY_ALL
            return is_named, is_one_for_one, *weaker, *fit

        def preference(trial: Trial) -> tuple[object, ...]:
            lasts = "|up(" in trial.text, trial.anchor.is_key, bool(self._learner.own_trials(trial.anchor))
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
        taken = [chosen]
        if chosen.anchor.is_key:
            equal = (each for each in rivals if each.order == chosen.order and strength(each) == strength(chosen))
            taken += [each for each in equal if each != chosen and self._learner.own_trials(each.anchor)]
        for trial in taken:
            self._settled.add(trial)
            self._rule_for(trial.anchor).owns.append(trial)
            self._place.unexplained -= self._learner.tables.files_of_all_rows(trial)

    def _rule_for(self, anchor: Anchor) -> LearntRule:
        """A rule can take its values from only one array."""
        rules = self._learner.rules
        own = (rule for rule in rules if rule.place == self._place and rule.anchor.table == anchor.table)
        rule = min(own, key=lambda rule: rule.anchor != anchor, default=None)
        if rule is None or (rule.anchor != anchor and (rule.anchor.has_several_values or anchor.has_several_values)):
            rules.append(rule := LearntRule(anchor, self._place))
        return rule


def _names_the_rows_folder(trial: Trial) -> bool:
    """A small number names no folder by itself, and a folder of avatars or previews is one that a row may lack."""
    anchor = trial.anchor
    if not trial.text.endswith("/**") or anchor.is_about_people or hints.is_optional(trial.literals):
        return False
    is_plain = trial.text == f"{{{anchor.text}}}/**" or len(trial.files) >= _MANY_FOLDERS
    return trial.tells_rows_apart and (hints.names_a_place(anchor.text) or (anchor.is_distinctive and is_plain))


def _is_a_pair(trial: Trial) -> bool:
    """Whether the anchor tells a row together with other values, none of which would do so alone."""
    return len(trial.template.sources) > 1 and trial.has_one_file_a_row and trial.tells_rows_apart


def _is_named(anchor: Anchor, folders: str) -> bool:
    return hints.likeness(anchor.table.name, folders) > 0 or (anchor.is_about_people and hints.is_portrait(folders))


def _extras(anchor: Anchor, place: Place, proposed: Sequence[Parts], main: Sequence[Trial]) -> list[Trial]:
    """Best first: those that go by a file's name, and then those that take a row's whole folder.

    `main` holds the trials of the files that the table's rows must have.
    """
    by_name: dict[Trial, None] = {}
    by_folder = dict.fromkeys(filter(None, (_folder_around(each) for each in main if each.anchor == anchor)))
    for parts in proposed:
        exact = Trial(anchor, place, alignment.narrowest(parts))
        if hints.is_discarded(exact.literals) or not exact.new_paths() or exact.is_the_parents:
            continue
        if not alignment.is_in_name(parts):
            for text in alignment.extras_by_folder(parts):
                by_folder[Trial(anchor, place, text, order=1)] = None
        # Where rows account for most files of this very kind, the others are stray.
        elif exact.is_mostly_new():
            text = alignment.extras_by_name(parts, has_extension=anchor.holds_file_names)
            by_name |= dict.fromkeys(_beside(text, each) for each in main if each.anchor == anchor and each.prefixes)
            wider = alignment.at_any_depth(text) if anchor.is_distinctive else text
            by_name |= dict.fromkeys(Trial(anchor, place, each) for each in (text, wider))
    named = [trial for trial in by_name if _is_proved(trial, has_a_rule=bool(main))]
    folders = [trial for trial in by_folder if trial.place == place and _is_the_rows_folder(trial)]
    return sorted(named, key=_rank) + sorted(folders, key=_rank)


def _folder_around(main: Trial) -> Trial | None:
    """The row's own folder, reached from the path of a file in it. That stays right when the row is renamed."""
    if not main.is_whole_path:
        return None
    found = main
    for levels in range(1, _MOST_LEVELS + 1):
        wider = replace(main, text=f"{{{main.anchor.text}|up({levels})}}/**", order=1)
        if not wider.tells_rows_apart:
            break
        with_more = [entry for entry, paths in wider.files.items() if not found.paths.issuperset(paths)]
        if len(with_more) > 1 or any(_bears_its_rows_name(wider, entry) for entry in with_more):
            found = wider
    return None if found is main else found


def _bears_its_rows_name(trial: Trial, entry: RowEntry) -> bool:
    """Whether the folder is named as a value of its row, which shows with a single row that it is that row's."""
    name = base_name(trial.folders[entry].removesuffix("/"))
    return any(texts[entry.row] == name for texts in trial.anchor.sample.columns.values())


def _beside(text: str, main: Trial) -> Trial:
    """The same name in the folder of the row's own file, which a rule with `strip_prefix` can say more exactly."""
    name = text[text.rfind("/") + 1 :]
    is_possible = name.startswith(f"{{{main.anchor.text}|name")
    return replace(main, text=name.replace("|name", "", 1)) if is_possible else Trial(main.anchor, main.place, text)


def _rank(trial: Trial) -> tuple[int, ...]:
    new = len(trial.new_paths())
    return -new, len(trial.paths) - new, "**/" in trial.text, not trial.text.endswith("**")


def _is_proved(trial: Trial, *, has_a_rule: bool) -> bool:
    if trial.proofs() > 1 or trial.fits_one_for_one:
        return True
    # Calling a site's only thumbnail stray would be worse than keeping a file that merely looks like one.
    extra = [
        without_value(path, entry.value)
        for entry, paths in trial.files.items()
        for path in trial.place.unexplained.intersection(paths)
    ]
    is_conventional = bool(extra) and all(hints.is_derived(path) or _CONVENTIONAL.search(path) for path in extra)
    return is_conventional and has_a_rule and trial.anchor.is_distinctive


def _is_the_rows_folder(trial: Trial) -> bool:
    new = trial.new_paths()
    if trial.proofs() < (1 if "|up(" in trial.text else 2) or _may_be_a_date(trial):
        return False
    others = (trial.paths & trial.place.paths) - new
    if not others:
        return True
    if len(set(map(folder_of, others))) > _MOST_SUBFOLDERS * len(trial.files):  # a tenant's, say
        return False
    # A folder that holds rows' own files may just as well hold stray ones. Extras look alike from row to row.
    known = set(map(name_shape, others))
    shapes = Counter(shape for paths in trial.files.values() for shape in set(map(name_shape, new.intersection(paths))))
    return any(2 * rows > len(trial.files) for shape, rows in shapes.items() if shape not in known)


def _may_be_a_date(trial: Trial) -> bool:
    """The months of `2024/01/` would pass for the folders of any table's first twelve rows."""
    is_below_data = "*" in trial.text.rpartition("{")[0] and not re.search(r"groups|:0[5-9]|:0\d\d", trial.text)
    return trial.anchor.is_number and is_below_data and all(0 < int(value) <= 31 for _, value in trial.files)
