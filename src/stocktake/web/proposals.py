"""The plans that a person can ask for from an issue."""

import threading

from fastapi import HTTPException, Request

from stocktake.cleanup.actions.table import ACTIONS
from stocktake.cleanup.propose import propose
from stocktake.config.settings import Config
from stocktake.store.session import Record
from stocktake.web.database import reading, store_of
from stocktake.web.issue_search import find_own_issue

# Making a plan reads the watched database and its files again, which impatient clicks must not multiply.
_planning = threading.Lock()


def offered_actions(config: Config, issue: Record, plans: list[Record]) -> list[str]:
    """Leaves out what is sure to be refused, and what already has a plan."""
    under_way = {plan["action"] for plan in plans if plan["status"] == "pending"}
    if not (issue["holds"] and issue["rechecked"]) or any(plan["status"] == "approved" for plan in plans):
        return []
    actions = ACTIONS.get(issue["condition"], {})
    return [action for action in actions if action not in under_way and _is_possible(config, issue, action)]


def _is_possible(config: Config, issue: Record, action: str) -> bool:
    registry = config.registry.get(issue["entity_code"])
    match issue["condition"], action:
        case "stray_file", "register":
            return bool(registry and any(rule.register_sql for rule in registry.files))
        case "missing_relation", _:
            return bool(registry and any(relation.register_sql for relation in registry.relations))
        case "phantom", _:
            return not issue["units_kept"]
    return True


def make_plan(request: Request, issue_name: str, action: str, by: str) -> int:
    with reading(request) as transaction:
        find_own_issue(transaction, issue_name)
    if not _planning.acquire(timeout=5):
        raise HTTPException(429, "Another plan is being made. Try again in a moment.", {"Retry-After": "10"})
    try:
        return int(propose(store_of(request), issue_name, action, by)["id"])
    finally:
        _planning.release()
