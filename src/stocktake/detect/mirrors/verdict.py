"""Keeps what a first look found wrong, and words what the second look confirms of it."""

import itertools
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from stocktake.core.fingerprints import Fingerprints
from stocktake.core.groups import Group, Member, groups_of
from stocktake.core.model import Coverage
from stocktake.core.packing import Buckets, Packed, Text, join
from stocktake.core.text import plural, rough_size
from stocktake.core.units import Units
from stocktake.db.tables import with_title
from stocktake.detect.mirrors import texts
from stocktake.detect.mirrors.abandoned import KeyHistory, abandoned_keys
from stocktake.detect.mirrors.in_database import MOST_SUSPECTS
from stocktake.detect.mirrors.look import Focus, Look, ghosts_among
from stocktake.detect.mirrors.mirror import Mirror
from stocktake.detect.mirrors.records import KEYLESS, UNINDEXED, Ghost, MirrorCounts, RowFault
from stocktake.detect.mirrors.texts import TextShare
from stocktake.detect.outcome import Outcome, counted
from stocktake.integrations.kinds import INDEXES
from stocktake.site.survey import Site

_STALENESS = {"version": "another version", "chunks": "the wrong number of chunks", "text": "other text"}
_LONGEST_KEY = 60


class Suspicions:
    def __init__(self, first: Look, members: Sequence[Mirror]) -> None:
        self.pending = first.pending
        codes = {member.code for member in members}
        # One array for each step of a join, so that only one of them at a time has to become a set.
        self._ghosts = []
        for (some,) in join(first.claims.unwanted, keep=True):
            self._ghosts.append(array("q", (ghost.signature for ghost in ghosts_among(some) if ghost.scope in codes)))
        self._faults = {}
        for member in members:
            steps = join(first.faults[member], keep=True)
            self._faults[member] = [array("q", (fault.signature for fault in some)) for (some,) in steps]
        self._count = sum(len(hashes) for buckets in (self._ghosts, *self._faults.values()) for hashes in buckets)
        self.focus = _keys(first) if 0 < self._count <= MOST_SUSPECTS else None

    def __bool__(self) -> bool:
        return self._count > 0

    def faults(self, second: Look, mirror: Mirror) -> Iterator[tuple[RowFault, bool]]:
        """The faults of the second look, each with whether the first found it too."""
        for (some,), known in zip(join(second.faults[mirror], keep=True), map(set, self._faults[mirror]), strict=True):
            for fault in some:
                yield fault, fault.signature in known

    def ghosts(self, second: Look, mirror: Mirror, *, last_time: bool = False) -> Iterator[tuple[Ghost, bool]]:
        """The same for its ghosts. The last time frees them on the way."""
        steps = join(second.claims.unwanted, keep=not last_time)
        for (some,), known in zip(steps, map(set, self._ghosts), strict=True):
            for ghost in ghosts_among(some):
                if ghost.scope == mirror.code:
                    yield ghost, ghost.signature in known


def _keys(look: Look) -> Focus:
    """The suspects' keys. A ghost must be judged again by every key that any mirror reads in it."""
    keys = {mirror.code: {fault.key for fault in faults} for mirror, faults in look.faults.items()}
    for (some,) in join(look.claims.unwanted, keep=True):
        ghosts = {ghost.point_id for ghost in ghosts_among(some)}
        for claim in some:
            if claim.key and claim.point_id in ghosts:
                keys[claim.scope].add(claim.key)
    return {mirror: keys[mirror.code] for mirror in look.faults}


class _UnitGhost(NamedTuple):
    """One ghost of one unit."""

    unit: str
    points: int
    collection: str
    why: str


class MirrorVerdict:
    def __init__(
        self,
        site: Site,
        mirror: Mirror,
        counts: MirrorCounts,
        share: TextShare | None,
        history: KeyHistory | None,
        outcome: Outcome,
    ) -> None:
        self._history = history
        self._site, self._mirror, self._counts, self._share, self._outcome = site, mirror, counts, share, outcome
        self._label = mirror.index.label

    def record(self, first: Suspicions, second: Look, *, with_ghosts: bool, is_last: bool) -> None:
        """The last verdict on a look frees the look's ghosts as it goes."""
        mirror = self._mirror
        # What was not wrong in the same way both times is no finding, but neither was it seen sound.
        undecided = itertools.chain(
            first.pending[mirror].column("name"),
            second.pending[mirror].column("name"),
            (fault.unit for fault, twice in first.faults(second, mirror) if not twice),
            (unit for ghost, twice in first.ghosts(second, mirror) if not twice for unit in _units(ghost)),
        )
        pending = Units.of(undecided)
        self._record_figures()
        self._record_unindexed((fault for fault, twice in first.faults(second, mirror) if twice), pending)
        self._record_stale((fault for fault, twice in first.faults(second, mirror) if twice), pending)
        del second.faults[mirror]
        if with_ghosts:
            ghosts = first.ghosts(second, mirror, last_time=is_last)
            self._record_ghosts((ghost for ghost, twice in ghosts if twice), pending)

    def _record_figures(self) -> None:
        mirror, share = self._mirror, self._share
        tally, suffix = self._outcome.tallies[mirror.registry.code], mirror.code.removeprefix(mirror.registry.code)
        tally.checked["point"] += self._counts.points
        tally.details |= {
            f"mirror_points{suffix}": self._counts.points,
            f"pending_rows{suffix}": self._counts.recent_rows,
        }
        if share and share.note:
            self._outcome.remember(texts.TOPIC, [share.note])
        if share and share.rows < share.of_rows:
            tally.left_out.append(
                f"The text of {share.of_rows - share.rows:,} of {plural(share.of_rows, 'row')} was not compared with "
                f"{self._label} this time. All of it takes --deep, or {rough_size(share.bytes_for_all)} "
                "of verify.budget."
            )

    def _advice(self, what: str) -> dict[str, Any]:
        if self._mirror.settings.reindex:
            return {"next_action": f"Ask the site's indexer to {what}.", "repair": "reindex"}
        hint = f"To let a plan ask the site's indexer, set {self._mirror.option}.reindex."
        return {"next_action": f"{what.capitalize()}. {hint}"}

    def _record_unindexed(self, faults: Iterable[RowFault], pending: Units) -> None:
        code = self._mirror.registry.code
        units = Units.detailed((fault.unit, fault.detail) for fault in faults if fault.reason == UNINDEXED)
        summary = f"{counted(units, 'row', f'of {code} has', f'of {code} have')} no point in {self._label}."
        advice = self._advice("index these rows")
        self._outcome.record(
            "unindexed", self._mirror.scope, units, summary, covered=Coverage.all_but(pending), **advice
        )

    def _record_stale(self, faults: Iterable[RowFault], pending: Units) -> None:
        mirror, share, code = self._mirror, self._share, self._mirror.registry.code
        reasons: Counter[str] = Counter()

        def stale() -> Iterator[tuple[str, str]]:
            for fault in faults:
                if fault.reason != UNINDEXED:
                    reasons[fault.reason] += 1
                    yield fault.unit, fault.detail

        units = Units.detailed(stale())
        if share and share.rows < share.of_rows:
            known = mirror.keys_of(self._site.memory.units_of(f"stale_index:{mirror.code}"))
            unread = (unit for unit, key in known.items() if not share.holds(mirror.keys.form(key)))
            pending = Units.of(itertools.chain(pending.names, unread))
        what = " or ".join(text for reason, text in _STALENESS.items() if reasons[reason])
        self._outcome.record(
            "stale_index",
            mirror.scope,
            units,
            f"{counted(units, 'row', f'of {code} has', f'of {code} have')} {what} in {self._label}.",
            covered=Coverage.all_but(pending),
            reasons=dict(reasons),
            **self._advice("index these rows again"),
        )

    def _record_ghosts(self, ghosts: Iterable[Ghost], pending: Units) -> None:
        points: Counter[str] = Counter()

        def by_key() -> Iterator[tuple[str, _UnitGhost]]:
            for ghost in ghosts:
                points["all"] += ghost.copies
                points["keyless"] += 0 if ghost.units else ghost.copies
                collection = self._mirror.index.collection_of(ghost.point_id)
                for unit, why in zip(_units(ghost), self._reasons(ghost), strict=False):
                    yield unit, _UnitGhost(unit, ghost.copies, collection, why)

        by_unit = Buckets(_UnitGhost)
        by_unit.extend(by_key())
        units = Units.detailed(_with_counts(by_unit))
        belong = "belongs" if points["all"] == 1 else "belong"
        code = self._mirror.registry.code
        self._outcome.record(
            "ghost",
            self._mirror.scope,
            units,
            f"{plural(points['all'], 'point')} in {self._label} {belong} to no row of {code} that should be indexed.",
            covered=Coverage.all_but(pending),
            next_action=self._ghost_advice(all_are_keyless=points["keyless"] == points["all"]),
            points=points["all"],
            points_without_a_key=points["keyless"],
            groups=self._groups(units),
        )

    def _groups(self, units: Units) -> list[Group]:
        """A point without a key is in no group, because no plan can take it."""
        mirror, history = self._mirror, self._history
        keyed = Packed(Text, ((name,) for name in units.names if not name.startswith(KEYLESS))).column("text")
        if not keyed:
            return []
        if history is None:
            wanted_keys = (key for (key,) in mirror.select(mirror.named_rows.unit, where=mirror.is_wanted))
            return groups_of(map(Member, keyed), wanted_keys)
        abandoned = Fingerprints(abandoned_keys(self._site, mirror, keyed))
        members = (Member(unit, is_abandoned=unit in abandoned) for unit in keyed)
        return groups_of(members, history.wanted_keys.column("text"))

    def _reasons(self, ghost: Ghost) -> Iterator[str]:
        for claim in ghost.claims:
            if claim.unit:
                yield with_title("its row should not be indexed" if claim.has_row else "its row is absent", claim.title)
            elif claim.key:
                yield f"no row could have the key '{claim.key[:_LONGEST_KEY]}'"
            else:
                prefix = self._mirror.settings.strip_prefix
                yield f"no key that starts with '{prefix}'" if prefix else "no key"

    def _ghost_advice(self, *, all_are_keyless: bool) -> str | None:
        """None for the usual advice, which gives the command that deletes them."""
        option = self._mirror.option
        if all_are_keyless:
            return (
                f"These points have no key, so no plan deletes them. Check {option}.key, leave them out with "
                f"{option}.filter, or delete them by hand."
            )
        if INDEXES[self._mirror.index.kind].writer is None:
            return "Delete these points with the index's own tools."
        return None


def _units(ghost: Ghost) -> list[str]:
    return ghost.units or [KEYLESS + ghost.point_id]


def _with_counts(by_unit: Buckets[_UnitGhost]) -> Iterator[tuple[str, str]]:
    for (some,) in join(by_unit):
        points: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for each in some:
            points[each.unit, each.why][each.collection] += each.points
        for (unit, why), by_collection in points.items():
            yield unit, f"{plural(by_collection.total(), 'point')} in {', '.join(sorted(by_collection))}: {why}"
