"""Runs a registry's birth and relation probes, and counts each orphaned row once."""

from collections import Counter
from dataclasses import dataclass, field

from stocktake.detect.births import Births
from stocktake.detect.outcome import Check, Looks, Outcome, Scope, counted
from stocktake.detect.probes import Probe, union
from stocktake.detect.relations import Relation
from stocktake.errors import Unreadable
from stocktake.model import EVERYTHING
from stocktake.site import Site
from stocktake.sources.registries import Registry
from stocktake.units import Units

_PREDICATES = {
    "missing_birth": ("has no birth record", "have no birth record"),
    "mis_stabled": ("has a birth record that names another table", "have birth records that name another table"),
    "missing_relation": ("lacks the row that it should refer to", "lack the rows that they should refer to"),
    "phantom_approval": ("says applied, but its target is absent", "say applied, but their targets are absent"),
}
_ORPHANING = ("missing_birth", "missing_relation")


@dataclass
class _Inquiry:
    """One condition of one registry: the suspects of each probe, and whether every probe could run."""

    suspects: list[tuple[str, Probe, Units]] = field(default_factory=list)
    complete: bool = True


def checks(site: Site, registry: Registry) -> list[Check]:
    search = _OrphanSearch(site, registry)
    return [Check(f"{registry.code}: births and relations", (search.scope,), search.run, search.weight)]


class _OrphanSearch:
    def __init__(self, site: Site, registry: Registry) -> None:
        self._reader, self._registry, self._outcome = site.reader, registry, Outcome()
        self.scope = Scope(registry.code)
        self._relations = Relation.all_of(site, registry)
        births = Births.of(site)
        self._births = births if births and births.apply_to(registry) else None
        self._inquiries: dict[str, _Inquiry] = {}
        self.weight = 10 * registry.rows.table.estimated_rows * (len(self._relations) + bool(self._births))

    def run(self) -> Looks:
        if self._births:
            self._look_at_births(self._births)
        for relation in self._relations:
            self._look_at(relation)
        if any(units for inquiry in self._inquiries.values() for *_, units in inquiry.suspects):
            yield None
        confirmed = {condition: self._confirm(condition, inquiry) for condition, inquiry in self._inquiries.items()}
        orphaning = [condition for condition in _ORPHANING if condition in confirmed]
        if all(self._inquiries[condition].complete for condition in orphaning):
            results = [result for condition in orphaning for result in confirmed[condition]]
            self._outcome.tallies[self.scope.code].orphan_rows = union(self._reader, results).count
        return self._outcome

    def _look_at_births(self, births: Births) -> None:
        verdicts = {"missing_birth": births.unborn} | ({"mis_stabled": births.mis_stabled} if births.collection else {})
        self._inquiries |= {condition: _Inquiry() for condition in verdicts}
        try:
            suspects = births.not_born_here(self._registry).suspects(self._reader)
        except Unreadable as error:
            self._give_up(error, *verdicts)
            return
        for condition, probe in verdicts.items():
            self._inquiries[condition].suspects.append((births.table.qualified, probe(self._registry), suspects))

    def _look_at(self, relation: Relation) -> None:
        condition = relation.settings.report_as
        inquiry = self._inquiries.setdefault(condition, _Inquiry())
        try:
            probes = relation.probes()
        except Unreadable as error:
            probes = [error]
        for probe in probes:
            try:
                if isinstance(probe, Unreadable):
                    raise probe
                inquiry.suspects.append((relation.label, probe, probe.suspects(self._reader)))
            except Unreadable as error:
                self._give_up(error, condition)

    def _confirm(self, condition: str, inquiry: _Inquiry) -> list[tuple[Probe, Units]]:
        results, by_target = [], Counter[str]()
        for label, probe, suspects in inquiry.suspects:
            try:
                results.append((probe, probe.confirm(self._reader, suspects)))
                by_target[label] += results[-1][1].count
            except Unreadable as error:
                self._give_up(error, condition)
        units, targets = union(self._reader, results), dict(+by_target)
        one, many = (f"of {self.scope.code} {predicate}" for predicate in _PREDICATES[condition])
        summary = f"{counted(units, 'row', one, many)} ({'; '.join(targets)})."
        self._outcome.record(
            condition,
            self.scope,
            units,
            summary,
            covered=EVERYTHING if inquiry.complete else None,
            checked_against=targets,
        )
        return results

    def _give_up(self, error: Unreadable, *conditions: str) -> None:
        self._outcome.fail(self.scope, error)
        for condition in conditions:
            self._inquiries[condition].complete = False
