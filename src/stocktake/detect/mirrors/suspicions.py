"""What a first look found wrong, kept in 8 bytes a fault while the second look is taken."""

from array import array
from collections.abc import Iterator, Sequence

from stocktake.detect.mirrors.in_database import MOST_SUSPECTS
from stocktake.detect.mirrors.look import Focus, Look
from stocktake.detect.mirrors.mirror import Mirror
from stocktake.detect.mirrors.records import Fault, Ghost
from stocktake.packing import BUCKETS


class Suspicions:
    def __init__(self, first: Look, members: Sequence[Mirror]) -> None:
        self.pending = first.pending
        codes = {member.code for member in members}
        self._ghosts = [
            array("q", (ghost.signature for ghost in first.ghosts(bucket) if ghost.scope in codes))
            for bucket in range(BUCKETS)
        ]
        self._faults = {
            member: [
                array("q", (f.signature for f in first.faults[member].records(bucket))) for bucket in range(BUCKETS)
            ]
            for member in members
        }
        self._count = sum(len(hashes) for buckets in (self._ghosts, *self._faults.values()) for hashes in buckets)
        self.focus = _keys(first) if 0 < self._count <= MOST_SUSPECTS else None

    def __bool__(self) -> bool:
        return self._count > 0

    def faults(self, second: Look, mirror: Mirror) -> Iterator[tuple[Fault, bool]]:
        """The faults of the second look, each with whether the first found it too."""
        for bucket, hashes in enumerate(map(set, self._faults[mirror])):
            yield from ((fault, fault.signature in hashes) for fault in second.faults[mirror].records(bucket))

    def ghosts(self, second: Look, mirror: Mirror, *, last_time: bool = False) -> Iterator[tuple[Ghost, bool]]:
        for bucket, hashes in enumerate(map(set, self._ghosts)):
            own = (ghost for ghost in second.ghosts(bucket) if ghost.scope == mirror.code)
            yield from ((ghost, ghost.signature in hashes) for ghost in own)
            if last_time:
                second.claims.unwanted.discard(bucket)


def _keys(look: Look) -> Focus:
    """The suspects' keys. A ghost must be judged again by every key that any mirror reads in it."""
    keys = {mirror.code: {fault.key for fault in faults} for mirror, faults in look.faults.items()}
    for bucket in range(BUCKETS):
        ghosts = {ghost.point_id for ghost in look.ghosts(bucket)}
        for claim in look.claims.unwanted.records(bucket):
            if claim.key and claim.point_id in ghosts:
                keys[claim.scope].add(claim.key)
    return {mirror: keys[mirror.code] for mirror in look.faults}
