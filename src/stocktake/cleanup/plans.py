"""Plans as people deal with them: reading, approving, rejecting, and asking for an undo."""

from stocktake.db.queries import Queries
from stocktake.errors import NotFound, Refused
from stocktake.events import jobs
from stocktake.store.session import Record, Transaction

QUERIES = Queries(__file__)
WORKFLOW = "stocktake"  # the actor in the audit log where no person acted


def list_plans(
    transaction: Transaction, *, status: str | None = None, finding_id: int | None = None, limit: int | None = None
) -> list[Record]:
    """Newest first."""
    wanted = {"status": status, "finding_id": finding_id, "limit": limit}
    return transaction.rows(QUERIES["list"], wanted, plans=transaction.compose(QUERIES["plans"]))


def find_plan(transaction: Transaction, plan_id: int, *, lock: bool = False) -> Record:
    if lock:
        transaction.execute(QUERIES["lock"], {"id": plan_id})
    plan = transaction.row(QUERIES["find"], {"id": plan_id}, plans=transaction.compose(QUERIES["plans"]))
    if plan is None:
        raise NotFound(f"There is no plan {plan_id}. `stocktake plans list` shows the ids.")
    return plan


def public(plan: Record) -> Record:
    """A plan without what must not be shown, such as the name that makes its quarantine folder unguessable."""
    hidden = ("token", "digest", "call_transaction", "finished_after_scan", "finding_id", "target", "unit_count")
    return {name: value for name, value in plan.items() if name not in hidden}


def plan_units(transaction: Transaction, plan_id: int, limit: int | None, after: int = 0) -> list[Record]:
    """Units in order, each with its `position` (from 1), `change`, `state` and `note`."""
    return transaction.rows(QUERIES["units"], {"id": plan_id, "limit": limit, "after": after})


def unit_states(transaction: Transaction, plan_id: int) -> dict[str, int]:
    return {row["state"]: row["count"] for row in transaction.rows(QUERIES["states"], {"id": plan_id})}


def audit_trail(transaction: Transaction, plan_id: int) -> list[Record]:
    return transaction.rows(QUERIES["trail"], {"id": plan_id})


def log(transaction: Transaction, plan_id: int, actor: str, act: str, note: str | None = None) -> None:
    transaction.execute(QUERIES["log"], {"id": plan_id, "actor": actor, "act": act, "note": note})


def wake(transaction: Transaction, plan_id: int) -> None:
    """Have a worker do whatever the plan is waiting for."""
    jobs.defer(transaction, "plan", "cleanup", f"plan {plan_id}", plan_id=plan_id)


def approve(transaction: Transaction, plan_id: int, by: str, *, allow_large: bool = False) -> Record:
    plan = find_plan(transaction, plan_id, lock=True)
    if plan["status"] != "pending":
        raise Refused(f"Plan {plan_id} is {_standing(plan)}; only a pending plan can be approved.")
    if plan["is_large"] and not allow_large:
        raise Refused(
            f"Plan {plan_id} removes, moves or uncounts {plan['removes']:,} of {plan['scope_size']:,} units. "
            "Make sure that the data really should go, then approve it with --allow-large."
        )
    decision = {"id": plan_id, "status": "approved", "by": by, "allow_large": allow_large, "outcome": None}
    transaction.execute(QUERIES["decide"], decision)
    log(transaction, plan_id, by, "approved", "with --allow-large" if allow_large else None)
    wake(transaction, plan_id)
    return find_plan(transaction, plan_id)


def reject(transaction: Transaction, plan_id: int, by: str, reason: str | None = None) -> Record:
    """Turn down a pending plan, or withdraw an approved one that no worker has begun."""
    plan = find_plan(transaction, plan_id, lock=True)
    begun = plan["call_transaction"] or unit_states(transaction, plan_id).keys() - {"planned"}
    if plan["status"] not in ("pending", "approved") or begun:
        standing = "being applied" if plan["status"] == "approved" else _standing(plan)
        raise Refused(f"Plan {plan_id} is {standing}, so it can no longer be rejected.")
    decision = {"id": plan_id, "status": "rejected", "by": by, "allow_large": False, "outcome": reason}
    transaction.execute(QUERIES["decide"], decision)
    log(transaction, plan_id, by, "rejected", reason)
    return find_plan(transaction, plan_id)


def undo_objection(plan: Record, states: dict[str, int]) -> str | None:
    """Why the plan cannot be undone now; None if it can."""
    if not plan["undoable"]:
        return "ran the site's own SQL, which Stocktake cannot undo"
    if plan["undo_by"]:
        return f"is already being undone for {plan['undo_by']}"
    if states.keys() & {"done", "started"}:
        return None
    if "purged" in states:
        return "has had its quarantine emptied, so there is nothing left to restore"
    return f"is {plan['status']} and has no change to undo"


def request_undo(transaction: Transaction, plan_id: int, by: str) -> Record:
    """Also stops a plan that is halfway: the worker checks before each batch."""
    plan = find_plan(transaction, plan_id, lock=True)
    if objection := undo_objection(plan, unit_states(transaction, plan_id)):
        raise Refused(f"Plan {plan_id} {objection}.")
    transaction.execute(QUERIES["request_undo"], {"id": plan_id, "by": by})
    log(transaction, plan_id, by, "asked for undo")
    wake(transaction, plan_id)
    return find_plan(transaction, plan_id)


def _standing(plan: Record) -> str:
    return f"superseded ({plan['outcome']})" if plan["status"] == "superseded" else str(plan["status"])
