"""Makes a plan: an action, and an exact list of units."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass

from stocktake.cleanup import plans
from stocktake.cleanup.actions.base import Action, Proposal
from stocktake.cleanup.actions.table import ACTIONS
from stocktake.cleanup.context import action_to_propose, why_unverifiable
from stocktake.cleanup.records import Plan
from stocktake.db.identity import DatabaseIdentity, identify
from stocktake.db.queries import Queries
from stocktake.errors import Refused
from stocktake.issues.lifecycle import lock_issues
from stocktake.issues.lookup import Issue, find_issue
from stocktake.issues.unit_lists import first_names
from stocktake.store.binding import require_bound
from stocktake.store.session import Store, Transaction
from stocktake.text import printable

QUERIES = Queries(__file__)
MAX_PLAN_UNITS = 250_000
_REASONS_SHOWN = 3


@dataclass(frozen=True)
class _Draft:
    """The row of a plan that is about to be stored."""

    finding_id: int
    action: str
    description: str
    preview: list[str]
    target: str  # JSON
    options: str  # JSON
    digest: str
    unit_count: int
    left_out: int
    unmendable: int
    bytes: int
    removes: int
    scope_size: int
    undoable: bool
    is_large: bool
    large_reasons: list[str]
    asked_for: bool
    proposed_by: str


def propose(
    store: Store,
    issue_name: str,
    action: str,
    by: str | None,
    *,
    options: Mapping[str, str] | None = None,
    automatic: bool = False,
) -> Plan:
    """Store a plan and return it. `by` is the person who asks, or None for the workflow.

    An `automatic` plan is approved at once, unless it is large or its action removes data.
    """
    with store.transaction() as transaction:
        issue = _plannable(transaction, issue_name, action, by)
        units, wanted = _units(transaction, issue, action, by)
    for name in options or ():
        if name not in ACTIONS[issue.condition][action].option_names:
            raise Refused(f"The action {action} does not take --{name}.")
    with action_to_propose(store, issue, action, options or {}, is_asked_for=by is not None) as planner:
        proposal = planner.propose(units)
        if not proposal.items:
            raise Refused(_nothing_to_do(issue, action, proposal))
        database = identify(planner.site.reader.rows)
        draft = _draft(planner, action, proposal, wanted / len(units) if units else 1, by)
    with store.transaction() as transaction:
        lock_issues(transaction)
        require_bound(transaction, database)
        if _plannable(transaction, issue.coalesce_key, action, by).digest != issue.digest and by is None:
            raise Refused("A scan changed the issue meanwhile, and has woken the workflow again.")
        plan = plans.find_plan(transaction, _store(transaction, draft, proposal, database))
        if automatic and not (plan.is_large or plan.asked_for or planner.removes_data):
            return plans.approve(transaction, plan.id, "cleanup.auto")
        return plan


def _plannable(transaction: Transaction, issue_name: str, action: str, by: str | None) -> Issue:
    issue = find_issue(transaction, issue_name)
    key, actions = issue.coalesce_key, ACTIONS.get(issue.condition, {})
    if action not in actions:
        choice = f"Choose {' or '.join(actions)}." if actions else f"It needs a person: {issue.next_action}"
        raise Refused(f"There is no action '{action}' for {key}. {choice}")
    if not issue.holds or (by is None and issue.status != "open"):
        raise Refused(f"{key} is {issue.status}, so it needs no plan.")
    if objection := actions[action].objection(transaction.config, issue):
        raise Refused(objection)
    if why := why_unverifiable(transaction, issue):
        raise Refused(f"No plan is made while the source is unverifiable. {why}")
    if not issue.rechecked:
        raise Refused(f"No plan is made for {key}, because the last scan did not check it.")
    if running := transaction.value(QUERIES["unfinished"], {"finding_id": issue.finding_id}):
        raise Refused(f"A worker has yet to finish applying or undoing plan {running} for {key}.")
    return issue


def _units(transaction: Transaction, issue: Issue, action: str, by: str | None) -> tuple[list[str], int]:
    """The units for one plan, and how many there are for all plans."""
    if by is not None:
        return first_names(transaction, issue.finding_id, MAX_PLAN_UNITS), issue.count
    refused = set(transaction.column(QUERIES["turned_down"], {"finding_id": issue.finding_id, "action": action}))
    units = first_names(transaction, issue.finding_id, MAX_PLAN_UNITS + len(refused))
    remaining = [unit for unit in units if unit not in refused][:MAX_PLAN_UNITS]
    if refused and not remaining:
        raise Refused("This repair was rejected or undone, or is still under way, so it is not proposed again unasked.")
    return remaining, issue.count - (len(units) - len(remaining))


def _nothing_to_do(issue: Issue, action: str, proposal: Proposal) -> str:
    if not proposal.unmendable:
        return f"There is nothing left for {action} to do in {issue.coalesce_key}. Scan again."
    reasons = "; ".join(f"{name}: {reason.rstrip('.')}" for name, reason in proposal.unmendable[:_REASONS_SHOWN])
    more = len(proposal.unmendable) - _REASONS_SHOWN
    return f"{action} can mend no unit of {issue.coalesce_key}. {reasons}{f'; and {more:,} more' if more > 0 else ''}."


def _draft(planner: Action, action: str, proposal: Proposal, parts: float, by: str | None) -> _Draft:
    """`parts` is how many plans of this size the whole issue would take."""
    context, issue = planner.context, planner.context.issue
    function = context.site.config.cleanup.call.get(action)
    call = [f"First runs the site's function {function}(). An undo does not reverse that."] if function else []
    target, options = json.dumps({**planner.target(), "call": function}), json.dumps(dict(context.options))
    reasons = list(proposal.large_reasons)
    # A plan that takes only the first part of a long list is as grave as the whole list.
    if context.is_large(int(proposal.removes * parts), proposal.scope_size):
        rest = ", and is only the first part of a longer list" if parts > 1 else ""
        reasons.insert(0, f"It removes, moves or uncounts {proposal.removes:,} of {proposal.scope_size:,} units{rest}.")
    return _Draft(
        finding_id=issue.finding_id,
        action=action,
        description=proposal.description,
        preview=[*proposal.preview, *call],
        target=target,
        options=options,
        digest=_digest(proposal, f"{target}{''.join(proposal.large_reasons)}"),
        unit_count=len(proposal.items),
        left_out=max(issue.count - len(proposal.items), 0) if issue.units_kept else 0,
        unmendable=len(proposal.unmendable),
        bytes=proposal.bytes,
        removes=proposal.removes,
        scope_size=proposal.scope_size,
        undoable=proposal.undoable,
        is_large=bool(reasons),
        large_reasons=list(map(printable, reasons)),
        asked_for=by is not None,
        proposed_by=by or plans.WORKFLOW,
    )


def _digest(proposal: Proposal, terms: str) -> str:
    digest = hashlib.sha256(f"{terms}{proposal.description}".encode())
    for item in proposal.items:
        digest.update(json.dumps([item.unit, item.detail]).encode())
    return digest.hexdigest()


def _store(transaction: Transaction, draft: _Draft, proposal: Proposal, database: DatabaseIdentity) -> int:
    """Add the plan in place of the pending one. The workflow leaves an equal plan, or a person's, as it is."""
    pending = transaction.row(QUERIES["pending"], asdict(draft))
    if pending and not draft.asked_for and (pending["asked_for"] or pending["digest"] == draft.digest):
        return int(pending["id"])
    if pending:
        transaction.execute(QUERIES["step_aside"], pending)
    plan_id = int(transaction.value(QUERIES["insert"], asdict(draft) | database._asdict()))
    units = ((item.unit, item.change, json.dumps(item.detail)) for item in proposal.items)
    _copy(transaction, "copy_units", plan_id, units)
    _copy(transaction, "copy_unmendable", plan_id, ((name, printable(why)) for name, why in proposal.unmendable))
    plans.log(transaction, plan_id, draft.proposed_by, "proposed", draft.description)
    if pending:
        plans.supersede(transaction, pending["id"], f"plan {plan_id} replaces it")
    return plan_id


def _copy(transaction: Transaction, query: str, plan_id: int, rows: Iterable[Sequence[str]]) -> None:
    transaction.copy(QUERIES[query], ((plan_id, position, *row) for position, row in enumerate(rows, 1)))
