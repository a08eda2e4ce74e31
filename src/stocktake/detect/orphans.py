"""Runs a registry's birth and relation probes, and counts each orphaned row once."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from stocktake.detect.birthplaces import Birthplaces
from stocktake.detect.births import Births
from stocktake.detect.outcome import Check, Looks, Outcome, Scope, Seen, counted
from stocktake.detect.probes import Probe
from stocktake.detect.relations import Relation, judged_rows
from stocktake.detect.row_faults import Faults, Suspect, units_of
from stocktake.errors import Unreadable
from stocktake.model import EVERYTHING
from stocktake.packing import Packed
from stocktake.site import Site
from stocktake.sources.registries import Registry
from stocktake.text import plural
from stocktake.units import Units

_PREDICATES = {
    "missing_birth": ("has no birth record", "have no birth record"),
    "mis_stabled": ("has a birth record that names another table", "have birth records that name another table"),
    "missing_relation": ("lacks the row that it should refer to", "lack the rows that they should refer to"),
    "phantom_approval": ("says applied, but its target is absent", "say applied, but their targets are absent"),
}
_ORPHANING = ("missing_birth", "missing_relation")


def validate(site: Site, registry: Registry) -> None:
    """Raises for a wrong option."""
    Relation.all_of(site, registry)
    Births.of(site)


def checks(site: Site, registries: Iterable[Registry]) -> list[Check]:
    births = Births.of(site)
    places = births.places(site.reader) if births else None
    searches = [_OrphanSearch(site, registry, births, places) for registry in registries]
    return [
        Check(f"{each.scope.code}: births and relations", (each.scope,), each.run, each.weight) for each in searches
    ]


@dataclass
class _Question:
    """One probe, and the rows that it found at every look so far."""

    conditions: tuple[str, ...]
    target: str
    probe: Probe
    suspects: Packed[Suspect]
    first_seen: Seen
    is_about_births: bool = False


class _Answer(NamedTuple):
    target: str
    faults: Faults


class _OrphanSearch:
    def __init__(self, site: Site, registry: Registry, births: Births | None, places: Birthplaces | None) -> None:
        self._site, self._registry, self._outcome = site, registry, Outcome()
        self.scope = Scope(registry.code)
        self._tally = self._outcome.tallies[registry.code]
        self._rows, self._relations = judged_rows(site, registry), Relation.all_of(site, registry)
        self._births = births if births and births.apply_to(registry) else None
        self._places = places
        self._questions: list[_Question] = []
        self._is_complete: dict[str, bool] = {}  # for each condition: whether all of its probes could run
        self.weight = 10 * registry.rows.table.estimated_rows * (len(self._relations) + bool(self._births))

    def run(self) -> Looks:
        if self._births:
            self._look_at_births(self._births)
        for relation in self._relations:
            self._look_at(relation)
        if moments := [question.first_seen for question in self._questions if len(question.suspects)]:
            yield max(moments)
        answers = self._look_again()
        units = self._units(answers)
        # Only now is it known which issue a row belongs in, and so whether it is new there and must get time to settle.
        suspects = {f"{condition}:{self.scope.code}": each.names for condition, each in units.items() if each}
        if any(self._site.memory.has_new_units(key, names) for key, names in suspects.items()):
            yield suspects
            answers = self._look_again()
            units = self._units(answers)
        for condition in self._is_complete:
            self._record(condition, units[condition], answers[condition])
        if all(self._is_complete.get(condition, True) for condition in _ORPHANING):
            counts = [units[condition].count for condition in _ORPHANING if units.get(condition)]
            both = (answer.faults for condition in _ORPHANING for answer in answers[condition])
            self._tally.orphan_rows = units_of(self._rows, both).count if len(counts) > 1 else sum(counts)
        return self._outcome

    def _look_at_births(self, births: Births) -> None:
        conditions = ("missing_birth", "mis_stabled") if births.collection else ("missing_birth",)
        self._is_complete |= dict.fromkeys(conditions, True)
        try:
            probe = replace(births.not_born_here(self._registry), rows=self._rows)
            suspects, seen = probe.first_look(self._site.reader)
        except Unreadable as error:
            self._give_up(error, *conditions)
            return
        self._questions.append(
            _Question(conditions, births.table.qualified, probe, suspects, seen, is_about_births=True)
        )
        self._tally.checked["birth check"] += 1
        if self._places:
            self._places.expect(births.code_of(self._registry), suspects.column("value"))

    def _look_at(self, relation: Relation) -> None:
        condition, failures = relation.settings.report_as, []
        self._is_complete.setdefault(condition, True)
        try:
            probes = relation.probes()
        except Unreadable as error:
            probes = [error]
        for probe in probes:
            try:
                if isinstance(probe, Unreadable):
                    raise probe
                self._questions.append(
                    _Question((condition,), relation.label, probe, *probe.first_look(self._site.reader))
                )
            except Unreadable as error:
                failures.append(error)
        for failure in failures:
            self._give_up(failure, condition)
        if not failures:
            self._tally.checked["relation"] += 1
        if kinds := sorted(relation.unmapped_kinds):
            listed = ", ".join(kind[:60] for kind in kinds[:5]) + (f" or {len(kinds) - 5} more" if kinds[5:] else "")
            self._tally.left_out.append(
                f"{relation.column.name} is not checked where {relation.settings.table_from} is {listed}, "
                f"as no table is known for {'that value' if len(kinds) == 1 else plural(len(kinds), 'value')}."
            )

    def _look_again(self) -> defaultdict[str, list[_Answer]]:
        """For each condition, what each of its probes still finds."""
        answers = defaultdict(list)
        for question in list(self._questions):
            try:
                question.suspects = question.probe.look_again(self._site.reader, question.suspects)
                for condition, faults in self._faults(question).items():
                    answers[condition].append(_Answer(question.target, faults))
            except Unreadable as error:
                self._questions.remove(question)
                self._give_up(error, *question.conditions)
        return answers

    def _faults(self, question: _Question) -> dict[str, Faults]:
        if question.is_about_births and self._births:
            return self._births.classify(self._registry, question.suspects, self._places)
        return {question.conditions[0]: Faults(question.suspects, question.probe.describe)}

    def _units(self, answers: defaultdict[str, list[_Answer]]) -> dict[str, Units]:
        return {each: units_of(self._rows, (answer.faults for answer in answers[each])) for each in self._is_complete}

    def _record(self, condition: str, units: Units, answers: list[_Answer]) -> None:
        targets = Counter[str]()
        for target, faults in answers:
            targets[target] += len(faults.suspects)
        one, many = (f"of {self.scope.code} {predicate}" for predicate in _PREDICATES[condition])
        mendable = {relation.label for relation in self._relations if relation.settings.register_sql}
        can_register = condition == "missing_relation" and not mendable.isdisjoint(+targets)
        self._outcome.record(
            condition,
            self.scope,
            units,
            f"{counted(units, 'row', one, many)} ({'; '.join(+targets)}).",
            covered=EVERYTHING if self._is_complete[condition] else None,
            next_action="Create the missing targets with the relation's `register` statement."
            if can_register
            else None,
            repair="register" if can_register else None,
            checked_against=dict(+targets),
            examples=dict(units.first(5)),
        )

    def _give_up(self, error: Unreadable, *conditions: str) -> None:
        self._outcome.fail(self.scope, error)
        self._is_complete |= dict.fromkeys(conditions, False)
