"""Tells a loss of files from a volume that is not mounted. A scan and a plan count differently, and judge alike."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from stocktake.core.errors import Unreadable
from stocktake.core.paths import fold
from stocktake.detect.files.absent import RowVerdicts
from stocktake.detect.files.owners import RootCounts
from stocktake.detect.files.roots import Root
from stocktake.integrations.quarantined import in_quarantine

FEW_ABSENT = 10
BELIEVABLE_LOSS = 0.9
_MOST_IN_A_MOUNT_POINT = 100  # uploads since the last scan, which would have noticed a volume that is away


class _Loss(NamedTuple):
    holds_a_file: bool
    expected: int  # files
    absent: int
    rows: int  # that lack a file; it need not be counted past `FEW_ABSENT`


def _require_believable(root: Root, loss: _Loss) -> None:
    """Raise `Unreadable` if so much is absent that the root may be a bare mount point. A marker settles the doubt."""
    if root.marker:
        return
    place = root.store.location
    if not loss.holds_a_file and _is_only_owned(root):
        raise Unreadable(
            f"{place} holds no file, while rows may own some. Is the volume mounted? If this is the right place, "
            "set a `marker`"
        )
    if not loss.absent:
        return
    advice = "Is the volume mounted? If this is the right place, set a `marker` and restore the files"
    if not loss.holds_a_file:
        raise Unreadable(f"{place} holds no file, while rows expect {loss.absent:,}. {advice}")
    if loss.rows > FEW_ABSENT and loss.absent > BELIEVABLE_LOSS * loss.expected:
        raise Unreadable(f"{place} lacks {loss.absent:,} of the {loss.expected:,} files that rows expect. {advice}")


def _is_only_owned(root: Root) -> bool:
    """Whether rows own files here, and no rule expects one. No loss could then show that the volume is away."""
    if any(rule.settings.expects_a_file for rule in root.rules + root.rules_above):
        return False
    return any(sum(map(len, rule.query.owned_paths())) for rule in root.rules)


def require_the_right_root(root: Root, counts: RootCounts, every_verdict: Sequence[RowVerdicts]) -> None:
    """For a scan, which has counted everything."""
    for rule in root.below:
        folder = rule.store.location.removeprefix(root.store.location)
        if any(folder in verdict.absent_in for verdict in every_verdict):
            rule.store.require_mounted(rule.marker)
    # Files that the application makes again may well have been cleared out, so they count only if they are all.
    verdicts = [each for each in every_verdict if not each.rule.settings.remake] or every_verdict
    unlisted = any(verdict.rows.gap_parts["rows_whose_file_is_not_listed"] for verdict in every_verdict)
    holds_a_file = unlisted or counts.listed > counts.ignored + counts.in_inner_roots
    if not every_verdict:  # a plan may have moved the last file, and no row misses it
        holds_a_file |= counts.quarantined.count > 0
    loss = _Loss(
        holds_a_file=holds_a_file,
        expected=sum(verdict.rows.with_a_path for verdict in verdicts),
        absent=sum(verdict.reasons["absent"] for verdict in verdicts),
        rows=_rows_that_lack_a_file(verdicts),
    )
    _require_believable(root, loss)


def _rows_that_lack_a_file(verdicts: Collection[RowVerdicts]) -> int:
    """A row counts once, however many of its files are absent."""
    rows = set()
    for verdict in verdicts:
        query = verdict.rule.query
        has_names = query.rows.has_unique_names or query.repeats_rows
        for number, fault in enumerate(fault for fault in verdict.faults if fault.reason == "absent"):
            rows.add((verdict.rule.code, fault.unit if has_names else number))
            if len(rows) > FEW_ABSENT:
                return len(rows)
    return len(rows)


def require_mounted_now(root: Root) -> None:
    """For a plan, which asks before each batch. Only a root that holds few files is held against its rows."""
    root.require_mounted()
    if root.marker:
        return
    listed = list(islice(_signs_of_life(root), _MOST_IN_A_MOUNT_POINT))
    if len(listed) < _MOST_IN_A_MOUNT_POINT:
        _require_believable(root, _loss_in_a_small_root(root, listed))


def _signs_of_life(root: Root) -> Iterator[str]:
    for path, _ in root.store.listing(may_skip=lambda _: True):
        if in_quarantine(path) or not root.is_ignored(path):
            yield path


def _loss_in_a_small_root(root: Root, listed: Sequence[str]) -> _Loss:
    folded, inspect = set(map(fold, listed)), root.store.inspector(0)
    has_links = root.store.links is not None and root.store.links.exist()
    has_unlisted = has_links or any(rule.settings.ignore for rule in root.rules_around)
    expected, absent, rows = 0, 0, set[tuple[str, str]]()
    for rule in [rule for rule in root.rules if not rule.settings.remake] or root.rules:
        for row in rule.expected():
            expected += 1
            if row.is_recent or not (row.paths or row.patterns) or not folded.isdisjoint(map(fold, row.paths)):
                continue
            if (row.patterns and any(map(row.fits, listed))) or (has_unlisted and any(map(inspect, row.paths))):
                continue
            absent += 1
            if len(rows) <= FEW_ABSENT:
                rows.add((rule.code, row.unit))
    return _Loss(bool(listed) or absent < expected, expected, absent, len(rows))
