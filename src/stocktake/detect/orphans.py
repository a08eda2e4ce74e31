"""Orphaned rows: those whose relation dangles and, on a site with `[births]`, those without a birth record."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from stocktake.core.errors import Unreadable
from stocktake.core.model import EVERYTHING
from stocktake.core.packing import Packed
from stocktake.core.text import plural
from stocktake.core.units import Units
from stocktake.detect.outcome import Check, Looks, Outcome, Scope, Seen, counted
from stocktake.detect.probes import Faults, OrphanCount, Probe, Suspect, units_of
from stocktake.detect.relations import Relation, judged_rows
from stocktake.site.registries import Registry
from stocktake.site.survey import Site

_PREDICATES = {
    "missing_relation": ("lacks the row that it should refer to", "lack the rows that they should refer to"),
    "phantom_approval": ("says applied, but its target is absent", "say applied, but their targets are absent"),
}
_KINDS_SHOWN = 5


def validate(site: Site, registry: Registry) -> None:
    """Raises for a wrong option."""
    Relation.all_of(site, registry)


def checks(site: Site, registries: Iterable[Registry]) -> list[Check]:
    births = None
    if site.config.births:
        from stocktake.catalog.checks import birth_check
        from stocktake.catalog.checks.births import Births

        births = Births.of(site)
    planned, with_births = [], {}
    for registry in registries:
        has_births = births is not None and births.apply_to(registry)
        # Without births, the check of its relations gives a registry its figure, even if it has none.
        has_relations = bool(registry.settings.relations) or not has_births
        orphans = OrphanCount(judged_rows(site, registry), has_births + has_relations)
        if has_births:
            with_births[registry.code] = orphans
        if has_relations:
            check = _RelationCheck(site, registry, orphans)
            planned.append(Check(f"{registry.code}: relations", (check.scope,), check.run, check.weight))
    if births:
        planned += birth_check.checks(site, births, with_births)
    return planned


@dataclass
class _Question:
    """One probe, and the rows that it found at every look so far."""

    condition: str
    target: str
    probe: Probe
    suspects: Packed[Suspect]
    first_seen: Seen


class _RelationCheck:
    def __init__(self, site: Site, registry: Registry, orphans: OrphanCount) -> None:
        self._site, self._orphans, self._outcome = site, orphans, Outcome()
        self.scope = Scope(registry.code)
        self._tally = self._outcome.tallies[registry.code]
        self._rows, self._relations = judged_rows(site, registry), Relation.all_of(site, registry)
        self._questions: list[_Question] = []
        self._is_complete: dict[str, bool] = {}  # for each condition: whether all of its probes could run
        self.weight = 10 * registry.rows.table.estimated_rows * len(self._relations)

    def run(self) -> Looks:
        for relation in self._relations:
            self._look_at(relation)
        if moments := [question.first_seen for question in self._questions if len(question.suspects)]:
            yield max(moments)
        units = self._look_again()
        # Only now are the units' names known, and so whether one is new and must get time to settle.
        suspects = {f"{condition}:{self.scope.code}": each.names for condition, each in units.items() if each}
        if any(self._site.memory.has_new_units(key, names) for key, names in suspects.items()):
            yield suspects
            units = self._look_again()
        for condition, each in units.items():
            self._record(condition, each)
        if self._is_complete.get("missing_relation", True):
            count = units.get("missing_relation", Units()).count
            self._tally.orphan_rows = self._orphans.add(self._faults("missing_relation"), count)
        return self._outcome

    def _look_at(self, relation: Relation) -> None:
        condition, failures = relation.settings.report_as, []
        self._is_complete.setdefault(condition, True)
        try:
            probes = relation.probes()
        except Unreadable as error:
            probes = [error]
        for probe in probes:
            if isinstance(probe, Unreadable):
                failures.append(probe)
                continue
            try:
                suspects, seen = probe.first_look(self._site.reader)
                self._questions.append(_Question(condition, relation.label, probe, suspects, seen))
            except Unreadable as error:
                failures.append(error)
        for failure in failures:
            self._give_up(failure, condition)
        if not failures:
            self._tally.checked["relation"] += 1
        if relation.unmapped_kinds:
            self._tally.left_out.append(_describe_unmapped(relation))

    def _look_again(self) -> dict[str, Units]:
        """For each condition, the rows that its probes still find."""
        for question in list(self._questions):
            try:
                question.suspects = question.probe.look_again(self._site.reader, question.suspects)
            except Unreadable as error:
                self._questions.remove(question)
                self._give_up(error, question.condition)
        return {condition: units_of(self._rows, self._faults(condition)) for condition in self._is_complete}

    def _faults(self, condition: str) -> list[Faults]:
        return [Faults(each.suspects, each.probe.describe) for each in self._questions if each.condition == condition]

    def _record(self, condition: str, units: Units) -> None:
        targets = Counter[str]()
        for question in self._questions:
            if question.condition == condition and len(question.suspects):
                targets[question.target] += len(question.suspects)
        one, many = (f"of {self.scope.code} {predicate}" for predicate in _PREDICATES[condition])
        mendable = {relation.label for relation in self._relations if relation.settings.register_sql}
        next_action, repair = None, None
        if condition == "missing_relation" and not mendable.isdisjoint(targets):
            next_action, repair = "Create the missing targets with the relation's `register` statement.", "register"
        self._outcome.record(
            condition,
            self.scope,
            units,
            f"{counted(units, 'row', one, many)} ({'; '.join(targets)}).",
            covered=EVERYTHING if self._is_complete[condition] else None,
            next_action=next_action,
            repair=repair,
            checked_against=dict(targets),
            examples=dict(units.first(5)),
        )

    def _give_up(self, error: Unreadable, condition: str) -> None:
        self._outcome.fail(self.scope, error)
        self._is_complete[condition] = False


def _describe_unmapped(relation: Relation) -> str:
    kinds = sorted(relation.unmapped_kinds)
    listed = ", ".join(kind[:60] for kind in kinds[:_KINDS_SHOWN])
    if len(kinds) > _KINDS_SHOWN:
        listed += f" or {len(kinds) - _KINDS_SHOWN} more"
    values = "that value" if len(kinds) == 1 else plural(len(kinds), "value")
    return (
        f"{relation.column.name} is not checked where {relation.settings.table_from} is {listed}, "
        f"as no table is known for {values}."
    )
