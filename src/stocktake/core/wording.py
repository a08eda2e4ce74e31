"""The sentences that reports, the status, the pages and digests have in common."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from stocktake.core import groups
from stocktake.core.conditions import CONDITIONS, URGENCY
from stocktake.core.text import plural
from stocktake.core.units import Unit

# What a registry measured besides its figures. Each check adds keys of its own, so it has no fixed shape.
Details = Mapping[str, Any]

FIGURES = {
    "counted": "What the records say there is",
    "actual": "What is really there",
    "orphan": "There, but not properly on record",
    "phantom": "On record, but not there",
    "gap": "Counted less actual",
}
ISSUE_TYPES = {
    "thiếu_mã_định_danh": "No identity code",
    "thiếu_quan_hệ": "Missing relation",
    "sai_lệch_dữ_liệu": "Data mismatch",
    "count_integrity_failed": "A check or a total failed",
    "count_integrity_phantom": "Missing",
    "kb_pg_sync_drift": "Index out of step",
    "apr_phantom_applied": "Approved but not applied",
    "collection_onboarding_gap": "Not watched",
    "label_missing": "No grouping",
    "hardcode_violation": "Hard-coded in code",
    "hc_finding_builtin": "Hard-coded in SQL",
    "hc_finding_sql": "Found by an SQL check",
    "hc_finding_function": "Found by a check function",
}
# The keys of a registry's details that its findings' evidence does not repeat.
ABOUT_THE_REGISTRY = ("checked", "left_out", "notes", "roots", "missing", "damaged", "stray", "notices_loss")
# Keys of a finding's evidence, or of a registry's details, that have a place of their own wherever those are shown.
SHOWN_APART = ("examples", "toml", "content", *ABOUT_THE_REGISTRY)
# The conditions whose units come in groups of one shape, each with the action that takes a group.
GROUPED = {"stray_file": "quarantine", "ghost": "delete_points"}
# The figures of a catalog, and what explains them. Without one, people read of missing, damaged and stray files.
CATALOG_FACTS = (*FIGURES, "gap_parts", "last_scan_date", "model")

_MOST_SCOPES_NAMED = 2
_EVENTS = {
    "issue_opened": "Opened",
    "issue_resolved": "Resolved",
    "issue_archived": "Archived",
    "count_integrity.changed": "Units changed",
    "count_integrity.escalated": "Escalated",
    "label.classify": "Grouping requested",
    "pin.created": "Pinned",
    "pin.removed": "Unpinned",
}


def described(unit: Unit) -> str:
    return f"{unit.name}: {unit.detail}" if unit.detail else unit.name


def units_to_json(units: Iterable[Unit]) -> dict[str, Any]:
    names, details = [], {}
    for name, detail in units:
        names.append(name)
        if detail:
            details[name] = detail
    return {"units": names, "unit_details": details}


def groups_in(condition: str, evidence: Mapping[str, Any]) -> Sequence[groups.Group]:
    """Evidence may also have the `groups` of its registry's `group_by`, which are of another kind."""
    if condition not in GROUPED:
        return ()
    return [group for group in evidence.get("groups", ()) if "glob" in group]


def described_groups(coalesce_key: str, evidence: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Each group with its sentence, the command that takes it and, for files, the line that keeps it."""
    condition, described = coalesce_key.partition(":")[0], []
    are_files = condition == "stray_file"
    for group in groups_in(condition, evidence):
        words = {
            "sentence": groups.sentence(group, "file" if are_files else "key"),
            "command": groups.command(group, coalesce_key, GROUPED[condition]),
            "ignore": groups.ignore_line(group) if are_files else None,
        }
        described.append({**group, **words})
    return described


def event_title(event_type: str, note: str | None) -> str:
    """The note of an opening that is not the first says `reopened` or `unarchived`."""
    return note.capitalize() if note and event_type == "issue_opened" else _EVENTS.get(event_type, event_type)


def command(*words: object) -> str:
    """A command in backticks, quoted so that it can be pasted into a shell."""
    return f"`stocktake {shlex.join(map(str, words))}`"


def joined(parts: Sequence[str]) -> str:
    """Such as `a and b`, or `a, b and c`."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def brief(span: timedelta) -> str:
    """A length of time for a table's cell, such as `0.4 s`, `90 min` or `6 h`."""
    seconds = span.total_seconds()
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length or seconds == length:
            return f"{round(seconds / length, 1):g} {unit}"
    return f"{round(seconds, 1):g} s" if seconds >= 0.1 else "< 0.1 s"


class Amount(NamedTuple):
    """How much one finding is about."""

    condition: str
    scope: str
    units: int
    names_units: bool = True

    @property
    def words(self) -> tuple[str, str]:
        if self.condition == "phantom" and not self.names_units:  # a stored count that is above the rows
            return "counted row is missing", "counted rows are missing"
        if self.condition == "unverifiable" and self.names_units:
            return "file could not be read", "files could not be read"
        return CONDITIONS[self.condition].amount

    def __str__(self) -> str:
        return f"{self.units:,} {self.words[self.units != 1]}"


def what_is_wrong(amounts: Iterable[Amount]) -> str:
    """Such as `33 files are missing (photos), and 400 rows are not indexed (posts).` Empty if nothing is."""
    alike: defaultdict[tuple[str, str], list[Amount]] = defaultdict(list)
    for amount in sorted(amounts, key=lambda each: (URGENCY[each.condition], each.scope)):
        alike[amount.words].append(amount)
    clauses = []
    for group in alike.values():
        scopes = [amount.scope for amount in group]
        where = joined(scopes) if len(scopes) <= _MOST_SCOPES_NAMED else f"in {len(scopes):,} places"
        clauses.append(f"{group[0]._replace(units=sum(amount.units for amount in group))} ({where})")
    if len(clauses) > 1:
        clauses[-1] = f"and {clauses[-1]}"
    return f"{', '.join(clauses)}." if clauses else ""


def remarks(registries: Mapping[str, Details], kind: str) -> list[str]:
    """The sentences under `notes` or `left_out`, each once, after the registries that it is about."""
    codes: defaultdict[str, list[str]] = defaultdict(list)
    for code, details in registries.items():
        for sentence in details.get(kind, ()):
            codes[sentence].append(code)
    return [
        f"{joined(about) if len(about) <= _MOST_SCOPES_NAMED else plural(len(about), 'registry')}: {sentence}"
        for sentence, about in codes.items()
    ]
