"""Decides how one index is best read, and takes looks at it."""

from collections.abc import Sequence
from contextlib import suppress

from stocktake.core.errors import ConfigError, StocktakeError, Unreadable
from stocktake.detect.mirrors.in_database import Join, Screening
from stocktake.detect.mirrors.look import Focus, Look
from stocktake.detect.mirrors.mirror import Mirror
from stocktake.detect.mirrors.records import MirrorCounts
from stocktake.detect.mirrors.texts import ALL_TEXT, TextShare, choose_share
from stocktake.integrations.index import Field, Index
from stocktake.site.survey import Site


class Inspection:
    """`members` are the mirrors to judge. The other `sharers` are read only to tell which points are ghosts."""

    def __init__(self, site: Site, members: Sequence[Mirror], sharers: Sequence[Mirror]) -> None:
        self._site, self._index, self.members, self.sharers = site, members[0].index, members, sharers
        self.unreadable = unfit_among(sharers, self._index)
        for member in members:
            if isinstance(error := self.unreadable.get(member), ConfigError):
                raise error
        self._screened: dict[Mirror, tuple[Join, Screening]] = {}
        for mirror in sharers:
            with suppress(Unreadable):  # the look meets the same failure, and knows whose it is
                if mirror not in self.unreadable and (join := Join.of(mirror)):
                    self._screened[mirror] = join, join.screen()
        with_text = [each for each in members if each.settings.text and each not in self.unreadable]
        self._joined_texts = {each: self._screened[each][0] for each in with_text if self._has_text_in_reach(each)}
        self.shares: dict[Mirror, TextShare] = {}
        for mirror in with_text:
            try:
                if mirror not in self._joined_texts:
                    self.shares[mirror] = self._share(mirror)
            except Unreadable as error:
                self.unreadable[mirror] = error
        self._is_narrowed = not self.shares and all(map(self._can_be_narrowed, sharers))

    def _has_text_in_reach(self, mirror: Mirror) -> bool:
        if mirror not in self._screened or not mirror.text_field:
            return False
        join, found = self._screened[mirror]
        finds_text = found.counts.texts or not found.counts.points or self._index.is_always_there(mirror.text_field)
        return join.can_compare_text and found.joins_plainly and bool(finds_text)

    def _share(self, mirror: Mirror) -> TextShare:
        """All mirrors with `text` have equal parts of the budget."""
        if self._site.deep:
            return ALL_TEXT
        everywhere = (each for registry in self._site.registries.values() for each in registry.settings.mirror)
        rivals = sum(1 for each in everywhere if each.text)
        budget = self._site.config.verify.budget
        return choose_share(mirror, budget and max(budget // rivals, 1), self._site.memory)

    def _can_be_narrowed(self, mirror: Mirror) -> bool:
        """Where nothing matches, or no point has a version, a whole look is needed to say why."""
        if mirror not in self._screened:
            return False
        _, found = self._screened[mirror]
        is_empty = not (found.suspects or found.counts.points)
        finds_versions = found.counts.versions or not mirror.version_field
        return found.joins_plainly and not found.is_cut and bool(is_empty or (found.counts.matches and finds_versions))

    def look(self, focus: Focus | None = None, *, titled: bool = False) -> Look:
        """It judges at least the keys in `focus`, or all of them."""
        narrowed, any_of = self._narrowed() if self._is_narrowed else (focus, None)
        look = Look(self.sharers, narrowed, unreadable=self.unreadable, shares=self.shares, titled=titled)
        if any_of != []:
            look.take(look.claims.points_of(self._index, any_of or ()))
        for mirror, join in self._joined_texts.items():
            try:
                if mirror not in look.unreadable and (focus is None or focus[mirror]):
                    look.add_faults(mirror, join.text_faults(None if focus is None else focus[mirror], titled=titled))
            except Unreadable as error:
                look.unreadable[mirror] = error
        self.unreadable |= look.unreadable
        return look

    def _narrowed(self) -> tuple[Focus, list[Field]]:
        """The suspects, and the filters that let their points through."""
        screened = self._screened.values()
        conditions = [join.sees(found.suspects) for join, found in screened if found.suspects]
        if any(found.has_keyless_points for _, found in screened):
            conditions.append(Join.keyless_for_all([join for join, _ in screened]))
        focus = {mirror: join.units(found.suspects) for mirror, (join, found) in self._screened.items()}
        return focus, [Field(condition.as_string(), "filter") for condition in conditions]

    def counts(self, mirror: Mirror, first: Look) -> MirrorCounts:
        return self._screened[mirror][1].counts if self._is_narrowed else first.counts[mirror]


def unfit_among(sharers: Sequence[Mirror], index: Index) -> dict[Mirror, StocktakeError]:
    """The mirrors whose table is gone, or whose options do not fit it or the index."""
    unfit: dict[Mirror, StocktakeError] = {}
    for mirror in sharers:
        try:
            mirror.validate_columns()
            mirror.validate_fields(index)
        except (ConfigError, Unreadable) as error:
            unfit[mirror] = error
    return unfit
