"""`issues list`, `show`, `archive` and `unarchive`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

import click

from stocktake.cli import output
from stocktake.cli.decider import decider_option, name_of
from stocktake.cli.options import (
    Format,
    all_units_option,
    config_option,
    format_option,
    issue_argument,
    ready_store,
    store_transaction,
)
from stocktake.core.errors import ConfigError
from stocktake.core.model import SAMPLE_SIZE
from stocktake.core.packing import Packed
from stocktake.core.text import plural
from stocktake.core.units import Unit
from stocktake.core.wording import described_groups, units_to_json

if TYPE_CHECKING:
    from stocktake.store.issues.lookup import Issue
    from stocktake.store.issues.search import Search
    from stocktake.store.session import Store

group = click.Group("issues", help="List, show and archive issues.")

search_option = click.option(
    "--search",
    "words",
    default="",
    show_default=False,
    metavar="WORDS",
    help="Only what holds all of these, in any order. Quotes keep a phrase together.",
)
seen_option = click.option("--seen", metavar="STATE", help="Refuse unless the issue still has this `state`.")
_EVENTS_IN_JSON = 20


class IssueStatusChoice(StrEnum):
    open = "open"
    archived = "archived"
    resolved = "resolved"
    all = "all"


class ShowFormat(StrEnum):
    text = "text"
    json = "json"
    csv = "csv"


@group.command("list")
@config_option
@click.option(
    "--status", type=click.Choice(IssueStatusChoice), default=IssueStatusChoice.open, help="Which issues to list."
)
@search_option
@format_option
def list_(config_file: Path | None, status: IssueStatusChoice, words: str, form: Format) -> None:
    """List Stocktake's issues, most urgent first."""
    from stocktake.cli.issue_text import print_issues
    from stocktake.cli.status_text import print_blind_spots
    from stocktake.store.issues.blind_spots import blind_spots, last_scan
    from stocktake.store.issues.search import Criteria, search_issues
    from stocktake.store.session import snapshot

    with ready_store(config_file) as store, snapshot(store) as transaction:
        issues = search_issues(transaction, Criteria(words, status.value, source="stocktake"), None).own
        spots, scan = blind_spots(transaction), last_scan(transaction)
    if form is Format.json:
        output.print_json([issue.to_json() for issue in issues])
        for spot in spots:
            output.warn(spot.text)
        return
    kind = "" if status is IssueStatusChoice.all else f"{status} "
    if issues:
        print_issues(issues)
    elif spots:
        output.say(f"No {kind}issue is on record{' that matches' if words else ''}, but not everything is known.")
    else:
        output.say(f"No {kind}issues{' match' if words else ''}. {scan}")
    print_blind_spots(spots)


@group.command
@issue_argument
@config_option
@click.option("--format", "form", type=click.Choice(ShowFormat), default=ShowFormat.text, help="CSV lists every unit.")
@all_units_option
@search_option
def show(name: str, config_file: Path | None, form: ShowFormat, all_units: bool, words: str) -> None:
    """Show an issue with its evidence, units and timeline."""
    from stocktake.cli.issue_text import print_issue, print_record
    from stocktake.store.events.outbox import recent_events
    from stocktake.store.issues.blind_spots import blind_spots
    from stocktake.store.issues.history import timeline
    from stocktake.store.issues.lookup import find_issue
    from stocktake.store.issues.search import MatchingUnits, Search
    from stocktake.store.issues.surface import has_catalog
    from stocktake.store.session import snapshot

    search = Search(words)
    with ready_store(config_file) as store:
        if form is ShowFormat.csv:
            _export_units(store, name, search)
            return
        with snapshot(store) as transaction:
            issue = find_issue(transaction, name)
            matching = MatchingUnits(transaction, issue, search)
            units = Packed(Unit, matching.window(SAMPLE_SIZE))
            entries = timeline(transaction, issue.finding_id)
            events = recent_events(transaction, _EVENTS_IN_JSON, issue.finding_id)
            spots = [spot for spot in blind_spots(transaction) if spot.concerns(issue)]
            with_catalog = has_catalog(transaction)
        if all_units:
            units = Packed(Unit, _matching_units(store, issue, search))
    if form is ShowFormat.json:
        more: dict[str, object] = {"events": events, "timeline": entries, "blind_spots": [spot.text for spot in spots]}
        more |= {"matches": matching.total, "groups": described_groups(issue.coalesce_key, issue.evidence)}
        output.print_json(issue.to_json() | units_to_json(units) | more)
    else:
        print_issue(issue, units, matching.total if search else None, spots)
        print_record(issue, entries, has_catalog=with_catalog)
    _warn_if_cut(issue.units_kept, issue.count)


def _export_units(store: "Store", name: str, search: "Search") -> None:
    from stocktake.store.issues.blind_spots import blind_spots
    from stocktake.store.issues.lookup import find_issue

    with store.transaction() as transaction:
        issue = find_issue(transaction, name)
        for spot in (spot for spot in blind_spots(transaction) if spot.concerns(issue)):
            output.warn(spot.text)
    output.print_csv([("unit", "detail")])
    output.print_csv(_matching_units(store, issue, search))
    _warn_if_cut(issue.units_kept, issue.count)


def _matching_units(store: "Store", issue: "Issue", search: "Search") -> Iterator[Unit]:
    from stocktake.store.issues.unit_lists import stream_units

    return (unit for unit in stream_units(store.transaction, issue) if search.matches(*unit))


def _warn_if_cut(kept: int, count: int) -> None:
    if 0 < kept < count:
        output.warn(f"The list is cut: {kept:,} of {count:,} units are kept.")


@group.command
@issue_argument
@click.option("--reason", required=True, help="Why this mismatch is acceptable.")
@click.option("--until", metavar="WHEN", help="Reopen then: a date such as 2030-01-31, or a length such as 7d.")
@decider_option
@seen_option
@config_option
@format_option
def archive(
    name: str, reason: str, until: str | None, by: str | None, seen: str | None, config_file: Path | None, form: Format
) -> None:
    """Silence an issue until it gets worse. It stays flagged on the status surface."""
    from stocktake.store.issues import decisions

    moment = _moment(until) if until else None
    with store_transaction(config_file) as transaction:
        issue = decisions.archive(transaction, name, reason=reason, by=name_of(by), until=moment, seen=seen)
    if form is Format.json:
        output.print_json(issue.to_json())
    else:
        deadline = f", or on {output.shown(issue.archived_until)}" if issue.archived_until else ""
        archived = f"Archived {issue.coalesce_key}, with {plural(issue.count, 'unit')}."
        output.say(f"{archived} It reopens on a new unit or a higher count{deadline}.")


@group.command
@issue_argument
@decider_option
@seen_option
@config_option
@format_option
def unarchive(name: str, by: str | None, seen: str | None, config_file: Path | None, form: Format) -> None:
    """Open an archived issue again."""
    from stocktake.store.issues import decisions

    with store_transaction(config_file) as transaction:
        issue = decisions.unarchive(transaction, name, by=name_of(by), seen=seen)
    if form is Format.json:
        output.print_json(issue.to_json())
    else:
        output.say(f"{issue.coalesce_key} is open again.")


def _moment(text: str) -> datetime:
    from stocktake.core.config.values import parse_duration

    try:
        if text[:4].isdigit() and text[4:5] == "-":
            return datetime.fromisoformat(text).astimezone()
        return datetime.now(UTC) + parse_duration(text)
    except (ValueError, OverflowError) as error:
        raise ConfigError(f"--until takes a date such as 2030-01-31 or a length such as 7d, not '{text}'.") from error
