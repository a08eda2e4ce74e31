"""Makes a plan: an action, and an exact list of units."""

import hashlib
import json
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import asdict, dataclass, replace
from itertools import islice

from stocktake.cleanup import plans
from stocktake.cleanup.actions.base import Action, Proposal
from stocktake.cleanup.actions.table import ACTIONS
from stocktake.cleanup.context import action_to_propose, why_unverifiable
from stocktake.cleanup.plans import Plan
from stocktake.core import groups
from stocktake.core.errors import Outdated, Refused, moment
from stocktake.core.text import printable
from stocktake.core.units import Unit, file_path
from stocktake.db.queries import Queries
from stocktake.db.replica import DatabaseIdentity, identify
from stocktake.detect.files.ignored import compile_globs
from stocktake.store.binding import require_bound
from stocktake.store.issues.lifecycle import lock_issues
from stocktake.store.issues.lookup import Issue, find_issue
from stocktake.store.issues.unit_lists import first_names
from stocktake.store.session import Store, Transaction

QUERIES = Queries(__file__)
MAX_PLAN_UNITS = 250_000
_REASONS_SHOWN = 3
_MOST_LEFT_OUT_NAMED = 1000  # or a plan for one file would store the names of a million others


class NothingAbandoned(Refused):
    """A plan was asked for without globs, and there is no evidence. `groups` are the lines that show what to name."""

    def __init__(self, message: str, groups: Sequence[str]) -> None:
        super().__init__(message)
        self.groups = groups


@dataclass(frozen=True)
class _Draft:
    """The row of a plan that is about to be stored."""

    finding_id: int
    action: str
    description: str
    preview: list[str]
    target: str  # JSON
    options: str  # JSON
    match: list[str]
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
    match: Sequence[str] = (),
    replaces: int | None = None,
    automatic: bool = False,
) -> Plan:
    """Store a plan and return it. `by` is the person who asks, or None for the workflow.

    `match` names the units to take in place of the abandoned ones. `replaces` is the pending plan that the person was
    shown, or 0: if it is given, another person's plan is not replaced unseen. An `automatic` plan is approved at once,
    unless it is large or its action removes data.
    """
    with store.transaction() as transaction:
        issue = _plannable(transaction, issue_name, action, by)
        units = first_names(transaction, issue.finding_id, None)
        turned_down = _turned_down(transaction, issue, action, units) if by is None else set()
    kind = ACTIONS[issue.condition][action]
    for name in options or ():
        if name not in kind.option_names:
            raise Refused(f"The action {action} does not take --{name}.")
    if match and not kind.takes_match:
        raise Refused(f"The action {action} does not take --match.")
    with action_to_propose(store, issue, action, options or {}, match, is_asked_for=by is not None) as planner:
        chosen = [unit for unit in units if unit not in turned_down]
        if kind.takes_match:
            chosen = _named_or_abandoned(planner, action, issue, chosen)
        proposal = planner.propose(chosen[:MAX_PLAN_UNITS])
        if not proposal.items:
            raise Refused(_nothing_to_do(issue, action, proposal))
        if issue.units_kept:
            left_out = _left_out(proposal, units, chosen, turned_down, match)
            proposal = replace(proposal, unmendable=[*proposal.unmendable, *islice(left_out, _MOST_LEFT_OUT_NAMED)])
        # An issue lists only so many units, and the others may be wanted too.
        wanted = len(chosen) + max(issue.count - issue.units_kept, 0)
        parts = wanted / min(len(chosen), MAX_PLAN_UNITS) if chosen else 1
        database = identify(planner.site.reader.rows)
        draft = _draft(planner, action, proposal, parts, by)
    with store.transaction() as transaction:
        lock_issues(transaction)
        require_bound(transaction, database)
        if _plannable(transaction, issue.coalesce_key, action, by).digest != issue.digest and by is None:
            raise Refused("A scan changed the issue meanwhile, and has woken the workflow again.")
        plan = plans.find_plan(transaction, _store(transaction, draft, proposal, database, replaces))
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


def _turned_down(transaction: Transaction, issue: Issue, action: str, units: Sequence[str]) -> set[str]:
    refused = set(transaction.column(QUERIES["turned_down"], {"finding_id": issue.finding_id, "action": action}))
    if refused and refused.issuperset(units):
        raise Refused("This repair was rejected or undone, or is still under way, so it is not proposed again unasked.")
    return refused


def _left_out(
    proposal: Proposal, units: Sequence[str], chosen: Sequence[str], turned_down: Set[str], match: Sequence[str]
) -> Iterator[Unit]:
    """The issue's units that the proposal neither takes nor gives a reason for, each with one."""
    settled = {item.unit for item in proposal.items} | {unit.name for unit in proposal.unmendable}
    offered, over_the_limit = set(chosen[:MAX_PLAN_UNITS]), set(chosen[MAX_PLAN_UNITS:])
    for unit in units:
        if unit in settled:
            continue
        if unit in offered:
            yield Unit(unit, "a second look found nothing to do")
        elif unit in over_the_limit:
            yield Unit(unit, f"a plan holds at most {MAX_PLAN_UNITS:,} units")
        elif unit in turned_down:
            yield Unit(unit, "an earlier plan for it was rejected or undone, or is still under way")
        elif match:
            yield Unit(unit, "it does not match")
        else:
            yield Unit(unit, "it is unexplained: no scan saw a row give it up")


def _named_or_abandoned(planner: Action, action: str, issue: Issue, units: Sequence[str]) -> list[str]:
    if planner.context.match:
        return _matching(planner.context.match, units, issue.coalesce_key)
    if planner.needs_match:
        raise Refused(
            f"Code may use what the database never names, so nothing shows that a unit of {issue.coalesce_key} can go. "
            "Name those that you know can go with --match."
        )
    abandoned = set(planner.abandoned(units))
    if not abandoned:
        news = (
            f"Nothing in {issue.coalesce_key} is abandoned: no scan saw a row give it up, so something may still use "
            "it. Name what you know can go with --match."
        )
        raise NothingAbandoned(news, groups.lines(issue.evidence.get("groups", ()), issue.coalesce_key, action))
    return [unit for unit in units if unit in abandoned]


def _nothing_to_do(issue: Issue, action: str, proposal: Proposal) -> str:
    if not proposal.unmendable:
        return f"There is nothing left for {action} to do in {issue.coalesce_key}. Scan again."
    reasons = "; ".join(f"{name}: {reason.rstrip('.')}" for name, reason in proposal.unmendable[:_REASONS_SHOWN])
    if len(proposal.unmendable) > _REASONS_SHOWN:
        reasons += f"; and {len(proposal.unmendable) - _REASONS_SHOWN:,} more"
    return f"{action} can mend no unit of {issue.coalesce_key}. {reasons}."


def _draft(planner: Action, action: str, proposal: Proposal, parts: float, by: str | None) -> _Draft:
    """`parts` is how many plans of this size the whole issue would take."""
    context, issue = planner.context, planner.context.issue
    cleanup = context.site.config.cleanup
    preview = list(proposal.preview)
    if context.match:
        caution = "" if planner.needs_match else ", whether or not a row gave it up"
        preview.append(f"Takes what matches {' '.join(map(shlex.quote, context.match))}{caution}.")
    for function in cleanup.call.get(action, ()):
        preview.append(f"First runs the site's function {function}(). An undo does not reverse that.")
    target = json.dumps({**planner.target(), "call": cleanup.called_by(action)})
    options = json.dumps(dict(context.options))
    reasons = list(proposal.large_reasons)
    # A plan that takes only the first part of a long list is as grave as the whole list.
    if context.is_large(int(proposal.removes * parts), proposal.scope_size):
        rest = ", and is only the first part of a longer list" if parts > 1 else ""
        reasons.insert(0, f"It removes, moves or uncounts {proposal.removes:,} of {proposal.scope_size:,} units{rest}.")
    return _Draft(
        finding_id=issue.finding_id,
        action=action,
        description=proposal.description,
        preview=list(map(printable, preview)),
        target=target,
        options=options,
        match=list(context.match),
        digest=_digest(proposal, "".join([target, *context.options.values(), *context.match, *proposal.large_reasons])),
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


def _store(
    transaction: Transaction,
    draft: _Draft,
    proposal: Proposal,
    database: DatabaseIdentity,
    replaces: int | None,
) -> int:
    """Add the plan in place of the pending one, and return the id of the plan that is pending then."""
    pending = transaction.row(QUERIES["pending"], asdict(draft))
    if pending:
        is_equal, is_own = pending["digest"] == draft.digest, pending["proposed_by"] == draft.proposed_by
        if is_equal and is_own:  # the same request again, as after a double click
            return int(pending["id"])
        if pending["asked_for"] and not draft.asked_for:
            return int(pending["id"])
        if pending["asked_for"] and not is_own:
            news = f"{pending['proposed_by']} proposed plan {pending['id']} at {moment(pending['proposed_at'])}"
            if replaces not in (None, pending["id"]):
                raise Outdated(f"{news}, and a new plan would replace it. Nothing was done.")
            draft = replace(draft, preview=[*draft.preview, f"{news}. This plan replaces it."])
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


def _matching(globs: Sequence[str], units: Iterable[str], issue: str) -> list[str]:
    """The units that the globs name. Raises `Refused` for a glob that fits none, since that is a slip of the pen."""
    paths = {unit: file_path(unit) for unit in units}
    for glob in globs:
        try:
            spec = compile_globs([glob.removeprefix("!")])
        except ValueError:
            raise Refused(f"--match {shlex.quote(glob)} is no glob. Write it as a line of `ignore`.") from None
        if not any(map(spec.match_file, paths.values())):
            raise Refused(
                f"--match {shlex.quote(glob)} fits no unit of {issue}. "
                f"`stocktake issues show {shlex.quote(issue)}` lists them."
            )
    spec = compile_globs(globs)
    matched = [unit for unit, path in paths.items() if spec.match_file(path)]
    if not matched:
        raise Refused(f"The globs that start with ! leave no unit of {issue}.")
    return matched
