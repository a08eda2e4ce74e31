"""One look at a mirror and at the rows of all who share it, paired off one bucket at a time."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from stocktake.buckets import BUCKETS, Buckets
from stocktake.db.tables import NUMBER_TYPES
from stocktake.detect.mirrors.indexed import PENDING, UNWANTED, WANTED, Indexed
from stocktake.detect.mirrors.values import canonical, is_uuid, same_version, spelled
from stocktake.errors import ConfigError, Unreadable
from stocktake.integrations.index import Field, Point
from stocktake.integrations.payload import Scalar
from stocktake.packing import batches

Record = tuple[str, ...]
KEYLESS = "point:"
_TEXT, _NUMBER = "t", "n"


class Ghost(NamedTuple):
    """A point that no row wants."""

    point_id: str
    code: str  # the registry that reports it
    keys: tuple[str, ...]  # that registry's units; none for a point without a key


def fields_of(sharers: Sequence[Indexed]) -> list[Field]:
    """What must be read of each point."""
    versions = [each.settings.version.mirror for each in sharers if each.settings.version]
    return list(dict.fromkeys([*(each.settings.key for each in sharers), *versions]))


class Look:
    """A *claim* is one key that one registry reads in a point. A point is a ghost if all its claims are unwanted.

    With `forms`, only the keys with these canonical forms are looked at.
    """

    def __init__(self, sharers: Sequence[Indexed], forms: Collection[str] | None = None) -> None:
        self._sharers, self._forms = sharers, forms
        self.unreadable: dict[str, Exception] = {}
        self.points = 0
        self.pending: Counter[str] = Counter()
        self.indexed_rows: Counter[str] = Counter()
        self.keyless = Buckets()
        # The records are: unit, what is wrong, and what the row expected.
        self.faults = {each.code: Buckets(3) for each in sharers}
        # Point id, the point's number of claims, code, unit, and whether the row exists.
        self.unwanted = Buckets(5)

    def take(self, points: Iterable[Point]) -> "Look":
        """The points come first: a row is written before its points, so it cannot then be missed."""
        claims = self._read_claims(points)
        for indexed in self._sharers:
            rows = Buckets(4)
            try:
                rows.extend(indexed.rows(self._forms))
            except (Unreadable, ConfigError) as error:
                self.unreadable[indexed.code] = error
                continue
            own = claims.pop(indexed.code)
            for bucket in range(BUCKETS):
                self._pair(indexed, _with_forms(rows, bucket), _with_forms(own, bucket))
        return self

    def _read_claims(self, points: Iterable[Point]) -> dict[str, Buckets]:
        """For each registry: key, its kind, version, its kind, point id, and the point's number of claims."""
        fields = fields_of(self._sharers)
        keys_at = [fields.index(each.settings.key) for each in self._sharers]
        claims = {each.code: Buckets(6) for each in self._sharers}
        for batch in batches(points, 5000):
            self.points += len(batch)
            totals = [sum([len(values[at]) for at in keys_at]) for _, values in batch]
            self.keyless.extend((point[0], point[:1]) for point, total in zip(batch, totals, strict=True) if not total)
            for indexed, key_at in zip(self._sharers, keys_at, strict=True):
                version_at = fields.index(indexed.settings.version.mirror) if indexed.settings.version else None
                claims[indexed.code].extend(self._claims(batch, totals, key_at, version_at))
        return claims

    def _claims(
        self, points: list[Point], totals: list[int], key_at: int, version_at: int | None
    ) -> Iterator[tuple[str, Record]]:
        for (point_id, values), total in zip(points, totals, strict=True):
            keys = values[key_at]
            for position, key in enumerate(keys):
                text = spelled(key)
                form = canonical(text)
                if self._forms is None or form in self._forms:
                    version = "" if version_at is None else _version(values[version_at], position, len(keys))
                    yield form, (text, _kind(key), str(version), _kind(version), point_id, str(total))

    def _pair(self, indexed: Indexed, rows: list[Record], claims: list[Record]) -> None:
        by_form: defaultdict[str, list[Record]] = defaultdict(list)
        for row in rows:
            by_form[row[0]].append(row)
        held: defaultdict[str, list[Record]] = defaultdict(list)
        unwanted = []
        for claim in claims:
            form, key, _, _, _, point_id, total = claim
            owners = _owners(indexed, claim, by_form.get(form, []))
            units = {row[1] for row in owners if row[2] != UNWANTED}
            for unit in units:
                held[unit].append(claim)
            if not units:
                unit = owners[0][1] if owners else indexed.unit_for(key, form)
                unwanted.append((point_id, (point_id, total, indexed.code, unit, "row" if owners else "")))
        self.unwanted.extend(unwanted)
        self.indexed_rows[indexed.code] += len(held)
        self.pending[indexed.code] += sum(row[2] == PENDING for row in rows)
        self.faults[indexed.code].extend(
            (unit, (unit, fault, f"{version} {chunks}"))
            for _, unit, state, version, chunks in rows
            if state == WANTED and (fault := _fault(indexed, version, chunks, held.get(unit, [])))
        )

    def ghosts(self, bucket: int) -> list[Ghost]:
        """The ghosts among one bucket's point ids; none if a registry that may want them could not be read."""
        if self.unreadable:
            return []
        by_point: defaultdict[str, list[Record]] = defaultdict(list)
        for record in records(self.unwanted, bucket):
            by_point[record[0]].append(record)
        found = [Ghost(point_id, self._sharers[0].code, ()) for point_id in self.keyless.columns(bucket)[0]]
        for point_id, claims in by_point.items():
            if len(claims) >= int(claims[0][1]):
                # A registry that still has the row reports the point; among equals, the first by code.
                _, code = min((not has_row, code) for *_, code, _, has_row in claims)
                keys = sorted(claim[3] for claim in claims if claim[2] == code)
                found.append(Ghost(point_id, code, tuple(keys)))
        return found


def records(buckets: Buckets, bucket: int) -> list[Record]:
    return list(zip(*buckets.columns(bucket), strict=True))


def _with_forms(buckets: Buckets, bucket: int) -> list[Record]:
    """Take out a bucket's records, each led by its key's canonical form. That is not stored, to save memory."""
    columns = buckets.columns(bucket)
    buckets.discard(bucket)
    return list(zip(map(canonical, columns[0]), *columns, strict=True))


def _kind(value: Scalar) -> str:
    return _TEXT if isinstance(value, str) else _NUMBER


def _version(versions: list[Scalar], position: int, keys: int) -> Scalar:
    """A point that indexes several rows has a version for each of them, or one for all."""
    return versions[position if len(versions) == keys else 0] if versions else ""


def _owners(indexed: Indexed, claim: Record, rows: list[Record]) -> list[Record]:
    """Those of the `rows` with a claim's form that it names. As text, '007' and '7' are two keys."""
    form, key, kind = claim[:3]
    if exact := [row for row in rows if row[1] == key]:
        return exact
    return rows if kind == _NUMBER or indexed.key_type in NUMBER_TYPES or is_uuid(form) else []


def _fault(indexed: Indexed, version: str, chunks: str, claims: list[Record]) -> str | None:
    """What is wrong with the points of a row that should be indexed."""
    expected = canonical(chunks) if chunks else None
    if not claims:
        return None if expected == "0" else "unindexed"
    for _, _, _, found, kind, _, _ in claims if version else ():
        numeric = indexed.version_is_number or kind == _NUMBER
        if found != version and not same_version(version, found, numeric=numeric, row_step=indexed.version_step):
            return "version"
    if expected is None:
        return None
    # A point may name a row twice. A view has no ids, so there its equal rows each count.
    points = sum(claim[6] == "1" for claim in claims) + len({claim[5] for claim in claims if claim[6] != "1"})
    return None if expected == str(points) else "chunks"
