"""A plan, written for whoever must decide it."""

from dataclasses import dataclass
from typing import Any

from stocktake.cleanup import plans
from stocktake.cleanup.plans import PlanUnit
from stocktake.cleanup.standing import Standing, read_standing, unit_to_json
from stocktake.cli.output import print_table, say
from stocktake.cli.report_text import print_units
from stocktake.core.text import plural, size
from stocktake.core.units import Unit
from stocktake.store.session import Transaction


@dataclass(frozen=True)
class ShownPlan:
    standing: Standing
    units: list[PlanUnit]
    unmendable: list[Unit]

    def to_json(self) -> dict[str, Any]:
        return self.standing.to_json() | {
            "units": [unit_to_json(self.standing.plan, unit) for unit in self.units],
            "unmendable_units": [{"unit": name, "reason": reason} for name, reason in self.unmendable],
        }


def read_plan(transaction: Transaction, plan_id: int, most_units: int | None) -> ShownPlan:
    return ShownPlan(
        read_standing(transaction, plan_id),
        plans.plan_units(transaction, plan_id, most_units),
        plans.unmendable_units(transaction, plan_id, most_units),
    )


def print_plan(shown: ShownPlan) -> None:
    standing, plan = shown.standing, shown.standing.plan
    say(f"Plan {plan.id}: {plan.action} for {plan.coalesce_key} ({plan.status})", "bold")
    _print_summary(standing)
    if shown.units:
        say()
        rows = ([unit.unit, unit.change, plan.word_for(unit.state), unit.note or ""] for unit in shown.units)
        print_table(["unit", "change", "state", ""], rows)
        if plan.count > len(shown.units):
            say(f"... and {plan.count - len(shown.units):,} more (--all-units lists them)", "dim")
    if shown.unmendable:
        say()
        say("It leaves out:", "yellow")
        print_units(shown.unmendable, plan.unmendable)
    say()
    entries = []
    for entry in standing.log:
        is_said_above = entry.note in (plan.description, plan.outcome)
        entries.append([entry.at, entry.actor, entry.act, "" if is_said_above else entry.note or ""])
    print_table(["when", "who", "what", ""], entries)
    if plan.status == "pending":
        say()
        if plan.is_large:
            say("Next: find out whether the reasons above point to a mistake.")
            say(f"If they do, run `stocktake plans reject {plan.id} --by NAME`.")
        else:
            say(f"Next: `stocktake plans approve {plan.id} --by NAME`")


def _print_summary(standing: Standing) -> None:
    plan = standing.plan
    say(plan.description, indent=2)
    for line in plan.preview:
        say(line, "cyan", indent=4)
    if plan.left_out:
        say(f"It leaves out {plural(plan.left_out, 'unit')} of the issue.", indent=2)
    if plan.bytes:
        say(f"Its files hold {size(plan.bytes)}.", indent=2)
    say(standing.reversibility, indent=2)
    if plan.is_large:
        say("It needs --allow-large:" if plan.status == "pending" else "It counts as large:", "yellow", indent=2)
        for reason in plan.large_reasons:
            say(reason, "yellow", indent=4)
    if plan.outcome:
        say(f"Outcome: {plan.outcome}", indent=2)
    if standing.activity:
        say(standing.activity, "yellow", indent=2)
