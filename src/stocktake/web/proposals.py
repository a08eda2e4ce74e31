"""The plans that a person can ask for from an issue."""

import threading
from collections.abc import Sequence

from fastapi import HTTPException, Request

from stocktake.cleanup.actions.table import offered_actions
from stocktake.cleanup.propose import propose
from stocktake.cleanup.records import Plan
from stocktake.config.settings import Config
from stocktake.issues.lookup import Issue
from stocktake.issues.search import find_own_issue
from stocktake.store.conflicts import Outdated
from stocktake.web.database import reading, store_of

# Making a plan reads the watched database and its files again, which impatient clicks must not multiply.
_planning = threading.Lock()


def action_titles(config: Config, issue: Issue, plans: Sequence[Plan]) -> dict[str, str]:
    """By name. Leaves out what is sure to be refused, and what already has a plan."""
    if not (issue.holds and issue.rechecked) or any(plan.status == "approved" or plan.undo_by for plan in plans):
        return {}
    under_way = {plan.action for plan in plans if plan.status == "pending"}
    return {name: action.title for name, action in offered_actions(config, issue).items() if name not in under_way}


def make_plan(request: Request, issue_name: str, action: str, by: str, seen: str | None) -> int:
    """No option can be given here. A path from a browser must never become the source of a restore."""
    with reading(request) as transaction:
        issue = find_own_issue(transaction, issue_name)
    if seen not in (None, issue.state):
        now = f"It is {issue.status} now. {issue.summary}" if issue.holds else "A scan has resolved it."
        raise Outdated(f"{issue.coalesce_key} has changed since you saw it. {now} Nothing was done.")
    if not _planning.acquire(timeout=5):
        raise HTTPException(429, "Another plan is being made. Try again in a moment.", {"Retry-After": "10"})
    try:
        return propose(store_of(request), issue_name, action, by).id
    finally:
        _planning.release()
