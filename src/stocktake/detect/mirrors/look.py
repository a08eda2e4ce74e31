"""One look: the claims of an index, paired with the rows of every mirror that shares it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from stocktake.db.titles import with_title
from stocktake.detect.mirrors.claims import Claims
from stocktake.detect.mirrors.mirror import Mirror
from stocktake.detect.mirrors.records import UNINDEXED, Claim, Fault, Ghost, Row, Unwanted
from stocktake.detect.mirrors.text_budget import TextShare
from stocktake.detect.mirrors.texts import TextComparison
from stocktake.detect.mirrors.values import canonical, same_version
from stocktake.errors import StocktakeError, Unreadable
from stocktake.integrations.index import Point
from stocktake.packing import Buckets, Packed, join
from stocktake.text import plural
from stocktake.units import Unit

# For each mirror, the only keys to look at, as rows or points spell them.
Focus = Mapping[Mirror, Collection[str]]
_LONGEST_VALUE = 60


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
        self.claims = Claims(mirrors, set(self.unreadable), self._forms, shares)
        self.counts = self.claims.counts
        self.faults = {each: Buckets(Fault) for each in mirrors}
        self.pending = {each: Packed(Unit) for each in mirrors}  # recent rows whose points are not right yet

    def take(self, points: Iterable[Point]) -> "Look":
        """`points` hold `claims.fields`."""
        for mirror, claims in self.claims.read(points).by_mirror.items():
            try:
                self._pair_all(mirror, claims)
            except Unreadable as error:
                self.unreadable[mirror] = error
        return self

    def _pair_all(self, mirror: Mirror, claims: Buckets[Claim]) -> None:
        rows, texts = Buckets(Row), TextComparison(mirror)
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

    def add_faults(self, mirror: Mirror, faults: Iterable[tuple[bool, Fault]]) -> None:
        """Each comes with whether its row is recent."""

        def settled() -> Iterator[tuple[str, Fault]]:
            for is_recent, fault in faults:
                if is_recent:
                    self.pending[mirror].extend([Unit(fault.unit)])
                else:
                    yield fault.unit, fault

        self.faults[mirror].extend(settled())

    def _pair(self, mirror: Mirror, rows: list[Row], claims: list[Claim]) -> list[tuple[Row, list[Claim], int]]:
        """Each row that should be indexed, with its claims and the number of its points that lack a vector."""
        counts, owners_of = self.counts[mirror], _Owners(mirror, rows)
        held: defaultdict[str, list[Claim]] = defaultdict(list)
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

    def __init__(self, mirror: Mirror, rows: list[Row]) -> None:
        self._keys = mirror.keys
        self._by_key: defaultdict[str, list[Row]] = defaultdict(list)
        for row in rows:
            self._by_key[row.key].append(row)
        self._by_form: defaultdict[str, list[Row]] | None = None

    def __call__(self, claim: Claim) -> list[Row]:
        if exact := self._by_key.get(claim.key):
            return exact
        if self._by_form is None:
            self._by_form = defaultdict(list)
            for key, rows in self._by_key.items():
                self._by_form[self._keys.form(key)] += rows
        alike = self._by_form.get(self._keys.form(claim.key), ())
        return [row for row in alike if self._keys.is_other_spelling(row.key, claim.key, claim.kinds)]


def _fault(mirror: Mirror, row: Row, claims: list[Claim], without_vector: int) -> Fault | None:
    def fault(reason: str, detail: str) -> Fault:
        return Fault(row.key, row.unit, reason, f"{row.version} {row.chunks}", with_title(detail, row.title))

    chunks = canonical(row.chunks) if row.chunks else None
    if not claims and chunks != "0":
        return fault(
            UNINDEXED, f"has {plural(without_vector, 'point')} without a vector" if without_vector else "has no point"
        )
    for claim in claims if row.version else ():
        numeric = mirror.version_is_number or claim.version_is_number
        if not same_version(row.version, claim.version, numeric=numeric, row_step=mirror.version_step):
            theirs = claim.version[:_LONGEST_VALUE] or "none"
            return fault("version", f"has version {row.version[:_LONGEST_VALUE]}, and a point has {theirs}")
    if chunks not in (None, str(len(claims))):
        return fault("chunks", f"should have {chunks} chunks, and has {len(claims)}")
    return None
