"""A plan, written for whoever must decide it."""

from collections.abc import Mapping
from typing import Any

from stocktake.cleanup import plans
from stocktake.cli.output import print_table, say
from stocktake.store.session import Record, Transaction
from stocktake.text import plural, size


def read_plan(transaction: Transaction, plan_id: int, most_units: int | None) -> Record:
    return plans.public(plans.find_plan(transaction, plan_id)) | {
        "units": plans.plan_units(transaction, plan_id, most_units),
        "unit_states": plans.unit_states(transaction, plan_id),
        "log": plans.audit_trail(transaction, plan_id),
    }


def print_plan(plan: Mapping[str, Any]) -> None:
    say(f"Plan {plan['id']}: {plan['action']} for {plan['coalesce_key']} ({plan['status']})", "bold")
    say(plan["description"], indent=2)
    for line in plan["preview"]:
        say(line, "cyan", indent=4)
    if plan["left_out"]:
        say(f"It leaves out {plural(plan['left_out'], 'unit')} of the issue.", indent=2)
    undo = "It can be undone." if plan["undoable"] else "It cannot be undone."
    say(f"It moves {size(plan['bytes'])}. {undo}" if plan["action"] == "quarantine" else undo, indent=2)
    if plan["is_large"]:
        say(
            f"It is large: it removes, moves or uncounts {plan['removes']:,} of {plan['scope_size']:,}.",
            "yellow",
            indent=2,
        )
    if plan["outcome"]:
        say(f"Outcome: {plan['outcome']}", indent=2)
    if units := plan["units"]:
        say()
        print_table(
            ["unit", "change", "state", ""], ([u["unit"], u["change"], u["state"], u["note"] or ""] for u in units)
        )
        if plan["count"] > len(units):
            say(f"... and {plan['count'] - len(units):,} more (--all-units lists them)", "dim")
    say()
    print_table(["when", "who", "what"], ([entry["at"], entry["actor"], entry["act"]] for entry in plan["log"]))
    if plan["status"] == "pending":
        say()
        say(f"Next: stocktake plans approve {plan['id']} --by NAME{' --allow-large' if plan['is_large'] else ''}")
