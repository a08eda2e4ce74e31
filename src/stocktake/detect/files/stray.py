"""The second look at files that no row seemed to refer to. Cleanup asks the same question before it acts."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from stocktake.detect.files.paths import stem
from stocktake.detect.files.roots import Root
from stocktake.errors import ConfigError, Unreadable
from stocktake.integrations.file_store import FileFacts, fold
from stocktake.packing import batches

_MOST_NAMES = 50_000  # with more candidates, all rows are read
_BATCH = 125_000  # candidates held in memory for one pass over the rows


class UnreadableNeighbour(Unreadable):
    """A registry that shares the root cannot be read, so any file there may be its file."""

    def __init__(self, code: str, cause: Exception) -> None:
        super().__init__(f"{code}, which shares the root, cannot be read: {cause}")
        self.code = code
        self.cause = cause


def stray_files(
    root: Root, candidates: Iterable[str], expected: int, tally: Counter[str]
) -> Iterator[tuple[str, FileFacts]]:
    """Those of the `expected` candidates that are stray now. The others are counted in `tally`, by reason."""
    inspect = None
    for batch in batches((path for path in candidates if not path.startswith(root.ceded)), _BATCH):
        unclaimed = unclaimed_files(root, batch, tally)
        if len(root.holders + root.above) > 1:
            # Each table is read in its own snapshot, and a file may just have moved from one to another.
            unclaimed = unclaimed_files(root, unclaimed, tally)
        for path in unclaimed:
            inspect = inspect or root.store.inspector(expected)
            facts = inspect(path)
            if facts is None:
                tally["deleted"] += 1
            elif abs(time.time() - facts.modified) < root.grace.total_seconds():
                tally["pending"] += 1
            else:
                yield path, facts


def unclaimed_files(root: Root, candidates: list[str], tally: Counter[str]) -> list[str]:
    """The candidates that no row of any registry refers to, whatever `where` says."""
    if not candidates:
        return []
    location, remaining = root.store.location, set(candidates)
    respelled: defaultdict[str, list[str]] = defaultdict(list)
    by_stem: defaultdict[str, list[str]] = defaultdict(list)
    for path in candidates:
        if (folded := fold(path)) != path:
            respelled[folded].append(path)
        for name in root.stems_of(path) if root.derived else ():
            by_stem[name].append(path)
    inspect, derived = root.store.inspector(0), set[str]()
    names = {fold(path.rpartition("/")[2]) for path in candidates} if len(candidates) <= _MOST_NAMES else None
    for address in _claimed_addresses(root, names, list(by_stem)):
        if by_stem:
            derived.update(by_stem.pop(stem(address), ()))
        if not address.startswith(location):
            continue
        path = address[len(location) :]
        folded = fold(path)
        if path in remaining:
            remaining.remove(path)
        elif folded in remaining or folded in respelled:
            # A twin is the row's if the exact name is absent, or is the same file on a case-blind disk.
            twins = remaining.intersection([folded, *respelled.get(folded, ())])
            remaining -= {twin for twin in twins if inspect(path) in (None, inspect(twin))}
    tally["derived"] += len(remaining & derived)
    return [path for path in candidates if path in remaining and path not in derived]


def _claimed_addresses(root: Root, names: Collection[str] | None, stems: Collection[str]) -> Iterator[str]:
    for holder in root.holders + root.above:
        try:
            yield from holder.addresses_near(names, stems)
        except (Unreadable, ConfigError) as error:
            raise UnreadableNeighbour(holder.code, error) from error
    for holder in root.below:
        with suppress(Unreadable, ConfigError):  # what lies in its own root is ceded to it anyway
            yield from holder.addresses_near(names, stems)
    for holder in root.apart:
        yield from (address for (address,) in holder.addresses_elsewhere)
