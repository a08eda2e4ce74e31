"""One look: reads an index once for all the mirrors that share it, and pairs the keys of its points with rows."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from stocktake.core.errors import StocktakeError, Unreadable
from stocktake.core.packing import Buckets, Packed, Text, batches, join
from stocktake.core.text import plural
from stocktake.core.units import Unit
from stocktake.db.tables import with_title
from stocktake.detect.mirrors.keys import Key, canonical, same_version
from stocktake.detect.mirrors.mirror import Mirror
from stocktake.detect.mirrors.records import UNINDEXED, Ghost, MirrorCounts, MirroredRow, PointKey, RowFault, Unwanted
from stocktake.detect.mirrors.texts import Fingerprint, TextComparison, TextShare
from stocktake.integrations.index import Field, Index, Point, Scalar

_BATCH_POINTS = 1000
_NO_TEXT = Fingerprint()
# For each mirror, the only keys to look at, as rows or points spell them.
Focus = Mapping[Mirror, Collection[str]]
_LONGEST_VALUE = 60


class _Places(NamedTuple):
    """Where in a point's values one mirror finds its fields."""

    keys: list[int]
    filter: int | None
    version: int | None
    vector: int | None
    text: int | None


class PointKeys:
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
        self.by_mirror = {each: Buckets(PointKey) for each in fit}
        self.unwanted = Buckets(Unwanted)  # by point id; so far, the points without any claim
        self.counts: defaultdict[Mirror, MirrorCounts] = defaultdict(MirrorCounts)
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
        if not any_of and all(filters):
            any_of = list(filter(None, filters))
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

    def read(self, points: Iterable[Point]) -> "PointKeys":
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
    ) -> Iterator[tuple[str, PointKey]]:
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
                        PointKey(key.text, key.kinds, point_id, total, has_vector, str(version), is_number, *text),
                    )


class Look:
    """`unreadable` holds the mirrors that cannot be judged, and gains those whose rows cannot be read."""

    def __init__(
        self,
        mirrors: Sequence[Mirror],
        focus: Focus | None = None,
        *,
        unreadable: Mapping[Mirror, StocktakeError] | None = None,
        shares: Mapping[Mirror, TextShare] | None = None,
        titled: bool = False,
    ) -> None:
        self.unreadable = dict(unreadable or {})
        self._focus, self._titled = focus, titled
        fit = [each for each in mirrors if each not in self.unreadable]
        self._forms = None if focus is None else {each: set(map(each.keys.form, focus[each])) for each in fit}
        shares = {each: share for each, share in (shares or {}).items() if each in fit}
        self.claims = PointKeys(mirrors, set(self.unreadable), self._forms, shares)
        self.counts = self.claims.counts
        self.faults = {each: Buckets(RowFault) for each in mirrors}
        self.pending = {each: Packed(Unit) for each in mirrors}  # recent rows whose points are not right yet

    def take(self, points: Iterable[Point]) -> "Look":
        """`points` hold `claims.fields`."""
        for mirror, claims in self.claims.read(points).by_mirror.items():
            try:
                self._pair_all(mirror, claims)
            except Unreadable as error:
                self.unreadable[mirror] = error
        return self

    def _pair_all(self, mirror: Mirror, claims: Buckets[PointKey]) -> None:
        rows, texts = Buckets(MirroredRow), TextComparison(mirror)
        rows.extend(mirror.rows(None if self._forms is None else self._forms[mirror], titled=self._titled))
        for some_rows, some_claims in join(rows, claims):
            faults = []
            for row, held, without_vector in self._pair(mirror, list(some_rows), list(some_claims)):
                if fault := _fault(mirror, row, held, without_vector):
                    faults.append((row, fault))
                if mirror.settings.text and texts.add(row, held):
                    faults += texts.faults()
            self.add_faults(mirror, ((row.is_recent, fault) for row, fault in faults))
        self.add_faults(mirror, ((row.is_recent, fault) for row, fault in texts.faults()))

    def add_faults(self, mirror: Mirror, faults: Iterable[tuple[bool, RowFault]]) -> None:
        """Each comes with whether its row is recent."""

        def settled() -> Iterator[tuple[str, RowFault]]:
            for is_recent, fault in faults:
                if is_recent:
                    self.pending[mirror].extend([Unit(fault.unit)])
                else:
                    yield fault.unit, fault

        self.faults[mirror].extend(settled())

    def _pair(
        self, mirror: Mirror, rows: list[MirroredRow], claims: list[PointKey]
    ) -> list[tuple[MirroredRow, list[PointKey], int]]:
        """Each row that should be indexed, with its claims and the number of its points that lack a vector."""
        counts, owners_of = self.counts[mirror], _Owners(mirror, rows)
        held: defaultdict[str, list[PointKey]] = defaultdict(list)
        without_vector: Counter[str] = Counter()
        unwanted = []
        for claim in claims:
            owners = owners_of(claim)
            counts.matches += bool(owners)
            if owners and not claim.has_vector:
                without_vector.update(row.unit for row in owners)
            elif wanting := {row.unit for row in owners if row.is_wanted}:
                for unit in wanting:
                    held[unit].append(claim)
            elif any(row.is_recent for row in owners):
                self.pending[mirror].extend([Unit(owners[0].key)])
            else:
                unit = owners[0].key if owners else mirror.keys.unit_for(claim.key) or ""
                about = (mirror.code, claim.key, unit, bool(owners), owners[0].title if owners else "")
                unwanted.append((claim.point_id, Unwanted(claim.point_id, claim.claims_of_point, *about)))
        self.claims.unwanted.extend(unwanted)
        wanted = [row for row in rows if row.is_wanted and (self._focus is None or row.key in self._focus[mirror])]
        counts.wanted_rows += len(wanted)
        counts.recent_rows += sum(row.is_recent for row in rows)
        return [(row, held.get(row.unit, []), without_vector.get(row.unit, 0)) for row in wanted]

    def all_ghosts(self) -> Iterator[Ghost]:
        for (some,) in join(self.claims.unwanted, keep=True):
            yield from ghosts_among(some)

    def unwanted_keys(self, mirror: Mirror) -> Iterator[str]:
        """The keys that points have, and that no row of this mirror should have in the index."""
        yield from (claim.key for claim in self.claims.unwanted if claim.scope == mirror.code and claim.key)
        yield from self.pending[mirror].column("name")


def ghosts_among(unwanted: Iterable[Unwanted]) -> list[Ghost]:
    """The points all of whose claims are unwanted. It needs all the unwanted claims of a point, or none."""
    by_point: defaultdict[str, list[Unwanted]] = defaultdict(list)
    for claim in unwanted:
        by_point[claim.point_id].append(claim)
    found = []
    for point_id, claims in by_point.items():
        distinct = sorted(set(claims))
        if len(distinct) < claims[0].claims_of_point:
            continue
        # A mirror that still has the row reports the point, or else one that could; among equals, the first.
        first = min(distinct, key=lambda claim: (not claim.has_row, not claim.unit))
        own = (claim for claim in distinct if claim.scope == first.scope and bool(claim.unit) == bool(first.unit))
        found.append(Ghost(point_id, first.scope, tuple(own), len(claims) // len(distinct)))
    return found


class _Owners:
    """Finds the rows that a claim names: those that spell the key as it does, or else those that spell it otherwise."""

    def __init__(self, mirror: Mirror, rows: list[MirroredRow]) -> None:
        self._keys = mirror.keys
        self._by_key: defaultdict[str, list[MirroredRow]] = defaultdict(list)
        for row in rows:
            self._by_key[row.key].append(row)
        self._by_form: defaultdict[str, list[MirroredRow]] | None = None

    def __call__(self, claim: PointKey) -> list[MirroredRow]:
        if exact := self._by_key.get(claim.key):
            return exact
        if self._by_form is None:
            self._by_form = defaultdict(list)
            for key, rows in self._by_key.items():
                self._by_form[self._keys.form(key)] += rows
        alike = self._by_form.get(self._keys.form(claim.key), ())
        return [row for row in alike if self._keys.is_other_spelling(row.key, claim.key, claim.kinds)]


def _fault(mirror: Mirror, row: MirroredRow, claims: list[PointKey], without_vector: int) -> RowFault | None:
    def fault(reason: str, detail: str) -> RowFault:
        return RowFault(row.key, row.unit, reason, f"{row.version} {row.chunks}", with_title(detail, row.title))

    chunks = canonical(row.chunks) if row.chunks else None
    if not claims and chunks != "0":
        return fault(
            UNINDEXED, f"has {plural(without_vector, 'point')} without a vector" if without_vector else "has no point"
        )
    for claim in claims:
        numeric = mirror.version_is_number or claim.version_is_number
        if row.version and not same_version(row.version, claim.version, numeric=numeric, row_step=mirror.version_step):
            theirs = claim.version[:_LONGEST_VALUE] or "none"
            return fault("version", f"has version {row.version[:_LONGEST_VALUE]}, and a point has {theirs}")
    if chunks not in (None, str(len(claims))):
        return fault("chunks", f"should have {chunks} chunks, and has {len(claims)}")
    return None
