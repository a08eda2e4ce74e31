"""Makes a plan: an action, and an exact list of units."""

import hashlib
import json
from collections.abc import Sequence

from stocktake.cleanup import plans
from stocktake.cleanup.actions.base import Proposal
from stocktake.cleanup.actions.table import ACTIONS
from stocktake.cleanup.context import blindness, open_action, target_of
from stocktake.db.queries import Queries
from stocktake.errors import Refused
from stocktake.issues.lifecycle import lock_issues
from stocktake.issues.lookup import find_issue
from stocktake.issues.unit_lists import first_units
from stocktake.store.session import Record, Store, Transaction

QUERIES = Queries(__file__)
MAX_PLAN_UNITS = 250_000


def propose(store: Store, issue_name: str, action: str, by: str | None, *, automatic: bool = False) -> Record:
    """Store a plan and return it. `by` is the person who asks, or None for the workflow.

    An `automatic` plan is approved at once, unless it is large.
    """
    with store.transaction() as transaction:
        issue = _plannable(transaction, issue_name, action, by)
        units, wanted = _units(transaction, issue, action, by)
    with open_action(store, issue, action) as planner:
        proposal, target = planner.propose(units), target_of(planner, action)
        # A plan that takes only the first part of a long list is as grave as the whole list.
        gravity = proposal.removes * wanted // len(units) if units else proposal.removes
        is_large = planner.context.is_large(gravity, proposal.scope_size)
    if not proposal.items:
        raise Refused(f"There is nothing left for {action} to do in {issue['coalesce_key']}. Scan again.")
    draft = {
        "finding_id": issue["finding_id"],
        "action": action,
        "description": proposal.description,
        "preview": [*proposal.preview, *_about_the_call(target["call"])],
        "target": json.dumps(target),
        "digest": _digest(proposal, json.dumps(target)),
        "unit_count": len(proposal.items),
        "left_out": max(issue["count"] - len(proposal.items), 0) if issue["units_kept"] else 0,
        **{name: getattr(proposal, name) for name in ("bytes", "removes", "scope_size", "undoable")},
        "is_large": is_large,
        "asked_for": by is not None,
        "proposed_by": by or plans.WORKFLOW,
    }
    with store.transaction() as transaction:
        lock_issues(transaction)
        if _plannable(transaction, issue["coalesce_key"], action, by)["digest"] != issue["digest"] and by is None:
            raise Refused("A scan changed the issue meanwhile, and has woken the workflow again.")
        plan_id = _store(transaction, draft, proposal)
        plan = plans.find_plan(transaction, plan_id)
        if automatic and not is_large and not plan["asked_for"]:
            return plans.approve(transaction, plan_id, "cleanup.auto")
        return plan


def _plannable(transaction: Transaction, issue_name: str, action: str, by: str | None) -> Record:
    issue = find_issue(transaction, issue_name)
    key, actions = issue["coalesce_key"], ACTIONS.get(issue["condition"], {})
    if action not in actions:
        choice = f"Choose {' or '.join(actions)}." if actions else f"It needs a person: {issue['next_action']}"
        raise Refused(f"There is no action '{action}' for {key}. {choice}")
    if not issue["holds"] or (by is None and issue["status"] != "open"):
        raise Refused(f"{key} is {issue['status']}, so it needs no plan.")
    if why := blindness(transaction, issue["entity_code"]):
        raise Refused(f"No plan is made while the source is unverifiable. {why}")
    if not issue["rechecked"]:
        raise Refused(f"No plan is made for {key}, because the last scan did not check it.")
    if running := transaction.value(QUERIES["unfinished"], issue):
        raise Refused(f"A worker has yet to finish applying or undoing plan {running} for {key}.")
    return issue


def _units(transaction: Transaction, issue: Record, action: str, by: str | None) -> tuple[list[str], int]:
    """The units for one plan, and how many there are for all plans."""
    if by is not None:
        return first_units(transaction, issue["finding_id"], MAX_PLAN_UNITS), issue["count"]
    about = {"finding_id": issue["finding_id"], "action": action}
    refused = {row["unit"] for row in transaction.execute(QUERIES["turned_down"], about)}
    units = first_units(transaction, issue["finding_id"], MAX_PLAN_UNITS + len(refused))
    remaining = [unit for unit in units if unit not in refused][:MAX_PLAN_UNITS]
    if refused and not remaining:
        raise Refused("A person has rejected or undone this repair, so it is not proposed again unasked.")
    return remaining, issue["count"] - (len(units) - len(remaining))


def _about_the_call(function: str | None) -> Sequence[str]:
    return [f"First runs the site's function {function}(). An undo does not reverse that."] if function else []


def _digest(proposal: Proposal, target: str) -> str:
    digest = hashlib.sha256(f"{target}{proposal.description}".encode())
    for item in proposal.items:
        digest.update(json.dumps([item.unit, item.detail]).encode())
    return digest.hexdigest()


def _store(transaction: Transaction, draft: Record, proposal: Proposal) -> int:
    """Add the plan in place of the pending one. The workflow leaves an equal plan, or a person's, as it is."""
    pending = transaction.row(QUERIES["pending"], draft)
    if pending and not draft["asked_for"] and (pending["asked_for"] or pending["digest"] == draft["digest"]):
        return int(pending["id"])
    if pending:
        transaction.execute(QUERIES["step_aside"], pending)
    plan_id = int(transaction.value(QUERIES["insert"], draft))
    with transaction.connection.cursor().copy(transaction.compose(QUERIES["copy_units"]), {}) as copy:
        for position, item in enumerate(proposal.items, 1):
            copy.write_row((plan_id, position, item.unit, item.change, json.dumps(item.detail)))
    plans.log(transaction, plan_id, draft["proposed_by"], "proposed", draft["description"])
    if pending:
        supersede(transaction, pending["id"], f"plan {plan_id} replaces it")
    return plan_id


def supersede(transaction: Transaction, plan_id: int, reason: str) -> None:
    """Retire a plan that nobody decided. Its units go, because a busy site would pile up a list with every scan."""
    transaction.execute(QUERIES["supersede"], {"id": plan_id, "reason": reason})
    plans.log(transaction, plan_id, plans.WORKFLOW, "superseded", reason)
