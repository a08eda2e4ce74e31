"""Tells the ghosts that a row left behind from the points of some other source. Scans and cleanup both ask here.

A ghost is *abandoned* if a scan saw its row while that should be indexed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from stocktake.core.errors import ConfigError
from stocktake.core.packing import Buckets, Packed, Text, join
from stocktake.detect.evidence import Sighting, Sightings, subject_of
from stocktake.detect.mirrors.mirror import Mirror
from stocktake.site.survey import Site


def evidence_subjects(site: Site) -> list[str]:
    """What is remembered under any other subject belongs to a mirror that has changed or gone."""
    with_rows = (registry for registry in site.registries.values() if registry.has_rows)
    return [_subject(mirror) for registry in with_rows for mirror in Mirror.all_of(site, registry)]


def _way_of_reading(mirror: Mirror) -> tuple[object, ...]:
    """Which points a mirror sees, and where it finds their keys."""
    return mirror.index.address, mirror.index.filter, mirror.settings.key, mirror.settings.strip_prefix


def _subject(mirror: Mirror) -> str:
    """An edit of any of these options makes ghosts that no row gave up, so it starts the memory afresh."""
    conditions = mirror.registry.rows.where, mirror.settings.where
    return subject_of("mirror", mirror.named_rows, *_way_of_reading(mirror), *conditions)


def abandoned_keys(site: Site, mirror: Mirror, units: Collection[str]) -> Iterator[str]:
    """Those of a mirror's ghosts whose row a scan saw. Some may come twice.

    Where mirrors share points and no filter parts them, one of them reports the ghosts of all. So all are asked.
    """
    for registry in site.registries.values():
        if registry.has_rows:
            for other in Mirror.all_of(site, registry, mirror.index.kind):
                if _way_of_reading(other) == _way_of_reading(mirror):
                    with suppress(ConfigError):  # one that no longer fits its table vouches for nothing
                        yield from KeyHistory(site, other).once_seen(units)


class KeyHistory:
    """The keys that the rows of one mirror were seen to have."""

    def __init__(self, site: Site, mirror: Mirror) -> None:
        self._mirror, self._sightings = mirror, Sightings(site.memory, _subject(mirror))
        self.wanted_keys = Packed(Text)

    def read_rows(self) -> None:
        """Call this before looking at the index. A row that goes in between is then remembered until the next scan."""
        mirror = self._mirror
        self.wanted_keys.extend(mirror.select(mirror.named_rows.unit, where=mirror.is_wanted))

    def save(self, unwanted_keys: Iterable[str]) -> None:
        """Remember the rows that were read. A former row is forgotten unless a point still has its key."""
        form = self._mirror.keys.form
        pairs = ((form(key), key) for key in self.wanted_keys.column("text") if key)
        self._sightings.observe_all(pairs, map(form, unwanted_keys))
        self._sightings.save()

    def once_seen(self, units: Collection[str]) -> Iterator[str]:
        keys, asked, seen = self._mirror.keys, Buckets(Text), Buckets(Sighting)
        asked.extend((keys.form(unit), (unit,)) for unit in units)
        seen.extend((sighting.item, sighting) for sighting in self._sightings.of(map(keys.form, units)))
        for some_units, sightings in join(asked, seen):
            former_keys = defaultdict(list)
            for sighting in sightings:
                former_keys[sighting.item].append(sighting.row)
            for (unit,) in some_units:
                # As text, '007' and '7' have one form and are two keys.
                if any(keys.is_other_spelling(key, unit, kinds="") for key in former_keys[keys.form(unit)]):
                    yield unit
