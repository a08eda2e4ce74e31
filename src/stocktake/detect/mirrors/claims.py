"""Reads an index once for all the mirrors that share it, and turns its points into claims."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from stocktake.detect.mirrors.keys import Key
from stocktake.detect.mirrors.mirror import Mirror
from stocktake.detect.mirrors.records import Claim, Counts, Unwanted
from stocktake.detect.mirrors.text_budget import TextShare
from stocktake.detect.mirrors.texts import Fingerprint
from stocktake.integrations.index import Field, Index, Point, Scalar
from stocktake.packing import Buckets, Text, batches, join

_BATCH_POINTS = 1000
_NO_TEXT = Fingerprint()


class _Places(NamedTuple):
    """Where in a point's values one mirror finds its fields."""

    keys: list[int]
    filter: int | None
    version: int | None
    vector: int | None
    text: int | None


class Claims:
    """Of the `unfit` mirrors, only the filter is read. With `forms`, only keys of these forms are kept.

    Text is read for the mirrors in `shares`.
    """

    def __init__(
        self,
        mirrors: Sequence[Mirror],
        unfit: Collection[Mirror] = (),
        forms: Mapping[Mirror, Collection[str]] | None = None,
        shares: Mapping[Mirror, TextShare] | None = None,
    ) -> None:
        self._mirrors, self._unfit, self._forms, self._shares = mirrors, unfit, forms, shares or {}
        fit = [each for each in mirrors if each not in unfit]
        fields = [field for each in fit for field in (*each.key_fields, each.version_field, each.vector_field)]
        self._without_text = list(dict.fromkeys(filter(None, [*fields, *(each.index.filter for each in mirrors)])))
        self.fields = self._without_text + list(dict.fromkeys(filter(None, (each.text_field for each in self._shares))))
        self._places = {each: self._places_of(each) for each in mirrors}
        self.by_mirror = {each: Buckets(Claim) for each in fit}
        self.unwanted = Buckets(Unwanted)  # by point id; so far, the points without any claim
        self.counts: defaultdict[Mirror, Counts] = defaultdict(Counts)
        self.texts_read: defaultdict[Mirror, int] = defaultdict(int)
        self.overlaps: set[frozenset[Mirror]] = set()  # the sets of mirrors that have seen one point together

    def _places_of(self, mirror: Mirror) -> _Places:
        place = {field: number for number, field in enumerate(self.fields)}.get
        others = (mirror.index.filter, mirror.version_field, mirror.vector_field, mirror.text_field)
        keys = [] if mirror in self._unfit else list(map(self.fields.index, mirror.key_fields))
        return _Places(keys, *(place(field) if field else None for field in others))

    def points_of(self, index: Index, any_of: Sequence[Field] = ()) -> Iterator[Point]:
        """From an index that is far away, only the text that will be compared is fetched."""
        filters = [each.index.filter for each in self._mirrors]
        any_of = any_of or (list(filter(None, filters)) if all(filters) else ())
        takes_all = self._forms is None and all(share.slots is None for share in self._shares.values())
        if not self._shares or not index.is_far or (takes_all and not any(filters)):
            yield from index.points(self.fields, any_of=any_of)
            return
        chosen, blanks = Buckets(Text), [list[Scalar]()] * (len(self.fields) - len(self._without_text))
        for batch in batches(index.points(self._without_text, any_of=any_of), _BATCH_POINTS):
            needs_text = list(map(self._needs_text, batch))
            chosen.extend((point.id, (point.id,)) for point in itertools.compress(batch, needs_text))
            for point, needs in zip(batch, needs_text, strict=True):
                if not needs:
                    yield Point(point.id, point.values + blanks)
        # Equal rows of a table without a key share an id, which must be asked for only once.
        distinct = (point_id for (some,) in join(chosen) for point_id in set(some.column("text")))
        for ids in batches(distinct, 10 * _BATCH_POINTS):
            yield from index.points(self.fields, ids=ids)

    def _needs_text(self, point: Point) -> bool:
        return any(self._compares_text(mirror, self._keys(mirror, point) or []) for mirror in self._shares)

    def _compares_text(self, mirror: Mirror, keys: list[Key]) -> bool:
        """The text of a point that indexes several rows is not that of any one of them."""
        if len(keys) != 1 or mirror not in self._shares:
            return False
        return self._shares[mirror].holds(keys[0].form) and (self._forms is None or keys[0].form in self._forms[mirror])

    def _keys(self, mirror: Mirror, point: Point) -> list[Key] | None:
        """None if the mirror's filter leaves the point out. An unfit mirror might want any point that it sees."""
        places = self._places[mirror]
        if places.filter is not None and not point.values[places.filter]:
            return None
        if not places.keys:
            return [Key("", "", "", 0)]
        return mirror.keys.read([point.values[place] for place in places.keys])

    def read(self, points: Iterable[Point]) -> "Claims":
        for batch in batches(points, _BATCH_POINTS):
            keys = [[self._keys(mirror, point) for point in batch] for mirror in self._mirrors]
            by_point = list(zip(*keys, strict=True))
            totals = [sum(map(len, filter(None, found))) for found in by_point]
            for mirror, own in zip(self._mirrors, keys, strict=True):
                if mirror in self.by_mirror:
                    self.by_mirror[mirror].extend(self._claims(mirror, batch, own, totals))
            if len(self._mirrors) > 1:
                seen = {tuple(each is not None for each in found) for found in by_point}
                self.overlaps.update(frozenset(itertools.compress(self._mirrors, flags)) for flags in seen)
            self.unwanted.extend(
                (point.id, Unwanted(point.id, 0, self._mirrors[found.index([])].code, "", "", False, ""))
                for point, found, total in zip(batch, by_point, totals, strict=True)
                if not total and [] in found
            )
        return self

    def _claims(
        self, mirror: Mirror, points: list[Point], keys_of: list[list[Key] | None], totals: list[int]
    ) -> Iterator[tuple[str, Claim]]:
        places, counts = self._places[mirror], self.counts[mirror]
        forms = None if self._forms is None else self._forms[mirror]
        for (point_id, values), keys, total in zip(points, keys_of, totals, strict=True):
            if keys is None:
                continue
            versions = () if places.version is None else values[places.version]
            has_vector = places.vector is None or bool(values[places.vector])
            counts.points += 1
            counts.versions += bool(versions)
            text = _NO_TEXT
            if places.text is not None and self._compares_text(mirror, keys):
                text = Fingerprint.of(values[places.text])
                self.texts_read[mirror] += 1
                counts.texts += bool(values[places.text])
            for key in keys:
                if forms is None or key.form in forms:
                    # A point that indexes several rows has a version for each of them, or one for all.
                    has_own = len(versions) == len(values[places.keys[0]]) > key.position
                    version = versions[key.position if has_own else 0] if versions else ""
                    is_number = not isinstance(version, str)
                    yield (
                        key.form,
                        Claim(key.text, key.kinds, point_id, total, has_vector, str(version), is_number, *text),
                    )
