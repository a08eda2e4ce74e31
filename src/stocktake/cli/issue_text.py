"""An issue, written for a person."""

from collections.abc import Sequence

from stocktake.cli.output import print_table, say, shown
from stocktake.cli.report_text import print_advice, print_groups, print_units
from stocktake.cli.status_text import print_blind_spots
from stocktake.core.conditions import CONDITIONS
from stocktake.core.model import SAMPLE_SIZE
from stocktake.core.packing import Packed
from stocktake.core.units import Unit
from stocktake.core.wording import CATALOG_FACTS, GROUPED, SHOWN_APART
from stocktake.store.issues.blind_spots import BlindSpot
from stocktake.store.issues.history import Entry
from stocktake.store.issues.lookup import Issue

_FACTS = (
    "issue_type",
    "severity",
    "first_seen_at",
    "last_seen_at",
    "occurrence_count",
    "reopen_count",
    "archived_until",
)


def print_issues(issues: Sequence[Issue]) -> None:
    rows = (
        [str(i.id), i.coalesce_key, CONDITIONS[i.condition].title, i.count, i.severity, _state(i), i.last_seen_at]
        for i in issues
    )
    print_table(["id", "issue", "what", "count", "severity", "status", "last seen"], rows)


def print_issue(issue: Issue, units: Packed[Unit], matches: int | None, spots: Sequence[BlindSpot]) -> None:
    """`matches` is how many units a search found; None without a search."""
    say(f"{CONDITIONS[issue.condition].title} ({issue.coalesce_key})", "bold")
    say(issue.summary if issue.holds else f"Resolved. When it was last seen: {issue.summary}", indent=2)
    if matches is not None:
        say(f"Units that match: {matches:,}", indent=2)
    print_units(units, issue.count if matches is None else matches)
    if issue.holds:
        print_groups(issue.coalesce_key, issue.evidence, everything=len(units) > SAMPLE_SIZE)
        print_advice(issue.next_action, issue.evidence)
    if spots:
        say()
        say("Whether this is still so is not known.", "yellow")
        print_blind_spots(spots)


def print_record(issue: Issue, timeline: Sequence[Entry], *, has_catalog: bool) -> None:
    """What the store knows about an issue besides its units."""
    facts: dict[str, object] = {"id": str(issue.id), "status": _state(issue), "state": issue.state}
    for name in _FACTS:
        if value := getattr(issue, name):
            facts[name] = value
    left_out = (*SHOWN_APART, "groups") if issue.condition in GROUPED else SHOWN_APART
    for name, value in issue.evidence.items():
        if name not in left_out and (has_catalog or name not in CATALOG_FACTS):
            facts[name] = value
    say()
    for name, value in facts.items():
        say(f"{name}: {_flat(value)}", indent=2)
    say()
    rows = ([entry.at, entry.title, entry.facts, entry.actor or "", entry.reason or ""] for entry in timeline)
    print_table(["when", "event", "", "by", "reason"], rows)


def _state(issue: Issue) -> str:
    return f"{issue.status}{'' if issue.rechecked else ', not rechecked'}"


def _flat(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_flat(part)}" for name, part in value.items()) or "-"
    return "; ".join(map(_flat, value)) if isinstance(value, list) else shown(value)
