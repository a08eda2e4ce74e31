"""Looks at a mirror twice, and reports what was wrong in the same way both times."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from stocktake.detect.heap import release_freed_memory
from stocktake.detect.mirrors.agreement import plain_agreement
from stocktake.detect.mirrors.indexed import Indexed
from stocktake.detect.mirrors.look import KEYLESS, Look, fields_of
from stocktake.detect.mirrors.suspicions import Suspicions
from stocktake.detect.outcome import Looks, Outcome, Scope, counted
from stocktake.errors import ConfigError, Unreadable
from stocktake.site import Site
from stocktake.text import plural
from stocktake.units import Units

_STALENESS = {"version": "another version", "chunks": "the wrong number of chunks"}


class Comparison:
    """`members` are the registries to report on. Others that share the mirror are read to tell its ghosts."""

    def __init__(self, site: Site, members: Sequence[Indexed], selected: Collection[str]) -> None:
        self._site, self._members, self._selected, self._outcome = site, members, selected, Outcome()
        self._mirror = members[0].mirror
        self._unreadable: dict[str, Exception] = {}

    def run(self) -> Looks:
        sharers = self._fit(self._members[0].sharers(self._site))
        if len(sharers) == 1 and not self._unreadable and (counts := plain_agreement(sharers[0])):
            self._note(sharers[0], *counts)
            return self._outcome.clear(Scope(sharers[0].code), "ghost", "unindexed", "stale_index")
        first, second = Suspicions(self._look(sharers, None)), Look(sharers)
        if first:
            release_freed_memory()
            yield None
            second = self._look(sharers, first.forms)
        for member in self._members:
            if member.code in self._unreadable:
                self._outcome.fail(Scope(member.code), self._unreadable[member.code])
                continue
            self._note(member, first.points, first.pending[member.code])
            self._record_rows(member, first, second)
            del second.faults[member.code]
            if self._unreadable:
                self._withhold_ghosts(member)
            else:
                self._record_ghosts(member, first, second)
        return self._outcome

    def _fit(self, sharers: list[Indexed]) -> list[Indexed]:
        """Leave out a neighbour whose table is gone, or whose options do not fit it."""
        for sharer in sharers:
            try:
                sharer.validate()
            except (ConfigError, Unreadable) as error:
                self._unreadable[sharer.code] = error
        return [sharer for sharer in sharers if sharer.code not in self._unreadable]

    def _look(self, sharers: list[Indexed], forms: set[str] | None) -> Look:
        look = Look(sharers, forms).take(self._mirror.points(fields_of(sharers)))
        self._unreadable |= look.unreadable
        release_freed_memory()
        return look

    def _note(self, member: Indexed, points: int, pending: int) -> None:
        self._outcome.tallies[member.code].details |= {"mirror_points": points, "pending_rows": pending}

    def _record_rows(self, member: Indexed, first: Suspicions, second: Look) -> None:
        scope, where = Scope(member.code), self._mirror.label
        unindexed = Units.of(unit for unit, fault, _ in first.faults(second, member.code) if fault == "unindexed")
        lacking = counted(unindexed, "row", f"of {member.code} has", f"of {member.code} have")
        self._outcome.record("unindexed", scope, unindexed, f"{lacking} no point in {where}.")
        reasons: Counter[str] = Counter()

        def stale_units() -> Iterator[str]:
            for unit, fault, _ in first.faults(second, member.code):
                if fault != "unindexed":
                    reasons[fault] += 1
                    yield unit

        stale = Units.of(stale_units())
        differ = counted(stale, "row", f"of {member.code} has", f"of {member.code} have")
        what = " or ".join(text for fault, text in _STALENESS.items() if reasons[fault])
        self._outcome.record("stale_index", scope, stale, f"{differ} {what} in {where}.", reasons=dict(reasons))

    def _withhold_ghosts(self, member: Indexed) -> None:
        self._outcome.tallies[member.code].partly_checked = True
        for code, error in self._unreadable.items():
            if code not in self._selected:  # a selected one has a finding of its own
                self._outcome.fail(Scope(member.code), f"{code}, which shares the mirror, cannot be read: {error}")

    def _record_ghosts(self, member: Indexed, first: Suspicions, second: Look) -> None:
        points: Counter[str] = Counter()

        def ghost_units() -> Iterator[str]:
            for ghost in first.ghosts(second, member.code):
                points["all"] += 1
                points["keyless"] += not ghost.keys
                yield from ghost.keys or [KEYLESS + ghost.point_id]

        units, option = Units.of(ghost_units()), f"{member.registry.option}.mirror.key"
        belong = "belongs" if points["all"] == 1 else "belong"
        summary = (
            f"{plural(points['all'], 'point')} in {self._mirror.label} {belong} to no row of {member.code} "
            "that should be indexed."
        )
        none_has_a_key = points["keyless"] == second.points
        self._outcome.record(
            "ghost",
            Scope(member.code),
            units,
            summary,
            next_action=f"No point has a value at '{member.settings.key}'. Check {option}." if none_has_a_key else None,
            points=points["all"],
            points_without_a_key=points["keyless"],
        )
