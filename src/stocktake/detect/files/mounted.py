"""Tells a loss of files from a volume that is not mounted."""

from collections.abc import Collection, Sequence

from stocktake.detect.files.absent import RowVerdicts
from stocktake.detect.files.owners import Census
from stocktake.detect.files.roots import Root
from stocktake.errors import Unreadable

FEW_ABSENT = 10
BELIEVABLE_LOSS = 0.9


def require_the_right_root(root: Root, census: Census, every_verdict: Sequence[RowVerdicts]) -> None:
    """Raise `Unreadable` if so much is absent that the root may be a bare mount point. A marker settles the doubt."""
    for rule in root.below:
        folder = rule.store.location.removeprefix(root.store.location)
        if any(folder in verdict.absent_in for verdict in every_verdict):
            rule.store.require_mounted(rule.marker)
    # Files that the application makes again may well have been cleared out, so they count only if they are all.
    verdicts = [each for each in every_verdict if not each.rule.settings.remake] or every_verdict
    absent = sum(verdict.reasons["absent"] for verdict in verdicts)
    if root.marker or not absent:
        return
    advice = "Is the volume mounted? If this is the right place, set a `marker` and restore the files"
    unlisted = any(verdict.rows.gap_parts["rows_whose_file_is_not_listed"] for verdict in every_verdict)
    if census.listed == census.ignored + census.in_inner_roots and not unlisted:
        raise Unreadable(f"{root.store.location} holds no file, while rows expect {absent:,}. {advice}")
    expected = sum(verdict.rows.with_a_path for verdict in verdicts)
    if absent > FEW_ABSENT and absent > BELIEVABLE_LOSS * expected and _several_rows_lack_a_file(verdicts):
        raise Unreadable(f"{root.store.location} lacks {absent:,} of the {expected:,} files that rows expect. {advice}")


def _several_rows_lack_a_file(verdicts: Collection[RowVerdicts]) -> bool:
    """A row counts once, however many of its files are absent."""
    rows = set()
    for verdict in verdicts:
        query, absent = verdict.rule.query, (fault for fault in verdict.faults if fault.reason == "absent")
        for number, fault in enumerate(absent):
            rows.add((verdict.rule.code, fault.unit if query.rows.has_unique_names or query.repeats_rows else number))
            if len(rows) > FEW_ABSENT:
                return True
    return False
