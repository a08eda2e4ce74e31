"""`issues list`, `show` and `archive`."""

import itertools
from collections.abc import Mapping
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Any

import typer

from stocktake.cli import output
from stocktake.cli.decider import Decider, name_of
from stocktake.cli.options import AllUnits, ConfigFile, Format, Formatted, IssueName, ready_store, store_transaction
from stocktake.conditions import CONDITIONS
from stocktake.errors import ConfigError
from stocktake.model import SAMPLE_SIZE
from stocktake.units import Unit

app = typer.Typer(help="List, show and archive issues.", no_args_is_help=True)

_INTERNAL = ("finding_id", "issue_key", "urgency", "holds", "digest")
_TIMELINE_LENGTH = 20


class Status(StrEnum):
    open = "open"
    archived = "archived"
    resolved = "resolved"
    all = "all"


class ShowFormat(StrEnum):
    text = "text"
    json = "json"
    csv = "csv"


def _public(issue: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in issue.items() if name not in _INTERNAL}


@app.command("list")
def list_(
    config_file: ConfigFile = None,
    status: Annotated[Status, typer.Option(help="Which issues to list.")] = Status.open,
    form: Formatted = Format.text,
) -> None:
    """List Stocktake's issues, most urgent first."""
    from stocktake.issues.lookup import list_issues

    with store_transaction(config_file) as transaction:
        issues = list_issues(transaction, None if status is Status.all else status.value)
    if form is Format.json:
        output.print_json([_public(issue) for issue in issues])
    elif issues:
        rows = (
            [str(each["id"]), each["coalesce_key"], each["count"], each["severity"], _state(each), each["last_seen_at"]]
            for each in issues
        )
        output.print_table(["id", "issue", "count", "severity", "status", "last seen"], rows)
    else:
        output.say("No issues." if status is Status.all else f"No {status} issues.")


def _state(issue: Mapping[str, Any]) -> str:
    return f"{issue['status']}{'' if issue['rechecked'] else ', not rechecked'}"


@app.command()
def show(
    name: IssueName,
    config_file: ConfigFile = None,
    form: Annotated[ShowFormat, typer.Option("--format", help="CSV lists every unit.")] = ShowFormat.text,
    all_units: AllUnits = False,
) -> None:
    """Show an issue with its evidence, units and timeline."""
    from stocktake.events.outbox import recent_events
    from stocktake.issues import unit_lists
    from stocktake.issues.lookup import find_issue

    with ready_store(config_file) as store:
        with store.transaction() as transaction:
            issue = find_issue(transaction, name)
            limit = None if all_units and form is not ShowFormat.csv else SAMPLE_SIZE
            issue["units"] = unit_lists.first_units(transaction, issue["finding_id"], limit)
            issue["events"] = recent_events(transaction, _TIMELINE_LENGTH, issue["finding_id"])
        if form is ShowFormat.csv:
            units = unit_lists.all_units(store.transaction, issue)
            output.print_csv([unit] for unit in itertools.chain(["unit"], units))
        elif form is ShowFormat.json:
            output.print_json(_public(issue))
        else:
            _print_issue(issue)
    if 0 < issue["units_kept"] < issue["count"]:
        typer.echo(f"The list is cut: {issue['units_kept']:,} of {issue['count']:,} units are kept.", err=True)


def _print_issue(issue: Mapping[str, Any]) -> None:
    from stocktake.cli.report_text import print_units

    output.say(f"{CONDITIONS[issue['condition']].title} ({issue['coalesce_key']})", "bold")
    output.say(issue["summary"], indent=2)
    print_units([Unit(name) for name in issue["units"]], issue["count"])
    if issue["holds"]:
        output.say(f"Next: {issue['next_action']}", indent=2)
    output.say()
    facts = {name: issue[name] for name in ("issue_type", "severity", "first_seen_at", "last_seen_at")}
    facts |= {name: issue[name] for name in ("occurrence_count", "reopen_count", "archived_until") if issue[name]}
    evidence = {name: value for name, value in issue["evidence"].items() if name != "examples"}
    for name, value in {"id": str(issue["id"]), "status": _state(issue), **facts, **evidence}.items():
        output.say(f"{name}: {_flat(value)}", indent=2)
    output.say()
    rows = ([e["created_at"], e["event_type"], e["count"], e["actor"] or "", e["note"] or ""] for e in issue["events"])
    output.print_table(["when", "event", "count", "by", "note"], rows)


def _flat(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_flat(part)}" for name, part in value.items()) or "-"
    return "; ".join(map(_flat, value)) if isinstance(value, list) else output.shown(value)


@app.command()
def archive(
    name: IssueName,
    reason: Annotated[str, typer.Option(help="Why this mismatch is acceptable.")],
    until: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Reopen then: a date such as 2030-01-31, or a length such as 7d.")
    ] = None,
    by: Decider = None,
    config_file: ConfigFile = None,
    form: Formatted = Format.text,
) -> None:
    """Silence an issue until it gets worse. It stays flagged on the status surface."""
    from stocktake.issues import lifecycle

    moment = _moment(until) if until else None
    with store_transaction(config_file) as transaction:
        issue = lifecycle.archive(transaction, name, reason=reason, by=name_of(by), until=moment)
    if form is Format.json:
        output.print_json(_public(issue))
    else:
        deadline = f", or on {output.shown(moment)}" if moment else ""
        output.say(f"Archived {issue['coalesce_key']}. It reopens on a new unit or a higher count{deadline}.")


def _moment(text: str) -> datetime:
    from stocktake.config.values import parse_duration

    try:
        if text[:4].isdigit() and text[4:5] == "-":
            return datetime.fromisoformat(text).astimezone()
        return datetime.now(UTC) + parse_duration(text)
    except (ValueError, OverflowError) as error:
        raise ConfigError(f"--until takes a date such as 2030-01-31 or a length such as 7d, not '{text}'.") from error
