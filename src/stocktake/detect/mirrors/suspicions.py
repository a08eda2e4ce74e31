"""What a first look found wrong, kept in 8 bytes a fault while the second look is taken."""

from array import array
from collections.abc import Iterator

from stocktake.buckets import BUCKETS
from stocktake.detect.mirrors.look import Ghost, Look, Record, records
from stocktake.detect.mirrors.values import canonical

_MOST_LOOKUPS = 50_000  # with more suspects than this, the second look reads every row again


class Suspicions:
    def __init__(self, first: Look) -> None:
        self.points, self.pending = first.points, first.pending
        self._ghosts = [array("q", map(hash, first.ghosts(bucket))) for bucket in range(BUCKETS)]
        self._faults = {
            code: [array("q", map(hash, records(faults, bucket))) for bucket in range(BUCKETS)]
            for code, faults in first.faults.items()
        }
        self._count = sum(len(hashes) for buckets in (self._ghosts, *self._faults.values()) for hashes in buckets)
        self.forms = set(map(canonical, _units(first))) if self._count <= _MOST_LOOKUPS else None

    def __bool__(self) -> bool:
        return self._count > 0

    def faults(self, second: Look, code: str) -> Iterator[Record]:
        """A fault names what the row expected, so a row that changed between the looks drops out."""
        for bucket, hashes in enumerate(map(set, self._faults[code])):
            if hashes:
                yield from (fault for fault in records(second.faults[code], bucket) if hash(fault) in hashes)

    def ghosts(self, second: Look, code: str) -> Iterator[Ghost]:
        for bucket, hashes in enumerate(map(set, self._ghosts)):
            if hashes:
                yield from (ghost for ghost in second.ghosts(bucket) if ghost.code == code and hash(ghost) in hashes)


def _units(look: Look) -> Iterator[str]:
    """The suspects' keys. A ghost must be judged again by every key that any registry reads in it."""
    for bucket in range(BUCKETS):
        ghosts = {ghost.point_id for ghost in look.ghosts(bucket)}
        yield from (unit for point_id, _, _, unit, _ in records(look.unwanted, bucket) if point_id in ghosts)
    for faults in look.faults.values():
        yield from (unit for unit, _, _ in faults)
