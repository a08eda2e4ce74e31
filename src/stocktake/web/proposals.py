"""The plans that a person can ask for from an issue."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from fastapi import HTTPException, Request

from stocktake.cleanup.actions.table import offered_actions
from stocktake.cleanup.plans import Plan
from stocktake.cleanup.propose import propose
from stocktake.core.config.settings import Config
from stocktake.core.errors import Outdated
from stocktake.core.wording import groups_in
from stocktake.store.issues.lookup import Issue
from stocktake.store.issues.search import find_own_issue
from stocktake.web.database import reading, store_of
from stocktake.web.parameters import Proposal

# Making a plan reads the watched database and its files again, which impatient clicks must not multiply.
_planning = threading.Lock()


@dataclass(frozen=True)
class Offer:
    """An action for which an issue's page has a form."""

    name: str
    title: str
    takes_match: bool
    needs_match: bool  # nothing is abandoned, so a plan can take only what is ticked
    pending: Plan | None  # the plan that a new one would replace


def offers(config: Config, issue: Issue, plans: Sequence[Plan]) -> list[Offer]:
    """Leaves out what is sure to be refused, and what already has a plan for all units."""
    if not (issue.holds and issue.rechecked) or any(plan.status == "approved" or plan.undo_by for plan in plans):
        return []
    pending = {plan.action: plan for plan in plans if plan.status == "pending"}
    groups = groups_in(issue.condition, issue.evidence)
    are_all_grouped = sum(group["count"] for group in groups) == issue.count
    none_abandoned = are_all_grouped and not any(group["abandoned"] for group in groups)
    offered = []
    for name, action in offered_actions(config, issue).items():
        plan = pending.get(name)
        if plan is None or (issue.units_kept and plan.count < issue.count) or action.takes_match:
            needs_match = action.takes_match and (action.needs_match or none_abandoned)
            offered.append(Offer(name, action.title, action.takes_match, needs_match, plan))
    return offered


def make_plan(request: Request, issue_name: str, by: str, wanted: Proposal) -> int:
    """No option can be given here. A path from a browser must never become the source of a restore."""
    with reading(request) as transaction:
        issue = find_own_issue(transaction, issue_name)
    if wanted.seen not in (None, issue.state):
        now = f"It is {issue.status} now. {issue.summary}" if issue.holds else "A scan has resolved it."
        raise Outdated(f"{issue.coalesce_key} has changed since you saw it. {now} Nothing was done.")
    if not _planning.acquire(timeout=5):
        raise HTTPException(429, "Another plan is being made. Try again in a moment.", {"Retry-After": "10"})
    try:
        store = store_of(request)
        return propose(store, issue_name, wanted.action, by, match=wanted.match, replaces=wanted.replaces).id
    finally:
        _planning.release()
