"""What a first look found wrong, kept in 8 bytes a fault while the second look is taken."""

from array import array
from collections.abc import Iterator, Sequence

from stocktake.detect.mirrors.in_database import MOST_SUSPECTS
from stocktake.detect.mirrors.look import Focus, Look, ghosts_among
from stocktake.detect.mirrors.mirror import Mirror
from stocktake.detect.mirrors.records import Fault, Ghost
from stocktake.packing import join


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

    def faults(self, second: Look, mirror: Mirror) -> Iterator[tuple[Fault, bool]]:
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
