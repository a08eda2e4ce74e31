"""`plans`."""

import sys
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any

import click

from stocktake.cli import output
from stocktake.cli.options import (
    Format,
    all_units_option,
    by_option,
    config_option,
    duration,
    format_option,
    issue_argument,
    ready_store,
    store_transaction,
)
from stocktake.core.errors import Refused, StocktakeError
from stocktake.core.model import SAMPLE_SIZE
from stocktake.core.text import plural, size

group = click.Group("plans", help="Review, approve and undo repairs.")

plan_argument = click.argument("plan_id", type=int, metavar="PLAN", help="A plan's id.")
_WORKER_HINT = "If no worker is running, run `stocktake worker --drain`."


class PlanStatusChoice(StrEnum):
    pending = "pending"
    approved = "approved"
    applied = "applied"
    skipped = "skipped"
    rejected = "rejected"
    superseded = "superseded"
    failed = "failed"
    undone = "undone"


@group.command("list")
@config_option
@click.option("--status", type=click.Choice(PlanStatusChoice), help="Only plans with this status.")
@format_option
def list_(config_file: Path | None, status: PlanStatusChoice | None, form: Format) -> None:
    """List plans, newest first."""
    from stocktake.cleanup import plans

    with store_transaction(config_file) as transaction:
        found = plans.list_plans(transaction, status=status.value if status else None)
    if form is Format.json:
        output.print_json([plan.to_json() for plan in found])
    elif found:
        rows = ([str(p.id), p.action, p.coalesce_key, p.count, p.status, p.proposed_at, p.caveat or ""] for p in found)
        output.print_table(["id", "action", "issue", "units", "status", "proposed", ""], rows)
        if troubled := next((plan for plan in found if plan.job_trouble), None):
            output.say(f"`stocktake plans show {troubled.id}` gives the error.", "dim")
    else:
        output.say("No plans. A worker proposes them after a scan, and so does `stocktake plans propose`.")


@group.command
@plan_argument
@config_option
@all_units_option
@format_option
def show(plan_id: int, config_file: Path | None, all_units: bool, form: Format) -> None:
    """Show exactly what a plan changes, and who decided what."""
    from stocktake.cli.plan_text import print_plan, read_plan

    with store_transaction(config_file) as transaction:
        plan = read_plan(transaction, plan_id, None if all_units else SAMPLE_SIZE)
    if form is Format.json:
        output.print_json(plan.to_json())
    else:
        print_plan(plan)


@group.command
@issue_argument
@click.option("--action", required=True, help="The one that the issue's advice names, such as quarantine or restore.")
@by_option
@click.option("--from", "source", metavar="DIR", help="For restore: a backup's folder, or its s3:// address.")
@click.option(
    "--match",
    multiple=True,
    metavar="GLOB",
    help="Take the units that match, in place of those that a row gave up. Written as in `ignore`; can be repeated.",
)
@config_option
@format_option
def propose(
    name: str, action: str, by: str, source: str | None, match: tuple[str, ...], config_file: Path | None, form: Format
) -> None:
    """Make a plan for an issue. Nothing changes until it is approved."""
    from stocktake.cleanup import propose as planner
    from stocktake.cli.plan_text import print_plan, read_plan

    options = {} if source is None else {"from": source}
    with ready_store(config_file, needs_registries=True) as store:
        try:
            with output.progress("Checking each unit again"):
                plan_id = planner.propose(store, name, action, by, options=options, match=match).id
        except planner.NothingAbandoned as refusal:
            output.warn(f"stocktake: {refusal}")
            for line in refusal.groups:
                output.warn(f"  {line}")
            sys.exit(refusal.exit_code)
        with store.transaction() as transaction:
            plan = read_plan(transaction, plan_id, SAMPLE_SIZE)
    if form is Format.json:
        output.print_json(plan.to_json())
    else:
        print_plan(plan)


@group.command
@plan_argument
@by_option
@click.option("--allow-large", is_flag=True, help="Consent to a plan that is large, for the reasons that it gives.")
@config_option
@format_option
def approve(plan_id: int, by: str, allow_large: bool, config_file: Path | None, form: Format) -> None:
    """Approve a plan's list of units, for a worker to apply."""
    from stocktake.cleanup import plans

    try:
        with store_transaction(config_file) as transaction:
            plan = plans.approve(transaction, plan_id, by, allow_large=allow_large)
    except plans.NeedsConsent as refusal:
        raise Refused(f"{refusal} If you are sure, approve it with --allow-large.") from refusal
    _tell(plan.to_json(), form, f"Approved plan {plan_id}. A worker will apply it. {_WORKER_HINT}")


@group.command
@plan_argument
@by_option
@click.option("--reason", help="Why, for the audit log.")
@click.option("--seen", type=click.Choice(PlanStatusChoice), help="Refuse unless the plan still has this status.")
@config_option
@format_option
def reject(
    plan_id: int, by: str, reason: str | None, seen: PlanStatusChoice | None, config_file: Path | None, form: Format
) -> None:
    """Turn a plan down."""
    from stocktake.cleanup import plans

    with store_transaction(config_file) as transaction:
        before = plans.find_plan(transaction, plan_id, lock=True)
        plan = plans.reject(transaction, plan_id, by, reason, seen=seen and seen.value)
    consequence = "Its units will not be proposed again unasked until the issue resolves."
    if before.status == "approved":
        _tell(plan.to_json(), form, f"Withdrew plan {plan_id}, which {before.decided_by} had approved. {consequence}")
    else:
        _tell(plan.to_json(), form, f"Rejected plan {plan_id}. {consequence}")


@group.command
@plan_argument
@by_option
@config_option
@format_option
def undo(plan_id: int, by: str, config_file: Path | None, form: Format) -> None:
    """Restore what a plan removed or overwrote. Nothing newer is overwritten."""
    from stocktake.cleanup import plans

    with store_transaction(config_file) as transaction:
        plan = plans.request_undo(transaction, plan_id, by)
    _tell(plan.to_json(), form, f"A worker will undo plan {plan_id}. {_WORKER_HINT}")


def _tell(plan: Mapping[str, Any], form: Format, sentence: str) -> None:
    if form is Format.json:
        output.print_json(plan)
    else:
        output.say(sentence)


@group.command
@by_option
@click.option("--older-than", default="30d", metavar="TIME", help="Only what was moved at least this long ago.")
@click.option("--replaced", is_flag=True, help="Also the files that a restore replaced, which may hold edits.")
@click.option("--yes", is_flag=True, help="Delete without asking.")
@config_option
def purge(by: str, older_than: str, replaced: bool, yes: bool, config_file: Path | None) -> None:
    """Delete old quarantined files for good. This cannot be undone."""
    from stocktake.cleanup.purge import find_purgeable, purge_one

    age, exit_code = duration(older_than, "--older-than"), 0
    with ready_store(config_file, needs_registries=True) as store:
        found = find_purgeable(store, age, replaced=True)
        old = [each for each in found if replaced or not each.was_replaced]
        if left := sum(each.files for each in found) - sum(each.files for each in old):
            output.say(f"Leaving {plural(left, 'file')} that a restore replaced, since such a file may hold an edit.")
            output.say("--replaced deletes those too.", "dim")
        if not old:
            output.say(f"No file that may be purged has been in quarantine for {older_than}.")
            return
        rows = ([each.label, each.place, each.finished_at, each.files, size(each.bytes)] for each in old)
        output.print_table(["what", "from", "quarantined", "files", "size"], rows)
        question = f"Delete {plural(sum(each.files for each in old), 'file')} for good?"
        if not yes and not (sys.stdin and sys.stdin.isatty() and _confirmed(question)):
            raise Refused("Nothing was deleted. Confirm at the prompt, or pass --yes.")
        for each in old:
            try:
                output.say(purge_one(store, each, by))
            except StocktakeError as error:  # what stands in the way of one may not concern the others
                output.warn(f"stocktake: {each.label}: {error}")
                exit_code = max(exit_code, error.exit_code)
    sys.exit(exit_code)


def _confirmed(question: str) -> bool:
    try:
        return click.confirm(question)
    except click.Abort:  # Ctrl-D
        print()
        return False
